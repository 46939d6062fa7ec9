package lab

import (
	"encoding/json"
	"fmt"
	"net/netip"
	"os"
	"path/filepath"
	"strings"
	"time"
)

// subnetCount is how many /28 subnets two documentation ranges have.
const subnetCount = 32

// Network is an isolated dual-stack libvirt network with its own dnsmasq.
// Hosts 2 to 6 are for reservations, and 7 to 14 are handed out dynamically.
type Network struct {
	Name      string
	Bridge    string
	DNSDomain string
	V4, V6    netip.Prefix
	lab       *Lab
	// router is the namespace of a LAN's DHCP server. A libvirt network has none.
	router string
}

// Network makes a network that lasts until the test ends.
func (l *Lab) Network(t T, name string) *Network {
	t.Helper()
	return l.borrowSubnets(t, name).define(t)
}

// IPv6Network makes a network that has no IPv4.
func (l *Lab) IPv6Network(t T, name string) *Network {
	t.Helper()
	n := l.borrowSubnets(t, name)
	n.V4 = netip.Prefix{}
	return n.define(t)
}

func (l *Lab) borrowSubnets(t T, name string) *Network {
	i := <-l.subnets
	t.Cleanup(func() { l.subnets <- i })
	return l.newNetwork(name, fmt.Sprintf("%s.%d/28", []string{"198.51.100", "203.0.113"}[i/16], i%16*16),
		fmt.Sprintf("2001:db8:%x::/64", i+1))
}

func (l *Lab) newNetwork(name, v4, v6 string) *Network {
	return &Network{
		Name: name, Bridge: fmt.Sprintf("br%d", l.serial.Add(1)), DNSDomain: name + ".test",
		V4: netip.MustParsePrefix(v4), V6: netip.MustParsePrefix(v6), lab: l,
	}
}

func (n *Network) define(t T) *Network {
	t.Helper()
	n.lab.networkMu.Lock()
	defer n.lab.networkMu.Unlock()
	Virsh(t, "net-define", WriteFile(t, filepath.Join(dir, n.Name+".xml"), render(t, "network.xml", n)))
	Virsh(t, "net-start", n.Name)
	Virsh(t, "net-autostart", n.Name)
	t.Cleanup(func() {
		n.lab.networkMu.Lock()
		defer n.lab.networkMu.Unlock()
		succeeds(virsh("", "net-destroy", n.Name)...)
		succeeds(virsh("", "net-undefine", n.Name)...)
	})
	return n
}

// IP returns the IPv4 address of a host number. Host 1 is the gateway.
func (n *Network) IP(host int) string { return nth(n.V4, host) }

// IP6 returns the IPv6 address of a host number.
func (n *Network) IP6(host int) string { return nth(n.V6, host) }

func nth(subnet netip.Prefix, host int) string {
	addr := subnet.Addr()
	for range host {
		addr = addr.Next()
	}
	return addr.String()
}

// Reserve adds a reservation: by MAC for IPv4, and by DUID for IPv6.
func (d *Domain) Reserve(t T, name, ip string) *Domain {
	t.Helper()
	key, family := "mac='"+strings.ToUpper(d.MAC)+"'", "1"
	if strings.Contains(ip, ":") {
		key, family = "id='00:03:00:01:"+d.MAC+"'", "0"
	}
	if name != "" {
		key += " name='" + name + "'"
	}
	d.Network.update(t, "ip-dhcp-host", fmt.Sprintf("<host %s ip='%s'/>", key, ip), "--parent-index", family)
	return d
}

// AddDNS gives an address its DNS names.
func (n *Network) AddDNS(t T, ip string, names ...string) {
	t.Helper()
	n.update(t, "dns-host",
		fmt.Sprintf("<host ip='%s'><hostname>%s</hostname></host>", ip, strings.Join(names, "</hostname><hostname>")))
}

func (n *Network) update(t T, section, xml string, more ...string) {
	t.Helper()
	n.lab.networkMu.Lock()
	defer n.lab.networkMu.Unlock()
	Virsh(t, append([]string{"net-update", n.Name, "add", section, xml, "--live", "--config"}, more...)...)
}

// Lease is an entry in libvirt's lease file.
type Lease struct {
	IP     string `json:"ip-address"`
	MAC    string `json:"mac-address"`
	Name   string `json:"hostname,omitempty"`
	IAID   string `json:"iaid,omitempty"`
	Expiry int64  `json:"expiry-time"`
}

// LeaseFile is where libvirt keeps the network's leases.
func (n *Network) LeaseFile() string { return "/var/lib/libvirt/dnsmasq/" + n.Bridge + ".status" }

// Leases reads the lease file.
func (n *Network) Leases(t T) []Lease {
	t.Helper()
	var leases []Lease
	if content, _ := os.ReadFile(n.LeaseFile()); len(content) > 0 {
		check(t, json.Unmarshal(content, &leases))
	}
	return leases
}

// Plant puts a lease into the file, for a case that dnsmasq cannot be led into.
func (n *Network) Plant(t T, lease Lease, life time.Duration) {
	t.Helper()
	lease.Expiry = time.Now().Add(life).Unix()
	content, err := json.Marshal(append(n.Leases(t), lease))
	check(t, err)
	WriteFile(t, n.LeaseFile(), string(content))
}
