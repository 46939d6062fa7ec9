package proof

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/nodevouch/nodevouch/hypervisor/inventory"
)

// Status is what is known of a node's claim to be its host.
type Status string

// The statuses.
const (
	Proven       Status = "proven"
	Unproven     Status = "unproven"
	Contradicted Status = "contradicted"
)

// Result is a status, and the evidence for it.
type Result struct {
	Status       Status
	Message, Fix string
	// Command is the shell command that Fix ends in, if any.
	Command string
	// CertificateEnd is when the node's own serving certificate ends, if that was shown.
	CertificateEnd time.Time
}

// weight orders assessments. The heaviest is the result.
type weight int

const (
	nothingShown weight = iota
	certificateShown
	keyShown
	proves
	contradicts
)

type assessment struct {
	weight  weight
	message string
}

// Decide weighs what the plan's targets showed.
func (p Plan) Decide(trust Trust, handshakes []inventory.Handshake) Result {
	if p.successor != "" {
		return p.leftOver()
	}
	best := assessment{message: p.Problem}
	for _, seen := range handshakes {
		if a := p.weigh(trust, seen); a.weight > best.weight || best.message == "" {
			best = a
		}
	}
	switch best.weight {
	case contradicts:
		fix, command := p.fix()
		return Result{Status: Contradicted, Message: best.message, Fix: fix, Command: command}
	case proves:
		return Result{Status: Proven, Message: best.message, CertificateEnd: trust.endOf(p.node.Name, handshakes)}
	case keyShown:
		return Result{Status: Unproven, Message: best.message, CertificateEnd: trust.endOf(p.node.Name, handshakes)}
	}
	if p.whyUnprovable != "" {
		best.message += ". Besides, " + p.whyUnprovable
	}
	return Result{Status: Unproven, Message: best.message}
}

// leftOver is the result for the old Node of a guest that was renamed, or reinstalled under another name.
func (p Plan) leftOver() Result {
	command := "kubectl delete node " + inventory.ShellWord(p.node.Name)
	return Result{
		Status:  Unproven,
		Message: fmt.Sprintf("it is silent, and %s now runs the live Node %s, so it is left over", p.host, p.successor),
		Fix:     "run: " + command,
		Command: command,
	}
}

func (p Plan) weigh(trust Trust, seen inventory.Handshake) assessment {
	place := fmt.Sprintf("%s (the address of %s)", seen.Target, p.hostAt[seen.Target.Addr()])
	if len(seen.Chain) == 0 {
		return assessment{nothingShown, fmt.Sprintf("at %s, %v", place, seen.Err)}
	}
	holder, otherwise := trust.holder(seen.Chain)
	switch {
	case holder == "":
		return assessment{certificateShown, place + " shows " + otherwise}
	case seen.Err != nil:
		return assessment{certificateShown,
			fmt.Sprintf("%s shows the certificate of node %s, but not that it has the key: %v", place, holder, seen.Err)}
	}
	shown := "this node's key answers at " + place
	if holder != p.node.Name {
		shown = "the key of another node, " + holder + ", answers at " + place
	}
	if why := p.whyNoWire(seen); why != "" {
		return assessment{keyShown, shown + ", but the handshake alone does not show which machine that is, and " +
			"the wire cannot, since " + why}
	}
	if holder != p.node.Name {
		return p.weighAnothersKey(seen, shown)
	}
	return p.weighOwnKey(seen, shown)
}

func (p Plan) whyNoWire(seen inventory.Handshake) string {
	addr := seen.Target.Addr()
	why := p.inv.WhyNoWire(p.hostAt[addr], addr)
	if why == "" && seen.WireErr != nil {
		return seen.WireErr.Error()
	}
	return why
}

func (p Plan) weighAnothersKey(seen inventory.Handshake, shown string) assessment {
	answerer, _ := p.inv.Answerer(seen.Wire)
	if answerer == p.host && p.isHostCertain {
		return assessment{contradicts, shown + ", from that domain's own " + portOf(seen.Wire)}
	}
	return assessment{keyShown, shown + ", from " + portOf(seen.Wire)}
}

func (p Plan) weighOwnKey(seen inventory.Handshake, shown string) assessment {
	answerer, otherwise := p.inv.Answerer(seen.Wire)
	switch {
	case answerer == p.host && p.whyUnprovable == "":
		return assessment{proves, fmt.Sprintf("this node's key answers at %s from %s, on its own %s",
			seen.Target, p.host, portOf(seen.Wire))}
	case answerer == p.host:
		return assessment{keyShown, shown + ", but " + p.whyUnprovable}
	case p.mayBeFrom(p.host, seen.Wire), p.mayBeFrom(p.namesake, seen.Wire):
		return assessment{keyShown, fmt.Sprintf("%s, from %s, but %s", shown, portOf(seen.Wire),
			cmp.Or(p.whyUnprovable, "the address is answered "+otherwise))}
	case answerer != nil:
		return assessment{contradicts, fmt.Sprintf("%s, from %s on %s, though the node should be %s",
			shown, answerer, portOf(seen.Wire), p.host)}
	}
	return assessment{contradicts, fmt.Sprintf("%s, from %s, and so not from %s: the address is answered %s",
		shown, portOf(seen.Wire), p.host, otherwise)}
}

// mayBeFrom reports whether an answer that proves nothing could still be a host's own, so that
// its node must not be contradicted. Whatever comes from a domain's port is that domain's doing.
func (p Plan) mayBeFrom(h *inventory.Host, wire inventory.Result) bool {
	if h == nil {
		return false
	}
	ports := p.inv.Ports(h)
	if len(ports) == 0 {
		return h.HasMAC(wire.MAC)
	}
	return slices.ContainsFunc(wire.Ports, func(port string) bool { return slices.Contains(ports, port) })
}

func portOf(a inventory.Result) string {
	return fmt.Sprintf("port %s of %s", strings.Join(a.Ports, " and "), a.Bridge)
}

// fix ends in the one command that does no harm if the node is genuine after all.
func (p Plan) fix() (fix, command string) {
	command = "kubectl cordon " + inventory.ShellWord(p.node.Name)
	commands := "`bridge fdb show`"
	if p.host.Domain != "" {
		commands += " and `virsh domiflist " + inventory.ShellWord(p.host.Domain) + "`"
	}
	return fmt.Sprintf("compare the ports with %s. If a machine has taken this name, stop it and replace the bootstrap "+
		"credential; its certificates hold until they expire. "+
		"To keep new pods off the node meanwhile: %s", commands, command), command
}
