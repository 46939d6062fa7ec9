package screen

import (
	"cmp"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/samber/lo"

	"github.com/nodevouch/nodevouch/internal/snapshot"
)

// maxDecisions keeps a node with a long history to one screen.
const maxDecisions = 4

// briefHoldup is how long a holdup must last for its evidence to be worth the room.
const briefHoldup = 3 * time.Second

// Explanation has the evidence about a name, each check, and the fix.
func Explanation(about snapshot.Topic, style Style) string {
	p := &page{Style: style, now: about.Time}
	if !about.Found {
		p.heading("No CSR, node or domain is named " + about.Name)
	}
	for _, history := range about.History {
		p.hostHistory(history)
	}
	if len(about.History) > 0 && len(about.Hosts)+len(about.Nodes)+len(about.CSRs)+len(about.Decided) > 0 {
		p.heading("== At the last look, " + stamp(about.Time) + " UTC")
	}
	// What was asked about comes first.
	askedForCSR := about.Node != about.Name
	if askedForCSR {
		p.csrs(about.Snapshot, true)
	}
	for _, h := range about.Hosts {
		p.host(h)
		p.consoleText(about.ConsoleTexts[h.UUID], h.Status())
	}
	for _, n := range about.Nodes {
		p.node(n)
	}
	if !askedForCSR {
		p.csrs(about.Snapshot, false)
	}
	if len(about.Misses) > 0 {
		p.blank()
		p.nearMisses(about.Misses, "")
	}
	p.problems(about.ProblemLines())
	return p.String()
}

func (p *page) field(label, text string) {
	if text != "" {
		p.say(fmt.Sprintf("  %-11s", label), text)
	}
}

func (p *page) progress(m snapshot.HostStatus) {
	if m.Progress != nil {
		p.field("Doing", m.Doing)
		p.field("Cause", string(m.Cause))
		p.field("Stage", m.Sentence(p.now))
		p.fixWithCommand("             ", m.Fix, m.Command)
	}
}

// bySource reads like "a, b (from its lease); c (from a DNS entry)".
func bySource(values []string, origins map[string]string) string {
	var parts []string
	for _, group := range lo.PartitionBy(values, func(value string) string { return origins[value] }) {
		part := list(group)
		if origin := origins[group[0]]; origin != "" {
			part += " (from " + snapshot.Phrase(origin) + ")"
		}
		parts = append(parts, part)
	}
	return cmp.Or(strings.Join(parts, "; "), "none")
}

func (p *page) host(h snapshot.Host) {
	label := h.Label()
	p.heading(strings.ToUpper(label[:1]) + label[1:])
	p.field("State", h.State+unlessEmpty(", according to %s", h.Source))
	p.field("UUID", h.UUID)
	p.field("MACs", list(h.MACs)+unlessEmpty(" on %s", list(h.Networks)))
	p.field("Names", bySource(h.Names, h.NamesFrom))
	p.field("Addresses", bySource(h.Addresses, h.AddressesFrom))
	for _, rejected := range h.Rejected {
		p.field("Ignored", fmt.Sprintf("%q (from %s): %s", rejected.Value, snapshot.Phrase(rejected.From), rejected.Why))
	}
	p.field("Outdated", h.Unread)
	for _, o := range h.Objects {
		p.field("In cluster", o.String())
	}
	p.progress(h.Status())
	p.console(h.Console)
}

func (p *page) node(n snapshot.Node) {
	p.heading("Node " + n.Name)
	state := "Ready"
	if !n.Ready {
		state = "not Ready" + unlessEmpty(": %s", n.NotReady)
	}
	p.field("State", "registered"+p.ago(n.Created)+", and "+state)
	p.field("Heartbeat", cmp.Or(strings.TrimSpace(p.ago(n.Heartbeat)), "none"))
	p.field("It reports", fmt.Sprintf("UUID %q, and the addresses %s", n.UUID, bySource(n.Addresses, nil)))
	p.field("Machine", n.Machine)
	p.proofOf(n.Proof)
	if n.Progress != nil {
		p.field("Host", "unknown: no domain or physical machine matches this Node")
	}
	p.progress(n.Status())
}

func (p *page) csrs(s snapshot.Snapshot, asked bool) {
	groups, superseded := s.Waiting()
	for _, b := range slices.Concat(groups...) {
		p.csr(b)
	}
	for _, c := range s.CSRs {
		if c.IsDecided() || asked && c.Superseded() {
			p.csr(snapshot.Batch{CSR: c})
		}
	}
	p.decisions(s.Decided)
	if !asked {
		p.superseded(superseded)
	}
}

func (p *page) decisions(all []snapshot.Decision) {
	decided := slices.SortedFunc(slices.Values(all), func(a, b snapshot.Decision) int {
		return a.Created.Compare(b.Created)
	})
	if len(decided) > 0 {
		p.heading("CSRs that are no longer pending")
	}
	for _, d := range decided[max(0, len(decided)-maxDecisions):] {
		verdict := d.Verdict + p.ago(d.At)
		if d.Verdict == snapshot.Approved && !d.Signed {
			verdict += ", but no certificate has been issued"
		}
		reason := cmp.Or(d.Reason, "no reason given")
		p.say("  ", fmt.Sprintf("%s CSR %s of node %s: %s (%s)", d.Kind, d.Name, d.Node, verdict, reason))
		if d.Message != "" {
			p.say("    ", d.Message)
		}
	}
}

func (p *page) csr(b snapshot.Batch) {
	verdict := "is pending: " + b.Reason
	switch {
	case b.Verdict == snapshot.Approved:
		verdict = "was approved"
	case b.Passes():
		verdict = "passes every check, and has yet to be approved"
	case b.IsBeingChecked():
		verdict = "is being checked"
	}
	p.heading(fmt.Sprintf("CSR %s %s", b.Name, verdict))
	sans := unlessEmpty(", with %s", list(b.SANs))
	p.field("Asks for", fmt.Sprintf("a %s certificate for node %s%s", b.Kind, cmp.Or(b.Node, "?"), sans))
	if b.Requester != "" {
		p.field("Filed", "by "+b.Requester+p.ago(b.Created))
	}
	if b.Older > 0 {
		p.field("Also", snapshot.Count(b.Older, "older CSR")+", pending for the same reason")
	}
	if len(b.Checks) == 0 {
		p.field("Found", b.Message)
	}
	for _, c := range b.Checks {
		name := fmt.Sprintf(" %-10s ", shorten(snapshot.Printable(c.Name), 10))
		switch c.Outcome {
		case snapshot.Passed:
			p.say("  "+p.Good("passed    ")+name, c.Found)
		case snapshot.Failed:
			p.say("  "+p.Bad("FAILED    ")+name, c.Found)
			p.fixWithCommand(strings.Repeat(" ", 24), c.Fix, c.Command)
		default:
			p.say("  "+p.Dim("skipped   ")+name, "cannot be checked until the failure above is fixed")
		}
	}
	if b.Passes() && b.Verdict != snapshot.Approved {
		p.fix("  ", snapshot.FixNotRunning)
	}
}

func (p *page) nearMisses(misses []snapshot.NearMiss, indent string) {
	for _, miss := range misses {
		p.say(indent+p.Warn("Near miss:")+" ", miss.Text)
		p.fixWithCommand(indent+"  ", miss.Fix, miss.Command)
	}
}

// hostHistory has a report's account of a node, and the evidence for each reason that
// held it up, the last one first.
func (p *page) hostHistory(history snapshot.HostHistory) {
	p.blank()
	p.verdict(history)
	p.recordedProof(history)
	p.heading("Timeline of " + history.String())
	p.timeline(history)
	last, shown := p.now, &snapshot.Host{}
	for _, h := range slices.Backward(history.Holdups) {
		p.heading("== From " + stamp(h.From) + " UTC, " + stuck(h))
		p.say("  Why: ", h.Why)
		isMain := !history.HasJoined() && h.Is(history.MainHoldup())
		wasBrief := h.Length() < briefHoldup && !h.Open
		if wasBrief && !isMain {
			continue
		}
		p.fixWithCommand("  ", h.Fix, h.Command)
		if reflect.DeepEqual(h.Host, shown) {
			h.Host = nil
		}
		shown = cmp.Or(h.Host, shown)
		p.evidence(h)
	}
	p.now = last
}

// evidence has what was known when a holdup was first seen. Ages count to that time.
func (p *page) evidence(h snapshot.Holdup) {
	p.now = h.Seen
	if h.CSR != nil {
		p.csr(snapshot.Batch{CSR: *h.CSR})
	}
	if h.Host != nil {
		p.host(*h.Host)
	}
	if h.Node != nil {
		p.node(*h.Node)
	}
}
