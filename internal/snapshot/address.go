package snapshot

import (
	"fmt"
	"slices"
	"strings"

	"github.com/samber/lo"
)

// BestAddress is its first IPv4 address, or else its first, or empty.
func (h Host) BestAddress() string {
	isIPv4 := func(address string) bool { return !strings.Contains(address, ":") }
	return lo.FindOrElse(h.Addresses, lo.FirstOrEmpty(h.Addresses), isIPv4)
}

// HasHost reports whether any host answers to a name.
func (s Snapshot) HasHost(name string) bool {
	return slices.ContainsFunc(s.Hosts, func(h Host) bool { return h.Status().AnswersTo(name) })
}

// AddressOf returns the address of the one host that answers to a name. A domain's
// own name comes first, so that no guest can get in its way.
func (s Snapshot) AddressOf(name string) (string, error) {
	hosts := keep(s.Hosts, func(h Host) bool { return h.Domain == name })
	if len(hosts) == 0 {
		hosts = keep(s.Hosts, func(h Host) bool { return h.Status().AnswersTo(name) })
	}
	switch {
	case len(hosts) == 0:
		similar := each(s.NearMisses(name), func(miss NearMiss) string { return "; " + miss.Text })
		return "", fmt.Errorf("no machine is named %s%s; `nodevouch hosts` lists them all",
			name, strings.Join(lo.Take(similar, 3), ""))
	case len(hosts) > 1:
		return "", fmt.Errorf("%s is the name of %s; give the domain's name, or --network",
			name, strings.Join(each(hosts, Host.Label), " and of "))
	case len(hosts[0].Addresses) == 0:
		return "", fmt.Errorf("%s (%s) has no lease and no reserved address", hosts[0].Label(), hosts[0].State)
	}
	return hosts[0].BestAddress(), nil
}

// UsesAnAddress reports whether it was seen to answer at an address of its own, with or without a lease.
func (h Host) UsesAnAddress() bool { return h.signs.usesAddress }
