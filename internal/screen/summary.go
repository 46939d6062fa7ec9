package screen

import (
	"fmt"
	"slices"
	"time"

	"github.com/nodevouch/nodevouch/internal/snapshot"
)

// Summary has the status, what holds up each node, and each one's timeline.
func Summary(s snapshot.Snapshot) string {
	out := &page{}
	out.say("", "nodevouch at "+s.Time.UTC().Format(time.DateTime)+" UTC")
	status(s, out)
	members := s.Members()
	if missing := slices.DeleteFunc(slices.Clone(members), func(m snapshot.Member) bool { return m.Joined }); len(missing) > 0 && s.Cluster != "" {
		out.heading("Not joined")
		for _, m := range missing {
			writeMissing(s, out, m)
		}
	}
	for _, m := range members {
		out.heading("Timeline of " + m.String())
		writeTimeline(s, out, *m.Progress)
	}
	return out.out.String()
}

func writeMissing(s snapshot.Snapshot, out *page, m snapshot.Member) {
	out.out.WriteString(Wrap(m.String()+": "+m.Sentence(s.Time), "  ", "    ") + "\n")
	out.fix("    ", m.Fix)
}

// writeTimeline gives each step the time since the one before, and marks the longest.
func writeTimeline(s snapshot.Snapshot, out *page, p snapshot.Progress) {
	steps := slices.Clone(p.Timeline)
	if !p.Joined && p.Stage != snapshot.StageOff && len(steps) > 0 {
		steps = append(steps, snapshot.Step{What: "still not joined", Moment: snapshot.Moment{At: s.Time}})
	}
	// A step that was only found to have happened says nothing of how long it took.
	gaps := make([]time.Duration, len(steps))
	for i, last := 1, 0; i < len(steps); i++ {
		if !steps[i].OrEarlier {
			gaps[i], last = steps[i].At.Sub(steps[last].At), i
		}
	}
	for i, step := range steps {
		took, text := "", step.What
		switch {
		case step.OrEarlier:
			text += " (then or earlier)"
		case len(steps) > 2 && gaps[i] >= time.Second && i == slices.Index(gaps, slices.Max(gaps)):
			text += "  <- the longest wait"
		}
		if i > 0 && !step.OrEarlier {
			took = "+" + snapshot.Span(gaps[i])
		}
		out.say(fmt.Sprintf("  %s %8s  ", step.At.UTC().Format(time.DateTime), took), text)
	}
}
