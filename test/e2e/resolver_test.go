package e2e

import (
	"testing"

	"github.com/nodevouch/nodevouch/test/lab"
)

func TestANameInTheHostsFileNeedsNoDNSServer(t *testing.T) {
	s := parallelScene(t)
	guest, name := s.vm("nameless"), s.full(s.name("worker"))
	guest.Static(s, s.net.IP(2))
	leased := s.vm("leased")
	leasedIP := leased.DHCP(s, s.name("leased"))
	hung := shared.DNSServer(s)
	hung.Freeze(s)
	const closedPort = "127.0.0.1:9"

	for _, server := range []string{closedPort, hung.Address} {
		s.daemon = shared.RunWithHostsFile(s, s.net.IP(2)+" "+name+"\n", "--network", s.net.Name, "--dns-server", server)
		s.approves(lab.Client(name), guest.Name, "from the resolver")
		s.approves(lab.Serving(name, name, s.net.IP(2)), "from its answer on the wire")
		// A name from the file is no answer of the server's, so that still counts as none.
		s.approves(lab.Serving(s.name("leased"), leasedIP), leased.Name, "from its lease")
		s.daemon.Stop(s)
	}
}

func TestAnARecordNeedsNoAnswerForAAAA(t *testing.T) {
	s := parallelScene(t)
	guest, name := s.vm("nameless"), s.full(s.name("worker"))
	guest.Static(s, s.net.IP(2))
	leased := s.vm("leased")
	leased.DHCP(s, s.name("leased"))
	dns := shared.DNSServer(s)
	dns.Add(s, name, s.net.IP(2))
	s.run("--dns-server", dns.WithoutAAAA(s))
	s.approves(lab.Client(name), guest.Name, "from the resolver")
	s.approves(lab.Serving(name, name, s.net.IP(2)), "from its answer on the wire")
	// That a name does not exist needs no answer for AAAA either.
	s.approves(lab.Client(s.name("leased")), leased.Name, "from its lease")
}
