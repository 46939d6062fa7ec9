package snapshot

import (
	"cmp"
	"slices"
	"time"
)

// Stage is how far a host has come.
type Stage string

// The stages, in order.
const (
	// StageUnknown is a physical machine that has shown no sign of life.
	StageUnknown    Stage = "unknown"
	StageOff        Stage = "off"
	StageRunning    Stage = "running"
	StageLeased     Stage = "leased"
	StageClientCSR  Stage = "client CSR"
	StageRegistered Stage = "registered"
	StageServingCSR Stage = "serving CSR"
	StageReady      Stage = "Ready"
	StageLinked     Stage = "linked"
)

// Stages lists them all.
var Stages = []Stage{
	StageUnknown, StageOff, StageRunning, StageLeased, StageClientCSR,
	StageRegistered, StageServingCSR, StageReady, StageLinked,
}

// Before reports whether s comes before the other stage.
func (s Stage) Before(other Stage) bool { return slices.Index(Stages, s) < slices.Index(Stages, other) }

// Progress is where a host or a Node stands on its way to being a linked node.
type Progress struct {
	Stage Stage `json:"stage"`
	EventTime
	// Node is the name of the Node that this is about, if there is one yet.
	Node string `json:"node,omitempty"`
	// Joined means Ready, with a live heartbeat and no serving CSR outstanding.
	Joined bool `json:"joined"`
	// Lacks is a word or two for what holds it up, or empty. Why completes
	// "it is at this stage, but ...".
	Lacks string `json:"lacks,omitempty"`
	Why   string `json:"why,omitempty"`
	Advice
	// Cause is set if a sign shows why it has not joined. Why and Fix are then about that.
	Cause Cause `json:"cause,omitempty"`
	// Doing is what its counters show, such as "writing 40 MB/s". It changes all the time.
	Doing string `json:"doing,omitempty"`
	// CSR is the name of the CSR that holds it up, if one does.
	CSR      string `json:"csr,omitempty"`
	Timeline []Step `json:"timeline"`
}

// The values of Lacks on which a cause depends.
const (
	lacksName      = "no name"
	lacksCSR       = "no CSR"
	lacksNode      = "no Node"
	lacksHeartbeat = "no heartbeat"
	lacksReady     = "not Ready"
)

// HeldUpBy is the cause or, if none is known, what it lacks.
func (p Progress) HeldUpBy() string { return cmp.Or(string(p.Cause), p.Lacks) }

// EventTime is when something happened.
type EventTime struct {
	At time.Time `json:"at"`
	// OrEarlier is set if it was already so when it was first seen.
	OrEarlier bool `json:"orEarlier,omitempty"`
}

// Step is an entry in a timeline.
type Step struct {
	What string `json:"what"`
	EventTime
}

// Age says how long ago it was, such as "5 min" or ">5 min", or nothing if that is not known.
func (t EventTime) Age(now time.Time) string { return t.age(now, ">") }

func (t EventTime) age(now time.Time, moreThan string) string {
	if now.IsZero() || t.At.IsZero() {
		return ""
	}
	switch age := now.Sub(t.At); {
	case !t.OrEarlier:
		return Span(age)
	case age >= time.Second:
		return moreThan + Span(age)
	}
	return ""
}
