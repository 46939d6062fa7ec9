package dhcp

import (
	"fmt"
	"iter"
	"strings"
)

type position struct {
	path string
	line int
}

func (p position) String() string { return fmt.Sprintf("%s:%d", p.path, p.line) }

// source is a file's text.
type source struct {
	path string
	// id is the same for every path that leads to the file.
	id   string
	text string
}

// lines yields the lines that are neither blank nor comments, trimmed.
func (s source) lines() iter.Seq2[position, string] {
	return func(yield func(position, string) bool) {
		at := position{path: s.path}
		for line := range strings.Lines(s.text) {
			at.line++
			line = strings.TrimSpace(line)
			if line != "" && line[0] != '#' && !yield(at, line) {
				return
			}
		}
	}
}

// linesOf is lines, until the read stops.
func (r *reader) linesOf(src source) iter.Seq2[position, string] {
	return func(yield func(position, string) bool) {
		src.lines()(func(at position, line string) bool { return r.err == nil && yield(at, line) })
	}
}

// wholeLines splits off a last line that has no newline.
func (s source) wholeLines() (whole source, rest string) {
	end := strings.LastIndexByte(s.text, '\n') + 1
	rest = strings.TrimSpace(s.text[end:])
	s.text = s.text[:end]
	return s, rest
}

func (s source) lastLine() position {
	return position{s.path, strings.Count(strings.TrimSuffix(s.text, "\n"), "\n") + 1}
}

// cursor moves through the formats that are not made of lines: ISC's and JSON.
type cursor struct {
	rest string
	at   position
	// cut is set if the text ends in the middle of something.
	cut bool
}

func (s source) start() *cursor { return &cursor{rest: s.text, at: position{s.path, 1}} }

func (c *cursor) take(n int) string {
	text := c.rest[:n]
	c.rest = c.rest[n:]
	c.at.line += strings.Count(text, "\n")
	return text
}

// takeLine leaves the newline.
func (c *cursor) takeLine() {
	line, _, _ := strings.Cut(c.rest, "\n")
	c.take(len(line))
}

// skipSpace skips the comments that start with # too.
func (c *cursor) skipSpace() {
	for c.rest != "" {
		switch c.rest[0] {
		case ' ', '\t', '\r', '\n':
			c.take(1)
		case '#':
			c.takeLine()
		default:
			return
		}
	}
}

// quotedLen measures the string that s starts with. It is 0 if that has no end.
func quotedLen(s string) int {
	for i := 1; i < len(s); i++ {
		switch s[i] {
		case '\\':
			i++
		case '"':
			return i + 1
		}
	}
	return 0
}
