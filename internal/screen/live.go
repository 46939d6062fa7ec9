package screen

import (
	"fmt"
	"io"
	"os"
	"strings"
	"time"

	"github.com/charmbracelet/x/ansi"
	"golang.org/x/term"

	"github.com/nodevouch/nodevouch/internal/snapshot"
)

// Live returns a function that shows one snapshot after another. A terminal is drawn
// over. Anything else gets a further copy whenever more than the time has changed.
func Live(out io.Writer, asJSON, all bool) func(snapshot.Snapshot) error {
	shown := ""
	return func(s snapshot.Snapshot) error {
		timeless := &page{all: all || asJSON}
		timeless.status(s.WithoutErrorDetails().WithoutRates())
		before := shown
		shown = timeless.String()

		frame := "nodevouch status at " + s.Time.Local().Format(time.TimeOnly) + "\n\n"
		frame += Status(s, all, StyleFor(out))
		switch {
		case !asJSON && isTerminal(out):
			width, height, _ := term.GetSize(int(out.(*os.File).Fd()))
			frame = redraw(frame, width, height, before == "")
		case shown == before:
			return nil
		case asJSON:
			return snapshot.WriteJSON(out, s)
		default:
			frame += "\n"
		}
		_, err := io.WriteString(out, frame)
		return err
	}
}

// redraw writes over the last frame, which does not flicker as clearing would.
// A frame that scrolled could not be written over, so it is cut to the height.
func redraw(frame string, width, height int, first bool) string {
	const home, clearAll, clearLine, clearBelow = "\x1b[H", "\x1b[2J", "\x1b[K", "\x1b[J"
	out := home
	lines := strings.Split(strings.TrimSuffix(frame, "\n"), "\n")
	if first {
		out += clearAll
	}
	for i, line := range lines {
		if width > 0 && height > 0 {
			height -= max(1, (ansi.StringWidth(line)+width-1)/width)
			// The cursor needs a row, and so does the word that there is more.
			if height < 1 || height < 2 && i < len(lines)-1 {
				return out + clearLine + fmt.Sprintf("(%d more lines)\n", len(lines)-i) + clearBelow
			}
		}
		out += clearLine + line + "\n"
	}
	return out + clearBelow
}
