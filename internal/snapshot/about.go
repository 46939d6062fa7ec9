package snapshot

import (
	"fmt"
	"slices"
	"strings"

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
	node := s.nodeOf(name)
	misses := s.NearMisses(node)
	s.Hosts = keep(s.Hosts, func(h Host) bool {
		_, contested := h.NodeNames()
		return h.Member().AnswersTo(node) || len(csrs) > 0 && slices.Contains(contested, inventory.ShortName(node))
	})
	names := []string{node}
	for _, h := range s.Hosts {
		own, _ := h.NodeNames()
		names = append(names, own...)
	}
	named := func(name string) bool {
		return name != "" && slices.ContainsFunc(names, func(n string) bool { return sameName(n, name) })
	}
	s.Nodes = keep(s.Nodes, func(n Node) bool { return named(n.Name) || n.Progress != nil && n.Member().AnswersTo(node) })
	for _, n := range s.Nodes {
		names = append(names, n.Name)
	}
	if len(csrs)+len(decided) == 0 {
		csrs = keep(s.CSRs, func(c CSR) bool { return named(c.Node) })
		decided = keep(s.Decided, func(d Decision) bool { return named(d.Node) })
	}
	s.CSRs, s.Decided = csrs, decided
	s.Others = keep(s.Others, func(o Other) bool { return o.resembles(node) })
	found := len(s.Hosts)+len(s.Nodes)+len(csrs)+len(decided) > 0 ||
		slices.ContainsFunc(s.Others, func(o Other) bool { return o.Domain == name })
	return Topic{Snapshot: s, Name: name, Node: node, Found: found, Misses: misses}
}

// nodeOf returns the node of the CSR with that name, or else the name.
func (s Snapshot) nodeOf(name string) string {
	if at := slices.IndexFunc(s.CSRs, func(c CSR) bool { return c.Name == name }); at >= 0 {
		return s.CSRs[at].Node
	}
	if at := slices.IndexFunc(s.Decided, func(d Decision) bool { return d.Name == name }); at >= 0 {
		return s.Decided[at].Node
	}
	return name
}

func keep[T any](items []T, wanted func(T) bool) []T {
	return slices.DeleteFunc(List(items), func(item T) bool { return !wanted(item) })
}

func sameLabel(a, b string) bool {
	label := func(name string) string {
		short, _, _ := strings.Cut(strings.ToLower(name), ".")
		return strings.ReplaceAll(short, "_", "-")
	}
	return label(a) != "" && label(a) == label(b)
}

func (o Other) resembles(name string) bool {
	return slices.ContainsFunc(append([]string{o.Domain}, o.Names...), func(own string) bool { return sameLabel(own, name) })
}

// NearMiss is what could be taken for a name, and is not.
type NearMiss struct{ Text, Fix string }

// NearMisses finds what could be taken for name, and is not.
func (s Snapshot) NearMisses(name string) []NearMiss {
	var misses []NearMiss
	owned := slices.ContainsFunc(s.Hosts, func(h Host) bool { return h.Member().AnswersTo(name) })
	for _, h := range s.Hosts {
		if miss := h.nearMiss(name); miss.Text != "" && !h.Member().AnswersTo(name) {
			misses = append(misses, miss)
		}
	}
	for _, o := range keep(s.Others, func(o Other) bool { return o.resembles(name) }) {
		miss := NearMiss{Text: fmt.Sprintf("domain %s (%s) is no host: %s", o.Domain, o.State, o.Why)}
		if at := slices.IndexFunc(o.Names, func(own string) bool { return sameLabel(own, name) }); at >= 0 {
			miss.Text = fmt.Sprintf("domain %s (%s) has the name %s, but %s", o.Domain, o.State, o.Names[at], o.Why)
		}
		if o.Flag != "" {
			miss.Fix = "if it belongs to this cluster, add " + o.Flag
		}
		misses = append(misses, miss)
	}
	if owned {
		// Following any of these would take the name from the host that has it.
		for i := range misses {
			misses[i].Fix = ""
		}
	}
	return misses
}

// Label reads like "domain lab_worker_0" or "host metal-0".
func (h Host) Label() string {
	if h.Domain != "" {
		return "domain " + h.Domain
	}
	return "host " + h.Member().Name
}

func (h Host) nearMiss(name string) NearMiss {
	who, canonical := fmt.Sprintf("%s (%s)", h.Label(), h.State), inventory.CanonicalName(name)
	state := ""
	if canonical != "" {
		state = "if it is that node, add --host " + ShellWord(h.ID()+"="+canonical)
	}
	if at := slices.IndexFunc(h.Names, func(own string) bool { return sameLabel(own, name) }); at >= 0 {
		miss := NearMiss{Text: fmt.Sprintf("%s has the name %s", who, h.Names[at])}
		if short, dnsDomain, full := strings.Cut(canonical, "."); full && slices.Contains(h.Names, short) {
			miss = NearMiss{miss.Text + ", but not in the DNS domain " + dnsDomain, "if that is the lab's DNS domain, add --dns-domain " + dnsDomain}
		}
		return miss
	}
	if at := slices.IndexFunc(h.SetAside, func(a SetAside) bool { return sameLabel(a.Value, name) }); at >= 0 {
		aside := h.SetAside[at]
		return NearMiss{fmt.Sprintf("%s has the name %q from %s, but %s", who, aside.Value, Phrase(aside.From), aside.Why), state}
	}
	// As in ostest_worker_0 and worker-0.
	domain := strings.ToLower(strings.ReplaceAll(h.Domain, "_", "-"))
	if short := inventory.ShortName(canonical); short != "" && len(h.Nodes) == 0 && (domain == short || strings.HasSuffix(domain, "-"+short)) {
		return NearMiss{who + " is named much like it, and has no Node", state}
	}
	return NearMiss{}
}
