package inventory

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
	// SkippedLine is a line of a file that could not be understood.
	SkippedLine ProblemKind = "skipped line"
	// Unmatched is an option that matches nothing.
	Unmatched ProblemKind = "unmatched"
)

// Problem is something that is wrong, and what would mend it.
type Problem struct {
	Kind ProblemKind
	// Sentence says what is wrong, and Fix what to do about it.
	Sentence, Fix string
	// Command, if set, carries out the fix in a shell.
	Command string
	// Cause is the error behind it, if any.
	Cause error
}

// Error returns the sentence.
func (p Problem) Error() string { return p.Sentence }

// Unwrap returns the cause.
func (p Problem) Unwrap() error { return p.Cause }
