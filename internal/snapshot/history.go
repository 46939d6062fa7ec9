package snapshot

import (
	"cmp"
	"slices"
	"time"
)

const (
	// teardownTime is longer than a teardown makes a node wait.
	teardownTime = time.Minute
	// refileTime is longer than a kubelet takes to file anew for a CSR that has vanished.
	refileTime = 20 * time.Minute
)

// History is the part of a [Timeline] that a report shows and stores. It has each
// node of one cluster, also those that are gone.
type History []HostHistory

// NeverJoined returns the hosts that never joined.
func (h History) NeverJoined() History {
	return keep(h, func(host HostHistory) bool { return !host.HasJoined() })
}

// Tally reads like "3 of 5 nodes joined".
func (h History) Tally() string {
	return tally(len(h)-len(h.NeverJoined()), len(h), "node") + " joined"
}

// HostHistory is all that happened to a host, to a Node that is no host's, or to the
// CSRs under a name that is nobody's.
type HostHistory struct {
	// Key tells the host from the others. It is empty if there were only CSRs.
	Key     string   `json:"key"`
	Name    string   `json:"name"`
	Domain  string   `json:"domain"`
	Address string   `json:"address"`
	Names   []string `json:"names"`
	// InCluster is set once it has been seen together with the cluster.
	InCluster bool `json:"inCluster"`
	// Joined is when it first joined, and Left when it last ceased to count as joined, unless it does again.
	Joined   time.Time `json:"joined,omitzero"`
	Left     time.Time `json:"left,omitzero"`
	LastSeen time.Time `json:"lastSeen"`
	Timeline []Step    `json:"timeline"`
	Holdups  []Holdup  `json:"holdups"`
	// Proof is the last one that showed anything, and Checked is when it last held.
	Proof
	Checked time.Time `json:"proofAt,omitzero"`
}

// Holdup is a time in which a node waited for one reason.
type Holdup struct {
	Stage Stage  `json:"stage"`
	Lacks string `json:"lacks"`
	Cause Cause  `json:"cause,omitempty"`
	Why   string `json:"why"`
	Fix   string `json:"fix"`
	// Command is the shell command that Fix names, if any.
	Command string    `json:"command,omitempty"`
	From    time.Time `json:"from"`
	Until   time.Time `json:"until"`
	// Open is set if it still held at the last pass.
	Open bool `json:"open"`
	// The rest is the evidence, as it was when the reason was first Seen.
	Seen time.Time `json:"seen"`
	Host *Host     `json:"host,omitempty"`
	Node *Node     `json:"node,omitempty"`
	CSR  *CSR      `json:"csr,omitempty"`
}

// HeldUpBy is the cause or, if none was known, what it lacked.
func (h Holdup) HeldUpBy() string { return cmp.Or(string(h.Cause), h.Lacks) }

// Length is how long it held.
func (h Holdup) Length() time.Duration { return h.Until.Sub(h.From) }

// Is reports whether two holdups of one host are the same one.
func (h Holdup) Is(other Holdup) bool {
	return h.From.Equal(other.From) && h.HeldUpBy() == other.HeldUpBy()
}

// String names the host, with its domain.
func (h HostHistory) String() string { return nameWithDomain(h.Name, h.Domain) }

// HasJoined reports whether it ever joined.
func (h HostHistory) HasJoined() bool { return !h.Joined.IsZero() }

// JoinedUntil is when it was last seen to count as joined.
func (h HostHistory) JoinedUntil() time.Time { return cmp.Or(h.Left, h.LastSeen) }

// MainHoldup is the one that best tells why the node did not come further. That is the last
// one at its furthest stage, since a teardown only sets it back. But a guest that has been
// booted again, and still hangs there, is told by that.
func (h HostHistory) MainHoldup() Holdup {
	var main Holdup
	for _, holdup := range h.Holdups {
		isBrief := !holdup.Open && holdup.Length() < min(teardownTime, main.Length())
		isBooting := holdup.Stage == StageRunning || holdup.Stage == StageLeased
		stillHangs := holdup.Open && holdup.Length() >= refileTime
		// Being off comes before every stage, but a crash ends any.
		hasHalted := holdup.Stage == StageOff && holdup.Cause.IsFault() && holdup.Open
		switch {
		case hasHalted, main.Stage.Before(holdup.Stage), holdup.Stage == main.Stage && !isBrief, isBooting && stillHangs:
			main = holdup
		}
	}
	return main
}

func (h HostHistory) waitedFor(csr string) bool {
	return slices.ContainsFunc(h.Holdups, func(h Holdup) bool { return h.CSR != nil && h.CSR.Name == csr })
}

// clone copies the lists that a timeline changes in place.
func (h HostHistory) clone() HostHistory {
	h.Timeline, h.Holdups = List(h.Timeline), List(h.Holdups)
	return h
}
