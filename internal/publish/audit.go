package publish

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/sirupsen/logrus"

	"github.com/nodevouch/nodevouch/internal/snapshot"
)

const (
	// mostQueued bounds the bytes that wait for a full disk.
	mostQueued  = 32 << 20
	longestLine = 4 << 20
	// patience is how long an approval waits for a disk that does not answer.
	patience = time.Second
)

// auditLog appends whole lines to a file. It opens the file by its path for each
// batch, so a rotation needs no signal.
type auditLog struct {
	path   string
	log    logrus.FieldLogger
	keeper *keeper

	mu      sync.Mutex
	queue   []byte
	dropped int
	// flushed is closed when what is queued now has been written, or could not be.
	flushed chan struct{}
	// broken is set from a write that failed or hung until one succeeds.
	broken atomic.Bool
}

// append queues a line for flush, and returns what await takes.
func (a *auditLog) append(line []byte) (flushed <-chan struct{}) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if len(a.queue)+len(line) > mostQueued {
		a.dropped++
	} else {
		a.queue = append(a.queue, line...)
	}
	a.keeper.nudge()
	return a.flushed
}

// await waits until a line is in the file, unless that cannot be written.
func (a *auditLog) await(flushed <-chan struct{}) {
	if a.broken.Load() {
		return
	}
	select {
	case <-flushed:
	case <-time.After(patience):
		if !a.broken.Swap(true) {
			a.log.Errorf("the audit log %s is not being written, so its lines are only in memory", a.path)
		}
	}
}

func (a *auditLog) flush() error {
	a.mu.Lock()
	lines := a.queue
	defer close(a.flushed)
	a.flushed = make(chan struct{})
	a.mu.Unlock()
	if len(lines) == 0 {
		return nil
	}
	written, err := a.write(lines)
	a.broken.Store(err != nil)
	a.mu.Lock()
	defer a.mu.Unlock()
	a.queue = append([]byte(nil), a.queue[written:]...)
	if err != nil {
		waiting := bytes.Count(a.queue, []byte("\n"))
		return fmt.Errorf("%w; %d lines are only in memory, and %d did not fit there", err, waiting, a.dropped)
	}
	if a.dropped > 0 {
		a.log.Errorf("%d lines of the audit log %s did not fit in memory and are lost", a.dropped, a.path)
	}
	a.dropped = 0
	return nil
}

// write returns the length of the lines that it wrote whole.
func (a *auditLog) write(lines []byte) (written int, err error) {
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
