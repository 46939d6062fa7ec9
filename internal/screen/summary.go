package screen

import (
	"fmt"
	"slices"
	"time"

	"github.com/nodevouch/nodevouch/internal/snapshot"
)

// Summary has the status, what holds up each node, and each one's timeline.
func Summary(s snapshot.Snapshot) string {
	p := &page{now: s.Time}
	p.say("", "nodevouch at "+s.Time.UTC().Format(time.DateTime)+" UTC")
	p.status(s)
	if missing := s.Missing(); len(missing) > 0 && s.Cluster != "" {
		p.heading("Not joined")
		for _, m := range missing {
			p.missing(m)
		}
	}
	for _, m := range s.Members() {
		p.heading("Timeline of " + m.String())
		p.timeline(m)
	}
	return p.String()
}

func (p *page) missing(m snapshot.Member) {
	p.WriteString(Wrap(m.String()+": "+m.Sentence(p.now), "  ", "    ") + "\n")
	p.fix("    ", m.Fix)
}

// timeline gives each step the time since the one before, and marks the longest.
func (p *page) timeline(m snapshot.Member) {
	steps := slices.Clone(m.Timeline)
	if !m.Joined && m.Stage != snapshot.StageOff && len(steps) > 0 {
		steps = append(steps, snapshot.Step{What: "still not joined", Moment: snapshot.Moment{At: p.now}})
	}
	// A step that was only found to have happened says nothing of how long it took.
	gaps := make([]time.Duration, len(steps))
	for i, last := 1, 0; i < len(steps); i++ {
		if !steps[i].OrEarlier {
			gaps[i] = steps[i].At.Sub(steps[last].At)
			last = i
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
		p.say(fmt.Sprintf("  %s %8s  ", step.At.UTC().Format(time.DateTime), took), text)
	}
}
