package e2e

import (
	"testing"

	"github.com/nodevouch/nodevouch/test/fixture"
	"github.com/nodevouch/nodevouch/test/lab"
)

// The lab's kernel has no bonds. On the wire, a bond is one MAC on whichever of its ports is active.
func TestBondsAndBridgesPassAndAreProven(t *testing.T) {
	s := parallelScene(t)
	withTwoNICs := func(base string) (*lab.Domain, string) {
		domain := s.net.Define(s, lab.Domain{Name: s.net.Name + "_" + base})
		lab.Virsh(s, "attach-interface", domain.Name, "network", s.net.Name, "--mac", shared.NewMAC(),
			"--model", "virtio", "--config")
		return domain, domain.Start(s).Taps(s, s.net)[1]
	}
	s.run()
	var names []string
	joins := func(base string, domain *lab.Domain, port *lab.Port, ip string) {
		name := s.name(base)
		names = append(names, name)
		domain.Reserve(s, name, s.net.IP(1+len(names)))
		s.approves(lab.Serving(name, name, ip), domain.Name, ip+" is from its answer on the wire")
		shared.Node(s, name, domain.UUID, ip)
		port.ServeTLS(s, lab.KubeletPort, showing(fixture.CA(shared.CA(s)).Issue(name)))
	}

	domain, second := withTwoNICs("failover")
	joins("failover", domain, s.net.InPlaceOf(s, second, domain.MAC).Add(s, s.net.IP(7)), s.net.IP(7))

	domain, second = withTwoNICs("bond")
	joins("bond", domain, s.net.InPlaceOf(s, second, shared.NewMAC()).Add(s, s.net.IP6(80)), s.net.IP6(80))

	domain = s.vm("bridge")
	port := domain.Static(s)
	port.Shell(s, `ip link add br-ex address "$1" up type bridge; ip link set eth0 master br-ex
		ip address add "$2/28" dev br-ex`, shared.NewMAC(), s.net.IP(8))
	joins("bridge", domain, port, s.net.IP(8))

	proofs := s.verify(0, names...)
	for _, name := range names {
		lab.Contains(s, proofs[name], "[proven]", "on its own port")
	}
}
