package e2e

import (
	"fmt"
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

func TestAccessOverTLS(t *testing.T) {
	s := parallelScene(t)
	hypervisor := shared.Hypervisor(s)
	lab.Equal(s, s.hosts("--libvirt", hypervisor.TLS), "")

	otherCA := t.TempDir()
	tls, _, _ := strings.Cut(hypervisor.TLS, "pkipath=")
	lab.WritePKI(s, otherCA)
	for uri, want := range map[string]string{
		tls + "pkipath=/no/such":               "/no/such/clientcert.pem",
		tls + "pkipath=" + otherCA:             "unknown authority",
		tls + "no_verify=1&pkipath=" + otherCA: "did not accept the client certificate",
	} {
		_, stderr := s.command(1, "hosts", "--libvirt", uri)
		lab.Contains(s, stderr, want)
	}
}
