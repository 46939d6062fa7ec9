package libvirt

import (
	"context"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/digitalocean/go-libvirt"
	"github.com/google/go-cmp/cmp"

	"github.com/nodevouch/nodevouch/hypervisor/inventory"
)

func TestEndpoints(t *testing.T) {
	t.Setenv("XDG_RUNTIME_DIR", "/run/user/7")
	for uri, want := range map[string]string{
		"qemu:///system": "qemu:///system /run/libvirt/libvirt-sock-ro /run/libvirt/virtqemud-sock-ro " +
			"/run/libvirt/libvirt-sock /run/libvirt/virtqemud-sock",
		"qemu:///session":                  "qemu:///session /run/user/7/libvirt/libvirt-sock-ro",
		"qemu+unix:///system?socket=/s":    "qemu:///system /s-ro /s",
		"qemu+tcp://hv.test/system":        "qemu:///system  <nil>",
		"qemu://hv.test/system":            "qemu:///system  <nil>",
		"qemu+tcp:///system":               "the others need one",
		"qemu+ssh://hv.test/session":       "qemu:///session  <nil>",
		"qemu+ext://me:secret@hv/system":   "qemu+ext://me:xxxxx@hv/system: the transport ext is not supported",
		"qemu+tcp://me:secret@hv:x/system": "want a libvirt URI",
		"system":                           "want a libvirt URI",
	} {
		e, err := parseEndpoint(uri)
		got := fmt.Sprint(e.remote, " ", strings.Join(e.sockets, " "), " ", err)
		if !strings.Contains(got, want) || strings.Contains(got, "secret") {
			t.Errorf("%s: got %q, want %q", uri, got, want)
		}
	}
}

func TestReadADaemonThatHangs(t *testing.T) {
	socket := filepath.Join(t.TempDir(), "sock")
	listener, err := net.Listen("unix", socket)
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = listener.Close() }()
	source, err := New("qemu:///system?socket=" + socket)
	if err != nil {
		t.Fatal(err)
	}
	ctx, cancel := context.WithCancel(t.Context())
	go func() {
		conn, err := listener.Accept()
		if err != nil {
			return
		}
		defer func() { _ = conn.Close() }()
		// The read is given up once its first call has arrived, and that is never answered.
		_, _ = conn.Read(make([]byte, 1))
		cancel()
		_, _ = io.Copy(io.Discard, conn)
	}()
	defer cancel()
	if records := source.Read(ctx); records.Err == nil || !strings.Contains(records.Err.Error(), "timed out") {
		t.Errorf("got %+v, want a time-out", records)
	}
}

func TestADomainIsReadAgainWhenItsTapHasGone(t *testing.T) {
	dir := t.TempDir()
	tap := filepath.Join(dir, "vnet0")
	if err := os.Mkdir(tap, 0o755); err != nil {
		t.Fatal(err)
	}
	domain := inventory.Domain{NICs: []inventory.NIC{{Port: "vnet0"}, {Port: "never-seen"}, {}}}
	cached, listed := &cachedDomain{id: 1, asked: time.Now(), taps: tapsOf(domain, dir)}, libvirt.Domain{ID: 1}
	before := cached.isCurrent(listed, time.Time{})
	if err := os.Remove(tap); err != nil {
		t.Fatal(err)
	}
	if after := cached.isCurrent(listed, time.Time{}); !before || after {
		t.Errorf("it holds with its tap: %t, and without: %t", before, after)
	}
}

func TestParseDomain(t *testing.T) {
	got, err := parseDomain(`<domain type='qemu'>
		<hwuuid>0c7e3a52-1d0b-4f6e-9a41-7b2c5d8e9f10</hwuuid><devices>
		<interface type='network'><mac address='52:54:00:AB:00:01'/><source network='n' bridge='br0'/></interface>
		<interface type='bridge'><mac address='52:54:00:ab:00:02'/><source bridge='br1'/>
			<link state='down'/></interface>
		<interface type='direct'><mac address='52:54:00:ab:00:03'/><source network='mv' dev='eth0' mode='bridge'/></interface>
		<interface type='user'><mac address='52:54:00:ab:00:04'/><link state='up'/></interface>
		<disk type='of-the-future'><source bus='x'/></disk>
	</devices></domain>`)
	want := []inventory.NIC{
		{MAC: "52:54:00:ab:00:01", Network: "n", Device: "br0"},
		{MAC: "52:54:00:ab:00:02", Network: "", Device: "br1", LinkDown: true},
		{MAC: "52:54:00:ab:00:03", Network: "mv", Device: "eth0"},
		{MAC: "52:54:00:ab:00:04"},
	}
	const hwUUID = "0c7e3a52-1d0b-4f6e-9a41-7b2c5d8e9f10"
	if diff := cmp.Diff(inventory.Domain{HWUUID: hwUUID, NICs: want, Emulated: true}, got); err != nil || diff != "" {
		t.Error(err, diff)
	}
}

func TestSubnetsOfANetwork(t *testing.T) {
	n, err := parseNetwork(`<network><name>n</name>
		<ip address='192.0.2.1' netmask='255.255.255.128'/><ip address='198.51.100.1' prefix='28'/>
		<ip address='203.0.113.1'/><ip family='ipv6' address='2001:db8::1'/></network>`)
	got, want := fmt.Sprint(n.Gateways), "[192.0.2.1/25 198.51.100.1/28 203.0.113.1/24 2001:db8::1/64]"
	if err != nil || got != want {
		t.Errorf("got %s, %v, want %s", got, err, want)
	}
}

func TestWhenALeaseWasTaken(t *testing.T) {
	terms, err := parseNetwork(`<network>
		<ip address='192.0.2.1'><dhcp><range start='192.0.2.2' end='192.0.2.9'><lease expiry='2' unit='hours'/></range>
			<host ip='192.0.2.10'/><host ip='192.0.2.11'><lease expiry='90'/></host></dhcp></ip>
		<ip address='2001:db8::1'><dhcp><range start='2001:db8::2' end='2001:db8::9'/>
			<host ip='2001:db8::a'><lease expiry='60'/></host></dhcp></ip></network>`)
	now := time.Now()
	for _, c := range []struct {
		ip        string
		left, ago time.Duration
	}{
		{"192.0.2.2", time.Hour, time.Hour}, {"192.0.2.10", time.Hour, time.Hour},
		{"192.0.2.11", time.Hour, 30 * time.Minute},
		{"2001:db8::2", 23 * time.Hour, time.Hour}, {"2001:db8::2", 50 * time.Minute, 10 * time.Minute},
		{"2001:db8::a", 55 * time.Minute, 5 * time.Minute},
	} {
		if got := now.Sub(terms.renewal(inventory.Lease{Addr: parseAddr(c.ip), Expiry: now.Add(c.left)},
			now)); err != nil || got != c.ago {
			t.Errorf("%s with %s left: got %s ago, %v, want %s", c.ip, c.left, got, err, c.ago)
		}
	}
	if got := terms.renewal(inventory.Lease{Addr: parseAddr("192.0.2.2"), Expiry: now.Add(9 * time.Hour)},
		now); !got.IsZero() {
		t.Errorf("got %s, which is to come", got)
	}
}

func TestDnsmasqOptionsOfANetwork(t *testing.T) {
	n, err := parseNetwork(`<network xmlns:d='http://libvirt.org/schemas/network/dnsmasq/1.0'><name>n</name><d:options>
		<d:option value='dhcp-host=52:54:00:00:07:01,192.0.2.7,fig'/><d:option value='address=/yam.b.example/192.0.2.8'/>
		<d:option value='domain=b.example'/><d:option value='conf-file=/dev/zero'/></d:options></network>`)
	if err != nil {
		t.Fatal(err)
	}
	const want = "[{52:54:00:00:07:01 []  fig 192.0.2.7 }] [{yam.b.example 192.0.2.8}]b.example" +
		"[dnsmasq:options of network n:4: conf-file is not followed"
	if got := fmt.Sprint(n.Reservations, n.DNS, n.DNSDomain, n.warnings); !strings.HasPrefix(got, want) {
		t.Errorf("got %s, want %s", got, want)
	}
}
