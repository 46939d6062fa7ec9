package lab

import (
	"cmp"
	"crypto/rand"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"syscall"
)

const (
	// LibvirtTCP reaches the lab's libvirtd as a remote one is reached.
	LibvirtTCP = "qemu+tcp://127.0.0.1/system"
	// LibvirtAddress is the host and port behind LibvirtTCP.
	LibvirtAddress = "127.0.0.1:16509"

	haltingFirmware = dir + "/halting.rom"
)

func (l *Lab) startLibvirt(t T) {
	t.Helper()
	for _, name := range []string{"libvirtd.conf", "qemu.conf"} {
		WriteFile(t, filepath.Join("/etc/libvirt", name), render(t, name, l))
	}
	const x86Halt, romSize = "\xf4", 64 << 10
	WriteFile(t, haltingFirmware, strings.Repeat(x86Halt, romSize))
	l.Libvirtd = launch(t, func() bool { return succeeds(virsh("", "list")...) }, "libvirtd", "--listen")
	l.Libvirtd.await(t)

	l.subnets = make(chan int, subnetCount)
	for i := range subnetCount {
		l.subnets <- i
	}
	l.Main = l.newNetwork("lab", "192.0.2.0/25", "2001:db8::/64").define(t)
}

func virsh(uri string, args ...string) []string {
	return append([]string{"virsh", "-q", "-c", cmp.Or(uri, "qemu:///system")}, args...)
}

// Virsh runs a virsh command on the main hypervisor.
func Virsh(t T, args ...string) string {
	t.Helper()
	return run(t, virsh("", args...)...)
}

// Domain is a virtual machine with one NIC and no disk.
type Domain struct {
	Name    string
	UUID    string
	MAC     string
	Network *Network
	// OnBridge makes the NIC name the network's bridge, as dev-scripts does.
	OnBridge bool
	// Macvtap puts the NIC on top of the bridge, and not into it.
	Macvtap bool
	// On is the hypervisor, if it is not the main one.
	On Hypervisor
	// PXE makes the firmware take real DHCPv4 and DHCPv6 leases.
	PXE bool
	// ConsoleLog is a file for what its firmware prints, and BootDisk is a raw image to boot.
	ConsoleLog, BootDisk string
	// Boot is set for a guest that runs a kubelet.
	Boot *Boot
}

// BootsNothing reports whether nothing would come of running the domain's firmware.
func (d *Domain) BootsNothing() bool {
	return d.Boot == nil && !d.PXE && d.ConsoleLog == "" && d.BootDisk == ""
}

// HaltingFirmware is the path of a ROM that stops the CPU at once. Emulating a real firmware
// is a good part of what a test costs.
func (d *Domain) HaltingFirmware() string { return haltingFirmware }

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
	d.define(t)
	t.Cleanup(d.Delete)
	return &d
}

func (d *Domain) define(t T) {
	t.Helper()
	path := WriteFile(t, filepath.Join(dir, d.UUID+".xml"), render(t, "domain.xml", d))
	run(t, virsh(d.On.local, "define", path)...)
}

// Run defines a domain that boots nothing, and starts it.
func (n *Network) Run(t T, name string) *Domain {
	t.Helper()
	return n.Define(t, Domain{Name: name}).Start(t)
}

// Start powers the domain on.
func (d *Domain) Start(t T) *Domain {
	t.Helper()
	run(t, virsh(d.On.local, "start", d.UUID)...)
	return d
}

// Stop pulls the domain's plug.
func (d *Domain) Stop(t T) {
	t.Helper()
	run(t, virsh(d.On.local, "destroy", d.UUID)...)
}

// Virsh runs a virsh command on the domain's hypervisor, with the domain as its first argument.
func (d *Domain) Virsh(t T, command string, args ...string) string {
	t.Helper()
	return run(t, virsh(d.On.local, append([]string{command, d.UUID}, args...)...)...)
}

func (d *Domain) qemuPID(t T) int {
	t.Helper()
	state := "/run/libvirt"
	if d.On.Dir != "" {
		state = filepath.Join(d.On.Dir, "run")
	}
	pid, err := strconv.Atoi(strings.TrimSpace(readFile(t, filepath.Join(state, "qemu", d.Name+".pid"))))
	check(t, err)
	return pid
}

// StartJob gives the domain a job that lasts until end is called, or the test ends.
// The job waits for an answer from a QEMU that has been stopped.
func (d *Domain) StartJob(t T) (end func()) {
	t.Helper()
	qemu, err := os.FindProcess(d.qemuPID(t))
	check(t, err)
	check(t, freeze(qemu))
	args := virsh(d.On.local, "qemu-monitor-command", d.UUID, "--hmp", "info status")
	job := exec.Command(args[0], args[1:]...)
	check(t, job.Start())
	end = sync.OnceFunc(func() {
		_ = qemu.Signal(syscall.SIGCONT)
		_ = job.Wait()
	})
	t.Cleanup(end)
	Eventually(t, d.Name+" to be busy", func() bool { return strings.Contains(d.Virsh(t, "domcontrol"), "occupied") })
	return end
}

// LibvirtMajor returns the major version of the lab's libvirt.
func LibvirtMajor(t T) int {
	t.Helper()
	text, _, _ := strings.Cut(run(t, "virsh", "--version"), ".")
	major, err := strconv.Atoi(text)
	check(t, err)
	return major
}

// useLibvirt lays an unpacked libvirt over the machine's own, in the lab's mount namespace.
// With no tree, it does nothing.
func useLibvirt(tree string) error {
	if tree == "" {
		return nil
	}
	// The machine's own libvirt may have further drivers, which another version's daemon cannot load.
	const drivers = "/usr/lib/x86_64-linux-gnu/libvirt/connection-driver"
	if err := syscall.Mount("overlay", "/usr", "overlay", 0, "lowerdir="+tree+"/usr:/usr"); err != nil {
		return fmt.Errorf("lay %s over /usr: %w", tree, err)
	}
	return syscall.Mount(tree+drivers, drivers, "", syscall.MS_BIND, "")
}

// Crash kills the domain's QEMU, which needs no libvirtd.
func (d *Domain) Crash(t T) {
	t.Helper()
	pid := d.qemuPID(t)
	check(t, syscall.Kill(pid, syscall.SIGKILL))
	Eventually(t, "the QEMU of "+d.Name+" to end", func() bool { return syscall.Kill(pid, 0) != nil })
}

// AwaitOff waits until libvirtd says that the domain is shut off.
func (d *Domain) AwaitOff(t T) {
	t.Helper()
	Eventually(t, d.Name+" to be off", func() bool {
		return strings.Contains(run(t, virsh(d.On.local, "domstate", d.UUID)...), "shut off")
	})
}

// Delete removes the domain. Its leases stay.
func (d *Domain) Delete() {
	succeeds(virsh(d.On.local, "destroy", d.UUID)...)
	succeeds(virsh(d.On.local, "undefine", d.UUID)...)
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
