package publish

import (
	"bytes"
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"syscall"
	"time"

	"github.com/nodevouch/nodevouch/internal/snapshot"
)

const (
	// maxLineLength bounds how much of a file's end is searched for the start of a torn line.
	maxLineLength = 4 << 20
	// lockTimeout is far longer than another nodevouch holds the lock for a batch.
	lockTimeout       = time.Second
	lockRetryInterval = 5 * time.Millisecond
)

var errLocked = errors.New("another process holds a lock on it, which `lslocks` shows")

// appendLines appends whole lines to a file, and returns the length of those that it wrote.
// It opens the file by its path each time, so that a rotation needs no signal.
func appendLines(path string, lines []byte, sync bool) (written int, err error) {
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return 0, err
	}
	file, err := os.OpenFile(path, os.O_RDWR|os.O_APPEND|os.O_CREATE, 0o640)
	if err != nil {
		return 0, err
	}
	defer func() { err = errors.Join(err, file.Close()) }()
	if err := lock(file); err != nil {
		return 0, err
	}
	if err := removeTornLine(file); err != nil {
		return 0, err
	}
	for line := range bytes.Lines(lines) {
		if _, err := file.Write(line); err != nil {
			return written, errors.Join(err, removeTornLine(file))
		}
		written += len(line)
	}
	if !sync {
		return written, nil
	}
	// A pipe or a terminal cannot be synced, and says so with EINVAL.
	if err := file.Sync(); !errors.Is(err, syscall.EINVAL) {
		return written, err
	}
	return written, nil
}

// lock keeps a second nodevouch from taking a line that is being written for a torn one.
// Beside a reader's shared lock it takes a shared one, since a reader must not hold up
// approvals. A file system that has no locks is used without.
func lock(file *os.File) error {
	isRefused := func(kind int) bool {
		return errors.Is(syscall.Flock(int(file.Fd()), kind|syscall.LOCK_NB), syscall.EWOULDBLOCK)
	}
	deadline := time.Now().Add(lockTimeout)
	for isRefused(syscall.LOCK_EX) && isRefused(syscall.LOCK_SH) {
		if time.Now().After(deadline) {
			return errLocked
		}
		time.Sleep(lockRetryInterval)
	}
	return nil
}

// removeTornLine removes the part of a line that a full disk or a power cut has left.
// Text that is not ours stays, and gets its newline.
func removeTornLine(file *os.File) error {
	info, err := file.Stat()
	if err != nil {
		return err
	}
	if !info.Mode().IsRegular() || info.Size() == 0 {
		return nil
	}
	last := make([]byte, 1)
	if _, err := file.ReadAt(last, info.Size()-1); err != nil || last[0] == '\n' {
		return err
	}
	tail := make([]byte, min(maxLineLength, info.Size()))
	if _, err := file.ReadAt(tail, info.Size()-int64(len(tail))); err != nil {
		return err
	}
	line := tail[bytes.LastIndexByte(tail, '\n')+1:]
	start := []byte(snapshot.AuditLineStart)
	isOurs := bytes.HasPrefix(line, start) || bytes.HasPrefix(start, line)
	if isOurs && !json.Valid(line) {
		return file.Truncate(info.Size() - int64(len(line)))
	}
	_, err = file.WriteString("\n")
	return err
}
