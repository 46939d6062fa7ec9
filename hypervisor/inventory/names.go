package inventory

import (
	"cmp"
	"slices"
	"strings"
)

// nameOrder ranks a host's names. A domain's own name is often a mere label,
// so what the guest calls itself makes the better one to show.
var nameOrder = []Origin{FromFlag, FromReservation, FromDNS, FromNode, FromLease, FromDomain}

// sharedNames stand for the cluster or for any machine.
var sharedNames = []string{"localhost", "kubernetes", "api", "api-int"}

// nameClaim is one record's word that something has a name.
type nameClaim struct {
	m      *machine // nil if the record is about no machine
	record string   // describes the record where m is nil
	name   string
	forms  []string
	origin Origin
	// weak marks a name from a lease that has only a DUID.
	weak bool
	// openTo are the guests from which this claim does not keep the name.
	openTo []*machine
	// void says why the claim is no good by itself, and lost why it did not
	// prevail over the others.
	void, lost string
}

func (c *nameClaim) holder() string {
	if c.m == nil {
		return c.record
	}
	return c.m.String()
}

func (c *nameClaim) whyNot() string { return cmp.Or(c.void, c.lost) }

func (c *nameClaim) counts(withNodes bool) bool {
	return c.void == "" && (withNodes || c.origin != FromNode)
}

// strength puts the administrator's word above a guest's, that above a weak
// lease's, and then a host that may be running above one that is off.
func (c *nameClaim) strength() int {
	strength := 0
	switch {
	case c.origin.Administrator():
		strength = 4
	case !c.weak:
		strength = 2
	}
	if c.m.State != Off {
		strength++
	}
	return strength
}

// strongest returns those of the claims that count and that no other beats.
func strongest(claims []*nameClaim, withNodes bool) []*nameClaim {
	var best []*nameClaim
	for _, c := range claims {
		switch {
		case !c.counts(withNodes):
		case len(best) == 0 || c.strength() > best[0].strength():
			best = []*nameClaim{c}
		case c.strength() == best[0].strength():
			best = append(best, c)
		}
	}
	return best
}

// claimStray notes a name that a record gives to no machine.
func (j *joiner) claimStray(text string, origin Origin, record, why string) *nameClaim {
	name := hostName(text)
	if name == "" {
		return nil
	}
	return j.addNameClaim(&nameClaim{record: record, name: name, origin: origin, void: why})
}

func (j *joiner) addNameClaim(c *nameClaim) *nameClaim {
	short := ShortName(c.name)
	if j.names[short] = append(j.names[short], c); c.origin.Administrator() {
		j.given[short] = append(j.given[short], c)
	}
	return c
}

// claimName notes that a record, of network n if it has one, gives m a name.
func (j *joiner) claimName(m *machine, n *network, text string, origin Origin) *nameClaim {
	name := hostName(text)
	if name == "" {
		if text != "" {
			m.SetAside = append(m.SetAside, SetAside{text, origin, "it is not a valid host name"})
		}
		return nil
	}
	c := &nameClaim{m: m, name: name, origin: origin}
	c.void = j.whyVoid(c)
	c.forms = j.formsOf(c, n)
	return j.addNameClaim(c)
}

func (j *joiner) whyVoid(c *nameClaim) string {
	switch {
	case !c.m.inScope:
		return c.m.outOfScope
	case c.origin != FromFlag && j.isShared(c.name):
		return "that name is not for one host to have"
	case c.origin.Administrator():
		return ""
	case j.opts.RequireReservation:
		return "--require-reservation ignores names that guests chose"
	case !c.m.isDomain() && !j.passesOnly(ShortName(c.name)) && !slices.ContainsFunc(c.m.MACs, j.passesOnly):
		return "--only does not match that name"
	case len(j.unread) > 0:
		return "no guest's name counts while a source does not answer"
	}
	for _, other := range j.given[ShortName(c.name)] {
		if other.m != c.m && !slices.Contains(other.openTo, c.m) {
			return "the administrator gave that name to " + other.holder()
		}
	}
	if c.origin == FromLease {
		for _, name := range c.m.reserved {
			if ShortName(name) != ShortName(hostName(c.m.Domain)) {
				return "its reservation names it " + name
			}
		}
	}
	return ""
}

func (j *joiner) isShared(name string) bool {
	short := ShortName(name)
	return slices.Contains(sharedNames, short) ||
		strings.Contains("."+name+".", ".apps.") ||
		short != "" && strings.EqualFold(short, ShortName(j.cluster.APIName)) && hostName(j.cluster.APIName) != ""
}

// formsOf lists the name as it was given, its first label, and that label in
// each DNS domain of the host.
func (j *joiner) formsOf(c *nameClaim, recordNet *network) []string {
	short := ShortName(c.name)
	var full []string
	for _, n := range j.networks {
		if n.DNSDomain != "" && (n == recordNet || n.chosen && c.m.isOn(n) && (c.m.isDomain() || !j.everyNetwork())) {
			full = append(full, short+"."+n.DNSDomain)
		}
	}
	for _, domain := range slices.Concat(j.fileDomains, j.opts.DNSDomains) {
		full = append(full, short+"."+domain)
	}
	forms := []string{c.name}
	// An alias in a foreign DNS domain says nothing about this lab's names.
	if c.origin == FromDNS && c.name != short && !slices.Contains(full, c.name) {
		return forms
	}
	for _, form := range append([]string{short}, full...) {
		if c.origin == FromFlag || !j.isShared(form) {
			forms = appendNew(forms, form)
		}
	}
	return forms
}

// settleNames gives each short name to the host with the strongest claim.
func (j *joiner) settleNames() {
	// Thousands of guests may send one name, so the strongest claims are found
	// once for all the machines that have the same rivals.
	type field struct {
		short, networks string
		withNodes       bool
	}
	winners := map[field][]*nameClaim{}
	won := map[*machine][]*nameClaim{}
	for short, claims := range j.names {
		for _, c := range claims {
			if c.void != "" {
				continue
			}
			f := field{short, strings.Join(c.m.Networks, "/"), c.origin == FromNode}
			if winners[f] == nil {
				rivals := slices.DeleteFunc(slices.Clone(claims), func(o *nameClaim) bool { return o.void != "" || j.apart(c.m, o.m) })
				winners[f] = slices.CompactFunc(strongest(rivals, f.withNodes), func(a, b *nameClaim) bool { return a.m == b.m })
			}
			if at := slices.IndexFunc(winners[f], func(o *nameClaim) bool { return o.m != c.m }); at >= 0 {
				c.lost = winners[f][at].holder() + " has that name too"
			} else {
				c.lost, won[c.m] = "", append(won[c.m], c)
			}
		}
	}
	for _, m := range j.machines {
		m.Names = namesOf(won[m])
	}
}

// namesOf lists the forms of a host's claims once each. A form that both the
// guest and the administrator gave is the administrator's.
func namesOf(claims []*nameClaim) []Name {
	slices.SortFunc(claims, func(a, b *nameClaim) int {
		return cmp.Or(slices.Index(nameOrder, a.origin)-slices.Index(nameOrder, b.origin), b.strength()-a.strength(),
			cmp.Compare(a.name, b.name), slices.Compare(a.forms, b.forms))
	})
	var names []Name
	index := map[string]int{}
	for _, c := range claims {
		for _, form := range c.forms {
			if at, seen := index[form]; !seen {
				index[form], names = len(names), append(names, Name{form, c.origin})
			} else if c.origin.Administrator() && !names[at].Origin.Administrator() {
				names[at].Origin = c.origin
			}
		}
	}
	return names
}

// explainSetAside tells each host which of its names did not count.
func (j *joiner) explainSetAside() {
	for _, claims := range j.names {
		for _, c := range claims {
			if c.m == nil || c.whyNot() == "" {
				continue
			}
			if _, has := c.m.Name(c.name); !has {
				c.m.SetAside = append(c.m.SetAside, SetAside{c.name, c.origin, c.whyNot()})
			}
		}
	}
	for _, m := range j.machines {
		m.SetAside = slices.Compact(sorted(m.SetAside, func(a, b SetAside) int {
			return cmp.Or(cmp.Compare(a.Value, b.Value), cmp.Compare(a.Origin, b.Origin), cmp.Compare(a.Why, b.Why))
		}))
	}
}
