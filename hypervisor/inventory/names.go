package inventory

import (
	"cmp"
	"net/netip"
	"slices"
	"strings"
)

// nameOrder is the order in which a host's names are shown. A domain's own name
// is often a mere label, so what the guest calls itself comes before it.
var nameOrder = []Origin{
	FromFlag, FromApprove, FromReservation, FromDNS, FromNode, FromResolver, FromLease, FromDomain,
}

// nameClaim is the fact that something has a name.
type nameClaim struct {
	fact
	// record describes what has the name, where that is no machine.
	record string
	name   string
	forms  []string
	// openTo are the guests from which this claim does not keep the name.
	openTo []*Host
	// pointsAt are the addresses of a DNS entry that is for no machine.
	pointsAt []netip.Addr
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

// isFull reports whether the administrator or the resolver gave the name with its DNS domain.
func (c *nameClaim) isFull() bool {
	return (c.origin.IsGiven() || c.origin == FromResolver) && strings.Contains(c.name, ".")
}

// compareClaims sorts the stronger first: by rank, and then a host that may be
// running before one that is off.
func compareClaims(a, b *nameClaim) int {
	return cmp.Or(cmp.Compare(a.rank(), b.rank()), trueFirst(a.m.State != Off, b.m.State != Off))
}

// strongest returns those of the claims to a first label that no other beats for
// one form of it. Two full names from the administrator are different names.
func strongest(claims []*nameClaim, form string) []*nameClaim {
	givenInFull := slices.ContainsFunc(claims, func(c *nameClaim) bool {
		return c.void == "" && c.isFull() && c.name == form
	})
	var best []*nameClaim
	for _, c := range claims {
		switch {
		case c.void != "", givenInFull && c.isFull() && c.name != form:
		case len(best) == 0 || compareClaims(c, best[0]) < 0:
			best = []*nameClaim{c}
		case compareClaims(c, best[0]) == 0:
			best = append(best, c)
		}
	}
	return best
}

// claimStray notes a name that a record gives to no machine.
func (j *joiner) claimStray(f fact, text, record, why string) *nameClaim {
	name := hostName(text)
	if name == "" {
		return nil
	}
	return j.addNameClaim(&nameClaim{fact: f, record: record, name: name, void: why})
}

// claimName notes that a machine has a name.
func (j *joiner) claimName(f fact, text string) *nameClaim {
	name := hostName(text)
	if name == "" {
		if text != "" {
			f.m.Rejected = append(f.m.Rejected, Rejection{Value: text, Origin: f.origin, Why: "it is not a valid host name"})
		}
		return nil
	}
	c := &nameClaim{fact: f, name: name}
	c.forms = j.formsOf(c)
	c.void = j.whyVoid(c)
	return j.addNameClaim(c)
}

func (j *joiner) addNameClaim(c *nameClaim) *nameClaim {
	short := ShortName(c.name)
	j.names[short] = append(j.names[short], c)
	if c.origin.IsGiven() {
		j.given[short] = append(j.given[short], c)
	}
	if c.m != nil {
		c.m.names = append(c.m.names, c)
	}
	return c
}

// formsOf lists the name as it was given, its first label, and that label in
// each DNS domain of the host.
func (j *joiner) formsOf(c *nameClaim) []string {
	short := ShortName(c.name)
	if c.origin == FromResolver {
		// The same label in another DNS domain may be another host's.
		return []string{c.name, short}
	}
	forms := []string{short}
	for _, n := range j.src.libvirtNetworks {
		isHome := n.chosen && c.m.isOn(n) && (c.m.isDomain() || !j.scope.everyNetwork)
		if n.DNSDomain != "" && (n == c.net || isHome) {
			forms = append(forms, short+"."+n.DNSDomain)
		}
	}
	for _, domain := range j.scope.commonDomains {
		forms = append(forms, short+"."+domain)
	}
	for _, domain := range j.domainsOfLease(c.fact) {
		forms = append(forms, short+"."+domain)
	}
	if j.scope.clusterName.base != "" && c.origin.IsGiven() {
		forms = append(forms, short+"."+j.scope.clusterName.base)
	}
	allowed := []string{c.name}
	// An alias in a foreign DNS domain says nothing about this lab's names.
	if c.origin == FromDNS && !slices.Contains(forms, c.name) {
		return allowed
	}
	for _, form := range forms {
		if !j.isBarred(form, c.origin) {
			allowed = appendNew(allowed, form)
		}
	}
	return allowed
}

// domainsOfLease are those that a configuration sets for the subnet or pool of a fact's lease.
func (j *joiner) domainsOfLease(f fact) (domains []string) {
	if f.lease == nil {
		return nil
	}
	holds := func(r DNSRange) bool { return !f.lease.Addr.Less(r.First) && !r.Last.Less(f.lease.Addr) }
	for _, n := range j.src.networks {
		if i := slices.IndexFunc(n.DNSRanges, holds); i >= 0 && j.scope.sameLab(n, f.net) {
			domains = append(domains, n.DNSRanges[i].Name)
		}
	}
	return domains
}

// settleNames gives each form of each name to the host with the strongest claim.
func (j *joiner) settleNames(machines []*Host) {
	// Thousands of guests may send one name, so the strongest claims are found
	// once for all the machines that have the same rivals.
	type contest struct{ form, networks string }
	winners := map[contest][]*nameClaim{}
	rivalFor := func(c *nameClaim, form string) *nameClaim {
		claims := j.names[ShortName(form)]
		if len(claims) == 1 {
			return nil
		}
		key := contest{form, strings.Join(c.m.Networks, "/")}
		if winners[key] == nil {
			near := slices.DeleteFunc(slices.Clone(claims), func(o *nameClaim) bool {
				return o.void != "" || j.scope.inTwoLabs(c.m, o.m)
			})
			winners[key] = strongest(near, form)
		}
		return find(winners[key], func(o *nameClaim) bool { return o.m != c.m })
	}
	for _, m := range machines {
		m.settleNames(rivalFor)
	}
}

func (m *Host) settleNames(rivalFor func(c *nameClaim, form string) *nameClaim) {
	slices.SortStableFunc(m.names, func(a, b *nameClaim) int {
		return cmp.Or(
			slices.Index(nameOrder, a.origin)-slices.Index(nameOrder, b.origin),
			cmp.Compare(a.rank(), b.rank()),
			trueFirst(strings.EqualFold(a.name, m.Domain), strings.EqualFold(b.name, m.Domain)),
			cmp.Compare(a.name, b.name),
			slices.Compare(a.forms, b.forms),
		)
	})
	m.Names = nil
	index := map[string]int{}
	for _, c := range m.names {
		if c.void != "" {
			continue
		}
		c.lost = ""
		for _, form := range c.forms {
			at, listed := index[form]
			switch rival := rivalFor(c, form); {
			case rival != nil && form == c.name:
				c.lost = rival.holder() + " has that name too"
			case rival != nil:
			case !listed:
				index[form] = len(m.Names)
				m.Names = append(m.Names, Name{form, c.origin})
			case c.rank() < worths[m.Names[at].Origin].rank:
				// A form that has two origins counts as the better.
				m.Names[at].Origin = c.origin
			}
		}
	}
}

// explainSetAside tells a host which of its names did not count.
func (m *Host) explainSetAside() {
	for _, c := range m.names {
		if c.whyNot() != "" && !m.hasName(c.name) {
			m.Rejected = append(m.Rejected, Rejection{Value: c.name, Origin: c.origin, Why: c.whyNot()})
		}
	}
	slices.SortFunc(m.Rejected, func(a, b Rejection) int {
		return cmp.Or(cmp.Compare(a.Value, b.Value), cmp.Compare(a.Origin, b.Origin), cmp.Compare(a.Why, b.Why))
	})
	m.Rejected = slices.Compact(m.Rejected)
}
