package publish

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"sync/atomic"
	"time"

	"github.com/sirupsen/logrus"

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

// Directory keeps the last snapshot and its summary in a directory.
type Directory struct {
	path string
	log  logrus.FieldLogger
	wake chan struct{}
	// contact is the last state that has the cluster.
	latest, contact atomic.Pointer[State]
}

// OpenDirectory makes the directory if need be.
func OpenDirectory(path string, log logrus.FieldLogger) (*Directory, error) {
	if err := os.MkdirAll(path, 0o755); err != nil {
		return nil, fmt.Errorf("cannot make the report directory: %w", err)
	}
	return &Directory{path: path, log: log, wake: make(chan struct{}, 1)}, nil
}

// Offer replaces the state that Run is to write.
func (d *Directory) Offer(state State) {
	if state.Snapshot.Cluster != "" {
		d.contact.Store(&state)
	}
	d.latest.Store(&state)
	nudge(d.wake)
}

// Run writes now and then until ctx ends, and once more then.
func (d *Directory) Run(ctx context.Context) {
	for failing := false; ; {
		select {
		case <-ctx.Done():
		case <-d.wake:
		}
		last := ctx.Err() != nil
		err := d.write()
		if err != nil && (!failing || last) {
			d.log.Errorf("cannot write the report: %v", err)
		}
		if last {
			return
		}
		failing = err != nil
		select {
		case <-ctx.Done():
		case <-time.After(refreshPace):
		}
	}
}

func (d *Directory) write() error {
	latest, contact := d.latest.Load(), d.contact.Load()
	if latest == nil {
		return nil
	}
	s := latest.WithChecks()
	err := cmp.Or(d.replaceJSON(SnapshotFile, s), d.replace(summaryFile, []byte(screen.Summary(s))))
	switch {
	case s.Cluster != "":
		_ = os.Remove(filepath.Join(d.path, contactFile))
	case contact != nil:
		return cmp.Or(err, d.replaceJSON(contactFile, contact.WithChecks()))
	}
	return err
}

func (d *Directory) replaceJSON(name string, s snapshot.Snapshot) error {
	var content bytes.Buffer
	if err := snapshot.WriteJSON(&content, s); err != nil {
		return err
	}
	return d.replace(name, content.Bytes())
}

// replace leaves the old file if the new one cannot be written whole.
func (d *Directory) replace(name string, content []byte) error {
	if err := os.MkdirAll(d.path, 0o755); err != nil {
		return err
	}
	draft := filepath.Join(d.path, fmt.Sprintf(".%s.%d", name, os.Getpid()))
	if err := os.WriteFile(draft, content, 0o644); err != nil {
		_ = os.Remove(draft)
		return err
	}
	return os.Rename(draft, filepath.Join(d.path, name))
}
