package lab

import (
	"fmt"
	"net/netip"
	"runtime"
	"strings"

	"github.com/vishvananda/netns"
)

// Port is a network namespace whose eth0 is on a bridge. It answers for its addresses
// as a guest's kernel would, and costs no boot.
type Port struct {
	// Name is that of the bridge's port.
	Name      string
	namespace string
	net       *Network
}

// Tap returns the name of a running domain's first tap on a network.
func (d *Domain) Tap(t T, n *Network) string {
	t.Helper()
	return d.Taps(t, n)[0]
}

// Taps returns the names of a running domain's taps on a network. It must have one.
func (d *Domain) Taps(t T, n *Network) (taps []string) {
	t.Helper()
	for line := range strings.Lines(Virsh(t, "domiflist", d.UUID)) {
		if f := strings.Fields(line); len(f) > 2 && (f[2] == n.Name || f[2] == n.Bridge) {
			taps = append(taps, f[0])
		}
	}
	if len(taps) == 0 {
		t.Fatalf("%s has no tap on %s", d.Name, n.Name)
	}
	return taps
}

// Static makes a running domain answer for addresses, from its own port and with its own MAC.
func (d *Domain) Static(t T, ips ...string) *Port {
	t.Helper()
	return d.Network.InPlaceOf(t, d.Tap(t, d.Network), d.MAC).Add(t, ips...)
}

// InPlaceOf puts a port with any MAC where a tap was, under the tap's name.
func (n *Network) InPlaceOf(t T, tap, mac string) *Port {
	t.Helper()
	run(t, "ip", "link", "set", tap, "nomaster", "down")
	run(t, "ip", "link", "set", tap, "name", "was-"+tap)
	return n.port(t, tap, mac)
}

// Stranger returns a machine on the bridge that is no domain.
func (n *Network) Stranger(t T, mac string) *Port {
	t.Helper()
	return n.port(t, fmt.Sprint("port", n.lab.serial.Add(1)), mac)
}

func (n *Network) port(t T, name, mac string) *Port {
	t.Helper()
	t.Cleanup(n.plugInAs(t, name, mac))
	return &Port{Name: name, namespace: name, net: n}
}

// Add makes the port answer for addresses.
func (p *Port) Add(t T, ips ...string) *Port {
	t.Helper()
	for _, ip := range ips {
		run(t, p.Command("ip", "address", "add", p.net.inSubnet(ip), "dev", "eth0")...)
	}
	return p
}

// Remove undoes Add.
func (p *Port) Remove(t T, ip string) {
	t.Helper()
	run(t, p.Command("ip", "address", "delete", p.net.inSubnet(ip), "dev", "eth0")...)
}

// Command returns the words that run a program behind the port.
func (p *Port) Command(args ...string) []string {
	return append([]string{"ip", "netns", "exec", p.namespace}, args...)
}

// Shell runs a script behind the port.
func (p *Port) Shell(t T, script string, args ...string) {
	t.Helper()
	run(t, p.Command(append([]string{"sh", "-ec", script, "sh"}, args...)...)...)
}

// inside calls open in the port's namespace. The sockets that it opens stay there.
func (p *Port) inside(t T, open func() error) {
	t.Helper()
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	home, err := netns.Get()
	check(t, err)
	defer func() { _ = home.Close() }()
	behind, err := netns.GetFromName(p.namespace)
	check(t, err)
	defer func() { _ = behind.Close() }()
	check(t, netns.Set(behind))
	err = open()
	check(t, netns.Set(home))
	check(t, err)
}

func (n *Network) inSubnet(ip string) string {
	if strings.Contains(ip, ":") {
		return ip + "/64"
	}
	return fmt.Sprint(ip, "/", n.V4.Bits())
}

// Join gives the hypervisor addresses on the network's bridge.
func (n *Network) Join(t T, ips ...string) {
	t.Helper()
	for _, ip := range ips {
		IP(t, "address", "add", n.inSubnet(ip), "dev", n.Bridge, "nodad")
	}
}

// SLAAC returns the address that a MAC makes on the network.
func (n *Network) SLAAC(mac string) string {
	var m [6]byte
	_, _ = fmt.Sscanf(mac, "%x:%x:%x:%x:%x:%x", &m[0], &m[1], &m[2], &m[3], &m[4], &m[5])
	prefix := strings.TrimSuffix(n.V6.Addr().String(), ":")
	text := fmt.Sprintf("%s:%02x%02x:%02xff:fe%02x:%02x%02x", prefix, m[0]^2, m[1], m[2], m[3], m[4], m[5])
	return netip.MustParseAddr(text).String()
}

// IP runs the program ip on the hypervisor.
func IP(t T, args ...string) string {
	t.Helper()
	return run(t, append([]string{"ip"}, args...)...)
}
