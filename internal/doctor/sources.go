package doctor

import (
	"slices"
	"strings"
	"time"

	"github.com/samber/lo"

	"github.com/nodevouch/nodevouch/hypervisor/inventory"
	"github.com/nodevouch/nodevouch/internal/snapshot"
)

// uriOf returns the URI of the hypervisor that has a domain.
func (f Facts) uriOf(h *inventory.Host) string {
	source, _ := lo.Find(f.Sources, func(s inventory.Records) bool { return s.Source == h.Source })
	return source.URI
}

func checkLibvirt(s inventory.Records) []Check {
	checks := checkHypervisor(s).asList()
	unread := lo.Filter(s.Domains, func(d inventory.Domain, _ int) bool { return d.Unread != nil })
	slices.SortFunc(unread, func(a, b inventory.Domain) int { return strings.Compare(a.Name, b.Name) })
	for _, d := range unread {
		checks = append(checks, warning("%v", d.Unread).withFixOf(problemIn(d.Unread)))
	}
	return checks
}

func checkHypervisor(s inventory.Records) Check {
	switch {
	case s.Kind == inventory.Absent:
		return ok("this machine has no libvirt, and the hosts come from elsewhere")
	case s.Err != nil:
		return fault("%s: %v", s.URI, s.Err).withFixOf(problemIn(s.Err))
	case s.NetworksErr != nil:
		return warning("%s: %v", s.URI, s.NetworksErr).withFixOf(problemIn(s.NetworksErr))
	}
	domains, networks := snapshot.Count(len(s.Domains), "domain"), snapshot.Count(len(s.Networks), "network")
	return ok("%s has %s and %s", s.URI, domains, networks)
}

func checkFile(s inventory.Records, now time.Time) []Check {
	if s.Err != nil {
		return fault("%v", s.Err).withFixOf(problemIn(s.Err)).asList()
	}
	var found []Check
	if s.Unsettled != nil {
		// A typed file that stays cut off is used in the end, but a lease file never is.
		c := warning("%v, so no CSR is approved until it is complete", s.Unsettled).faultIf(s.Kind == inventory.LeaseFile)
		found = append(found, c.withFixOf(problemIn(s.Unsettled)))
	}
	if s.Partial != nil {
		c := warning("a part of %s cannot be read, so no guest's name or leased address counts", s.Source)
		found = append(found, c.withFixOf(problemIn(s.Partial)))
	}
	for _, text := range s.Warnings {
		found = append(found, warning("%s", text).fix("correct that line if it is about one of the cluster's hosts"))
	}
	return orElse(found, checkContent(s, now))
}

func checkContent(s inventory.Records, now time.Time) Check {
	var live, expired, reservations, names int
	for _, n := range s.Networks {
		for _, l := range n.Leases {
			if l.Expiry.IsZero() || l.Expiry.After(now) {
				live++
			} else {
				expired++
			}
		}
		reservations, names = reservations+len(n.Reservations), names+len(n.DNS)
	}
	switch {
	case s.Kind == inventory.LeaseFile && live+reservations == 0:
		return warning("%s has no current lease (%d expired)", s.Source, expired).
			fix("if hosts are running, give --leases the file that their DHCP server writes now")
	case s.Kind == inventory.LeaseFile:
		return ok("%s has %s", s.Source, snapshot.Count(live, "current lease"))
	case reservations+names == 0:
		return warning("%s has no reservation and no name", s.Source).
			fix("give --reservations the file that lists the hosts")
	}
	return ok("%s has %s and %s",
		s.Source, snapshot.Count(reservations, "reservation"), snapshot.Count(names, "DNS name"))
}
