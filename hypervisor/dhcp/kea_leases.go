package dhcp

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

const (
	maxKeaReads = 5

	keaInfinite    = 1<<32 - 1
	keaMACFromDUID = "2"
)

// keaRotated are the suffixes of the files to which Kea's cleanup moves rows.
var keaRotated = []string{".completed", ".2", ".1"}

// keaFileSet changes with every step of a cleanup, but not when Kea appends a row.
func keaFileSet(fsys fileSystem, path string) (set string) {
	for _, suffix := range keaRotated {
		if info, err := fsys.Stat(path + suffix); err == nil {
			set += fmt.Sprintln(suffix, info.Size(), info.ModTime())
		}
	}
	_, err := fsys.Stat(path)
	return set + fmt.Sprint(err)
}

// keaJournal reads the rotated files and then the plain one. If that is empty
// and so not known to be Kea's, files of other formats beside it are ignored.
func (r *reader) keaJournal(plain source, known bool) {
	for _, suffix := range keaRotated {
		r.dependOn(plain.path + suffix)
	}
	var leases leaseJournal
	for _, suffix := range keaRotated {
		src, err := r.load(plain.path + suffix)
		switch {
		case errors.Is(err, fs.ErrNotExist):
			continue
		case err != nil:
			r.fail(err)
		case isKeaLeases(src):
			r.found(keaLeases)
			r.keaRows(src, &leases)
		case known && !onlyComments(src):
			r.fail(unknownFormatError(src, []format{keaLeases}))
		}
		if suffix == ".completed" {
			break
		}
	}
	if known {
		r.keaRows(plain, &leases)
	}
	r.file.Leases = leases.live()
}

func isKeaHeader(line string) bool {
	has := func(column string) bool { return strings.Contains(","+line+",", ","+column+",") }
	return len(line) <= maxLineLen && has("address") && has("valid_lifetime") && has("expire")
}

// isKeaLeases allows one line of other text before the header.
func isKeaLeases(src source) bool { return slices.ContainsFunc(src.firstLines(2), isKeaHeader) }

// keaRow finds fields by the header of their own file, since releases add columns.
type keaRow struct{ header, fields []string }

func (row keaRow) get(column string) string {
	if i := slices.Index(row.header, column); i >= 0 {
		return row.fields[i]
	}
	return ""
}

func (r *reader) keaRows(src source, leases *leaseJournal) {
	whole, _ := src.wholeLines()
	var row keaRow
	for at, line := range r.linesOf(whole) {
		switch width := strings.Count(line, ",") + 1; {
		case row.header == nil && isKeaHeader(line):
			row.header = strings.Split(line, ",")
		case row.header == nil:
			r.warn(at, "text before the header")
		case width != len(row.header):
			// Kea escapes a guest's commas, so what follows a newline in its
			// name is never wide enough for a row.
			r.warn(at, fmt.Sprintf("want %d columns, found %d", len(row.header), width))
		default:
			row.fields = slices.AppendSeq(row.fields[:0], strings.SplitSeq(line, ","))
			if l, live := row.lease(); l.problem != "" {
				r.warn(at, l.problem)
			} else {
				leases.put(r, l.Addr, l.Lease, live)
			}
		}
	}
}

func (row keaRow) lease() (l leaseFields, live bool) {
	l.setAddr("address", row.get("address"))
	lifetime, err := strconv.ParseUint(row.get("valid_lifetime"), 10, 32)
	l.check(err == nil, "valid_lifetime")
	l.Temporary = row.get("lease_type") == "1"
	assigned := row.get("state") == "0" || !slices.Contains(row.header, "state")
	isAddress := !l.Addr.Is6() || l.Temporary || row.get("lease_type") == "0"
	if lifetime == 0 || !assigned || !isAddress {
		return l, false
	}
	if lifetime != keaInfinite {
		expiry, ok := parseUnixTime(row.get("expire"))
		l.check(ok, "expire")
		l.Expiry = expiry
	}
	if row.hasObservedMAC() {
		l.setHardware("hwaddr", row.get("hwaddr"))
	}
	l.setHexID("client_id or duid", cmp.Or(row.get("client_id"), row.get("duid")))
	l.Name = keaEscape.ReplaceAllStringFunc(row.get("hostname"), func(escape string) string {
		b, _ := parseHex(strings.TrimPrefix(escape, "&#x"))
		return string(b)
	})
	return l, true
}

var keaEscape = regexp.MustCompile(`&#x[[:xdigit:]]{2}`)

// hasObservedMAC reports whether hwaddr is a MAC that did not come from the DUID.
func (row keaRow) hasObservedMAC() bool {
	if kind := row.get("hwtype"); kind != "" && kind != "1" {
		return false
	}
	switch row.get("hwaddr_source") {
	case keaMACFromDUID:
		return false
	case "", "0":
		// Older releases do not say where they found it.
		return !strings.HasSuffix(row.get("duid"), row.get("hwaddr"))
	}
	return true
}
