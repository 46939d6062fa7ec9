package snapshot

import (
	"regexp"
	"slices"
	"time"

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
	// usesAddress is set if it answers at an address of its own, whether or not it has a lease.
	usesAddress bool
	// clusterListsNoToken is the same for every host.
	clusterListsNoToken bool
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
	failedFetch
	failedConnection
	refusedCredential
)

// consolePatterns tell a line's kind. The first that matches counts.
var consolePatterns = []struct {
	kind    consoleMessage
	pattern *regexp.Regexp
}{
	// SeaBIOS, and OVMF with and without a shell to fall back on.
	{noBootDevice, regexp.MustCompile(`No bootable device|No bootable option or device|UEFI Interactive Shell`)},
	// iPXE, and OVMF's own network boot.
	{noNetworkBoot, regexp.MustCompile(`Nothing to boot|No more network devices|PXE-E\d\d`)},
	{kernelPanic, regexp.MustCompile(`Kernel panic - not syncing`)},
	// dracut, systemd and CoreOS.
	{emergencyShell, regexp.MustCompile(`(Entering|You are in) emergency mode|Press Enter for emergency shell`)},
	// Go, as in Ignition and the kubelet, and then curl and the C library.
	{failedLookup, regexp.MustCompile(`lookup \S+( on \S+)?: |Could not resolve host|failure in name resolution`)},
	// Go says "has expired or is not yet valid" of both, and then which it is.
	{certificateNotYetValid, regexp.MustCompile(`x509: .* current time \S+ is before|certificate is not yet valid`)},
	{certificateExpired, regexp.MustCompile(`(x509|certificate problem): certificate has expired`)},
	// The firmware starts or tries another device, a kernel starts, Ignition has its config, or systemd goes on.
	{noFault, regexp.MustCompile(
		`SeaBIOS \(version|Booting from |BdsDxe: starting|Linux version \d|GET result: OK|Reached target| login:`)},
	// A kubelet has its certificate, or has registered.
	{noFault, regexp.MustCompile(`Certificate rotation detected|Successfully registered node`)},
	{failedFetch, regexp.MustCompile(`ignition\[\d+\]: .*(GET error|GET result|failed to fetch config)`)},
	// A kubelet's other errors. They also show that it has got past the name, or past the server's certificate.
	{failedConnection, regexp.MustCompile(`dial tcp [\d\[]`)},
	{refusedCredential, regexp.MustCompile(`certificate signing request: Unauthorized`)},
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
	for _, p := range consolePatterns {
		if p.pattern.MatchString(line) {
			return p.kind, true
		}
	}
	return noFault, false
}

func showsFailedNetworkBoot(line string) bool {
	kind, _ := kindOf(line)
	return kind == noNetworkBoot
}

func (in Input) signsOf(h *inventory.Host, misplaced inventory.Problem) signs {
	activity := in.Activities[h.UUID]
	s := signs{
		halt: activity.Halt, network: misplaced, rates: activity.Rates,
		quietSince: activity.QuietSince, worked: activity.Worked, consoleWritten: activity.Console.Written,
		clusterListsNoToken: in.Cluster != nil && in.Cluster.ListsNoToken,
	}
	s.link, _ = in.Inventory.LinkProblem(h)
	s.message, _ = lastMessage(activity.Console.Lines)
	if h.Node == nil {
		listens, isKnown := in.Inventory.KubeletListens(h)
		s.kubeletListens, s.lacksKubelet = listens, isKnown && !listens
		s.usesAddress = listens || in.Inventory.RefusesKubeletPort(h)
	}
	return s
}
