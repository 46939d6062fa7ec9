package dhcp

import (
	"errors"
	"fmt"
)

// ErrLimit is in the error of a file that passes one of the limits.
var ErrLimit = errors.New("the limit")

// Each limit is for a file together with all that belongs to it.
const (
	maxSize    = 64 << 20
	maxFiles   = 100_000
	maxRecords = 100_000
	// maxJSONTokens bounds what decoding takes, since a value in memory is far larger than "{}".
	maxJSONTokens = 5_000_000
	maxDepth      = 32
	// maxHostAddresses is for one host of ISC dhcpd.
	maxHostAddresses = 1024

	// Kea and ISC dhcpd parse a file each time it is included, so a few small
	// files can stand for billions. So the repeats have a limit of their own.
	maxRepeated   = 16 << 20
	minRepeatCost = 1 << 10
)

func tooLargeError(path string, room int) error {
	if room < maxSize {
		return fmt.Errorf("%s, with the files read before it, is larger than %w of %d MiB", path, ErrLimit, maxSize>>20)
	}
	return fmt.Errorf("%s is larger than %w of %d MiB", path, ErrLimit, maxSize>>20)
}

// check stops the read once there are more of something than the limit.
func (r *reader) check(n, limit int, what string) {
	if n > limit {
		r.fail(r.limitError(limit, what))
	}
}

func (r *reader) limitError(limit int, what string) error {
	return fmt.Errorf("%s has more %s than %w of %d", r.top, what, ErrLimit, limit)
}

// count adds records, or things that take as much memory, to the total.
func (r *reader) count(records int) {
	r.records += records
	r.check(r.records, maxRecords, "leases, reservations, names and subnets")
}

// countEntry counts each pair of a card and an address.
func (r *reader) countEntry(e hostEntry) {
	r.count((1 + len(e.OtherMACs)) * max(1, len(e.addrs)+len(e.addrNames)))
}

// countRepeat counts the size of a file or directory from its second time on.
func (r *reader) countRepeat(id string, size int) {
	if !r.firstTime(id, unknownFormat) {
		r.repeated += max(size, minRepeatCost)
	}
	if r.repeated > maxRepeated {
		r.fail(fmt.Errorf("%s is included so often that the repeats pass %w of %d MiB", id, ErrLimit, maxRepeated>>20))
	}
}

func (r *reader) checkDepth(at position, depth int) {
	if depth > maxDepth {
		r.fail(fmt.Errorf("%s: nested deeper than %w of %d levels", at, ErrLimit, maxDepth))
	}
}

// isPastSharedLimit reports whether the files together hold too much, so that no further one can be read.
func (r *reader) isPastSharedLimit() bool {
	return r.records > maxRecords || r.repeated > maxRepeated || len(r.paths) > maxFiles
}
