package snapshot

import "github.com/samber/lo"

// Ending is how a host in a report's history stood at the last pass.
type Ending string

// The endings.
const (
	EndedJoined Ending = "joined"
	// EndedDown is a host that had joined, and no longer counts as joined.
	EndedDown Ending = "down"
	// EndedStuck is a host that runs, or a CSR that waits, and that has never joined.
	EndedStuck Ending = "not joined"
	// EndedOff is a host that is off, and has never joined.
	EndedOff Ending = "off"
	// EndedGone is a host or a CSR that is no longer there.
	EndedGone Ending = "gone"
	// EndedUnknown is a host that is still there, while the cluster cannot be read.
	EndedUnknown Ending = "unknown"
)

// HostEnding is a host's history, and how it ended.
type HostEnding struct {
	HostHistory
	Ending Ending
	// Last is its status at the last pass. That has no progress if it is gone.
	Last HostStatus
}

// Endings has one entry for each in the snapshot's history.
func (s Snapshot) Endings() []HostEnding {
	present := map[string]HostStatus{}
	for _, h := range s.Hosts {
		present[hostKey(h)] = h.Status()
	}
	for _, n := range s.Nodes {
		present[nodeKey(n.Name)] = n.Status()
	}
	return each(s.History, func(history HostHistory) HostEnding {
		last := present[history.Key]
		if last.Progress == nil {
			// A Node may outlast its host, or its hypervisor may not answer.
			last = present[nodeKey(history.Name)]
		}
		return HostEnding{history, s.endingOf(history, last), last}
	})
}

func (s Snapshot) endingOf(history HostHistory, last HostStatus) Ending {
	switch {
	case last.Progress == nil && lo.LastOrEmpty(history.Holdups).Open:
		return EndedStuck
	case last.Progress == nil && len(s.Problems) > 0 && (len(s.Hosts) == 0 || history.Domain == ""):
		return EndedUnknown
	case last.Progress == nil:
		return EndedGone
	case last.Joined:
		return EndedJoined
	case s.Cluster == "" && last.Stage != StageOff:
		return EndedUnknown
	case history.HasJoined():
		return EndedDown
	case last.Stage == StageOff && !last.Cause.IsFault():
		return EndedOff
	}
	return EndedStuck
}
