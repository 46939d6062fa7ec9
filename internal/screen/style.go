package screen

import (
	"io"
	"os"

	"golang.org/x/term"
)

// Style colours text. The zero value leaves it plain.
type Style struct{ colour bool }

// StyleFor gives colour only to a terminal, and only without NO_COLOR.
func StyleFor(w io.Writer) Style {
	return Style{isTerminal(w) && os.Getenv("NO_COLOR") == ""}
}

// isTerminal reports whether w shows escape sequences as they are meant.
func isTerminal(w io.Writer) bool {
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
