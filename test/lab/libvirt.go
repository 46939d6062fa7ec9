package lab

import (
	"crypto/rand"
	"fmt"
	"os/exec"
	"path/filepath"
	"strings"
)

// LibvirtTCP reaches the lab's libvirtd as a remote one is reached.
const LibvirtTCP = "qemu+tcp://127.0.0.1/system"

func (l *Lab) startLibvirt(t T) {
	t.Helper()
	for _, name := range []string{"libvirtd.conf", "qemu.conf"} {
		WriteFile(t, filepath.Join("/etc/libvirt", name), render(t, name, l))
	}
	l.Libvirtd = launch(t, func() bool { return exec.Command("virsh", "-c", "qemu:///system", "list").Run() == nil }, "libvirtd", "--listen")
	l.Libvirtd.await(t)

	l.subnets = make(chan int, subnetCount)
	for i := range subnetCount {
		l.subnets <- i
	}
	l.Main = l.defineNetwork(t, "lab", "192.0.2.0/25", "2001:db8::/64")
}

// Virsh runs a virsh command.
func Virsh(t T, args ...string) string {
	t.Helper()
	return run(t, append([]string{"virsh", "-q", "-c", "qemu:///system"}, args...)...)
}

// virshIfPossible is for cleaning up what a test may have removed itself.
func virshIfPossible(args ...string) {
	_ = exec.Command("virsh", append([]string{"-c", "qemu:///system"}, args...)...).Run()
}

// Domain is a virtual machine with one NIC and no disk.
type Domain struct {
	Name    string
	UUID    string
	MAC     string
	Network *Network
	// OnBridge makes the NIC name the network's bridge, as dev-scripts does.
	OnBridge bool
	// PXE makes the firmware take real DHCPv4 and DHCPv6 leases.
	PXE bool
	// Boot is set for a guest that runs a kubelet.
	Boot *Boot
}

// NewMAC returns a MAC that nothing in the lab has.
func (l *Lab) NewMAC() string {
	n := l.serial.Add(1)
	return fmt.Sprintf("52:54:00:ab:%02x:%02x", n>>8, n&0xff)
}

// NewUUID returns a random UUID.
func NewUUID() string {
	var b [16]byte
	_, _ = rand.Read(b[:])
	return fmt.Sprintf("%x-%x-%x-%x-%x", b[:4], b[4:6], b[6:8], b[8:10], b[10:])
}

// Define gives a domain a UUID and a MAC, and defines it until the test ends.
func (n *Network) Define(t T, d Domain) *Domain {
	t.Helper()
	d.Network, d.UUID, d.MAC = n, NewUUID(), n.lab.NewMAC()
	Virsh(t, "define", WriteFile(t, filepath.Join(dir, d.UUID+".xml"), render(t, "domain.xml", d)))
	t.Cleanup(d.Delete)
	return &d
}

// Run defines a domain that boots nothing, and starts it.
func (n *Network) Run(t T, name string) *Domain {
	t.Helper()
	return n.Define(t, Domain{Name: name}).Start(t)
}

// Start powers the domain on.
func (d *Domain) Start(t T) *Domain {
	t.Helper()
	Virsh(t, "start", d.UUID)
	return d
}

// Stop pulls the domain's plug.
func (d *Domain) Stop(t T) {
	t.Helper()
	Virsh(t, "destroy", d.UUID)
}

// Delete removes the domain. Its leases stay.
func (d *Domain) Delete() {
	virshIfPossible("destroy", d.UUID)
	virshIfPossible("undefine", d.UUID)
}

// LibvirtClients returns the libvirt socket of each client that is connected.
func (l *Lab) LibvirtClients(t T) []string {
	t.Helper()
	const connected = "03"
	var sockets []string
	for line := range strings.Lines(readFile(t, "/proc/net/unix")) {
		if f := strings.Fields(line); len(f) == 8 && f[5] == connected && strings.Contains(f[7], "/libvirt-sock") {
			sockets = append(sockets, strings.TrimPrefix(f[7], "/var"))
		}
	}
	return sockets
}
