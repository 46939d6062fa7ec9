package dhcp

import (
	"net/netip"
	"regexp"
	"slices"
	"strings"
	"testing"
)

var (
	canonicalMAC  = regexp.MustCompile(`^[0-9a-f]{2}(:[0-9a-f]{2}){5}$`)
	canonicalDUID = regexp.MustCompile(`^([0-9a-f]{2}(:[0-9a-f]{2})*)?$`)
	warningShape  = regexp.MustCompile(`^[^\n]+:[1-9][0-9]*: [^\x00-\x1f]+$`)
)

func checkInvariants(t *testing.T, file File, err error) {
	t.Helper()
	require := func(ok bool, what string) {
		t.Helper()
		if !ok {
			t.Fatalf("%s: %+v", what, file)
		}
	}
	plain := func(a netip.Addr) bool { return a.IsValid() && !a.Is4In6() && a.Zone() == "" }
	require(len(file.Paths) > 0, "no paths")
	require(err == nil || len(records(file)) == 0, "records with an error")
	require(!file.Truncated || len(file.Warnings) > 0, "truncated without a warning")
	require(len(file.Warnings) <= maxWarnings+1, "too many warnings")
	for _, w := range file.Warnings {
		require(warningShape.MatchString(w), "malformed warning")
	}
	for _, l := range file.Leases {
		require(plain(l.Addr), "bad address")
		require(l.MAC == "" || canonicalMAC.MatchString(l.MAC), "bad MAC")
		require(canonicalDUID.MatchString(l.DUID), "bad DUID")
	}
	for _, r := range file.Reservations {
		require(r.MAC != "" || r.DUID != "" || r.Name != "", "reservation for nobody")
		require(canonicalDUID.MatchString(r.DUID), "bad DUID")
		require(r.MAC == "" || canonicalMAC.MatchString(r.MAC), "bad MAC")
		for _, mac := range r.OtherMACs {
			require(canonicalMAC.MatchString(mac), "bad MAC")
		}
		require(!r.Addr.IsValid() || plain(r.Addr), "bad address")
	}
	for _, n := range file.DNS {
		require(plain(n.Addr) && validName(n.Name), "bad name")
	}
}

// fuzzParser goes around recognition, which would keep most input from the
// parser. Includes can reach only the two fuzzed files, which are in memory.
func fuzzParser(f *testing.F, as format, parse func(*reader, source), seeds ...string) {
	for name, sampleFormat := range sampleFormats {
		if sampleFormat == as {
			_, text := loadSample(f, name)
			f.Add(text, "")
		}
	}
	if text, ok := typedSamples(f)[as]; ok {
		seeds = append(seeds, text)
	}
	for _, seed := range seeds {
		f.Add(seed, includers[as].leaf)
	}
	f.Fuzz(func(t *testing.T, text, included string) {
		r := newReader(newMemFS(files{"f": text, "d/inc": included}), "f")
		if src, err := r.load("f"); err == nil {
			r.within(src, func(src source) { parse(r, src) })
		}
		file, err := r.reservations()
		checkInvariants(t, file, err)
		if len(r.open) > 0 {
			t.Fatalf("files left open: %q", r.open)
		}
	})
}

func fuzzLines(f *testing.F, as format, seeds ...string) {
	fuzzParser(f, as, func(r *reader, src source) { r.lineParser(as)(src) }, seeds...)
}

func FuzzDnsmasqLeases(f *testing.F) { fuzzParser(f, dnsmasqLeases, (*reader).dnsmasqLeases) }
func FuzzLibvirtStatus(f *testing.F) { fuzzParser(f, libvirtStatus, (*reader).libvirtStatus) }
func FuzzEthersFile(f *testing.F)    { fuzzLines(f, ethersFile) }
func FuzzHostsFile(f *testing.F)     { fuzzLines(f, hostsFile) }

func FuzzISCLeases(f *testing.F) {
	fuzzParser(f, iscLeases, (*reader).iscJournal,
		`host a { dynamic; uid 1:2; supersede host-name = "a"; } host a { deleted; }`)
}

func FuzzKeaLeases(f *testing.F) {
	fuzzParser(f, keaLeases, func(r *reader, src source) { r.keaJournal(src, true) })
}

func FuzzDnsmasqHostsfile(f *testing.F) {
	fuzzLines(f, dnsmasqHostsfile, "a,[2001:db8::4/126],[::1],tag:x,1-52:*:0:0:0:1")
}

func FuzzDnsmasqConfig(f *testing.F) {
	fuzzLines(f, dnsmasqConfig,
		lines("conf-dir=d,*c", "addn-hosts=d/inc", "dhcp-range=2001:db8::,64", "dhcp-host=a,[::1]"))
}

func FuzzISCConfig(f *testing.F) {
	fuzzParser(f, iscConfig, (*reader).iscConfig,
		`group { include "d/inc"; host a { host-identifier option dhcp6.client-id "\x01\002"; } }`)
}

func FuzzKeaConfig(f *testing.F) {
	fuzzParser(f, keaConfig, (*reader).keaConfig, `<?include "d/inc"?>`)
}

func FuzzZoneFile(f *testing.F) {
	fuzzParser(f, zoneFile, (*reader).zoneFile, lines("$ORIGIN a.", "$INCLUDE d/inc b", "$GENERATE 1-2 c$ A 192.0.2.$"))
}

func FuzzOdhcpdLeases(f *testing.F) {
	fuzzParser(f, odhcpdLeases, (*reader).odhcpdLeases, lines("# lan 525400aa0001 ipv4 a -1 1 32 192.0.2.1/32"))
}

func FuzzRecognise(f *testing.F) {
	for name := range sampleFormats {
		_, text := loadSample(f, name)
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		fsys := newMemFS(files{"f": text})
		leases, err := readLeases(fsys, "f")
		checkInvariants(t, leases, err)
		reservations, err := readReservations(fsys, "f")
		checkInvariants(t, reservations, err)
		if len(reservations.Leases) > 0 || leases.Format != "" && reservations.Format != "" {
			t.Fatalf("read as both %q and %q", leases.Format, reservations.Format)
		}
		if slices.ContainsFunc(leases.Paths, func(p string) bool { return !strings.HasPrefix(p, "f") }) {
			t.Fatalf("a lease file led to %q", leases.Paths)
		}
	})
}
