package files

import (
	"errors"
	"slices"
	"time"

	"github.com/nodevouch/nodevouch/hypervisor/dhcp"
)

// version is what a file held when it was parsed, or why it could not be.
type version struct {
	dhcp.File
	err error
	// stamps are those of Paths, just after the parse.
	stamps []stamp
	parsed time.Time
	// changed is when its files last changed, at the latest.
	changed time.Time
}

func (v *version) isQuiet() bool { return v.parsed.Sub(v.changed) >= quiet }

// isCurrent reports whether parsing files with these stamps would surely give v again.
func (v *version) isCurrent(stamps []stamp) bool {
	switch {
	case !v.isQuiet():
		// A write in the same clock tick as the parse would have left the stamps as they were.
		return false
	case v.err != nil && !errors.Is(v.err, dhcp.ErrLimit):
		// Most failures can pass with no change to the file.
		return false
	case v.Partial != nil && time.Since(v.parsed) >= grace:
		return false
	}
	return slices.Equal(v.stamps, stamps)
}

// load parses the file, unless last is still current. last is nil the first time.
func (f *File) load(last *version) *version {
	lastPaths := []string{f.path}
	if last != nil {
		lastPaths = last.Paths
	}
	before := stampsOf(lastPaths)
	if last != nil && last.isCurrent(before) {
		return last
	}

	v := &version{parsed: time.Now()}
	v.File, v.err = f.parse(f.path)
	v.Paths = append(v.Paths, f.path)
	v.stamps = stampsOf(v.Paths)
	f.watched.Store(new(spellingsOf(v.Paths)))
	switch {
	case !slices.Equal(before, stampsOf(lastPaths)):
		// It was replaced during the parse, perhaps by a file with an old date.
		v.changed = v.parsed
	case last != nil && slices.Equal(v.stamps, last.stamps):
		v.changed = last.changed
	default:
		v.changed = lastModified(v.stamps, v.parsed)
	}
	return v
}

// lastModified returns a time on the monotonic clock, so that it holds when the wall
// clock jumps. It is never after now, though a file server's clock may be ahead.
func lastModified(stamps []stamp, now time.Time) time.Time {
	age := time.Hour
	for _, s := range stamps {
		age = min(age, now.Sub(s.modified))
	}
	return now.Add(-max(0, age))
}
