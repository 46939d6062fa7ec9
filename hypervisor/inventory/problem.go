package inventory

import (
	"errors"
	"slices"
)

// ProblemKind is what code may ask of a problem. Its words are only for people.
type ProblemKind string

// The kinds of problem with the hosts.
const (
	// Unread is a source that does not answer, or cannot be relied on just now.
	Unread ProblemKind = "unread"
	// NoNetwork means that the cluster's network is not known.
	NoNetwork ProblemKind = "no network"
	// NoLeases means that no source has the leases of a host's LAN.
	NoLeases ProblemKind = "no leases"
	// NoWire means that this machine may not ask its guests for their addresses.
	NoWire ProblemKind = "no wire"
	// NetworkUnusable is a domain that is paused, has a clone's MAC, or is on a network that is stopped.
	NetworkUnusable ProblemKind = "network unusable"
	// LinkDown is a NIC whose link is set down, and Unplugged a tap that is on no bridge.
	LinkDown  ProblemKind = "link down"
	Unplugged ProblemKind = "unplugged"
	// NotInService is a BareMetalHost on which no node can run.
	NotInService ProblemKind = "not in service"
	// AddressListed is a host's address that another host's Machine lists.
	AddressListed ProblemKind = "address listed"
	// SkippedLine is a line of a file that could not be understood.
	SkippedLine ProblemKind = "skipped line"
	// Unmatched is an option that matches nothing.
	Unmatched ProblemKind = "unmatched"
	// Unreliable is what would be Unread, in a listing that decides nothing.
	Unreliable ProblemKind = "unreliable"
)

// Problem is something that is wrong, and what would mend it.
type Problem struct {
	Kind ProblemKind
	// Source is the source that it is about, if any.
	Source string
	// Found says what is wrong, and Fix what to do about it.
	Found, Fix string
	// Command, if set, carries out the fix in a shell.
	Command string
	// CommandFollows is set if Fix only leads up to the command, so that one line of text needs both.
	CommandFollows bool
	// Cause is the error behind it, if any.
	Cause error
}

// Error returns what was found.
func (p Problem) Error() string { return p.Found }

// WithFix returns what was found, and then the fix if there is one, with the command that it leads up to.
func (p Problem) WithFix() string {
	switch {
	case p.Fix == "":
		return p.Found
	case p.CommandFollows && p.Command != "":
		return p.Found + "; " + p.Fix + " " + p.Command
	}
	return p.Found + "; " + p.Fix
}

// Unwrap returns the cause.
func (p Problem) Unwrap() error { return p.Cause }

// ErrorKey has the source and the kind of each problem that err wraps. It is the same for two attempts
// that fail in the same way, whose words may differ by such things as a local port.
func ErrorKey(err error) string {
	var key string
	for p := (Problem{}); errors.As(err, &p); err = p.Cause {
		key += p.Source + ":" + string(p.Kind) + ":"
	}
	return key
}

// AllProblems returns every problem that Join met.
func (inv *Inventory) AllProblems() []Problem { return inv.problems }

// texts gives each problem of these kinds as a line.
func (inv *Inventory) texts(kinds ...ProblemKind) []string {
	var texts []string
	for _, p := range inv.problems {
		if slices.Contains(kinds, p.Kind) {
			texts = append(texts, p.WithFix())
		}
	}
	return texts
}

// Unread says what could not be read. While there is any such thing, the
// absence of a host proves nothing.
func (inv *Inventory) Unread() []string { return inv.texts(Unread) }

// Problems is Unread, and what is wrong with the choice of networks.
func (inv *Inventory) Problems() []string { return append(inv.Unread(), inv.texts(NoNetwork)...) }

// Warnings are worth a warning but stop nothing: options that match nothing, and
// lines of a file that were skipped.
func (inv *Inventory) Warnings() []string {
	return inv.texts(SkippedLine, Unmatched, Unreliable, NoLeases, NoWire)
}

// NoLeases says on which of the hosts' bridges libvirt has no leases to give,
// and what to do about it. It is empty if there is no such bridge.
func (inv *Inventory) NoLeases() string { return first(inv.texts(NoLeases)) }
