package report

import (
	"fmt"
	"slices"
	"strings"

	"github.com/nodevouch/nodevouch/hypervisor/inventory"
)

// About keeps only what bears on one CSR, node, domain, MAC or address, and
// reports whether anything has that name.
func (s Snapshot) About(name string) (Snapshot, bool) {
	csrs := keep(s.CSRs, func(c CSR) bool { return c.Name == name })
	decided := keep(s.Decided, func(d Decision) bool { return d.Name == name })
	node := s.nodeOf(name)
	s.Hosts = keep(s.Hosts, func(h Host) bool {
		_, contested := h.NodeNames()
		return h.member().AnswersTo(node) || len(csrs) > 0 && slices.Contains(contested, inventory.ShortName(node))
	})
	names := []string{node}
	for _, h := range s.Hosts {
		own, _ := h.NodeNames()
		names = append(names, own...)
	}
	named := func(name string) bool {
		return name != "" && slices.ContainsFunc(names, func(n string) bool { return sameName(n, name) })
	}
	s.Nodes = keep(s.Nodes, func(n Node) bool { return named(n.Name) || n.Progress != nil && n.member().AnswersTo(node) })
	for _, n := range s.Nodes {
		names = append(names, n.Name)
	}
	if len(csrs)+len(decided) == 0 {
		csrs = keep(s.CSRs, func(c CSR) bool { return named(c.Node) })
		decided = keep(s.Decided, func(d Decision) bool { return named(d.Node) })
	}
	s.CSRs, s.Decided = csrs, decided
	s.Others = keep(s.Others, func(o Other) bool { return o.resembles(node) })
	return s, len(s.Hosts)+len(s.Nodes)+len(csrs)+len(decided) > 0 || slices.ContainsFunc(s.Others, func(o Other) bool { return o.Domain == name })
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

type nearMiss struct{ text, fix string }

// nearMisses finds what could be taken for name, and is not.
func (s Snapshot) nearMisses(name string) []nearMiss {
	var misses []nearMiss
	owned := slices.ContainsFunc(s.Hosts, func(h Host) bool { return h.member().AnswersTo(name) })
	for _, h := range s.Hosts {
		if miss := h.nearMiss(name); miss.text != "" && !h.member().AnswersTo(name) {
			misses = append(misses, miss)
		}
	}
	for _, o := range keep(s.Others, func(o Other) bool { return o.resembles(name) }) {
		miss := nearMiss{text: fmt.Sprintf("domain %s (%s) is no host: %s", o.Domain, o.State, o.Why)}
		if at := slices.IndexFunc(o.Names, func(own string) bool { return sameLabel(own, name) }); at >= 0 {
			miss.text = fmt.Sprintf("domain %s (%s) has the name %s, but %s", o.Domain, o.State, o.Names[at], o.Why)
		}
		if o.Flag != "" {
			miss.fix = "if it belongs to this cluster, add " + o.Flag
		}
		misses = append(misses, miss)
	}
	if owned {
		// Following any of these would take the name from the host that has it.
		for i := range misses {
			misses[i].fix = ""
		}
	}
	return misses
}

func (h Host) label() string {
	if h.Domain != "" {
		return "domain " + h.Domain
	}
	return "host " + h.member().Name
}

func (h Host) nearMiss(name string) nearMiss {
	who, canonical := fmt.Sprintf("%s (%s)", h.label(), h.State), inventory.CanonicalName(name)
	state := ""
	if canonical != "" {
		state = "if it is that node, add --host " + ShellWord(h.ID()+"="+canonical)
	}
	if at := slices.IndexFunc(h.Names, func(own string) bool { return sameLabel(own, name) }); at >= 0 {
		miss := nearMiss{text: fmt.Sprintf("%s has the name %s", who, h.Names[at])}
		if short, dnsDomain, full := strings.Cut(canonical, "."); full && slices.Contains(h.Names, short) {
			miss = nearMiss{miss.text + ", but not in the DNS domain " + dnsDomain, "if that is the lab's DNS domain, add --dns-domain " + dnsDomain}
		}
		return miss
	}
	if at := slices.IndexFunc(h.SetAside, func(a SetAside) bool { return sameLabel(a.Value, name) }); at >= 0 {
		aside := h.SetAside[at]
		return nearMiss{fmt.Sprintf("%s has the name %q from %s, but %s", who, aside.Value, phrase(aside.From), aside.Why), state}
	}
	// As in ostest_worker_0 and worker-0.
	domain := strings.ToLower(strings.ReplaceAll(h.Domain, "_", "-"))
	if short := inventory.ShortName(canonical); short != "" && len(h.Nodes) == 0 && (domain == short || strings.HasSuffix(domain, "-"+short)) {
		return nearMiss{who + " is named much like it, and has no Node", state}
	}
	return nearMiss{}
}

func phrase(origin string) string { return inventory.Origin(origin).Phrase() }

func (s Snapshot) writeNearMisses(out *screen, name, indent string) {
	for _, miss := range s.nearMisses(name) {
		out.say(indent+out.Warn("Near miss:")+" ", miss.text)
		out.fix(indent+"  ", miss.fix)
	}
}
