package approver

import (
	"cmp"
	"fmt"
	"net/netip"
	"slices"

	"github.com/nodevouch/nodevouch/hypervisor/inventory"
)

// Queries returns what the resolver and the wire are to be asked for a request: what
// it lacks, and what it rests on. One that is malformed or wrongly filed causes none.
func Queries(r Request, e Evidence, p Policy) []inventory.Query {
	t := &trial{Request: r, Evidence: e, Policy: p}
	return t.questions()
}

func (t *trial) questions() []inventory.Query {
	if t.Inventory == nil || t.superseded != nil || t.checkForm() != nil || t.checkRequester() != nil {
		return nil
	}
	var h *inventory.Host
	var name inventory.Name
	if hosts := t.Inventory.Lookup(t.node, true); len(hosts) == 1 {
		h = hosts[0]
		name, _ = h.Name(t.node)
	}
	var lookups, probes []inventory.Query
	for _, wanted := range t.namesToResolve(h, name.Origin) {
		lookups = append(lookups, t.Inventory.Lookups(wanted)...)
		probes = append(probes, t.Inventory.ProbesForName(wanted)...)
	}
	if !name.Origin.IsGiven() {
		// A DNS entry bars a guest's name until the guest answers for its address.
		probes = append(probes, t.Inventory.ProbesForName(t.node)...)
	}
	if h != nil && t.kind == Serving {
		probes = append(probes, t.addressProbes(h, name.Origin)...)
	}
	if len(probes) > 0 {
		lookups = append(lookups, t.Inventory.ClusterLookups()...)
	}
	return distinct(append(lookups, probes...))
}

// namesToResolve are the forms of the node's name that h lacks, or has only from the resolver.
func (t *trial) namesToResolve(h *inventory.Host, origin inventory.Origin) (names []string) {
	if h == nil {
		return []string{t.node}
	}
	// A Node's name does not count for a physical machine's client CSR.
	if origin == inventory.FromResolver || origin == inventory.FromNode && t.kind == Client && h.Domain == "" {
		names = append(names, t.node)
	}
	for _, san := range t.names {
		san = inventory.CanonicalName(san)
		name, has := h.Name(san)
		if t.isOwnName(san) && (!has || name.Origin == inventory.FromResolver) && !slices.Contains(names, san) {
			names = append(names, san)
		}
	}
	return names
}

// addressProbes are for the addresses that a serving CSR needs.
func (t *trial) addressProbes(h *inventory.Host, origin inventory.Origin) []inventory.Query {
	addrs := slices.DeleteFunc(slices.Clone(t.addrs), func(addr netip.Addr) bool {
		use, _ := t.Inventory.OtherUse(addr, h)
		return t.isAllowed(addr) && use == "" && !isWired(h, addr)
	})
	if origin == inventory.FromNode && !slices.ContainsFunc(addrs, h.Holds) {
		addrs = append(addrs, h.Node.Addrs...)
	}
	probes := t.Inventory.WireQueries(h, addrs)
	// Probes has a limit, and what a verdict rests on has none.
	for _, addr := range addrs {
		if isWired(h, addr) {
			probes = append(probes, inventory.Query{Kind: inventory.WhoAnswers, Addr: addr})
		}
	}
	return probes
}

func distinct(questions []inventory.Query) []inventory.Query {
	slices.SortFunc(questions, inventory.Query.Compare)
	return slices.Compact(questions)
}

func isWired(h *inventory.Host, addr netip.Addr) bool {
	a, _ := h.Address(addr)
	return a.Origin == inventory.FromWire
}

// awaitsReply reports whether a first reply is due that could change a verdict with this reason.
func (t *trial) awaitsReply(reason Reason) bool {
	if reason != UnknownHost && reason != ForeignName && reason != ForeignAddress {
		return false
	}
	return slices.ContainsFunc(t.questions(), func(q inventory.Query) bool {
		_, replied := t.QueryStatuses[q]
		return !replied
	})
}

// checkAnswers lets no approval rest on an old answer, or on a part of the answers.
func (t *trial) checkAnswers() *Verdict {
	questions := t.questions()
	restsOnWire := slices.ContainsFunc(questions, func(q inventory.Query) bool { return isWired(t.host, q.Addr) })
	name, _ := t.host.Name(t.node)
	for _, q := range questions {
		reply, replied := t.QueryStatuses[q]
		switch {
		case q.Kind == inventory.AddressesOf && reply.Failed:
			return stale(reply.None)
		case q.Kind == inventory.AddressesOf && !reply.Fresh,
			q.Kind == inventory.ClusterAddresses && restsOnWire && !replied:
			return asking("the resolver is being asked for " + q.Name)
		case q.Kind == inventory.WhoAnswers && !replied && name.Origin == inventory.FromResolver:
			return asking("the guests are being asked for " + q.Addr.String())
		case isWired(t.host, q.Addr) && !reply.Fresh:
			return asking(fmt.Sprintf("%s is being asked whether it still has the address %s", t.host, q.Addr))
		}
	}
	return nil
}

func asking(found string) *Verdict {
	v := pending(StaleEvidence, found, "that takes a few seconds")
	v.Asking = true
	return v
}

// describeLookup says why the resolver gives the node's name to no host. Of the
// names that it may stand for, one with an answer tells most.
func (t *trial) describeLookup() (found string, hasAnswer bool, ownerless netip.Addr) {
	for _, q := range t.Inventory.Lookups(t.node) {
		why, unowned := t.Inventory.WhyUnclaimed(q.Name)
		reply, replied := t.QueryStatuses[q]
		switch {
		case len(unowned) > 0:
			return why + ": " + t.describeWire(nil, unowned[0]), true, unowned[0]
		case why != "":
			return why, true, ownerless
		case !replied:
			found = "the resolver is being asked"
		case found == "" || reply.Failed:
			found = reply.None
		}
	}
	return found, false, ownerless
}

// describeWire says why the wire does not give an address to h, or to any host if h is nil.
func (t *trial) describeWire(h *inventory.Host, addr netip.Addr) string {
	if t.QueryStatuses == nil {
		return ""
	}
	reply := t.QueryStatuses[inventory.Query{Kind: inventory.WhoAnswers, Addr: addr}]
	return cmp.Or(t.Inventory.WhyNotAnswered(h, addr), reply.None, "the guests are being asked for it")
}
