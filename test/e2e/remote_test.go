package e2e

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/nodevouch/nodevouch/test/lab"
)

func TestSeveralHypervisors(t *testing.T) {
	s := newScene(t)
	overTLS, overSSH, sshd := shared.Hypervisor(s), shared.Hypervisor(s), shared.SSH(s)
	// One network spans them all, with its DHCP on the first.
	var names []string
	for i, on := range []lab.Hypervisor{{}, overTLS, overSSH} {
		names = append(names, s.name(fmt.Sprint("worker-", i)))
		s.net.Define(s, lab.Domain{Name: fmt.Sprint(s.net.Name, "_", i), OnBridge: true, On: on}).Start(s).
			Reserve(s, names[i], s.net.IP(2+i))
	}
	s.vm("guest").DHCP(s, s.name("guest"))
	s.daemon = shared.Run(s, nil, "--network", s.net.Bridge, "--libvirt", lab.LibvirtTCP, "--libvirt", overTLS.TLS,
		"--libvirt", fmt.Sprintf("%skeyfile=%s&known_hosts=%s&socket=%s/libvirt-sock", sshd.URL, sshd.Key,
			sshd.KnownHosts, overSSH.Dir))
	for i, name := range names {
		s.approves(lab.Serving(name, name, s.net.IP(2+i)), fmt.Sprint(s.net.Name, "_", i))
	}

	for _, c := range []struct {
		down        lab.Hypervisor
		stop        func(lab.T)
		lost, other string
	}{{overSSH, overSSH.Freeze, names[2], names[1]}, {overTLS, overTLS.Kill, names[1], names[2]}} {
		c.stop(s)
		lost := s.refuses(lab.Client(c.lost), "StaleEvidence", "does not answer")
		guest := s.refuses(lab.Client(s.name("guest")), "StaleEvidence")
		s.approves(lab.Client(names[0]))
		s.approves(lab.Client(c.other))
		c.down.Start(s)
		s.approved(lost)
		s.approved(guest)
	}
}

func TestRemoteAccess(t *testing.T) {
	s := parallelScene(t)
	domain, hypervisor, sshd, stranger := s.vm("a"), shared.Hypervisor(s), shared.SSH(s), shared.SSH(s)
	strangersKey, err := os.ReadFile(stranger.Key + ".pub")
	if err != nil {
		t.Fatal(err)
	}
	address := strings.NewReplacer("qemu+ssh://lab@127.0.0.1", "[127.0.0.1]", "/system?", " ").Replace(sshd.URL)
	changedKey := lab.WriteFile(s, t.TempDir()+"/known_hosts", address+string(strangersKey))
	key, known := "keyfile="+sshd.Key, "&known_hosts="+sshd.KnownHosts

	for _, uri := range []string{sshd.URL + key + known, sshd.URL + key + "&no_verify=1"} {
		lab.Contains(s, s.hosts("--network", s.net.Name, "--libvirt", uri), domain.Name)
	}
	lab.Equal(s, s.hosts("--libvirt", hypervisor.TLS), "")

	home := t.TempDir()
	port, _, _ := strings.Cut(strings.TrimPrefix(sshd.URL, "qemu+ssh://lab@127.0.0.1:"), "/")
	lab.WriteFile(s, home+"/.ssh/config",
		fmt.Sprintf("Host hv\n  HostName 127.0.0.1\n  User lab\n  Port %s\n  IdentityFile %s\n", port, sshd.Key))
	withConfig := func(wantStatus int, uri string) string {
		cmd := shared.Command("hosts", "--network", s.net.Name, "--libvirt", uri+"?known_hosts="+sshd.KnownHosts)
		cmd.Env = append(cmd.Env, "HOME="+home)
		stdout, stderr := s.finish(wantStatus, cmd)
		return stdout + stderr
	}
	lab.Contains(s, withConfig(0, "qemu+ssh://hv/system"), domain.Name)
	lab.Contains(s, withConfig(1, "qemu+ssh://other@hv/system"), "log in as other")

	otherCA := t.TempDir()
	tls, _, _ := strings.Cut(hypervisor.TLS, "pkipath=")
	lab.WritePKI(s, otherCA)
	for uri, want := range map[string]string{
		sshd.URL + key: "host key is not known",
		sshd.URL + key + "&known_hosts=" + changedKey: "host key is not the one in " + changedKey,
		sshd.URL + "keyfile=" + stranger.Key + known:  "log in as lab",
		sshd.URL + "keyfile=/no/such" + known:         "read the SSH key /no/such",
		sshd.URL + key + known + "&socket=/no/such":   "can open none of /no/such-ro, /no/such",
		tls + "pkipath=/no/such":                      "/no/such/clientcert.pem",
		tls + "pkipath=" + otherCA:                    "unknown authority",
		tls + "no_verify=1&pkipath=" + otherCA:        "did not accept the client certificate",
	} {
		_, stderr := s.command(1, "hosts", "--libvirt", uri)
		lab.Contains(s, stderr, want)
	}
}
