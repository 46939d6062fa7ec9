package inventory

import (
	"cmp"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"time"
)

// network is a libvirt network or a file, with its records in a fixed order.
type network struct {
	Network
	leases []*Lease
	source string
	kind   SourceKind
	local  bool
	chosen bool
	// used is set if it is chosen or a host in scope has a NIC on it.
	used bool
	// unread is why its records cannot be relied on, if they cannot.
	unread *Problem
}

func (n *network) isFile() bool { return n.kind != Hypervisor }

// place completes "a reservation ...".
func (n *network) place() string {
	if n.isFile() {
		return "in " + n.source
	}
	return "on network " + n.Name
}

func (n *network) contains(addr netip.Addr) bool { return inAny(n.Gateways, addr) }

func (j *joiner) addSources(records []Records) {
	records = sorted(records, func(a, b Records) int { return cmp.Compare(a.Source, b.Source) })
	for _, r := range records {
		j.addLedgers(r)
	}
	j.makeRoom()
	j.dnsDomains = append(j.dnsDomains, j.opts.DNSDomains...)
	if domain := j.clusterName.domain(); domain != "" {
		j.dnsDomains = append(j.dnsDomains, domain)
	}
	for _, r := range records {
		if r.Err == nil {
			j.addDomains(r)
		}
	}
	for _, m := range j.machines {
		for _, mac := range m.MACs {
			j.byMAC[mac] = append(j.byMAC[mac], m)
		}
	}
}

// makeRoom sizes the indexes for the leases, of which there may be many thousand.
func (j *joiner) makeRoom() {
	for _, n := range j.ledgers {
		j.leases += len(n.leases)
	}
	j.byMAC = make(map[string][]*machine, j.leases)
	j.names = make(map[string][]*nameClaim, j.leases)
	j.addrs = make(map[netip.Addr][]*addrClaim, j.leases)
}

func unread(r Records, cause error, format string, args ...any) Problem {
	return Problem{Kind: Unread, Source: r.Source, Found: fmt.Sprintf(format, args...), Cause: cause}
}

func (j *joiner) addLedgers(r Records) {
	if r.Kind == Probed {
		j.addInquiry(r.Probes)
		return
	}
	if r.Dormant && j.opts.EveryNetwork {
		// A listing decides nothing, so it shows what the files say.
		j.note(Problem{Kind: Unreliable, Found: noAnswer(r)})
		return
	}
	j.hasHypervisor = j.hasHypervisor || r.Kind == Hypervisor
	j.hasLeaseFile = j.hasLeaseFile || r.Kind == LeaseFile
	if r.Err != nil {
		j.noteFailure(r)
		return
	}
	if r.Partial != nil {
		j.notePartial(r)
	}
	for _, warning := range r.Warnings {
		j.note(Problem{Kind: SkippedLine, Source: r.Source, Found: warning})
	}
	for _, records := range sorted(r.Networks, func(a, b Network) int { return cmp.Compare(a.Name, b.Name) }) {
		n := j.newNetwork(records, r)
		j.ledgers = append(j.ledgers, n)
		switch {
		case !n.isFile():
			j.networks = append(j.networks, n)
		case n.DNSDomain != "":
			j.dnsDomains = append(j.dnsDomains, n.DNSDomain)
		}
	}
}

// noAnswer names the way out for a libvirt that may never be meant to run.
func noAnswer(r Records) string {
	sentence := fmt.Sprintf("%s does not answer: %v", r.Source, r.Err)
	if r.Dormant {
		sentence += "; libvirt is installed here, so start it or, if no host is its domain, add --libvirt none"
	}
	return sentence
}

func (j *joiner) noteFailure(r Records) {
	p := unread(r, r.Err, "a file cannot be read: %v", r.Err)
	switch r.Kind {
	case Hypervisor:
		p.Found = noAnswer(r)
		j.hypervisorDown = p.Found
	case ReservationFile:
		j.reservationsUnread = p.Found
	}
	j.note(p)
}

func (j *joiner) notePartial(r Records) {
	p, _ := errors.AsType[Problem](r.Partial)
	p.Kind, p.Source = Unreliable, r.Source
	p.Found = fmt.Sprintf("no guest's name or leased address counts while a part of %s cannot be read: %v",
		r.Source, r.Partial)
	j.reservationsUnread, j.noGuestNames = p.Found, p.Found
	j.note(p)
}

func (j *joiner) addDomains(r Records) {
	own := slices.DeleteFunc(slices.Clone(j.networks), func(n *network) bool { return n.source != r.Source })
	// A session's domains are on the bridges of the system's networks.
	local := slices.DeleteFunc(slices.Clone(j.networks), func(n *network) bool { return !n.local || !r.Local })
	needsNetworks := len(j.ledgers) == 0
	for _, d := range sorted(r.Domains, func(a, b Domain) int { return cmp.Compare(a.Name, b.Name) }) {
		m := &machine{
			Host: Host{Domain: d.Name, UUID: d.UUID, Source: r.Source, State: Off, Paused: d.Paused, Started: d.Started},
		}
		m.local = r.Local
		if d.Running {
			m.State = Running
		}
		for _, card := range d.NICs {
			nets := networksOf(card, own)
			if len(nets) == 0 {
				nets = networksOf(NIC{Device: card.Device}, local)
			}
			m.addNIC(card, nets)
			needsNetworks = needsNetworks || card.Network != ""
		}
		j.addDomain(m)
	}
	if r.NetworksErr != nil && needsNetworks {
		j.note(unread(r, r.NetworksErr, "%s cannot list its networks: %v", r.Source, r.NetworksErr))
	}
}

// addDomain keeps one machine for each UUID. A domain shows twice if two URIs
// lead to one hypervisor, or if it was migrated and left defined.
func (j *joiner) addDomain(m *machine) {
	key := uuidKey(m.UUID)
	if twin := j.byUUID[key]; twin != nil {
		if twin.State == Running || m.State != Running {
			return
		}
		j.machines = slices.DeleteFunc(j.machines, func(o *machine) bool { return o == twin })
	}
	if key != "" {
		j.byUUID[key] = m
	}
	j.machines = append(j.machines, m)
}

func (j *joiner) newNetwork(records Network, from Records) *network {
	n := &network{Network: tidy(records), source: from.Source, kind: from.Kind, local: from.Local}
	n.leases, n.chosen = heldLeases(records.Leases, j.joined), n.isFile()
	switch {
	case n.LeasesErr != nil:
		const format = "%s cannot list the leases of network %s: %v"
		n.unread = new(unread(from, n.LeasesErr, format, n.source, n.Name, n.LeasesErr))
	case from.Unsettled != nil && j.opts.EveryNetwork:
		j.note(Problem{Kind: Unreliable, Found: from.Unsettled.Error()})
	case from.Unsettled != nil:
		n.unread = new(unread(from, from.Unsettled, "%v", from.Unsettled))
	}
	return n
}

// tidy returns a copy with its identifiers canonical, its lists in a fixed order, and no leases.
func tidy(n Network) Network {
	n.DNSDomain = CanonicalName(n.DNSDomain)
	n.DNS = sorted(n.DNS, func(a, b DNSEntry) int { return cmp.Or(cmp.Compare(a.Name, b.Name), a.Addr.Compare(b.Addr)) })

	n.Reservations = slices.Clone(n.Reservations)
	for i := range n.Reservations {
		r := &n.Reservations[i]
		r.MAC = CanonicalMAC(r.MAC)
		r.DUID = strings.ToLower(r.DUID)
	}
	slices.SortFunc(n.Reservations, func(a, b Reservation) int {
		return cmp.Or(a.Addr.Compare(b.Addr),
			slices.Compare([]string{a.Name, a.MAC, a.DUID}, []string{b.Name, b.MAC, b.DUID}))
	})
	n.Leases = nil
	return n
}

// heldLeases returns those that hold, in a fixed order. There may be many, so it copies
// only one whose identifiers are not canonical.
func heldLeases(all []Lease, now time.Time) []*Lease {
	held := make([]*Lease, 0, len(all))
	for i := range all {
		l := &all[i]
		if mac, duid := CanonicalMAC(l.MAC), strings.ToLower(l.DUID); mac != l.MAC || duid != l.DUID {
			l = new(*l)
			l.MAC, l.DUID = mac, duid
		}
		if l.HoldsAt(now) {
			held = append(held, l)
		}
	}
	slices.SortFunc(held, compareLeases)
	return held
}
