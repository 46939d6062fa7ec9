package dhcp

import (
	"encoding/json"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
)

var sampleFormats = map[string]format{
	"dnsmasq":               dnsmasqLeases,
	"dnsmasq-hostsfile":     dnsmasqHostsfile,
	"isc4":                  iscLeases,
	"isc4-fixed-address":    iscConfig,
	"isc6":                  iscLeases,
	"kea4":                  keaLeases,
	"kea4-reservations":     keaConfig,
	"kea6":                  keaLeases,
	"libvirt":               libvirtStatus,
	"libvirt-claimed-names": libvirtStatus,
	"libvirt-empty":         noContent,
}

type sampleHost struct {
	MAC       string
	Addresses []string
	Name      string
}

type sampleAnswer struct {
	File   string
	Hosts  []sampleHost
	Absent []string
}

func loadSample(t testing.TB, name string) (want sampleAnswer, text string) {
	t.Helper()
	if err := json.Unmarshal([]byte(sample(t, name+"/want.json")), &want); err != nil {
		t.Fatal(err)
	}
	return want, sample(t, name+"/"+want.File)
}

var macInDUID = regexp.MustCompile(`^00:(?:01:00:01(?::..){4}|03:00:01):(.{17})$`)

// hostsOf joins records by MAC and tidies names, as want.json does.
func hostsOf(file File) []sampleHost {
	var hosts []sampleHost
	add := func(mac, duid, name string, addrs ...string) {
		if m := macInDUID.FindStringSubmatch(duid); mac == "" && m != nil {
			mac = m[1]
		}
		i := slices.IndexFunc(hosts, func(h sampleHost) bool { return mac != "" && h.MAC == mac })
		if i < 0 {
			i, hosts = len(hosts), append(hosts, sampleHost{MAC: mac})
		}
		if validName(name) {
			hosts[i].Name = strings.ToLower(strings.TrimSuffix(name, "."))
		}
		hosts[i].Addresses = slices.Sorted(slices.Values(append(hosts[i].Addresses, addrs...)))
	}
	for _, l := range file.Leases {
		if !l.Temporary {
			add(l.MAC, l.DUID, l.Name, l.Addr.String())
		}
	}
	for _, r := range file.Reservations {
		var addrs []string
		if r.Addr.IsValid() {
			addrs = []string{r.Addr.String()}
		}
		add(strings.Join(append([]string{r.MAC}, r.OtherMACs...), " "), r.DUID, r.Name, addrs...)
	}
	return hosts
}

var compareHosts = cmp.Options{
	cmpopts.EquateEmpty(),
	cmpopts.SortSlices(func(a, b sampleHost) bool { return slices.Compare(a.Addresses, b.Addresses) < 0 }),
}

func TestSamples(t *testing.T) {
	for name, f := range sampleFormats {
		t.Run(name, func(t *testing.T) {
			want, _ := loadSample(t, name)
			path := filepath.Join("testdata", name, want.File)
			read, other, flag := readLeases, readReservations, "--leases"
			if slices.Contains(reservationFormats, f) {
				read, other, flag = readReservations, readLeases, "--reservations"
			}
			got, err := read(hostFS{}, path)
			if err != nil {
				t.Fatal(err)
			}
			if diff := cmp.Diff(want.Hosts, hostsOf(got), compareHosts); diff != "" {
				t.Errorf("hosts (-want +got):\n%s", diff)
			}
			for _, h := range hostsOf(got) {
				if slices.ContainsFunc(h.Addresses, func(a string) bool { return slices.Contains(want.Absent, a) }) {
					t.Errorf("%v has one of the absent addresses %v", h, want.Absent)
				}
			}
			if got.Format != f || got.Truncated || len(got.Warnings) > 0 || got.Paths[0] != path {
				t.Errorf("format %q, truncated %t, warnings %q, paths %q", got.Format, got.Truncated, got.Warnings, got.Paths)
			}
			if f != noContent {
				_, err = other(hostFS{}, path)
				wantError(t, err, path, f, flag)
			}
		})
	}
}

func TestEveryPrefixOfALeaseFile(t *testing.T) {
	for name, f := range sampleFormats {
		if !slices.Contains(leaseFormats, f) {
			continue
		}
		t.Run(name, func(t *testing.T) {
			_, text := loadSample(t, name)
			// The history is what the file held after each whole record.
			history := records(mustRead(t, readLeases, text))
			recordEnd := map[format]string{iscLeases: "\n}\n", keaLeases: "\n"}[f]
			for n := range len(text) {
				if recordEnd != "" && strings.HasSuffix(text[:n], recordEnd) {
					history = append(history, records(mustRead(t, readLeases, text[:n]))...)
				}
			}
			for n := range len(text) {
				prefix := text[:n]
				got := mustRead(t, readLeases, prefix)
				for _, record := range records(got) {
					if !slices.Contains(history, record) {
						t.Fatalf("%d bytes give %q, which the file never held", n, record)
					}
				}
				truncated := n > 0 &&
					(f == dnsmasqLeases && text[n-1] != '\n' || f == libvirtStatus && strings.TrimSpace(text[n:]) != "")
				if got.Truncated != truncated || (len(got.Warnings) == 1) != truncated || len(got.Warnings) > 1 {
					t.Fatalf("%d bytes: truncated %t with warnings %q, want truncated %t", n, got.Truncated, got.Warnings, truncated)
				}
				if file, _ := readReservations(newMemFS(files{"f": prefix}), "f"); len(records(file)) > 0 {
					t.Fatalf("%d bytes pass for the reservations %q", n, records(file))
				}
			}
		})
	}
}

func TestEveryPrefixOfAConfiguration(t *testing.T) {
	for _, name := range []string{"isc4-fixed-address", "kea4-reservations"} {
		_, text := loadSample(t, name)
		whole := records(mustRead(t, readReservations, text))
		for n := strings.Index(text, mac1); n < strings.LastIndex(text, "}"); n++ {
			got, err := readReservations(newMemFS(files{"f": text[:n]}), "f")
			if refused := err != nil; refused != (sampleFormats[name] == keaConfig) {
				t.Fatalf("%d bytes of %s give the error %v", n, name, err)
			} else if refused {
				continue
			}
			for _, record := range records(got) {
				if !slices.Contains(whole, record) {
					t.Fatalf("%d bytes of %s give %q", n, name, record)
				}
			}
			if strings.Count(text[:n], "{") > strings.Count(text[:n], "}") && !got.Truncated {
				t.Fatalf("%d bytes of %s are not truncated", n, name)
			}
		}
	}
}

func typedSamples(t testing.TB) map[format]string {
	return map[format]string{
		dnsmasqHostsfile: sample(t, "dnsmasq-hostsfile/lab.hostsfile"),
		iscConfig:        sample(t, "isc4-fixed-address/dhcpd.conf"),
		keaConfig:        sample(t, "kea4-reservations/kea-dhcp4.conf"),
		dnsmasqConfig: lines("domain=lab.example", "dhcp-host="+mac1+",192.0.2.11,master-0",
			"host-record=master-1,192.0.2.12"),
		ethersFile: lines(mac1+" master-0", mac2+" 192.0.2.12"),
		hostsFile:  lines("192.0.2.11 master-0 api", "2001:db8::12 master-1"),
	}
}

func TestTypedVariants(t *testing.T) {
	replace := func(old, with string) func(string) string {
		return func(s string) string { return strings.ReplaceAll(s, old, with) }
	}
	macs := regexp.MustCompile(`52:54(:\w\w?){4}`)
	variants := map[string]func(string) string{
		"BOM":              func(s string) string { return "\ufeff" + s },
		"no final newline": strings.TrimSpace,
		"bad first line":   func(s string) string { return "Our lab's hosts (do not edit!)\n" + s },
		"CRLF":             replace("\n", "\r\n"),
		"CR":               replace("\n", "\r"),
		"blank lines":      replace("\n", "\n\n \t\n"),
		"comment lines":    replace("\n", "\n  # it's a \"note; {\n"),
		"end comments":     replace("\n", " # note, too\n"),
		"tabs":             replace(" ", "\t"),
		"no-break spaces":  replace(" ", "\u00a0"),
		"padded lines":     replace("\n", "  \n\t "),
		"padded commas":    replace(",", " , "),
		"padded equals":    replace("=", " = "),
		"upper-case MACs":  func(s string) string { return macs.ReplaceAllStringFunc(s, strings.ToUpper) },
		"hyphenated MACs":  func(s string) string { return macs.ReplaceAllStringFunc(s, replace(":", "-")) },
		"final dots":       strings.NewReplacer("aster-0", "aster-0.", "lab.example", "lab.example.").Replace,
	}
	for f, text := range typedSamples(t) {
		for name, change := range variants {
			t.Run(f+"/"+name, func(t *testing.T) {
				want, got := mustRead(t, readReservations, text), mustRead(t, readReservations, change(text))
				if name == "bad first line" {
					if len(got.Warnings) != 1 || !strings.HasPrefix(got.Warnings[0], "f:1: ") {
						t.Errorf("warnings = %q, want one about line 1", got.Warnings)
					}
					got.Warnings = nil
				}
				sameButDot := cmp.Comparer(func(a,
					b string) bool {
					return strings.TrimSuffix(a, ".") == strings.TrimSuffix(b, ".")
				})
				if diff := cmp.Diff(want, got, compareFiles, sameButDot); diff != "" || got.Format != f {
					t.Errorf("format %q, (-want +got):\n%s", got.Format, diff)
				}
			})
		}
	}
}
