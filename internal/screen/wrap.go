package screen

import (
	"regexp"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/width"

	"github.com/nodevouch/nodevouch/internal/snapshot"
)

// Width is the number of columns that every screen fits.
const Width = 100

var colours = regexp.MustCompile("\x1b\\[[0-9]+m")

func runeColumns(r rune) int {
	if kind := width.LookupRune(r).Kind(); kind == width.EastAsianWide || kind == width.EastAsianFullwidth {
		return 2
	}
	return 1
}

// columns is how wide text is on a terminal.
func columns(text string) (n int) {
	if strings.Contains(text, "\x1b") {
		text = colours.ReplaceAllString(text, "")
	}
	for _, r := range text {
		n += runeColumns(r)
	}
	return n
}

// cut parts plain text after at most n columns.
func cut(text string, n int) (head, tail string) {
	for i, r := range text {
		n -= runeColumns(r)
		if n < 0 {
			return text[:i], text[i:]
		}
	}
	return text, ""
}

// Wrap makes text printable and breaks it into lines that fit Width. The first
// starts with first and the others with rest, which may be coloured. There is no
// final newline.
func Wrap(text, first, rest string) string {
	const leastRoom = 20
	var out strings.Builder
	text = snapshot.Printable(text)
	for prefix := first; ; prefix = "\n" + rest {
		line, tail := cut(text, max(Width-columns(strings.TrimPrefix(prefix, "\n")), leastRoom))
		if space := strings.LastIndex(line, " "); tail != "" && tail[0] != ' ' && space > 0 {
			line, tail = text[:space], text[space:]
		}
		out.WriteString(prefix + strings.TrimRight(line, " "))
		text = strings.TrimLeft(tail, " ")
		if text == "" {
			return out.String()
		}
	}
}

// shorten drops the middle, since a lab's names differ at either end.
func shorten(text string, room int) string {
	if columns(text) <= room {
		return text
	}
	head, tail := cut(text, (room-1)/2)
	_, tail = cut(tail, columns(tail)-room)
	for columns(head+tail) >= room {
		_, size := utf8.DecodeRuneInString(tail)
		tail = tail[size:]
	}
	return head + "…" + tail
}
