package screen

import (
	"time"

	"github.com/samber/lo"

	"github.com/nodevouch/nodevouch/internal/snapshot"
)

// This file lays out the chart in summary.html.

// lane is a node's row in the chart.
type lane struct {
	snapshot.HostEnding
	Bars    []bar
	Outcome string
}

// bar and tick are placed in percent of the chart's width.
type bar struct {
	X, Width          float64
	Kind, Label, Hint string
}

type tick struct {
	X     float64
	Label string
}

// axis is the span of time that the chart shows.
type axis struct{ from, until time.Time }

// newAxis leaves out the long times in which the nodes were off, or had all joined.
func newAxis(h snapshot.History) axis {
	var busy, seen []time.Time
	for _, history := range h {
		seen = append(seen, history.LastSeen)
		for _, holdup := range history.Holdups {
			if holdup.Stage != snapshot.StageOff && holdup.Stage.Before(snapshot.StageReady) {
				busy = append(busy, holdup.From, holdup.Until)
			}
		}
	}
	if len(busy) == 0 {
		busy = []time.Time{lo.Latest(seen...).Add(-time.Minute), lo.Latest(seen...)}
	}
	from, until := lo.Earliest(busy...), lo.Latest(busy...)
	margin := max(until.Sub(from)/25, time.Second)
	return axis{from, until.Add(margin)}
}

func (a axis) place(t time.Time) float64 {
	return lo.Clamp(100*t.Sub(a.from).Seconds()/a.until.Sub(a.from).Seconds(), 0, 100)
}

func (a axis) ticks() (ticks []tick) {
	const maxTicks, day = 8, 24 * time.Hour
	length := a.until.Sub(a.from)
	steps := []time.Duration{time.Second, 5 * time.Second, 15 * time.Second, time.Minute, 5 * time.Minute,
		10 * time.Minute, 30 * time.Minute, time.Hour, 3 * time.Hour, 12 * time.Hour}
	step := lo.FindOrElse(steps, day*(length/day/maxTicks+1), func(d time.Duration) bool { return length/d < maxTicks })
	layout := "15:04"
	switch {
	case step < time.Minute:
		layout = time.TimeOnly
	case step > 3*time.Hour:
		layout = "Jan 2 15:04"
	}
	for t := a.from.Truncate(step).Add(step); t.Before(a.until); t = t.Add(step) {
		ticks = append(ticks, tick{a.place(t), t.UTC().Format(layout)})
	}
	return ticks
}

func (a axis) lane(end snapshot.HostEnding) lane {
	// A label needs about this much of the width for each of its letters.
	const letter = 1.0
	history := end.HostHistory
	l := lane{HostEnding: end, Outcome: outcomeOf(end)}
	draw := func(from, until time.Time, kind, hint string, labels ...string) {
		b := bar{X: a.place(from), Width: a.place(until) - a.place(from), Kind: kind, Hint: hint}
		b.Label, _ = lo.Find(labels, func(label string) bool { return b.Width > letter*float64(len(label)+1) })
		l.Bars = append(l.Bars, b)
	}
	if history.HasJoined() {
		draw(history.Joined, history.JoinedUntil(), "joined", "joined at "+stamp(history.Joined))
	}
	cause := history.MainHoldup()
	for _, h := range history.Holdups {
		kind, length := "waiting", snapshot.Span(h.Length())
		labels := []string{h.HeldUpBy() + ", " + length, h.HeldUpBy()}
		switch {
		case h.Stage == snapshot.StageOff && !h.Cause.IsFault():
			kind = "off"
		case !history.HasJoined() && end.Ending != snapshot.EndedGone && h.Is(cause):
			kind = "stuck"
		case h.Stage.Before(snapshot.StageClientCSR):
			kind, labels = "booting", []string{length}
		}
		draw(h.From, h.Until, kind, stuck(h)+": "+h.Why, labels...)
	}
	return l
}

// outcomeOf says in a few words how a host ended.
func outcomeOf(end snapshot.HostEnding) string {
	if end.Ending != snapshot.EndedJoined {
		if isAtFault(end) {
			return string(end.Ending)
		}
		return lo.Ternary(end.HasJoined(), "had joined; ", "not joined; ") + string(end.Ending)
	}
	if end.Last.Lacks != "" {
		return "joined; " + end.Last.Lacks
	}
	outcome := "joined"
	if took := timeToJoin(end.HostHistory); took > 0 {
		outcome += " in " + snapshot.Span(took)
	}
	return outcome + lo.Ternary(end.ProofState == snapshot.Proven, ", proven", "")
}
