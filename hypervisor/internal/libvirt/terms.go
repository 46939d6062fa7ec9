package libvirt

import (
	"cmp"
	"net/netip"
	"time"

	"libvirt.org/go/libvirtxml"

	"github.com/nodevouch/nodevouch/hypervisor/inventory"
)

// terms are the lengths of a network's leases, where its XML states them. libvirt
// gives only a lease's end, so they show when it was taken.
type terms struct {
	// ranges is by whether the family is IPv4.
	ranges   map[bool]time.Duration
	reserved map[netip.Addr]time.Duration
}

func termsOf(doc libvirtxml.Network) terms {
	t := terms{map[bool]time.Duration{}, map[netip.Addr]time.Duration{}}
	length := func(lease *libvirtxml.NetworkDHCPLease) time.Duration {
		if lease == nil {
			return 0
		}
		unit := map[string]time.Duration{"seconds": time.Second, "hours": time.Hour}[lease.Unit]
		return time.Duration(lease.Expiry) * cmp.Or(unit, time.Minute)
	}
	for _, ip := range doc.IPs {
		if ip.DHCP == nil {
			continue
		}
		for _, r := range ip.DHCP.Ranges {
			t.ranges[parseAddr(r.Start).Is4()] = length(r.Lease)
		}
		for _, h := range ip.DHCP.Hosts {
			t.reserved[parseAddr(h.IP)] = length(h.Lease)
		}
	}
	return t
}

// renewal returns when a lease was last granted, or zero if that cannot be told.
func (t terms) renewal(l inventory.Lease, now time.Time) time.Time {
	// These are dnsmasq's defaults. Older versions give IPv6 an hour too.
	usual := time.Hour
	if l.Addr.Is6() && l.Expiry.Sub(now) > usual {
		usual = 24 * time.Hour
	}
	renewed := l.Expiry.Add(-cmp.Or(t.reserved[l.Addr], t.ranges[l.Addr.Is4()], usual))
	if l.Expiry.IsZero() || renewed.After(now.Add(time.Minute)) {
		return time.Time{}
	}
	return renewed
}
