package inventory

import (
	"slices"
	"strings"
)

// This file says which claims to a name count for nothing.

// sharedNames stand for the cluster or for any machine.
var sharedNames = []string{"localhost", "kubernetes", "api", "api-int"}

func isShared(name string) bool {
	return slices.Contains(sharedNames, ShortName(name)) || strings.Contains("."+name+".", ".apps.")
}

func (j *joiner) isAPIName(name string) bool {
	return j.apiName != "" && ShortName(name) == ShortName(j.apiName)
}

// isBarred reports whether a name is not for one host to have on that origin's word.
func (j *joiner) isBarred(name string, origin Origin) bool {
	switch {
	case origin == FromFlag:
		return false
	case origin.IsGiven():
		return isShared(name)
	}
	return isShared(name) || j.isAPIName(name)
}

func (j *joiner) whyVoid(c *nameClaim) string {
	guests := !c.origin.IsGiven()
	switch {
	case !c.m.inScope():
		return c.m.Excluded.Why
	case j.isBarred(c.name, c.origin):
		return "that name is not for one host to have"
	case guests && j.noGuestNames != "":
		return j.noGuestNames
	case guests && !c.m.isDomain() && len(j.opts.Only) > 0 && !matchesAny(j.opts.Only, append([]string{ShortName(c.name)}, c.m.MACs...)):
		return "--only does not match that name"
	}
	for _, other := range j.given[ShortName(c.name)] {
		if j.bars(other, c) {
			return "the administrator gave that name to " + other.holder()
		}
	}
	if c.rank() == rankNode || !guests {
		return ""
	}
	for _, own := range c.m.names {
		if own.origin == FromReservation && ShortName(own.name) != ShortName(hostName(c.m.Domain)) {
			return "its reservation names it " + own.name
		}
	}
	return ""
}

// bars reports whether what the administrator gave keeps a name from a lower
// claim. It does so even if it is about no host, or about one that is off.
func (j *joiner) bars(given, c *nameClaim) bool {
	switch {
	case given.m == c.m, given.rank() >= c.rank(), slices.Contains(given.openTo, c.m):
		return false
	case given.isFull() && c.isFull():
		return given.name == c.name
	case given.isFull() && len(given.pointsAt) > 0:
		// A hosts file may list several labs, and BMCs. One on our network counts, unless the guest has its own.
		isOwn := func(entry *nameClaim) bool { return slices.Contains(entry.openTo, c.m) }
		mayBeOurs := slices.ContainsFunc(given.pointsAt, j.scope.holds) &&
			!slices.ContainsFunc(j.given[ShortName(c.name)], isOwn)
		return mayBeOurs || slices.Contains(c.forms, given.name)
	case j.inAnotherLab(given.fact, c.m):
		// Two clusters may each have a master-0.
		return slices.ContainsFunc(given.fullNames(), func(name string) bool { return slices.Contains(c.forms, name) })
	}
	return true
}

// inAnotherLab reports whether a fact is about another network than m's.
func (j *joiner) inAnotherLab(f fact, m *Host) bool {
	if f.m == nil {
		return f.net != nil && j.scope.labOf(f.net) != nil && !m.isOn(f.net)
	}
	return j.scope.inTwoLabs(f.m, m) || len(f.m.Networks) > 0 && !slices.ContainsFunc(f.m.nics, j.scope.hasNIC)
}

// fullNames are those that the claim comes to where it was made.
func (c *nameClaim) fullNames() []string {
	if c.isFull() {
		return []string{c.name}
	}
	nets := []*network{c.net}
	if c.net == nil {
		nets = c.m.networks()
	}
	var names []string
	for _, n := range nets {
		if n.DNSDomain != "" {
			names = append(names, c.name+"."+n.DNSDomain)
		}
	}
	return names
}
