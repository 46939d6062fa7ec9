package approver

import (
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"time"

	"github.com/nodevouch/nodevouch/hypervisor/inventory"
)

const openShiftBootstrapper = "system:serviceaccount:openshift-machine-config-operator:node-bootstrapper"

// Policy is what the administrator allows beyond the defaults.
type Policy struct {
	// Bootstrappers are further users who may file client CSRs.
	Bootstrappers []string
	// AllowAddresses are further addresses that a serving CSR may carry.
	AllowAddresses []netip.Prefix
}

// Evidence is what is known when a request is judged.
type Evidence struct {
	// Inventory must have been joined with the cluster's Nodes.
	Inventory *inventory.Inventory
	// NodesErr is why the Nodes could not be read.
	NodesErr error
	// Heartbeats has the time at which each node's Lease was last written.
	Heartbeats map[string]time.Time
	// Revisions has each Lease's resourceVersion as a number.
	Revisions map[string]uint64
	// FrozenTimes is set for an API server that does not move a Lease's time when
	// it is renewed. There, only Revisions show what came after what.
	FrozenTimes bool
	// HeartbeatsErr is why the Leases could not be read.
	HeartbeatsErr error
	// Now is the API server's time, from no later than Heartbeats was read.
	Now time.Time
	// Watched says for how long each host has been seen to run and to send
	// no heartbeat, with the API server there to take one.
	Watched map[*inventory.Host]time.Duration
}

// trial is one request under judgement. Each check returns nil if it passes.
type trial struct {
	Request
	Evidence
	Policy
	host *inventory.Host
}

// Judge approves a request, or gives the first reason why it must wait. It
// never denies: a denial cannot be undone, and evidence often comes late.
func Judge(r Request, e Evidence, p Policy) Verdict {
	t := &trial{Request: r, Evidence: e, Policy: p}
	for _, c := range checksOf(r.kind) {
		if v := c.run(t); v != nil {
			return *v
		}
	}
	return Verdict{Reason: Approved, Message: t.describeEvidence()}
}

func (t *trial) checkForm() *Verdict {
	const fix = "delete the CSR, and check what filed it"
	switch {
	case t.flaw != nil:
		return pending(Malformed, t.flaw.Error(), fix)
	case t.node == "":
		return pending(Malformed, "it names no node", fix)
	}
	return nil
}

func (t *trial) checkRequester() *Verdict {
	if t.kind == Serving {
		if t.username == nodeUserPrefix+t.node && slices.Contains(t.groups, nodesGroup) {
			return nil
		}
		return pending(WrongRequester,
			fmt.Sprintf("%q filed it, and only %s%s in group %s may", t.username, nodeUserPrefix, t.node, nodesGroup), "delete the CSR")
	}
	isToken := strings.HasPrefix(t.username, "system:bootstrap:") && slices.Contains(t.groups, "system:bootstrappers")
	switch {
	case isToken || t.username == openShiftBootstrapper || t.username != "" && slices.Contains(t.Bootstrappers, t.username):
		return nil
	case strings.HasPrefix(t.username, nodeUserPrefix):
		return pending(WrongRequester, fmt.Sprintf("%q asks for another node's certificate", t.username), "delete the CSR")
	}
	return pending(WrongRequester, fmt.Sprintf("%q filed it, and is neither OpenShift's node-bootstrapper nor a bootstrap token", t.username),
		"if nodes bootstrap as that user, add "+flag("--bootstrapper", t.username))
}

func (t *trial) checkEvidence() *Verdict {
	switch {
	case t.Inventory == nil:
		return stale("the hosts have not been read")
	case t.NodesErr != nil:
		return stale(t.NodesErr.Error())
	case t.kind == Client && t.HeartbeatsErr != nil:
		return stale(t.HeartbeatsErr.Error())
	case t.kind == Client && (t.Now.IsZero() || t.created.IsZero()):
		return stale("the API server has not said what time it is")
	}
	return nil
}

func stale(found string) *Verdict {
	return pending(StaleEvidence, found, "it is judged again as soon as that can be read")
}

// checkIdentity compares the host with what its Nodes say of themselves.
func (t *trial) checkIdentity() *Verdict {
	name, _ := t.host.Name(t.node)
	for _, node := range t.nodes() {
		fix := "if that Node is left over, run: kubectl delete node " + node.Name
		if other, ok := t.Inventory.Domain(node.UUID); ok && other != t.host && other.State == inventory.Running {
			return pending(IdentityMismatch,
				fmt.Sprintf("Node %s reports the UUID of %s, which is running, but the name belongs to %s", node.Name, other, t.host), fix)
		}
		// Any guest can send a dead node's name to DHCP.
		if t.kind == Client && !name.Origin.Administrator() && t.isOwnName(node.Name) && !t.host.Resembles(node) {
			return pending(IdentityMismatch,
				fmt.Sprintf("%s chose the name %s itself, and the Node %s is another machine's (UUID %q)", t.host, t.node, node.Name, node.UUID), fix)
		}
	}
	return nil
}

// nodes returns the host's Nodes, and any Node under the name that is asked
// for, whichever machine that Node says it runs on.
func (t *trial) nodes() []inventory.Node {
	nodes := slices.Clone(t.host.Nodes)
	for _, name := range t.host.Names {
		node, exists := t.Inventory.Node(name.Name)
		if exists && t.isOwnName(name.Name) && !slices.ContainsFunc(nodes, func(n inventory.Node) bool { return n.Name == node.Name }) {
			nodes = append(nodes, node)
		}
	}
	return nodes
}

// isOwnName reports whether name is the requested one, short or full.
func (t *trial) isOwnName(name string) bool {
	return inventory.ShortName(name) == inventory.ShortName(t.node)
}
