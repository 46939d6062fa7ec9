package libvirt

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/digitalocean/go-libvirt"

	"github.com/nodevouch/nodevouch/hypervisor/inventory"
)

func TestEachCauseHasItsKindAndFix(t *testing.T) {
	const system, remote = "qemu:///system", "qemu+tcp://me:secret@hv.test/system?mode=auto&password=secret&no_tty=1"
	const ssh = "qemu+ssh://hv.test/system"
	for _, c := range []struct {
		uri  string
		err  error
		kind inventory.ProblemKind
		fix  string
	}{
		{system, &socketsError{denied: "/s", group: "lib virt"}, socketClosed, `sudo usermod -aG 'lib virt' "$USER"`},
		{system, &socketsError{denied: "/my s", absent: []string{"/t"}}, socketClosed, "namei -l '/my s'"},
		{system, &socketsError{absent: []string{"/s"}}, down, "sudo systemctl start libvirtd"},
		{system, &socketsError{stale: true}, down, "sudo systemctl start libvirtd"},
		{"qemu:///session", &socketsError{absent: []string{"/s"}}, down, "virsh -c qemu:///session list"},
		{system, fmt.Errorf("list domains: %w", libvirt.ErrInterrupted), down, "virsh -r -c qemu:///system list"},
		{system, errTimedOut, hangs, "try-restart"},
		{remote, libvirt.Error{Message: "authentication required"}, wantsPassword, "password prompt"},
		{remote, libvirt.Error{Message: "no connection driver"}, refusesCall,
			"'qemu+tcp://me:xxxxx@hv.test/system?mode=auto&no_tty=1'"},
		{remote, &net.OpError{Err: syscall.ECONNREFUSED}, down, "start the listener on hv.test "},
		{remote, &net.OpError{Err: syscall.EHOSTUNREACH}, unreachable, "see that hv.test is up"},
		{remote, context.DeadlineExceeded, unreachable, "see that hv.test is up"},
		{remote, as(untrusted, errors.New("its key")), untrusted, "correct --libvirt"},
		{ssh, as(untrusted, errors.New("its key")), untrusted, "?known_hosts=FILE"},
		{ssh, as(badCredentials, errors.New("denied")), badCredentials, "?keyfile=FILE"},
		{ssh, as(down, errors.New("nc: not found")), down, "virt-ssh-helper"},
		{system, libvirt.Error{Message: "Failed to find user record for uid '7'"}, noPasswdEntry, "keep-id --user"},
		{system, libvirt.Error{Code: uint32(libvirt.ErrAuthFailed)}, polkitRefuses, "/etc/polkit-1/rules.d"},
		{remote, errors.New("bad XML"), unusable, "correct --libvirt"},
	} {
		e, err := parseEndpoint(c.uri)
		if err != nil {
			t.Fatal(err)
		}
		p := e.explain(c.err)
		if p.Kind != c.kind || !strings.HasSuffix(p.Found, c.err.Error()) || !strings.Contains(p.Fix+" "+p.Command, c.fix) {
			t.Errorf("%#v: got %#v, want %q and %q", c.err, p, c.kind, c.fix)
		}
	}
}

func TestAnOptionalLibvirt(t *testing.T) {
	for _, daemon := range []string{"libvirtd", "virtqemud"} {
		dir, usual := t.TempDir(), daemonDirs
		t.Setenv("PATH", "")
		daemonDirs = []string{dir}
		t.Cleanup(func() { daemonDirs = usual })
		program, socket := filepath.Join(dir, daemon), filepath.Join(dir, "sock")
		source, err := New("qemu:///system?socket=" + socket)
		if err != nil {
			t.Fatal(err)
		}
		source.Optional = true
		read := func(change error) (inventory.Records, inventory.Problem) {
			t.Helper()
			if change != nil {
				t.Fatal(change)
			}
			records := source.Read(t.Context())
			p, _ := errors.AsType[inventory.Problem](records.Err)
			return records, p
		}

		if r, _ := read(os.WriteFile(filepath.Join(dir, "virsh"), nil, 0o700)); r.Kind != inventory.Absent || r.Err != nil {
			t.Errorf("with a client alone: %+v", r)
		}
		r, p := read(os.WriteFile(program, nil, 0o700))
		if r.Kind != inventory.Hypervisor || !r.Dormant || p.Kind != down ||
			!strings.Contains(p.Fix, "--libvirt none") || p.Command != startDaemon {
			t.Errorf("with %s and no socket: %+v, %#v", daemon, r, p)
		}
		if r, _ := read(os.Remove(program)); r.Kind != inventory.Absent {
			t.Errorf("once it is uninstalled: %+v", r)
		}
		if r, p := read(os.WriteFile(socket, nil, 0o600)); r.Kind != inventory.Hypervisor || r.Dormant || p.Kind != down {
			t.Errorf("with a dead socket: %+v", r)
		}
		if r, p := read(os.Remove(socket)); r.Kind != inventory.Hypervisor || r.Dormant || p.Kind != down {
			t.Errorf("once there has been a socket: %+v", r)
		}
	}
}
