package snapshot

import (
	"fmt"
	"time"

	"github.com/nodevouch/nodevouch/hypervisor/inventory"
)

// Printable is inventory.Printable, for the screens.
func Printable(text string) string { return inventory.Printable(text) }

// ShellWord is inventory.ShellWord, for the screens.
func ShellWord(text string) string { return inventory.ShellWord(text) }

// ShortName is inventory.ShortName, for the screens.
func ShortName(name string) string { return inventory.ShortName(name) }

// Phrase names an origin as a sentence would.
func Phrase(origin string) string { return inventory.Origin(origin).Phrase() }

// Span gives a length of time as a person would.
func Span(d time.Duration) string {
	const day = 24 * time.Hour
	d = max(d, 0)
	switch {
	case d < 2*time.Minute:
		return fmt.Sprintf("%d s", d/time.Second)
	case d < 3*time.Hour:
		return fmt.Sprintf("%d min", d/time.Minute)
	case d < 3*day:
		return fmt.Sprintf("%d h", d/time.Hour)
	}
	return fmt.Sprintf("%d d", d/day)
}

// Count gives "1 node" or "2 nodes".
func Count(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}
