package proof

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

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
	Standing     Status
	Message, Fix string
}

// weight orders findings. The heaviest is the result.
type weight int

const (
	nothingShown weight = iota
	certificateShown
	keyShown
	proves
	contradicts
)

type finding struct {
	weight  weight
	message string
}

// Decide weighs what the plan's targets showed.
func (p Plan) Decide(trust Trust, handshakes []inventory.Handshake) Result {
	best := finding{message: p.Obstacle}
	for _, s := range handshakes {
		if f := p.weigh(trust, s); f.weight > best.weight || best.message == "" {
			best = f
		}
	}
	switch best.weight {
	case contradicts:
		return Result{Contradicted, best.message, p.remedy()}
	case proves:
		return Result{Standing: Proven, Message: best.message}
	case keyShown:
		return Result{Standing: Unproven, Message: best.message}
	}
	if p.doubt != "" {
		best.message += ". Besides, " + p.doubt
	}
	return Result{Standing: Unproven, Message: best.message}
}

func (p Plan) weigh(trust Trust, s inventory.Handshake) finding {
	place := fmt.Sprintf("%s (the address of %s)", s.Target, p.holders[s.Target.Addr()])
	if len(s.Chain) == 0 {
		return finding{nothingShown, fmt.Sprintf("at %s, %v", place, s.Err)}
	}
	holder, otherwise := trust.holder(s.Chain)
	switch {
	case holder == "":
		return finding{certificateShown, place + " shows " + otherwise}
	case s.Err != nil:
		return finding{certificateShown,
			fmt.Sprintf("%s shows the certificate of node %s, but not that it has the key: %v", place, holder, s.Err)}
	}
	shown := "this node's key answers at " + place
	if holder != p.node.Name {
		shown = "the key of another node, " + holder + ", answers at " + place
	}
	if why := p.whyNoWire(s); why != "" {
		return finding{keyShown, shown + ", but the handshake alone does not show which machine that is, and " +
			"the wire cannot, since " + why}
	}
	if holder != p.node.Name {
		return p.weighAnothersKey(s, shown)
	}
	return p.weighOwnKey(s, shown)
}

func (p Plan) whyNoWire(s inventory.Handshake) string {
	addr := s.Target.Addr()
	why := p.inv.WhyNoWire(p.holders[addr], addr)
	if why == "" && s.WireErr != nil {
		return s.WireErr.Error()
	}
	return why
}

func (p Plan) weighAnothersKey(s inventory.Handshake, shown string) finding {
	answerer, _ := p.inv.Answerer(s.Wire)
	if answerer == p.home && p.firm {
		return finding{contradicts, shown + ", from that domain's own " + portOf(s.Wire)}
	}
	return finding{keyShown, shown + ", from " + portOf(s.Wire)}
}

func (p Plan) weighOwnKey(s inventory.Handshake, shown string) finding {
	answerer, otherwise := p.inv.Answerer(s.Wire)
	// Any MAC on a domain's own port is that domain's doing, as with a bond or a bridge inside it.
	mayBeFrom := func(h *inventory.Host) bool {
		if h == nil {
			return false
		}
		ports := p.inv.Ports(h)
		isOwn := func(port string) bool { return slices.Contains(ports, port) }
		return slices.ContainsFunc(s.Wire.Ports, isOwn) || len(ports) == 0 && h.HasMAC(s.Wire.MAC)
	}
	switch {
	case answerer == p.home && p.doubt == "":
		return finding{proves, fmt.Sprintf("this node's key answers at %s from %s, on its own %s",
			s.Target, p.home, portOf(s.Wire))}
	case answerer == p.home:
		return finding{keyShown, shown + ", but " + p.doubt}
	case mayBeFrom(p.home), mayBeFrom(p.namesake):
		return finding{keyShown, fmt.Sprintf("%s, from %s, but %s", shown, portOf(s.Wire),
			cmp.Or(p.doubt, "the address is answered "+otherwise))}
	case answerer != nil:
		return finding{contradicts, fmt.Sprintf("%s, from %s on %s, though the node should be %s",
			shown, answerer, portOf(s.Wire), p.home)}
	}
	return finding{contradicts, fmt.Sprintf("%s, from %s, and so not from %s: the address is answered %s",
		shown, portOf(s.Wire), p.home, otherwise)}
}

func portOf(a inventory.Result) string {
	return fmt.Sprintf("port %s of %s", strings.Join(a.Ports, " and "), a.Bridge)
}

// remedy ends in the one command that does no harm if the node is genuine after all.
func (p Plan) remedy() string {
	node := inventory.ShellWord(p.node.Name)
	look := "`bridge fdb show`"
	if p.home.Domain != "" {
		look += " and `virsh domiflist " + inventory.ShellWord(p.home.Domain) + "`"
	}
	return fmt.Sprintf("compare the ports with %s. If a machine has taken this name, stop it, replace the bootstrap "+
		"credential and run `kubectl delete node %s`; its certificates hold until they expire. "+
		"To keep new pods off the node meanwhile: kubectl cordon %[2]s", look, node)
}

// Warning says what it may mean that a client CSR waits beside a node that is not proven.
func Warning(csr, reason string) string {
	return fmt.Sprintf("client CSR %s waits as %s beside this live node, which is not proven. Another machine may "+
		"have taken the name, and the real host be asking in vain. A node that was just reinstalled looks the same "+
		"for under a minute, and so does a CSR that someone else has filed", csr, reason)
}
