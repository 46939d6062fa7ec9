package screen

import (
	"bytes"
	"cmp"
	_ "embed"
	"fmt"
	"html/template"
	"slices"
	"sync"
	"time"

	"github.com/samber/lo"

	"github.com/nodevouch/nodevouch/internal/snapshot"
)

var (
	//go:embed summary.html
	pageSource string
	//go:embed summary.css
	styleSheet string
)

// pageTemplate is parsed when it is first needed, since most commands write no report.
var pageTemplate = sync.OnceValues(func() (*template.Template, error) {
	return template.New("summary.html").Funcs(template.FuncMap{
		"printable": snapshot.Printable,
		"stamp":     stamp,
		"stuck":     stuck,
		"nameOf":    nameOf,
		"suspicion": suspicion,
		"evidence":  evidenceOf,
		"colour":    colourOf,
		"percent":   func(share float64) string { return fmt.Sprintf("%.2f%%", share) },
	}).Parse(pageSource)
})

// htmlPage is what summary.html shows.
type htmlPage struct {
	StyleSheet     template.CSS
	Title, Cluster string
	Time           time.Time
	// Ending counts the nodes by how they stood at the last pass.
	Ending   string
	Suspects []snapshot.HostHistory
	// Cards are for the nodes that were at fault at the end, and Earlier for those that never joined and were not.
	Cards, Earlier []card
	Problems       []string
	Ticks          []tick
	Lanes          []lane
}

// card tells in full of one node, and lists the others that have its reason.
type card struct {
	First  cardEntry
	Others []cardEntry
}

// cardEntry is a node, and the holdup that best tells how it ended.
type cardEntry struct {
	snapshot.HostEnding
	Holdup snapshot.Holdup
}

func newCardEntry(end snapshot.HostEnding) cardEntry {
	last := lo.LastOrEmpty(end.Holdups)
	switch {
	case end.Ending != snapshot.EndedDown:
		return cardEntry{end, end.MainHoldup()}
	case last.Open:
		return cardEntry{end, last}
	}
	// A node that is switched off after it has joined gets no holdup.
	return cardEntry{end, snapshot.Holdup{
		Lacks: string(end.Last.Stage), Why: "it had joined, and is now " + string(end.Last.Stage), Fix: end.Last.Fix,
		From: end.JoinedUntil(), Until: end.LastSeen,
	}}
}

// Heading reads like "down: off for 7 min".
func (e cardEntry) Heading() string {
	if e.Ending == snapshot.EndedOff || e.Ending == snapshot.EndedUnknown {
		return "not joined: " + stuck(e.Holdup)
	}
	return string(e.Ending) + ": " + stuck(e.Holdup)
}

func cardsOf(ends []snapshot.HostEnding) (cards []card) {
	entries := lo.Map(ends, func(end snapshot.HostEnding, _ int) cardEntry { return newCardEntry(end) })
	reason := func(e cardEntry) string { return string(e.Ending) + " " + e.Holdup.HeldUpBy() }
	for _, same := range lo.PartitionBy(entries, reason) {
		cards = append(cards, card{First: same[0], Others: same[1:]})
	}
	return cards
}

// OtherNames lists the first few of the others.
func (c card) OtherNames() string {
	const maxNamed = 8
	names := lo.Map(c.Others, func(e cardEntry, _ int) string { return nameOf(e.HostHistory) })
	if len(names) > maxNamed {
		names = append(names[:maxNamed], "…")
	}
	return list(names)
}

// HTML is the report as one page that loads nothing.
func HTML(s snapshot.Snapshot) ([]byte, error) {
	tmpl, err := pageTemplate()
	if err != nil {
		return nil, err
	}
	var out bytes.Buffer
	err = tmpl.Execute(&out, newHTMLPage(s))
	return out.Bytes(), err
}

func newHTMLPage(s snapshot.Snapshot) htmlPage {
	ends := s.Endings()
	slices.SortStableFunc(ends, compareEndings)
	neverJoinedEarlier := func(end snapshot.HostEnding, _ int) bool { return !end.HasJoined() && !isAtFault(end) }
	page := htmlPage{
		StyleSheet: template.CSS(styleSheet), Title: reportTitle(s), Cluster: s.Cluster, Time: s.Time,
		Ending: endingTally(ends), Suspects: suspects(s.History), Problems: s.ProblemLines(),
		Cards:   cardsOf(lo.Filter(ends, func(end snapshot.HostEnding, _ int) bool { return isAtFault(end) })),
		Earlier: cardsOf(lo.Filter(ends, neverJoinedEarlier)),
	}
	if len(ends) == 0 {
		return page
	}
	scale := newAxis(s.History)
	page.Ticks = scale.ticks()
	for _, end := range ends {
		page.Lanes = append(page.Lanes, scale.lane(end))
	}
	return page
}

// isAtFault reports whether a host was there at the end, and should have been a node.
func isAtFault(end snapshot.HostEnding) bool {
	return end.Ending == snapshot.EndedStuck || end.Ending == snapshot.EndedDown
}

// endingOrder puts first what needs attention.
var endingOrder = []snapshot.Ending{
	snapshot.EndedStuck, snapshot.EndedDown, snapshot.EndedUnknown, snapshot.EndedJoined, snapshot.EndedOff,
	snapshot.EndedGone,
}

// compareEndings goes on to put first those that came furthest without joining, and those that were slowest to join.
func compareEndings(a, b snapshot.HostEnding) int {
	furthest := func(end snapshot.HostEnding) int {
		return lo.Ternary(end.HasJoined(), -1, slices.Index(snapshot.Stages, end.MainHoldup().Stage))
	}
	took := func(end snapshot.HostEnding) time.Duration {
		return lo.Ternary(end.HasJoined(), timeToJoin(end.HostHistory), 0)
	}
	return cmp.Or(slices.Index(endingOrder, a.Ending)-slices.Index(endingOrder, b.Ending),
		furthest(b)-furthest(a), cmp.Compare(took(b), took(a)))
}

// endingTally reads like "1 not joined, 3 joined, 2 gone". The endings must be sorted.
func endingTally(ends []snapshot.HostEnding) string {
	var parts []string
	for _, same := range lo.PartitionBy(ends, func(end snapshot.HostEnding) snapshot.Ending { return end.Ending }) {
		parts = append(parts, fmt.Sprintf("%d %s", len(same), same[0].Ending))
	}
	return list(parts)
}

// colourOf is the class of a host's label. Only how it ended counts.
func colourOf(end snapshot.HostEnding) string {
	switch {
	case isAtFault(end):
		return "bad"
	case end.Ending == snapshot.EndedJoined:
		return "good"
	}
	return "faint"
}

// evidenceOf is what `explain` shows of a holdup.
func evidenceOf(h snapshot.Holdup) string {
	p := &page{}
	p.evidence(h)
	return p.String()
}

func nameOf(h snapshot.HostHistory) string { return cmp.Or(h.Name, h.Domain) }
