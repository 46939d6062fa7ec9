package inventory

import (
	"cmp"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"time"
)

// sources is what all the sources said, in a fixed order. It is the first phase of Join.
type sources struct {
	// libvirtNetworks are libvirt's, and networks are those and the files.
	libvirtNetworks, networks []*network
	// domains has one host for each UUID, in scope or not.
	domains []*Host
	probes  probeResults
	// endedLeases has the EndedLeases of all sources.
	endedLeases []netip.Addr

	hasHypervisor, hasLeaseFile bool
	// domainsUnread is why some domains, or their MACs, may be unknown. It is empty if all are known.
	domainsUnread string
	// reservationsUnread is why a leased address may be reserved for another host, or empty.
	reservationsUnread string
	// partlyUnread is set along with that if only a part of a file cannot be read.
	partlyUnread bool
	problems     []Problem
}

// readSources takes in the records. A listing decides nothing, so for one, a
// source that cannot be relied on is only worth a warning.
func readSources(records []Records, isListing bool, now time.Time) sources {
	records = sorted(records, func(a, b Records) int { return cmp.Compare(a.Source, b.Source) })
	var s sources
	for _, r := range records {
		switch {
		case r.Kind == Probed:
			s.probes = newProbeResults(*r.Probes)
		case r.Dormant && isListing:
			s.problems = append(s.problems, Problem{Kind: Unreliable, Found: describeNoAnswer(r)})
		default:
			s.addSource(r, isListing, now)
		}
	}
	// A domain may be on a network of another source, so the domains come second.
	for _, r := range records {
		if r.Err == nil {
			s.addDomains(r)
		}
	}
	s.domains = onePerUUID(s.domains)
	return s
}

func (s *sources) hasFiles() bool { return len(s.networks) > len(s.libvirtNetworks) }

func (s *sources) addSource(r Records, isListing bool, now time.Time) {
	s.hasHypervisor = s.hasHypervisor || r.Kind == Hypervisor
	s.hasLeaseFile = s.hasLeaseFile || r.Kind == LeaseFile
	s.endedLeases = append(s.endedLeases, r.EndedLeases...)
	if r.Err != nil {
		s.addFailure(r)
		return
	}
	if r.Partial != nil {
		s.addPartialFailure(r)
	}
	for _, warning := range r.Warnings {
		s.problems = append(s.problems, Problem{Kind: SkippedLine, Source: r.Source, Found: warning})
	}
	for _, n := range sorted(r.Networks, func(a, b Network) int { return cmp.Compare(a.Name, b.Name) }) {
		s.addNetwork(n, r, isListing, now)
	}
}

func (s *sources) addNetwork(records Network, from Records, isListing bool, now time.Time) {
	n := &network{Network: canonicalRecords(records), source: from.Source, kind: from.Kind, local: from.Local}
	n.leases = currentLeases(records.Leases, now)
	n.positions = positionsOfNames(records)
	n.chosen = n.isFile()
	switch {
	case n.LeasesErr != nil:
		const format = "%s cannot list the leases of network %s: %v"
		n.unread = new(unread(from, n.LeasesErr, format, n.source, n.Name, n.LeasesErr))
	case from.Unsettled != nil && isListing:
		s.problems = append(s.problems, Problem{Kind: Unreliable, Found: from.Unsettled.Error()})
	case from.Unsettled != nil:
		n.unread = new(unread(from, from.Unsettled, "%v", from.Unsettled))
	}
	s.networks = append(s.networks, n)
	if !n.isFile() {
		s.libvirtNetworks = append(s.libvirtNetworks, n)
	}
}

func unread(r Records, cause error, format string, args ...any) Problem {
	return Problem{Kind: Unread, Source: r.Source, Found: fmt.Sprintf(format, args...), Cause: cause}
}

// describeNoAnswer names the way out for a libvirt that may never be meant to run.
func describeNoAnswer(r Records) string {
	found := fmt.Sprintf("%s does not answer: %v", r.Source, r.Err)
	if r.Dormant {
		found += "; libvirt is installed here, so start it or, if no host is its domain, add --libvirt none"
	}
	return found
}

func (s *sources) addFailure(r Records) {
	p := unread(r, r.Err, "a file cannot be read: %v", r.Err)
	switch r.Kind {
	case Hypervisor:
		p.Found = describeNoAnswer(r)
		s.domainsUnread = p.Found
	case ReservationFile:
		s.reservationsUnread = p.Found
	}
	s.problems = append(s.problems, p)
}

func (s *sources) addPartialFailure(r Records) {
	p, _ := errors.AsType[Problem](r.Partial)
	p.Kind, p.Source = Unreliable, r.Source
	p.Found = fmt.Sprintf("no guest's name or leased address counts while a part of %s cannot be read: %v",
		r.Source, r.Partial)
	s.reservationsUnread, s.partlyUnread = p.Found, true
	s.problems = append(s.problems, p)
}

func (s *sources) addDomains(r Records) {
	own := filter(s.libvirtNetworks, func(n *network) bool { return n.source == r.Source })
	// A session's domains are on the bridges of the system's networks.
	local := filter(s.libvirtNetworks, func(n *network) bool { return n.local && r.Local })
	needsNetworks := len(s.networks) == 0
	for _, d := range sorted(r.Domains, func(a, b Domain) int { return cmp.Compare(a.Name, b.Name) }) {
		h := newDomainHost(d, r)
		for _, card := range d.NICs {
			nets := networksOf(card, own)
			if len(nets) == 0 {
				nets = networksOf(NIC{Device: card.Device}, local)
			}
			h.addNIC(card, nets)
			needsNetworks = needsNetworks || card.Network != ""
		}
		s.domains = append(s.domains, h)
		if d.NeverRead {
			// Any MAC may be this domain's, as if its hypervisor were down.
			s.domainsUnread = h.Unread
			s.problems = append(s.problems, unread(r, d.Unread, "%v", d.Unread))
		}
	}
	if r.NetworksErr != nil && needsNetworks {
		s.problems = append(s.problems, unread(r, r.NetworksErr, "%s cannot list its networks: %v", r.Source, r.NetworksErr))
	}
}

func newDomainHost(d Domain, from Records) *Host {
	h := &Host{
		Domain: d.Name, UUID: d.UUID, Source: from.Source, State: Off, Paused: d.Paused, Started: d.Started,
		WasPaused: d.WasPaused, local: from.Local, guestUUID: cmp.Or(d.HWUUID, d.UUID),
	}
	if d.Unread != nil {
		h.Unread = d.Unread.Error()
	}
	if d.Running {
		h.State = Running
	}
	return h
}

// onePerUUID keeps the first domain that runs, or else the first. A domain shows twice
// if two URIs lead to one hypervisor, or if it was migrated and left defined.
func onePerUUID(domains []*Host) []*Host {
	kept := map[string]*Host{}
	for _, h := range domains {
		other := kept[uuidKey(h.UUID)]
		if other == nil || other.State != Running && h.State == Running {
			kept[uuidKey(h.UUID)] = h
		}
	}
	return slices.DeleteFunc(domains, func(h *Host) bool { return h.UUID != "" && kept[uuidKey(h.UUID)] != h })
}
