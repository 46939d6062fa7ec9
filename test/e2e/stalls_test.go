package e2e

import (
	"os"
	"strings"
	"testing"
	"time"

	"github.com/nodevouch/nodevouch/test/lab"
)

// Each node here is real, though something about it is unusual, and must pass.

func TestUnusualNames(t *testing.T) {
	s := parallelScene(t)
	short := s.name("node1")
	inRackA := s.vm("a").Reserve(s, short+".rack-a.test", s.net.IP(2))
	inRackB := s.vm("b").Reserve(s, short+".rack-b.test", s.net.IP(3))
	master, masterName := s.reserved("master", 4)
	nameless := s.vm("nameless")
	ip := nameless.DHCP(s, "")

	other, common := shared.Network(s, s.name("other")), s.name("master-0")
	other.Define(s, lab.Domain{Name: common}).Reserve(s, common, other.IP(2))
	guest := s.vm("guest")
	guestIP := guest.DHCP(s, common)

	// The API server is reached by the master's name, through a port of the hypervisor.
	server := s.full(masterName)
	kubeconfig := shared.KubeconfigFor(s, "https://"+server+":6443")
	text, err := os.ReadFile(kubeconfig)
	lab.Must(s, err)
	lab.WriteFile(s, kubeconfig, strings.Replace(string(text), "server:", "tls-server-name: 127.0.0.1\n      server:", 1))
	hosts := "127.0.0.1 " + server + "\n"
	s.daemon = shared.RunWithHostsFile(s, hosts, "--network", s.net.Name, "--kubeconfig", kubeconfig)

	for label, c := range map[string]struct {
		domain   *lab.Domain
		node, ip string
	}{
		"in one rack":                {inRackA, short + ".rack-a.test", s.net.IP(2)},
		"in another rack":            {inRackB, short + ".rack-b.test", s.net.IP(3)},
		"the API server's":           {master, server, s.net.IP(4)},
		"its address":                {nameless, ip, ip},
		"one of another cluster too": {guest, common, guestIP},
	} {
		t.Run(label, func(t *testing.T) {
			s := s.in(t)
			s.approves(lab.Client(c.node), "domain "+c.domain.Name+" is running")
			shared.Node(s, c.node, c.domain.UUID, c.ip)
			s.approves(lab.Serving(c.node, c.node, c.ip), "domain "+c.domain.Name+" is running")
		})
	}
	s.refuses(lab.Client(short), "AmbiguousName", inRackA.Name, inRackB.Name)
}

func TestBareMetalHostWhosePowerIsNotRead(t *testing.T) {
	s := lanScene(t)
	leases, _ := serveDnsmasq(s, s.net.Metal())
	notOn := func(base, state string) lab.Object {
		metal := s.net.Metal()
		metal.DHCP(s, s.name(base))
		host := shared.BareMetalHost(s, s.name(base), metal.MAC, state)
		host.PatchStatus(s, "operator", "{poweredOn: false}")
		return host
	}
	notOn("off", "provisioned")
	notOn("registering", "registering")
	for _, how := range []string{"detached", "paused"} {
		notOn(how, "provisioned").Patch(s, "metadata: {annotations: {baremetalhost.metal3.io/"+how+`: ""}}`)
	}
	s.daemon = shared.Run(s, nil, "--leases", leases[0], "--only", s.name("*"))
	for _, base := range []string{"registering", "detached", "paused"} {
		s.approves(lab.Client(s.name(base)), "is a physical machine")
	}
	s.refuses(lab.Client(s.name("off")), "HostOff")
}

// The two cases share one watch of silence, which takes 20 s.
func TestLabThatSleptComesBackWhileAnotherWriteIsRefused(t *testing.T) {
	s := parallelScene(t)
	sleeper, name, ip := s.vm("sleeper"), s.name("sleeper"), s.net.IP(7)
	s.net.Plant(s, lab.Lease{MAC: sleeper.MAC, IP: ip, Name: name}, -time.Minute)
	client := shared.SilentNode(s, name, sleeper, ip)
	_, other := s.reserved("other", 2)
	refused := shared.File(s, lab.Serving(other, s.net.IP(2)))

	s.run("--kubeconfig", s.withoutServingSigner())
	s.logs("passes every check, but cannot be approved")
	s.approved(client, name+" from its Node", "its node has gone silent")
	refused.IsUndecided(s)
	s.daemon.Stop(s)

	s.run()
	serving := s.refuses(lab.Serving(name, name, ip), "UnknownHost", "wait for its DHCP lease")
	s.leases(sleeper, "", 7)
	s.approved(serving, ip+" is from its lease")
}

func TestSessionDomainOnTheSystemsBridge(t *testing.T) {
	s := parallelScene(t)
	session, uri := shared.Session(s)
	domain := s.net.Define(s, lab.Domain{Name: s.net.Name + "_mine", OnBridge: true, On: session}).Start(s)
	name := s.name("worker")
	ip := domain.DHCP(s, name)

	s.run("--libvirt", "qemu:///system", "--libvirt", uri)
	s.approves(lab.Client(name), "domain "+domain.Name+" is running", "from its lease")
	s.approves(lab.Serving(name, name, ip), ip+" is from its lease")
	domain.Stop(s)
	s.refuses(lab.Client(name), "HostOff", domain.Name)
}
