package snapshot

import "time"

// What became of a CSR.
const (
	Approved     = "approved"
	WouldApprove = "would-approve"
	Pending      = "pending"
	Denied       = "denied"
	Failed       = "failed"
)

// What became of a check, besides Failed.
const (
	Passed  = "passed"
	NotMade = "not-made"
)

// CSR is a CSR and its verdict.
type CSR struct {
	Name      string    `json:"name"`
	Node      string    `json:"node"`
	Kind      string    `json:"kind"`
	Verdict   string    `json:"verdict"`
	Reason    string    `json:"reason"`
	Message   string    `json:"message"`
	Fix       string    `json:"fix"`
	Created   time.Time `json:"created,omitzero"`
	Requester string    `json:"requester"`
	SANs      []string  `json:"sans"`
	Checks    []Check   `json:"checks"`
	// Found is the Message without its Fix, and Command is the shell command that Fix names, if any.
	Found   string `json:"found"`
	Command string `json:"command,omitempty"`
	// Explain makes the Checks, which costs as much as judging the CSR again. Any goroutine may call it.
	Explain func() []Check `json:"-"`
	// isOfStuckHost is set if its Fix points to its host's cause.
	isOfStuckHost bool
}

// WithChecks returns a copy of the CSRs in which each has its checks.
func WithChecks(csrs []CSR) []CSR { return each(csrs, CSR.withChecks) }

func (c CSR) withChecks() CSR {
	if c.Explain != nil {
		c.Checks, c.Explain = c.Explain(), nil
	}
	return c
}

// Check is one step of a verdict.
type Check struct {
	Name    string `json:"name"`
	Outcome string `json:"outcome"`
	Found   string `json:"found,omitempty"`
	Reason  string `json:"reason,omitempty"`
	Advice
}

// Decision is a kubelet CSR that was approved, denied or failed, by anyone.
type Decision struct {
	Name    string    `json:"name"`
	Node    string    `json:"node"`
	Kind    string    `json:"kind"`
	Verdict string    `json:"verdict"`
	Reason  string    `json:"reason"`
	Message string    `json:"message"`
	Created time.Time `json:"created"`
	At      time.Time `json:"at,omitzero"`
	Signed  bool      `json:"signed"`
}
