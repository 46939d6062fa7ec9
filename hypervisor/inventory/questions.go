package inventory

import (
	"cmp"
	"net/netip"
	"slices"
	"strings"
)

// This file says what is worth asking. Guests choose what their CSRs and Nodes
// hold, so no list here grows with that.

const (
	// mostAddresses is how many addresses one CSR, answer or Node may have probed.
	mostAddresses = 16
	// mostHosts is how many nameless hosts are looked up in reverse.
	mostHosts = 64
)

// Lookups returns the questions whose answers could give a node's name to a host.
func (inv *Inventory) Lookups(name string) (questions []Query) {
	if !inv.src.probes.AsksDNS || inv.noGuestNames != "" || isShared(name) {
		return nil
	}
	for _, full := range inv.fullNames(name) {
		questions = append(questions, Query{Kind: AddressesOf, Name: full})
	}
	return questions
}

// CouldLookUp reports whether a name would be looked up, if its DNS domain were the lab's.
func (inv *Inventory) CouldLookUp(name string) bool {
	return inv.src.probes.AsksDNS && inv.noGuestNames == "" && !isShared(name) && strings.Contains(hostName(name), ".")
}

// ProbesForName returns the questions that could show which host a node's name points at.
func (inv *Inventory) ProbesForName(name string) []Query {
	if addr, isAddress := asAddress(name); isAddress {
		return inv.WireQueries(nil, []netip.Addr{addr})
	}
	return inv.WireQueries(nil, inv.pointedAt(name))
}

// WireQueries returns a question for each of the addresses that h could gain or keep by
// answering for it. A nil h stands for any host.
func (inv *Inventory) WireQueries(h *Host, addrs []netip.Addr) (questions []Query) {
	for _, addr := range addrs {
		canAnswer := inv.src.probes.AsksGuests && inAny(inv.hosts.wiredSubnets, addr) && (h == nil || inv.WhyNoWire(h, addr) == "")
		if canAnswer && inv.noGuestNames == "" && inv.settledUse(addr) == "" && len(questions) < mostAddresses {
			questions = appendNew(questions, Query{Kind: WhoAnswers, Addr: addr})
		}
	}
	return questions
}

// settledUse says what an address is, if no answer on the wire could change that.
func (inv *Inventory) settledUse(addr netip.Addr) string {
	switch kernel := inv.src.probes.Kernel; {
	case slices.Contains(kernel.Own, addr):
		return "this hypervisor's own"
	case slices.Contains(kernel.DefaultGateways, addr):
		return "a router's"
	}
	for _, c := range inv.addrs[addr] {
		// A DNS entry that is for no known host reserves nothing.
		isOpen := c.origin == FromWire || c.virtual || c.m == nil && c.origin == FromDNS
		if !isOpen && (c.net == nil || c.net.used) {
			return c.use
		}
	}
	return ""
}

// ClusterLookups returns the questions that keep the cluster's own addresses from its guests.
func (inv *Inventory) ClusterLookups() (questions []Query) {
	if domain := inv.scope.clusterName.domain(); domain != "" && inv.src.probes.AsksDNS {
		for _, name := range []string{"api.", "api-int.", "console-openshift-console.apps."} {
			questions = append(questions, Query{Kind: ClusterAddresses, Name: name + domain})
		}
	}
	return questions
}

// NodeProbes returns the questions about the addresses that Nodes report, and about
// the name of a Node that only that could place.
func (inv *Inventory) NodeProbes() []Query { return inv.nodeProbes }

func (j *joiner) listNodeProbes() {
	for _, n := range j.cluster.Nodes {
		h, _ := j.HostOf(n.Name)
		probes := j.WireQueries(h, n.Addrs)
		j.nodeProbes = append(j.nodeProbes, probes...)
		if !dashedUUID.MatchString(n.UUID) && slices.ContainsFunc(probes, j.HasResult) {
			j.nodeProbes = append(j.nodeProbes, j.Lookups(n.Name)...)
		}
	}
}

// HeardProbes returns a question for each address that the kernel has heard of from a
// host with none. They are for a listing, which has no CSR or Node to go by.
func (inv *Inventory) HeardProbes() (questions []Query) {
	for _, h := range inv.hosts.inScope {
		for _, mac := range h.MACs {
			if !slices.ContainsFunc(h.Addresses, func(a Address) bool { return a.MAC == mac && a.Origin == FromLease }) {
				questions = append(questions, inv.WireQueries(h, inv.src.probes.Kernel.Heard[mac])...)
			}
		}
	}
	return questions
}

// ReverseLookups returns the questions that could name the hosts that nothing else
// names. A name that one gives counts only once its own answer leads back to the host.
func (inv *Inventory) ReverseLookups() []Query { return inv.reverseLookups }

func (j *joiner) listReverseLookups() {
	if !j.src.probes.AsksDNS || j.noGuestNames != "" || len(j.scope.dnsDomains) == 0 {
		return
	}
	isNamed := func(n Name) bool { return n.Origin != FromDomain && n.Origin != FromResolver }
	nameless := filter(j.hosts.inScope, func(h *Host) bool {
		return h.State != Off && j.likelyAddress(h).IsValid() && !slices.ContainsFunc(h.Names, isNamed)
	})
	for _, h := range nameless[:min(len(nameless), mostHosts)] {
		reverse := Query{Kind: NamesOf, Addr: j.likelyAddress(h)}
		j.reverseLookups = append(j.reverseLookups, reverse)
		if name := first(j.src.probes.byQuery[reverse].Names); strings.Contains(name, ".") {
			j.reverseLookups = append(j.reverseLookups, j.Lookups(name)...)
		}
	}
}

// likelyAddress may be only one that the kernel has heard of.
func (j *joiner) likelyAddress(h *Host) netip.Addr {
	addr := first(h.Addresses).Addr
	for _, mac := range h.MACs {
		addr = cmp.Or(addr, first(j.src.probes.Kernel.Heard[mac]))
	}
	return addr
}

// Expects reports whether a node's name is how the name of a domain ends that has no
// node. There are few such names, however many are made up.
func (inv *Inventory) Expects(name string) bool { return inv.expected[ShortName(name)] }

func (j *joiner) listExpected() {
	j.expected = map[string]bool{}
	for _, h := range j.unjoined {
		words := strings.FieldsFunc(strings.ToLower(ShortName(h.Domain)), func(r rune) bool { return r == '-' || r == '_' })
		for i := range words {
			j.expected[strings.Join(words[i:], "-")] = true
		}
	}
}
