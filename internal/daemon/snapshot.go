package daemon

import (
	"crypto/sha256"
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"time"

	"github.com/samber/lo"

	"github.com/nodevouch/nodevouch/hypervisor/inventory"
	"github.com/nodevouch/nodevouch/internal/snapshot"
)

// leastSkew is within what the API server's time is known.
const leastSkew = 2 * time.Second

// viewer turns observations into snapshots. No verdict rests on what it remembers.
type viewer struct {
	tracker snapshot.Tracker
	// identity and networks were the cluster's when it was last there.
	identity string
	networks []string
	used     bool
}

func (v *viewer) snapshot(o observation, csrs []snapshot.CSR, problems []string) snapshot.Snapshot {
	inv := o.inventory
	if o.session == nil {
		inv = v.listing(o)
		problems = lo.Union(problems, inv.Problems())
	} else {
		v.follow(o)
	}
	slices.SortFunc(csrs, func(a, b snapshot.CSR) int { return strings.Compare(a.Name, b.Name) })
	s := snapshot.New(inv, csrs, problems)
	s.Time = time.Now().UTC().Truncate(time.Millisecond)
	if o.hasCluster() {
		s.Cluster = o.session.URL()
		s.ClusterID = fmt.Sprintf("%.8x", sha256.Sum256([]byte(o.session.Identity())))
		s.ReadsApprovals, s.Service = o.options.ReadsStoredEntries, o.options.Service
		s.Nodes = o.describeNodes()
		s.Decided = o.decided(csrs)
	}
	objects := o.describeObjects()
	for i, h := range inv.Hosts() {
		s.Hosts[i].Objects = objects[h]
		s.Hosts[i].NoLeases = !o.hasLeasesFor(h)
	}
	v.tracker.Annotate(&s)
	v.used = true
	return s
}

// follow forgets a cluster that was replaced.
func (v *viewer) follow(o observation) {
	if v.identity != "" && v.identity != o.session.Identity() {
		*v = viewer{}
	}
	v.identity = o.session.Identity()
	v.networks, _ = o.inventory.Networks()
}

// hasLeasesFor reports whether any source has the leases of the host's LAN.
func (o observation) hasLeasesFor(h *inventory.Host) bool {
	serves := func(n inventory.Network) bool {
		return n.DHCP && (h.Domain == "" || lo.Some(h.Networks, []string{n.Name, n.Bridge}))
	}
	return slices.ContainsFunc(o.records, func(r inventory.Records) bool {
		return r.Kind == inventory.LeaseFile || slices.ContainsFunc(r.Networks, serves)
	})
}

// listing shows the hosts while the cluster is away: those on its network if that
// can be told, and else all.
func (v *viewer) listing(o observation) *inventory.Inventory {
	opts, api := o.options, inventory.Cluster{APIName: o.server}
	if addr, err := netip.ParseAddr(o.server); err == nil {
		api.APIAddrs = []netip.Addr{addr.Unmap()}
	}
	join := func() *inventory.Inventory { return inventory.Join(o.allRecords(), opts, api, time.Now()) }
	guess := join()
	if networks, _ := guess.Networks(); len(networks)+len(opts.Networks) > 0 {
		return guess
	}
	if len(v.networks) > 0 {
		opts.Networks = v.networks
		if guess := join(); len(guess.Problems()) == len(guess.Unread()) {
			return guess
		}
	}
	opts.Networks, opts.EveryNetwork = nil, true
	return join()
}

// local moves a time of the API server's to our own clock.
func (o observation) local(t time.Time) time.Time {
	skew := o.nodes.At.Sub(o.evidence.Now).Truncate(time.Second)
	if t.IsZero() || o.evidence.Now.IsZero() || skew.Abs() <= leastSkew {
		return t.UTC()
	}
	return t.Add(skew).UTC()
}
