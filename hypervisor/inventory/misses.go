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
		case !c.m.inScope:
			others = append(others, NearMiss{Text: has + ", but " + c.void, Flag: c.m.wayIn.name, Value: c.m.wayIn.value})
		case c.whyNot() != "":
			text := fmt.Sprintf("%s from %s, but %s", has, c.origin.Phrase(), c.whyNot())
			inScope = append(inScope, NearMiss{Host: &c.m.Host, Text: text})
		}
	}
	return append(inScope, others...)
}

// Outsider is a domain that is not in scope.
type Outsider struct {
	Host *Host
	// Names are those that it would have, each as it was given.
	Names []string
	// Why says what keeps it out. Flag and Value, if set, would bring it in.
	Why, Flag, Value string
}

// Outsiders returns the domains that are no hosts, by name.
func (inv *Inventory) Outsiders() []Outsider {
	var outsiders []Outsider
	for _, m := range inv.byUUID {
		if m.inScope {
			continue
		}
		o := Outsider{Host: &m.Host, Why: m.outOfScope, Flag: m.wayIn.name, Value: m.wayIn.value}
		for _, c := range m.names {
			o.Names = appendNew(o.Names, c.name)
		}
		slices.Sort(o.Names)
		outsiders = append(outsiders, o)
	}
	return sorted(outsiders, func(a, b Outsider) int {
		return cmp.Or(cmp.Compare(a.Host.Domain, b.Host.Domain), cmp.Compare(a.Host.UUID, b.Host.UUID))
	})
}
