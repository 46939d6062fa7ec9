package inventory

import (
	"cmp"
	"net/netip"
	"slices"
	"strings"
	"time"
)

// claim is one record's word that something has a name or an address. What the
// administrator gives is kept as a claim too, with a rank that no guest can reach.
type claim struct {
	// host is nil if the record is about no known machine.
	host *Host
	// net is where the record was read. It is nil if the record holds on every network.
	net    *network
	origin Origin
	rank   rank
	// lease is set where the origin is one.
	lease *Lease
}

func newClaim(h *Host, n *network, origin Origin) claim {
	return claim{host: h, net: n, origin: origin, rank: origins[origin].rank}
}

func (c claim) isGiven() bool { return c.rank <= rankReserved }

type nameClaim struct {
	claim
	// name is as the record has it, and forms has it short and in the lab's DNS domains too.
	name  string
	forms []string
	// record describes what has the name, where that is no host.
	record string
	// openTo are the hosts from which a reservation without a MAC does not keep the name.
	openTo []*Host
	// ignored is why the claim counts for nothing, whatever else has the name.
	ignored string
	// ownNode, if set, is the Node that makes the claim.
	ownNode string
}

// holder names the host, or else the record.
func (c *nameClaim) holder() string {
	if c.host == nil {
		return c.record
	}
	return c.host.String()
}

// isFull reports whether the administrator or the resolver gave the name with its DNS domain.
func (c *nameClaim) isFull() bool {
	return (c.isGiven() || c.origin == FromResolver) && strings.Contains(c.name, ".")
}

// counts reports whether a host makes the claim to this form of the name, and it is not ignored.
func (c *nameClaim) counts(form string) bool {
	return c.ignored == "" && slices.Contains(c.forms, form)
}

type addrClaim struct {
	claim
	addr netip.Addr
	mac  string
	// use completes "the address is ...".
	use string
	// replaced marks a lease that a newer one has replaced.
	replaced bool
}

// dnsEntry is a line of a hosts file, a zone file or libvirt's DNS.
type dnsEntry struct {
	name string
	addr netip.Addr
	net  *network
}

// claimTable has every claim of every record, whether it will stand or not. It is the fourth phase of Join.
type claimTable struct {
	lab *lab

	// names is by first label, and givenNames has the given ones among them.
	names, givenNames map[string][]*nameClaim
	addrs             map[netip.Addr][]*addrClaim
	namesOf           map[*Host][]*nameClaim
	addrsOf           map[*Host][]*addrClaim
	// invalidNames are what records call a host that is no host name.
	invalidNames map[*Host][]Rejection

	// These only take names and addresses, and give none. Names are by first label.
	entriesNamed   map[string][]dnsEntry
	entriesAt      map[netip.Addr][]dnsEntry
	inspectedNames map[string][]*Host
	inspectedAddrs map[netip.Addr][]*Host

	// until is when the first lease ends, or zero.
	until    time.Time
	problems []Problem
}

// collectClaims goes from the administrator's word to the guests', since the later steps build on the earlier.
func collectClaims(l *lab) *claimTable {
	t := &claimTable{
		lab:   l,
		names: map[string][]*nameClaim{}, givenNames: map[string][]*nameClaim{}, namesOf: map[*Host][]*nameClaim{},
		addrs: map[netip.Addr][]*addrClaim{}, addrsOf: map[*Host][]*addrClaim{}, invalidNames: map[*Host][]Rejection{},
	}
	t.entriesNamed, t.entriesAt = indexDNSEntries(l.src.networks)
	t.inspectedNames, t.inspectedAddrs = indexInspections(l.hosts.all)
	t.addGiven()
	t.addDerivedNames()
	t.addLeases()
	t.addWireResults()
	t.addResolverResults()
	return t
}

func indexDNSEntries(nets []*network) (named map[string][]dnsEntry, at map[netip.Addr][]dnsEntry) {
	named, at = map[string][]dnsEntry{}, map[netip.Addr][]dnsEntry{}
	for _, n := range nets {
		for _, e := range n.DNS {
			entry := dnsEntry{hostName(e.Name), e.Addr.Unmap(), n}
			// Each machine's hosts file may give its own name a loopback address.
			if entry.name == "" || entry.addr.IsLoopback() {
				continue
			}
			named[ShortName(entry.name)] = append(named[ShortName(entry.name)], entry)
			at[entry.addr] = append(at[entry.addr], entry)
		}
	}
	return named, at
}

func indexInspections(hosts []*Host) (names map[string][]*Host, addrs map[netip.Addr][]*Host) {
	names, addrs = map[string][]*Host{}, map[netip.Addr][]*Host{}
	for _, h := range hosts {
		for _, b := range h.bareMetalHosts {
			if label := ShortName(hostName(b.InspectedName)); label != "" && !IsClusterName(label) {
				names[label] = appendNew(names[label], h)
			}
			for _, addr := range b.InspectedAddrs {
				addrs[addr] = appendNew(addrs[addr], h)
			}
		}
	}
	return names, addrs
}

func (t *claimTable) addAddress(c *addrClaim) {
	c.addr = c.addr.Unmap()
	if !c.addr.IsGlobalUnicast() {
		return
	}
	t.addrs[c.addr] = append(t.addrs[c.addr], c)
	if c.host != nil {
		t.addrsOf[c.host] = append(t.addrsOf[c.host], c)
	}
}

// addName notes that a record gives a host a name. The text may be anything that a guest sent.
func (t *claimTable) addName(c claim, text string) {
	if hostName(text) != "" {
		t.add(t.newNameClaim(c, hostName(text)))
	} else if text != "" {
		invalid := Rejection{Value: text, Origin: c.origin, Why: "it is not a valid host name"}
		t.invalidNames[c.host] = append(t.invalidNames[c.host], invalid)
	}
}

func (t *claimTable) newNameClaim(c claim, name string) *nameClaim {
	claim := &nameClaim{claim: c, name: name}
	claim.forms = t.formsOf(claim)
	claim.ignored = t.whyIgnored(claim)
	return claim
}

// addNameOfNoHost notes a name that a record gives to no known machine. It returns nil if the text is no name.
func (t *claimTable) addNameOfNoHost(c claim, text, record, why string) *nameClaim {
	if hostName(text) == "" {
		return nil
	}
	claim := &nameClaim{claim: c, name: hostName(text), record: record, ignored: why}
	t.add(claim)
	return claim
}

func (t *claimTable) add(c *nameClaim) {
	label := ShortName(c.name)
	t.names[label] = append(t.names[label], c)
	if c.isGiven() {
		t.givenNames[label] = append(t.givenNames[label], c)
	}
	if c.host != nil {
		t.namesOf[c.host] = append(t.namesOf[c.host], c)
	}
}

// formsOf lists the name as the record has it, its first label, and that label in each DNS domain of the host.
func (t *claimTable) formsOf(c *nameClaim) []string {
	label := ShortName(c.name)
	if c.origin == FromResolver {
		// The same label in another DNS domain may be another host's.
		return []string{c.name, label}
	}
	forms := []string{label}
	for _, domain := range t.dnsDomainsOf(c.claim) {
		forms = append(forms, label+"."+domain)
	}
	all := []string{c.name}
	if c.origin == FromDNS && !slices.Contains(forms, c.name) {
		// An alias in a foreign DNS domain says nothing about this lab's names.
		return all
	}
	for _, form := range forms {
		if c.origin == FromFlag || !IsClusterName(form) {
			all = appendNew(all, form)
		}
	}
	return all
}

func (t *claimTable) dnsDomainsOf(c claim) (domains []string) {
	scope := &t.lab.scope
	for _, n := range t.lab.src.libvirtNetworks {
		isHome := n.chosen && c.host.isOn(n) && (c.host.isDomain() || !scope.everyNetwork)
		if n.DNSDomain != "" && (n == c.net || isHome) {
			domains = append(domains, n.DNSDomain)
		}
	}
	domains = append(domains, scope.commonDomains...)
	if c.lease == nil {
		return domains
	}
	// A DHCP server's configuration may set a domain for a subnet or a pool.
	holdsLease := func(r DNSRange) bool { return !c.lease.Addr.Less(r.First) && !r.Last.Less(c.lease.Addr) }
	for _, n := range t.lab.src.networks {
		if at := slices.IndexFunc(n.DNSRanges, holdsLease); at >= 0 && scope.sameLab(n, c.net) {
			domains = append(domains, n.DNSRanges[at].Name)
		}
	}
	return domains
}

// whyIgnored says why a host cannot have a name in this way, whatever else has that name.
func (t *claimTable) whyIgnored(c *nameClaim) string {
	h, label, only := c.host, ShortName(c.name), t.lab.opts.Only
	switch {
	case !h.inScope():
		return h.Excluded.Why
	case c.origin != FromFlag && IsClusterName(c.name):
		return "that name is not for one host to have"
	case c.origin.IsGiven():
		return ""
	case t.lab.noGuestNames != "":
		return t.lab.noGuestNames
	case !h.isDomain() && len(only) > 0 && !matchesAny(only, append([]string{label}, h.MACs...)):
		return "--only does not match that name"
	}
	reserved := t.reservedNames(h)
	if slices.ContainsFunc(reserved, hasLabel(label)) {
		return ""
	}
	// Some tools reserve each domain under its libvirt name, whatever its guest is called.
	isDomainName := hasLabel(ShortName(hostName(h.Domain)))
	if other := find(reserved, func(name string) bool { return !isDomainName(name) }); other != "" {
		return "its reservation names it " + other
	}
	return ""
}

// reservedNames are those that a host has from its reservation, or from a DNS entry for its reserved address.
func (t *claimTable) reservedNames(h *Host) (names []string) {
	for _, c := range t.namesOf[h] {
		isAlias := c.origin == FromDNS && !c.counts(ShortName(c.name))
		if c.isGiven() && (c.origin == FromReservation || c.origin == FromDNS && !isAlias) {
			names = append(names, c.name)
		}
	}
	return names
}

func hasLabel(label string) func(name string) bool {
	return func(name string) bool { return ShortName(name) == label }
}

// compareClaims sorts the stronger first: by rank, and then a host that may be running before one that is off.
func compareClaims(a, b *nameClaim) int {
	return cmp.Or(cmp.Compare(a.rank, b.rank), trueFirst(a.host.State != Off, b.host.State != Off))
}

// strongest returns those of the claims to a first label that no other beats for
// one form of it. Two full names from the administrator are different names.
func strongest(claims []*nameClaim, form string) (best []*nameClaim) {
	givenInFull := slices.ContainsFunc(claims, func(c *nameClaim) bool { return c.isFull() && c.name == form })
	for _, c := range claims {
		switch {
		case givenInFull && c.isFull() && c.name != form:
		case len(best) == 0 || compareClaims(c, best[0]) < 0:
			best = []*nameClaim{c}
		case compareClaims(c, best[0]) == 0:
			best = append(best, c)
		}
	}
	return best
}

// givenHolder returns the one host to which the administrator gave this form of a name, or nil. In
// a listing of several labs, it goes by the lab of the host near.
func (t *claimTable) givenHolder(form string, near *Host) *Host {
	untaken := filter(t.givenNames[ShortName(form)], func(c *nameClaim) bool {
		return c.ignored == "" && (near == nil || !t.lab.scope.inTwoLabs(near, c.host)) && t.givenToAnother(c).isZero()
	})
	best := strongest(untaken, form)
	if len(best) == 0 || slices.ContainsFunc(best, func(c *nameClaim) bool { return c.host != best[0].host }) {
		return nil
	}
	if !slices.ContainsFunc(untaken, func(c *nameClaim) bool { return c.host == best[0].host && c.counts(form) }) {
		return nil
	}
	return best[0].host
}

// isGivenTo reports whether the administrator gave h a name with the same first label.
func (t *claimTable) isGivenTo(h *Host, name string) bool {
	return h != nil && (t.givenHolder(name, h) == h || t.givenHolder(ShortName(name), h) == h)
}

// bestClaim returns the host's strongest claim to an address. A host that makes none gets the weakest rank.
func (t *claimTable) bestClaim(h *Host, addr netip.Addr) *addrClaim {
	best := &addrClaim{claim: claim{host: h, rank: rankNone}, addr: addr}
	for _, c := range t.addrs[addr] {
		if h != nil && c.host == h && c.rank < best.rank {
			best = c
		}
	}
	return best
}

// leadingHost returns the host in scope whose claim to an address beats those of all other hosts, or nil.
// The address may still be taken by something that is no host.
func (t *claimTable) leadingHost(addr netip.Addr) *Host {
	for _, c := range t.addrs[addr] {
		if c.host != nil && c.host.inScope() && t.addressOfAnotherHost(c).isZero() {
			return c.host
		}
	}
	return nil
}
