package publish

import (
	"bytes"
	"cmp"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"sync/atomic"
	"time"

	"github.com/google/renameio/v2"
	"github.com/sirupsen/logrus"

	"github.com/nodevouch/nodevouch/internal/screen"
	"github.com/nodevouch/nodevouch/internal/snapshot"
)

// The files of a report directory.
const (
	SnapshotFile = "snapshot.json"
	AuditFile    = "audit.jsonl"
	summaryFile  = "summary.txt"
	pageFile     = "summary.html"
	junitFile    = "junit_nodevouch.xml"
	// contactFile is there only while the last snapshot lacks the cluster.
	contactFile = "snapshot-last-contact.json"
	// previousFile is the last snapshot of the cluster that was there before.
	previousFile = "snapshot-previous.json"
)

const (
	// refreshInterval bounds what a SIGKILL can lose, and the work during a backlog.
	refreshInterval = 5 * time.Second
	// idleInterval is how often the report is written while only its times change.
	idleInterval = time.Minute
)

// report keeps the last snapshot, with each node's history, in a directory.
type report struct {
	dir    string
	writer *backgroundWriter
	// timeline goes on from the history that an earlier process left.
	timeline *snapshot.Timeline
	// requested is the last snapshot for which a write was requested. Only add uses it.
	requested snapshot.Snapshot
	// latest is to be written. contact is the last one that has the cluster, and
	// previous is the last one of a cluster that was replaced.
	latest, contact, previous atomic.Pointer[snapshot.Snapshot]
	// written is the snapshot that the files show. It belongs to the writer.
	written *snapshot.Snapshot
}

// openReport goes on with the history that an earlier process has left.
func openReport(dir string, log logrus.FieldLogger) *report {
	r := &report{dir: dir, timeline: &snapshot.Timeline{}}
	r.writer = newBackgroundWriter("the report", refreshInterval, r.write)
	path := filepath.Join(dir, SnapshotFile)
	s, err := snapshot.ReadFile(path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return r
	case err != nil:
		log.Warnf("the report starts anew, and %s is kept as %s.unread: %v", path, SnapshotFile, err)
		_ = os.Rename(path, path+".unread")
		return r
	}
	contact, _ := snapshot.ReadFile(filepath.Join(dir, contactFile))
	if s.History == nil {
		// The first release kept no history, but it kept the last snapshot that had the cluster.
		s.History = snapshot.HistoryOf(contact, s)
	}
	resumed := s
	if s.Cluster == "" && contact.Cluster != "" {
		// Its Nodes tell whether the next cluster is a new one.
		r.contact.Store(&contact)
		resumed.Nodes = contact.Nodes
	}
	r.timeline = snapshot.ResumeTimeline(resumed)
	s.History = r.timeline.History()
	r.latest.Store(&s)
	return r
}

func (r *report) add(s snapshot.Snapshot, history snapshot.History) {
	s.History = history
	if latest := r.latest.Load(); latest != nil {
		if lastContact := cmp.Or(r.contact.Load(), latest); snapshot.IsNewCluster(*lastContact, s) {
			r.previous.Store(latest)
		}
		// The file must say whose history it has, also while the cluster is away.
		s.ClusterID = cmp.Or(s.ClusterID, latest.ClusterID)
	}
	if s.Cluster != "" {
		r.contact.Store(&s)
	}
	r.latest.Store(&s)
	if s.Time.Sub(r.requested.Time).Abs() >= idleInterval || !s.SaysTheSameAs(r.requested) {
		r.requested = s
		r.writer.request()
	}
}

func (r *report) write() error {
	// latest is taken first, so that a new cluster's never overwrites one that is not yet kept.
	s, contact, previous := r.latest.Load(), r.contact.Load(), r.previous.Load()
	if s == nil || s == r.written {
		return nil
	}
	if previous != nil {
		if err := r.replace(previousFile, *previous, asJSON); err != nil {
			return err
		}
		r.previous.CompareAndSwap(previous, nil)
	}
	err := cmp.Or(r.replace(SnapshotFile, *s, asJSON), r.replace(summaryFile, *s, asText),
		r.replace(pageFile, *s, screen.HTML), r.replace(junitFile, *s, screen.JUnit))
	switch {
	case s.Cluster != "":
		_ = os.Remove(filepath.Join(r.dir, contactFile))
	case contact != nil:
		err = cmp.Or(err, r.replace(contactFile, *contact, asJSON))
	}
	if err == nil {
		r.written = s
	}
	return err
}

func asText(s snapshot.Snapshot) ([]byte, error) { return []byte(screen.Summary(s)), nil }

func asJSON(s snapshot.Snapshot) ([]byte, error) {
	var content bytes.Buffer
	s.CSRs = snapshot.WithChecks(s.CSRs)
	err := snapshot.WriteJSON(&content, s)
	return content.Bytes(), err
}

// replace leaves the old file if the new one cannot be written whole.
func (r *report) replace(name string, s snapshot.Snapshot, format func(snapshot.Snapshot) ([]byte, error)) error {
	content, err := format(s)
	if err = cmp.Or(err, os.MkdirAll(r.dir, 0o755)); err != nil {
		return err
	}
	// The temporary file stays in the directory, so that the report gets its group and its SELinux label.
	return renameio.WriteFile(filepath.Join(r.dir, name), content, 0o644, renameio.WithTempDir(r.dir))
}
