package publish

import (
	"bytes"
	"errors"
	"fmt"
	"sync"
	"syscall"
	"time"

	"github.com/sirupsen/logrus"
)

const (
	// maxQueued bounds the bytes that wait in memory for a full disk.
	maxQueued = 32 << 20
	// writeTimeout is how long an approval waits for a disk that does not answer.
	writeTimeout = 2 * time.Second
)

var errHung = fmt.Errorf("its disk has not answered for %s", writeTimeout)

// auditLog queues lines, and appends them to a file in batches. A line that cannot be
// written stays queued, and is tried again.
type auditLog struct {
	path string
	// required is set if no approval may be sent until its line is in the file.
	required bool
	log      logrus.FieldLogger
	writer   *backgroundWriter

	mu    sync.Mutex
	queue []byte
	// dropped counts the lines that did not fit in the queue.
	dropped int
	// next is the batch that will take a line that is queued now.
	next *batch
	// failure is set from a write that failed or hung, until one succeeds.
	failure error
}

// batch is one attempt to write the queue. Its err is set before done is closed.
type batch struct {
	done chan struct{}
	err  error
}

func newBatch() *batch { return &batch{done: make(chan struct{})} }

// openAuditLog fails for a path that cannot work. A full disk and a lock may pass,
// so they are no reason not to start.
func openAuditLog(path string, required bool, log logrus.FieldLogger) (*auditLog, error) {
	a := &auditLog{path: path, required: required, log: log, next: newBatch()}
	a.writer = newBackgroundWriter("the audit log "+path, 0, a.flush)
	_, err := appendLines(path, nil, false)
	switch {
	case errors.Is(err, syscall.ENOSPC), errors.Is(err, errLocked):
		// The writer tries again as soon as it runs, and logs the failure.
		a.failure = err
		a.writer.request()
	case err != nil:
		return nil, fmt.Errorf("cannot write the audit log: %w", err)
	}
	return a, nil
}

// append queues a line, and returns the batch that will write it, or nil if the queue is full.
func (a *auditLog) append(line []byte) *batch {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.writer.request()
	if len(a.queue)+len(line) > maxQueued {
		a.dropped++
		return nil
	}
	a.queue = append(a.queue, line...)
	return a.next
}

// appendAndWait returns nil only once the line is in the file. It does not wait for
// a file that is already known to fail.
func (a *auditLog) appendAndWait(line []byte) error {
	failure := a.lastFailure()
	if failure != nil && a.required {
		// The approval is not sent, so there is nothing to record.
		return failure
	}
	b := a.append(line)
	switch {
	case b == nil:
		return errors.New("too many lines are waiting for it")
	case failure != nil:
		return failure
	}
	select {
	case <-b.done:
		return b.err
	case <-time.After(writeTimeout):
		return a.markHung(b)
	}
}

// markHung records that a batch is overdue, unless it has ended meanwhile.
func (a *auditLog) markHung(b *batch) error {
	a.mu.Lock()
	defer a.mu.Unlock()
	select {
	case <-b.done:
		return b.err
	default:
	}
	if a.failure == nil {
		a.failure = errHung
		a.log.Errorf("cannot write the audit log %s: %v", a.path, errHung)
	}
	return a.failure
}

func (a *auditLog) lastFailure() error {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.failure
}

// flush writes the queue. Only the writer calls it.
func (a *auditLog) flush() error {
	a.mu.Lock()
	lines, b, wasFailing := a.queue, a.next, a.failure != nil
	a.next = newBatch()
	a.mu.Unlock()

	var written int
	if len(lines) > 0 || wasFailing {
		written, b.err = appendLines(a.path, lines, a.required)
	}

	a.mu.Lock()
	defer a.mu.Unlock()
	close(b.done)
	a.failure = b.err
	a.queue = bytes.Clone(a.queue[written:])
	if b.err != nil {
		waiting := bytes.Count(a.queue, []byte("\n"))
		return fmt.Errorf("%w; %d lines are only in memory, and %d did not fit there", b.err, waiting, a.dropped)
	}
	if a.dropped > 0 {
		a.log.Errorf("%d lines of the audit log %s did not fit in memory and are lost", a.dropped, a.path)
		a.dropped = 0
	}
	return nil
}
