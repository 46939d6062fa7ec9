package approver

import (
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"github.com/nodevouch/nodevouch/hypervisor/inventory"
)

// This file finds the host that has a node's name, or says why there is none.

// findHost sets r.host to the one host that has the node's name.
func (r *review) findHost() *Verdict {
	hosts, unread := r.Inventory.Lookup(r.node, true), r.Inventory.Unread()
	isOneRunning := len(hosts) == 1 && hosts[0].State != inventory.Off
	switch {
	case len(hosts) == 1 && hosts[0].Unread != "":
		return stale(hosts[0].Unread)
	case len(unread) > 0 && !isOneRunning:
		// The right host may be among what could not be read.
		return stale(unread[0])
	case !isOneRunning && r.claimantOfNodesName() != nil:
		// It cannot pass, and the later checks say best what is in its way.
		r.host = r.claimantOfNodesName()
		return nil
	case len(hosts) == 0:
		return r.unknownHost()
	case len(hosts) > 1:
		return r.ambiguousName(hosts)
	}
	r.host = hosts[0]
	return r.checkClaimedName()
}

// claimantOfNodesName returns a running host that would have the name if another machine's Node did not, or nil.
func (r *review) claimantOfNodesName() *inventory.Host {
	hosts := r.Inventory.Lookup(r.node, false)
	if len(hosts) != 1 || hosts[0].State == inventory.Off {
		return nil
	}
	if _, has := hosts[0].Name(r.node); has {
		return nil
	}
	return hosts[0]
}

// checkClaimedName has the conditions on a name that the administrator did not give.
func (r *review) checkClaimedName() *Verdict {
	name, _ := r.host.Name(r.node)
	addr, err := netip.ParseAddr(r.node)
	isAddress := err == nil
	if v := r.checkServiceName(name); v != nil || name.IsGiven() {
		return v
	}
	if restsOnAddress := isAddress || name.Origin == inventory.FromResolver; restsOnAddress {
		if err := r.Inventory.TakenAddressesErr(); err != nil {
			return stale("the name leads to an address that may be the cluster's, and those cannot be read: " + err.Error())
		}
	}
	if taken, isTaken := r.Inventory.AddressTakenFromNode(addr, r.host, r.node); isAddress && isTaken {
		found := fmt.Sprintf("%s claims the address %s, but it is %s", r.host, addr, taken.Why)
		return pending(UnknownHost, found, r.adviseOnTakenAddress(addr, taken))
	}
	if name.Origin != inventory.FromNode {
		return nil
	}
	found := fmt.Sprintf("%s has the name %s only from its Node, which ", r.host, r.node)
	switch {
	case r.kind == Client && r.host.Domain == "":
		return pending(UnknownHost, found+"counts for a physical machine's serving CSRs alone",
			r.addEntry("if it is that node", r.host, r.node))
	case r.kind == Serving && !slices.ContainsFunc(r.host.Node.Addrs, r.host.Holds):
		return r.lacksAddress(UnknownHost, found+"reports none of its addresses", r.addrs...)
	}
	return nil
}

// checkServiceName holds up a claimed name that could be a Service's NAME.NAMESPACE, while those cannot be read.
func (r *review) checkServiceName(name inventory.Name) *Verdict {
	err := r.Inventory.ServicesErr()
	if err != nil && !name.IsGiven() && strings.Count(name.Name, ".") == 1 {
		return stale(err.Error())
	}
	return nil
}

func (r *review) checkPower() *Verdict {
	if r.host.State != inventory.Off {
		return nil
	}
	return pending(HostOff, fmt.Sprintf("%s has the name %s, but is not running", r.host, r.node), startHost(r.host))
}

func (r *review) ambiguousName(hosts []*inventory.Host) *Verdict {
	var names []string
	for _, h := range hosts {
		names = append(names, h.String())
	}
	found := strings.Join(names, " and ") + " have equal claims to the name " + inventory.ShortName(r.node)
	if p, has := r.networkProblem(hosts...); has {
		return pending(AmbiguousName, found+", and "+p.Found, fixOf(p))
	}
	return pending(AmbiguousName, found, r.adviseOnAmbiguousName(hosts))
}

// networkProblem returns what keeps the first of the hosts that has a problem from using its network.
func (r *review) networkProblem(hosts ...*inventory.Host) (inventory.Problem, bool) {
	for _, h := range hosts {
		if p, has := r.Inventory.NetworkProblem(h); has {
			return p, true
		}
	}
	return inventory.Problem{}, false
}

func (r *review) unknownHost() *Verdict {
	networks, _ := r.Inventory.Networks()
	found, label := "no host is named "+r.node, inventory.ShortName(r.node)
	if label == "localhost" {
		return pending(UnknownHost, "the guest calls itself "+r.node+", so nothing has given it a host name", giveHostName)
	}
	if problems := r.Inventory.Problems(); len(networks) == 0 && len(problems) > 0 {
		return pending(UnknownHost, found, advice{text: problems[0]})
	}
	if len(networks) > 0 {
		found = fmt.Sprintf("no host on network %s is named %s", strings.Join(networks, ", "), r.node)
	}

	dns := r.lookUpName()
	misses := r.Inventory.NearMisses(r.node)
	isTakenFromHost := len(misses) > 0 && misses[0].Taken.By != 0
	namesakes := r.Inventory.Lookup(label, true)
	switch {
	case len(namesakes) == 1 && !dns.resolves && !isTakenFromHost:
		found += fmt.Sprintf(", though %s is named %s", namesakes[0], label)
		return pending(UnknownHost, found, r.adviseOnName(namesakes[0], r.node))
	case inventory.IsClusterName(r.node):
		return pending(UnknownHost, found+", and that name is not for one host to have", renameGuest)
	case len(misses) > 0 && (!dns.resolves || misses[0].Host != nil):
		return pending(UnknownHost, found+": "+misses[0].Text, r.adviseOnNearMiss(misses[0]))
	}

	found += inBrackets(dns.found)
	fix := r.adviseOnUnclaimedName(dns)
	if p, has := r.Inventory.UnjoinedProblem(); has {
		// That domain need not be the one that asks.
		return pending(UnknownHost, found+", and "+p.Found, fixOf(p).orElse(fix))
	}
	return pending(UnknownHost, found, r.waitForLease(dns).or(fix))
}

// lookup is what DNS and the wire have to say of a name that no host has.
type lookup struct {
	// found says why they give it to no host, or is empty if they were not asked.
	found string
	// resolves is set if the resolver has an address for it, and failed if it could not be asked.
	resolves, failed bool
}

// lookUpName tells of the one of the name's full forms that says most.
func (r *review) lookUpName() (l lookup) {
	if addr, err := netip.ParseAddr(r.node); err == nil {
		return lookup{found: r.describeWire(nil, addr)}
	}
	for _, q := range r.Inventory.Lookups(r.node) {
		why := r.Inventory.WhyUnclaimed(q.Name)
		unowned := r.Inventory.Unowned(r.Inventory.PointedAt(q.Name))
		switch status, hasEnded := r.QueryStatuses[q]; {
		case why != "" && len(unowned) > 0:
			return lookup{found: why + ": " + r.describeWire(nil, unowned[0]), resolves: true}
		case why != "":
			return lookup{found: why, resolves: true}
		case !hasEnded:
			l.found = "the resolver is being asked"
		case l.found == "" || status.Failed:
			l.found, l.failed = status.None, status.Failed
		}
	}
	return l
}

func inBrackets(text string) string {
	if text == "" {
		return ""
	}
	return " (" + text + ")"
}
