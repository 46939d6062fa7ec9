package lab

import (
	"fmt"
	"path/filepath"
)

// Session starts the libvirtd of the user nobody until the test ends. As on a
// desktop, its domains reach a bridge through qemu-bridge-helper.
func (l *Lab) Session(t T) (h Hypervisor, uri string) {
	t.Helper()
	h.Dir = filepath.Join(dir, fmt.Sprint("session", l.serial.Add(1)))
	h.local = "qemu:///session?socket=" + h.Dir + "/home/libvirt/libvirt-sock"
	h.Server = serve(t, func(*Server) bool { return succeeds(virsh(h.local, "list")...) },
		"unshare", "--mount", "sh", "-ec", render(t, "session-libvirtd.sh", h), "sh", h.Dir)
	return h, h.local
}
