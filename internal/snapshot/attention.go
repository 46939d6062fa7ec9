package snapshot

import (
	"slices"
	"strings"

	"github.com/samber/lo"

	"github.com/nodevouch/nodevouch/hypervisor/inventory"
)

// mostBystanders is how many machines of a lease file are still taken for a lab's nodes.
const mostBystanders = 30

// isBystander is true of a machine that is only in a lease file, as a LAN's printers are.
func (h Host) isBystander() bool {
	if h.Domain != "" || len(h.Objects)+len(h.Nodes) > 0 || inventory.Origin(h.NamesFrom[h.Name]).IsGiven() {
		return false
	}
	return h.Progress != nil && h.Progress.Stage.Before(StageClientCSR)
}

// WithoutCrowd leaves out, and counts, the machines that are only in a lease file,
// if they are too many to be the lab's nodes.
func (s Snapshot) WithoutCrowd() (rest Snapshot, crowd int) {
	crowd = lo.CountBy(s.Hosts, Host.isBystander)
	if crowd <= mostBystanders {
		return s, 0
	}
	s.Hosts = keep(s.Hosts, func(h Host) bool { return !h.isBystander() })
	return s, crowd
}

// isBootstrap is true of OpenShift's bootstrap machine, which never becomes a node.
func (m Member) isBootstrap() bool {
	return m.Stage.Before(StageClientCSR) && strings.Contains(m.Domain+" "+ShortName(m.Name), "bootstrap")
}

// HeldUp reports whether something keeps it from being a linked node. A machine
// that is off and has no Node is a spare.
func (m Member) HeldUp() bool {
	if m.Stage == StageOff {
		return m.Node != ""
	}
	return (!m.Joined || m.Lacks != "") && !m.isBootstrap()
}

// InOrder reports whether no node or CSR is held up, and there is no problem.
func (s Snapshot) InOrder() bool {
	s, _ = s.WithoutCrowd()
	groups, _ := s.Waiting()
	return len(s.Problems)+len(groups) == 0 && !slices.ContainsFunc(s.Members(), Member.HeldUp) && !s.IsContradicted()
}

// Strays returns the newest pending CSR of each node name that is no member's.
func (s Snapshot) Strays() []Batch {
	groups, _ := s.Waiting()
	if len(groups) == 0 {
		return nil
	}
	names, holding := map[string]bool{}, map[string]bool{}
	for _, m := range s.Members() {
		for _, name := range m.Names {
			names[strings.ToLower(name)] = name != ""
		}
		holding[m.CSR] = true
	}
	return keep(each(groups, lo.FirstOrEmpty), func(b Batch) bool { return !names[b.Node] && !holding[b.Name] })
}
