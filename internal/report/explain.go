package report

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/nodevouch/nodevouch/approver"
)

// mostDecisions keeps a node with a long history to one screen.
const mostDecisions = 4

// WriteExplanation prints the evidence about a name, each check, and the fix.
func (s Snapshot) WriteExplanation(w io.Writer, name string, style Style) error {
	out := &screen{Style: style}
	about, found := s.About(name)
	if !found {
		out.heading("No CSR, node or domain is named " + name)
	}
	// What was asked about comes first.
	node := s.nodeOf(name)
	if node != name {
		about.explainCSRs(out, true)
	}
	for _, h := range about.Hosts {
		s.explainHost(out, h)
	}
	for _, n := range about.Nodes {
		s.explainNode(out, n)
	}
	if node == name {
		about.explainCSRs(out, false)
	}
	if len(s.nearMisses(node)) > 0 {
		out.blank()
		s.writeNearMisses(out, node, "")
	}
	out.problems(s.Problems)
	return out.writeTo(w)
}

func (s *screen) field(label, text string) {
	if text != "" {
		s.say(fmt.Sprintf("  %-11s", label), text)
	}
}

func (s Snapshot) ago(m Moment) string {
	if age := m.Age(s.Time); age != "" {
		return " " + age + " ago"
	}
	return ""
}

func (s Snapshot) explainProgress(out *screen, m Member) {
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
		part := strings.Join(keep(values, func(v string) bool { return origins[v] == origin }), ", ")
		if origin != "" {
			part += " (from " + phrase(origin) + ")"
		}
		parts, values = append(parts, part), keep(values, func(v string) bool { return origins[v] != origin })
	}
	return cmp.Or(strings.Join(parts, "; "), "none")
}

func (s Snapshot) explainHost(out *screen, h Host) {
	label := h.label()
	out.heading(strings.ToUpper(label[:1]) + label[1:])
	out.field("State", strings.TrimSuffix(h.State+", says "+h.Source, ", says "))
	out.field("UUID", h.UUID)
	out.field("Cards", strings.TrimSuffix(strings.Join(h.MACs, ", ")+" on "+strings.Join(h.Networks, ", "), " on "))
	out.field("Names", bySource(h.Names, h.NamesFrom))
	out.field("Addresses", bySource(h.Addresses, h.AddressesFrom))
	for _, aside := range h.SetAside {
		out.field("Set aside", fmt.Sprintf("%q (from %s): %s", aside.Value, phrase(aside.From), aside.Why))
	}
	out.field("In doubt", h.Unread)
	for _, o := range h.Objects {
		out.field("Object", o.String())
	}
	s.explainProgress(out, h.member())
}

func (o Object) String() string {
	verb := map[string]string{"leave": "needs no write", "wait": "cannot be written yet", "yield": "is contested", "write": "is to be written"}[o.Plan]
	return fmt.Sprintf("%s %s/%s %s: %s", o.Kind, o.Namespace, o.Name, verb, o.Message)
}

func (s Snapshot) explainNode(out *screen, n Node) {
	out.heading("Node " + n.Name)
	state := "Ready"
	if !n.Ready {
		state = strings.TrimSuffix("not Ready: "+n.NotReady, ": ")
	}
	out.field("State", "registered"+s.ago(Moment{At: n.Created})+", and "+state)
	out.field("Heartbeat", cmp.Or(strings.TrimSpace(s.ago(Moment{At: n.Heartbeat})), "none"))
	out.field("It reports", fmt.Sprintf("UUID %q, and the addresses %s", n.UUID, bySource(n.Addresses, nil)))
	out.field("Machine", n.Machine)
	if n.Progress != nil {
		out.field("Host", "none is known to be this Node's")
	}
	s.explainProgress(out, n.member())
}

func (s Snapshot) explainCSRs(out *screen, asked bool) {
	groups, superseded := s.waiting()
	for _, b := range slices.Concat(groups...) {
		s.explainCSR(out, b)
	}
	for _, c := range s.CSRs {
		if c.Verdict == Approved || asked && c.Reason == string(approver.Superseded) {
			s.explainCSR(out, batch{CSR: c})
		}
	}
	decided := slices.SortedFunc(slices.Values(s.Decided), func(a, b Decision) int { return a.Created.Compare(b.Created) })
	if len(decided) > 0 {
		out.heading("Decided")
	}
	for _, d := range decided[max(0, len(decided)-mostDecisions):] {
		verdict := d.Verdict + s.ago(Moment{At: d.At})
		if d.Verdict == Approved && !d.Signed {
			verdict += ", but not signed"
		}
		out.say("  ", fmt.Sprintf("%s CSR %s of node %s: %s (%s)", d.Kind, d.Name, d.Node, verdict, cmp.Or(d.Reason, "no reason given")))
		if d.Message != "" {
			out.say("    ", d.Message)
		}
	}
	if superseded > 0 && !asked {
		out.blank()
		out.say("", fmt.Sprintf("Not shown: %s that nothing needs.", Count(superseded, "superseded CSR")))
	}
}

func (s Snapshot) explainCSR(out *screen, b batch) {
	verdict := "is pending: " + b.Reason
	switch {
	case b.Verdict == Approved:
		verdict = "was approved"
	case b.Passes():
		verdict = "passes every check, and has yet to be approved"
	}
	out.heading(fmt.Sprintf("CSR %s %s", b.Name, verdict))
	out.field("Asks for", strings.TrimSuffix(fmt.Sprintf("a %s certificate for node %s, with %s", b.Kind, cmp.Or(b.Node, "?"), strings.Join(b.SANs, ", ")), ", with "))
	if b.Requester != "" {
		out.field("Filed", "by "+b.Requester+s.ago(Moment{At: b.Created}))
	}
	if b.older > 0 {
		out.field("Like it", Count(b.older, "older CSR"))
	}
	if len(b.Checks) == 0 {
		out.field("Found", b.Message)
	}
	for _, c := range b.Checks {
		name := fmt.Sprintf(" %-10s ", shorten(Printable(c.Name), 10))
		switch c.Outcome {
		case Passed:
			out.say("  "+out.Good("passed    ")+name, c.Found)
		case Failed:
			out.say("  "+out.Bad("FAILED    ")+name, c.Found)
			out.fix(strings.Repeat(" ", 24), c.Fix)
		default:
			out.say("  "+out.Dim("not made  ")+name, "-")
		}
	}
	if b.Passes() && b.Verdict != Approved {
		out.fix("  ", FixNotRunning)
	}
}
