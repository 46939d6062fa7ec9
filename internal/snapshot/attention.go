package snapshot

import (
	"slices"
	"strings"

	"github.com/samber/lo"

	"github.com/nodevouch/nodevouch/hypervisor/inventory"
)

// maxLeaseOnlyHosts is how many machines of a lease file are still taken for a lab's nodes.
const maxLeaseOnlyHosts = 30

// isOnlyInLeaseFile is true of a machine that is only in a lease file, as a LAN's printers are.
func (h Host) isOnlyInLeaseFile() bool {
	isKnownToCluster := len(h.Objects)+len(h.Nodes) > 0
	hasGivenName := inventory.Origin(h.NamesFrom[h.Name]).IsGiven()
	if h.Domain != "" || isKnownToCluster || hasGivenName {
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
	return m.Stage.Before(StageClientCSR) && strings.Contains(m.Domain+" "+ShortName(m.Name), "bootstrap")
}

// HeldUp reports whether something keeps it from being a linked node. A machine
// that is off and has no Node is a spare.
func (m HostStatus) HeldUp() bool {
	if m.Stage == StageOff {
		return m.Node != ""
	}
	if m.isBootstrap() {
		return false
	}
	return !m.Joined || m.Lacks != ""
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
