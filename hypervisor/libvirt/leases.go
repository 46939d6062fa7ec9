package libvirt

import (
	"net/netip"
	"path/filepath"
	"slices"
	"time"

	"github.com/samber/lo"

	"github.com/nodevouch/nodevouch/hypervisor/dhcp"
	"github.com/nodevouch/nodevouch/hypervisor/files"
	"github.com/nodevouch/nodevouch/hypervisor/inventory"
)

const (
	// leaseDir is where libvirt on this machine keeps the leases, in a file for each bridge.
	leaseDir = "/var/lib/libvirt/dnsmasq"
	// manyLeases take libvirt long enough to be worth sparing it the question.
	manyLeases = 100
	// leasesAge is when they are asked for again, even if their file has not changed.
	leasesAge = time.Minute
)

// Watched returns a pattern for the files that change with the leases, if they are on this machine.
func Watched(l *Libvirt) []string { return lo.Compact([]string{l.leaseFile("*")}) }

// leaseFile is empty for a remote daemon.
func (l *Libvirt) leaseFile(bridge string) string {
	if l.endpoint.sockets == nil {
		return ""
	}
	return filepath.Join(leaseDir, bridge+".status")
}

// leaseCache keeps a network's leases while the file from which libvirt answers is unchanged.
type leaseCache struct {
	last []inventory.Lease
	// stamp is that of the file which gave them, until they are asked for again.
	stamp files.Stamp
	until time.Time
}

func (c *leaseCache) get(path string, ask func() ([]inventory.Lease, error)) ([]inventory.Lease, error) {
	stamp := files.StampOf(path)
	if stamp == c.stamp && time.Now().Before(c.until) {
		return c.last, nil
	}
	settled := stamp.IsSettled()
	c.until = time.Time{}
	leases, err := ask()
	if err != nil {
		return nil, err
	}
	if !slices.Equal(leases, c.last) {
		c.last = leases
	}
	if settled && len(leases) >= manyLeases && holdsAll(path, leases) {
		c.stamp, c.until = stamp, time.Now().Add(leasesAge)
	}
	return c.last, nil
}

// holdsAll shows that a file is this daemon's. One in a container has its own at the same path.
func holdsAll(path string, leases []inventory.Lease) bool {
	type key struct {
		mac    string
		addr   netip.Addr
		expiry int64
	}
	read, _ := dhcp.ReadLeases(path)
	return lo.Every(
		lo.Map(read.Leases, func(l dhcp.Lease, _ int) key { return key{l.MAC, l.Addr, l.Expiry.Unix()} }),
		lo.Map(leases, func(l inventory.Lease, _ int) key { return key{l.MAC, l.Addr, l.Expiry.Unix()} }))
}
