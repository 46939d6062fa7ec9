package snapshot

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/samber/lo"

	"github.com/nodevouch/nodevouch/approver"
	"github.com/nodevouch/nodevouch/hypervisor/inventory"
)

// This file is for client CSRs under a name that is no host's and no Node's. A host that seems not to
// have asked may have filed them, as when its lease still has the name of its image.

// issuedUnderUnknownNames returns the names of such CSRs that another approver has decided.
func (in Input) issuedUnderUnknownNames() (names []string) {
	for _, d := range lo.FromPtr(in.Cluster).Decided {
		_, isNode := in.Inventory.Node(d.Node)
		if d.Kind == string(approver.Client) && !isNode && len(in.Inventory.Lookup(d.Node, true)) == 0 {
			names = append(names, d.Node)
		}
	}
	return lo.Uniq(names)
}

// askedAs has those names by the host that they point to.
func (in Input) askedAs() map[*inventory.Host][]string {
	return lo.GroupBy(in.issuedUnderUnknownNames(), in.Inventory.LikelyHost)
}

// takenNames returns the names that a screen might offer to a host, and that rule 1 finds taken.
func (in Input) takenNames() []string {
	names := in.issuedUnderUnknownNames()
	for _, c := range in.CSRs {
		if c.Verdict.Reason == approver.UnknownHost {
			names = append(names, c.Request.Node())
		}
	}
	for _, h := range in.Inventory.Hosts() {
		for _, rejected := range keep(h.Rejected, func(r inventory.Rejection) bool { return !r.IsAddress() }) {
			names = append(names, inventory.CanonicalName(rejected.Value))
		}
	}
	slices.Sort(names)
	taken := keep(slices.Compact(lo.Compact(names)), func(name string) bool {
		_, isTaken := in.Inventory.NameTaken(name, nil)
		return isTaken
	})
	return lo.Ternary(len(taken) > 0, taken, nil)
}

// mayOffer reports whether advice may give a name to a host, by a manual entry that would outrank all else.
func (s Snapshot) mayOffer(name string) bool {
	if name == "" || inventory.IsClusterName(name) || inventory.IsDefaultName(name) {
		return false
	}
	isNodes := slices.ContainsFunc(s.Nodes, func(n Node) bool { return sameLabel(n.Name, name) })
	return !isNodes && !slices.Contains(s.TakenNames, name)
}

// unownedName is a name that is nobody's, and its client CSRs.
type unownedName struct {
	name string
	csrs []*kubeletCSR
	// mayOffer is asked late, since anyone can make up a great many names.
	mayOffer func(name string) bool
}

func (x index) findUnownedNames(s Snapshot) (unowned []unownedName) {
	isOwned := map[string]bool{"": true}
	for _, h := range s.Hosts {
		own, _ := h.NodeNames()
		for _, name := range own {
			isOwned[inventory.ShortName(name)] = true
		}
	}
	for _, name := range slices.Sorted(maps.Keys(x.csrs)) {
		csrs := keep(x.csrs[name], func(c *kubeletCSR) bool { return c.Kind == string(approver.Client) })
		if len(csrs) > 0 && x.nodes[name] == nil && !isOwned[inventory.ShortName(name)] {
			unowned = append(unowned, unownedName{name, csrs, s.mayOffer})
		}
	}
	return unowned
}

// mayHaveAskedAs returns the first few names under which the host may have asked since it started. A host that
// gets its name from the administrator can only have fallen back on its image's.
func (f hostFacts) mayHaveAskedAs() (names []unownedName) {
	const maxNamed = 3
	isNamed := f.host.hasGivenName() && inventory.Origin(f.host.NamesFrom[f.host.Name]) != inventory.FromDomain
	for _, unowned := range f.unownedNames {
		if len(names) == maxNamed {
			break
		}
		isRecent := slices.ContainsFunc(unowned.csrs, func(c *kubeletCSR) bool { return f.inThisBoot(c.Created) })
		if isRecent && (!isNamed || inventory.IsDefaultName(unowned.name)) {
			names = append(names, unowned)
		}
	}
	return names
}

// heldUpByName is for a host that no CSR matches, since it has no name or may have asked under another.
func (f hostFacts) heldUpByName(p Progress, candidates []unownedName) Progress {
	p.Lacks, p.Why = lacksName, "nodevouch knows no host name for it, so no CSR can match it"
	p.Advice = f.host.howToAddEntry(f.advice, "NAME").after("if it is to be a node, put its name for NAME and ")
	if len(candidates) == 0 {
		return p
	}
	if f.host.Name != "" {
		names := strings.Join(each(candidates, func(u unownedName) string { return u.name }), " or ")
		p.Why = fmt.Sprintf("it may have asked as %s, which no host is named, and not as %s", names, f.host.Name)
	}
	switch only := candidates[0]; {
	case len(candidates) > 1:
	case inventory.IsDefaultName(only.name):
		p.Advice = advise("if the CSR for " + only.name + " is its own, give the guest a host name, and restart it")
	case only.mayOffer(only.name):
		p.Advice = f.host.howToAddEntry(f.advice, only.name).after("if the CSR for " + only.name + " is its own, ")
	default:
		p.Advice = adviseCommand("if the CSR for "+only.name+" is its own, run:", "nodevouch explain "+ShellWord(only.name))
	}
	return p
}
