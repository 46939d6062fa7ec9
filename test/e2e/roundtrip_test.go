package e2e

import (
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/nodevouch/nodevouch/hypervisor/inventory"
	"github.com/nodevouch/nodevouch/hypervisor/probe"
	"github.com/nodevouch/nodevouch/test/fixture"
	"github.com/nodevouch/nodevouch/test/lab"
)

// Another guest says that an address is at a domain's MAC, and that domain does not have it.
func TestForgedARPGivesNoAddress(t *testing.T) {
	s := parallelScene(t)
	idle, idleName := s.reserved("idle", 2)
	idle.Static(s, s.net.IP(2))
	router, routerName := s.reserved("router", 3)
	routerPort := router.Static(s, s.net.IP(3))
	forger := s.vm("forger")
	forgerPort := forger.Static(s)
	var all []held
	forges := func(ip string, at *lab.Domain, node string) {
		forgerPort.ForgeARP(s, ip, at.MAC)
		s.hold(&all, lab.Serving(node, ip), "ForeignAddress", "said to be at "+at.MAC, "neither accepted nor refused")
	}

	forges(s.net.IP(4), idle, idleName)

	// The hypervisor's own firewall refuses the connection.
	for ip, how := range map[string]string{s.net.IP(5): "icmp-port-unreachable", s.net.IP(7): "tcp-reset"} {
		rule := []string{"OUTPUT", "-o", s.net.Bridge, "-d", ip, "-p", "tcp", "-j", "REJECT", "--reject-with", how}
		lab.Must(s, exec.Command("iptables", append([]string{"-w", "-I"}, rule...)...).Run())
		s.Cleanup(func() { lab.Must(s, exec.Command("iptables", append([]string{"-w", "-D"}, rule...)...).Run()) })
		// No packet gets as far as ARP, so the entry is one from before.
		lab.IP(s, "neighbour", "replace", ip, "lladdr", idle.MAC, "dev", s.net.Bridge, "nud", "reachable")
		forges(ip, idle, idleName)
	}

	// The domain routes, as every node does, and would pass the packet on to the forger, which answers.
	bridge, err := net.InterfaceByName(s.net.Bridge)
	lab.Must(s, err)
	const pin = `ip neighbour replace "$1" lladdr "$2" dev eth0 nud permanent`
	routerPort.Shell(s, "echo 1 >/proc/sys/net/ipv4/ip_forward; "+pin, s.net.IP(6), forger.MAC)
	forgerPort.Shell(s, "echo 8 >/proc/sys/net/ipv4/conf/eth0/arp_ignore")
	forgerPort.Add(s, s.net.IP(6)).Shell(s, pin, s.net.IP(1), bridge.HardwareAddr.String())
	forges(s.net.IP(6), router, routerName)

	s.run()
	s.allPending(all)
}

func TestAGuestBehindAFirewallAnswers(t *testing.T) {
	s := parallelScene(t)
	s.run()
	guest := func(base string, host int, rules string) (name string, ips []string) {
		domain, name := s.reserved(base, host)
		ips = []string{s.net.IP(host + 5), s.net.IP6(host + 50)}
		domain.Static(s, ips...).Shell(s, `both() { iptables -w "$@"; ip6tables -w "$@"; }; `+rules)
		return name, ips
	}
	for i, rules := range []string{
		"both -A INPUT -p tcp -j REJECT",
		// This is how firewalld rejects.
		"iptables -w -A INPUT -p tcp -j REJECT --reject-with icmp-admin-prohibited; " +
			"ip6tables -w -A INPUT -p tcp -j REJECT --reject-with icmp6-adm-prohibited",
		"both -A INPUT -p tcp ! --dport 10250 -j DROP",
	} {
		name, ips := guest(fmt.Sprint("open-", i), 2+i, rules)
		s.approves(lab.Serving(name, ips...), ips[0]+" is from its answer", ips[1]+" is from its answer")
	}
	name, ips := guest("shut", 5, "both -A INPUT -p tcp -j DROP")
	s.refuses(lab.Serving(name, ips[0]), "ForeignAddress", "port 10250 is neither accepted nor refused")
}

func TestANodeThatARouteGoesThroughPasses(t *testing.T) {
	s := parallelScene(t)
	domain, name := s.reserved("worker", 2)
	static := s.net.IP6(80)
	domain.Static(s, s.net.IP(2), static)
	lab.IP(s, "route", "add", "2001:db8:fffd::/64", "via", static)
	lab.IP(s, "route", "add", "192.0.2.240/28", "via", s.net.IP(2))
	s.run()
	s.approves(lab.Serving(name, s.net.IP(2), static), static+" is from its answer on the wire")
}

func addrPort(ip string, port uint16) netip.AddrPort {
	return netip.AddrPortFrom(netip.MustParseAddr(ip), port)
}

func TestWhatAHandshakeSees(t *testing.T) {
	s := parallelScene(t)
	mac, ip := shared.NewMAC(), s.net.IP(2)
	port := s.net.Stranger(s, mac).Add(s, ip)
	port.ServeTLS(s, 1001, showing(fixture.SelfSigned("worker")))
	port.ServeTLS(s, 1002, &tls.Config{GetCertificate: noCertificateYet})
	port.ServeTLS(s, 1003, &tls.Config{})
	port.Listen(s, 1004)
	port.Shell(s, "iptables -w -A INPUT -p tcp --dport 1005 -j REJECT --reject-with icmp-admin-prohibited")
	// The first handshake must find the port even so.
	s.forgetNeighbours()

	var running sync.WaitGroup
	for target, want := range map[netip.AddrPort]inventory.Outcome{
		addrPort(ip, 1001):          inventory.Completed,
		addrPort(ip, 1002):          inventory.InternalError,
		addrPort(ip, 1003):          inventory.Broken,
		addrPort(ip, 1004):          inventory.TimedOut,
		addrPort(ip, 1005):          inventory.Refused,
		addrPort(ip, 1006):          inventory.Refused,
		addrPort(s.net.IP(3), 1001): inventory.NoRoute,
	} {
		running.Go(func() {
			got := probe.Handshake(t.Context(), target)
			wantWire := fmt.Sprint(mac, s.net.Bridge, []string{port.Name})
			if want == inventory.TimedOut || want == inventory.NoRoute {
				wantWire = "[]"
			}
			hasChain := len(got.Chain) > 0
			wire := fmt.Sprint(got.Wire.MAC, got.Wire.Bridge, got.Wire.Ports)
			if got.Outcome != want || wire != wantWire || hasChain != (want == inventory.Completed) {
				t.Errorf("%s: got %+v, want the outcome %d from %s", target, got, want, wantWire)
			}
		})
	}
	running.Wait()
}

// BenchmarkProbe reports the CPU time of one probe, beside kernel tables of 1,000 entries each.
func BenchmarkProbe(b *testing.B) {
	const target = 2 * time.Millisecond
	network := shared.Network(b, fmt.Sprint("b", serial.Add(1)))
	port := network.Stranger(b, shared.NewMAC()).Add(b, network.IP6(2))
	var neighbours, forwarding strings.Builder
	for i := range 1000 {
		mac := shared.NewMAC()
		fmt.Fprintln(&neighbours, "neighbour add", network.IP6(1000+i), "lladdr", mac, "dev", network.Bridge)
		fmt.Fprintln(&forwarding, "fdb add", mac, "dev", port.Name, "master static")
	}
	for program, batch := range map[string]string{"ip": neighbours.String(), "bridge": forwarding.String()} {
		lab.Must(b, exec.Command(program, "-batch", lab.WriteFile(b, filepath.Join(b.TempDir(), program), batch)).Run())
	}
	lab.Eventually(b, "the new IPv6 addresses to be usable", func() bool {
		_, err := probe.WhoAnswers(b.Context(), netip.MustParseAddr(network.IP6(2)))
		return err == nil
	})
	cpuTime := func() time.Duration {
		var usage syscall.Rusage
		lab.Must(b, syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
		return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
	}

	for name, host := range map[string]int{"answered": 2, "silent": 3} {
		b.Run(name, func(b *testing.B) {
			addr, before := netip.MustParseAddr(network.IP6(host)), cpuTime()
			for b.Loop() {
				if _, err := probe.WhoAnswers(b.Context(), addr); (err == nil) != (name == "answered") {
					b.Fatalf("got the error %v", err)
				}
			}
			each := (cpuTime() - before) / time.Duration(b.N)
			b.ReportMetric(each.Seconds()*1000, "cpu-ms/op")
			if each > target {
				b.Errorf("a probe took %s of CPU, and the target is %s", each, target)
			}
		})
	}
}

// noCertificateYet is what a kubelet's server does until its serving CSR is signed.
func noCertificateYet(*tls.ClientHelloInfo) (*tls.Certificate, error) {
	return nil, errors.New("no serving certificate available for the kubelet")
}
