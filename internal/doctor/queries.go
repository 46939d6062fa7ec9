package doctor

import (
	"fmt"
	"maps"
	"slices"

	"github.com/nodevouch/nodevouch/hypervisor/inventory"
)

// maxFactsListed is how many of the facts that were found by asking a check lists.
const maxFactsListed = 5

func checkResolver(f Facts) []Check {
	domains := f.Inventory.DNSDomains()
	switch {
	case !f.Resolver:
		return ok("--dns-server none turns lookups off").asList()
	case len(domains) == 0:
		return ok("no name is looked up, since the lab has no DNS domain; --dns-domain gives it one").asList()
	}
	for _, q := range slices.SortedFunc(maps.Keys(f.QueryStatuses), inventory.Query.Compare) {
		if status := f.QueryStatuses[q]; status.Failed && q.Kind != inventory.WhoAnswers {
			return warning("%s, so a node that only DNS names will wait", status.None).
				fix("mend it, or name the lab's own with --dns-server ADDRESS").asList()
		}
	}
	var facts []string
	for _, h := range f.Inventory.Hosts() {
		at := slices.IndexFunc(h.Names, func(n inventory.Name) bool { return n.Origin == inventory.FromResolver })
		if at >= 0 {
			facts = append(facts, fmt.Sprintf("%s is %s", h, h.Names[at].Name))
		}
	}
	return ok("node names are looked up in %s%s", list(domains), listFacts("the resolver says that", facts)).asList()
}

func checkWire(f Facts) []Check {
	if err := f.Inventory.OwnAddressesErr(); err != nil {
		return fault("this machine's addresses are not known, so only an address that you gave passes: %v", err).
			fix("let nodevouch use netlink, in the sandbox or the security policy that it runs under").asList()
	}
	var found []Check
	var facts []string
	for _, p := range problemsOfKind(f, inventory.NoWire) {
		found = append(found, warning("%v", p).withFixOf(p))
	}
	for _, h := range f.Inventory.Hosts() {
		// A clone and a stopped network have checks of their own.
		if p, _ := f.Inventory.NetworkProblem(h); p.Kind == inventory.Unplugged {
			found = append(found, fault("%v", p).fix("plug it in again:").command(p.Command))
		}
		for _, a := range h.Addresses {
			if a.Origin == inventory.FromWire || a.Origin == inventory.FromSLAAC {
				facts = append(facts, fmt.Sprintf("%s has %s from %s", h, a.Addr, a.Origin.Phrase()))
			}
		}
	}
	state := "guests can be asked for their static addresses"
	switch {
	case !f.Probe:
		state = "--probe=false sends nothing to guests"
	case !f.Inventory.HasWire():
		state = "no guest can be asked for a static address, since this machine has no address on a bridge of theirs"
	}
	return orElse(found, ok("%s%s", state, listFacts("so far,", facts)))
}

func listFacts(lead string, facts []string) string {
	if len(facts) == 0 {
		return ""
	}
	if len(facts) > maxFactsListed {
		facts = append(facts[:maxFactsListed], fmt.Sprintf("%d more", len(facts)-maxFactsListed))
	}
	return "; " + lead + " " + list(facts)
}
