package snapshot

import (
	"fmt"
	"time"

	"github.com/nodevouch/nodevouch/hypervisor/inventory"
)

// Cause is why a host has not joined, where a sign shows that.
type Cause string

// The causes.
const (
	CauseLinkDown         Cause = "LinkDown"
	CauseWrongNetwork     Cause = "WrongNetwork"
	CauseStorageError     Cause = "StorageError"
	CauseCrashed          Cause = "Crashed"
	CauseNothingToBoot    Cause = "NothingToBoot"
	CauseBootFailed       Cause = "BootFailed"
	CauseNameLookup       Cause = "NameLookup"
	CauseClock            Cause = "Clock"
	CauseIgnition         Cause = "Ignition"
	CauseIdle             Cause = "Idle"
	CauseInstalling       Cause = "Installing"
	CauseKubeletCannotAsk Cause = "KubeletCannotAsk"
	CauseNeverRegistered  Cause = "NeverRegistered"
)

// IsFault reports whether there is a cause, and somebody has to see to it.
func (c Cause) IsFault() bool { return c != "" && c != CauseInstalling }

const (
	// idleTime is how long a guest must be quiet to count as idle.
	idleTime = 5 * time.Minute
	// registerTime is longer than a kubelet takes to register once it has its certificate.
	registerTime = time.Minute
	// maxClockError is how far a signer dates a certificate back. A clock that is further off finds it invalid.
	maxClockError = 5 * time.Minute
	// workLag is how long after an error a guest may go on writing, without having got further.
	workLag = time.Minute
	// controlPlaneTime is how long after its first Node a new cluster may have no config for its workers.
	controlPlaneTime = time.Hour
)

// guest is a host that has not joined, with the progress that its CSRs and its Node show.
type guest struct {
	hostFacts
	signs
	Progress
	now time.Time
}

// explanation has a cause's sentence, which completes "it is at this stage, but ...", and its fix.
// Neither has a running time or any of the guest's own text, since logs and reports get them.
type explanation struct {
	why    string
	advice Advice
}

// causes maps signs to causes. The first row whose sign shows counts.
var causes = []struct {
	cause Cause
	shows func(guest) bool
	tell  func(guest) explanation
}{
	{CauseStorageError, halted(inventory.HaltedByStorage), guest.tellStorageError},
	{CauseCrashed, halted(inventory.HaltedByCrash), guest.tellCrash},
	{CauseWrongNetwork, guest.isOnWrongNetwork, func(g guest) explanation { return explanationOf(g.network) }},
	{CauseLinkDown, guest.isCutOff, func(g guest) explanation { return explanationOf(g.link) }},
	{CauseNothingToBoot, bootShows(noBootDevice), saying("its firmware found nothing to boot",
		"give it a disk or an ISO with a system on it, or a network boot server that knows it, and check its boot order")},
	{CauseNothingToBoot, bootShows(noNetworkBoot), saying("its network boot found nothing to boot",
		"have DHCP give its MAC a boot file that the boot server has, or give it a disk with a system on it")},
	{CauseBootFailed, bootShows(kernelPanic), saying("its kernel has panicked",
		"check its image, its kernel's arguments and its memory, and then reset it")},
	{CauseBootFailed, bootShows(emergencyShell), saying("its boot failed, and ended in an emergency shell",
		"read on its console what failed. Most often it found no root disk, or its config is wrong")},
	{CauseNameLookup, consoleShows(failedLookup), saying("a name that it needs does not resolve",
		"check that the guest's DNS server answers, and that it has the API server's names, such as api-int")},
	{CauseClock, consoleShows(certificateNotYetValid), saying(
		"it finds a certificate not yet valid, so its clock is behind",
		"set the guest's clock, and check the hypervisor's clock and the domain's <clock> element")},
	{CauseClock, consoleShows(certificateExpired), saying("it finds that a certificate has expired",
		"check the guest's clock. If that is right, renew the server's certificate or make the guest's config anew")},
	{CauseInstalling, guest.awaitsControlPlane, saying(
		"it waits for its Ignition config, as workers do until the control plane is up",
		"wait. If the control plane is up, read the log of the config's server (on OpenShift, machine-config-server)")},
	{CauseIgnition, bootShows(configNotServed), saying("Ignition's server answers, and has no config for it",
		"read the log of that server (on OpenShift, machine-config-server, at port 22623 of api-int)")},
	{CauseIgnition, bootShows(failedFetch), saying("Ignition cannot fetch its config",
		"hosts wait like this until the config's server has started. If it has, check the way to it "+
			"(on OpenShift, port 22623 of api-int), and that the config's CA is this cluster's")},
	{CauseClock, guest.hasWrongClock, guest.tellWrongClock},
	{CauseNeverRegistered, guest.neverRegistered, guest.tellNeverRegistered},
	{CauseKubeletCannotAsk, guest.cannotAsk, guest.tellCannotAsk},
	{CauseInstalling, guest.isInstalling, saying("it is still writing or downloading, as an installer does", "")},
	{CauseIdle, guest.isIdle, guest.tellIdle},
}

// withCause gives the progress of a host that has not joined its cause, if a sign shows one.
func (f hostFacts) withCause(p Progress, now time.Time) Progress {
	if p.Joined {
		return p
	}
	g := guest{hostFacts: f, signs: f.host.signs, Progress: p, now: now}
	p.Doing = g.doing()
	for _, row := range causes {
		if row.shows(g) {
			found := row.tell(g)
			p.Cause, p.Why, p.Advice = row.cause, found.why, found.advice
			break
		}
	}
	return p
}

func saying(why, fix string) func(guest) explanation {
	return func(guest) explanation { return explanation{why, advise(fix)} }
}

func explanationOf(p inventory.Problem) explanation {
	return explanation{p.Found, Advice{p.Fix, p.Command}}
}

func halted(halt inventory.Halt) func(guest) bool {
	return func(g guest) bool { return g.Stage == StageOff && g.halt == halt }
}

// consoleShows is for an error that a kubelet may print too.
func consoleShows(message consoleMessage) func(guest) bool {
	return func(g guest) bool { return g.message == message && g.consoleCounts() }
}

// bootShows is for an error that a guest has got past once its kubelet listens.
func bootShows(message consoleMessage) func(guest) bool {
	return func(g guest) bool { return consoleShows(message)(g) && !g.kubeletListens }
}

// consoleCounts reports whether the next step is the guest's, and its console has grown since its last.
// A guest that has just asked is past any error that its console still shows.
func (g guest) consoleCounts() bool {
	hasNextStep := g.hasYetToAsk() || g.Lacks == lacksHeartbeat
	grewSinceStage := g.OrEarlier || !g.consoleWritten.Before(g.At.Add(-timeTolerance))
	return hasNextStep && grewSinceStage && !g.workedSinceError()
}

// workedSinceError goes by the present rates too, since an installer that prints its progress keeps the log new.
func (g guest) workedSinceError() bool {
	return g.worksWithoutKubelet() || g.consoleWritten.Before(g.worked.Add(-workLag))
}

func (g guest) worksWithoutKubelet() bool {
	return !g.kubeletListens && g.rates != nil && g.rates.IsWork()
}

func (g guest) awaitsControlPlane() bool {
	isNewCluster := g.firstNode.IsZero() || g.now.Sub(g.firstNode) < controlPlaneTime
	return isNewCluster && bootShows(configNotServed)(g)
}

func (g guest) hasYetToAsk() bool { return g.Stage != StageOff && g.Stage.Before(StageClientCSR) }

// mayBecomeNode is false while the cluster cannot show that the host has joined, and for a bootstrap machine.
func (g guest) mayBecomeNode() bool {
	return g.hasYetToAsk() && g.hasCluster && !isBootstrapName(g.host.Domain, g.host.Name)
}

func (g guest) isAlive() bool { return g.node != nil && g.node.Alive }

func (g guest) isOnWrongNetwork() bool { return g.network.Found != "" && !g.isAlive() }

func (g guest) isCutOff() bool { return g.link.Found != "" && !g.isAlive() }

// hasWrongClock leaves a CSR that waits to give its own reason.
func (g guest) hasWrongClock() bool {
	if g.Lacks != lacksReady && g.Lacks != lacksHeartbeat {
		return false
	}
	return g.inThisBoot(g.node.Heartbeat) && g.node.clockError.Abs() > maxClockError
}

func (g guest) neverRegistered() bool {
	return g.Lacks == lacksNode && g.now.Sub(g.client.At) > registerTime
}

func (g guest) cannotAsk() bool { return g.mayBecomeNode() && g.kubeletListens && g.Lacks == lacksCSR }

func (g guest) isInstalling() bool { return g.mayBecomeNode() && g.worksWithoutKubelet() }

func (g guest) isIdle() bool {
	return g.mayBecomeNode() && !g.kubeletListens && g.quietFor() >= idleTime
}

func (g guest) quietFor() time.Duration {
	if g.quietSince.IsZero() {
		return 0
	}
	return g.now.Sub(g.quietSince)
}

func (g guest) tellStorageError() explanation {
	return explanation{"libvirt paused it, since its disk could not be read or written",
		adviseCommand("make room where its disk is stored, or mend that storage, and then run:",
			"virsh resume "+ShellWord(g.host.Domain))}
}

func (g guest) tellCrash() explanation {
	command := "virsh start " + ShellWord(g.host.Domain)
	if g.host.Paused {
		command = "virsh destroy " + ShellWord(g.host.Domain) + " && " + command
	}
	return explanation{"libvirt says that it crashed",
		adviseCommand("read its log in /var/log/libvirt/qemu, see whether the hypervisor ran out of memory, and then run:",
			command)}
}

func (g guest) tellWrongClock() explanation {
	direction := "ahead of"
	if g.node.clockError < 0 {
		direction = "behind"
	}
	// Rounding keeps the sentence the same from one heartbeat to the next.
	by := Span(g.node.clockError.Abs().Round(time.Minute))
	return explanation{fmt.Sprintf("its clock is %s %s the API server's, and %s", by, direction, g.Why),
		g.after("set the guest's clock, and give it a time server; ")}
}

func (g guest) tellNeverRegistered() explanation {
	return explanation{
		fmt.Sprintf("its certificate for %s was issued over a minute ago, and its kubelet has not registered", g.client.Node),
		g.readKubeletLog().after("the kubelet most likely exits, as it does without its container runtime; "),
	}
}

func (g guest) tellCannotAsk() explanation {
	found := g.findWhyItCannotAsk()
	if g.certificate == selfSigned {
		found.advice.Fix += ". But " + g.adviceOnAnotherClustersNode()
	}
	return found
}

func (g guest) findWhyItCannotAsk() explanation {
	const why = "its kubelet is listening, and no new CSR has its name"
	switch {
	case consoleShows(failedConnection)(g):
		return explanation{why + "; its console shows connections that fail",
			advise("check the guest's routes to the API server, any firewall on the way, and the load balancer")}
	case g.clusterListsNoToken:
		return explanation{why + "; cluster-info lists no valid bootstrap token",
			adviseCommand("join it again with a new token. On a control-plane node, run:",
				"kubeadm token create --print-join-command")}
	case consoleShows(refusedCredential)(g):
		return explanation{why + "; its console shows that the API server refuses its credential",
			advise("give it this cluster's bootstrap credential. Its own has expired, or is from an earlier install")}
	}
	const usual = "the usual causes are its way to the API server (DNS, a route, a firewall), its bootstrap " +
		"credential, and its clock; "
	return explanation{why, g.readKubeletLog().after(usual)}
}

func (g guest) readKubeletLog() Advice {
	if g.host.Domain == "" {
		return advise("log in to it and run `journalctl -u kubelet`")
	}
	return adviseCommand("run `journalctl -u kubelet` in the guest:", g.consoleCommand())
}

func (g guest) tellIdle() explanation {
	why := "it has sent no packet and written nothing for minutes"
	if g.lacksKubelet {
		why += ", and runs no kubelet"
	}
	return explanation{why, adviseCommand("if it is not to be a node, leave it out with --exclude. "+
		"Otherwise see whether it waits at a prompt, or has nothing to boot:", g.consoleCommand())}
}

// doing says what its counters show, such as "writing 40 MB/s". It is empty if they are not known.
func (g guest) doing() string {
	const busyCPU, briefQuiet = 0.5, 10 * time.Second
	switch r := g.rates; {
	case r == nil || g.Stage == StageOff:
		return ""
	case r.Written >= inventory.WorkRate && r.Written >= r.Received/2:
		return "writing " + byteRate(r.Written)
	case r.IsWork():
		return "downloading " + byteRate(r.Received)
	case g.quietFor() >= idleTime:
		return "idle for " + Span(g.quietFor())
	case r.CPU >= busyCPU:
		return fmt.Sprintf("using %.0f%% CPU", 100*r.CPU)
	case g.quietFor() >= briefQuiet:
		return "idle for " + Span(g.quietFor())
	}
	return "nearly idle"
}

func byteRate(perSecond float64) string {
	if perSecond < 1e6 {
		return fmt.Sprintf("%.0f kB/s", perSecond/1e3)
	}
	return fmt.Sprintf("%.0f MB/s", perSecond/1e6)
}
