package snapshot

import (
	"encoding/json"
	"time"
)

// auditVersion changes when a line of the audit log can no longer be read as before.
const auditVersion = 1

// AuditLineStart is how every line of the audit log begins.
const AuditLineStart = `{"version":`

// The events of the audit log, besides Approved, WouldApprove, Pending and Failed.
const (
	// Approving comes before the approval is sent, and Approved after.
	Approving = "approving"
	// Denying and Denied are the same for a denial.
	Denying    = "denying"
	WouldDeny  = "would-deny"
	Patched    = "patched"
	WouldPatch = "would-patch"
	Contested  = "contested"
)

// Entry is a line of the audit log. It is about a CSR or about an object.
type Entry struct {
	Version  int       `json:"version"`
	Time     time.Time `json:"time"`
	Event    string    `json:"event"`
	Lab      string    `json:"lab,omitempty"`
	CSR      string    `json:"csr,omitempty"`
	Node     string    `json:"node,omitempty"`
	Kind     string    `json:"kind,omitempty"`
	Object   string    `json:"object,omitempty"`
	UID      string    `json:"uid"`
	Reason   string    `json:"reason,omitempty"`
	Message  string    `json:"message"`
	Before   string    `json:"before,omitempty"`
	After    string    `json:"after,omitempty"`
	Evidence Evidence  `json:"evidence"`
}

// Evidence is what a decision rested on.
type Evidence struct {
	// Hosts has the host that the decision is about, or all that tie for the name.
	Hosts     []Host    `json:"hosts"`
	Requester string    `json:"requester,omitempty"`
	Filed     time.Time `json:"filed,omitzero"`
	SANs      []string  `json:"sans,omitempty"`
	Checks    []Check   `json:"checks,omitempty"`
}

// Line returns the entry as one line of JSON, with its newline.
func (e Entry) Line() ([]byte, error) {
	e.Version = auditVersion
	e.Time = e.Time.UTC()
	e.Evidence.Hosts = List(e.Evidence.Hosts)
	text, err := json.Marshal(e)
	return append(PrintableJSON(text), '\n'), err
}

// CSREntry makes the entry for an event about a CSR. Its message is the verdict's.
func CSREntry(event string, csr JudgedCSR, clock Clock) Entry {
	node := csr.Request.Node()
	return Entry{
		Event: event, CSR: csr.Name, UID: csr.UID, Node: node, Kind: string(csr.Request.Kind()),
		Reason: string(csr.Verdict.Reason), Message: csr.Verdict.Message(),
		Evidence: Evidence{
			Hosts: NewHosts(csr.Evidence.Inventory.Lookup(node, true)...), Requester: csr.Request.Requester(),
			Filed: clock.ToLocal(csr.Created), SANs: csr.Request.SANs(), Checks: csr.checks(),
		},
	}
}
