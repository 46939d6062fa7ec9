package snapshot

import (
	"net/netip"
	"time"

	"github.com/nodevouch/nodevouch/hypervisor/inventory"
)

// ListHosts joins an inventory to show while there is no connection to the cluster. It has the hosts
// on the cluster's network if that can be told, and otherwise all hosts, so no verdict may rest on it.
// server is the API server's name or address, and lastNetworks comes from [Timeline.Networks].
func ListHosts(records []inventory.Records, opts inventory.Options, server string, lastNetworks []string,
	now time.Time,
) *inventory.Inventory {
	cluster := inventory.Cluster{APIName: server}
	if addr, err := netip.ParseAddr(server); err == nil {
		cluster.APIAddrs = []netip.Addr{addr.Unmap()}
	}
	inv := inventory.Join(records, opts, cluster, now)
	if networks, _ := inv.Networks(); len(networks) > 0 || len(opts.Networks) > 0 {
		return inv
	}
	if len(lastNetworks) > 0 {
		opts.Networks = lastNetworks
		inv = inventory.Join(records, opts, cluster, now)
		if stillExist := len(inv.Problems()) == len(inv.Unread()); stillExist {
			return inv
		}
	}
	opts.Networks, opts.EveryNetwork = nil, true
	return inventory.Join(records, opts, cluster, now)
}
