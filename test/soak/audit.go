package main

import (
	"bytes"
	"encoding/json"
	"os"
	"time"

	"github.com/nodevouch/nodevouch/test/lab"
)

// followAuditLog gives the ledger each CSR's reason, and never returns. The other log
// would not do, since it names only one of a crowd.
func (s *soak) followAuditLog() {
	read := 0
	for range time.Tick(time.Second) {
		text, err := os.ReadFile(s.auditLog())
		lab.Must(s, err)
		// The last line may be half written.
		whole := bytes.LastIndexByte(text, '\n') + 1
		for line := range bytes.Lines(text[read:whole]) {
			var d lab.Decision
			lab.Must(s, json.Unmarshal(line, &d))
			s.ledger.noteReason(d.CSR, d.Reason)
		}
		read = whole
	}
}

// checkAuditLog expects a line for each approval in the log, though the disk was full at times.
func (s *soak) checkAuditLog() {
	audited := map[string]bool{}
	for _, d := range lab.Decisions(s, s.auditLog()) {
		audited[d.CSR] = audited[d.CSR] || d.Event == "approved"
	}
	for _, line := range s.daemon.Lines(lab.Line.IsApproval) {
		if !audited[line.CSR] {
			s.Fatalf("the audit log lacks the approval of %s", line.CSR)
		}
	}
}
