package metal3

import (
	"slices"

	"github.com/nodevouch/nodevouch/hypervisor/inventory"
)

// nameInUse returns the name of the host's Node, or else of a CSR that passes, or "".
// Of two CSRs it prefers one whose name the object has, so that they do not take turns.
func (t *target) nameInUse() string {
	if t.host.Node != nil {
		name, _ := t.host.Name(t.host.Node.Name)
		return name.Name
	}
	var found string
	for _, n := range t.host.Names {
		if !t.vouched[n.Name] || isAlias(t.host, n) {
			continue
		}
		if slices.ContainsFunc(t.had, func(e MachineAddress) bool { return isName(e) && e.Address == n.Name }) {
			return n.Name
		}
		if found == "" {
			found = n.Name
		}
	}
	return found
}

// isAlias reports whether DNS gives a name to a host that has a better one, as etcd-0 is beside master-0.
// A domain's name is no better, since a guest need not go by it.
func isAlias(host *inventory.Host, name inventory.Name) bool {
	if !isFromDNS(name) {
		return false
	}
	best := slices.IndexFunc(host.Names, func(n inventory.Name) bool {
		return isFromDNS(n) || n.IsGiven() && n.Origin != inventory.FromDomain
	})
	return inventory.ShortName(host.Names[best].Name) != inventory.ShortName(name.Name)
}

func isFromDNS(n inventory.Name) bool {
	return n.Origin == inventory.FromDNS || n.Origin == inventory.FromResolver
}

// nameToAdd returns the name for an object, or "". The cluster's approver takes the first Machine
// with a CSR's name, so no second one gets that before the Node exists.
func (t *target) nameToAdd(isBlank bool) string {
	name := t.name
	if name == "" && isBlank {
		name = t.expectedName()
	}
	_, taken := t.otherThan(t.ref, t.namers[name])
	if taken && t.host.Node == nil {
		return ""
	}
	return name
}

// expectedName returns the host's first given name. It is empty once any Node may be the host,
// since even a Node whose name does not count shows that the kubelet uses another.
func (t *target) expectedName() string {
	if t.host.State == inventory.Off || len(t.host.Nodes) > 0 {
		return ""
	}
	for _, n := range t.host.Names {
		if n.IsGiven() && !isAlias(t.host, n) {
			return n.Name
		}
	}
	return ""
}

// hadName reports whether someone else gave the object a name, in any DNS domain.
func (t *target) hadName(name string) bool {
	return slices.ContainsFunc(t.had, func(e MachineAddress) bool {
		isSame := inventory.ShortName(inventory.CanonicalName(e.Address)) == inventory.ShortName(name)
		return isName(e) && isSame && !t.isOurs(e)
	})
}

// removesName reports whether a name is to go from the object, and notes why. Someone else's
// name goes only if isOnlyPlace is set: the object has no room for the Node's name beside it.
func (t *target) removesName(entry MachineAddress, isOnlyPlace bool) bool {
	name := entry.Address
	switch {
	case name == "", name == t.name:
		return false
	case t.isOurs(entry):
		return t.removes(name, t.whyOurNameGoes(name))
	case !isOnlyPlace, t.name == "", !t.hasLiveNode(), t.liveNodeHasName(name):
		return false
	case t.host.Relation(name) != inventory.IsNot:
		// A Node that is this host, or may be, still goes by that name.
		return false
	}
	// Inspection records localhost for a host that had no name, so that needs no more than a blank does.
	isUnnamed := inventory.ShortName(name) == "localhost"
	return (isUnnamed || t.nodeOutranksOthers()) && t.removes(name, "the Node is named "+t.name)
}

// liveNodeHasName reports whether a live Node that is this host, or may be, still goes by a name.
// A second Node can report the same UUID, and must not push the first one's name out.
func (t *target) liveNodeHasName(name string) bool {
	node, exists := t.Inventory.Node(inventory.CanonicalName(name))
	return exists && node.Alive && t.mayRunHere(node.Name)
}

// whyOurNameGoes is for a name that nodevouch wrote. The cluster's own approver passes a CSR
// on that name alone, so it must not outlast its evidence.
func (t *target) whyOurNameGoes(name string) string {
	if node := t.host.Node; node != nil && node.Name != name && t.host.State != inventory.Off {
		return "the Node is named " + node.Name
	}
	if t.name != "" {
		return "the kubelet asks for " + t.name
	}
	if t.mayRunHere(name) {
		return ""
	}
	evidence, stands := t.host.Name(name)
	switch {
	case !stands:
		return t.whyNameHasLapsed(name)
	case isAlias(t.host, evidence):
		return "it is only an alias of " + t.host.String()
	}
	return ""
}

// whyNameHasLapsed is empty if a source has failed that could still give the host that name.
func (t *target) whyNameHasLapsed(name string) string {
	queries := t.Inventory.QueriesForUnknownName(name)
	_, lookupFailed := t.Inventory.FailedQuery(queries, t.QueryStatuses)
	wireFailed := slices.ContainsFunc(queries, func(q inventory.Query) bool {
		return q.Kind == inventory.WhoAnswers && t.QueryStatuses[q].Failed
	})
	if t.hasUnreadSource || lookupFailed || wireFailed {
		return ""
	}
	t.queries = append(t.queries, queries...)
	return "nothing gives it to " + t.host.String() + " any more"
}
