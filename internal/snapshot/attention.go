package snapshot

import (
	"regexp"
	"slices"
	"strings"

	"github.com/samber/lo"
)

// maxLeaseOnlyHosts is how many machines of a lease file are still taken for a lab's nodes.
const maxLeaseOnlyHosts = 30

// isOnlyInLeaseFile is true of a machine that is only in a lease file, as a LAN's printers are.
func (h Host) isOnlyInLeaseFile() bool {
	isKnownToCluster := len(h.Objects)+len(h.Nodes) > 0
	if h.Domain != "" || isKnownToCluster || h.hasGivenName() {
		return false
	}
	return h.Progress != nil && h.Progress.Stage.Before(StageClientCSR)
}

// WithoutOtherMachines leaves out, and counts, the hosts that are only in a lease file,
// if they are too many to be the lab's nodes.
func (s Snapshot) WithoutOtherMachines() (rest Snapshot, leftOut int) {
	leftOut = lo.CountBy(s.Hosts, Host.isOnlyInLeaseFile)
	if leftOut <= maxLeaseOnlyHosts {
		return s, 0
	}
	s.Hosts = keep(s.Hosts, func(h Host) bool { return !h.isOnlyInLeaseFile() })
	return s, leftOut
}

// isBootstrap is true of OpenShift's bootstrap machine, which never becomes a node.
func (m HostStatus) isBootstrap() bool {
	return m.Stage.Before(StageClientCSR) && isBootstrapName(m.Domain, m.Name)
}

// bootstrapLabel has the role at its end. A cluster's name, which may hold that word too, comes first.
var bootstrapLabel = regexp.MustCompile(`(^|[-_])bootstrap([-_]?\d+)?$`)

func isBootstrapName(domain, name string) bool {
	return bootstrapLabel.MatchString(ShortName(domain)) || bootstrapLabel.MatchString(ShortName(name))
}

// HeldUp reports whether something keeps it from being a linked node. A machine
// that is off and has no Node is a spare, unless a fault has stopped it.
func (m HostStatus) HeldUp() bool {
	if m.Stage == StageOff {
		return m.Node != "" || m.Cause.IsFault()
	}
	if m.isBootstrap() {
		return m.Cause.IsFault()
	}
	return !m.Joined || m.Lacks != ""
}

// Stuck returns the hosts whose cause is a fault.
func (s Snapshot) Stuck() []HostStatus {
	return keep(s.Statuses(), func(m HostStatus) bool { return m.Cause.IsFault() })
}

// InOrder reports whether no node or CSR is held up, and there is no problem.
func (s Snapshot) InOrder() bool {
	s, _ = s.WithoutOtherMachines()
	groups, _ := s.Waiting()
	if len(s.Problems) > 0 || len(groups) > 0 {
		return false
	}
	return !slices.ContainsFunc(s.Statuses(), HostStatus.HeldUp) && !s.IsContradicted()
}

// UnmatchedCSRs returns the newest pending CSR of each node name that is neither a host's nor a Node's.
func (s Snapshot) UnmatchedCSRs() []Batch {
	groups, _ := s.Waiting()
	if len(groups) == 0 {
		return nil
	}
	names, holding := map[string]bool{}, map[string]bool{}
	for _, m := range s.Statuses() {
		for _, name := range m.Names {
			names[strings.ToLower(name)] = name != ""
		}
		holding[m.CSR] = true
	}
	return keep(each(groups, lo.FirstOrEmpty), func(b Batch) bool { return !names[b.Node] && !holding[b.Name] })
}
