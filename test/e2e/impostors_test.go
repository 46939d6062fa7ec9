package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/nodevouch/nodevouch/test/lab"
)

// Each request here has a running host behind it, and must stay pending all the same.

// machineID is what a kubelet without firmware tables reports as its UUID, as on s390x.
func machineID() string { return strings.ReplaceAll(lab.NewUUID(), "-", "") }

// refusal is a request, and why it must wait.
type refusal struct {
	request         lab.Request
	reason, message string
}

// refusesFromTheStart files the requests before the daemon starts, so that its very first pass has them.
func (s *scene) refusesFromTheStart(start func(), cases map[string]refusal) {
	csrs := map[string]lab.Object{}
	for label, c := range cases {
		csrs[label] = shared.File(s, c.request)
	}
	start()
	for label, c := range cases {
		s.Run(label, func(t *testing.T) { s.in(t).pending(csrs[label], c.reason, c.message) })
	}
}

// leases takes the lease of one particular address.
func (s *scene) leases(d *lab.Domain, name string, host int) string {
	s.Helper()
	ip := s.net.IP(host)
	lab.Equal(s, d.DHCP(s, name, "-r", ip), ip)
	return ip
}

func TestDomainsThatAreNotWhatTheyAskFor(t *testing.T) {
	s := parallelScene(t)
	static, twoCards := s.name("static"), s.net.Run(s, s.name("two-cards"))
	shared.LiveNode(s, static, machineID(), s.net.IP(8))
	shared.LiveNode(s, twoCards.Name, twoCards.UUID, s.leases(twoCards, "", 7), s.net.IP(9))
	thief, otherThief := s.net.Run(s, s.name("thief")), s.net.Run(s, s.name("other-thief"))

	linked, itsNode := s.net.Run(s, s.name("linked")), s.name("its-node")
	shared.LiveNode(s, itsNode, machineID())
	shared.Machine(s, linked.Name, "{nodeRef: {kind: Node, name: "+itsNode+"}}")

	original, name := s.reserved("original", 2)
	shared.Node(s, name, original.UUID, s.net.IP(2)).Age(s, time.Hour)
	lab.Virsh(s, "suspend", original.Name)
	s.net.Define(s, lab.Domain{Name: s.net.Name + "_clone"}).CopyMAC(s, original).Start(s)

	s.refusesFromTheStart(func() { s.run() }, map[string]refusal{
		"the static address of a Node with no UUID": {
			lab.Serving(thief.Name, s.leases(thief, "", 8)), "ForeignAddress", "Node " + static},
		"the address of a Node's second card": {
			lab.Serving(otherThief.Name, s.leases(otherThief, "", 9)), "ForeignAddress", "Node " + twoCards.Name},
		"a Machine that is linked to a live Node": {
			lab.Client(linked.Name), "NodeAlive", "node " + itsNode + " on domain " + linked.Name},
		"a clone of a paused domain": {
			lab.Serving(name, name, s.net.IP(2)), "IdentityMismatch", original.Name + ", which is paused"},
	})
	s.approves(lab.Serving(twoCards.Name, s.net.IP(7)))
}

// inspected makes a BareMetalHost whose inspection found one more card.
func (s *scene) inspected(name string, metal *lab.Domain, otherMAC string) lab.Object {
	host := shared.BareMetalHost(s, name, metal.MAC, "provisioned")
	const status = "{hardware: {nics: [{name: eno1, mac: %q}, {name: usb0, mac: %q}]}}"
	host.PatchStatus(s, "operator", fmt.Sprintf(status, metal.MAC, otherMAC))
	return host
}

func TestServersThatAreNotWhatTheyAskFor(t *testing.T) {
	s := lanScene(t)
	foreign := s.net.Metal()
	leases, configs := serveDnsmasq(s, foreign)
	const inCluster = "metadata: {labels: {cluster.x-k8s.io/cluster-name: %s}}"
	shared.BareMetalHost(s, s.name("theirs"), foreign.MAC, "provisioned").Patch(s, fmt.Sprintf(inCluster, "theirs"))

	static, thief := s.name("static"), s.name("thief")
	shared.LiveNode(s, static, lab.NewUUID(), s.net.IP(7))
	stolen := s.leases(s.net.Metal(), thief, 7)

	renamed, first, second := s.net.Metal(), s.name("first"), s.name("second")
	shared.LiveNode(s, first, lab.NewUUID(), s.leases(renamed, first, 8))
	s.leases(renamed, second, 8)

	usb, a, b := shared.NewMAC(), s.net.Metal(), s.net.Metal()
	// The kubeconfig calls the cluster "lab".
	s.inspected(s.name("a"), a, usb).Patch(s, fmt.Sprintf(inCluster, "lab"))
	s.inspected(s.name("b"), b, usb)
	ipOfA, ipOfB := s.leases(a, s.name("a"), 9), s.leases(b, s.name("b"), 10)

	flags := append(sourceFlags(leases, configs), "--only", s.name("*"))
	s.refusesFromTheStart(func() { s.daemon = shared.Run(s, nil, flags...) }, map[string]refusal{
		"a live Node's static address":  {lab.Serving(thief, stolen), "ForeignAddress", "Node " + static},
		"a second name for a live Node": {lab.Client(second), "NodeAlive", "node " + first},
		"a shared USB MAC":              {lab.Serving(s.name("a"), ipOfB), "ForeignAddress", "leased to host " + b.MAC},
		"and the other way round":       {lab.Serving(s.name("b"), ipOfA), "ForeignAddress", "leased to host " + a.MAC},
		"another cluster's reservation": {lab.Client(s.name("reserved")), "UnknownHost", "the cluster theirs"},
	})
	s.approves(lab.Serving(s.name("a"), ipOfA), a.MAC)
	s.approves(lab.Serving(s.name("b"), ipOfB), b.MAC)
}

func TestLibvirtThatIsInstalledAndStopped(t *testing.T) {
	// With no --network, nothing says that this lab has any domain.
	s := &scene{T: t, net: shared.Main}
	off, name := s.net.Define(s, lab.Domain{Name: s.net.Name + "_off"}), s.name("off")
	shared.Libvirtd.Kill(s)
	// A libvirtd that was never started has left no socket behind.
	sockets, err := filepath.Glob("/run/libvirt/libvirt-*sock*")
	lab.Must(s, err)
	for _, socket := range sockets {
		lab.Must(s, os.Remove(socket))
	}
	entry := off.MAC + "=" + name
	s.daemon = shared.Run(s, nil, "--host", entry)
	csr := s.refuses(lab.Client(name), "StaleEvidence", "libvirt is installed here", "--libvirt none")
	stdout, stderr := s.command(0, "hosts", "--host", entry)
	lab.Contains(s, stdout, name)
	lab.Contains(s, stderr, "libvirt is installed here")

	shared.Libvirtd.Start(s)
	s.pending(csr, "HostOff", off.Name)
}

func TestSupersededOutlastsItsNode(t *testing.T) {
	s := parallelScene(t)
	domain, name := s.reserved("worker", 2)
	node := shared.Node(s, name, domain.UUID, s.net.IP(2))
	parked := shared.File(s, lab.Client(name))
	parked.Age(s, time.Minute)
	lease := shared.Heartbeat(s, name)
	s.run()
	s.pending(parked, "Superseded")

	node.Delete()
	lease.Delete()
	// The second approval shows that the pass of the first has ended.
	for range 2 {
		s.approves(lab.Client(name), "it has no node yet")
	}
	parked.IsUndecided(s)
}
