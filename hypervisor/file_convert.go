package hypervisor

import (
	"net/netip"
	"slices"
	"time"

	"github.com/nodevouch/nodevouch/hypervisor/dhcp"
)

func convertFile(path string, file dhcp.File) Network {
	n := Network{Name: path, Active: true, DNSDomain: file.DNSDomain, Leases: make([]Lease, len(file.Leases))}
	for i, l := range file.Leases {
		n.Leases[i] = Lease(l)
	}
	for _, r := range file.Reservations {
		entry := Reservation{DUID: r.DUID, Name: r.Name}
		if len(r.MACs) > 0 {
			entry.MAC, entry.OtherMACs = r.MACs[0], r.MACs[1:]
		}
		if len(r.Addrs) == 0 {
			n.Reservations = append(n.Reservations, entry)
		}
		for _, entry.Addr = range r.Addrs {
			n.Reservations = append(n.Reservations, entry)
		}
	}
	for _, name := range file.Names {
		n.DNS = append(n.DNS, DNSEntry(name))
	}
	return n
}

// lacks reports whether something in before is gone from after. A lease that
// has expired, moved or passed to another client is not missed.
func lacks(after, before Network, now time.Time) bool {
	type record struct {
		id, name string
		addr     netip.Addr
		is4      bool
	}
	client := func(l Lease) record { return record{id: l.MAC + "/" + l.DUID, is4: l.Addr.Is4()} }
	has := map[record]bool{}
	for _, l := range after.Leases {
		has[client(l)], has[record{addr: l.Addr}] = true, true
	}
	for _, r := range after.Reservations {
		has[record{id: r.MAC + "/" + r.DUID, name: r.Name, addr: r.Addr}] = true
	}
	for _, e := range after.DNS {
		has[record{name: e.Name, addr: e.Addr}] = true
	}
	return slices.ContainsFunc(before.Leases, func(l Lease) bool { return l.holdsAt(now) && !has[client(l)] && !has[record{addr: l.Addr}] }) ||
		slices.ContainsFunc(before.Reservations, func(r Reservation) bool { return !has[record{id: r.MAC + "/" + r.DUID, name: r.Name, addr: r.Addr}] }) ||
		slices.ContainsFunc(before.DNS, func(e DNSEntry) bool { return !has[record{name: e.Name, addr: e.Addr}] })
}
