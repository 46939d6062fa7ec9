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
	frames := &frameWriter{out: out, asJSON: asJSON}
	return func(s snapshot.Snapshot) error {
		timeless := &page{all: all || asJSON}
		timeless.status(s.WithoutErrorDetails().WithoutRates())
		return frames.show(timeless.String(), s.Time, Status(s, all, StyleFor(out)),
			func() error { return snapshot.WriteJSON(out, s) })
	}
}

// frameWriter writes one frame after another.
type frameWriter struct {
	out    io.Writer
	asJSON bool
	// shown is the last frame's text without what moves with the time.
	shown string
}

func (w *frameWriter) show(timeless string, at time.Time, text string, writeJSON func() error) error {
	before := w.shown
	w.shown = timeless
	frame := "nodevouch status at " + at.Local().Format(time.TimeOnly) + "\n\n" + text
	switch {
	case !w.asJSON && isTerminal(w.out):
		width, height, _ := term.GetSize(int(w.out.(*os.File).Fd()))
		frame = redraw(frame, width, height, before == "")
	case w.shown == before:
		return nil
	case w.asJSON:
		return writeJSON()
	default:
		frame += "\n"
	}
	_, err := io.WriteString(w.out, frame)
	return err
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
