package lab

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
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

// SSH is an sshd that lets one unprivileged user in.
type SSH struct {
	// URL is the start of a libvirt URI for it, up to the query.
	URL string
	// Key is a key that it accepts. KnownHosts has one of its two host keys,
	// and not the one that clients prefer.
	Key, KnownHosts string
}

// SSH starts an sshd that lasts until the test ends.
func (l *Lab) SSH(t T) SSH {
	t.Helper()
	port := l.newPort()
	home := filepath.Join(dir, fmt.Sprint("sshd", port))
	check(t, os.Mkdir(home, 0o755))
	for name, kind := range map[string]string{"user": "ed25519", "host1": "ecdsa", "host2": "ed25519"} {
		run(t, "ssh-keygen", "-q", "-N", "", "-t", kind, "-f", filepath.Join(home, name))
	}
	// Without root, sshd needs no account of its own. The one that it lets in
	// exists only in its mount namespace.
	WriteFile(t, home+"/passwd", "lab:*:65534:65534::/:/bin/sh\n")
	sshd, err := exec.LookPath("sshd")
	check(t, err)
	run(t, "install", sshd, home)
	run(t, "chown", "-R", "65534", home)
	serve(t, logs("Server listening"), "unshare", "--mount", "sh", "-ec", `mount --bind "$0" /etc/passwd; exec "$@"`,
		home+"/passwd",
		"setpriv", "--reuid", "65534", "--regid", "65534", "--clear-groups", home+"/sshd", "-D", "-e", "-f", "/dev/null",
		"-h", home+"/host1", "-h", home+"/host2", "-o", fmt.Sprint("ListenAddress=127.0.0.1:", port),
		"-o", "AuthorizedKeysFile="+home+"/user.pub", "-o", "StrictModes=no", "-o", "PidFile=none")
	return SSH{
		URL:        fmt.Sprintf("qemu+ssh://lab@127.0.0.1:%d/system?", port),
		Key:        home + "/user",
		KnownHosts: WriteFile(t, home+"/known_hosts", fmt.Sprintf("[127.0.0.1]:%d %s", port, readFile(t, home+"/host2.pub"))),
	}
}
