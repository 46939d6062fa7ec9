package e2e

import (
	"strings"
	"testing"
	"time"

	certificatesv1 "k8s.io/api/certificates/v1"

	"github.com/nodevouch/nodevouch/test/lab"
)

func TestBadRequestsForAGoodHost(t *testing.T) {
	s := parallelScene(t)
	_, name := s.reserved("worker-1", 2)
	_, ten := s.reserved("worker-10", 3)
	ip := s.net.IP(2)
	s.run()
	s.approves(lab.Serving(name, name, ip))

	change := func(r lab.Request, how func(*lab.Request)) lab.Request { how(&r); return r }
	for label, c := range map[string]struct {
		request         lab.Request
		reason, message string
	}{
		"organisation": {change(lab.Client(name), func(r *lab.Request) { r.Organization = "system:masters" }),
			"Malformed", "organisation"},
		"client SAN": {change(lab.Client(name), func(r *lab.Request) { r.SANs = []string{name} }), "Malformed",
			"alternative name"},
		"no SAN":     {lab.Serving(name), "Malformed", "needs a DNS name"},
		"upper case": {lab.Client(strings.ToUpper(name)), "Malformed", "lower-case"},
		"usages": {change(lab.Serving(name, ip), func(r *lab.Request) {
			r.Usages = append(r.Usages, certificatesv1.UsageClientAuth)
		}),
			"Malformed", "usages"},
		"a node bootstraps another": {change(lab.Client(ten), func(r *lab.Request) {
			r.Token, r.User = "", "system:node:"+name
		}),
			"WrongRequester", "another node's"},
		"a token asks to serve": {change(lab.Serving(name, ip), func(r *lab.Request) { r.Token = lab.KubeadmToken }),
			"WrongRequester", "system:bootstrap:labtok"},
		"worker-1 files as worker-10": {change(lab.Serving(ten, ten),
			func(r *lab.Request) { r.User = "system:node:" + name }),
			"WrongRequester", "only system:node:" + ten},
		"worker-1 asks for worker-10":    {lab.Serving(name, name, ten, ip), "ForeignName", ten},
		"worker-1 asks for its address":  {lab.Serving(name, name, s.net.IP(3)), "ForeignAddress", "reserved for domain"},
		"a longer name than any host's":  {lab.Client(name + "00"), "UnknownHost", "approve " + name + "00 --domain"},
		"a shorter name than any host's": {lab.Client(s.name("worker")), "UnknownHost", "no host on network " + s.net.Name},
		"a wildcard":                     {lab.Serving(name, s.full("*")), "ForeignName", "*"},
		"the API server's name":          {lab.Serving(name, name, "kubernetes"), "ForeignName", "kubernetes"},
		"the gateway":                    {lab.Serving(name, s.net.IP(1)), "ForeignAddress", "gateway"},
	} {
		t.Run(label, func(t *testing.T) { s.in(t).refuses(c.request, c.reason, c.message) })
	}
}

func TestLeaseOutlivesItsDomain(t *testing.T) {
	s := parallelScene(t)
	domain, name := s.vm("a"), s.name("worker")
	ip := domain.DHCP(s, name)
	s.run()
	s.approves(lab.Serving(name, name, ip))

	lab.Virsh(s, "suspend", domain.Name)
	client := s.refuses(lab.Client(name), "HostOff", domain.Name)
	domain.Stop(s)
	serving := s.refuses(lab.Serving(name, name, ip), "HostOff", "virsh start "+domain.Name)

	domain.Delete()
	s.pending(client, "UnknownHost", "the lease of "+domain.MAC, "no domain has that MAC")
	s.pending(serving, "UnknownHost")
}

func TestExpiredLease(t *testing.T) {
	s := parallelScene(t)
	named, name := s.net.Run(s, s.name("named")), s.name("named")
	s.net.Plant(s, lab.Lease{MAC: s.vm("a").MAC, IP: s.net.IP(7), Name: s.name("gone")}, -time.Minute)
	s.net.Plant(s, lab.Lease{MAC: named.MAC, IP: s.net.IP(8)}, -time.Minute)
	s.net.Plant(s, lab.Lease{MAC: named.MAC, IP: s.net.IP6(8), IAID: "T1"}, time.Hour)
	s.net.Plant(s, lab.Lease{MAC: named.MAC, IP: s.net.IP(9)}, time.Hour)
	s.run()
	s.refuses(lab.Client(s.name("gone")), "UnknownHost")
	s.refuses(lab.Serving(name, name, s.net.IP(8)), "ForeignAddress", "is not leased")
	s.refuses(lab.Serving(name, name, s.net.IP6(8)), "ForeignAddress", "is not leased")
	s.approves(lab.Serving(name, name, s.net.IP(9)), "from its lease")
}

func TestAnotherClustersNetwork(t *testing.T) {
	s := parallelScene(t)
	other := shared.Network(s, s.name("other"))
	theirs, both := s.name("theirs"), s.name("both")
	other.Run(s, other.Name+"_a").Reserve(s, theirs, other.IP(2))
	other.Run(s, other.Name+"_b").Reserve(s, both, other.IP(3))
	mine, _ := s.reserved("both", 3)
	s.run()
	s.refuses(lab.Client(theirs), "UnknownHost", "on another network ("+other.Name+")")
	s.refuses(lab.Serving(both, both, other.IP(3)), "ForeignAddress", other.Name+"_b")
	s.refuses(lab.Serving(both, both+"."+other.DNSDomain), "ForeignName")
	s.approves(lab.Serving(both, both, s.net.IP(3)), mine.Name)
}

func TestAmbiguousName(t *testing.T) {
	s := parallelScene(t)
	reserved, name := s.reserved("twin", 2)
	namesake := s.net.Run(s, name)
	s.run()
	csr := s.refuses(lab.Client(name), "AmbiguousName", reserved.Name, "domain "+namesake.Name)
	namesake.Stop(s)
	s.approved(csr, reserved.Name)
}

func TestLiveNodesOtherName(t *testing.T) {
	s := parallelScene(t)
	domain := s.net.Run(s, s.name("vm")).Reserve(s, s.name("worker"), s.net.IP(2))
	shared.Node(s, s.name("worker"), domain.UUID, s.net.IP(2)).Age(s, time.Hour)
	s.run()
	shared.Heartbeat(s, s.name("worker"))
	for _, name := range []string{s.name("worker"), s.full(s.name("worker")), domain.Name} {
		s.refuses(lab.Client(name), "NodeAlive", "node "+s.name("worker")+" on")
	}
}

func TestLiveGuestRenamesItself(t *testing.T) {
	s := parallelScene(t)
	domain, name, second := s.vm("a"), s.name("worker"), s.name("second")
	ip := domain.DHCP(s, name)
	shared.Node(s, name, domain.UUID, ip)
	domain.DHCP(s, second)
	s.run()
	shared.Heartbeat(s, name)
	s.refuses(lab.Client(second), "NodeAlive", "node "+name)
	s.refuses(lab.Serving(name, name, second, ip), "ForeignName", second)
}

func TestParkedCSRLosesAtTheReboot(t *testing.T) {
	s := parallelScene(t)
	domain, name := s.reserved("worker", 2)
	shared.Node(s, name, domain.UUID, s.net.IP(2)).Age(s, 2*time.Hour)
	shared.Heartbeat(s, name)
	s.run()
	parked := s.refuses(lab.Client(name), "NodeAlive")
	time.Sleep(1100 * time.Millisecond) // The API server's times are whole seconds.
	lease := shared.Heartbeat(s, name)
	s.pending(parked, "Superseded")

	// The node is down for an hour, and a daemon that knows no history takes over.
	s.daemon.Stop(s)
	domain.Stop(s)
	parked.Age(s, time.Hour)
	lease.Age(s, time.Hour)
	domain.Start(s)
	// A CSR from the future stays young, however long the daemon takes to start.
	genuine := shared.File(s, lab.Client(name))
	genuine.Age(s, -time.Hour)
	s.run()
	s.pending(genuine, "NodeAlive", "15s to show")
	genuine.Age(s, time.Hour+time.Minute)
	s.approved(genuine, "its node has gone silent")
	s.pending(parked, "Superseded")
}

func TestIdentityMismatch(t *testing.T) {
	s := parallelScene(t)
	_, name := s.reserved("worker", 2)
	other := s.vm("other")
	shared.Node(s, name, other.UUID, s.net.IP(2)).Age(s, time.Hour)
	s.run()
	s.refuses(lab.Serving(name, name, s.net.IP(2)), "IdentityMismatch", other.Name, "kubectl delete node "+name)
}

func TestGuestTakesAReservedName(t *testing.T) {
	s := parallelScene(t)
	owner := s.net.Define(s, lab.Domain{Name: s.net.Name + "_owner"}).Reserve(s, s.name("master"), s.net.IP(2))
	thief, name := s.vm("thief"), s.name("master")
	ip := thief.DHCP(s, name)
	lab.Equal(s, s.net.Leases(s)[0].Name, name)
	s.run()
	s.refuses(lab.Client(name), "HostOff", owner.Name)
	s.refuses(lab.Serving(name, name, ip), "HostOff", owner.Name)
}

func TestGuestTakesADeadNodesName(t *testing.T) {
	s := parallelScene(t)
	victim, thief, name := s.vm("victim"), s.vm("thief"), s.name("worker")
	shared.Node(s, name, victim.UUID, victim.DHCP(s, name)).Age(s, time.Hour)
	victim.Stop(s)
	thief.DHCP(s, name)
	csr := shared.File(s, lab.Client(name))
	csr.Age(s, time.Minute)
	s.run()
	s.pending(csr, "IdentityMismatch", thief.Name+" chose the name")
}

func TestGuestTakesAnAddress(t *testing.T) {
	s := parallelScene(t)
	owner, ownerName := s.reserved("owner", 2)
	victim, thief := s.net.Run(s, s.name("victim")), s.net.Run(s, s.name("thief"))
	ip := victim.DHCP(s, "")
	shared.Node(s, victim.Name, victim.UUID, ip)

	// dnsmasq gives a lease to whoever sends its client id.
	lab.Equal(s, thief.DHCP(s, "", "-C", "-x", "0x3d:01"+strings.ReplaceAll(victim.MAC, ":", "")), ip)
	s.net.Plant(s, lab.Lease{MAC: thief.MAC, IP: s.net.IP(2)}, time.Minute)
	s.run()
	s.refuses(lab.Serving(thief.Name, ip), "ForeignAddress", "still in use by Node "+victim.Name)
	s.refuses(lab.Serving(thief.Name, s.net.IP(2)), "ForeignAddress", "reserved for domain "+owner.Name)
	s.approves(lab.Serving(ownerName, s.net.IP(2)))
}

func TestRequireReservation(t *testing.T) {
	s := parallelScene(t)
	_, name := s.reserved("worker", 2)
	guest := s.vm("guest")
	guest.DHCP(s, s.name("chosen"))
	s.run("--require-reservation")
	s.refuses(lab.Client(s.name("chosen")), "UnknownHost", "--require-reservation",
		"approve "+s.name("chosen")+" --domain "+guest.Name)
	s.approves(lab.Client(name))
}

func TestUnreadableLeases(t *testing.T) {
	s := newScene(t)
	_, name := s.reserved("worker", 2)
	lab.WriteFile(s, s.net.LeaseFile(), `[{"ip-address": "`)
	s.run()
	csr := s.refuses(lab.Client(name), "StaleEvidence", "cannot list the leases of network "+s.net.Name)
	lab.WriteFile(s, s.net.LeaseFile(), "[]")
	s.approved(csr)
}
