package approver

import (
	"cmp"
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"github.com/nodevouch/nodevouch/hypervisor/inventory"
)

// This file has the fix of every verdict. A manual entry outranks all other evidence, so
// addEntry offers one only for names and addresses that rule 1 does not find taken.

// advice says what to do, and has the shell command that it names, if any.
type advice struct{ text, command string }

var (
	deleteCSR       = advice{text: "delete the CSR"}
	deleteMalformed = advice{text: "delete the CSR, and check what filed it"}
	waitForSource   = advice{text: "it is judged again as soon as that can be read"}
	waitForResults  = advice{text: "that takes a few seconds"}
	waitForSilence  = advice{text: "it passes by itself if the node stays silent"}
	leaveSuperseded = advice{text: "nothing needs it, since a kubelet that lacks a certificate files a new one"}
	endClashOfNodes = advice{text: "if they are two machines, end that clash and restart the new one's kubelet"}
	correctKubelet  = advice{text: "correct the host name or addresses that the kubelet reports"}
	endAddressClash = advice{text: "end that clash, or correct the addresses that the kubelet reports"}
	renameGuest     = advice{text: "give the guest a name of its own, or delete the CSR"}
	giveHostName    = advice{
		text: "give it one in its DHCP reservation, in reverse DNS or with hostnamectl, and then restart it",
	}
)

// These are for the rule that the host's own kubelet must be asking.
var (
	skipKubelet = advice{
		text: "if a firewall closes that port or the kubelet has rotateCertificates: false, add --require-kubelet=false",
	}
	waitForPort    = advice{text: "it passes once the host's kubelet listens"}.or(skipKubelet)
	waitForKubelet = advice{text: "it is judged again after that"}
	denyOnce       = advice{text: "nodevouch run denies them all, once, and a kubelet that still waits asks again"}
	endContest     = advice{
		text: "unless the kubelet keeps restarting, somebody else has the bootstrap credential, so find and stop them; " +
			"then delete every pending CSR for that name, and the kubelet asks again",
	}
)

// adviseOnOtherCluster is for a wait on another cluster's CSR. While that cluster cannot be read, the wait has no end.
func adviseOnOtherCluster(name string) advice {
	return advice{text: "if the cluster " + name + " is gone, delete its kubeconfig"}
}

func adviseOnApprovedRival(csr string) advice {
	command := "kubectl delete " + inventory.ShellWord("csr/"+csr)
	const text = "somebody else may have the bootstrap credential; " +
		"but if the host was reinstalled or restarted since that approval, run: "
	return advice{text + command, command}
}

func (r *review) adviseOnUnknownAddress() advice {
	const text = "it passes once the guest has an address on this machine's subnet and its kubelet listens; " +
		"give a static address with --host or nodevouch approve --address"
	return advice{text: text}.or(advice{text: "add --require-kubelet=false"})
}

func (r *review) adviseOnLeaseAlone() advice {
	const text = "give --reservations a file that reserves its address, or add --require-kubelet=false"
	return advice{text: text}.or(r.addEntry("if it is that node", r.host, r.node))
}

// or offers the other advice as a second way. Either may be empty.
func (a advice) or(other advice) advice { return a.join(", or ", other) }

// orElse offers the other advice for where the first does not apply.
func (a advice) orElse(other advice) advice { return a.join("; otherwise, ", other) }

func (a advice) join(separator string, other advice) advice {
	if a.text == "" || other.text == "" {
		return cmp.Or(a, other)
	}
	return advice{a.text + separator + other.text, cmp.Or(a.command, other.command)}
}

func fixOf(p inventory.Problem) advice { return advice{p.Fix, p.Command} }

// flag writes a flag so that it can be pasted into a shell.
func flag(name, value string) string { return name + " " + inventory.ShellWord(value) }

func allowBootstrapper(user string) advice {
	return advice{text: "if nodes bootstrap as that user, add " + flag("--bootstrapper", user)}
}

func startHost(h *inventory.Host) advice { return advice{h.HowToStart(), h.StartCommand()} }

func waitForEgress(node string) advice {
	return advice{text: "it passes once it is assigned to node " + node + " and is nothing else's"}
}

// addEntry offers a manual entry under a condition, such as "if it is that node". A nil h is for
// the reader to fill in. Where the name or an address is taken, it advises on that instead.
func (r *review) addEntry(condition string, h *inventory.Host, name string, addrs ...netip.Addr) advice {
	if h != nil && h.Node != nil && h.Node.Alive && !r.isOwnName(h.Node.Name) {
		return advice{text: fmt.Sprintf("%s is the live Node %s, so delete the CSR, and check what filed it", h, h.Node.Name)}
	}
	if inventory.IsDefaultName(name) && !hasName(h, name) {
		return advice{text: name + " is an image's default name, so the guest has none of its own: " + giveHostName.text}
	}
	if r.hasAnothersNode(h) {
		return r.adviseOnNamesake(r.node)
	}
	if taken, isTaken := r.takenName(name, h); isTaken {
		// A static guest that cannot be asked is the usual reason why DNS seems to have its name for another.
		inDNS := r.Inventory.PointedAt(name)
		if taken.By != inventory.ByDNS || !r.mayBeStatic(inDNS, h) {
			return r.adviseOnTakenName(taken)
		}
		if len(addrs) == 0 {
			addrs = inDNS
			condition = fmt.Sprintf("%s and has the static address %s", cmp.Or(condition, "if a host is that node"), addrs[0])
		}
	}
	for _, addr := range addrs {
		taken, isTaken := r.Inventory.AddressTakenFromNode(addr, h, r.node)
		if isTaken && taken.By != inventory.ByDUID {
			return r.adviseOnTakenAddress(addr, taken)
		}
	}
	if p, failed := r.Inventory.FailedQuery(r.queries(), r.QueryStatuses); failed {
		return fixOf(p)
	}
	if unread := r.Inventory.Unread(); len(unread) > 0 {
		return advice{text: "it may be something else's, so first mend this: " + unread[0]}
	}
	if err := r.Inventory.ClusterErr(); err != nil {
		return advice{text: "it may be something else's, so first mend this: " + err.Error()}
	}
	how := r.Inventory.HowToAddEntry(h, name, addrs...)
	if pattern := r.Inventory.EntryPattern(h, name); pattern != "" && len(addrs) == 0 {
		how = "add " + flag("--host", pattern) + " for it and all like it, also after a rebuild, or for it alone " + how
	}
	return advice{
		text:    strings.TrimPrefix(condition+", "+how, ", "),
		command: r.Inventory.EntryCommand(h, name, addrs...),
	}
}

// hasAnothersNode reports whether the Node with the requested name runs on another machine than h.
func (r *review) hasAnothersNode(h *inventory.Host) bool {
	runsOn, isLocated := r.Inventory.HostOf(r.node)
	return isLocated && h != nil && runsOn != h
}

// hasName is false for a nil host.
func hasName(h *inventory.Host, name string) (has bool) {
	if h != nil {
		_, has = h.Name(name)
	}
	return has
}

// likelyHost returns the host that a CSR under an unknown name is probably from, or nil.
func (r *review) likelyHost() *inventory.Host {
	if h := r.Inventory.LikelyHost(r.node); h != nil {
		return h
	}
	if unjoined := r.Inventory.Unjoined(); len(unjoined) == 1 {
		return unjoined[0]
	}
	return nil
}

// takenName is rule 1 for a name that the host may have already. A Node that asks to serve takes nothing
// from a host that it may be.
func (r *review) takenName(name string, h *inventory.Host) (inventory.Taken, bool) {
	if hasName(h, name) {
		return inventory.Taken{}, false
	}
	mayBeIt := h == nil || h.Relation(r.node) != inventory.IsNot
	if r.kind == Serving && mayBeIt {
		return r.Inventory.NameTakenFromNode(name, h, r.node)
	}
	return r.Inventory.NameTaken(name, h)
}

// mayBeStatic reports whether the addresses are on the cluster's network, and nothing shows them to be another's.
func (r *review) mayBeStatic(addrs []netip.Addr, h *inventory.Host) bool {
	isAnothers := func(addr netip.Addr) bool {
		_, isTaken := r.Inventory.AddressTakenFromNode(addr, h, r.node)
		return isTaken || r.Inventory.IsAnswered(addr)
	}
	return len(r.Inventory.Unowned(addrs)) == len(addrs) && !slices.ContainsFunc(addrs, isAnothers)
}

// deleteIfSilent is empty for a live Node, which no advice may have deleted.
func (r *review) deleteIfSilent(node string) advice {
	if n, _ := r.Inventory.Node(node); n.Alive || r.HeartbeatsErr != nil || r.Alive(node) {
		return advice{}
	}
	command := "kubectl delete node " + inventory.ShellWord(node)
	return advice{fmt.Sprintf("Node %s is silent, so if it is left over, run: %s", node, command), command}
}

// adviseOnNamesake is for another machine's Node that has the name.
func (r *review) adviseOnNamesake(node string) advice {
	return cmp.Or(r.deleteIfSilent(node), advice{text: "Node " + node + " is alive, so give one of the two another name"})
}

func (r *review) adviseOnTakenName(taken inventory.Taken) advice {
	switch taken.By {
	case inventory.ByNode:
		return r.adviseOnNamesake(taken.Node)
	case inventory.ByHost, inventory.ByInspection:
		return advice{text: "if that record is out of date, correct it"}.orElse(renameGuest)
	case inventory.ByDNS:
		return advice{text: "if DNS is out of date, point the name at the node's own address"}.orElse(renameGuest)
	}
	return renameGuest
}

func (r *review) adviseOnTakenAddress(addr netip.Addr, taken inventory.Taken) advice {
	switch taken.By {
	case inventory.ByNode:
		return cmp.Or(r.deleteIfSilent(taken.Node), endAddressClash)
	case inventory.ByDUID:
		return r.addEntry("if it is that host's own all the same", r.host, r.node, addr)
	case inventory.ByInspection:
		return advice{text: "if that host no longer has it, correct its BareMetalHost"}.orElse(endAddressClash)
	case inventory.ByAPIServer, inventory.ByDNS:
		const share = "if that name points straight at this node, reserve the address for the host, " +
			"or give it to the node's own name in DNS too"
		return advice{text: share}.orElse(correctKubelet)
	case inventory.ByCluster, inventory.ByNetwork:
		return correctKubelet
	}
	return endAddressClash
}

func (r *review) adviseOnAmbiguousName(hosts []*inventory.Host) advice {
	isGiven := func(rejected inventory.Rejection) bool {
		return r.isOwnName(rejected.Value) && rejected.Origin.IsGiven()
	}
	switch {
	case !slices.ContainsFunc(hosts[0].Rejected, isGiven):
		return r.addEntry("to say whose it is", nil, r.node)
	case r.Inventory.IsOneOfSeveral():
		// --only would leave out the other clusters' hosts too.
		return advice{text: "rename or stop all but one"}
	case hosts[0].Domain == "":
		return advice{text: "rename all but one, keep the right one with --only MAC or, " +
			"if they are one machine, reserve both MACs in one entry"}
	}
	return advice{text: "rename or stop all but one, or keep the right ones with --only GLOB"}
}

func (r *review) adviseOnNearMiss(miss inventory.NearMiss) advice {
	if miss.Fix != "" {
		return advice{text: miss.Fix}
	}
	if miss.Flag != "" {
		return advice{text: "if it belongs to this cluster, add " + flag(miss.Flag, miss.Value)}
	}
	if miss.Host != nil {
		// The host's other Node may be all that is in the way.
		for _, n := range miss.Host.Nodes {
			if fix := r.deleteIfSilent(n.Name); n.Name != r.node && fix.text != "" {
				return fix
			}
		}
	}
	if h := r.Inventory.LikelyHost(r.node); miss.Host == nil && h != nil {
		return r.addEntry("if "+h.String()+" is that node", h, r.node)
	}
	return r.addEntry("if a host here is that node", miss.Host, r.node)
}

// waitForLease is empty unless a lease could still give a host the name.
func (r *review) waitForLease(dns lookup) advice {
	_, isTaken := r.takenName(r.node, nil)
	if dns.resolves || isTaken || inventory.IsDefaultName(r.node) {
		return advice{}
	}
	if r.Inventory.NoLeases() != "" || !r.Inventory.AwaitsName() {
		return advice{}
	}
	return advice{text: "wait for its DHCP lease"}
}

// adviseOnUnclaimedName says what could give a name to a host, where no record has it yet.
func (r *review) adviseOnUnclaimedName(dns lookup) advice {
	for _, addr := range r.Inventory.Unowned(r.Inventory.PointedAt(r.node)) {
		for _, n := range r.Inventory.NodesAt(addr) {
			if fix := r.deleteIfSilent(n.Name); fix.text != "" {
				return fix
			}
		}
	}
	entry := r.addEntry("", nil, r.node)
	if h := r.likelyHost(); h != nil {
		entry = r.addEntry("if "+h.String()+" is that node", h, r.node)
	}
	if _, isTaken := r.takenName(r.node, nil); isTaken || dns.resolves || inventory.IsDefaultName(r.node) {
		return entry
	}
	fix := advice{text: r.Inventory.NoLeases()}
	_, dnsDomain, _ := strings.Cut(r.node, ".")
	switch isLookedUp := len(r.Inventory.Lookups(r.node)) > 0; {
	case dns.failed:
		fix = fix.or(advice{text: inventory.MendResolver})
	case isLookedUp:
		fix = fix.or(advice{text: "put its name into DNS"})
	case r.Inventory.CouldLookUp(r.node):
		fix = fix.or(advice{text: "add " + flag("--dns-domain", dnsDomain) + " if DNS has its name"})
	}
	if fix == entry {
		return fix
	}
	return fix.or(entry)
}

// adviseOnName says how to give a host a name that it lacks.
func (r *review) adviseOnName(h *inventory.Host, name string) advice {
	label, dnsDomain, _ := strings.Cut(name, ".")
	own, hasLabel := h.Name(label)
	_, isTaken := r.takenName(name, h)
	// No DNS domain adds to the resolver's answers.
	if hasLabel && dnsDomain != "" && !isTaken && own.Origin != inventory.FromResolver {
		return advice{text: "if that is the lab's DNS domain, add " + flag("--dns-domain", dnsDomain)}
	}
	if node, has := h.Name(r.node); has && node.Origin == inventory.FromNode && name != r.node {
		// A Node's own name stops counting once the administrator has given its host another.
		both := r.addEntry("if the name is that host's, give it the Node's too, so first", h, r.node)
		return both.join("; and then ", r.addEntry("", h, name))
	}
	return r.addEntry("if the name is that host's", h, name)
}

// adviseOnAddresses says how to give the host addresses that nothing gives it.
func (r *review) adviseOnAddresses(addrs []netip.Addr) advice {
	entry := r.addEntry("if it has a static address", r.host, r.node, addrs...)
	switch {
	case len(addrs) == 0:
		return entry
	case r.Inventory.IsAnswered(addrs[0]) && !r.host.Holds(addrs[0]):
		// Something else answers for it on the wire.
		return endAddressClash
	case r.Inventory.NoLeases() != "" && len(r.host.Addresses) == 0:
		return advice{text: r.Inventory.NoLeases()}.join(" or, ", entry)
	case r.Inventory.AwaitsLease(r.host, addrs[0]):
		return advice{text: "wait for its DHCP lease"}.join(" or, ", entry)
	}
	return entry
}
