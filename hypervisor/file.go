package hypervisor

import (
	"context"
	"errors"
	"fmt"
	"io/fs"

	"os"
	"slices"
	"syscall"
	"time"

	"github.com/nodevouch/nodevouch/hypervisor/dhcp"
)

// dnsmasq and editors rewrite a file in place, so a reader can find it empty or
// cut off. What has gone from a file is therefore believed only after a while.
const (
	// quiet is how long a file must be unchanged to count as written.
	quiet = 300 * time.Millisecond
	// Some records are gone after lossDelay. All of them, or the file, after wipeDelay.
	lossDelay = 2 * time.Second
	wipeDelay = 10 * time.Second
	// A look waits this long for a new doubt to pass.
	doubtPatience = 500 * time.Millisecond
	rereadPace    = 25 * time.Millisecond
)

// File reads one lease or reservation file, and the files that belong to it.
// Its methods must not be called at the same time.
type File struct {
	path string
	kind SourceKind
	read func(string) (dhcp.File, error)

	// latest is what the file holds, and trusted what it is believed to hold.
	latest, trusted *reading
	// since is when the two came apart, or zero.
	since time.Time
}

type reading struct {
	Records
	torn   bool
	paths  []string
	stamps []stamp
	// written is when the newest of its files was, and at when they were read.
	written, at time.Time
	// lost is set if it lacks something that the trusted reading has.
	lost bool
}

// stamp changes when a file does. It is zero for one that is absent.
type stamp struct {
	inode    uint64
	size     int64
	modified time.Time
	mode     fs.FileMode
}

// NewLeaseFile returns a source for what a DHCP server wrote.
func NewLeaseFile(path string) *File {
	return &File{path: path, kind: LeaseFile, read: dhcp.ReadLeases}
}

// NewReservationFile returns a source for a DHCP server's configuration, or for a hosts file.
func NewReservationFile(path string) *File {
	return &File{path: path, kind: ReservationFile, read: dhcp.ReadReservations}
}

// Close does nothing, since no file stays open.
func (*File) Close() {}

// Look returns the file's records. While it is in doubt, they are the last that
// were not, and are marked as unsettled.
func (f *File) Look(ctx context.Context) Records {
	for {
		records := f.weigh()
		if records.Unsettled == nil || time.Since(f.since) >= doubtPatience {
			return records
		}
		select {
		case <-ctx.Done():
			return records
		case <-time.After(rereadPace):
		}
	}
}

func (f *File) weigh() Records {
	// A write in the same clock tick as the read would leave the stamps as they are.
	if f.latest == nil || !f.latest.isQuiet() || f.latest.Err != nil || !slices.Equal(f.latest.stamps, stampsOf(f.latest.paths)) {
		f.latest = f.readNow()
	}
	if f.since.IsZero() {
		f.since = time.Now()
	}
	doubt := f.doubt(f.latest, time.Since(f.since))
	if doubt == "" {
		f.trusted, f.since, f.latest.lost = f.latest, time.Time{}, false
		if f.latest.Err != nil {
			f.trusted = nil
		}
		return f.latest.Records
	}
	records := f.latest.Records
	if f.trusted != nil {
		records = f.trusted.Records
	}
	records.Unsettled = fmt.Errorf("%s %s", f.path, doubt)
	return records
}

// doubt says why r cannot be believed yet, after it has been doubted for so long.
func (f *File) doubt(r *reading, doubted time.Duration) string {
	switch {
	case r.Err != nil && f.trusted != nil && doubted < wipeDelay:
		return "could be read a moment ago, but not now"
	case r.Err != nil:
		return ""
	case r.torn:
		return "is cut off"
	case r.lost && r.isEmpty() && doubted < wipeDelay:
		return "has just been emptied"
	case r.lost && (doubted < lossDelay || !r.isQuiet() && doubted < wipeDelay):
		return "has just lost records"
	case !r.isQuiet() && f.kind == ReservationFile && doubted < wipeDelay:
		// Half of a line is a line too, with another address.
		return "is being written"
	case !r.isQuiet() && f.trusted == nil && (doubted < quiet || r.isEmpty() && doubted < wipeDelay):
		// A busy server's leases are never quiet.
		return "is being written"
	}
	return ""
}

// isQuiet also holds for a time in the future, which says nothing.
func (r *reading) isQuiet() bool {
	age := r.at.Sub(r.written)
	return age >= quiet || age < -time.Minute
}

func (r *reading) isEmpty() bool {
	n := r.Networks[0]
	return len(n.Leases)+len(n.Reservations)+len(n.DNS) == 0
}

func (f *File) readNow() *reading {
	r := &reading{at: time.Now(), Records: Records{Kind: f.kind, Source: f.path}}
	file, err := f.read(f.path)
	r.torn, r.paths, r.Warnings, r.Err = file.Torn, append(file.Paths, f.path), file.Warnings, err
	r.stamps = stampsOf(r.paths)
	for _, s := range r.stamps {
		if s.modified.After(r.written) {
			r.written = s.modified
		}
	}
	if err == nil {
		r.Networks = []Network{convertFile(f.path, file)}
		r.lost = f.trusted != nil && lacks(r.Networks[0], f.trusted.Networks[0], r.at)
	}
	return r
}

func stampsOf(paths []string) []stamp {
	stamps := make([]stamp, len(paths))
	for i, path := range paths {
		if info, err := os.Stat(path); err == nil {
			stamps[i] = stamp{size: info.Size(), modified: info.ModTime(), mode: info.Mode()}
			if stat, ok := info.Sys().(*syscall.Stat_t); ok {
				stamps[i].inode = stat.Ino
			}
		}
	}
	return stamps
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return !errors.Is(err, fs.ErrNotExist)
}
