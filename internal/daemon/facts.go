package daemon

import (
	"reflect"
	"slices"
	"time"
	"weak"

	"github.com/nodevouch/nodevouch/hypervisor/inventory"
)

// facts is what an inventory is joined from.
type facts struct {
	options inventory.Options
	records []inventory.Records
	// identity tells the cluster from a successor.
	identity string
	cluster  inventory.Cluster
	// objectsErr is why the cluster's Hardware and Links may be incomplete.
	objectsErr error
}

// seen recognises an inventory, and does not keep it in memory.
type seen = weak.Pointer[inventory.Inventory]

// joined keeps an inventory for as long as its facts hold. A large lab's join could
// otherwise use up the freshness of every look.
type joined struct {
	from      facts
	inventory *inventory.Inventory
}

// of returns the inventory of these facts, and whether it is a new one.
func (j *joined) of(f facts) (inv *inventory.Inventory, isNew bool) {
	now := time.Now()
	if j.inventory != nil && j.inventory.HoldsAt(now) && reflect.DeepEqual(j.from, f) {
		// Lists that are the very same are not compared item by item, so the newest are kept.
		j.from = f
		return j.inventory, false
	}
	*j = joined{f, inventory.Join(f.records, f.options, f.cluster, now)}
	return j.inventory, true
}

func answered(r inventory.Records) bool { return r.Err == nil && r.NetworksErr == nil }

// recalling returns the facts with the last answer of each source that fails, and
// whether there is any such. That may hold a CSR up, and never lets one pass.
func (f facts) recalling(last facts) (_ facts, differs bool) {
	f.records = slices.Clone(f.records)
	for i, r := range f.records {
		at := slices.IndexFunc(last.records, func(l inventory.Records) bool { return l.Source == r.Source && answered(l) })
		if at >= 0 && !answered(r) {
			f.records[i], differs = last.records[at], true
		}
	}
	now, then := &f.cluster, last.cluster
	if last.identity == f.identity && f.objectsErr != nil && last.objectsErr == nil {
		now.BareMetalHosts, now.Machines = then.BareMetalHosts, then.Machines
		now.BareMetalHostsErr, now.MachinesErr, f.objectsErr = nil, nil, nil
		differs = true
	}
	if last.identity == f.identity && now.FloatingErr != nil && then.FloatingErr == nil {
		now.Egress, now.VIPs, now.FloatingErr = then.Egress, then.VIPs, nil
		differs = true
	}
	return f, differs
}
