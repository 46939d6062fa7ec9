package inventory

import (
	"cmp"
	"fmt"
	"net/netip"
	"path"
	"slices"
	"strings"
)

// scope is the choice of networks.
type scope struct {
	names []string
	why   string
	// devices are the chosen bridges and macvtap devices.
	devices    []string
	dnsDomains []string
	// subnets are the cluster's, and wired those in which a host can be asked.
	subnets, wired []netip.Prefix
}

// holds reports whether addr is on the cluster's network. Any may be, while no subnet is known.
func (s scope) holds(addr netip.Addr) bool { return len(s.subnets) == 0 || inAny(s.subnets, addr) }

// describeScope lists the lab's subnets and DNS domains.
func (j *joiner) describeScope() {
	s, domains := &j.scope, j.dnsDomains
	for _, n := range filter(j.networks, func(n *network) bool { return n.chosen }) {
		s.subnets = slices.Concat(s.subnets, n.Gateways)
		if n.local {
			s.subnets = append(s.subnets, j.subnetsOn(n.Bridge)...)
		}
		if n.DNSDomain != "" {
			domains = append(slices.Clip(domains), n.DNSDomain)
		}
	}
	s.dnsDomains = slices.Compact(slices.Sorted(slices.Values(domains)))
	for _, b := range j.inquiry.Kernel.Bridges {
		if slices.Contains(s.devices, b.Name) {
			s.subnets = append(s.subnets, b.Addrs...)
		}
		if slices.ContainsFunc(j.machines, func(m *machine) bool { return m.inScope && m.isOnBridge(b.Name) }) {
			s.wired = append(s.wired, b.Addrs...)
		}
	}
}

func (j *joiner) everyNetwork() bool { return j.opts.EveryNetwork && len(j.opts.Networks) == 0 }

func (j *joiner) isChosen(card nic) bool {
	return j.everyNetwork() ||
		card.Device != "" && slices.Contains(j.scope.devices, card.Device) ||
		slices.ContainsFunc(card.nets, func(n *network) bool { return n.chosen })
}

// lanOf returns nil for the files and the cluster's networks, which describe one
// lab between them. Any other network is a lab of its own.
func (j *joiner) lanOf(n *network) *network {
	if n.isFile() || n.chosen && !j.everyNetwork() {
		return nil
	}
	return n
}

// sameLAN reports whether an address means the same in two records. A record
// with no network holds everywhere.
func (j *joiner) sameLAN(a, b *network) bool {
	return a == nil || b == nil || j.lanOf(a) == j.lanOf(b) || a.isFile() && b.used || b.isFile() && a.used
}

// markScope decides which machines are hosts, and notes the records that they
// need but that cannot be relied on.
func (j *joiner) markScope() {
	for _, m := range j.machines {
		m.outOfScope, m.wayIn = j.whyOut(m)
		m.inScope = m.outOfScope == ""
		if !m.inScope {
			m.Excluded = Exclusion{m.outOfScope, m.wayIn.name, m.wayIn.value}
			continue
		}
		j.hosts = append(j.hosts, &m.Host)
		for i, card := range m.nics {
			m.nics[i].chosen = j.isChosen(card)
		}
		for _, n := range m.networks() {
			n.used = true
		}
	}
	if len(j.hosts) == 0 && slices.ContainsFunc(j.machines, func(m *machine) bool { return m.wayIn.name == "--only" }) {
		j.note(Problem{Kind: Unmatched, Found: "--only leaves out every host"})
	}
	for _, n := range j.ledgers {
		n.used = n.used || n.chosen
		if n.used && n.unread != nil {
			j.doubt(n)
		}
	}
	switch {
	case j.opts.RequireReservation:
		j.noGuestNames = "--require-reservation ignores names that guests chose"
	case len(j.Unread()) > 0:
		j.noGuestNames = "no guest's name counts while a source does not answer"
	}
}

func (j *joiner) doubt(n *network) {
	j.note(*n.unread)
	for _, m := range j.machines {
		if m.isOn(n) {
			m.Unread = n.unread.Found
		}
	}
}

// whyOut says why m is not in scope, and which flag would bring it in.
func (j *joiner) whyOut(m *machine) (why string, wayIn flag) {
	switch {
	case m.cluster != "":
		return "its BareMetalHost belongs to the cluster " + m.cluster, flag{}
	case m.isDomain() && len(m.Networks) == 0 && !j.everyNetwork():
		return "it is on no network", flag{}
	case m.isDomain() && !slices.ContainsFunc(m.nics, j.isChosen):
		all := strings.Join(slices.Concat(j.scope.names, m.Networks), ",")
		return "it is on another network (" + strings.Join(m.Networks, ", ") + ")", flag{"--network", all}
	case len(j.opts.Only) > 0 && !j.passesOnly(m.onlyNames()):
		return "--only leaves it out", flag{"--only", m.onlyNames()[0]}
	}
	return "", flag{}
}

// onlyNames are those by which --only knows the machine.
func (m *machine) onlyNames() []string {
	switch {
	case m.isDomain():
		return []string{m.Domain}
	case len(m.labels) == 0:
		return append([]string{m.label}, m.leaseLabels...)
	}
	names := slices.Concat(m.MACs, m.labels)
	for _, label := range m.labels {
		names = append(names, ShortName(label))
	}
	return names
}

func (j *joiner) passesOnly(names []string) bool {
	for _, pattern := range j.opts.Only {
		for _, name := range names {
			if ok, _ := path.Match(pattern, name); ok {
				return true
			}
		}
	}
	return len(j.opts.Only) == 0
}

// noteLinksWithoutLeases explains hosts that have no address because libvirt
// serves no DHCP where they are.
func (j *joiner) noteLinksWithoutLeases() {
	var links []string
	for _, m := range j.machines {
		if j.hasLeaseFile || !m.inScope || !m.isDomain() || len(m.Addresses) > 0 {
			continue
		}
		cards := slices.DeleteFunc(slices.Clone(m.nics), func(card nic) bool { return !j.isChosen(card) })
		// Where the wire can be asked, a guest needs no lease.
		canAnswer := func(card nic) bool { return m.local && j.inquiry.AsksGuests && len(j.subnetsOn(card.bridge())) > 0 }
		if slices.ContainsFunc(cards, nic.isServed) || slices.ContainsFunc(cards, canAnswer) {
			continue
		}
		for _, card := range cards {
			if link := cmp.Or(card.Device, card.Network); link != "" {
				links = appendNew(links, link)
			}
		}
	}
	if len(links) > 0 {
		slices.Sort(links)
		const format = "libvirt has no leases on %s, so give that LAN's with --leases FILE"
		j.note(Problem{Kind: NoLeases, Found: fmt.Sprintf(format, strings.Join(links, ", "))})
	}
}

func (card nic) isServed() bool {
	return slices.ContainsFunc(card.nets, func(n *network) bool { return len(n.Gateways) > 0 })
}

// apart reports whether two machines are in different labs, so that they may
// have the same name.
func (j *joiner) apart(a, b *machine) bool {
	if !j.everyNetwork() || len(a.Networks) == 0 || len(b.Networks) == 0 {
		return false
	}
	return !slices.ContainsFunc(a.Networks, func(name string) bool { return slices.Contains(b.Networks, name) })
}
