package snapshot

import (
	"reflect"
	"time"

	"github.com/nodevouch/nodevouch/approver"
)

// WithoutErrorDetails returns the snapshot without the words of errors from outside, so that
// two snapshots of one outage compare as equal. It is not for showing.
func (s Snapshot) WithoutErrorDetails() Snapshot {
	s.Problems = each(s.Problems, func(p Problem) Problem { return Problem{Found: p.Key()} })
	s.CSRs = each(s.CSRs, func(c CSR) CSR {
		if c.Reason == string(approver.StaleEvidence) {
			c.Message, c.Found = "", ""
		}
		return c
	})
	return s
}

// WithoutRates returns the snapshot without what the guests' counters show, which differs in every pass.
func (s Snapshot) WithoutRates() Snapshot {
	s.Hosts = each(s.Hosts, func(h Host) Host {
		h.signs = signs{}
		if h.Progress != nil {
			h.Progress = new(*h.Progress)
			h.Progress.Doing = ""
		}
		return h
	})
	return s
}

// SaysTheSameAs reports whether two snapshots differ only in what moves with the time, such as
// heartbeats, and in the hosts that [Snapshot.WithoutOtherMachines] leaves out.
func (s Snapshot) SaysTheSameAs(other Snapshot) bool {
	timeless := func(s Snapshot) Snapshot {
		s, _ = s.WithoutErrorDetails().WithoutRates().WithoutOtherMachines()
		s.Time, s.History = time.Time{}, nil
		s.Nodes = each(s.Nodes, func(n Node) Node {
			n.Heartbeat, n.clockError = time.Time{}, 0
			return n
		})
		s.CSRs = each(s.CSRs, func(c CSR) CSR {
			c.Explain = nil
			return c
		})
		return s
	}
	return reflect.DeepEqual(timeless(s), timeless(other))
}
