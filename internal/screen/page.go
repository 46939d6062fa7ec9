// Package screen makes text of a snapshot.
package screen

import (
	"cmp"
	"strings"

	"github.com/nodevouch/nodevouch/internal/snapshot"
)

// page collects lines that fit Width. Every text that goes through it is made printable.
type page struct {
	Style
	out strings.Builder
}

func (s *page) blank() {
	if s.out.Len() > 0 {
		s.out.WriteString("\n")
	}
}

// say wraps text under its own start. The prefix is ours, and may be coloured.
func (s *page) say(prefix, text string) {
	s.out.WriteString(Wrap(text, prefix, strings.Repeat(" ", columns(prefix))) + "\n")
}

func (s *page) heading(text string) {
	s.blank()
	for line := range strings.SplitSeq(Wrap(text, "", "  "), "\n") {
		s.out.WriteString(s.Bold(line) + "\n")
	}
}

// fix keeps a flag or a command on one line where it can, so that it can be pasted.
func (s *page) fix(indent, text string) {
	if text == "" {
		return
	}
	prefix := indent + s.Bold("Fix:") + " "
	at := max(strings.LastIndex(text, ": "), strings.Index(text, " --"))
	if columns(prefix+snapshot.Printable(text)) <= Width || at <= 0 {
		s.say(prefix, text)
		return
	}
	s.say(prefix, text[:at+1])
	s.say(strings.Repeat(" ", columns(prefix)), strings.TrimSpace(text[at+1:]))
}

func (s *page) problems(problems []string) {
	if len(problems) > 0 {
		s.blank()
	}
	for _, problem := range problems {
		s.say(s.Bad("Problem:")+" ", problem)
	}
}

type cell struct {
	text  string
	paint func(string) string
}

// table shortens the widest of the elastic columns until the rows fit.
func (s *page) table(rows [][]cell, elastic ...int) {
	const gap, narrowest = 2, 7
	widths, total := make([]int, len(rows[0])), -gap
	for i := range widths {
		for _, row := range rows {
			row[i].text = cmp.Or(snapshot.Printable(row[i].text), "-")
			widths[i] = max(widths[i], columns(row[i].text))
		}
		total += widths[i] + gap
	}
	for ; total > Width; total-- {
		widest := elastic[0]
		for _, i := range elastic {
			if widths[i] > widths[widest] {
				widest = i
			}
		}
		widths[widest] = max(widths[widest]-1, narrowest)
	}
	for _, row := range rows {
		line := ""
		for i, c := range row {
			text := shorten(c.text, widths[i])
			padding := strings.Repeat(" ", widths[i]+gap-columns(text))
			if c.paint != nil {
				text = c.paint(text)
			}
			line += text + padding
		}
		s.out.WriteString(strings.TrimRight(line, " ") + "\n")
	}
}

// shorten drops the middle, since a lab's names differ at either end.
func shorten(text string, room int) string {
	if columns(text) <= room {
		return text
	}
	head, tail := cut(text, (room-1)/2)
	for _, tail = cut(tail, columns(tail)-room); columns(head+tail) >= room; {
		tail = string([]rune(tail)[1:])
	}
	return head + "…" + tail
}
