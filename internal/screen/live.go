package screen

import (
	"fmt"
	"io"
	"os"
	"strings"
	"time"

	"golang.org/x/term"

	"github.com/nodevouch/nodevouch/internal/snapshot"
)

// Live shows one snapshot after another. A terminal is drawn over. Anything
// else gets a further copy whenever more than the time has changed.
type Live struct {
	out   io.Writer
	json  bool
	shown string
}

// NewLive returns a view that has shown nothing yet.
func NewLive(out io.Writer, json bool) *Live { return &Live{out: out, json: json} }

// Show brings the view up to date.
func (l *Live) Show(s snapshot.Snapshot) error {
	timeless, gist := s, &page{}
	timeless.Time = time.Time{}
	status(timeless, gist)
	first, changed := l.shown == "", l.shown != snapshot.Gist(gist.out.String())
	l.shown = snapshot.Gist(gist.out.String())

	frame := &page{Style: StyleFor(l.out)}
	frame.say("", "nodevouch status at "+s.Time.Local().Format(time.TimeOnly))
	status(s, frame)
	switch file, _ := l.out.(*os.File); {
	case !l.json && IsTerminal(l.out):
		width, height, _ := term.GetSize(int(file.Fd()))
		_, err := io.WriteString(l.out, redraw(frame.out.String(), width, height, first))
		return err
	case !changed:
		return nil
	case l.json:
		return snapshot.WriteJSON(l.out, s)
	}
	frame.blank()
	_, err := io.WriteString(l.out, frame.out.String())
	return err
}

// redraw writes over the last frame, which does not flicker as clearing would.
// A frame that scrolled could not be written over, so it is cut to the height.
func redraw(frame string, width, height int, first bool) string {
	const home, clearAll, clearLine, clearBelow = "\x1b[H", "\x1b[2J", "\x1b[K", "\x1b[J"
	out, lines := home, strings.Split(strings.TrimSuffix(frame, "\n"), "\n")
	if first {
		out += clearAll
	}
	for i, line := range lines {
		if width > 0 && height > 0 {
			if height -= max(1, (columns(line)+width-1)/width); height < 2 && (height < 1 || i < len(lines)-1) {
				return out + clearLine + fmt.Sprintf("(%d more lines)\n", len(lines)-i) + clearBelow
			}
		}
		out += clearLine + line + "\n"
	}
	return out + clearBelow
}
