package inventory

import (
	"bytes"
	"cmp"
	"crypto/x509"
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"time"
)

// This file says whose kubelet's port can be asked, at which addresses, and what the handshakes showed.

const (
	// KubeletPort is where a kubelet listens, even before it has a certificate.
	KubeletPort = 10250
	// KubeletSettleTime is how long a kubelet must have answered before its CSR is sure to have been filed.
	KubeletSettleTime = 5 * time.Second

	// mostKubeletAddresses bounds the handshakes with a host's known addresses, and those with its candidates.
	mostKubeletAddresses = 4
	// mostUnjoined is how many hosts are asked that no CSR names.
	mostUnjoined = 64
)

// WhyUnreachable says why this machine cannot check a host's kubelet. It is empty if it can, and also
// while the kernel fails to say, since a failure must not spare a host the check.
func (inv *Inventory) WhyUnreachable(h *Host) string {
	kernel := inv.src.probes.Kernel
	// A claim that was rejected counts too, or a clash over its address would spare a host the check.
	isInOwnSubnet := func(c *addrClaim) bool { return inAny(kernel.Subnets, c.addr) }
	hasAddressOnBridge := func(card nic) bool { return len(inv.src.probes.subnetsOn(card.bridge())) > 0 }
	switch {
	case !inv.src.probes.AsksGuests, kernel.isForbidden():
		return inv.whyNoProbes()
	case h.isDomain() && !h.local:
		return "it runs on another hypervisor"
	case kernel.Err != nil:
		return ""
	case !h.isDomain() && !slices.ContainsFunc(inv.claims.addrsOf[h], isInOwnSubnet):
		return "it has no known address in a subnet of this machine"
	case h.isDomain() && !slices.ContainsFunc(filter(h.nics, inv.scope.hasNIC), hasAddressOnBridge):
		return "its NIC is on no Linux bridge where this machine has an address"
	}
	return ""
}

// IsOnlyLeased reports whether nothing but a lease shows that a physical machine exists, as with a printer.
func (h *Host) IsOnlyLeased() bool {
	records := len(h.bareMetalHosts) + len(h.given) + len(h.givenLabels)
	return !h.isDomain() && records == 0 && h.Node == nil
}

// KubeletQueries returns the handshakes that could find the kubelet of a running, reachable host.
func (inv *Inventory) KubeletQueries(h *Host) (queries []Query) {
	if h.State == Off || inv.WhyUnreachable(h) != "" {
		return nil
	}
	canAsk := func(addr netip.Addr) bool {
		return addr.IsGlobalUnicast() && (!h.isDomain() || inv.WhyNoWire(h, addr) == "")
	}
	var known []netip.Addr
	for _, a := range h.Addresses {
		known = append(known, a.Addr)
	}
	for _, addrs := range [][]netip.Addr{known, inv.candidateAddresses(h)} {
		addrs = filter(addrs, canAsk)
		for _, addr := range addrs[:min(len(addrs), mostKubeletAddresses)] {
			queries = appendNew(queries, Query{Kind: KubeletAt, Addr: addr})
		}
	}
	return queries
}

// WhyNoKubeletQueries says why a running, reachable host has no KubeletQueries.
func (inv *Inventory) WhyNoKubeletQueries(h *Host) string {
	if len(h.Addresses) == 0 {
		return cmp.Or(inv.whyNoProbes(), "no address is known to be its own")
	}
	addr := h.Addresses[0].Addr
	return fmt.Sprintf("%s cannot be asked, since %s", addr, cmp.Or(inv.WhyNoWire(h, addr), "it is link-local"))
}

// IsOpenShift reports whether the cluster serves config.openshift.io.
func (inv *Inventory) IsOpenShift() bool { return inv.cluster.OpenShift }

// candidateAddresses are those that a domain may have though no record says so, as when it is installed
// with a lease and then runs with a static address. Only an answer from its own port makes one count.
func (inv *Inventory) candidateAddresses(h *Host) (addrs []netip.Addr) {
	if !h.isDomain() {
		return nil
	}
	for _, name := range h.Names {
		addrs = append(addrs, inv.PointedAt(name.Name)...)
	}
	for _, b := range h.bareMetalHosts {
		addrs = append(addrs, b.InspectedAddrs...)
	}
	for _, port := range inv.Ports(h) {
		addrs = append(addrs, inv.src.probes.Kernel.HeardOn[port]...)
	}
	return filter(distinct(addrs), func(addr netip.Addr) bool {
		owner := inv.owner(addr)
		return owner == nil || owner == h
	})
}

// UnjoinedKubeletQueries returns the handshakes with the hosts that are meant to be nodes, and have no Node.
func (inv *Inventory) UnjoinedKubeletQueries() (queries []Query) {
	hosts := filter(inv.hosts.inScope, func(h *Host) bool {
		// A file of leases or reservations has a LAN's other machines too.
		return h.State != Off && h.Node == nil && (h.isDomain() || len(h.bareMetalHosts) > 0)
	})
	for _, h := range hosts[:min(len(hosts), mostUnjoined)] {
		queries = append(queries, inv.KubeletQueries(h)...)
	}
	return queries
}

// PortAnswer is what the last handshake with one of a host's addresses showed.
type PortAnswer struct {
	Query
	// Outcome is zero if no handshake has ended yet.
	Outcome Outcome
	// WhyNot is empty if the host itself answered in TLS, as a kubelet does. Otherwise it is a
	// clause that says what happened.
	WhyNot string
	// Chain has the certificates that it showed, unverified. It is empty if it sent the alert "internal error".
	Chain []*x509.Certificate
}

func (a PortAnswer) isOwn() bool { return a.WhyNot == "" }

// SelfSignedFor returns the node's name, if the answer shows a certificate that a kubelet has signed for itself.
// A kubelet calls that one NAME@TIME, and never renews it while it runs.
func (a PortAnswer) SelfSignedFor() (node string, isSelfSigned bool) {
	if len(a.Chain) == 0 {
		return "", false
	}
	leaf, last := a.Chain[0], a.Chain[len(a.Chain)-1]
	node, _, hasTime := strings.Cut(leaf.Subject.CommonName, "@")
	return node, hasTime && bytes.Equal(last.RawIssuer, last.RawSubject)
}

// KubeletAnswers has one answer for each of the host's KubeletQueries.
func (inv *Inventory) KubeletAnswers(h *Host) (answers []PortAnswer) {
	for _, q := range inv.KubeletQueries(h) {
		answer := PortAnswer{Query: q, WhyNot: "the port is being asked"}
		if seen := inv.src.probes.byQuery[q].Handshake; seen != nil {
			answer.Outcome, answer.WhyNot, answer.Chain = seen.Outcome, inv.whyNotOwnAnswer(h, *seen), seen.Chain
		}
		answers = append(answers, answer)
	}
	return answers
}

func (inv *Inventory) whyNotOwnAnswer(h *Host, seen Handshake) string {
	switch {
	case seen.Outcome != InternalError && seen.Outcome != Completed:
		return fmt.Sprint(seen.Err)
	case !h.isDomain():
		return ""
	case seen.WireErr != nil:
		return "something answers, but " + seen.WireErr.Error()
	}
	answerer, otherwise := inv.Answerer(seen.Wire)
	if answerer == h {
		return ""
	}
	return "the port is answered " + cmp.Or(otherwise, fmt.Sprint("by ", answerer))
}

// KubeletListens reports whether the host itself answers in TLS on the kubelet's port. isKnown is false
// if it is not reachable, has no address to ask, or has yet to be asked at one of its addresses.
func (inv *Inventory) KubeletListens(h *Host) (listens, isKnown bool) {
	answers := inv.KubeletAnswers(h)
	if slices.ContainsFunc(answers, PortAnswer.isOwn) {
		return true, true
	}
	return false, len(answers) > 0 && !slices.ContainsFunc(answers, func(a PortAnswer) bool { return a.Outcome == 0 })
}
