package report

import (
	"fmt"
	"io"
	"slices"
	"time"
)

// WriteSummary prints the status, what holds up each node, and each one's timeline.
func (s Snapshot) WriteSummary(w io.Writer) error {
	out := &screen{}
	out.say("", "nodevouch at "+s.Time.UTC().Format(time.DateTime)+" UTC")
	s.status(out)
	members := s.Members()
	if missing := slices.DeleteFunc(slices.Clone(members), func(m Member) bool { return m.Joined }); len(missing) > 0 && s.Cluster != "" {
		out.heading("Not joined")
		for _, m := range missing {
			s.writeMissing(out, m)
		}
	}
	for _, m := range members {
		out.heading("Timeline of " + m.String())
		s.writeTimeline(out, *m.Progress)
	}
	return out.writeTo(w)
}

func (s Snapshot) writeMissing(out *screen, m Member) {
	out.out.WriteString(Wrap(m.String()+": "+m.Sentence(s.Time), "  ", "    ") + "\n")
	out.fix("    ", m.Fix)
}

// writeTimeline gives each step the time since the one before, and marks the longest.
func (s Snapshot) writeTimeline(out *screen, p Progress) {
	steps := slices.Clone(p.Timeline)
	if !p.Joined && p.Stage != StageOff && len(steps) > 0 {
		steps = append(steps, Step{"still not joined", Moment{At: s.Time}})
	}
	var longest time.Duration
	for i := 1; i < len(steps); i++ {
		longest = max(longest, steps[i].At.Sub(steps[i-1].At))
	}
	for i, step := range steps {
		when, took, text := step.At.UTC().Format(time.DateTime), "", step.What
		if step.OrEarlier {
			text += " (then or earlier)"
		}
		if i > 0 {
			gap := step.At.Sub(steps[i-1].At)
			if took = "+" + Span(gap); gap == longest && len(steps) > 2 && gap >= time.Second {
				text, longest = text+"  <- the longest wait", -1
			}
		}
		out.say(fmt.Sprintf("  %s %8s  ", when, took), text)
	}
}
