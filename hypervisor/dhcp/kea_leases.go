package dhcp

import (
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strconv"
	"strings"
)

const (
	maxKeaReads = 5

	keaInfinite    = 1<<32 - 1
	keaMACFromDUID = "2"
)

// keaSuffixes name the files among which Kea's cleanup moves rows.
var keaSuffixes = [...]string{".completed", ".2", ".1", ""}

type fileVersion struct {
	exists         bool
	size, modified int64
}

// keaFileSet changes with every step of a cleanup, but not when Kea appends a row.
func keaFileSet(fsys fileSystem, path string) (set [len(keaSuffixes)]fileVersion) {
	for i, suffix := range keaSuffixes {
		info, err := fsys.Stat(path + suffix)
		set[i].exists = err == nil
		if err == nil && suffix != "" {
			set[i].size, set[i].modified = info.Size(), info.ModTime().UnixNano()
		}
	}
	return set
}

// keaWithoutPlainFile covers the moment in a cleanup at which the plain file has
// been moved and not yet made again. It reports whether the file is missing.
func (r *reader) keaWithoutPlainFile(path string) bool {
	missing := r.err
	if !errors.Is(missing, fs.ErrNotExist) {
		return false
	}
	r.err = nil
	if r.keaJournal(source{path: path}, false); r.file.Format == "" {
		r.fail(missing)
	}
	return true
}

// keaJournal reads the rotated files and then the plain one. If that is empty
// and so not known to be Kea's, files of other formats beside it are ignored.
func (r *reader) keaJournal(plain source, known bool) {
	for _, suffix := range keaSuffixes {
		r.dependOn(plain.path + suffix)
	}
	var leases leaseJournal
	for _, suffix := range keaSuffixes[:len(keaSuffixes)-1] {
		src, err := r.tryLoad(plain.path + suffix)
		switch {
		case errors.Is(err, fs.ErrNotExist):
			continue
		case err != nil:
			r.fail(err)
		case isKeaLeases(src.text):
			r.file.Format = string(keaLeases)
			r.keaRows(src, &leases)
		case known && !onlyComments(src.text):
			r.fail(unknownFormatError(src, []format{keaLeases}))
		}
		if suffix == ".completed" {
			break
		}
	}
	if known {
		r.keaRows(plain, &leases)
	}
	r.file.Leases = leases.finish()
}

func isKeaHeader(line string) bool {
	if len(line) > maxLineLen {
		return false
	}
	columns := strings.Split(line, ",")
	return slices.Contains(columns, "address") && slices.Contains(columns, "valid_lifetime") && slices.Contains(columns, "expire")
}

func isKeaLeases(text string) bool {
	second := false
	for _, line := range (source{text: text}).lines() {
		if second || isKeaHeader(line) {
			return isKeaHeader(line)
		}
		second = true
	}
	return false
}

// keaRow finds fields by the header of their own file, since releases add columns.
type keaRow struct {
	columns map[string]int
	width   int
	fields  []string
}

func (row *keaRow) get(column string) string {
	if i, ok := row.columns[column]; ok {
		return row.fields[i]
	}
	return ""
}

func (r *reader) keaRows(src source, leases *leaseJournal) {
	whole, _ := src.wholeLines()
	var row keaRow
	for at, line := range whole.lines() {
		switch width := strings.Count(line, ",") + 1; {
		case row.columns == nil && isKeaHeader(line):
			row = keaRow{columns: map[string]int{}, width: width}
			for i, column := range strings.Split(line, ",") {
				row.columns[column] = i
			}
		case row.columns == nil:
			r.warn(at, "text before the header")
		case width != row.width:
			// Kea escapes a guest's commas, so what follows a newline in its
			// name is never wide enough for a row.
			r.warn(at, fmt.Sprintf("want %d columns, found %d", row.width, width))
		default:
			row.fields = slices.AppendSeq(row.fields[:0], strings.SplitSeq(line, ","))
			if lease, live, err := row.lease(); err != nil {
				r.warn(at, err.Error())
			} else {
				leases.put(lease.Addr, lease, live)
			}
		}
	}
}

func (row *keaRow) lease() (lease Lease, live bool, err error) {
	var ok bool
	if lease.Addr, ok = parseAddr(row.get("address")); !ok {
		return Lease{}, false, row.bad("address")
	}
	lifetime, err := strconv.ParseUint(row.get("valid_lifetime"), 10, 32)
	if err != nil {
		return Lease{}, false, row.bad("valid_lifetime")
	}
	_, hasState := row.columns["state"]
	kind := row.get("lease_type")
	lease.Temporary = kind == "1"
	if lifetime == 0 || hasState && row.get("state") != "0" || lease.Addr.Is6() && kind != "0" && !lease.Temporary {
		return lease, false, nil
	}
	if lifetime != keaInfinite {
		if lease.Expiry, ok = parseUnixTime(row.get("expire")); !ok {
			return Lease{}, false, row.bad("expire")
		}
	}
	if text := row.get("hwaddr"); text != "" {
		hardware, ok := parseHex(text)
		if !ok {
			return Lease{}, false, row.bad("hwaddr")
		}
		if len(hardware) == macLen && row.sawEthernet() {
			lease.MAC = formatHex(hardware)
		}
	}
	idColumn := "client_id"
	if lease.Addr.Is6() {
		idColumn = "duid"
	}
	if text := row.get(idColumn); text != "" {
		id, ok := parseHex(text)
		if !ok {
			return Lease{}, false, row.bad(idColumn)
		}
		lease.setClientID(id)
	}
	lease.Name = unescapeKea(row.get("hostname"))
	return lease, true, nil
}

func (row *keaRow) bad(column string) error {
	return fmt.Errorf("bad %s %s", column, quote(row.get(column)))
}

// sawEthernet reports whether hwaddr is a MAC that did not come from the DUID.
func (row *keaRow) sawEthernet() bool {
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

func unescapeKea(s string) string {
	var b strings.Builder
	for {
		before, after, found := strings.Cut(s, "&#x")
		b.WriteString(before)
		if !found {
			return b.String()
		}
		s = after
		if n, err := strconv.ParseUint(s[:min(2, len(s))], 16, 8); err == nil && len(s) >= 2 {
			b.WriteByte(byte(n))
			s = s[2:]
		} else {
			b.WriteString("&#x")
		}
	}
}
