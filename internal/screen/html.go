package screen

import (
	"bytes"
	"cmp"
	_ "embed"
	"fmt"
	"slices"

	"github.com/samber/lo"
	"golang.org/x/net/html"

	"github.com/nodevouch/nodevouch/internal/snapshot"
)

//go:embed summary.css
var styleSheet string

// HTML is the report as one page that loads nothing.
func HTML(s snapshot.Snapshot) ([]byte, error) {
	const policy = "default-src 'none'; style-src 'unsafe-inline'"
	head := tag("head",
		with(tag("meta"), "charset", "utf-8"),
		with(tag("meta"), "http-equiv", "Content-Security-Policy", "content", policy),
		with(tag("meta"), "name", "viewport", "content", "width=device-width, initial-scale=1"),
		saying("title", "nodevouch: "+reportTitle(s)),
		tag("style", &html.Node{Type: html.TextNode, Data: styleSheet}))
	page := bytes.NewBufferString("<!DOCTYPE html>\n")
	err := html.Render(page, with(tag("html", head, reportBody(s)), "lang", "en"))
	return page.Bytes(), err
}

func reportBody(s snapshot.Snapshot) markup {
	missing := neverJoined(s.History)
	title := tag("h1", words(reportTitle(s)))
	if len(missing) > 0 {
		add(title, saying("span.bad", fmt.Sprintf(", %d still missing", len(missing))))
	}
	body := tag("body", title,
		saying("p.faint", "nodevouch report of "+stamp(s.Time)+" UTC"+unlessEmpty(", for %s", s.Cluster)))
	for _, history := range suspects(s.History) {
		heading := tag("h3", words(nameOf(history)+" "), saying("span.bad", suspicion(history)))
		add(body, tag("section.card", heading, defineProof(tag("dl"), history)))
	}
	for _, same := range lo.PartitionBy(missing, func(history snapshot.HostHistory) string { return history.MainHoldup().Lacks }) {
		add(body, causeCard(same[0], same[1:]))
	}
	for _, problem := range s.ProblemLines() {
		add(body, saying("p.faint", "Problem at the last look: "+problem))
	}
	if len(s.History) == 0 {
		return body
	}
	joined := lo.Reject(s.History, func(history snapshot.HostHistory, _ int) bool { return history.Joined.IsZero() })
	slices.SortStableFunc(joined, func(a, b snapshot.HostHistory) int { return cmp.Compare(timeToJoin(b), timeToJoin(a)) })
	return add(body,
		tag("h2", words("Timeline "), saying("small", "UTC. Click a node for its steps.")),
		colourKey(),
		chart(newAxis(s.History), slices.Concat(missing, joined)),
		saying("h2", "The evidence"),
		tag("p", words("For each check that passed or failed, run "),
			saying("code", "nodevouch explain NAME --from THIS_DIRECTORY")))
}

func nameOf(history snapshot.HostHistory) string { return cmp.Or(history.Name, history.Domain) }

func defineProof(list markup, history snapshot.HostHistory) markup {
	if history.Standing == "" {
		return list
	}
	define(list, "Proof", saying("b", history.Standing), words(" at "+stamp(history.Checked)+": "+history.Message))
	define(list, "Warning", saying("span", history.Warning))
	return define(list, "Fix", saying("code", history.Fix))
}

func defineCause(list markup, history snapshot.HostHistory) markup {
	define(list, "Why", words(history.MainHoldup().Why))
	return define(list, "Fix", saying("code", history.MainHoldup().Fix))
}

// causeCard tells of one node in full, and lists the others with its reason.
func causeCard(first snapshot.HostHistory, others []snapshot.HostHistory) markup {
	const mostNamed = 8
	where := unlessEmpty(" domain %s", first.Domain) + unlessEmpty(" at %s", first.Address)
	heading := tag("h3", words(nameOf(first)+" "), saying("span.bad", stuck(first.MainHoldup())), saying("small", where))
	card := tag("section.card", heading, defineCause(tag("dl"), first))
	if len(others) == 0 {
		return card
	}
	names := lo.Map(others, func(history snapshot.HostHistory, _ int) string { return nameOf(history) })
	if len(names) > mostNamed {
		names = append(names[:mostNamed], "…")
	}
	count := words(fmt.Sprintf("%d more with this reason: ", len(others)))
	details := tag("details", tag("summary", count, saying("b", list(names))))
	for _, history := range others {
		node := define(tag("dl"), "Node", saying("b", nameOf(history)), words(", "+stuck(history.MainHoldup())))
		add(details, defineCause(node, history))
	}
	return add(card, details)
}

func colourKey() markup {
	key := tag("p.key.faint")
	for _, entry := range [][2]string{
		{"off", "off"}, {"booting", "starting"}, {"waiting", "waiting"}, {"stuck", "stuck here"}, {"joined", "joined"},
	} {
		add(key, tag("span", tag("i."+entry[0]), words(entry[1])), words(" "))
	}
	return key
}

func percent(share float64) string { return fmt.Sprintf("%.2f%%", share) }

func chart(scale axis, histories []snapshot.HostHistory) markup {
	ticks, labels := scale.ticks(), with(tag("svg"), "aria-hidden", "true")
	for _, t := range ticks {
		add(labels, with(saying("text.tick", t.Label), "x", percent(t.X), "y", "17"))
	}
	lanes := tag("div.chart", tag("div.lane.axis", tag("span"), labels))
	for _, history := range histories {
		add(lanes, tag("details", laneRow(scale.lane(history), ticks), steps(history)))
	}
	return lanes
}

func laneRow(l lane, ticks []tick) markup {
	picture := with(tag("svg"), "role", "img", "aria-label", l.Outcome)
	for _, t := range ticks {
		add(picture, with(tag("line"), "x1", percent(t.X), "x2", percent(t.X), "y2", "24"))
	}
	for _, b := range l.Bars {
		rect := tag("rect."+b.Kind, saying("title", b.Hint))
		add(picture, with(rect, "x", percent(b.X), "width", percent(b.Width), "y", "2", "height", "20", "rx", "3"))
		if b.Label != "" {
			add(picture, with(saying("text", b.Label), "x", percent(b.X), "dx", "6", "y", "16"))
		}
	}
	name := with(tag("span", words(nameOf(l.HostHistory))), "title", l.String())
	return tag("summary.lane", name, picture, saying(lo.Ternary(l.Joined.IsZero(), "span.bad", "span.good"), l.Outcome))
}

func steps(history snapshot.HostHistory) markup {
	list := tag("dl")
	for _, step := range history.Timeline {
		define(list, stamp(step.At), words(step.What+lo.Ternary(step.OrEarlier, " (then or earlier)", "")))
	}
	for _, h := range history.Holdups {
		define(list, "From "+stamp(h.From), saying("b", stuck(h)), words(": "+h.Why))
	}
	return defineProof(list, history)
}
