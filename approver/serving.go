package approver

import (
	"fmt"
	"net/netip"
	"slices"

	"github.com/nodevouch/nodevouch/hypervisor/inventory"
)

// checkNames allows the node's own name and those that the administrator gave
// its host. Otherwise a node could collect names by changing its DHCP request.
func (r *review) checkNames() *Verdict {
	for _, san := range r.names {
		if v := r.checkName(san); v != nil {
			return v
		}
	}
	return nil
}

func (r *review) checkName(san string) *Verdict {
	canonical := inventory.CanonicalName(san)
	name, has := r.host.Name(canonical)
	if has && (name.Origin.IsGiven() || r.isOwnName(canonical)) {
		return r.checkServiceName(name)
	}
	const format = "the name %q is neither node %s's own nor one that the administrator gave %s"
	found := fmt.Sprintf(format, san, r.node, r.host)
	if canonical == "" || inventory.IsClusterName(canonical) {
		return pending(ForeignName, found, correctKubelet)
	}
	if owners := r.ownersOf(canonical); len(owners) > 0 && !slices.Contains(owners, r.host) {
		return pending(ForeignName, fmt.Sprintf("%s: %s goes by it", found, owners[0]), correctKubelet)
	}
	if taken, isTaken := r.Inventory.NameTaken(canonical, r.host); isTaken {
		return pending(ForeignName, found+": "+taken.Why, correctKubelet)
	}
	return pending(ForeignName, found, r.adviseOnName(r.host, canonical))
}

// ownersOf returns the hosts that have a name, or else its first label.
func (r *review) ownersOf(name string) []*inventory.Host {
	if owners := r.Inventory.Lookup(name, true); len(owners) > 0 {
		return owners
	}
	return r.Inventory.Lookup(inventory.ShortName(name), true)
}

func (r *review) checkAddresses() *Verdict {
	for _, addr := range r.addrs {
		if v := r.checkAddress(addr); v != nil {
			return v
		}
	}
	return r.checkAllowedCount()
}

// checkAllowedCount keeps --allow-address from passing an address that DNS and the wire were not asked about.
func (r *review) checkAllowedCount() *Verdict {
	const most = inventory.MostUnheldAddresses
	allowed := slices.DeleteFunc(slices.Clone(r.addrs), func(addr netip.Addr) bool {
		return r.host.Holds(addr) || r.isOwnEgressIP(addr)
	})
	if len(allowed) <= most {
		return nil
	}
	found := fmt.Sprintf("the address %s is one of more than %d that only --allow-address gives it", allowed[most], most)
	return pending(ForeignAddress, found, correctKubelet)
}

func (r *review) checkAddress(addr netip.Addr) *Verdict {
	floating, _ := r.Inventory.Floating(addr)
	switch {
	case floating.Egress && floating.Node != r.node:
		return pending(ForeignAddress, fmt.Sprintf("the address %s is %s", addr, floating.Use), waitForEgress(r.node))
	case r.host.WasGiven(addr):
		return nil
	case r.Inventory.TakenAddressesErr() != nil:
		return stale(r.Inventory.TakenAddressesErr().Error())
	case floating.Egress:
		return nil
	}
	if unread := r.Inventory.Unread(); len(unread) > 0 && !r.host.Holds(addr) {
		return stale(unread[0])
	}
	if taken, isTaken := r.Inventory.AddressTakenFromNode(addr, r.host, r.node); isTaken {
		found := fmt.Sprintf("the address %s does not belong to %s: it is %s", addr, r.host, taken.Why)
		if p, has := r.networkProblem(r.host); has && taken.By == inventory.ByHost {
			return pending(ForeignAddress, found+", and "+p.Found, fixOf(p))
		}
		return pending(ForeignAddress, found, r.adviseOnTakenAddress(addr, taken))
	}
	if r.host.Holds(addr) || r.isAllowed(addr) {
		return nil
	}
	found := fmt.Sprintf("the address %s is not leased to %s or reserved for it", addr, r.host)
	return r.lacksAddress(ForeignAddress, found, addr)
}

func (r *review) isAllowed(addr netip.Addr) bool {
	return slices.ContainsFunc(r.AllowAddresses, func(p netip.Prefix) bool { return p.Contains(addr) })
}

func (r *review) isOwnEgressIP(addr netip.Addr) bool {
	floating, _ := r.Inventory.Floating(addr)
	return floating.Egress && floating.Node == r.node
}

// lacksAddress is the verdict where nothing gives the host the addresses.
func (r *review) lacksAddress(reason Reason, found string, addrs ...netip.Addr) *Verdict {
	if len(addrs) == 0 {
		return pending(reason, found, r.adviseOnAddresses(addrs))
	}
	found += inBrackets(r.describeWire(r.host, addrs[0]))
	if p, has := r.networkProblem(r.host); has {
		return pending(reason, found+", and "+p.Found, fixOf(p))
	}
	return pending(reason, found, r.adviseOnAddresses(addrs))
}
