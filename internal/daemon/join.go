package daemon

import (
	"reflect"
	"slices"
	"time"

	"github.com/samber/lo"

	"github.com/nodevouch/nodevouch/hypervisor/inventory"
)

// joiner joins the facts into an inventory, and remembers each source's last answer.
type joiner struct {
	current, earlier joinMemo
	// last is the input of the last join, in which each source that failed has its last answer.
	last joinInput
	// bareMetalHostsOf is the identity of the cluster whose BareMetalHosts have been read at least once.
	bareMetalHostsOf string
}

// joinInput is what an inventory is joined from.
type joinInput struct {
	options inventory.Options
	records []inventory.Records
	cluster inventory.Cluster
	// identity tells the cluster from one that replaces it.
	identity string
	// objectsErr is why the cluster's Machines and BareMetalHosts may be incomplete.
	objectsErr error
}

// join returns the inventory. While a source fails that once answered, it also returns the inventory
// with that source's last answer. A CSR must pass on both, so a failure never lifts what held it up.
func (j *joiner) join(f facts, c inventory.Cluster) (current, earlier *inventory.Inventory) {
	if c.BareMetalHostsErr == nil {
		j.bareMetalHostsOf = f.workload.identity
	}
	c.BareMetalHostsNeverRead = j.bareMetalHostsOf != f.workload.identity

	in := joinInput{
		options: f.options, records: f.allRecords(), cluster: c,
		identity: f.workload.identity, objectsErr: f.objects.Err,
	}
	current = j.current.join(in)

	var usedLastAnswer bool
	j.last, usedLastAnswer = in.withLastAnswers(j.last)
	if !usedLastAnswer {
		j.earlier = joinMemo{}
		return current, nil
	}
	return current, j.earlier.join(j.last)
}

// awaitBareMetalHosts lets nothing pass until they have been read once more.
func (j *joiner) awaitBareMetalHosts() { j.bareMetalHostsOf = "" }

func (j *joiner) joinWithoutCluster(f facts) *inventory.Inventory {
	return j.current.join(joinInput{options: f.options, records: f.allRecords()})
}

// withLastAnswers replaces each failure with the last answer, and reports whether there was any to replace.
func (in joinInput) withLastAnswers(last joinInput) (_ joinInput, replaced bool) {
	in.records = slices.Clone(in.records)
	for i, r := range in.records {
		isLastAnswer := func(l inventory.Records) bool { return l.Source == r.Source && answered(l) }
		if at := slices.IndexFunc(last.records, isLastAnswer); at >= 0 && !answered(r) {
			in.records[i] = last.records[at]
			replaced = true
		}
	}
	if last.identity != in.identity {
		return in, replaced
	}

	now, then := &in.cluster, last.cluster
	if in.unreadKinds() > last.unreadKinds() {
		now.BareMetalHosts, now.BareMetalHostsErr = then.BareMetalHosts, then.BareMetalHostsErr
		now.Machines, now.MachinesErr = then.Machines, then.MachinesErr
		in.objectsErr = last.objectsErr
		replaced = true
	}
	if now.FloatingErr != nil && then.FloatingErr == nil {
		now.Egress, now.VIPs, now.FloatingErr = then.Egress, then.VIPs, nil
		replaced = true
	}
	if now.ServicesErr != nil && then.ServicesErr == nil {
		now.Services, now.ServicesErr = then.Services, nil
		replaced = true
	}
	return in, replaced
}

// unreadKinds says how incomplete the cluster's objects are. Each of these errors brings the later ones
// with it. One kind may be unreadable all along, and the others must still keep their last answers.
func (in joinInput) unreadKinds() int {
	return len(lo.Compact([]error{in.cluster.BareMetalHostsErr, in.cluster.MachinesErr, in.objectsErr}))
}

func answered(r inventory.Records) bool { return r.Err == nil && r.NetworksErr == nil }

// joinMemo keeps an inventory until its input changes or a lease in it ends. In a large
// lab, a join in every pass could use up the time for which the evidence is fresh.
type joinMemo struct {
	input     joinInput
	inventory *inventory.Inventory
}

func (m *joinMemo) join(in joinInput) *inventory.Inventory {
	now := time.Now()
	holds := m.inventory != nil && m.inventory.HoldsAt(now) && reflect.DeepEqual(m.input, in)
	if !holds {
		m.inventory = inventory.Join(in.records, in.options, in.cluster, now)
	}
	// The newest input is kept, since DeepEqual is quick on lists that share their memory.
	m.input = in
	return m.inventory
}
