package snapshot

import (
	"slices"
	"strings"
	"time"

	"github.com/samber/lo"

	"github.com/nodevouch/nodevouch/hypervisor/inventory"
)

// signs is what the hypervisor and the cluster showed of one host, for the table in cause.go.
// It has none of a guest's text, and is not stored.
type signs struct {
	halt inventory.Halt
	// link and network are zero unless its NIC is cut off, or is on the wrong network.
	link, network inventory.Problem
	// rates is nil if the counters are not known.
	rates              *inventory.Rates
	quietSince, worked time.Time
	// message is the last that its console showed, and consoleWritten is when that log last grew.
	message        consoleMessage
	consoleWritten time.Time
	// kubeletListens is set if it answers on the kubelet's port, and lacksKubelet if it was asked and does not.
	kubeletListens, lacksKubelet bool
	// certificate is what it shows on that port.
	certificate portCertificate
	// usesAddress is set if it answers at an address of its own, whether or not it has a lease.
	usesAddress bool
	// clusterListsNoToken is the same for every host.
	clusterListsNoToken bool
	// firstNode is when the cluster's oldest Node registered, or zero. It too is the same for every host.
	firstNode time.Time
}

// portCertificate is a kind of certificate on the kubelet's port.
type portCertificate int

const (
	// noCertificate is what a kubelet shows that has yet to be issued its serving certificate.
	noCertificate portCertificate = iota
	// selfSigned is shown both before and after a kubelet has joined, whichever cluster it is for.
	selfSigned
	// ofNoNewKubelet is any that a kubelet cannot have while it waits to join this cluster.
	ofNoNewKubelet
)

func (in Input) certificateOf(h *inventory.Host) portCertificate {
	answer, showsOne := lo.Find(in.Inventory.KubeletAnswers(h), func(a inventory.PortAnswer) bool {
		return a.WhyNot == "" && len(a.Chain) > 0
	})
	switch _, isSelfSigned := answer.SelfSignedFor(); {
	case !showsOne:
		return noCertificate
	case isSelfSigned && !in.Inventory.IsOpenShift():
		return selfSigned
	}
	return ofNoNewKubelet
}

// consoleMessage is a kind of line on a console.
type consoleMessage int

const (
	// noFault is also the kind of each line which shows that the guest has got further.
	noFault consoleMessage = iota
	noBootDevice
	noNetworkBoot
	kernelPanic
	emergencyShell
	failedLookup
	certificateNotYetValid
	certificateExpired
	configNotServed
	failedFetch
	failedConnection
	refusedCredential
)

// consolePhrases tell a line's kind. The first row counts of which the line has any phrase.
var consolePhrases = []struct {
	kind    consoleMessage
	phrases []string
}{
	// SeaBIOS, and OVMF with and without a shell to fall back on.
	{noBootDevice, []string{"No bootable device", "No bootable option or device", "UEFI Interactive Shell"}},
	// iPXE, and OVMF's own network boot.
	{noNetworkBoot, []string{"Nothing to boot", "No more network devices", "PXE-E"}},
	{kernelPanic, []string{"Kernel panic - not syncing"}},
	// dracut, systemd and CoreOS.
	{emergencyShell, []string{"Entering emergency mode", "You are in emergency mode", "Press Enter for emergency shell"}},
	// Go, as in Ignition and the kubelet, and then curl and the C library.
	{failedLookup, []string{"dial tcp: lookup ", "no such host", "Could not resolve host", "failure in name resolution"}},
	// curl, and then Go and curl. Go has the same phrase for both faults, which kindOf tells apart.
	{certificateNotYetValid, []string{"certificate is not yet valid"}},
	{certificateExpired, []string{"x509: certificate has expired", "problem: certificate has expired"}},
	// The firmware starts or tries another device, a kernel starts, or systemd goes on.
	{noFault, []string{"SeaBIOS (version", "Booting from ", "BdsDxe: starting", "Linux version ", "Reached target"}},
	// The boot has ended, Ignition has its config, or a kubelet has its certificate.
	{noFault, []string{" login:", "GET result: OK", "Certificate rotation detected", "Successfully registered node"}},
	// OpenShift's bootstrap machine gives this answer to every worker.
	{configNotServed, []string{"GET result: Internal Server Error"}},
	{failedFetch, []string{"GET error: ", "GET result: ", "failed to fetch config"}},
	// A kubelet's other errors. They also show that it has got past the name, or past the server's certificate.
	{failedConnection, []string{"dial tcp "}},
	{refusedCredential, []string{"certificate signing request: Unauthorized"}},
}

// lastMessage returns the kind and the place of the last line that shows a fault, unless a later one
// shows that the guest has got further.
func lastMessage(lines []string) (kind consoleMessage, at int) {
	for at, line := range slices.Backward(lines) {
		kind, isKnown := kindOf(line)
		if kind == noBootDevice && slices.ContainsFunc(lines[:at], showsFailedNetworkBoot) {
			// The firmware gives up in the same words, whatever it has tried.
			return noNetworkBoot, at
		}
		if isKnown {
			return kind, at
		}
	}
	return noFault, 0
}

func kindOf(line string) (kind consoleMessage, isKnown bool) {
	isInLine := func(phrase string) bool { return strings.Contains(line, phrase) }
	for _, row := range consolePhrases {
		if !slices.ContainsFunc(row.phrases, isInLine) {
			continue
		}
		if row.kind == certificateExpired && isInLine(" is before ") {
			// Go goes on to say whether the time is before or after the certificate's date.
			return certificateNotYetValid, true
		}
		return row.kind, true
	}
	return noFault, false
}

func showsFailedNetworkBoot(line string) bool {
	kind, _ := kindOf(line)
	return kind == noNetworkBoot
}

// firstNode is when the cluster's oldest Node registered. It is zero if no Node is known.
func (in Input) firstNode() time.Time {
	created := func(n ClusterNode) time.Time { return n.Created }
	return lo.Earliest(each(lo.FromPtr(in.Cluster).Nodes, created)...)
}

func (in Input) signsOf(h *inventory.Host, misplaced inventory.Problem, firstNode time.Time) signs {
	activity := in.Activities[h.UUID]
	s := signs{
		halt: activity.Halt, network: misplaced, rates: activity.Rates,
		quietSince: activity.QuietSince, worked: activity.Worked, consoleWritten: activity.Console.Written,
		clusterListsNoToken: in.Cluster != nil && in.Cluster.ListsNoToken, firstNode: firstNode,
	}
	s.link, _ = in.Inventory.LinkProblem(h)
	s.message, _ = lastMessage(activity.Console.Lines)
	if h.Node == nil && !h.IsOnlyLeased() {
		listens, isKnown := in.Inventory.KubeletListens(h)
		s.kubeletListens, s.lacksKubelet = listens, isKnown && !listens
		s.certificate = in.certificateOf(h)
		s.usesAddress = listens || in.Inventory.RefusesKubeletPort(h)
	}
	return s
}
