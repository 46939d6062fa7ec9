// Package screen shows a snapshot as text, HTML or JUnit.
package screen

import (
	"fmt"
	"strings"
	"time"

	"github.com/charmbracelet/x/ansi"
	"github.com/samber/lo"

	"github.com/nodevouch/nodevouch/internal/snapshot"
)

// page collects lines that fit Width. Every text that goes through it is made printable.
type page struct {
	Style
	strings.Builder
	// now is what ages are counted to. If it is zero, none is shown.
	now time.Time
	// all lifts the bounds on lists.
	all bool
}

// splitAtLimit splits a list into what is shown and what is only counted.
func splitAtLimit[T any](p *page, items []T, room int) (shown, rest []T) {
	if p.all || len(items) <= room {
		return items, nil
	}
	return items[:room], items[room:]
}

// more counts the rest of a list.
func (p *page) more(indent string, count int) {
	if count > 0 {
		p.say(indent, fmt.Sprintf("and %d more, which `nodevouch status --all` shows", count))
	}
}

func (p *page) blank() {
	if p.Len() > 0 {
		p.WriteString("\n")
	}
}

// say wraps text under its own start. The prefix is ours, and may be coloured.
func (p *page) say(prefix, text string) {
	p.WriteString(Wrap(text, prefix, strings.Repeat(" ", ansi.StringWidth(prefix))) + "\n")
}

func (p *page) heading(text string) {
	p.blank()
	for line := range strings.SplitSeq(Wrap(text, "", "  "), "\n") {
		p.WriteString(p.Bold(line) + "\n")
	}
}

// fix is for a fix that names no command.
func (p *page) fix(indent, text string) { p.fixWithCommand(indent, text, "") }

// fixWithCommand keeps the command that the text names, or else a flag, on one line where it can, so that
// it can be pasted.
func (p *page) fixWithCommand(indent, text, command string) {
	if text == "" {
		return
	}
	prefix := indent + p.Bold("Fix:") + " "
	at := strings.LastIndex(text, " "+command)
	if command == "" {
		at = strings.Index(text, " --")
	}
	if ansi.StringWidth(prefix+snapshot.Printable(text)) <= Width || at <= 0 {
		p.say(prefix, text)
		return
	}
	words, rest := text[:at], snapshot.Printable(text[at+1:])
	p.say(prefix, words)
	if text[at+1:] == command && ansi.StringWidth(rest) > Width {
		p.WriteString(WrapCommand(rest, indent+"     ") + "\n")
		return
	}
	p.say(strings.Repeat(" ", lo.Clamp(Width-ansi.StringWidth(rest), 0, ansi.StringWidth(prefix))), rest)
}

func (p *page) problems(problems []string) {
	if len(problems) > 0 {
		p.blank()
	}
	shown, rest := splitAtLimit(p, problems, maxDetails)
	for _, problem := range shown {
		p.say(p.Bad("Problem:")+" ", problem)
	}
	p.more("", len(rest))
}

// ago reads like " 5 min ago", or is empty if that is not known.
func (p *page) ago(at time.Time) string {
	return unlessEmpty(" %s ago", snapshot.EventTime{At: at}.Age(p.now))
}

// unlessEmpty leaves out the words around a text that is missing.
func unlessEmpty(format, text string) string {
	if text == "" {
		return ""
	}
	return fmt.Sprintf(format, text)
}

func list(items []string) string { return strings.Join(items, ", ") }
