package dhcp

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
)

var bothReads = map[string]readFunc{"leases": readLeases, "reservations": readReservations}

func TestUnknownFormats(t *testing.T) {
	for name, text := range map[string]string{
		"prose":  lines("The lab has a host of problems; ask first.", "", "Servers, switches, cables", "Thanks"),
		"words":  lines("master-0", "server", "address"),
		"binary": "\x7fELF\x02\x01\x00\x00\n\xff;{\x00",
		"kubeconfig": lines("apiVersion: v1", "clusters:", "- cluster:", "    server: https://192.0.2.1:6443",
			"kind: Config"),
		"JSON":       `{"apiVersion": "v1", "note": {"Dhcp4": 1}}`,
		"JSON array": `[{"hw-address": "` + mac1 + `", "ip-address": "192.0.2.1"}]`,
		"XML": lines(`<?xml version="1.0"?>`, "<network>", "<host mac='"+mac1+"' name='a' ip='192.0.2.1'/>",
			"</network>"),
		"INI":        lines("[mysqld]", "user=mysql", "datadir=/var/lib/mysql"),
		"dhclient":   lines("lease {", "  fixed-address 192.0.2.1;", "  option subnet-mask 255.255.255.0;", "}"),
		"Kea's rows": lines(keaRow4("1", "a"), keaRow4("2", "b")),
		"UTF-16":     "\xff\xfe1\x009\x00\n\x00",
	} {
		t.Run(name, func(t *testing.T) {
			fsys := newMemFS(files{"odd": text})
			_, err := readLeases(fsys, "odd")
			wantError(t, err, "odd is in no known format", "dnsmasq leases, libvirt status")
			_, err = readReservations(fsys, "odd")
			wantError(t, err, "odd is in no known format", "ethers file, hosts file")
		})
	}
}

func TestNoContent(t *testing.T) {
	for _, read := range bothReads {
		runCases(t, read, noContent,
			[]readCase{{name: "empty"}, {name: "BOM", text: "\ufeff\r\n"},
				{name: "comments", text: "# a\n // b\n/* c\n*/"}})
	}
}

// includers write a configuration that includes files, and one with a host.
var includers = map[format]struct {
	include func(names ...string) string
	leaf    string
}{
	dnsmasqConfig: {includeEach("conf-file=%s\n"), "dhcp-host=" + mac1},
	iscConfig:     {includeEach("include %q;\n"), "host a { hardware ethernet " + mac1 + "; }"},
	zoneFile:      {includeEach("$INCLUDE %s\n"), "a.lab.test. A 192.0.2.1"},
	keaConfig: {includeEach("<?include %q?>\n"),
		`{"Dhcp4": {"subnet4": [{"reservations": [{"hw-address": "` + mac1 + `"}]}]}}`},
}

func includeEach(layout string) func(...string) string {
	return func(names ...string) (text string) {
		for _, name := range names {
			text += fmt.Sprintf(layout, name)
		}
		return text
	}
}

func chain(levels int, link func(next string) string, leaf string) memFS {
	all := files{fmt.Sprint("f", levels): leaf}
	for i := range levels {
		all[fmt.Sprint("f", i)] = link(fmt.Sprint("f", i+1))
	}
	return newMemFS(all)
}

func TestMissingFiles(t *testing.T) {
	path := filepath.Join(t.TempDir(), "gone")
	for name, read := range bothReads {
		if got, err := read(hostFS{}, path); !errors.Is(err, fs.ErrNotExist) || !slices.Contains(got.Paths, path) {
			t.Errorf("%s: error %v, paths %q", name, err, got.Paths)
		}
	}
	for f, c := range includers {
		got, err := readReservations(newMemFS(files{"f": c.include("gone")}), "f")
		if !errors.Is(err, fs.ErrNotExist) || !slices.Equal(got.Paths, []string{"f", "gone"}) {
			t.Errorf("%s: error %v, paths %q", f, err, got.Paths)
		}
		wantError(t, err, "f:1: ", "gone")
	}
}

func TestIncludeLimits(t *testing.T) {
	for f, c := range includers {
		t.Run(f, func(t *testing.T) {
			want := "host " + mac1
			if f == zoneFile {
				want = "name a.lab.test 192.0.2.1"
			}
			once := func(next string) string { return c.include(next) }
			got, err := readReservations(chain(maxDepth, once, c.leaf), "f0")
			wantRecords(t, got, err, want)
			_, err = readReservations(chain(maxDepth+1, once, c.leaf), "f0")
			wantError(t, err, "f33", "limit of 32")

			dir := writeFiles(t, files{"a": c.include("b"), "b": c.include("link/a")})
			if err := os.Symlink(".", filepath.Join(dir, "link")); err != nil {
				t.Fatal(err)
			}
			_, err = ReadReservations(filepath.Join(dir, "a"))
			wantError(t, err, "b:1: include cycle", "link/a")

			twice := func(next string) string { return c.include(next, next) }
			if f != dnsmasqConfig {
				_, err = readReservations(chain(30, twice, ""), "f0")
				wantError(t, err, "included so often", "16 MiB")
				return
			}
			got, err = readReservations(chain(30, twice, c.leaf), "f0")
			wantRecords(t, got, err, want)
		})
	}
	inGroups := func(next string) string { return strings.Repeat(fmt.Sprintf("group { include %q; }", next), 2) }
	_, err := readReservations(chain(30, inGroups, ""), "f0")
	wantError(t, err, "included so often")
}

func TestNestingLimit(t *testing.T) {
	for _, c := range []struct {
		read                     readFunc
		start, open, closer, end string
		used                     int
	}{
		{readReservations, "authoritative;", "group {", "}", "", 0},
		{readReservations, "authoritative;", "if x {", "}", "", 0},
		{readReservations, `{"Dhcp4": {"a":`, "[", "]", "}}", 2},
		{readLeases, "lease 192.0.2.1 {", "on x {", "}", "", 1},
	} {
		nest := func(n int) string {
			return c.start + strings.Repeat(c.open, n) + strings.Repeat(c.closer, n) + c.end
		}
		mustRead(t, c.read, nest(maxDepth-c.used))
		for _, n := range []int{maxDepth - c.used + 1, 100_000} {
			_, err := c.read(newMemFS(files{"f": nest(n)}), "f")
			wantError(t, err, "f:1: ", "limit of 32")
		}
	}
	_, err := readLeases(newMemFS(files{"f": `[{"mac-address":` + strings.Repeat("[", 100_000)}), "f")
	wantError(t, err, "f:1: not valid JSON")
}

// unopenedFS shows that a file is refused on its Stat alone.
type unopenedFS struct{ hostFS }

func (unopenedFS) Open(string) (fs.File, error) { return nil, errors.New("opened") }

func TestRefusedWithoutOpening(t *testing.T) {
	dir := writeFiles(t, files{"big": "", "conf": "conf-file=fifo"})
	big, fifo := filepath.Join(dir, "big"), filepath.Join(dir, "fifo")
	if err := errors.Join(os.Truncate(big, maxSize+1), syscall.Mkfifo(fifo, 0o600)); err != nil {
		t.Fatal(err)
	}
	for _, read := range bothReads {
		_, err := read(unopenedFS{}, big)
		wantError(t, err, big, "64 MiB")
		_, err = read(unopenedFS{}, fifo)
		wantError(t, err, fifo, "not a regular file")
	}
	_, err := ReadReservations(filepath.Join(dir, "conf"))
	wantError(t, err, fifo, "not a regular file")
	_, err = readText(hostFS{}, fifo, maxSize)
	wantError(t, err, fifo, "not a regular file")
	_, err = ReadLeases(dir)
	wantError(t, err, dir, "is a directory")
}

func TestDirectory(t *testing.T) {
	dir := writeFiles(t, files{
		"a.conf": "dhcp-hostsfile=b", "b": mac1 + ",b", "b~": mac1 + ",old", "c": "192.0.2.1 c", "empty": "",
		"README": "Ask before you edit.\n# Such as " + mac2,
		"a.json": `[{"hw-address": "` + mac2 + `"}]`,
		"kea":    `{"Dhcp4": {"subnet4": [{"reservations": <?include "a.json"?>}]}}`,
	})
	got, err := ReadReservations(dir)
	wantRecords(t, got, err, "host "+mac1+" name=b", "host "+mac2, "name c 192.0.2.1")
	if got.Partial != nil {
		t.Errorf("a README or an included file makes the result partial: %v", got.Partial)
	}
	if want := filepath.Join(dir, "README") + ":1: the file is in no known format"; !slices.Equal(got.Warnings,
		[]string{want}) || got.Paths[0] != dir {
		t.Errorf("warnings %q, paths %q", got.Warnings, got.Paths)
	}
	got, err = ReadReservations(t.TempDir())
	wantRecords(t, got, err)
	_, err = readReservations(newMemFS(files{"d/a": "Ask first."}), "d")
	wantError(t, err, "d/a is in no known format")
}

func TestABadFileInADirectoryLeavesTheOthers(t *testing.T) {
	const other = "host o { hardware ethernet " + mac2 + "; }\n"
	for name, text := range map[string]string{
		"a zone with a mistake": lines("$ORIGIN lab.test.", "a A 192.0.2.1", "b A 192.0.2.300"),
		"a zone with no name":   lines("@ SOA dns root 1 2 3 4 5", "a A 192.0.2.1"),
		"a zone past the limit": "$ORIGIN a.\n$GENERATE 1-999999 w$ A 192.0.2.1",
		"unknown, with a MAC":   "<host mac='" + mac2 + "' name='o' ip='192.0.2.2'/>",
		"broken JSON":           `{"Dhcp4": {"subnet4" []}}`,
		"a missing include":     other + `option domain-name "lost.test"; include "gone";`,
		"an include cycle":      lines("dhcp-host="+mac2+",[::1]", "host-record=a,192.0.2.1", "conf-file=b"),
		"nested too deeply":     other + strings.Repeat("group {", 40),
		"leases":                sample(t, "dnsmasq/dnsmasq.leases"),
	} {
		t.Run(name, func(t *testing.T) {
			got, err := readReservations(newMemFS(files{"d/a": mac1 + ",a", "d/b": text, "d/c": "192.0.2.3 c"}), "d")
			wantRecords(t, got, err, "host "+mac1+" name=a", "name c 192.0.2.3")
			if got.Partial == nil || got.DNSDomain != "" || len(got.Warnings) != 1 {
				t.Fatalf("partial %v, domain %q, warnings %q", got.Partial, got.DNSDomain, got.Warnings)
			}
			if want := "d/b:1: the file is left out: " + got.Partial.Error(); got.Warnings[0] != want {
				t.Errorf("warning %q, want %q", got.Warnings[0], want)
			}
			if _, err := readReservations(newMemFS(files{"d/b": text}), "d"); err == nil {
				t.Error("a directory of only that file is read as empty")
			}
		})
	}

	dir := writeFiles(t, files{"a": mac1 + ",a", "huge": ""})
	if err := errors.Join(os.Truncate(dir+"/huge", maxSize+1), os.Symlink("gone", dir+"/link")); err != nil {
		t.Fatal(err)
	}
	got, err := ReadReservations(dir)
	wantRecords(t, got, err, "host "+mac1+" name=a")
	if !errors.Is(got.Partial, ErrLimit) || len(got.Warnings) != 2 {
		t.Errorf("partial %v, warnings %q", got.Partial, got.Warnings)
	}
}

func TestLeasesNeverBecomeReservations(t *testing.T) {
	for name, f := range sampleFormats {
		if !slices.Contains(leaseFormats, f) {
			continue
		}
		_, text := loadSample(t, name)
		fsys := newMemFS(files{"d/leases": text, "a": "dhcp-hostsfile=d/leases", "b": "addn-hosts=d",
			"c": `include "d/leases";`})
		for _, path := range []string{"a", "b", "c", "d"} {
			_, err := readReservations(fsys, path)
			wantError(t, err, "d/leases", f, "--leases")
		}
	}
}

func TestWarningsAreCapped(t *testing.T) {
	got := mustRead(t, readReservations, strings.Repeat(mac1+",192.0.2.300\n", 100)+mac1+",a")
	wantRecords(t, got, nil, "host "+mac1+" name=a")
	if len(got.Warnings) != maxWarnings+1 || got.Warnings[maxWarnings] != "f:21: and 80 more from here on" {
		t.Errorf("warnings = %q", got.Warnings)
	}
}

func TestSecretsStayOutOfWarnings(t *testing.T) {
	for _, text := range []string{
		"authoritative;\nkey k { secret hunter2 }\nkey l { secret \"hunter2; }\nsecret hunter2\n" +
			"host a { hardware ethernet hunter2; }",
		`{"Dhcp4": {"subnet4": ["hunter2"], "reservations": [{"hunter2": 1, "ip-addresses": "hunter2"}]}}`,
		"bind-dynamic\nhunter2!\ndhcp-host=hunter2!\nhost-record=hunter2!",
	} {
		got := mustRead(t, readReservations, text)
		if len(got.Warnings) == 0 || strings.Contains(strings.Join(got.Warnings, " "), "hunter2") {
			t.Errorf("warnings = %q, want some, without the secret", got.Warnings)
		}
	}
}

func TestAFileOfSecretsIsNeverQuoted(t *testing.T) {
	const lease = "0 " + mac1 + " 192.0.2.1 a *\n"
	for _, text := range []string{
		"hunter2", "sha256~hunter2\n", "abcdef.hunter2\n", "hunter2,admin,1\n", `{"auths": {"hunter2": "hunter2"}}`,
		`["hunter2"]`, `[{"mac-address": "hunter2", "ip-address": "hunter2"}, hunter2]`, "<?hunter2?>",
		lease + "1 hunter2 hunter2 hunter2 hunter2\n", "lease hunter2 { ends hunter2; }\n",
		`{"Dhcp4": {"password": hunter2}}`, `{"Dhcp4": {"password": "hunter2` + "\n}}",
		"$TTL 1\nhunter2", "$TTL 1\n$hunter2", "$TTL 1\nhunter2 A hunter2", "$TTL 1\n$INCLUDE key",
		"$GENERATE hunter2 hunter2 A hunter2", `<?include "key"?>`, `include "key";`, "conf-file=key", "addn-hosts=key",
	} {
		for _, read := range bothReads {
			got, err := read(newMemFS(files{"f": text, "key": "hunter2 hunter2\n"}), "f")
			said := fmt.Sprint(err, got.Warnings)
			if strings.Contains(said, "hunter") || err == nil && len(got.Warnings) == 0 {
				t.Errorf("%q gives %s, want a message without the secret", text, said)
			}
		}
	}
}
