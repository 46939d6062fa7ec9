package screen

import (
	"strings"

	"github.com/charmbracelet/x/ansi"

	"github.com/nodevouch/nodevouch/internal/snapshot"
)

// Width is the number of columns that every screen fits.
const Width = 100

// Wrap makes text printable and breaks it into lines that fit Width. The first line starts
// with first and the others with rest, which may be coloured. There is no final newline.
//
// It breaks at spaces. [ansi.Wrap] also breaks at every hyphen, which would split the flags
// and host names that the reader has to paste.
func Wrap(text, first, rest string) string {
	const minRoom = 20
	var lines []string
	text = snapshot.Printable(text)
	for prefix := first; ; prefix = rest {
		line := firstLine(text, max(Width-ansi.StringWidth(prefix), minRoom))
		lines = append(lines, prefix+strings.TrimRight(line, " "))
		text = strings.TrimLeft(text[len(line):], " ")
		if text == "" {
			return strings.Join(lines, "\n")
		}
	}
}

// firstLine returns the whole words at the start of text that fit the room, or as much
// as fits of a word that is longer than that.
func firstLine(text string, room int) string {
	line := ansi.Truncate(text, room, "")
	if line == "" || line == text {
		return text
	}
	if space := strings.LastIndex(text[:len(line)+1], " "); space > 0 {
		return text[:space]
	}
	return line
}

// shorten drops the middle of a text that does not fit, since a lab's names differ at either end.
func shorten(text string, room int) string {
	width := ansi.StringWidth(text)
	if width <= room {
		return text
	}
	head := ansi.Truncate(text, (room-1)/2, "") + "…"
	tailRoom := room - ansi.StringWidth(head)
	tail := ansi.TruncateLeft(text, width-tailRoom, "")
	if ansi.StringWidth(tail) > tailRoom {
		// The cut fell within a wide character, which was kept.
		tail = ansi.TruncateLeft(text, width-tailRoom+1, "")
	}
	return head + tail
}
