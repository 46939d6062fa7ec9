// Package service installs nodevouch under a real systemd in a guest, from where
// it reaches the lab's libvirtd and API server. The tests share that guest.
package service

import (
	"encoding/json"
	"fmt"
	"log"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/nodevouch/nodevouch/test/lab"
)

var (
	shared  *lab.Lab
	host    *lab.Host
	libvirt string
)

type mainT struct{}

func (mainT) Helper()                           {}
func (mainT) Cleanup(func())                    {}
func (mainT) Fatalf(format string, args ...any) { log.Fatalf(format, args...) }

func TestMain(m *testing.M) {
	// The guest gets the static binary that users get.
	lab.Enter(false)
	shared = lab.Start(mainT{})
	host = shared.Host(mainT{})
	libvirt = lab.Expose(mainT{}, lab.LibvirtTCP, "16509")
	m.Run()
}

// scene is one service, its user, and a network with the domain of one node.
type scene struct {
	*testing.T
	name, user, unit string
	net              *lab.Network
}

func newScene(t *testing.T, name, user string) *scene {
	t.Helper()
	s := &scene{T: t, name: name, user: user, unit: "nodevouch@" + name + ".service", net: shared.Network(t, name)}
	s.net.Run(t, name+"_worker").Reserve(t, s.node(), s.net.IP(2))
	t.Cleanup(func() {
		if t.Failed() {
			out, _ := host.Try("root", "systemctl status -n0 "+s.unit+"; journalctl -n 40 -u "+s.unit)
			t.Log(out)
		}
		host.Run(t, "root", "nodevouch service uninstall "+name)
	})
	return s
}

func (s *scene) node() string { return s.name + "-worker" }

func (s *scene) run(script string) string  { s.Helper(); return host.Run(s, s.user, script) }
func (s *scene) root(script string) string { s.Helper(); return host.Run(s, "root", script) }

// command installs the service for the scene's network.
func (s *scene) command(binary, flags string) string {
	return fmt.Sprintf("sudo %s service install %s --network %s --libvirt %s %s", binary, s.name, s.net.Name,
		libvirt, flags)
}

func (s *scene) fails(wantStatus int, script string, want ...string) {
	s.Helper()
	out, status := host.Try(s.user, script)
	if status != wantStatus {
		s.Errorf("%s: got status %d, want %d: %s", script, status, wantStatus, out)
	}
	lab.Contains(s, out, want...)
}

func read(t *testing.T, path string) string {
	t.Helper()
	content, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(content)
}

// write makes a file that only the user can read.
func (s *scene) write(path, content string) {
	s.Helper()
	s.run(fmt.Sprintf(`umask 77; f=%s; mkdir -p "$(dirname "$f")"; printf %%s %s >"$f"`, lab.ShellWord(path),
		lab.ShellWord(content)))
}

func (s *scene) writeKubeconfig(path string) { s.Helper(); s.write(path, read(s.T, shared.Kubeconfig)) }

func (s *scene) property(name string) string {
	s.Helper()
	return s.root("systemctl show --value -p " + name + " " + s.unit)
}

// await polls slowly, since each poll costs the emulated guest several processes.
func (s *scene) await(what string, done func() bool) {
	s.Helper()
	for deadline := time.Now().Add(lab.Timeout); !done(); time.Sleep(2 * time.Second) {
		if time.Now().After(deadline) {
			s.Fatalf("timed out waiting for %s", what)
		}
	}
}

func (s *scene) awaitStatus(text string) {
	s.Helper()
	s.await("a status with "+text, func() bool { return strings.Contains(s.property("StatusText"), text) })
}

// approves shows that the service does its job.
func (s *scene) approves() lab.Object {
	s.Helper()
	csr := shared.File(s, lab.Client(s.node()))
	lab.Eventually(s, "the approval of "+csr.Name, func() bool { return csr.Approval(s).Reason == "NodeVouchApproved" })
	return csr
}

type entry struct {
	Message, Priority, Node, Reason string
	Identifier                      string `json:"SYSLOG_IDENTIFIER"`
	Transport                       string `json:"_TRANSPORT"`
	UID                             string `json:"_UID"`
}

// journal waits for the service's entries that match the journalctl arguments.
func (s *scene) journal(match string) []entry {
	s.Helper()
	var entries []entry
	s.await("an entry with "+match, func() bool {
		for line := range strings.Lines(s.root("journalctl -q -o json _SYSTEMD_UNIT=" + s.unit + " " + match)) {
			var e entry
			if err := json.Unmarshal([]byte(line), &e); err != nil {
				s.Fatalf("%v in %s", err, line)
			}
			entries = append(entries, e)
		}
		return len(entries) > 0
	})
	return entries
}

// traces lists the files and units that name the service.
func (s *scene) traces() string {
	s.Helper()
	return s.root(fmt.Sprintf("find /etc/systemd /usr/local -name '*@%s*' -o -name '.nodevouch*'; "+
		"systemctl list-units --all --no-legend %s", s.name, s.unit))
}
