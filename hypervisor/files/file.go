// Package files reads a lease or reservation file that may be rewritten at any time.
package files

import (
	"context"
	"errors"
	"fmt"
	"os"
	"reflect"
	"slices"
	"sync/atomic"
	"time"

	"github.com/nodevouch/nodevouch/hypervisor/dhcp"
	"github.com/nodevouch/nodevouch/hypervisor/inventory"
)

// dnsmasq and editors rewrite a file in place, so a reader can find it empty or
// cut off.
const (
	// quiet is how long a file must be unchanged to count as written.
	quiet = 300 * time.Millisecond
	// grace is how long a record, or the file, must be gone to count as gone.
	grace = 10 * time.Second
	// A look waits this long for a new doubt to pass.
	doubtPatience = 500 * time.Millisecond
	rereadPace    = 25 * time.Millisecond
)

// File reads one lease or reservation file, and the files that belong to it.
// Its methods must not be called at the same time.
type File struct {
	path string
	kind inventory.SourceKind
	read func(string) (dhcp.File, error)

	latest  *reading
	watched atomic.Pointer[[]string]
	// underWay delivers a read that the last look gave up on.
	underWay chan *reading
	memory   memory
	// doubted is since when each look has been unsettled, and failed since when
	// each read has failed. They are zero otherwise.
	doubted, failed time.Time
}

// content is what a file holds. Readings share one for as long as that stays the same.
type content struct {
	// networks has the one entry.
	networks   []inventory.Network
	warnings   []string
	torn       bool
	unreadable error
	err        error
}

type reading struct {
	*content
	paths  []string
	stamps []Stamp
	// changed is when its files last did, at the latest, and at when they were read.
	changed, at time.Time
}

// NewLeases returns a source for what a DHCP server wrote.
func NewLeases(path string) *File {
	return &File{path: path, kind: inventory.LeaseFile, read: dhcp.ReadLeases}
}

// NewReservations returns a source for a DHCP server's configuration, or for a hosts file.
func NewReservations(path string) *File {
	return &File{path: path, kind: inventory.ReservationFile, read: dhcp.ReadReservations}
}

// Close does nothing, since no file stays open.
func (*File) Close() {}

// Read returns the file's records, and those that it has only just lost. While they stay
// the same it returns the very same slices, which must not be changed.
func (f *File) Read(ctx context.Context) inventory.Records {
	for {
		r := f.await(ctx)
		if r == nil {
			err := fmt.Errorf("%s: %w", f.path, os.ErrDeadlineExceeded)
			return inventory.Records{Kind: f.kind, Source: f.path, Err: f.explain(err)}
		}
		records := f.weigh(r)
		f.doubted = since(f.doubted, records.Unsettled != nil)
		if f.doubted.IsZero() || time.Since(f.doubted) >= doubtPatience {
			return records
		}
		select {
		case <-ctx.Done():
			return records
		case <-time.After(rereadPace):
		}
	}
}

// await reads the file, or returns nil if ctx ends first. Nothing can end a read
// on a dead mount, so no second one is started while it lasts.
func (f *File) await(ctx context.Context) *reading {
	for {
		fresh := f.underWay == nil
		if fresh {
			f.underWay = make(chan *reading, 1)
			go func(result chan<- *reading, last *reading) { result <- f.refresh(last) }(f.underWay, f.latest)
		}
		select {
		case <-ctx.Done():
			return nil
		case f.latest = <-f.underWay:
		}
		f.underWay = nil
		if fresh {
			return f.latest
		}
	}
}

// since returns when a condition began to hold, or zero if it does not.
func since(began time.Time, holds bool) time.Time {
	switch {
	case !holds:
		return time.Time{}
	case began.IsZero():
		return time.Now()
	}
	return began
}

func (f *File) weigh(r *reading) inventory.Records {
	f.failed = since(f.failed, r.err != nil)
	out := inventory.Records{Kind: f.kind, Source: f.path, Warnings: r.warnings}
	if r.unreadable != nil {
		out.Partial = f.explain(r.unreadable)
	}
	known := f.memory.from != nil
	var doubt string
	switch {
	case r.err != nil && (!known || time.Since(f.failed) >= grace):
		out.Err = f.explain(r.err)
		return out
	case r.err != nil:
		doubt = "could be read a moment ago, but not now"
	case r.torn && (f.kind == inventory.LeaseFile || time.Since(r.changed) < grace):
		// A typed file that stays so has a typing error, and the rest is used.
		doubt = "is cut off"
	case !r.isQuiet() && f.kind == inventory.ReservationFile:
		// Half of a line is a line too, with another address.
		doubt = "is being written"
	case !r.isQuiet() && !known && (f.doubted.IsZero() || time.Since(f.doubted) < quiet):
		// There is nothing to compare with yet. A busy server is never quiet.
		doubt = "is being written"
	default:
		f.memory.update(r.content)
		if f.memory.missesAdministrators {
			doubt = "has just lost a reservation or name"
		}
	}
	out.Networks = r.networks
	if f.memory.from != nil {
		out.Networks = f.memory.networks
	}
	if doubt != "" {
		out.Unsettled = f.explainDoubt(doubt)
	}
	return out
}

func (r *reading) isQuiet() bool { return r.at.Sub(r.changed) >= quiet }

// lasts reports whether only a change of its files can change a reading. Most failures may pass by themselves.
func (r *reading) lasts() bool {
	return (r.err == nil || errors.Is(r.err, dhcp.ErrLimit)) && (r.unreadable == nil || time.Since(r.at) < grace)
}

// refresh reads the file again unless it is surely unchanged. A write in the
// same clock tick as the last read would have left the stamps as they were.
func (f *File) refresh(last *reading) *reading {
	if last == nil {
		last = &reading{paths: []string{f.path}}
	}
	before := stampsOf(last.paths)
	if last.content != nil && last.isQuiet() && last.lasts() && slices.Equal(last.stamps, before) {
		return last
	}

	r := &reading{at: time.Now()}
	file, err := f.read(f.path)
	r.content = &content{[]inventory.Network{Convert(f.path, file)}, file.Warnings, file.Torn, file.Unreadable, err}
	if reflect.DeepEqual(r.content, last.content) {
		r.content = last.content
	}
	r.paths = append(file.Paths, f.path)
	r.stamps = stampsOf(r.paths)
	f.watched.Store(new(spellingsOf(r.paths)))
	for _, s := range r.stamps {
		if s.modified.After(r.changed) {
			r.changed = s.modified
		}
	}
	// As an age on the monotonic clock, it holds when the wall clock jumps. A file
	// server's clock may be ahead.
	r.changed = r.at.Add(-max(0, min(r.at.Sub(r.changed), time.Hour)))
	switch {
	case !slices.Equal(before, stampsOf(last.paths)):
		// It was replaced during the read, perhaps by a file with an old date.
		r.changed = r.at
	case slices.Equal(r.stamps, last.stamps):
		r.changed = last.changed
	}
	return r
}
