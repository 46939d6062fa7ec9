package snapshot

import (
	"cmp"
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"time"

	"github.com/samber/lo"

	"github.com/nodevouch/nodevouch/approver"
	"github.com/nodevouch/nodevouch/hypervisor/inventory"
)

// standing returns a subject's stage. Its time is zero where nothing records it.
func (s subject) standing() Progress {
	alive := s.node != nil && s.node.Alive
	switch {
	// A BareMetalHost that reports no power may be wrong, and a heartbeat is not.
	case s.host.State == string(inventory.Off) && (s.host.Domain != "" || !alive):
		return s.off()
	case alive:
		return s.registered()
	case s.client != nil && (s.client.pending() || s.isCurrent(s.client)):
		return s.client.standing(StageClientCSR)
	case s.node != nil:
		return Progress{Stage: StageRegistered, Moment: Moment{At: s.lastSign()}, Lacks: "no heartbeat",
			Why: "its kubelet has sent no heartbeat in that time, and has not asked for a new certificate",
			Fix: s.lookInside("journalctl -u kubelet")}
	case s.rival != nil:
		return s.inDoubt(s.booting())
	}
	return s.booting()
}

func (s subject) lastSign() time.Time { return cmp.Or(s.node.Heartbeat, s.node.Created) }

func (s subject) inThisBoot(t time.Time) bool { return !t.Before(s.host.Started.Truncate(time.Second)) }

// isCurrent is false for a decided CSR that an earlier boot or Node has made use of.
func (s subject) isCurrent(c *csr) bool {
	return s.inThisBoot(cmp.Or(c.At, c.Created)) && (s.node == nil || c.Created.After(s.lastSign()))
}

func (s subject) off() Progress {
	host := inventory.Host{Domain: s.host.Domain, Paused: s.host.Paused}
	p := Progress{Stage: StageOff, Fix: host.HowToStart()}
	if s.client != nil && s.client.pending() {
		p.CSR = s.client.Name
	}
	return p
}

// inDoubt holds up a host for which only another machine's Node may have joined.
func (s subject) inDoubt(p Progress) Progress {
	p.Joined, p.Lacks = false, "another machine's Node"
	p.Why = fmt.Sprintf("the live Node %s seems to be another machine, though %s", s.doubt.Node, s.doubt.Why)
	addrs := lo.FilterMap(s.rival.Addresses, func(text string, _ int) (netip.Addr, bool) {
		addr, err := netip.ParseAddr(text)
		return addr, err == nil
	})
	p.Fix = "if that Node is this machine, " + s.host.howToVouch(s.vouching, s.rival.Name, addrs...)
	// Nobody's word outweighs a firmware's UUID. A kubelet that has none reports one without hyphens.
	if s.host.UUID != "" && strings.Contains(s.rival.UUID, "-") && !strings.EqualFold(s.rival.UUID, s.host.UUID) {
		p.Why += ": it reports the UUID " + s.rival.UUID
		p.Fix = "rename or stop the other machine, and then run: kubectl delete node " + ShellWord(s.rival.Name)
	}
	return p
}

// leased ignores a lease from before the domain was last started.
func (s subject) leased() bool {
	return s.host.Leased && (s.host.Renewed.IsZero() || s.inThisBoot(s.host.Renewed))
}

// leaseMoment is exact only soon after the start. Later, it may be a renewal's.
func (s subject) leaseMoment() Moment {
	late := s.host.Started.IsZero() || s.host.Renewed.Sub(s.host.Started) > time.Minute
	return Moment{At: s.host.Renewed, OrEarlier: late}
}

func (s subject) booting() Progress {
	p := Progress{Stage: StageRunning, Moment: Moment{At: s.host.Started},
		Lacks: "no CSR", Why: "its kubelet has not asked for a certificate",
		Fix: s.lookInside("journalctl -u kubelet")}
	static := slices.ContainsFunc(s.host.Addresses, func(addr string) bool {
		origin := inventory.Origin(s.host.AddressesFrom[addr])
		return origin != inventory.FromLease && origin != inventory.FromReservation
	})
	switch {
	case s.leased():
		p.Stage, p.Moment = StageLeased, s.leaseMoment()
	case s.host.State == string(inventory.Unknown):
		p.Stage = StageUnknown
	}
	switch {
	case s.host.Unread != "":
		p.Lacks, p.Why, p.Fix = "stale evidence", s.host.Unread, "run: nodevouch doctor"
	case s.host.NoLeases && len(s.host.Addresses) == 0:
		p.Lacks, p.Why = "no address", "its address is unknown, as nodevouch does not have its network's leases"
		p.Fix = "if it uses DHCP, add that server's lease file with --leases FILE"
	case p.Stage != StageLeased && !static && !s.host.NoLeases:
		p.Lacks, p.Why, p.Fix = "no lease", "it has got no address from DHCP", s.lookInside("ip address")
	case !s.connected:
		p.Lacks, p.Why, p.Fix = "", "", ""
	case len(s.host.Names) == 0:
		p.Lacks, p.Why = "no name", "nodevouch knows no host name for it, so no CSR can match it"
		p.Fix = "if it is to be a node, put its name for NAME and " + s.host.howToVouch(s.vouching, "NAME")
		if s.strayName != "" {
			p.Fix = "if the CSR for " + s.strayName + " is its own, " +
				s.host.howToVouch(s.vouching, s.strayName)
		}
	}
	return p
}

func (s subject) lookInside(command string) string {
	if s.host.Domain == "" {
		return fmt.Sprintf("if this lasts, log in to it and run `%s`", command)
	}
	return fmt.Sprintf("if this lasts, run `%s` in the guest: virsh console %s", command, ShellWord(s.host.Domain))
}

// linkFixes has the advice for a Node that is not linked, by its object's plan.
var linkFixes = map[string]string{
	"write": FixNotRunning,
	"leave": "if this lasts, read the log of the controller that links Nodes (on OpenShift, nodelink-controller)",
}

func (s subject) registered() Progress {
	n := s.node
	switch {
	case s.serving != nil && s.serving.Verdict != Approved:
		return s.serving.standing(StageServingCSR)
	case !n.Ready:
		p := Progress{Stage: StageRegistered, Moment: Moment{At: n.Created},
			Lacks: "not Ready", Why: strings.TrimSuffix("its Node is not Ready: "+n.NotReady, ": "),
			Fix: "if this lasts, run: kubectl describe node " + n.Name}
		if s.serving != nil {
			p.Stage, p.At = StageServingCSR, s.serving.Created
		}
		if n.ReadyChanged.After(p.At) {
			p.At = n.ReadyChanged
		}
		return p
	}
	p := Progress{Stage: StageReady, Moment: Moment{At: n.ReadyChanged}, Joined: true}
	at := slices.IndexFunc(s.host.Objects, func(o Object) bool { return o.Links })
	switch {
	case s.rival != nil:
		return s.inDoubt(p)
	case n.WrongLink != nil:
		p.Lacks, p.Why = "wrong Machine link", n.WrongLink.Why
		p.Fix = n.WrongLink.Fix + ": " + n.WrongLink.Command
	case n.Machine != "":
		// Nothing records the link's time. It usually comes before the Node is Ready.
		p.Stage = StageLinked
	case at >= 0:
		object := s.host.Objects[at]
		p.Lacks, p.Why = "no Machine link", "its Node is not linked to a Machine; "+object.String()
		p.Fix = linkFixes[object.Plan]
	}
	if s.serving != nil && !s.serving.Signed {
		unsigned := s.serving.standing(StageServingCSR)
		p.Lacks, p.Why, p.Fix, p.CSR = unsigned.Lacks, unsigned.Why, unsigned.Fix, unsigned.CSR
	}
	return p
}

// standing is that of a subject which waits for this CSR.
func (c *csr) standing(stage Stage) Progress {
	p := Progress{Stage: stage, Moment: Moment{At: c.first.Created}, CSR: c.Name}
	switch {
	case c.pending() && c.Reason == string(approver.Approved):
		p.Lacks, p.Why = "no approval", c.Name+" passes every check, and nobody has approved it"
		p.Fix = FixNotRunning
	case c.pending():
		p.Lacks, p.Why, p.Fix = c.Reason, fmt.Sprintf("%s is pending (%s): %s", c.Name, c.Reason, c.Message), c.fix
	case c.Verdict == Denied:
		p.Lacks, p.Why = "denial", fmt.Sprintf("%s was denied (%s): %s", c.Name, c.Reason, c.Message)
		p.Fix = "stop the other approver, which denied it; the kubelet then asks again by itself"
	case c.Verdict == Failed:
		p.Lacks, p.Why = "signer", fmt.Sprintf("the signer refused %s (%s): %s", c.Name, c.Reason, c.Message)
		p.Fix = "correct what the signer complains of; the kubelet then asks again by itself"
	case !c.Signed:
		p.Lacks, p.Why = "no signature", c.Name+" is approved, and the cluster has not issued the certificate"
		p.Fix = "if this lasts, check that kube-controller-manager runs and has the cluster's signing key"
	default:
		p.Lacks, p.Why = "no Node", c.Name+" was issued, and its kubelet has not used it to register"
		p.Fix = "if this lasts, run `journalctl -u kubelet` in the guest"
	}
	return p
}
