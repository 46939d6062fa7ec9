package publish

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"syscall"
	"time"

	"github.com/sirupsen/logrus"

	"github.com/nodevouch/nodevouch/internal/snapshot"
)

const (
	// mostQueued bounds the bytes that wait for a full disk.
	mostQueued  = 32 << 20
	longestLine = 4 << 20
	retryPace   = 2 * time.Second
)

// AuditLog appends whole lines to a file. It opens the file by its path for each
// batch, so a rotation needs no signal.
type AuditLog struct {
	path string
	log  logrus.FieldLogger
	wake chan struct{}

	mu      sync.Mutex
	queue   []byte
	dropped int
}

// OpenAuditLog checks that the file can be written, and makes it if need be.
func OpenAuditLog(path string, log logrus.FieldLogger) (*AuditLog, error) {
	a := &AuditLog{path: path, log: log, wake: make(chan struct{}, 1)}
	// A disk that is full is no reason not to start.
	if _, err := a.write(nil); err != nil && !errors.Is(err, syscall.ENOSPC) {
		return nil, fmt.Errorf("cannot write the audit log: %w", err)
	}
	return a, nil
}

// Append queues a line for Run.
func (a *AuditLog) Append(line []byte) {
	a.mu.Lock()
	if len(a.queue)+len(line) > mostQueued {
		a.dropped++
	} else {
		a.queue = append(a.queue, line...)
	}
	a.mu.Unlock()
	nudge(a.wake)
}

// Run writes what is queued until ctx ends, and once more then.
func (a *AuditLog) Run(ctx context.Context) {
	var retry <-chan time.Time
	for {
		select {
		case <-ctx.Done():
		case <-a.wake:
		case <-retry:
		}
		last := ctx.Err() != nil
		unwritten, dropped, err := a.flush()
		switch {
		case err != nil && last:
			a.log.Errorf("%d lines of the audit log are lost: %v", unwritten+dropped, err)
		case err != nil && retry == nil:
			a.log.Errorf("cannot write the audit log, so its lines are kept in memory: %v", err)
		case dropped > 0 && err == nil:
			a.log.Errorf("the audit log %s is written again, but %d lines did not fit in memory and are lost",
				a.path, dropped)
		case err == nil && retry != nil:
			a.log.Infof("the audit log %s is written again, with nothing lost", a.path)
		}
		if last {
			return
		}
		retry = nil
		if err != nil {
			retry = time.After(retryPace)
		}
	}
}

func (a *AuditLog) flush() (unwritten, dropped int, err error) {
	a.mu.Lock()
	lines := a.queue
	a.mu.Unlock()
	written := 0
	if len(lines) > 0 {
		written, err = a.write(lines)
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	a.queue = a.queue[written:]
	if len(a.queue) == 0 {
		a.queue = nil
	}
	dropped = a.dropped
	if err == nil {
		a.dropped = 0
	}
	return bytes.Count(a.queue, []byte("\n")), dropped, err
}

// write returns the length of the lines that it wrote whole.
func (a *AuditLog) write(lines []byte) (written int, err error) {
	if err := os.MkdirAll(filepath.Dir(a.path), 0o755); err != nil {
		return 0, err
	}
	file, err := os.OpenFile(a.path, os.O_RDWR|os.O_APPEND|os.O_CREATE, 0o640)
	if err != nil {
		return 0, err
	}
	defer func() { err = errors.Join(err, file.Close()) }()
	// The lock keeps a second nodevouch from taking a line under way for a torn one.
	// A file system that has no locks is used without.
	_ = syscall.Flock(int(file.Fd()), syscall.LOCK_EX)
	if err := mendEnd(file); err != nil {
		return 0, err
	}
	for line := range bytes.Lines(lines) {
		if _, err := file.Write(line); err != nil {
			return written, errors.Join(err, mendEnd(file))
		}
		written += len(line)
	}
	return written, nil
}

// mendEnd removes the part of a line that a full disk or a power cut has left.
// Text that is not ours stays, and gets its newline.
func mendEnd(file *os.File) error {
	info, err := file.Stat()
	if err != nil || !info.Mode().IsRegular() || info.Size() == 0 {
		return err
	}
	last := make([]byte, 1)
	if _, err := file.ReadAt(last, info.Size()-1); err != nil || last[0] == '\n' {
		return err
	}
	tail := make([]byte, min(longestLine, info.Size()))
	if _, err := file.ReadAt(tail, info.Size()-int64(len(tail))); err != nil {
		return err
	}
	torn := tail[bytes.LastIndexByte(tail, '\n')+1:]
	start := []byte(snapshot.AuditLineStart)
	if (bytes.HasPrefix(torn, start) || bytes.HasPrefix(start, torn)) && !json.Valid(torn) {
		return file.Truncate(info.Size() - int64(len(torn)))
	}
	_, err = file.WriteString("\n")
	return err
}
