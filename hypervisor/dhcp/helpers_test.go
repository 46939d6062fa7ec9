package dhcp

import (
	"fmt"
	"io/fs"
	"net/netip"
	"os"
	"path"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/nodevouch/nodevouch/hypervisor/inventory"
)

const (
	mac1 = "52:54:00:aa:00:01"
	mac2 = "52:54:00:aa:00:02"
	// duid1 is the link-layer DUID of mac1.
	duid1 = "00:03:00:01:" + mac1
)

var compareFiles = cmp.Options{cmpopts.EquateComparable(netip.Addr{}), cmpopts.EquateEmpty()}

// memFS is a file system in memory, whose working directory is its root.
type memFS struct{ files fstest.MapFS }

type files map[string]string

func newMemFS(contents files) memFS {
	m := memFS{fstest.MapFS{}}
	for name, text := range contents {
		m.files[name] = &fstest.MapFile{Data: []byte(text)}
	}
	return m
}

func memPath(name string) string { return path.Join(".", path.Clean("/"+name)) }

func (m memFS) Stat(name string) (fs.FileInfo, error) { return m.files.Stat(memPath(name)) }
func (m memFS) Open(name string) (fs.File, error)     { return m.files.Open(memPath(name)) }
func (m memFS) Resolve(name string) (string, error)   { return memPath(name), nil }

type readFunc func(fileSystem, string) (File, error)

func readReservations(fsys fileSystem, path string) (File, error) {
	return newReader(fsys, path).readReservations()
}

func writeFiles(t testing.TB, contents files) (dir string) {
	t.Helper()
	dir = t.TempDir()
	for name, text := range contents {
		name = filepath.Join(dir, name)
		if err := os.MkdirAll(filepath.Dir(name), 0o755); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(name, []byte(text), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	return dir
}

func sample(t testing.TB, name string) string {
	t.Helper()
	data, err := os.ReadFile(filepath.Join("testdata", name))
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

func mustRead(t testing.TB, read readFunc, text string) File {
	t.Helper()
	file, err := read(newMemFS(files{"f": text}), "f")
	if err != nil {
		t.Fatalf("reading %q: %v", text, err)
	}
	return file
}

// records writes each record as one line, without its empty fields.
func records(file File) []string {
	var lines []string
	add := func(fields ...string) {
		lines = append(lines, strings.Join(strings.Fields(strings.Join(fields, " ")), " "))
	}
	labelled := func(label, value string) string {
		if value == "" {
			return ""
		}
		return label + "=" + value
	}
	for _, l := range file.Leases {
		end := "never"
		if !l.Expiry.IsZero() {
			end = fmt.Sprint(l.Expiry.Unix())
		}
		if l.Temporary {
			end += " temporary"
		}
		add("lease", l.Addr.String(), l.MAC, labelled("id", l.DUID), labelled("name", l.Name), end)
	}
	// The reservations of one entry differ only in their addresses, and share a line.
	var last inventory.Reservation
	for _, r := range file.Reservations {
		addr := ""
		if r.Addr.IsValid() {
			addr = r.Addr.String()
		}
		follows := last.Addr.IsValid() && r.Addr.IsValid() && last.Addr != r.Addr
		last.Addr = r.Addr
		if follows && reflect.DeepEqual(last, r) {
			lines[len(lines)-1] += " " + addr
			continue
		}
		last = r
		add("host", r.MAC, strings.Join(r.OtherMACs, " "), labelled("id", r.DUID), labelled("name", r.Name), addr)
	}
	for _, n := range file.DNS {
		add("name", n.Name, n.Addr.String())
	}
	return lines
}

// readCase reads the file "f", which holds text.
type readCase struct {
	name   string
	text   string
	others files
	want   []string
	// warnings holds the start of each warning.
	warnings  []string
	domain    string
	truncated bool
}

func runCases(t *testing.T, read readFunc, f format, cases []readCase) {
	t.Helper()
	for _, c := range cases {
		t.Run(c.name, func(t *testing.T) {
			fsys := newMemFS(c.others)
			fsys.files["f"] = &fstest.MapFile{Data: []byte(c.text)}
			got, err := read(fsys, "f")
			if err != nil {
				t.Fatal(err)
			}
			if diff := cmp.Diff(c.want, records(got)); diff != "" {
				t.Errorf("records (-want +got):\n%s", diff)
			}
			if got.Format != f || got.Truncated != c.truncated || got.DNSDomain != c.domain {
				t.Errorf("format, truncated, domain = %q, %t, %q; want %q, %t, %q", got.Format, got.Truncated, got.DNSDomain, f,
					c.truncated, c.domain)
			}
			ok := len(got.Warnings) == len(c.warnings)
			for i := 0; ok && i < len(c.warnings); i++ {
				ok = strings.HasPrefix(got.Warnings[i], c.warnings[i])
			}
			if !ok {
				t.Errorf("warnings = %q, want them to start with %q", got.Warnings, c.warnings)
			}
		})
	}
}

func wantRecords(t *testing.T, file File, err error, want ...string) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff(want, records(file)); diff != "" {
		t.Errorf("records (-want +got):\n%s", diff)
	}
}

func wantError(t *testing.T, err error, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if err == nil || !strings.Contains(err.Error(), part) {
			t.Errorf("error = %v, want one with %q", err, part)
		}
	}
}

func lines(l ...string) string { return strings.Join(l, "\n") + "\n" }
