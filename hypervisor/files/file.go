// Package files reads a lease or reservation file that may be rewritten at any time.
//
// dnsmasq and editors rewrite a file in place, so a reader can find it empty or cut
// off. Package dhcp parses the text. This package decides when to believe it.
package files

import (
	"context"
	"fmt"
	"os"
	"sync/atomic"
	"time"

	"github.com/nodevouch/nodevouch/hypervisor/dhcp"
	"github.com/nodevouch/nodevouch/hypervisor/inventory"
)

const (
	// quiet is how long a file must be unchanged to count as written.
	quiet = 300 * time.Millisecond
	// grace is how long a record, or the file, must be gone to count as gone.
	grace = 10 * time.Second
	// settleTimeout is how long Read waits for a file that has just become unsettled.
	settleTimeout = 500 * time.Millisecond
	// retryInterval is how often Read tries again meanwhile.
	retryInterval = 25 * time.Millisecond
)

// File reads one lease or reservation file, and the files that belong to it.
// Its methods must not be called at the same time.
type File struct {
	path  string
	kind  inventory.SourceKind
	parse func(path string) (dhcp.File, error)

	latest  *version
	watched atomic.Pointer[[]string]
	// underWay delivers the result of a load that an earlier Read gave up on.
	underWay chan *version
	memory   memory
	// Each of these is zero unless the last read was unsettled, or failed.
	unsettledSince, failingSince time.Time
}

// NewLeases returns a source for what a DHCP server wrote.
func NewLeases(path string) *File {
	return &File{path: path, kind: inventory.LeaseFile, parse: dhcp.ReadLeases}
}

// NewReservations returns a source for a DHCP server's configuration, a hosts file, a
// zone file, or a directory of these.
func NewReservations(path string) *File {
	f := &File{path: path, kind: inventory.ReservationFile}
	return f.WithDNSDomains(nil)
}

// WithDNSDomains gives a reservation file the values of --dns-domain, which can name a
// zone whose file does not. It must be called before the first Read, and returns f.
func (f *File) WithDNSDomains(domains []string) *File {
	f.parse = func(path string) (dhcp.File, error) { return dhcp.ReadReservations(path, domains...) }
	return f
}

// Close does nothing, since no file stays open.
func (*File) Close() {}

// Read returns the file's records, and those that it has only just lost. Later
// results may share their slices, so the caller must not change them.
func (f *File) Read(ctx context.Context) inventory.Records {
	for {
		v := f.currentVersion(ctx)
		if v == nil {
			err := fmt.Errorf("%s: %w", f.path, os.ErrDeadlineExceeded)
			return inventory.Records{Kind: f.kind, Source: f.path, Err: f.explain(err)}
		}
		records := f.records(v)
		// dnsmasq empties its file before it writes it again, so a lease that has only just gone is likely to be back.
		isUnsettled := records.Unsettled != nil || f.memory.hasJustLostARecord()
		f.unsettledSince = since(f.unsettledSince, isUnsettled)
		if !isUnsettled || time.Since(f.unsettledSince) >= settleTimeout {
			return records
		}
		select {
		case <-ctx.Done():
			return records
		case <-time.After(retryInterval):
		}
	}
}

// currentVersion loads the file, or returns nil if ctx ends first. Nothing can end a
// read on a dead mount, so no second load is started while the first one lasts.
func (f *File) currentVersion(ctx context.Context) *version {
	for {
		startedNow := f.underWay == nil
		if startedNow {
			f.underWay = make(chan *version, 1)
			go func(result chan<- *version, last *version) { result <- f.load(last) }(f.underWay, f.latest)
		}
		select {
		case <-ctx.Done():
			return nil
		case f.latest = <-f.underWay:
		}
		f.underWay = nil
		if startedNow {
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

// records gives the last records that could be believed, and says so if v cannot be.
func (f *File) records(v *version) inventory.Records {
	out := inventory.Records{Kind: f.kind, Source: f.path, Warnings: v.Warnings}
	f.failingSince = since(f.failingSince, v.err != nil)
	mayComeBack := !f.memory.isEmpty() && time.Since(f.failingSince) < grace
	if v.err != nil && !mayComeBack {
		out.Err = f.explain(v.err)
		return out
	}
	if v.Partial != nil {
		out.Partial = f.explain(v.Partial)
	}
	why := f.whyUnsettled(v)
	if why == "" {
		f.memory.update(v)
		if f.memory.keepsReservationOrName {
			why = "has just lost a reservation or name"
		}
	}
	if why != "" {
		out.Unsettled = f.explainUnsettled(why)
	}
	network := f.memory.network
	if f.memory.isEmpty() {
		network = v.Network
	}
	out.Networks = []inventory.Network{network}
	return out
}

// whyUnsettled returns "" for a version that can be believed.
func (f *File) whyUnsettled(v *version) string {
	// A typed file that stays cut off has a typing error, and the rest of it is used.
	hasTypingError := f.kind == inventory.ReservationFile && time.Since(v.changed) >= grace
	// A busy server's file is never quiet, so the first read waits only for so long.
	hasWaited := !f.unsettledSince.IsZero() && time.Since(f.unsettledSince) >= quiet
	switch {
	case v.err != nil:
		return "could be read a moment ago, but not now"
	case v.Truncated && !hasTypingError:
		return "is cut off"
	case v.isQuiet():
		return ""
	case f.kind == inventory.ReservationFile:
		// Half of a line is a valid line too, with another address.
		return "is being written"
	case f.memory.isEmpty() && !hasWaited:
		// There is no earlier version yet that would show which leases are missing.
		return "is being written"
	}
	return ""
}
