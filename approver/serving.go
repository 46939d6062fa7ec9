package approver

import (
	"cmp"
	"fmt"
	"net/netip"
	"slices"

	"github.com/nodevouch/nodevouch/hypervisor/inventory"
)

const (
	inKubelet = "correct the host name or addresses that the kubelet reports"
	endClash  = "end that clash, or correct the addresses that the kubelet reports"
)

// checkNames allows the node's own name and those that the administrator gave
// its host. Otherwise a node could collect names by changing its DHCP request.
func (t *trial) checkNames() *Verdict {
	for _, san := range t.names {
		canonical := inventory.CanonicalName(san)
		if name, ok := t.host.Name(canonical); ok && (name.Origin.IsGiven() || t.isOwnName(canonical)) {
			continue
		}
		const format = "the name %q is neither node %s's own nor one that the administrator gave %s"
		found := fmt.Sprintf(format, san, t.node, t.host)
		switch owners := t.ownersOf(canonical); {
		case canonical == "" || inventory.IsClusterName(canonical):
			return pending(ForeignName, found, inKubelet)
		case len(owners) > 0 && !slices.Contains(owners, t.host):
			return pending(ForeignName, fmt.Sprintf("%s: %s goes by it", found, owners[0]), inKubelet)
		}
		return pending(ForeignName, found, t.adviseOnName(t.host, canonical))
	}
	return nil
}

// ownersOf returns the hosts that have a name, or else its first label.
func (t *trial) ownersOf(name string) []*inventory.Host {
	if owners := t.Inventory.Lookup(name, true); len(owners) > 0 {
		return owners
	}
	return t.Inventory.Lookup(inventory.ShortName(name), true)
}

func (t *trial) checkAddresses() *Verdict {
	for _, addr := range t.addrs {
		if v := t.checkAddress(addr); v != nil {
			return v
		}
	}
	// Only a request that lacks nothing else is worth a watch.
	for _, addr := range t.addrs {
		for _, node := range t.rivalsAt(addr) {
			if v := t.checkRival(addr, node); v != nil {
				return v
			}
		}
	}
	return nil
}

func (t *trial) checkAddress(addr netip.Addr) *Verdict {
	floating, _ := t.Inventory.Floating(addr)
	switch {
	case floating.Egress && floating.Node != t.node:
		return pending(ForeignAddress, fmt.Sprintf("the address %s is %s", addr, floating.Use),
			"it passes once it is assigned to node "+t.node+" and is nothing else's")
	case t.Inventory.FloatingErr() != nil && !t.host.WasGiven(addr):
		return stale(t.Inventory.FloatingErr().Error())
	case floating.Egress || t.host.Holds(addr):
		return nil
	}
	if unread := t.Inventory.Unread(); len(unread) > 0 {
		return stale(unread[0])
	}
	use, byMachine := t.Inventory.OtherUse(addr, t.host)
	found := fmt.Sprintf("the address %s does not belong to %s: it is %s", addr, t.host, use)
	switch {
	case byMachine:
		fix := cmp.Or(t.adviseOnLeftOver(t.Inventory.OtherNodesAt(addr, t.host)), endClash)
		return cmp.Or(t.hindered(ForeignAddress, found, t.host), pending(ForeignAddress, found, fix))
	case use != "":
		return pending(ForeignAddress, found,
			"if it is that host's own all the same, "+t.Inventory.HowToAddEntry(t.host, t.node, addr))
	case !t.isAllowed(addr):
		found = fmt.Sprintf("the address %s is not leased to %s or reserved for it", addr, t.host)
		return t.lacksAddress(ForeignAddress, found, addr)
	}
	return nil
}

func (t *trial) isAllowed(addr netip.Addr) bool {
	return slices.ContainsFunc(t.AllowAddresses, func(p netip.Prefix) bool { return p.Contains(addr) })
}

// rivalsAt returns the other Nodes that must be silent before a guest's word wins
// an address. An egress IP's last holder may still report it.
func (t *trial) rivalsAt(addr netip.Addr) []string {
	if floating, _ := t.Inventory.Floating(addr); floating.Egress || t.host.WasGiven(addr) {
		return nil
	}
	var rivals []string
	for _, node := range t.Inventory.NodesAt(addr) {
		if node.Name != t.node {
			rivals = append(rivals, node.Name)
		}
	}
	return rivals
}

func (t *trial) checkRival(addr netip.Addr, node string) *Verdict {
	found := fmt.Sprintf("the address %s is reported by Node %s, which ", addr, node)
	switch v := t.checkHeartbeats(); {
	case v != nil:
		return v
	case t.Alive(node):
		return pending(ForeignAddress, found+"is alive", endClash)
	case isWired(t.host, addr) && !t.isOwnName(node):
		return pending(ForeignAddress, found+"is silent", "if it is left over, run: kubectl delete node "+node)
	case t.Unwatched[node]:
		v = pending(ForeignAddress, found+t.describeWatch(node), "it passes by itself if that node stays silent")
		v.Watching = true
		return v
	}
	return nil
}

// originOf says why an address that passed may be in the certificate.
func (t *trial) originOf(addr netip.Addr) string {
	if a, held := t.host.Address(addr); held {
		return a.Origin.Phrase()
	}
	if floating, _ := t.Inventory.Floating(addr); floating.Egress {
		return "its node's egress IPs"
	}
	return "--allow-address"
}
