package screen

import (
	"fmt"
	"slices"
	"time"

	"github.com/samber/lo"

	"github.com/nodevouch/nodevouch/internal/snapshot"
)

// Summary has what kept each node from joining, the last status, and each node's timeline.
func Summary(s snapshot.Snapshot) string {
	p := &page{now: s.Time}
	p.say("", "nodevouch at "+stamp(s.Time)+" UTC. All times are UTC.")
	p.heading(reportTitle(s))
	for _, history := range suspects(s.History) {
		p.blank()
		p.say("", history.String()+" "+suspicion(history))
		p.recordedProof(history)
	}
	for _, history := range neverJoined(s.History) {
		p.blank()
		p.verdict(history)
	}
	p.heading("== At the last look")
	p.status(s)
	for _, history := range s.History {
		p.heading("Timeline of " + history.String())
		p.timeline(history)
		p.recordedProof(history)
		for _, h := range history.Holdups {
			p.say("  From "+h.From.UTC().Format(time.TimeOnly)+", ", stuck(h)+": "+h.Why)
		}
	}
	return p.String()
}

func stamp(t time.Time) string { return t.UTC().Format(time.DateTime) }

func reportTitle(s snapshot.Snapshot) string {
	if len(s.History) == 0 {
		return "No node has been seen"
	}
	up := lo.CountBy(s.Endings(), func(e snapshot.HostEnding) bool { return e.Ending == snapshot.EndedJoined })
	switch joined := len(s.History) - len(s.History.NeverJoined()); {
	case up == joined:
		return s.History.Tally()
	case s.Cluster == "":
		return s.History.Tally() + " earlier, and the cluster could not be read at the end"
	}
	return fmt.Sprintf("%s earlier, and %d %s up at the end", s.History.Tally(), up, lo.Ternary(up == 1, "was", "were"))
}

// neverJoined puts first those that came furthest.
func neverJoined(h snapshot.History) []snapshot.HostHistory {
	histories := h.NeverJoined()
	furthest := func(s snapshot.HostHistory) int { return -slices.Index(snapshot.Stages, s.MainHoldup().Stage) }
	slices.SortStableFunc(histories, func(a, b snapshot.HostHistory) int { return furthest(a) - furthest(b) })
	return histories
}

// stuck reads like "held up for 14 min (no CSR)".
func stuck(h snapshot.Holdup) string {
	if h.HeldUpBy() == string(snapshot.StageOff) {
		return "off for " + snapshot.Span(h.Length())
	}
	return fmt.Sprintf("held up for %s (%s)", snapshot.Span(h.Length()), h.HeldUpBy())
}

func (p *page) verdict(history snapshot.HostHistory) {
	if history.HasJoined() {
		p.say("", history.String()+" joined at "+stamp(history.Joined))
		return
	}
	cause := history.MainHoldup()
	p.say("", history.String()+" has not joined: "+stuck(cause))
	p.say("  Why: ", cause.Why)
	p.fixWithCommand("  ", cause.Fix, cause.Command)
}

// timeline gives each step the time since the one before, and marks the longest.
func (p *page) timeline(history snapshot.HostHistory) {
	steps := slices.Clone(history.Timeline)
	last := lo.LastOrEmpty(history.Holdups)
	isStillWaiting := last.Open && last.Stage != snapshot.StageOff
	switch {
	case history.LastSeen.Before(p.now):
		steps = append(steps, snapshot.Step{What: "last seen", EventTime: snapshot.EventTime{At: history.LastSeen}})
	case !history.HasJoined() && isStillWaiting:
		steps = append(steps, snapshot.Step{What: "still not joined", EventTime: snapshot.EventTime{At: p.now}})
	}
	// A step that was only found to have happened says nothing of how long it took.
	gaps := make([]time.Duration, len(steps))
	for i, previous := 1, 0; i < len(steps); i++ {
		if !steps[i].OrEarlier {
			gaps[i] = steps[i].At.Sub(steps[previous].At)
			previous = i
		}
	}
	longest := 0
	for i, step := range steps {
		// What came after it had joined was no wait, and what never ended has its holdup.
		isWait := len(steps) > 2 && !step.At.After(history.Joined)
		if isWait && gaps[i] > max(gaps[longest], time.Second) {
			longest = i
		}
	}
	for i, step := range steps {
		took, text := "", step.What
		switch {
		case step.OrEarlier:
			text += " (then or earlier)"
		case i > 0 && i == longest:
			text += "  <- the longest wait"
		}
		if i > 0 && !step.OrEarlier {
			took = "+" + snapshot.Span(gaps[i])
		}
		p.say(fmt.Sprintf("  %s %8s  ", stamp(step.At), took), text)
	}
}
