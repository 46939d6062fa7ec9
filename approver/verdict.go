package approver

import (
	"slices"
	"strings"
)

// Reason says why a request is approved or stays pending.
type Reason string

// Approved is the reason of every approval.
const Approved Reason = "NodeVouchApproved"

// The reasons to stay pending, in the order in which they are checked. AskAgain is also that of the only denial.
const (
	Malformed        Reason = "Malformed"
	WrongRequester   Reason = "WrongRequester"
	StaleEvidence    Reason = "StaleEvidence"
	UnknownHost      Reason = "UnknownHost"
	AmbiguousName    Reason = "AmbiguousName"
	HostOff          Reason = "HostOff"
	Superseded       Reason = "Superseded"
	NodeAlive        Reason = "NodeAlive"
	IdentityMismatch Reason = "IdentityMismatch"
	HostNotReady     Reason = "HostNotReady"
	NoKubelet        Reason = "NoKubelet"
	Abandoned        Reason = "Abandoned"
	Contested        Reason = "Contested"
	Settling         Reason = "Settling"
	AskAgain         Reason = "AskAgain"
	ForeignName      Reason = "ForeignName"
	ForeignAddress   Reason = "ForeignAddress"
)

// Reasons lists Approved, and then every reason to stay pending.
func Reasons() []Reason {
	return []Reason{Approved, Malformed, WrongRequester, StaleEvidence, UnknownHost, AmbiguousName, HostOff,
		Superseded, NodeAlive, IdentityMismatch, HostNotReady, NoKubelet, Abandoned, Contested, Settling, AskAgain,
		ForeignName, ForeignAddress}
}

// Verdict is the decision on one request. The zero value does not approve.
type Verdict struct {
	Reason Reason
	// Found gives the evidence for an approval, or what holds the request up. It has
	// no running times, so it changes only when the facts do.
	Found string
	// Fix says what to do about that. An approval has none.
	Fix string
	// Command is the shell command that Fix names, if it names one.
	Command string
	// Watching is set if all that holds the request up is that a node has not
	// been watched for long enough.
	Watching bool
	// Asking is set if the resolver or the wire has yet to answer, which may change it in a moment.
	Asking bool
	// Routine is set for a wait that an ordinary join goes through. It calls for no warning and no Event.
	Routine bool
	// NeedsHandshake is set if it rests on the kubelet's answer, which must then be kept fresh.
	NeedsHandshake bool
}

// Message is what was found, and then the fix.
func (v Verdict) Message() string {
	if v.Fix == "" {
		return v.Found
	}
	return v.Found + "; " + v.Fix
}

// Approves reports whether the request may be approved.
func (v Verdict) Approves() bool { return v.Reason == Approved }

// Denies reports whether the request is to be denied, so that its kubelet asks again.
func (v Verdict) Denies() bool { return v.Reason == AskAgain }

// WouldPass reports whether the request passes, or lacks only fresh results of its queries.
func (v Verdict) WouldPass() bool {
	return v.Approves() || v.AwaitsHandshakes() || v.Asking && v.Reason == StaleEvidence
}

// AwaitsHandshakes reports whether a kubelet answers, and has only to go on doing so for a few seconds.
func (v Verdict) AwaitsHandshakes() bool { return v.Reason == Settling && v.NeedsHandshake }

// Final reports whether waiting for new evidence is of no use.
func (v Verdict) Final() bool {
	return slices.Contains([]Reason{Malformed, WrongRequester, Superseded, Abandoned}, v.Reason)
}

func pending(reason Reason, found string, fix advice) *Verdict {
	// The requester chooses how long its names are.
	const limit = 700
	if len(found) > limit {
		found = strings.ToValidUTF8(found[:limit], "") + "..."
	}
	return &Verdict{Reason: reason, Found: found, Fix: fix.text, Command: fix.command}
}
