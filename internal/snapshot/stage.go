package snapshot

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/samber/lo"

	"github.com/nodevouch/nodevouch/approver"
	"github.com/nodevouch/nodevouch/hypervisor/inventory"
)

// This file decides a host's stage, what holds it up there, and the fix. It remembers nothing.

// progress returns a host's stage. Its time is zero where nothing records it.
func (f hostFacts) progress() Progress {
	p := f.stage()
	p.Node = f.nodeName()
	isLiveNode := f.node != nil && f.node.Alive && f.host.Node == f.node.Name
	if f.leftOver != nil && !isLiveNode && p.Stage != StageOff {
		p = f.heldUpByLeftOver(p)
	}
	if f.node != nil && f.node.isContradicted() {
		p.holdUpForProof(f.node.Proof)
	}
	return p
}

func (f hostFacts) stage() Progress {
	isAlive := f.node != nil && f.node.Alive
	isOff := f.host.State == string(inventory.Off)
	switch {
	case isOff && f.host.Domain != "":
		return f.off()
	case isAlive:
		// A BareMetalHost that reports no power may be wrong, and a heartbeat is not.
		return f.registered()
	case isOff:
		return f.off()
	case f.client != nil && f.isCurrent(f.client):
		return f.client.progress(StageClientCSR)
	case f.node != nil:
		return Progress{Stage: StageRegistered, EventTime: EventTime{At: f.lastSignOfLife()}, Lacks: lacksHeartbeat,
			Why:    "its kubelet has stopped sending heartbeats, and has not asked for a new certificate",
			Advice: f.adviceToRun("journalctl -u kubelet")}
	case f.liveRival != nil:
		return f.heldUpByRival(f.booting())
	}
	return f.booting()
}

func (f hostFacts) lastSignOfLife() time.Time { return cmp.Or(f.node.Heartbeat, f.node.Created) }

func (f hostFacts) inThisBoot(t time.Time) bool {
	return !t.Before(f.host.Started.Truncate(time.Second))
}

// isCurrent is false for a pending CSR that no kubelet waits for, and for a decided one that an earlier
// boot or Node has made use of.
func (f hostFacts) isCurrent(c *kubeletCSR) bool {
	if c.isPending() {
		return f.mayAwait(c)
	}
	if !f.inThisBoot(cmp.Or(c.At, c.Created)) {
		return false
	}
	return f.node == nil || c.Created.After(f.lastSignOfLife())
}

func (f hostFacts) off() Progress {
	host := inventory.Host{Domain: f.host.Domain, Paused: f.host.Paused}
	p := Progress{Stage: StageOff, Advice: Advice{host.HowToStart(), host.StartCommand()}}
	if f.client.isPending() {
		p.CSR = f.client.Name
	}
	return p
}

// heldUpByLeftOver holds up a renamed guest whose old Node keeps the new one from counting.
func (f hostFacts) heldUpByLeftOver(p Progress) Progress {
	p.Joined, p.Lacks = false, "left-over Node"
	p.Why = "it runs a live Node under a new name, and its old Node " + f.leftOver.Name + " is left over"
	p.Advice = adviseCommand("run:", "kubectl delete node "+ShellWord(f.leftOver.Name))
	return p
}

// heldUpByRival holds up a host that a live Node may be, though nothing shows that it is.
func (f hostFacts) heldUpByRival(p Progress) Progress {
	rival := f.liveRival
	p.Joined, p.Lacks = false, "another machine's Node"
	p.Why = fmt.Sprintf("the live Node %s seems to be another machine, though %s", rival.Name, f.possible.Why)
	switch {
	case f.possible.HasOtherUUID:
		// No manual entry outweighs a firmware's UUID.
		p.Why += ": it reports the UUID " + rival.UUID
		p.Advice = adviseCommand("give one of the two another name or address. To see which machine that Node is, run:",
			"nodevouch verify "+ShellWord(rival.Name))
	case f.possible.NameIsTaken || inventory.IsDefaultName(rival.Name):
		p.Advice = advise("if that Node is this machine, give the guest a host name of its own, and restart it")
	default:
		p.Advice = f.host.howToAddEntry(f.advice, rival.Name, f.possible.FreeAddrs...).after("if that Node is this machine, ")
	}
	return p
}

// hasLease ignores a lease from before the domain was last started.
func (f hostFacts) hasLease() bool {
	return f.host.Leased && (f.host.Renewed.IsZero() || f.inThisBoot(f.host.Renewed))
}

// leaseTime is exact only soon after the start. Later, it may be a renewal's.
func (f hostFacts) leaseTime() EventTime {
	late := f.host.Started.IsZero() || f.host.Renewed.Sub(f.host.Started) > time.Minute
	return EventTime{At: f.host.Renewed, OrEarlier: late}
}

// needsLease reports whether the host has no static address, and a lease of its would be seen.
func (f hostFacts) needsLease() bool {
	isStatic := func(addr string) bool {
		origin := inventory.Origin(f.host.AddressesFrom[addr])
		return origin != inventory.FromLease && origin != inventory.FromReservation
	}
	return !f.host.NoLeases && !f.host.signs.usesAddress && !slices.ContainsFunc(f.host.Addresses, isStatic)
}

// booting is the progress of a host that has neither a CSR nor a Node.
func (f hostFacts) booting() Progress {
	p := Progress{Stage: StageRunning, EventTime: EventTime{At: f.host.Started},
		Lacks: lacksCSR, Why: "its kubelet has not asked for a certificate",
		Advice: f.adviceToRun("journalctl -u kubelet")}
	if f.client.isPending() {
		p.Why = "its kubelet has filed no new CSR since " + f.client.Name
	}
	switch {
	case f.hasLease():
		p.Stage, p.EventTime = StageLeased, f.leaseTime()
	case f.host.State == string(inventory.Unknown):
		p.Stage = StageUnknown
	}
	switch otherNames := f.mayHaveAskedAs(); {
	case f.host.Unread != "":
		p.Lacks, p.Why, p.Advice = "stale evidence", f.host.Unread, adviseCommand("run:", "nodevouch doctor")
	case f.host.NoLeases && len(f.host.Addresses) == 0:
		p.Lacks, p.Why = "no address", "its address is unknown, as nodevouch does not have its network's leases"
		p.Advice = advise("if it uses DHCP, add that server's lease file with --leases FILE")
	case p.Stage != StageLeased && f.needsLease():
		p.Lacks, p.Why, p.Advice = "no lease", "it has got no address from DHCP", f.adviceToRun("ip address")
	case !f.hasCluster:
		p.Lacks, p.Why, p.Advice = "", "", Advice{}
	case f.host.signs.certificate == ofNoNewKubelet && !isBootstrapName(f.host.Domain, f.host.Name):
		p.Lacks, p.Why = "other certificate", "its kubelet shows a certificate that no new node of this cluster has"
		p.Advice = advise(f.adviceOnAnotherClustersNode() +
			". If it is left from an earlier install or Node, install it anew")
	case len(f.host.Names) == 0 || len(otherNames) > 0:
		return f.heldUpByName(p, otherNames)
	}
	return p
}

// adviceOnAnotherClustersNode offers no --exclude under --clusters, since that would take it from its own cluster too.
func (f hostFacts) adviceOnAnotherClustersNode() string {
	if f.advice.Lab != "" {
		return "if it is another cluster's node, have --clusters find that cluster, and see that it can be read"
	}
	return "if it is another cluster's node, leave it out with --exclude"
}

func (f hostFacts) adviceToRun(command string) Advice {
	if f.host.Domain == "" {
		return advise("if this lasts, log in to it and run `" + command + "`")
	}
	return adviseCommand("if this lasts, run `"+command+"` in the guest:", f.consoleCommand())
}

func (f hostFacts) consoleCommand() string { return "virsh console " + ShellWord(f.host.Domain) }

// linkFixes has the advice for a Node that is not linked, by its object's plan.
var linkFixes = map[string]string{
	"write": FixNotRunning,
	"leave": "if this lasts, read the log of the controller that links Nodes (on OpenShift, nodelink-controller)",
}

// registered is the progress of a host whose Node is alive.
func (f hostFacts) registered() Progress {
	switch {
	case f.serving != nil && (f.serving.Verdict != Approved || !f.serving.Signed):
		return f.serving.progress(StageServingCSR)
	case !f.node.Ready:
		return f.notReady()
	case f.awaitsServingCSR && f.liveRival == nil:
		return Progress{
			Stage: StageRegistered, EventTime: EventTime{At: f.node.Created}, Lacks: "no serving CSR",
			Why:    "its kubelet has yet to ask for a serving certificate, as this cluster's kubelets do",
			Advice: advise("wait. If it asks for none within two minutes, it counts as joined without one"),
		}
	}
	return f.ready()
}

func (f hostFacts) notReady() Progress {
	n := f.node
	p := Progress{
		Stage: StageRegistered, EventTime: EventTime{At: n.Created}, Lacks: lacksReady, Why: "its Node is not Ready",
		Advice: adviseCommand("if this lasts, run:", "kubectl describe node "+ShellWord(n.Name)),
	}
	if n.NotReady != "" {
		p.Why += ": " + n.NotReady
	}
	if f.serving != nil {
		p.Stage, p.At = StageServingCSR, f.serving.Created
	}
	p.At = lo.Latest(p.At, n.ReadyChanged)
	return p
}

func (f hostFacts) ready() Progress {
	n := f.node
	p := Progress{Stage: StageReady, EventTime: EventTime{At: n.ReadyChanged}, Joined: true}
	object, needsLink := lo.Find(f.host.Objects, func(o Object) bool { return o.Links })
	switch {
	case f.liveRival != nil:
		return f.heldUpByRival(p)
	case n.WrongLink != nil:
		p.Lacks, p.Why = "wrong Machine link", n.WrongLink.Why
		p.Advice = adviseCommand(n.WrongLink.Fix+":", n.WrongLink.Command)
	case n.Machine != "":
		// Nothing records the link's time. It usually comes before the Node is Ready.
		p.Stage = StageLinked
	case needsLink:
		p.Lacks, p.Why = "no Machine link", "its Node is not linked to a Machine; "+object.String()
		p.Advice = advise(linkFixes[object.Plan])
	}
	return p
}

// progress is that of a host which waits for this CSR.
func (c *kubeletCSR) progress(stage Stage) Progress {
	p := Progress{Stage: stage, EventTime: EventTime{At: c.first.Created}, CSR: c.Name}
	switch {
	case c.passes():
		p.Lacks, p.Why = "no approval", c.Name+" passes every check, and nobody has approved it"
		p.Advice = advise(FixNotRunning)
	case c.isBeingChecked():
		p.Lacks, p.Why = "being checked", c.Name+" is being checked: "+c.Message
	case c.isPending():
		p.Lacks, p.Why = c.Reason, fmt.Sprintf("%s is pending (%s): %s", c.Name, c.Reason, c.Message)
		p.Advice = c.advice
	case c.Verdict == Denied && c.Reason == string(approver.AskAgain):
		p.Lacks, p.Why = c.Reason, "nodevouch denied "+c.Name+" once, since more than one key asked for its name"
		p.Advice = advise("a kubelet that still waits asks again within a minute; if this lasts, restart it")
	case c.Verdict == Denied:
		p.Lacks, p.Why = "denial", fmt.Sprintf("%s was denied (%s): %s", c.Name, c.Reason, c.Message)
		p.Advice = advise("stop the other approver, which denied it; the kubelet then asks again by itself")
	case c.Verdict == Failed:
		p.Lacks, p.Why = "signer", fmt.Sprintf("the signer refused %s (%s): %s", c.Name, c.Reason, c.Message)
		p.Advice = advise("correct what the signer complains of; the kubelet then asks again by itself")
	case !c.Signed:
		p.Lacks, p.Why = "no signature", c.Name+" is approved, and the cluster has not issued the certificate"
		p.Advice = advise("if this lasts, check that kube-controller-manager runs and has the cluster's signing key")
	default:
		p.Lacks, p.Why = lacksNode, c.Name+" was issued, and its kubelet has not used it to register"
		p.Advice = advise("if this lasts, run `journalctl -u kubelet` in the guest")
	}
	return p
}
