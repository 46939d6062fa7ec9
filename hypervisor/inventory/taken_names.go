package inventory

import (
	"cmp"
	"fmt"
	"net/netip"
	"slices"
	"strings"
)

// NameTaken says what else has a name, if that would keep it from a guest that claims it.
// h may be nil, for any host.
func (inv *Inventory) NameTaken(name string, h *Host) (Taken, bool) {
	return inv.NameTakenFromNode(name, h, "")
}

// NameTakenFromNode is NameTaken for a Node that takes nothing from itself.
func (inv *Inventory) NameTakenFromNode(name string, h *Host, node string) (Taken, bool) {
	if addr, isAddress := asAddress(name); isAddress {
		taken, isTaken := inv.AddressTakenFromNode(addr, h, cmp.Or(node, name))
		taken.Why = "that address is " + taken.Why
		if taken.By == ByDNS {
			// For a name, ByDNS means that it points elsewhere. Here, a record shows that it is another machine's.
			taken.By = ByHost
		}
		return taken, isTaken
	}
	c := inv.bareClaim(name, h)
	c.ownNode = node
	taken := inv.nameTaken(c, name)
	return taken, !taken.isZero()
}

// bareClaim is a claim to a name that no record backs.
func (inv *Inventory) bareClaim(name string, h *Host) *nameClaim {
	return &nameClaim{claim: claim{host: h, rank: rankNone}, name: name, forms: append(inv.scope.fullNames(name), name)}
}

// nameTaken is rule 1 for one form of a name. It rests on the hosts' addresses, so those are settled first.
func (inv *Inventory) nameTaken(c *nameClaim, form string) Taken {
	if c.isGiven() {
		// Only the administrator's word can stand against the administrator's.
		return inv.claims.givenToAnother(c)
	}
	return cmp.Or(
		inv.nameOfCluster(form),
		inv.nameOfAPIServer(form, c.host),
		inv.nameOfAnotherHost(c),
		inv.nameInDNS(c, form),
		inv.nameOfAnotherNode(c),
	)
}

func (inv *Inventory) nameOfCluster(name string) Taken {
	if s, isServices := inv.cluster.serviceNamed[name]; isServices {
		return Taken{By: ByCluster, Why: "that is the name of the " + s.String()}
	}
	// A Service is NAME.NAMESPACE.svc, in whichever DNS domain the cluster has.
	labels := strings.Split(name, ".")
	isUnderSvc := strings.HasSuffix(name, ".svc") || len(labels) > 2 && slices.Contains(labels[2:], "svc")
	if IsClusterName(name) || isUnderSvc || strings.HasSuffix(name, ".cluster.local") {
		return Taken{By: ByCluster, Why: "that name is not for one host to have"}
	}
	return Taken{}
}

func (inv *Inventory) nameOfAPIServer(name string, h *Host) Taken {
	_, parent, _ := strings.Cut(name, ".")
	inCertificate := slices.ContainsFunc(inv.cluster.APICertNames, func(san string) bool {
		return CanonicalName(san) == name || strings.EqualFold(san, "*."+parent)
	})
	if (inCertificate || inv.cluster.isAPIName(name)) && !inv.isControlPlane(applicantOf(h)) {
		return Taken{By: ByAPIServer, Why: "that name is the API server's"}
	}
	return Taken{}
}

func (inv *Inventory) nameOfAnotherHost(c *nameClaim) Taken {
	if taken := inv.claims.givenToAnother(c); !taken.isZero() || inv.claims.isGivenTo(c.host, c.name) {
		return taken
	}
	for _, h := range inv.claims.inspectedNames[ShortName(c.name)] {
		// Two clusters may each have a master-0.
		if h != c.host && h.otherCluster == "" {
			why := fmt.Sprintf("the BareMetalHost %s of %s has that name", h.bareMetalHosts[0].Name, h)
			return Taken{By: ByInspection, Why: why}
		}
	}
	return Taken{}
}

// givenToAnother finds a stronger word of the administrator's. That counts even if it is
// about no host, or about one that is off.
func (t *claimTable) givenToAnother(c *nameClaim) Taken {
	hasLabel := !c.isGiven() && t.isGivenTo(c.host, c.name)
	if hasLabel && t.givenHolder(c.name, c.host) == c.host {
		return Taken{}
	}
	for _, given := range t.givenNames[ShortName(c.name)] {
		// A host that was given the first label may have it in any DNS domain, except where that name is another's.
		if hasLabel && given.name != c.name && !slices.Contains(given.forms, c.name) {
			continue
		}
		isOwn := c.host != nil && (given.host == c.host || slices.Contains(given.openTo, c.host))
		if !isOwn && given.rank < c.rank && t.isSameName(given, c) {
			return Taken{By: ByHost, Why: "the administrator gave that name to " + given.holder()}
		}
	}
	return Taken{}
}

// isSameName reports whether a given name is the one that is claimed, where both have the same first label.
func (t *claimTable) isSameName(given, c *nameClaim) bool {
	switch {
	case given.isFull() && c.isFull():
		return given.name == c.name
	case t.inAnotherLab(given.host, given.net, c.host):
		// Two clusters may each have a master-0.
		return slices.ContainsFunc(given.fullNames(), func(name string) bool { return slices.Contains(c.forms, name) })
	}
	return true
}

// inAnotherLab reports whether a record of n, which may be about a host, is about another network than h's.
func (t *claimTable) inAnotherLab(about *Host, n *network, h *Host) bool {
	scope := &t.lab.scope
	if about == nil {
		return n != nil && scope.labOf(n) != nil && (h == nil || !h.isOn(n))
	}
	isElsewhere := len(about.Networks) > 0 && !slices.ContainsFunc(about.nics, scope.hasNIC)
	return isElsewhere || h != nil && scope.inTwoLabs(about, h)
}

// fullNames are those that the claim comes to where it was made.
func (c *nameClaim) fullNames() (names []string) {
	if c.isFull() {
		return []string{c.name}
	}
	nets := []*network{c.net}
	if c.net == nil {
		nets = c.host.networks()
	}
	for _, n := range filter(nets, func(n *network) bool { return n.DNSDomain != "" }) {
		names = append(names, c.name+"."+n.DNSDomain)
	}
	return names
}

// nameOfAnotherNode counts silent Nodes too, since any guest can send a dead node's name to DHCP.
func (inv *Inventory) nameOfAnotherNode(c *nameClaim) Taken {
	for _, n := range inv.cluster.nodesByLabel[ShortName(c.name)] {
		if n.Name != c.ownNode && inv.isOtherNode(n, c.host) {
			why := fmt.Sprintf("the Node %s is another machine's (UUID %q)", n.Name, n.UUID)
			return Taken{By: ByNode, Why: why, Node: n.Name}
		}
	}
	return Taken{}
}

// dnsAnswer is one address that a DNS entry or the resolver has for a name.
type dnsAnswer struct {
	name string
	addr netip.Addr
}

// nameInDNS weighs the entries and the resolver apart, since a guest may have a say in the resolver's answer.
func (inv *Inventory) nameInDNS(c *nameClaim, form string) Taken {
	return cmp.Or(
		inv.pointsElsewhere(inv.entriesFor(c), form, c.host),
		inv.pointsElsewhere(inv.resolved(c, form), form, c.host),
	)
}

// pointsElsewhere takes a name whose addresses are all somebody else's. The very form that is
// asked for must not lead to another host at all.
func (inv *Inventory) pointsElsewhere(answers []dnsAnswer, form string, h *Host) Taken {
	isOwn := func(a dnsAnswer) bool { return h != nil && h.Holds(a.addr) }
	isAnothers := func(a dnsAnswer) bool { return !isOwn(a) && inv.owner(a.addr) != nil }
	exact := filter(answers, func(a dnsAnswer) bool { return a.name == form })

	var against dnsAnswer
	switch {
	case len(exact) > 0 && !slices.ContainsFunc(exact, isOwn):
		against = exact[0]
	case len(answers) > 0 && !slices.ContainsFunc(answers, isOwn):
		against = answers[0]
	case slices.ContainsFunc(exact, isAnothers):
		against = find(exact, isAnothers)
	default:
		return Taken{}
	}
	return Taken{By: ByDNS, Why: fmt.Sprintf("DNS has the name %s for %s", against.name, against.addr)}
}

// entriesFor returns the DNS entries that are about a claimed name. A hosts file may list several labs, and BMCs.
func (inv *Inventory) entriesFor(c *nameClaim) (answers []dnsAnswer) {
	for _, e := range inv.claims.entriesNamed[ShortName(c.name)] {
		isFull := strings.Contains(e.name, ".")
		var isAbout bool
		switch {
		case slices.Contains(c.forms, e.name) && isFull:
			isAbout = true
		case isFull:
			isAbout = !c.isFull() && c.rank != rankDerived && inv.scope.holds(e.addr)
		case inv.claims.inAnotherLab(nil, e.net, c.host):
			isAbout = slices.Contains(c.forms, e.name+"."+e.net.DNSDomain)
		default:
			isAbout = true
		}
		if isAbout {
			answers = append(answers, dnsAnswer{e.name, e.addr})
		}
	}
	return answers
}

// resolved returns what the resolver has that bears on one form of a claimed name. Where another
// host's lease explains an answer, that lease is weighed as a lease, and not again here.
func (inv *Inventory) resolved(c *nameClaim, weighed string) (answers []dnsAnswer) {
	for _, form := range c.forms {
		// A guest may choose a name in a DNS domain of its own, so that answer speaks for no other form.
		if form == c.name && form != weighed && !inv.scope.isInDNSDomains(form) {
			continue
		}
		for _, addr := range inv.src.probes.addressesOf(form) {
			isExplained := slices.ContainsFunc(inv.claims.leaseholders(form, addr), func(h *Host) bool { return h != nil })
			isOwn := c.host != nil && c.host.Holds(addr)
			if (isOwn || !isExplained) && !addr.IsLoopback() {
				answers = append(answers, dnsAnswer{form, addr})
			}
		}
	}
	return answers
}
