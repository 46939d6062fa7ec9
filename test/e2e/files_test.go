package e2e

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/nodevouch/nodevouch/test/lab"
)

func TestDnsmasqOptionsOfANetwork(t *testing.T) {
	s := parallelScene(t)
	byHost, byAddress := s.vm("a"), s.vm("b").Reserve(s, "", s.net.IP(3))
	options := fmt.Sprintf("<dnsmasq:options><dnsmasq:option value='dhcp-host=%s,%s,%s'/>"+
		"<dnsmasq:option value='address=/%s/%s'/>", byHost.MAC, s.net.IP(2), s.name("fig"),
		s.full(s.name("yam")), s.net.IP(3))
	xml := strings.Replace(lab.Virsh(s, "net-dumpxml", "--inactive", s.net.Name), "<dnsmasq:options>", options, 1)
	lab.Virsh(s, "net-define", lab.WriteFile(s, t.TempDir()+"/net.xml", xml))
	lab.Virsh(s, "net-destroy", s.net.Name)
	lab.Virsh(s, "net-start", s.net.Name)

	s.run()
	s.approves(lab.Serving(s.name("fig"), s.full(s.name("fig")), s.net.IP(2)), byHost.Name)
	s.approves(lab.Serving(s.name("yam"), s.full(s.name("yam")), s.net.IP(3)), byAddress.Name)
}

// With this many leases libvirt is asked only when their file changes.
func TestALateLeaseAmongMany(t *testing.T) {
	s := parallelScene(t)
	early, late := s.vm("early"), s.vm("late")
	expiry := time.Now().Add(time.Hour).Unix()
	leases := []lab.Lease{{IP: s.net.IP(7), MAC: early.MAC, Name: s.name("early"), Expiry: expiry}}
	for i := range 200 {
		mac := fmt.Sprintf("52:54:01:00:00:%02x", i)
		leases = append(leases, lab.Lease{IP: s.net.IP6(100 + i), MAC: mac, IAID: "1", Expiry: expiry})
	}
	text, _ := json.Marshal(leases)
	lab.WriteFile(s, s.net.LeaseFile(), string(text))
	if err := os.Chtimes(s.net.LeaseFile(), time.Time{}, time.Now().Add(-time.Minute)); err != nil {
		t.Fatal(err)
	}

	s.run()
	s.approves(lab.Client(s.name("early")))
	csr := s.refuses(lab.Client(s.name("late")), "UnknownHost")
	s.net.Plant(s, lab.Lease{IP: s.net.IP(8), MAC: late.MAC, Name: s.name("late")}, time.Hour)
	s.approved(csr)
}

func TestAKeyFileThatOnlyRootMayRead(t *testing.T) {
	t.Parallel()
	s := &scene{T: t}
	dir := t.TempDir()
	config := lab.WriteFile(s, dir+"/dhcpd.conf",
		`include "key"; host a { hardware ethernet 52:54:00:00:07:01; option host-name "fig"; }`)
	leases := lab.WriteFile(s, dir+"/leases", "0 52:54:00:00:07:02 192.0.2.8 yam *\n")
	modes := map[string]os.FileMode{filepath.Dir(dir): 0o755, lab.WriteFile(s, dir+"/key", "key k {}"): 0o600}
	for path, mode := range modes {
		if err := os.Chmod(path, mode); err != nil {
			t.Fatal(err)
		}
	}
	cmd := shared.Command("hosts", "--libvirt", "none", "--reservations", config, "--leases", leases)
	lab.Unprivileged(s, cmd)
	stdout, stderr := s.finish(0, cmd)
	lab.Contains(s, stdout, "fig")
	lab.Contains(s, stdout+stderr, "key: permission denied", "no guest's name")
}
