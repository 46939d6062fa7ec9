package inventory

import (
	"slices"
	"time"
)

// Join works out which hosts are in scope, and which names, addresses and Nodes are theirs
// at the time now. The order of the records only decides which DNS name a host lists first.
//
// Each phase returns a value that the later ones read. The last one weighs each
// claim by the two functions of rule 1, addressTaken and nameTaken.
func Join(records []Records, opts Options, cluster Cluster, now time.Time) *Inventory {
	l := findLab(records, opts, cluster, now)
	claims := collectClaims(l)
	matches := matchNodes(l, claims)

	inv := &Inventory{lab: l, claims: claims, matches: matches, joined: now}
	inv.floating = inv.findFloating()
	for _, h := range l.hosts.all {
		h.Nodes, h.ownNodes, h.Node = matches.related[h], matches.own[h], matches.current(h)
	}
	inv.settleAddresses()
	inv.settleNames()
	inv.excludeOtherClustersNodes()
	inv.unjoined, inv.unjoinedProblem = inv.findUnjoined()
	inv.problems = slices.Concat(l.problems, claims.problems, inv.missingLeases(), inv.missingWire())
	return inv
}

// lab is all that is known before any claim is weighed.
type lab struct {
	opts    Options
	cluster clusterFacts
	src     sources
	entries manualEntries
	scope   scope
	hosts   hostSet
	// noGuestNames is why no name counts that a guest chose, or empty.
	noGuestNames string
	problems     []Problem
}

func findLab(records []Records, opts Options, cluster Cluster, now time.Time) *lab {
	l := &lab{opts: opts}
	l.src = readSources(records, opts.EveryNetwork, now)
	l.cluster = indexCluster(cluster, l.src)
	l.entries = readManualEntries(opts, l.src)
	l.scope = chooseScope(l.src, opts, l.cluster)
	l.hosts = findHosts(l.src, l.scope, l.entries.usable, opts, cluster)
	l.problems = slices.Concat(l.src.problems, l.entries.problems, l.scope.problems, l.hosts.problems)
	l.noGuestNames = whyNoGuestNames(opts, l.src, l.problems)
	return l
}

func whyNoGuestNames(opts Options, src sources, problems []Problem) string {
	switch {
	case opts.RequireReservation:
		return "--require-reservation ignores names that guests chose"
	case slices.ContainsFunc(problems, func(p Problem) bool { return p.Kind == Unread }):
		return "no guest's name counts while a source does not answer"
	case src.partlyUnread:
		return src.reservationsUnread
	}
	return ""
}
