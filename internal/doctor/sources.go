package doctor

import (
	"errors"
	"io/fs"
	"net/url"
	"os"
	"regexp"
	"strings"
	"syscall"
	"time"

	"github.com/nodevouch/nodevouch/hypervisor/inventory"
	"github.com/nodevouch/nodevouch/internal/snapshot"
)

// uriOf gives a hypervisor's URI, without its password.
func uriOf(source string) string { return strings.TrimPrefix(source, "libvirt at ") }

var (
	socketGroup   = regexp.MustCompile(`members of the group (\S+) have`)
	socketRefused = regexp.MustCompile(`(?:^|; )([^;]+): permission denied`)
)

func checkLibvirt(s inventory.Records) Check {
	switch {
	case s.Kind == inventory.Absent:
		return ok("this machine has no libvirt, and the hosts come from elsewhere")
	case s.Err == nil:
		return ok("%s has %s and %s", uriOf(s.Source), snapshot.Count(len(s.Domains), "domain"), snapshot.Count(len(s.Networks), "network"))
	}
	// The refusals of several sockets come as one text.
	text := s.Err.Error()
	c := fault("%s: %s", uriOf(s.Source), text)
	u, err := url.Parse(uriOf(s.Source))
	if err != nil {
		u = &url.URL{}
	}
	group, socket := socketGroup.FindStringSubmatch(text), socketRefused.FindStringSubmatch(text)
	down := s.Local && (strings.Contains(text, "no socket at") || strings.Contains(text, syscall.ECONNREFUSED.Error()))
	switch {
	// That group opens far more than libvirt.
	case group != nil && group[1] != "root":
		return c.fix("join that group, and log in again:").run(`sudo usermod -aG %s "$USER"`, group[1])
	case s.Local && socket != nil:
		return c.fix("run nodevouch with sudo, or open the read-only socket to all, as it is by default. This shows what is in the way:").
			run("namei -l %s", socket[1])
	case strings.Contains(text, "the call timed out"):
		return c.fix("the daemon takes connections but hangs. Restart it on the hypervisor, which leaves the guests running:").
			run("sudo systemctl try-restart 'libvirtd*.service' 'virtqemud*.service'")
	case strings.Contains(text, "authentication"):
		return c.fix("nodevouch cannot answer a password prompt. Let this user in without one, or use a qemu+ssh or qemu+tls URI")
	case down && u.Path == "/session":
		return c.fix("a session's daemon starts on demand, and ends when it is idle. Start it as the same user:").run("virsh -c %s list", uriOf(s.Source))
	case down:
		return c.fix("name the hypervisor with --libvirt URI, or start libvirt here (with modular daemons, virtqemud and virtnetworkd):").
			run("sudo systemctl start libvirtd")
	case errors.Is(s.Err, syscall.ECONNREFUSED):
		return c.fix("start the listener on %s (libvirtd-tcp.socket, libvirtd-tls.socket or sshd), or correct the URI", u.Hostname())
	case isTimeout(s.Err) || isUnreachable(s.Err):
		return c.fix("see that %s is up, and that no firewall drops the port", u.Hostname())
	}
	return c.fix("correct --libvirt. This must work for the same user:").run("virsh -r -c %s list", uriOf(s.Source))
}

func checkFile(s inventory.Records, now time.Time) []Check {
	flag := map[inventory.SourceKind]string{inventory.LeaseFile: "--leases", inventory.ReservationFile: "--reservations"}[s.Kind]
	path, denied := s.Source, (*fs.PathError)(nil)
	if errors.As(s.Err, &denied) {
		path = denied.Path
	}
	switch {
	case errors.Is(s.Err, fs.ErrPermission):
		return fault("%v", s.Err).
			fix("let this user read it and enter its directory. If its server replaces the file, also give the directory that ACL with -d:").
			run(`sudo setfacl -m "u:${USER}:r" %s`, path).alone()
	case errors.Is(s.Err, fs.ErrNotExist):
		return fault("%v", s.Err).fix("correct the path of %s, or start the DHCP server that writes the file", flag).alone()
	case errors.Is(s.Err, os.ErrDeadlineExceeded):
		return fault("%v", s.Err).fix("see that its file system answers").alone()
	case s.Err != nil:
		return fault("%v", s.Err).fix("give --leases what a DHCP server wrote, and --reservations its configuration or a hosts file").alone()
	}
	var found []Check
	if s.Unsettled != nil {
		// A typed file that stays cut off is used in the end, but a lease file never is.
		found = append(found, warning("%v, so every host waits", s.Unsettled).faultIf(s.Kind == inventory.LeaseFile).
			fix("if that lasts, see that its writer is running and its disk is not full"))
	}
	for _, text := range s.Warnings {
		found = append(found, warning("%s", text).fix("correct that line if it is about one of the cluster's hosts"))
	}
	var live, expired, reservations, names int
	for _, n := range s.Networks {
		for _, l := range n.Leases {
			if l.Expiry.IsZero() || l.Expiry.After(now) {
				live++
			} else {
				expired++
			}
		}
		reservations, names = reservations+len(n.Reservations), names+len(n.DNS)
	}
	switch {
	case s.Kind == inventory.LeaseFile && live+reservations == 0:
		return orElse(found, warning("%s has no live lease, and %d expired", path, expired).
			fix("if hosts are running, give %s the file that their DHCP server writes now", flag))
	case s.Kind == inventory.LeaseFile:
		return orElse(found, ok("%s has %s", path, snapshot.Count(live, "live lease")))
	case reservations+names == 0:
		return orElse(found, warning("%s has no reservation and no name", path).fix("give %s the file that lists the hosts", flag))
	}
	return orElse(found, ok("%s has %s and %s", path, snapshot.Count(reservations, "reservation"), snapshot.Count(names, "DNS name")))
}
