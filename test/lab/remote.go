package lab

import (
	"fmt"
	"path/filepath"
	"syscall"
)

// Hypervisor is a further libvirtd, with domains of its own on the lab's bridges.
type Hypervisor struct {
	*Server
	// TLS is its URI over TLS.
	TLS string
	// Dir has its sockets.
	Dir   string
	local string
}

// URI reaches it through its socket.
func (h Hypervisor) URI() string { return h.local }

func (l *Lab) newPort() int { return 20000 + int(l.serial.Add(1)) }

// Hypervisor starts a libvirtd that lasts until the test ends.
func (l *Lab) Hypervisor(t T) Hypervisor {
	t.Helper()
	port := l.newPort()
	h := Hypervisor{Dir: filepath.Join(dir, fmt.Sprint("hypervisor", port))}
	h.local = "qemu:///system?socket=" + h.Dir + "/libvirt-sock"
	h.TLS = fmt.Sprintf("qemu+tls://127.0.0.1:%d/system?pkipath=%s", port, pkiFile(""))
	WriteFile(t, h.Dir+"/etc/qemu.conf", render(t, "qemu.conf", h))
	WriteFile(t, h.Dir+"/etc/libvirtd.conf", render(t, "remote-libvirtd.conf", struct {
		Dir, PKI string
		Port     int
	}{h.Dir, pkiFile(""), port}))
	h.Server = serve(t, func(*Server) bool { return succeeds(virsh(h.local, "list")...) },
		"unshare", "--mount", "sh", "-ec", render(t, "remote-libvirtd.sh", h), "sh", h.Dir)
	return h
}

// PolkitHypervisor starts a libvirtd that asks a real polkit about each client of its read-only
// socket. The rules are polkit's JavaScript. It returns the URI.
func (l *Lab) PolkitHypervisor(t T, rules string) string {
	t.Helper()
	state := filepath.Join(dir, fmt.Sprint("polkit", l.serial.Add(1)))
	WriteFile(t, state+"/rules/10-lab.rules", rules)
	WriteFile(t, state+"/etc/qemu.conf", render(t, "qemu.conf", l))
	WriteFile(t, state+"/etc/libvirtd.conf",
		fmt.Sprintf("auth_unix_ro = %q\nauth_unix_rw = %q\nunix_sock_dir = %q\n", "polkit", "none", state))
	uri := "qemu:///system?socket=" + state + "/libvirt-sock"
	server := serve(t, func(*Server) bool { return succeeds(virsh(uri, "list")...) },
		"setsid", "unshare", "--mount", "sh", "-ec", render(t, "polkit-libvirtd.sh", l), "sh", state)
	// The bus and polkitd are in libvirtd's process group.
	t.Cleanup(func() { _ = syscall.Kill(-server.cmd.Process.Pid, syscall.SIGKILL) })
	return uri
}
