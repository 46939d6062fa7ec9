package publish

import (
	"bytes"
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/nodevouch/nodevouch/internal/screen"
	"github.com/nodevouch/nodevouch/internal/snapshot"
)

// The files of a report directory.
const (
	SnapshotFile = "snapshot.json"
	AuditFile    = "audit.jsonl"
	summaryFile  = "summary.txt"
	// contactFile is there only while the last snapshot lacks the cluster.
	contactFile = "snapshot-last-contact.json"
)

// refreshPace bounds what a SIGKILL can lose, and the work during a backlog.
const refreshPace = 5 * time.Second

// writeReport brings the report directory up to date.
func (p *Publisher) writeReport() error {
	latest, contact := p.latest.Load(), p.contact.Load()
	if latest == nil {
		return nil
	}
	s := latest.Snapshot
	err := cmp.Or(p.replaceJSON(SnapshotFile, s), p.replace(summaryFile, []byte(screen.Summary(s))))
	switch {
	case s.Cluster != "":
		_ = os.Remove(filepath.Join(p.reportDir, contactFile))
	case contact != nil:
		return cmp.Or(err, p.replaceJSON(contactFile, contact.Snapshot))
	}
	return err
}

func (p *Publisher) replaceJSON(name string, s snapshot.Snapshot) error {
	var content bytes.Buffer
	s.CSRs = snapshot.WithChecks(s.CSRs)
	if err := snapshot.WriteJSON(&content, s); err != nil {
		return err
	}
	return p.replace(name, content.Bytes())
}

// replace leaves the old file if the new one cannot be written whole.
func (p *Publisher) replace(name string, content []byte) error {
	if err := os.MkdirAll(p.reportDir, 0o755); err != nil {
		return err
	}
	draft := filepath.Join(p.reportDir, fmt.Sprintf(".%s.%d", name, os.Getpid()))
	if err := os.WriteFile(draft, content, 0o644); err != nil {
		_ = os.Remove(draft)
		return err
	}
	return os.Rename(draft, filepath.Join(p.reportDir, name))
}
