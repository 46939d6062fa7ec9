package snapshot

import (
	"fmt"
	"slices"
	"strings"

	"github.com/samber/lo"

	"github.com/nodevouch/nodevouch/hypervisor/inventory"
)

// Topic is the part of a snapshot that bears on one name.
type Topic struct {
	Snapshot
	// Node is the node of the CSR with that Name, or else the Name.
	Name, Node string
	// Found is set if anything has that name.
	Found  bool
	Misses []NearMiss
}

// About keeps only what bears on one CSR, node, domain, MAC or address.
func (s Snapshot) About(name string) Topic {
	csrs := keep(s.CSRs, func(c CSR) bool { return c.Name == name })
	decided := keep(s.Decided, func(d Decision) bool { return d.Name == name })
	node := name
	switch {
	case len(csrs) > 0:
		node = csrs[0].Node
	case len(decided) > 0:
		node = decided[0].Node
	}
	misses := s.NearMisses(node)
	s.Hosts = keep(s.Hosts, func(h Host) bool {
		_, contested := h.NodeNames()
		claimsTheCSRsName := len(csrs) > 0 && slices.Contains(contested, inventory.ShortName(node))
		return claimsTheCSRsName || h.Status().AnswersTo(node)
	})
	names := []string{node}
	for _, h := range s.Hosts {
		own, _ := h.NodeNames()
		names = append(names, own...)
	}
	named := func(name string) bool { return HostStatus{Names: names}.AnswersTo(name) }
	s.Nodes = keep(s.Nodes, func(n Node) bool {
		return named(n.Name) || n.Progress != nil && n.Status().AnswersTo(node)
	})
	for _, n := range s.Nodes {
		names = append(names, n.Name)
	}
	if len(csrs)+len(decided) == 0 {
		csrs = keep(s.CSRs, func(c CSR) bool { return named(c.Node) })
		decided = keep(s.Decided, func(d Decision) bool { return named(d.Node) })
	}
	s.CSRs, s.Decided = csrs, decided
	s.Others = keep(s.Others, func(o Other) bool { return o.resembles(node) })
	s.History = keep(s.History, func(history HostHistory) bool {
		return slices.ContainsFunc(history.Names, named) || history.waitedFor(name)
	})
	found := len(s.Hosts)+len(s.Nodes)+len(csrs)+len(decided)+len(s.History) > 0 ||
		slices.ContainsFunc(s.Others, func(o Other) bool { return o.Domain == name })
	return Topic{Snapshot: s, Name: name, Node: node, Found: found, Misses: misses}
}

func sameLabel(a, b string) bool {
	label := func(name string) string {
		short, _, _ := strings.Cut(strings.ToLower(name), ".")
		return strings.ReplaceAll(short, "_", "-")
	}
	return label(a) != "" && label(a) == label(b)
}

// withLabelOf returns the first of the names that has the label of name, or nothing.
func withLabelOf(name string, names []string) string {
	return lo.FindOrElse(names, "", func(own string) bool { return sameLabel(own, name) })
}

func (o Other) resembles(name string) bool {
	return sameLabel(o.Domain, name) || withLabelOf(name, o.Names) != ""
}

// NearMiss is what could be taken for a name, and is not.
type NearMiss struct{ Text, Fix, Command string }

// NearMisses finds what could be taken for name, and is not.
func (s Snapshot) NearMisses(name string) []NearMiss {
	var misses []NearMiss
	owners, rest := lo.FilterReject(s.Hosts, func(h Host, _ int) bool { return h.Status().AnswersTo(name) })
	mayOffer := s.mayOffer(inventory.CanonicalName(name))
	for _, h := range rest {
		misses = append(misses, h.nearMiss(name, s.entryAdvice(), mayOffer))
	}
	for _, o := range keep(s.Others, func(o Other) bool { return o.resembles(name) }) {
		miss := NearMiss{Text: fmt.Sprintf("domain %s (%s) is left out: %s", o.Domain, o.State, o.Why)}
		if own := withLabelOf(name, o.Names); own != "" {
			miss.Text = fmt.Sprintf("domain %s (%s) has the name %s, but %s", o.Domain, o.State, own, o.Why)
		}
		miss.Fix = o.Fix
		if o.Flag != "" {
			miss.Fix = "if it belongs to this cluster, add " + o.Flag
		}
		misses = append(misses, miss)
	}
	if len(owners) > 0 {
		// Following any of these would take the name from the host that has it.
		for i := range misses {
			misses[i].Fix, misses[i].Command = "", ""
		}
	}
	return lo.Compact(misses)
}

// Label reads like "domain lab_worker_0" or "host metal-0".
func (h Host) Label() string {
	if h.Domain != "" {
		return "domain " + h.Domain
	}
	return "host " + h.Status().Name
}

func (h Host) nearMiss(name string, v inventory.EntryAdvice, mayOffer bool) NearMiss {
	who := fmt.Sprintf("%s (%s)", h.Label(), h.State)
	canonical := inventory.CanonicalName(name)
	if own := withLabelOf(name, h.Names); own != "" {
		miss := NearMiss{Text: who + " has the name " + own}
		if short, dnsDomain, full := strings.Cut(canonical, "."); full && slices.Contains(h.Names, short) {
			miss.Text += ", but not in the DNS domain " + dnsDomain
			miss.Fix = "if that is the lab's DNS domain, add --dns-domain " + dnsDomain
		}
		return miss
	}
	var advice Advice
	if mayOffer {
		advice = h.howToAddEntry(v, canonical).after("if it is that node, ")
	}
	for _, a := range h.Rejected {
		if sameLabel(a.Value, name) {
			text := fmt.Sprintf("%s has the name %q from %s, but %s", who, a.Value, Phrase(a.From), a.Why)
			return NearMiss{text, advice.Fix, advice.Command}
		}
	}
	// As in ostest_worker_0 and worker-0.
	domain := strings.ToLower(strings.ReplaceAll(h.Domain, "_", "-"))
	short := inventory.ShortName(canonical)
	isSimilar := short != "" && strings.HasSuffix("-"+domain, "-"+short)
	if isSimilar && len(h.Nodes) == 0 {
		return NearMiss{who + " has a similar name, and no Node yet", advice.Fix, advice.Command}
	}
	return NearMiss{}
}
