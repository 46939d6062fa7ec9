package metal3

import (
	"fmt"
	"slices"
	"strings"

	"github.com/nodevouch/nodevouch/hypervisor/inventory"
)

// planNoWrite makes the plan for an object whose entries stay as they are.
func (t *target) planNoWrite(entries []MachineAddress, held *inventory.Problem) Plan {
	if plan, found := t.clash(entries); found {
		return plan
	}
	switch {
	case held != nil:
		return Plan{Outcome: Wait, Found: held.Found, Fix: held.Fix, Command: held.Command}
	case t.linked:
		return Plan{Outcome: Leave, Found: "it is linked, and " + t.describe(entries)}
	case len(t.addrs) > 0 && !lists(entries, t.addrs[0].Addr):
		return outcome(Leave, "its own address stands until a Node says otherwise, though %s", t.describe(entries))
	}
	return Plan{Outcome: Leave, Found: t.describe(entries)}
}

// planWrite makes the plan that takes an object from one list of entries to another.
func (t *target) planWrite(before, after []MachineAddress, held *inventory.Problem) Plan {
	found := t.describe(after)
	if held != nil {
		found = "no address is added, since " + held.Found
	}
	var added, written []MachineAddress
	for _, entry := range canonical(after) {
		isNew := entry.Address != "" && !slices.Contains(canonical(before), entry)
		if isNew {
			added = append(added, entry)
		}
		if isNew || t.isOurs(entry) {
			written = append(written, entry)
		}
	}
	return Plan{
		Outcome: Write, Found: strings.Join(append(t.reasons, found), "; "), Written: written, Queries: t.queriesFor(added),
	}
}

// queriesFor returns the queries that the removals and the new entries rest on.
func (t *target) queriesFor(added []MachineAddress) []inventory.Query {
	var names []string
	for _, entry := range added {
		if isName(entry) {
			names = append(names, entry.Address)
		}
	}
	queries := slices.Concat(t.queries, t.Inventory.QueriesBehind(t.host, names, addrsOf(added)))
	slices.SortFunc(queries, inventory.Query.Compare)
	return slices.Compact(queries)
}

func (t *target) describe(entries []MachineAddress) string {
	var addrs []string
	for _, a := range t.addrs {
		addrs = append(addrs, a.Addr.String())
	}
	if len(addrs) == 0 {
		return fmt.Sprintf("it lists what the Node of %s reports", t.host)
	}
	name := t.name
	for _, entry := range entries {
		if _, known := t.host.Name(entry.Address); name == "" && isName(entry) && known {
			name = entry.Address
		}
	}
	if name == "" {
		return fmt.Sprintf("%s has %s", t.host, strings.Join(addrs, ", "))
	}
	return fmt.Sprintf("%s has %s and the name %s", t.host, strings.Join(addrs, ", "), name)
}
