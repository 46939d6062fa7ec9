// Package metal3 works out what to write into OpenShift Machines and Metal3
// BareMetalHosts so that the cluster can link them to their Nodes. It does no
// input or output.
package metal3

import (
	"fmt"
	"net/netip"
	"slices"
	"strings"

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

func (r Ref) String() string { return r.Kind + " " + r.Namespace + "/" + r.Name }

// Input is what the plans are made from.
type Input struct {
	Inventory       *inventory.Inventory
	Machines        []Machine
	BareMetalHosts  []BareMetalHost
	ClusterMachines []ClusterMachine
	// HardwareData names the BareMetalHosts that have an object of that kind.
	HardwareData []Ref
	// Vouched are the node names of the CSRs that pass every check.
	Vouched []string
}

// Outcome says what a plan comes to.
type Outcome int

// The outcomes of a plan.
const (
	// Leave means that the object is right, or not ours to write.
	Leave Outcome = iota
	// Wait means that evidence about its host is missing or in conflict.
	Wait
	// Yield means that a write is needed, but would be undone.
	Yield
	// Write means that the object is to be patched.
	Write
)

// Plan is what to do with one object.
type Plan struct {
	Ref     Ref
	Outcome Outcome
	// Host is the one host that the object is tied to, or nil.
	Host *inventory.Host
	// Message says what is written, or why nothing is.
	Message string
	// Before and After show the fields that a write changes.
	Before, After string
	// Addresses is the whole new status.addresses of a Machine.
	Addresses []MachineAddress
	// Hostname and NICs are the new values in a BareMetalHost's status.hardware.
	Hostname string
	NICs     []NIC
}

func outcome(o Outcome, format string, args ...any) Plan {
	return Plan{Outcome: o, Message: fmt.Sprintf(format, args...)}
}

// Plans returns a plan for each object. Once a plan is carried out, the same
// evidence gives no further write.
func Plans(in Input) []Plan {
	return append(planAll(in, in.BareMetalHosts), planAll(in, in.Machines)...)
}

// object is a Machine or a BareMetalHost.
type object interface {
	Ref() Ref
	// hosts are those that it could be.
	hosts(Input) []*inventory.Host
	// whyLeft says why it is not ours to write, or "".
	whyLeft(Input) string
	plan(Input, *inventory.Host) Plan
}

func planAll[O object](in Input, objects []O) []Plan {
	ties, tied := make([][]*inventory.Host, len(objects)), map[*inventory.Host][]Ref{}
	for i, o := range objects {
		ties[i] = o.hosts(in)
		for _, host := range ties[i] {
			tied[host] = append(tied[host], o.Ref())
		}
	}
	plans := make([]Plan, len(objects))
	for i, o := range objects {
		plan := Plan{Outcome: Leave, Message: o.whyLeft(in)}
		if plan.Message == "" {
			plan = Plan{Outcome: Wait, Message: obstacle(in.Inventory, o.Ref(), ties[i], tied)}
		}
		if plan.Message == "" {
			plan = o.plan(in, ties[i][0])
		}
		plan.Ref = o.Ref()
		if len(ties[i]) == 1 {
			plan.Host = ties[i][0]
		}
		plans[i] = plan
	}
	return plans
}

func hostsThat(inv *inventory.Inventory, are func(*inventory.Host) bool) []*inventory.Host {
	return slices.DeleteFunc(slices.Clone(inv.Hosts()), func(h *inventory.Host) bool { return !are(h) })
}

// obstacle says why an object's host cannot be written into it, or "". A wrong
// link is permanent, so two candidates either way mean no write.
func obstacle(inv *inventory.Inventory, ref Ref, hosts []*inventory.Host, tied map[*inventory.Host][]Ref) string {
	if len(hosts) == 0 {
		return "no host is known to be this object's"
	}
	host := hosts[0]
	rival := slices.IndexFunc(tied[host], func(other Ref) bool { return other != ref })
	switch {
	case len(hosts) > 1:
		return fmt.Sprintf("both %s and %s could be this object's", host, hosts[1])
	case rival >= 0:
		return fmt.Sprintf("%s is also tied to %s", host, tied[host][rival])
	case host.Unread != "":
		return host.Unread
	case host.State == inventory.Off:
		return host.String() + " is not running"
	case inv.FloatingErr() != nil:
		return inv.FloatingErr().Error()
	case len(ownAddresses(inv, host)) == 0:
		return host.String() + " has no address yet"
	}
	return ""
}

// ownAddresses leaves out VIPs and egress IPs, even where they are reserved.
func ownAddresses(inv *inventory.Inventory, host *inventory.Host) []inventory.Address {
	return slices.DeleteFunc(slices.Clone(host.Addresses), func(a inventory.Address) bool {
		_, floats := inv.Floating(a.Addr)
		return floats
	})
}

// target is what the cluster should know of a host.
type target struct {
	host *inventory.Host
	// name is the node's name, or empty if nothing vouches for one.
	name string
	// addrs has one address for each NIC and family, the node's IP first.
	addrs []inventory.Address
	// reported are the addresses that the host's Node reports.
	reported []netip.Addr
}

// targetFor takes the names that the object has now, so that a guess does not
// replace one of them between a CSR's approval and its Node's arrival.
func targetFor(in Input, host *inventory.Host, present ...string) target {
	t := target{host: host}
	if node := host.Node; node != nil {
		name, _ := host.Name(node.Name)
		t.name, t.reported = name.Name, node.Addrs
	} else {
		t.name = nameWithoutNode(host, in.Vouched, present)
	}

	var ranked []inventory.Address
	own := ownAddresses(in.Inventory, host)
	for _, addr := range t.reported {
		if at := slices.IndexFunc(own, func(a inventory.Address) bool { return a.Addr == addr }); at >= 0 {
			ranked = append(ranked, own[at])
		}
	}
	for _, a := range append(ranked, own...) {
		sameSlot := func(o inventory.Address) bool { return o.MAC == a.MAC && o.Addr.Is4() == a.Addr.Is4() }
		if !slices.ContainsFunc(t.addrs, sameSlot) {
			t.addrs = append(t.addrs, a)
		}
	}
	return t
}

// doubt says why writing the node's IP could link the wrong Node or none, or "".
func (t target) doubt(inv *inventory.Inventory) string {
	ip := t.addrs[0]
	if len(t.reported) > 0 && ip.Origin == inventory.FromReservation && !slices.ContainsFunc(t.reported, t.host.Holds) {
		return fmt.Sprintf("%s has only a reservation for %s, and Node %s reports %s; "+
			"if that is static, add it with --host", t.host, ip.Addr, t.name, t.reported[0])
	}
	for _, node := range inv.NodesAt(ip.Addr) {
		if t.host.Relation(node.Name) != inventory.Is {
			return fmt.Sprintf("%s has %s, but another machine's Node reports it; "+
				"if that is left over, run: kubectl delete node %s", t.host, ip.Addr, node.Name)
		}
	}
	return ""
}

// stillListed is the plan for an object whose node's IP another Machine has.
// The node linker gives up on an address that it finds twice.
func (t target) stillListed(other Ref) Plan {
	return outcome(Wait, "%s has %s, but %s still lists that address; start its host, or delete it",
		t.host, t.addrs[0].Addr, other)
}

func nameWithoutNode(host *inventory.Host, vouched, present []string) string {
	for _, acceptable := range []func(inventory.Name) bool{
		func(n inventory.Name) bool { return slices.Contains(vouched, n.Name) },
		func(n inventory.Name) bool { return slices.Contains(present, n.Name) },
		// A Node whose name is in doubt still shows that this guess would be wrong.
		func(n inventory.Name) bool { return n.Origin.Administrator() && len(host.Nodes) == 0 },
	} {
		if at := slices.IndexFunc(host.Names, acceptable); at >= 0 {
			return host.Names[at].Name
		}
	}
	return ""
}

func (t target) describe() string {
	var parts []string
	for _, a := range t.addrs {
		parts = append(parts, a.Addr.String())
	}
	if t.name == "" {
		return fmt.Sprintf("%s has %s, and no name that can be vouched for yet", t.host, strings.Join(parts, ", "))
	}
	return fmt.Sprintf("%s has %s and the name %s", t.host, strings.Join(parts, ", "), t.name)
}

// parseIP returns the zero address for text that is none.
func parseIP(text string) netip.Addr {
	addr, _ := netip.ParseAddr(text)
	return addr.Unmap()
}
