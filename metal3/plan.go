// Package metal3 works out what to write into OpenShift Machines and Metal3
// BareMetalHosts so that the cluster can link them to their Nodes. It does no
// input or output.
package metal3

import (
	"fmt"

	"github.com/nodevouch/nodevouch/hypervisor/inventory"
)

// The kinds of object.
const (
	KindMachine       = "Machine"
	KindBareMetalHost = "BareMetalHost"
)

// Ref names an object.
type Ref struct {
	Kind      string
	Namespace string
	Name      string
}

func (r Ref) String() string { return r.Kind + " " + r.key() }

// key is NAMESPACE/NAME, the form in which annotations name an object.
func (r Ref) key() string { return r.Namespace + "/" + r.Name }

// Input is what the plans are made from.
type Input struct {
	// Apart is set if the objects are in a management cluster, and not in that of the Nodes.
	Apart           bool
	Inventory       *inventory.Inventory
	Machines        []Machine
	BareMetalHosts  []BareMetalHost
	ClusterMachines []ClusterMachine
	// HardwareData names the BareMetalHosts that have an object of that kind.
	HardwareData []Ref
	// Inspections has what those objects hold, by the same names.
	Inspections map[Ref]Inspection
	// Vouched are the node names of the CSRs that pass every check.
	Vouched []string
	// QueryStatuses says how fresh the answers of DNS and of the guests are.
	QueryStatuses inventory.QueryStatuses
}

// Outcome says what a plan comes to.
type Outcome int

// The outcomes of a plan.
const (
	// Leave means that the object is right, or not ours to write.
	Leave Outcome = iota
	// Wait means that evidence about its host is missing or in conflict.
	Wait
	// Yield means that a person must decide: a write would be undone, or another machine
	// claims an address that the object keeps.
	Yield
	// Write means that the object is to be patched.
	Write
)

// Plan is what to do with one object.
type Plan struct {
	Ref     Ref
	Outcome Outcome
	// Host is the one host that the object stands for, or nil.
	Host *inventory.Host
	// Found says what is written, or why nothing is.
	Found string
	// Fix, if set, says what a person can do about it. Command, if set, does that in a shell.
	Fix, Command string
	// Message has those three in one line, for a log or an Event.
	Message string
	// Queries are those whose results a wanted write rests on. The outcome is Wait until all
	// of them are fresh. There are none unless a write is wanted.
	Queries []inventory.Query
	// Before and After show the fields that a write changes.
	Before, After string
	// Addresses is the whole new status.addresses of a Machine.
	Addresses []MachineAddress
	// Hostname and NICs are the new values in a BareMetalHost's status.hardware.
	Hostname string
	NICs     []NIC
	// Rest is what else it gains there, from an Inspection.
	Rest string
	// Written are the entries that are nodevouch's after the write, and WasWritten those before it.
	Written, WasWritten []MachineAddress
	// Removed are the entries that writes have taken out of the object, with this one's last.
	// WasRemoved are those before it.
	Removed, WasRemoved []Removal
}

func outcome(o Outcome, format string, args ...any) Plan {
	return Plan{Outcome: o, Found: fmt.Sprintf(format, args...)}
}

func (p Plan) inOneLine() string {
	switch {
	case p.Fix == "":
		return p.Found
	case p.Command == "":
		return p.Found + "; " + p.Fix
	}
	return p.Found + "; " + p.Fix + ": " + p.Command
}

// Plans returns a plan for each object. Once a plan is carried out, the same
// evidence gives no further write.
func Plans(in Input) []Plan {
	x := newIndex(in)
	plans := make([]Plan, 0, len(in.BareMetalHosts)+len(in.Machines))
	add := func(ref Ref, plan Plan) {
		plan = x.awaitQueries(plan)
		plan.Ref, plan.Host, plan.Message = ref, x.hostOf(ref), plan.inOneLine()
		plans = append(plans, plan)
	}
	for _, b := range in.BareMetalHosts {
		add(b.Ref(), b.plan(x))
	}
	for _, m := range in.Machines {
		add(m.Ref(), m.plan(x))
	}
	return plans
}

// awaitQueries turns a write into a wait while it rests on an old answer.
func (x *index) awaitQueries(plan Plan) Plan {
	why := x.Inventory.WhyAwaited(plan.Queries, x.QueryStatuses)
	if why == "" {
		return plan
	}
	return Plan{Outcome: Wait, Found: why, Queries: plan.Queries}
}

// whyUnknown says why nothing can be known of an object's host, or "". A wrong
// link is permanent, so two candidates either way mean no write.
func (x *index) whyUnknown(ref Ref) string {
	hosts := x.candidates[ref]
	if len(hosts) == 0 {
		return "no host is known to be this object's"
	}
	host := hosts[0]
	rival, hasRival := x.otherThan(ref, x.objectsOf[hostOfKind{host, ref.Kind}])
	switch {
	case len(hosts) > 1:
		return fmt.Sprintf("both %s and %s could be this object's", host, hosts[1])
	case hasRival:
		return fmt.Sprintf("%s is also the host of %s", host, rival)
	case host.Unread != "":
		return host.Unread
	case x.Inventory.TakenAddressesErr() != nil:
		return x.Inventory.TakenAddressesErr().Error()
	}
	return ""
}
