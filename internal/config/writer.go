package config

import (
	"bytes"
	"encoding/binary"
	"errors"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"
)

// writeWatch tells whether a process is still writing a file. The first half of a config
// file may be valid, and lack the lines that narrow what is approved.
//
// The kernel answers that directly, but only to the file's owner. For any other user, a
// file is being written from a change until the next close, both of which inotify reports.
// Package fsnotify does not pass on the close.
type writeWatch struct {
	path string
	// ownerCanAsk is false where a file seems to have a writer for ever, as on NFS.
	ownerCanAsk bool

	// inotify is negative if the kernel gave none.
	inotify int
	// The file's own watch works when it is mounted into a container. The watch of its
	// directory sees the first writes to a file that has taken its place.
	fileWatch, dirWatch int
	// name is the file's in that directory.
	name string
	// unclosed is set from a change until the next close.
	unclosed bool
}

func watchWrites(path string) *writeWatch {
	w := &writeWatch{path: path}
	w.inotify, _ = unix.InotifyInit1(unix.IN_NONBLOCK | unix.IN_CLOEXEC)
	w.addWatches()
	w.ownerCanAsk = !isOnNetwork(path)
	return w
}

func (w *writeWatch) close() { _ = unix.Close(w.inotify) }

// isBeingWritten must be called regularly, so that the kernel's queue of events does not fill.
func (w *writeWatch) isBeingWritten() bool {
	w.readEvents()
	w.addWatches()
	if hasWriter, known := askAsOwner(w.path); known && w.ownerCanAsk {
		return hasWriter
	}
	return w.unclosed
}

// askAsOwner asks for a read lease, which the kernel refuses while the file is open for writing.
// It is a variable so that tests can be another user.
var askAsOwner = func(path string) (hasWriter, known bool) {
	file, err := os.OpenFile(path, os.O_RDONLY|unix.O_NONBLOCK, 0)
	if err != nil {
		return false, false
	}
	defer func() { _ = file.Close() }()
	_, err = unix.FcntlInt(file.Fd(), unix.F_SETLEASE, unix.F_RDLCK)
	hasWriter = errors.Is(err, unix.EAGAIN)
	return hasWriter, hasWriter || err == nil
}

func isOnNetwork(path string) bool {
	var fs unix.Statfs_t
	_ = unix.Statfs(path, &fs)
	switch uint32(fs.Type) {
	case unix.NFS_SUPER_MAGIC, unix.CIFS_SUPER_MAGIC, unix.SMB2_SUPER_MAGIC:
		return true
	}
	return false
}

// addWatches follows the path to the file that it leads to now. Adding a watch again changes nothing.
func (w *writeWatch) addWatches() {
	const writes = unix.IN_MODIFY | unix.IN_CLOSE_WRITE
	const replacements = unix.IN_MOVED_TO | unix.IN_DELETE
	path, err := filepath.EvalSymlinks(w.path)
	if err != nil {
		return
	}
	w.name = filepath.Base(path)
	w.fileWatch, _ = unix.InotifyAddWatch(w.inotify, path, writes)
	w.dirWatch, _ = unix.InotifyAddWatch(w.inotify, filepath.Dir(path), writes|replacements|unix.IN_EXCL_UNLINK)
}

func (w *writeWatch) readEvents() {
	buffer := make([]byte, 4096)
	for {
		n, err := unix.Read(w.inotify, buffer)
		if err != nil {
			return
		}
		for events := bytes.NewBuffer(buffer[:n]); events.Len() > 0; {
			var event unix.InotifyEvent
			_ = binary.Read(events, binary.NativeEndian, &event)
			name := bytes.TrimRight(events.Next(int(event.Len)), "\x00")
			w.note(event, string(name))
		}
	}
}

func (w *writeWatch) note(event unix.InotifyEvent, name string) {
	isOurs := int(event.Wd) == w.fileWatch || int(event.Wd) == w.dirWatch && name == w.name
	switch {
	case event.Mask&unix.IN_Q_OVERFLOW != 0:
		// Events were lost, and a change may be among them.
		w.unclosed = true
	case isOurs && event.Mask&unix.IN_IGNORED == 0:
		w.unclosed = event.Mask&unix.IN_MODIFY != 0
	}
}
