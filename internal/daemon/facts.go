package daemon

import (
	"cmp"
	"reflect"
	"slices"
	"time"

	"github.com/nodevouch/nodevouch/hypervisor/inventory"
)

// facts is what an inventory is joined from.
type facts struct {
	records []inventory.Records
	cluster inventory.Cluster
	// objectsErr is why the cluster's Hardware and Links may be incomplete.
	objectsErr error
}

// joined keeps an inventory for as long as its facts hold. A large lab's join could
// otherwise use up the freshness of every look.
type joined struct {
	from      facts
	inventory *inventory.Inventory
}

// of returns the inventory of these facts, and whether it is a new one.
func (j *joined) of(f facts, opts inventory.Options) (inv *inventory.Inventory, isNew bool) {
	now := time.Now()
	if j.inventory != nil && j.inventory.HoldsAt(now) && reflect.DeepEqual(j.from, f) {
		return j.inventory, false
	}
	*j = joined{f, inventory.Join(f.records, opts, f.cluster, now)}
	return j.inventory, true
}

// lastAnswers keeps what each source said before it failed. That may hold a CSR
// up, and never lets one pass.
type lastAnswers struct {
	records           map[string]inventory.Records
	objects, floating *inventory.Cluster
}

func (l *lastAnswers) forgetCluster() { l.objects, l.floating = nil, nil }

// recall notes the sources that answer. It returns the facts with the last answer
// of each that does not, and whether there is any such.
func (l *lastAnswers) recall(f facts) (earlier facts, differs bool) {
	if l.records == nil {
		l.records = map[string]inventory.Records{}
	}
	earlier = facts{records: slices.Clone(f.records), cluster: f.cluster}
	for i, r := range f.records {
		if last, known := l.records[r.Source]; cmp.Or(r.Err, r.NetworksErr) == nil {
			l.records[r.Source] = r
		} else if known {
			earlier.records[i], differs = last, true
		}
	}
	if c := &earlier.cluster; f.objectsErr == nil {
		l.objects = &f.cluster
	} else if l.objects != nil {
		c.Hardware, c.HardwareErr, c.Links = l.objects.Hardware, nil, l.objects.Links
		differs = true
	}
	if c := &earlier.cluster; c.FloatingErr == nil {
		l.floating = &f.cluster
	} else if l.floating != nil {
		c.Egress, c.VIPs, c.FloatingErr = l.floating.Egress, l.floating.VIPs, nil
		differs = true
	}
	return earlier, differs
}
