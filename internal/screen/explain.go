package screen

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/nodevouch/nodevouch/internal/snapshot"
)

// mostDecisions keeps a node with a long history to one screen.
const mostDecisions = 4

// Explanation has the evidence about a name, each check, and the fix.
func Explanation(about snapshot.Topic, style Style) string {
	out := &page{Style: style}
	s, name, node := about.Snapshot, about.Name, about.Node
	if !about.Found {
		out.heading("No CSR, node or domain is named " + name)
	}
	// What was asked about comes first.
	if node != name {
		explainCSRs(s, out, true)
	}
	for _, h := range about.Hosts {
		explainHost(s, out, h)
	}
	for _, n := range about.Nodes {
		explainNode(s, out, n)
	}
	if node == name {
		explainCSRs(s, out, false)
	}
	if len(about.Misses) > 0 {
		out.blank()
		writeNearMisses(out, about.Misses, "")
	}
	out.problems(s.Problems)
	return out.out.String()
}

func (s *page) field(label, text string) {
	if text != "" {
		s.say(fmt.Sprintf("  %-11s", label), text)
	}
}

func ago(s snapshot.Snapshot, m snapshot.Moment) string {
	if age := m.Age(s.Time); age != "" {
		return " " + age + " ago"
	}
	return ""
}

func explainProgress(s snapshot.Snapshot, out *page, m snapshot.Member) {
	if m.Progress != nil {
		out.field("Stage", m.Sentence(s.Time))
		out.fix("             ", m.Fix)
	}
}

// bySource reads like "a, b (from its lease); c (from a DNS entry)".
func bySource(values []string, origins map[string]string) string {
	var parts []string
	for len(values) > 0 {
		origin := origins[values[0]]
		part := strings.Join(slices.DeleteFunc(slices.Clone(values), func(v string) bool { return origins[v] != origin }), ", ")
		if origin != "" {
			part += " (from " + snapshot.Phrase(origin) + ")"
		}
		parts, values = append(parts, part), slices.DeleteFunc(slices.Clone(values), func(v string) bool { return origins[v] == origin })
	}
	return cmp.Or(strings.Join(parts, "; "), "none")
}

func explainHost(s snapshot.Snapshot, out *page, h snapshot.Host) {
	label := h.Label()
	out.heading(strings.ToUpper(label[:1]) + label[1:])
	out.field("State", strings.TrimSuffix(h.State+", says "+h.Source, ", says "))
	out.field("UUID", h.UUID)
	out.field("Cards", strings.TrimSuffix(strings.Join(h.MACs, ", ")+" on "+strings.Join(h.Networks, ", "), " on "))
	out.field("Names", bySource(h.Names, h.NamesFrom))
	out.field("Addresses", bySource(h.Addresses, h.AddressesFrom))
	for _, aside := range h.SetAside {
		out.field("Set aside", fmt.Sprintf("%q (from %s): %s", aside.Value, snapshot.Phrase(aside.From), aside.Why))
	}
	out.field("In doubt", h.Unread)
	for _, o := range h.Objects {
		out.field("Object", o.String())
	}
	explainProgress(s, out, h.Member())
}

func explainNode(s snapshot.Snapshot, out *page, n snapshot.Node) {
	out.heading("Node " + n.Name)
	state := "Ready"
	if !n.Ready {
		state = strings.TrimSuffix("not Ready: "+n.NotReady, ": ")
	}
	out.field("State", "registered"+ago(s, snapshot.Moment{At: n.Created})+", and "+state)
	out.field("Heartbeat", cmp.Or(strings.TrimSpace(ago(s, snapshot.Moment{At: n.Heartbeat})), "none"))
	out.field("It reports", fmt.Sprintf("UUID %q, and the addresses %s", n.UUID, bySource(n.Addresses, nil)))
	out.field("Machine", n.Machine)
	if n.Progress != nil {
		out.field("Host", "none is known to be this Node's")
	}
	explainProgress(s, out, n.Member())
}

func explainCSRs(s snapshot.Snapshot, out *page, asked bool) {
	groups, superseded := s.Waiting()
	for _, b := range slices.Concat(groups...) {
		explainCSR(s, out, b)
	}
	for _, c := range s.CSRs {
		if c.Verdict == snapshot.Approved || asked && c.Superseded() {
			explainCSR(s, out, snapshot.Batch{CSR: c})
		}
	}
	decided := slices.SortedFunc(slices.Values(s.Decided), func(a, b snapshot.Decision) int { return a.Created.Compare(b.Created) })
	if len(decided) > 0 {
		out.heading("Decided")
	}
	for _, d := range decided[max(0, len(decided)-mostDecisions):] {
		verdict := d.Verdict + ago(s, snapshot.Moment{At: d.At})
		if d.Verdict == snapshot.Approved && !d.Signed {
			verdict += ", but not signed"
		}
		out.say("  ", fmt.Sprintf("%s CSR %s of node %s: %s (%s)", d.Kind, d.Name, d.Node, verdict, cmp.Or(d.Reason, "no reason given")))
		if d.Message != "" {
			out.say("    ", d.Message)
		}
	}
	if superseded > 0 && !asked {
		out.blank()
		out.say("", fmt.Sprintf("Not shown: %s that nothing needs.", snapshot.Count(superseded, "superseded CSR")))
	}
}

func explainCSR(s snapshot.Snapshot, out *page, b snapshot.Batch) {
	verdict := "is pending: " + b.Reason
	switch {
	case b.Verdict == snapshot.Approved:
		verdict = "was approved"
	case b.Passes():
		verdict = "passes every check, and has yet to be approved"
	}
	out.heading(fmt.Sprintf("CSR %s %s", b.Name, verdict))
	out.field("Asks for", strings.TrimSuffix(fmt.Sprintf("a %s certificate for node %s, with %s", b.Kind, cmp.Or(b.Node, "?"), strings.Join(b.SANs, ", ")), ", with "))
	if b.Requester != "" {
		out.field("Filed", "by "+b.Requester+ago(s, snapshot.Moment{At: b.Created}))
	}
	if b.Older > 0 {
		out.field("Like it", snapshot.Count(b.Older, "older CSR"))
	}
	if len(b.Checks) == 0 {
		out.field("Found", b.Message)
	}
	for _, c := range b.Checks {
		name := fmt.Sprintf(" %-10s ", shorten(snapshot.Printable(c.Name), 10))
		switch c.Outcome {
		case snapshot.Passed:
			out.say("  "+out.Good("passed    ")+name, c.Found)
		case snapshot.Failed:
			out.say("  "+out.Bad("FAILED    ")+name, c.Found)
			out.fix(strings.Repeat(" ", 24), c.Fix)
		default:
			out.say("  "+out.Dim("not made  ")+name, "-")
		}
	}
	if b.Passes() && b.Verdict != snapshot.Approved {
		out.fix("  ", snapshot.FixNotRunning)
	}
}

func writeNearMisses(out *page, misses []snapshot.NearMiss, indent string) {
	for _, miss := range misses {
		out.say(indent+out.Warn("Near miss:")+" ", miss.Text)
		out.fix(indent+"  ", miss.Fix)
	}
}
