package snapshot

import (
	"net/netip"
	"strings"
	"time"

	"github.com/nodevouch/nodevouch/hypervisor/inventory"
)

// ListHosts joins an inventory to show while there is no connection to the cluster, so no verdict may rest on it.
// It has the hosts on the cluster's network. If that is gone or cannot be told, it has no domain, since they may all
// be another lab's. Only if nothing at all is known of the cluster does it have all hosts.
// server is the API server's name or address, addr is where that led if it is known, and lastNetworks
// comes from [Timeline.Networks].
func ListHosts(records []inventory.Records, opts inventory.Options, server string, addr netip.Addr,
	lastNetworks []string, now time.Time,
) *inventory.Inventory {
	cluster := inventory.Cluster{APIName: server}
	if written, err := netip.ParseAddr(server); err == nil {
		addr = written.Unmap()
	}
	if addr.IsValid() {
		cluster.APIAddrs = []netip.Addr{addr}
	}
	inv := inventory.Join(records, opts, cluster, now)
	if networks, _ := inv.Networks(); len(networks) > 0 || len(opts.Networks) > 0 {
		return inv
	}
	switch named := networksOfName(records, server); {
	case len(lastNetworks) > 0:
		opts.Networks = lastNetworks
	case len(named) == 1:
		opts.Networks = named
	case server == "":
		opts.EveryNetwork = true
	default:
		return inv
	}
	return inventory.Join(records, opts, cluster, now)
}

// networksOfName returns the libvirt networks in whose DNS domain a name stands, as api.lab.test does in lab.test.
func networksOfName(records []inventory.Records, name string) (networks []string) {
	_, domain, _ := strings.Cut(name, ".")
	for _, source := range records {
		for _, n := range source.Networks {
			if source.Kind == inventory.Hypervisor && domain != "" && strings.EqualFold(n.DNSDomain, domain) {
				networks = append(networks, n.Name)
			}
		}
	}
	return networks
}
