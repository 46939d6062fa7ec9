package inventory_test

import (
	"fmt"
	"net/netip"
	"testing"
	"time"

	"github.com/nodevouch/nodevouch/hypervisor/inventory"
)

// BenchmarkJoinALargeLab has 10,000 leases in a file, and 500 hosts with a Node and a BareMetalHost.
func BenchmarkJoinALargeLab(b *testing.B) {
	now, addr := time.Now(), netip.MustParseAddr("198.18.0.0")
	var lan inventory.Network
	var cluster inventory.Cluster
	for i := range 10000 {
		addr = addr.Next()
		name, mac := fmt.Sprint("server-", i), fmt.Sprintf("02:00:00:00:%02x:%02x", i*7919%10000/256, i*7919%10000%256)
		expiry := now.Add(time.Hour + time.Duration(i*31%10000)*time.Second)
		lan.Leases = append(lan.Leases, inventory.Lease{MAC: mac, Addr: addr, Name: name, Expiry: expiry})
		if i < 500 {
			cluster.Nodes = append(cluster.Nodes, inventory.Node{Name: name, Addrs: []netip.Addr{addr}, Alive: true})
			cluster.BareMetalHosts = append(cluster.BareMetalHosts, inventory.BareMetalHost{MACs: []string{mac}, Node: name})
		}
	}
	records := []inventory.Records{{Kind: inventory.LeaseFile, Source: "leases", Networks: []inventory.Network{lan}}}
	b.ReportAllocs()
	for b.Loop() {
		if hosts := inventory.Join(records, inventory.Options{}, cluster, now).Hosts(); len(hosts) != 10000 {
			b.Fatalf("%d hosts", len(hosts))
		}
	}
}
