package metal3

import (
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"github.com/nodevouch/nodevouch/hypervisor/inventory"
)

// WrongLink is the kind of problem that WrongLinks finds.
const WrongLink inventory.ProblemKind = "a Node is linked to another host's Machine"

// WrongLinks returns a problem for each Node that is linked to the OpenShift Machine of another
// host, by the Node's name. annotated has the NAMESPACE/NAME that each Node gives as its Machine.
// Any one of the Machine's nodeRef, the Node's annotation and the Node's providerID is a link.
func WrongLinks(in Input, annotated map[string]string) map[string]inventory.Problem {
	if len(in.Machines) == 0 || in.Apart {
		return nil
	}
	x := newIndex(in)
	// nodes has the Nodes' names, by the annotations and the providerIDs that they have.
	nodes := map[string][]string{}
	for name, machine := range annotated {
		node, _ := in.Inventory.Node(name)
		nodes[machine] = append(nodes[machine], name)
		nodes[node.ProviderID] = append(nodes[node.ProviderID], name)
	}
	delete(nodes, "")
	wrong := map[string]inventory.Problem{}
	for _, m := range in.Machines {
		for _, name := range slices.Concat(nodes[m.Ref().key()], nodes[m.ProviderID], []string{m.Node}) {
			host, located := in.Inventory.HostOf(name)
			if !located || host.Relation(name) != inventory.Is || !x.isAnothers(m, host) {
				continue
			}
			node, _ := in.Inventory.Node(name)
			wrong[name] = wrongLink{x, m, node, host, annotated[name] == m.Ref().key()}.problem()
		}
	}
	return wrong
}

// isAnothers is true only if m is surely not the Machine of that host.
func (x *index) isAnothers(m Machine, host *inventory.Host) bool {
	if m.isLibvirt() {
		// Its domain may be gone, or have been made anew under the same name.
		return host.Domain != "" && host.Domain != m.Name && !host.HasUUID(m.InstanceID)
	}
	own := x.hostOfMachine(m)
	return own != nil && x.areTwo(own, host)
}

func (x *index) hostOfMachine(m Machine) *inventory.Host {
	if metal, backed := x.backing[m.Ref()]; backed {
		return x.hostOf(metal)
	}
	return x.hostOf(m.Ref())
}

// wrongLink is a Node, the host that it runs on, and another host's Machine that it is linked to.
type wrongLink struct {
	*index
	machine     Machine
	node        inventory.Node
	host        *inventory.Host
	isAnnotated bool
}

func (l wrongLink) problem() inventory.Problem {
	p := inventory.Problem{
		Kind:  WrongLink,
		Found: fmt.Sprintf("Node %s is %s, but is linked to another host's %s", l.node.Name, l.host, l.machine.Ref()),
	}
	fix := []string{"keep that Machine for now, since deleting it deletes the Node"}
	if other, found := l.liveNodeAtSameAddress(); found {
		// Nothing can be mended while two nodes have one address, but the Node can be kept from harm.
		fix = append(fix, "The live Node "+other+" reports the same address, so first give one of the two hosts another")
		p.Fix, p.Command = strings.Join(fix, ". "), l.clearNodeRef()
		return p
	}
	if old := l.hostOfMachine(l.machine); old != nil && !isShutOff(old) && len(l.sharedAddrs()) > 0 {
		fix = append(fix, fmt.Sprintf("Make sure that %s no longer uses %s", old, l.sharedAddrs()[0]))
	}
	if l.hasWrongProviderID() {
		fix = append(fix, "The Node has that Machine's providerID, which cannot be changed, so the repair drains and "+
			"deletes the Node: restart its kubelet afterwards, to register it again")
	}
	p.Fix, p.Command = strings.Join(append(fix, "Then unlink the two"), ". "), l.repair()
	return p
}

// repair returns the commands in the one order that works beside OpenShift's controllers.
func (l wrongLink) repair() string {
	// While the nodeRef stands, the bare-metal actuator copies its providerID onto any Node of that name.
	commands := []string{l.clearNodeRef()}

	// While the Machine lists the address, the node linker links the two again. The actuator fills the
	// Machine from its BareMetalHost, so that comes first. The Machine follows, since the actuator may be late.
	commands = append(commands,
		l.removeCommand(l.backing[l.machine.Ref()], l.sharedAddrs()), l.removeCommand(l.machine.Ref(), l.sharedAddrs()))

	// While the old host's Node reports the address, it cannot be written into the right Machine.
	for _, old := range l.otherNodesAtSameAddress() {
		commands = append(commands, kubectl("delete", "node", old.Name))
	}

	switch {
	case l.hasWrongProviderID():
		drain := kubectl("drain", l.node.Name, "--ignore-daemonsets", "--delete-emptydir-data")
		commands = append(commands, drain, kubectl("delete", "node", l.node.Name))
	case l.isAnnotated:
		commands = append(commands, kubectl("annotate", "node", l.node.Name, "machine.openshift.io/machine-"))
	}

	// The node linker remembers each Node's readiness by name, and writes no nodeRef until that changes.
	restart := kubectl("-n", l.machine.Namespace, "delete", "pod", "-l", "api=clusterapi,k8s-app=controller")
	return inTurn(append(commands, restart)...)
}

func (l wrongLink) clearNodeRef() string {
	if l.machine.Node != l.node.Name {
		return ""
	}
	return patchStatusCommand(l.machine.Ref(), "merge", `{"status":{"nodeRef":null}}`)
}

func (l wrongLink) hasWrongProviderID() bool {
	return l.node.ProviderID != "" && l.node.ProviderID == l.machine.ProviderID
}

// ownAddrs leaves out the VIPs and egress IPs, which another Node may rightly report too.
func (l wrongLink) ownAddrs() []netip.Addr {
	return slices.DeleteFunc(slices.Clone(l.node.Addrs), l.floats)
}

// sharedAddrs returns the Node's addresses that the Machine or its BareMetalHost lists.
func (l wrongLink) sharedAddrs() []netip.Addr {
	entries := l.machine.Addresses
	if b, found := l.bareMetalHosts[l.backing[l.machine.Ref()]]; found {
		entries = slices.Concat(entries, b.entries())
	}
	return slices.DeleteFunc(l.ownAddrs(), func(addr netip.Addr) bool { return !lists(entries, addr) })
}

func (l wrongLink) otherNodesAtSameAddress() []inventory.Node {
	var others []inventory.Node
	for _, addr := range l.ownAddrs() {
		for _, other := range l.Inventory.NodesAt(addr) {
			isKnown := slices.ContainsFunc(others, func(n inventory.Node) bool { return n.Name == other.Name })
			if other.Name != l.node.Name && !isKnown {
				others = append(others, other)
			}
		}
	}
	return others
}

func (l wrongLink) liveNodeAtSameAddress() (string, bool) {
	for _, other := range l.otherNodesAtSameAddress() {
		if other.Alive {
			return other.Name, true
		}
	}
	return "", false
}
