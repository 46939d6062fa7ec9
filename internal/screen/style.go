package screen

import (
	"io"
	"os"
	"regexp"
	"strings"

	"golang.org/x/term"
	"golang.org/x/text/width"

	"github.com/nodevouch/nodevouch/internal/snapshot"
)

// Width is the number of columns that every screen fits.
const Width = 100

// Style colours text. The zero value leaves it plain.
type Style struct{ colour bool }

// StyleFor gives colour only to a terminal, and only without NO_COLOR.
func StyleFor(w io.Writer) Style {
	return Style{IsTerminal(w) && os.Getenv("NO_COLOR") == ""}
}

// IsTerminal reports whether w shows escape sequences as they are meant.
func IsTerminal(w io.Writer) bool {
	file, ok := w.(*os.File)
	return ok && term.IsTerminal(int(file.Fd())) && os.Getenv("TERM") != "dumb"
}

func (s Style) paint(code, text string) string {
	if !s.colour || text == "" {
		return text
	}
	return "\x1b[" + code + "m" + text + "\x1b[0m"
}

// Good marks what is done or in order.
func (s Style) Good(text string) string { return s.paint("32", text) }

// Warn marks what is waited for.
func (s Style) Warn(text string) string { return s.paint("33", text) }

// Bad marks what needs a person.
func (s Style) Bad(text string) string { return s.paint("31", text) }

// Dim marks what matters little.
func (s Style) Dim(text string) string { return s.paint("2", text) }

// Bold marks a heading.
func (s Style) Bold(text string) string { return s.paint("1", text) }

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
		if n -= runeColumns(r); n < 0 {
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
		if text = strings.TrimLeft(tail, " "); text == "" {
			return out.String()
		}
	}
}
