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
		"percent":   func(share float64) string { return fmt.Sprintf("%.2f%%", share) },
	}).Parse(pageSource)
})

// htmlPage is what summary.html shows.
type htmlPage struct {
	StyleSheet     template.CSS
	Title, Cluster string
	Time           time.Time
	// Missing counts the nodes that never joined.
	Missing  int
	Suspects []snapshot.HostHistory
	Cards    []card
	Problems []string
	Ticks    []tick
	Lanes    []lane
}

// card tells in full of one node that never joined, and lists the others that have its reason.
type card struct {
	First  snapshot.HostHistory
	Others []snapshot.HostHistory
}

// OtherNames lists the first few of the others.
func (c card) OtherNames() string {
	const maxNamed = 8
	names := lo.Map(c.Others, func(h snapshot.HostHistory, _ int) string { return nameOf(h) })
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
	missing := neverJoined(s.History)
	page := htmlPage{
		StyleSheet: template.CSS(styleSheet), Title: reportTitle(s), Cluster: s.Cluster, Time: s.Time,
		Missing: len(missing), Suspects: suspects(s.History), Problems: s.ProblemLines(),
	}
	reason := func(h snapshot.HostHistory) string { return h.MainHoldup().Lacks }
	for _, same := range lo.PartitionBy(missing, reason) {
		page.Cards = append(page.Cards, card{First: same[0], Others: same[1:]})
	}
	if len(s.History) == 0 {
		return page
	}
	joined := lo.Filter(s.History, func(h snapshot.HostHistory, _ int) bool { return h.HasJoined() })
	slowestFirst := func(a, b snapshot.HostHistory) int { return cmp.Compare(timeToJoin(b), timeToJoin(a)) }
	slices.SortStableFunc(joined, slowestFirst)
	scale := newAxis(s.History)
	page.Ticks = scale.ticks()
	for _, h := range slices.Concat(missing, joined) {
		page.Lanes = append(page.Lanes, scale.lane(h))
	}
	return page
}

func nameOf(h snapshot.HostHistory) string { return cmp.Or(h.Name, h.Domain) }
