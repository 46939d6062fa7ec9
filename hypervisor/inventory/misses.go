package inventory

import (
	"cmp"
	"fmt"
	"slices"
)

// NearMiss is a claim to a name that Lookup passed over.
type NearMiss struct {
	// Host is the host in scope that made the claim, or nil.
	Host *Host
	// Text says what was found, and why it does not count.
	Text string
	// Flag and Value, if set, would bring the claimant into scope.
	Flag, Value string
}

// NearMisses returns the claims that have the same short name as name but do
// not count, those of hosts in scope first.
func (inv *Inventory) NearMisses(name string) []NearMiss {
	var inScope, others []NearMiss
	for _, c := range inv.names[ShortName(name)] {
		has := c.holder() + " has the name " + c.name
		switch {
		case c.m == nil:
			others = append(others, NearMiss{Text: has + ", but " + c.void})
		case !c.m.inScope():
			others = append(others, NearMiss{Text: has + ", but " + c.void, Flag: c.m.Excluded.Flag, Value: c.m.Excluded.Value})
		case c.whyNot() != "":
			text := fmt.Sprintf("%s from %s, but %s", has, c.origin.Phrase(), c.whyNot())
			inScope = append(inScope, NearMiss{Host: c.m, Text: text})
		}
	}
	return append(inScope, others...)
}

// ExcludedDomains returns the domains that are not in scope, by name.
func (inv *Inventory) ExcludedDomains() (domains []*Host) {
	for _, m := range inv.hosts.byUUID {
		if !m.inScope() {
			domains = append(domains, m)
		}
	}
	return sorted(domains, func(a, b *Host) int { return cmp.Or(cmp.Compare(a.Domain, b.Domain), cmp.Compare(a.UUID, b.UUID)) })
}

// ClaimedNames are those that a host would have if it were in scope, each as it was given.
func (h *Host) ClaimedNames() (names []string) {
	for _, c := range h.names {
		names = appendNew(names, c.name)
	}
	slices.Sort(names)
	return names
}
