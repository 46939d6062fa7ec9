package e2e

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/nodevouch/nodevouch/test/lab"
)

// tool runs a program of the user's on a file that nodevouch printed.
func (s *scene) tool(args ...string) string {
	s.Helper()
	cmd := exec.Command(args[0], args[1:]...)
	cmd.Env = append(os.Environ(), "HOME="+s.TempDir(), "LC_ALL=C.UTF-8", "ANSIBLE_INVENTORY_UNPARSED_FAILED=1")
	stdout, stderr := s.finish(0, cmd)
	lab.Equal(s, stderr, "")
	return stdout
}

func TestAnAddressForSSHAndAnsible(t *testing.T) {
	s := parallelScene(t)
	worker, name := s.reserved("worker", 2)
	leased, leasedName := s.vm("leased"), s.name("leased")
	leasedIP := leased.DHCP(s, leasedName)
	idle, rude := s.vm("idle"), s.vm("* {{ 7*7 }} #")
	s.net.Plant(s, lab.Lease{MAC: rude.MAC, IP: s.net.IP(6), Name: "x\nHost *\n ProxyCommand id"}, time.Hour)
	addresses := map[string]string{name: s.net.IP(2), worker.Name: s.net.IP(2), s.full(leasedName): leasedIP}

	for asked, want := range addresses {
		lab.Equal(s, s.printed(0, "ip", asked), want)
	}
	for asked, want := range map[string]string{idle.Name: "has no lease", "nobody": "no machine is named nobody"} {
		stdout, stderr := s.command(1, "ip", asked, "--network", s.net.Name)
		lab.Equal(s, stdout, "")
		lab.Contains(s, stderr, want)
	}
	// Only the cluster knows the name that this guest has taken since its lease.
	shared.Node(s, s.name("renamed"), leased.UUID, leasedIP)
	lab.Equal(s, s.printed(0, "ip", s.name("renamed"), "--kubeconfig", shared.Kubeconfig), leasedIP)

	file := func(format string) string {
		stdout, _ := s.command(0, "hosts", "-o", format, "--network", s.net.Name)
		return lab.WriteFile(s, filepath.Join(t.TempDir(), "printed"), stdout)
	}
	sshConfig, hosts := file("ssh-config"), file("hosts")
	getent := func(names ...string) string {
		const script = `mount --bind "$0" /etc/hosts && getent -s files hosts "$@"`
		return s.tool(append([]string{"unshare", "--mount", "sh", "-c", script, hosts}, names...)...)
	}
	for asked, want := range addresses {
		lab.Contains(s, s.tool("ssh", "-GT", "-F", sshConfig, asked), "\nhostname "+want+"\n")
		lab.Equal(s, strings.Fields(getent(asked))[0], want)
	}
	other := s.tool("ssh", "-GT", "-F", sshConfig, "other")
	if !strings.Contains(other, "\nhostname other\n") || strings.Contains(other, "proxycommand") {
		t.Errorf("a guest has changed the settings of another host:\n%s", other)
	}
	if all := getent(); strings.Count(all, "\n") != 2 {
		t.Errorf("want the two hosts that have a plain name:\n%s", all)
	}

	var inventory struct {
		Meta struct{ HostVars map[string]map[string]string } `json:"_meta"`
	}
	lab.Must(s, json.Unmarshal([]byte(s.tool("ansible-inventory", "--list", "-i", file("ansible"))), &inventory))
	lab.Equal(s, fmt.Sprint(inventory.Meta.HostVars), fmt.Sprint(map[string]map[string]string{
		name: {"ansible_host": s.net.IP(2)}, leasedName: {"ansible_host": leasedIP},
		s.net.IP(6): {"ansible_host": s.net.IP(6)},
	}))
	_, stderr := s.command(2, "status", "-o", "ansible")
	lab.Contains(s, stderr, "only `nodevouch hosts`")
}

// ready registers a Node that has joined.
func (s *scene) ready(name, uuid, ip string) {
	s.Helper()
	// A new Node would be given time to file a serving CSR.
	ready(s, shared.Node(s, name, uuid, ip)).Age(s, time.Hour)
	shared.Heartbeat(s, name)
}

func TestWaitTakesNoOtherMachinesNode(t *testing.T) {
	s := parallelScene(t)
	_, usurped := s.reserved("usurped", 2)
	_, copied := s.reserved("copied", 3)
	other, _ := s.reserved("other", 4)
	s.ready(usurped, lab.NewUUID(), s.net.IP(5))
	s.ready(copied, other.UUID, s.net.IP(4))
	for _, name := range []string{usurped, copied} {
		shared.Heartbeat(s, name)
		lab.Contains(s, s.printed(1, "wait", "--node", name, "--timeout", "0"),
			"0 of 1 named node joined", "the live Node "+name+" seems to be another machine")
	}
}

// The check judges the whole cluster, so no other test may run beside it.
func TestStatusCheck(t *testing.T) {
	s := newScene(t)
	domain, name := s.reserved("worker", 2)
	s.printed(0, "status")
	lab.Contains(s, s.printed(1, "status", "--check"), "no lease", "nodevouch explain "+name)
	s.ready(name, domain.UUID, s.net.IP(2))
	lab.Contains(s, s.printed(0, "status", "--check"), "1 of 1 node joined")
	shared.File(s, lab.Client(s.name("stranger")))
	lab.Contains(s, s.printed(1, "status", "--check", "--all"), "UnknownHost")
}
