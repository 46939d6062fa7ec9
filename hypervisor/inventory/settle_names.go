package inventory

import (
	"cmp"
	"slices"
	"strings"
)

// nameOrder is the order in which a host's names are shown and written. A domain's own name
// is often a mere label, so what the guest calls itself comes before it.
var nameOrder = []Origin{
	FromFlag, FromApprove, FromReservation, FromDNS, FromNode, FromResolver, FromLease, FromDomain,
}

// weighedName is a claim to a name, and what rule 1 has left of it.
type weighedName struct {
	*nameClaim
	// untaken are the forms that are not taken, and butForNodes those that only a Node takes.
	untaken, butForNodes []string
	// taken says what has the name as it was claimed.
	taken Taken
	// lostTo is another host's claim that stands too, and is at least as strong.
	lostTo *nameClaim
}

// whyRejected is empty if the host has the name as it was claimed.
func (w *weighedName) whyRejected() string {
	if w.lostTo != nil {
		return w.lostTo.holder() + " has that name too"
	}
	return cmp.Or(w.ignored, w.taken.Why)
}

// settleNames gives each form of each name to the host with the strongest claim that rule 1 lets stand.
func (inv *Inventory) settleNames() {
	inv.names = map[string][]*weighedName{}
	weighed := make([][]*weighedName, len(inv.hosts.all))
	for i, h := range inv.hosts.all {
		claims := append(inv.claimsOfNodes(h), inv.claims.namesOf[h]...)
		slices.SortStableFunc(claims, inv.compareNames)
		for _, c := range claims {
			w := inv.weigh(c)
			weighed[i] = append(weighed[i], w)
			inv.names[ShortName(c.name)] = append(inv.names[ShortName(c.name)], w)
			h.claimedNames = appendNew(h.claimedNames, c.name)
		}
	}
	rivals := rivalFinder{inv: inv, strongest: map[contest][]*nameClaim{}}
	for i, h := range inv.hosts.all {
		h.Names = rivals.namesWon(weighed[i])
		h.Rejected = append(h.Rejected, inv.claims.invalidNames[h]...)
		h.Rejected = sortRejections(append(h.Rejected, rejectedNames(h, weighed[i])...))
	}
}

// claimsOfNodes lets a host go by the name of its Node. With cloud-init, the lease
// often has the image's name, and a lab that has slept has no lease at all.
func (inv *Inventory) claimsOfNodes(h *Host) (claims []*nameClaim) {
	for _, n := range h.Nodes {
		isClaimed := slices.ContainsFunc(inv.claims.namesOf[h], func(c *nameClaim) bool { return c.counts(n.Name) })
		if inv.matches.runsOn[n.Name] != h || isClaimed || hostName(n.Name) == "" {
			continue
		}
		c := inv.claims.newNameClaim(newClaim(h, nil, FromNode), hostName(n.Name))
		c.ignored = cmp.Or(inv.matches.disowned[n.Name], c.ignored)
		claims = append(claims, c)
	}
	return claims
}

func (inv *Inventory) weigh(c *nameClaim) *weighedName {
	w := &weighedName{nameClaim: c}
	if c.ignored != "" {
		return w
	}
	// If the name as it was claimed is taken, no other form of it counts.
	w.taken = inv.nameTaken(c, c.name)
	for _, form := range c.forms {
		taken := w.taken
		if form != c.name && (taken.isZero() || taken.By == ByNode) {
			taken = inv.nameTaken(c, form)
		}
		if taken.isZero() {
			w.untaken = append(w.untaken, form)
		} else if taken.By == ByNode {
			w.butForNodes = append(w.butForNodes, form)
		}
	}
	return w
}

// contest is a form of a name among the hosts of some networks.
type contest struct{ form, networks string }

// rivalFinder finds the strongest claims once for all the hosts that have the same rivals,
// since thousands of guests may send one name.
type rivalFinder struct {
	inv       *Inventory
	strongest map[contest][]*nameClaim
}

// rival returns another host's claim that keeps a form of a name from h, or nil.
func (f rivalFinder) rival(h *Host, form string) *nameClaim {
	all := f.inv.names[ShortName(form)]
	if len(all) == 1 {
		return nil
	}
	key := contest{form, strings.Join(h.Networks, "/")}
	if f.strongest[key] == nil {
		var claims []*nameClaim
		for _, w := range all {
			if len(w.untaken) > 0 && !f.inv.scope.inTwoLabs(h, w.host) {
				claims = append(claims, w.nameClaim)
			}
		}
		f.strongest[key] = strongest(claims, form)
	}
	return find(f.strongest[key], func(c *nameClaim) bool { return c.host != h })
}

// namesWon takes the claims of one host.
func (f rivalFinder) namesWon(claims []*weighedName) (names []Name) {
	for _, w := range claims {
		for _, form := range w.untaken {
			name := Name{Name: form, Origin: w.origin, rank: w.rank}
			at := slices.IndexFunc(names, func(n Name) bool { return n.Name == form })
			switch rival := f.rival(w.host, form); {
			case rival != nil && form == w.name:
				w.lostTo = rival
			case rival != nil:
			case at < 0:
				names = append(names, name)
			case name.rank < names[at].rank:
				// A form that has two origins counts as the better.
				names[at] = name
			}
		}
	}
	return names
}

// compareNames sorts one host's claims. Of several names from DNS, the first is the one that the Node,
// the reservation's label or the domain's name shows, and else the first in its file or its answer.
func (inv *Inventory) compareNames(a, b *nameClaim) int {
	isNodes := func(c *nameClaim) bool { return c.host.Node != nil && ShortName(c.host.Node.Name) == ShortName(c.name) }
	isLabel := func(c *nameClaim) bool {
		return slices.ContainsFunc(c.host.reservationLabels, func(label string) bool { return endsWithName(label, c.name) })
	}
	return cmp.Or(
		trueFirst(a.rank != rankDerived, b.rank != rankDerived),
		slices.Index(nameOrder, a.origin)-slices.Index(nameOrder, b.origin),
		cmp.Compare(a.rank, b.rank),
		trueFirst(isNodes(a), isNodes(b)),
		trueFirst(isLabel(a), isLabel(b)),
		trueFirst(endsWithName(a.host.Domain, a.name), endsWithName(b.host.Domain, b.name)),
		cmp.Compare(inv.position(a), inv.position(b)),
	)
}

// position is the place of a name in its file, or among the names that the resolver has for the host's addresses.
func (inv *Inventory) position(c *nameClaim) int {
	if c.net != nil {
		return c.net.positions[c.name]
	}
	for _, a := range c.host.Addresses {
		if at := slices.Index(inv.namesInReverse(a.Addr), c.name); at >= 0 {
			return at
		}
	}
	return mostQueries
}

// endsWithName reports whether a label such as lab_worker_0 ends with a name's first label, such as worker-0.
func endsWithName(label, name string) bool {
	dashed := "-" + strings.ReplaceAll(strings.ToLower(ShortName(label)), "_", "-")
	return strings.HasSuffix(dashed, "-"+ShortName(name))
}

// rejectedNames leaves out the names that nodevouch derived, which nobody has asked for.
func rejectedNames(h *Host, claims []*weighedName) (rejected []Rejection) {
	for _, w := range claims {
		if w.whyRejected() != "" && w.rank != rankDerived && !h.hasName(w.name) {
			rejected = append(rejected, Rejection{Value: w.name, Origin: w.origin, Why: w.whyRejected()})
		}
	}
	return rejected
}

func sortRejections(all []Rejection) []Rejection {
	slices.SortFunc(all, func(a, b Rejection) int {
		return cmp.Or(cmp.Compare(a.Value, b.Value), cmp.Compare(a.Origin, b.Origin), cmp.Compare(a.Why, b.Why))
	})
	return slices.Compact(all)
}
