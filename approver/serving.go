package approver

import (
	"fmt"
	"net/netip"
	"slices"

	"github.com/nodevouch/nodevouch/hypervisor/inventory"
)

// checkNames allows the node's own name and those that the administrator gave
// its host. Otherwise a node could collect names by changing its DHCP request.
func (t *trial) checkNames() *Verdict {
	for _, san := range t.names {
		canonical := inventory.CanonicalName(san)
		if name, ok := t.host.Name(canonical); ok && (name.Origin.Administrator() || t.isOwnName(canonical)) {
			continue
		}
		found := fmt.Sprintf("the name %q is neither node %s's own nor one that the administrator gave %s", san, t.node, t.host)
		const inKubelet = "correct the host name or addresses that the kubelet reports"
		switch owners := t.Inventory.Lookup(inventory.ShortName(canonical), true); {
		case canonical == "":
			return pending(ForeignName, found, inKubelet)
		case len(owners) > 0 && !slices.Contains(owners, t.host):
			return pending(ForeignName, fmt.Sprintf("%s: %s goes by it", found, owners[0]), inKubelet)
		}
		return pending(ForeignName, found, adviseOnName(t.host, canonical))
	}
	return nil
}

func (t *trial) checkAddresses() *Verdict {
	for _, addr := range t.addrs {
		floating, _ := t.Inventory.Floating(addr)
		switch {
		case floating.Egress && floating.Node != t.node:
			return pending(ForeignAddress, fmt.Sprintf("the address %s is %s", addr, floating.Use),
				"it passes once it is assigned to node "+t.node+" and is nothing else's")
		case t.Inventory.FloatingErr() != nil && !t.host.WasGiven(addr):
			return stale(t.Inventory.FloatingErr().Error())
		case floating.Egress || t.host.Holds(addr):
			continue
		}
		if unread := t.Inventory.Unread(); len(unread) > 0 {
			return stale(unread[0])
		}
		use, byMachine := t.Inventory.OtherUse(addr, t.host)
		found := fmt.Sprintf("the address %s does not belong to %s: it is %s", addr, t.host, use)
		state := flag("--host", fmt.Sprintf("%s=%s,%s", t.host.ID(), t.node, addr))
		switch {
		case byMachine:
			return pending(ForeignAddress, found, "end that clash, or correct the addresses that the kubelet reports")
		case use != "":
			return pending(ForeignAddress, found, "if it is that host's own all the same, add "+state)
		case !slices.ContainsFunc(t.AllowAddresses, func(p netip.Prefix) bool { return p.Contains(addr) }):
			return pending(ForeignAddress, fmt.Sprintf("the address %s is not leased to %s or reserved for it", addr, t.host),
				t.awaitLease()+" or, if the address is static, add "+state)
		}
	}
	return nil
}

// originOf says why an address that passed may be in the certificate.
func (t *trial) originOf(addr netip.Addr) string {
	for _, a := range slices.Concat(t.host.Addresses, t.host.Replaced) {
		if a.Addr == addr {
			return a.Origin.Phrase()
		}
	}
	if floating, _ := t.Inventory.Floating(addr); floating.Egress {
		return "its node's egress IPs"
	}
	return "--allow-address"
}
