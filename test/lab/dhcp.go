package lab

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

// LAN makes a plain bridge that libvirt knows nothing of. Its DHCP server is
// started with Serve.
func (l *Lab) LAN(t T, name string) *Network {
	t.Helper()
	n := l.borrowSubnets(t, name)
	run(t, "ip", "link", "add", n.Bridge, "up", "type", "bridge", "mcast_snooping", "0")
	t.Cleanup(func() { succeeds("ip", "link", "delete", n.Bridge) })
	var unplug func()
	n.router, unplug = n.plugIn(t, l.NewMAC())
	t.Cleanup(unplug)
	run(t, "ip", "-n", n.router, "address", "add", fmt.Sprint(n.IP(1), "/", n.V4.Bits()), "dev", "eth0")
	run(t, "ip", "-n", n.router, "address", "add", n.IP6(1)+"/64", "dev", "eth0", "nodad")
	return n
}

// Serve runs a server on the LAN's router, whose interface is eth0, until the
// test ends. It returns once the server has printed readyText.
func (n *Network) Serve(t T, readyText string, args ...string) {
	t.Helper()
	serve(t, logs(readyText), append([]string{"ip", "netns", "exec", n.router}, args...)...)
}

// Metal returns a physical machine on the network. It can only take leases.
func (n *Network) Metal() *Domain { return &Domain{MAC: n.lab.NewMAC(), Network: n} }

// plugIn makes a network namespace whose eth0 is on the bridge.
func (n *Network) plugIn(t T, mac string) (namespace string, unplug func()) {
	t.Helper()
	name := fmt.Sprint("port", n.lab.serial.Add(1))
	return name, n.plugInAs(t, name, mac)
}

// plugInAs gives the namespace and the bridge's port the same name.
func (n *Network) plugInAs(t T, name, mac string) (unplug func()) {
	t.Helper()
	run(t, "ip", "netns", "add", name)
	run(t, "ip", "netns", "exec", name, "sh", "-c", "echo 0 >/proc/sys/net/ipv6/conf/default/accept_dad")
	run(t, "ip", "link", "add", name, "master", n.Bridge, "up", "type", "veth", "peer", "name", "eth0", "address", mac,
		"netns", name)
	run(t, "ip", "-n", name, "link", "set", "eth0", "up")
	Eventually(t, "a link-local address", func() bool {
		return strings.Contains(run(t, "ip", "-n", name, "-6", "address", "show", "-tentative"), "fe80:")
	})
	return func() {
		succeeds("ip", "link", "delete", name)
		succeeds("ip", "netns", "delete", name)
	}
}

// DHCP takes a real IPv4 lease as the guest would, from a port on the bridge
// that has the guest's MAC. It returns the address.
func (d *Domain) DHCP(t T, name string, udhcpcFlags ...string) string {
	t.Helper()
	port, unplug := d.Network.plugIn(t, d.MAC)
	defer unplug()
	args := []string{
		"ip", "netns", "exec", port, "busybox", "udhcpc", "-f", "-q", "-n", "-t", "30", "-T", "1", "-s", "/bin/true",
	}
	if name != "" {
		args = append(args, "-x", "hostname:"+name)
	}
	_, rest, _ := strings.Cut(run(t, append(args, udhcpcFlags...)...), "lease of ")
	ip, _, _ := strings.Cut(rest, " ")
	return d.recorded(t, ip)
}

var leasedIPv6 = regexp.MustCompile(`iaaddr (\S+) `)

// DHCP6 takes a real IPv6 lease, with a DUID that holds the guest's MAC.
func (d *Domain) DHCP6(t T) string {
	t.Helper()
	port, unplug := d.Network.plugIn(t, d.MAC)
	defer unplug()
	leases := WriteFile(t, filepath.Join(dir, port+".leases"), "")
	var match [][]byte
	serve(t, func(*Server) bool {
		content, _ := os.ReadFile(leases)
		match = leasedIPv6.FindSubmatch(content)
		return match != nil
	}, "ip", "netns", "exec", port, "dhclient", "-6", "-d", "-D", "LL", "--no-pid", "-sf", "/bin/true", "-cf",
		"/dev/null", "-lf", leases, "eth0").stop()
	return d.recorded(t, string(match[1]))
}

// recorded waits until libvirt has the lease, which it learns from a script.
func (d *Domain) recorded(t T, ip string) string {
	t.Helper()
	Eventually(t, "libvirt to record the lease of "+d.Name, func() bool {
		return d.Network.router != "" ||
			slices.ContainsFunc(d.Network.Leases(t), func(l Lease) bool { return l.MAC == d.MAC && l.IP == ip })
	})
	return ip
}
