package doctor

import (
	"fmt"
	"strings"

	"github.com/nodevouch/nodevouch/internal/screen"
	"github.com/nodevouch/nodevouch/internal/snapshot"
)

// maxShown is how many results of one check fit a screen. JSON has them all.
const maxShown = 10

var headings = map[string]string{"hosts": "Hosts", "cluster": "Cluster", "management": "Management cluster"}

// Text has a line for each check, with any fix below it.
func (r Result) Text(style screen.Style) string {
	const statusWidth, nameWidth = 9, 13
	paint := map[Status]func(string) string{OK: style.Good, Warning: style.Warn, Fault: style.Bad, Skipped: style.Dim}
	indent := strings.Repeat(" ", 2+statusWidth+nameWidth)
	var lines []string
	var last Check
	var seen int
	for i, c := range r.Checks {
		if c.Group != last.Group {
			lines = append(lines, "", style.Bold(headings[c.Group]))
		}
		seen++
		if c.Group != last.Group || c.Name != last.Name {
			seen = 1
		}
		last = c
		if seen > maxShown {
			if seen > maxShown+1 {
				lines = lines[:len(lines)-1]
			}
			lines = append(lines, fmt.Sprintf("%sand %d more, which -o json lists", indent, seen-maxShown))
			continue
		}
		status := paint[c.Status](string(c.Status)) + strings.Repeat(" ", statusWidth-len(c.Status))
		head := fmt.Sprintf("  %s%-*s", status, nameWidth, c.Name)
		lines = append(lines, screen.Wrap(c.Message, head, indent))
		if next := i + 1; next < len(r.Checks) && seen < maxShown && sharesFix(c, r.Checks[next]) {
			continue
		}
		if c.Fix != "" {
			lines = append(lines, screen.Wrap(c.Fix, indent+style.Bold("fix:")+" ", indent+"     "))
		}
		if c.Command != "" {
			lines = append(lines, screen.WrapCommand(c.Command, indent+"     "))
		}
	}
	return fmt.Sprintf("%s\n\n%s\n", strings.TrimPrefix(strings.Join(lines, "\n"), "\n"), r.summary(style))
}

// sharesFix lets one fix stand below all the results that it is for.
func sharesFix(a, b Check) bool {
	a.Status, a.Message = b.Status, b.Message
	return a == b
}

func (r Result) summary(style screen.Style) string {
	parts := []string{style.Good("No faults")}
	if r.Faults > 0 {
		parts[0] = style.Bad(snapshot.Count(r.Faults, "fault"))
	}
	if r.Warnings > 0 {
		parts = append(parts, style.Warn(snapshot.Count(r.Warnings, "warning")))
	}
	if r.Skipped > 0 {
		parts = append(parts, snapshot.Count(r.Skipped, "check")+" skipped")
	}
	return strings.Join(parts, ", ") + "."
}
