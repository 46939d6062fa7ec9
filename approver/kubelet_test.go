package approver_test

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"maps"
	"net/netip"
	"strings"
	"testing"
	"time"

	"github.com/samber/lo"

	. "github.com/nodevouch/nodevouch/approver"
	"github.com/nodevouch/nodevouch/hypervisor/inventory"
	"github.com/nodevouch/nodevouch/test/fixture"
)

// kubeletScene is a client CSR whose host's kubelet has answered for long enough, with no rival.
type kubeletScene struct {
	*scene
	handshake *inventory.Handshake
	status    inventory.QueryStatus
	resumed   time.Time
	others    []ClientCSR
}

func newKubeletScene() *kubeletScene {
	s := &kubeletScene{scene: newScene(Client)}
	s.policy.RequireKubelet, s.csr.Revision = true, 500
	s.Probes().AsksDNS = false
	s.handshake = s.vm.RunsKubelet(ip)
	s.status = inventory.QueryStatus{Fresh: true, At: now, Since: now.Add(-inventory.KubeletSettleTime)}
	return s
}

// rival adds a pending CSR of another key, and returns it to be changed.
func (s *kubeletScene) rival(node string, age time.Duration) *ClientCSR {
	s.others = append(s.others, ClientCSR{
		Name: "rival", Node: node, Key: Key{byte(len(s.others) + 1)}, Created: now.Add(-age), Revision: 400,
		UID: fmt.Sprint("uid-", len(s.others)+1),
	})
	return &s.others[len(s.others)-1]
}

// denied adds a CSR that nodevouch denied so long ago.
func (s *kubeletScene) denied(ago time.Duration) *ClientCSR {
	csr := s.rival("worker-1", ago+time.Minute)
	csr.Ended, csr.AskedAgain = now.Add(-ago), true
	return csr
}

// elsewhere gives the host a client CSR in the cluster b.
func (s *kubeletScene) elsewhere(stage inventory.NodeStage) {
	other := inventory.OtherNode{Cluster: "b", Node: "worker-1", UUID: s.vm.UUID}
	other.Stage = stage
	s.Options.OtherNodes = append(s.Options.OtherNodes, other)
}

func (s *kubeletScene) shows(cert tls.Certificate) {
	s.handshake.Outcome = inventory.Completed
	for _, der := range cert.Certificate {
		s.handshake.Chain = append(s.handshake.Chain, lo.Must(x509.ParseCertificate(der)))
	}
}

func (s *kubeletScene) fails(outcome inventory.Outcome, why string) {
	*s.handshake = inventory.Handshake{Outcome: outcome, Err: errors.New(why)}
}

// physical makes the CSR that of a machine which a lease file has at an address.
func (s *kubeletScene) physical(addr string) {
	s.Records = inventory.Records{Kind: inventory.Absent}
	s.LeaseFile(inventory.Lease{MAC: "02:00:00:00:00:01", Name: "worker-1", Addr: netip.MustParseAddr(addr)})
}

func (s *kubeletScene) judge() Verdict {
	e := s.evidence
	e.Inventory, e.QueryStatuses = s.Join(), inventory.QueryStatuses{}
	e.Kubelets.CSRs = IndexClientCSRs(s.others, e.Inventory, now)
	e.Watched, e.Kubelets.Resumed = map[*inventory.Host]time.Duration{}, map[*inventory.Host]time.Time{}
	for _, h := range e.Inventory.Hosts() {
		e.Watched[h], e.Kubelets.Resumed[h] = time.Hour, s.resumed
	}
	for _, r := range s.Probes().Results {
		e.QueryStatuses[r.Query] = s.status
	}
	request, _ := s.parse()
	return Judge(request, e, s.policy)
}

func TestTheHostsOwnKubeletMustBeAsking(t *testing.T) {
	validNow := func(c *x509.Certificate) { c.NotBefore, c.NotAfter = now.Add(-time.Hour), now.Add(time.Hour) }
	newCA := func() fixture.CA {
		return fixture.CA(fixture.CA{}.Issue("ca", validNow, func(c *x509.Certificate) {
			c.IsCA, c.BasicConstraintsValid, c.KeyUsage = true, true, x509.KeyUsageCertSign
		}))
	}
	ours, theirs := newCA(), newCA()
	forbidCAs := func(s *kubeletScene) {
		s.shows(ours.Issue("worker-1", validNow))
		s.evidence.Kubelets.CAsErr, s.evidence.Kubelets.MayNotReadCAs = errors.New("it is forbidden"), true
	}
	const minute = time.Minute

	for _, c := range []struct {
		name   string
		change func(*kubeletScene)
		want   Reason
		says   string
	}{
		{"an ordinary kubelet", func(*kubeletScene) {}, Approved, "its kubelet answers at " + ip},
		{"the port is closed", func(s *kubeletScene) { s.fails(inventory.Refused, "the port is closed") },
			NoKubelet, "--require-kubelet=false"},
		{"the port stays closed for a day", func(s *kubeletScene) {
			s.fails(inventory.TimedOut, "the port is silent")
			s.csr.Created = now.Add(-24 * time.Hour)
		}, NoKubelet, "rotateCertificates: false"},
		{"another domain is busy", func(s *kubeletScene) { s.VM("other", home).Domain().Unread = errors.New("it is busy") },
			Approved, "its kubelet answers at " + ip},
		{"its domain is busy", func(s *kubeletScene) { s.vm.Domain().Unread = errors.New("it is busy") },
			StaleEvidence, "it is busy"},
		{"the port has not been asked", func(s *kubeletScene) { s.Probes().Results = nil }, NoKubelet, "being asked"},
		{"the kernel fails", func(s *kubeletScene) { s.Probes().Kernel = inventory.Kernel{Err: errors.New("no buffer")} },
			NoKubelet, "no buffer"},
		{"another machine answers", func(s *kubeletScene) {
			s.handshake.Wire.MAC, s.handshake.Wire.Ports = "02:00:00:00:00:09", []string{"eth0"}
		}, NoKubelet, "answered by 02:00:00:00:00:09"},
		{"the wire does not show who answers", func(s *kubeletScene) { s.handshake.WireErr = errors.New("it moved") },
			NoKubelet, "it moved"},
		{"it answers at an address heard on its port", func(s *kubeletScene) {
			s.fails(inventory.NoRoute, "nothing can be reached")
			s.vm.RunsKubelet("192.0.2.77")
			s.Probes().Kernel.HeardOn = map[string][]netip.Addr{"tap-vm1": fixture.Addrs("192.0.2.77")}
		}, Approved, "answers at 192.0.2.77"},
		{"it answers at an address that an old Machine lists", func(s *kubeletScene) {
			s.vm.RunsKubelet("192.0.2.77")
			s.Probes().Kernel.HeardOn = map[string][]netip.Addr{"tap-vm1": fixture.Addrs("192.0.2.77")}
			s.Cluster.Machines = []inventory.Machine{{Name: "ns/old", Domain: "vm10", Addrs: fixture.Addrs("192.0.2.77")}}
		}, HostNotReady, "192.0.2.77"},
		{"it answers at another host's address", func(s *kubeletScene) {
			s.fails(inventory.NoRoute, "nothing can be reached")
			s.vm.RunsKubelet("192.0.2.20")
			s.Probes().Kernel.HeardOn = map[string][]netip.Addr{"tap-vm1": fixture.Addrs("192.0.2.20")}
		}, NoKubelet, "nothing can be reached"},

		{"this cluster's certificate", func(s *kubeletScene) {
			s.shows(ours.Issue("worker-1", validNow))
			s.evidence.Kubelets.CAs = ours.Pool()
		}, Approved, ""},
		{"another cluster's certificate", func(s *kubeletScene) {
			s.shows(theirs.Issue("worker-1", validNow))
			s.evidence.Kubelets.CAs = ours.Pool()
		}, NoKubelet, "not a valid one of this cluster"},
		{"a client certificate", func(s *kubeletScene) {
			s.shows(ours.Issue("worker-1", validNow, fixture.ForClient))
			s.evidence.Kubelets.CAs = ours.Pool()
		}, NoKubelet, "not a valid one of this cluster"},
		{"another node's certificate", func(s *kubeletScene) {
			s.shows(ours.Issue("worker-2", validNow))
			s.evidence.Kubelets.CAs = ours.Pool()
		}, NoKubelet, "system:node:worker-2"},
		{"the CA may not be read", forbidCAs, NoKubelet, "it is forbidden"},
		{"the CA may not be read, and the host has its Node", func(s *kubeletScene) {
			forbidCAs(s)
			s.beat("worker-1", time.Hour)
		}, Approved, "gone silent"},
		{"the CA cannot be read just now", func(s *kubeletScene) {
			forbidCAs(s)
			s.beat("worker-1", time.Hour)
			s.evidence.Kubelets.MayNotReadCAs = false
		}, NoKubelet, "cannot be verified"},
		{"self-signed", func(s *kubeletScene) { s.shows(fixture.SelfSigned("worker-1")) }, Approved, ""},
		{"self-signed for another name", func(s *kubeletScene) { s.shows(fixture.SelfSigned("nas")) }, NoKubelet, "nas@1"},
		{"self-signed on OpenShift", func(s *kubeletScene) {
			s.shows(fixture.SelfSigned("worker-1"))
			s.Cluster.OpenShift = true
		}, NoKubelet, "bootstrap machine"},

		{"it has answered for under 5 s", func(s *kubeletScene) { s.status.Since = now.Add(-4900 * time.Millisecond) },
			Settling, "must answer for 5s"},
		{"its answer is old", func(s *kubeletScene) { s.status.Fresh = false }, Settling, "must answer"},
		{"the CSRs cannot be listed", func(s *kubeletScene) { s.evidence.Kubelets.CSRsErr = errors.New("too slow") },
			StaleEvidence, "too slow"},
		{"the API server has just returned", func(s *kubeletScene) { s.evidence.Kubelets.Returned = now.Add(-minute) },
			Settling, "come back"},
		{"it returned earlier", func(s *kubeletScene) { s.evidence.Kubelets.Returned = now.Add(-61 * time.Second) },
			Approved, ""},
		{"a CSR has just ended", func(s *kubeletScene) { s.rival("worker-1", 2*minute).Ended = now.Add(-minute) },
			Settling, "60 s to ask again"},
		{"an old CSR was cleaned up", func(s *kubeletScene) { s.rival("worker-1", 24*time.Hour).Ended = now }, Approved, ""},

		{"a second key", func(s *kubeletScene) { s.rival("worker-1", 14*minute) }, AskAgain, ""},
		{"a second key under its full name", func(s *kubeletScene) { s.rival("worker-1.home.test", 0) }, AskAgain, ""},
		{"a second key under its address", func(s *kubeletScene) { s.rival(ip, 0) }, AskAgain, ""},
		{"a second key in a DNS domain that is not known", func(s *kubeletScene) { s.rival("worker-1.other.test", 0) },
			AskAgain, ""},
		{"a second key, before the kubelet has settled", func(s *kubeletScene) {
			s.rival("worker-1", 0)
			s.status.Since = now
		}, Settling, ""},
		{"another host's key", func(s *kubeletScene) { s.rival("worker-10", 0) }, Approved, ""},
		{"a copy of the request", func(s *kubeletScene) {
			request, _ := s.parse()
			own, _ := request.AsClientCSR("copy")
			s.rival("worker-1", 0).Key = own.Key
		}, Approved, ""},
		{"many newer copies hide no key", func(s *kubeletScene) {
			request, _ := s.parse()
			own, _ := request.AsClientCSR("copy")
			s.rival("worker-1", 10*minute)
			for range 100 {
				s.rival("worker-1", 0).Key = own.Key
			}
		}, AskAgain, ""},
		{"a key that was superseded", func(s *kubeletScene) { s.rival("worker-1", 5*minute).Superseded = true },
			Approved, ""},
		{"an approved key whose node was heard since", func(s *kubeletScene) {
			s.rival("worker-1", 10*minute).Approved = true
			s.beat("worker-1", 5*minute)
		}, Approved, ""},
		{"an approved key with no Node", func(s *kubeletScene) { s.rival("worker-1", minute).Approved = true },
			Contested, "kubectl delete csr/rival"},
		{"keys that were given up", func(s *kubeletScene) {
			s.rival("worker-1", 16*minute)
			s.rival("worker-1", 3*time.Hour)
		}, Approved, ""},
		{"a key that is being replaced", func(s *kubeletScene) { s.rival("worker-1", 15*minute+24*time.Second) },
			Settling, "as long as a kubelet does"},
		{"its own key is being replaced", func(s *kubeletScene) { s.csr.Created = now.Add(-15 * minute) }, Settling, ""},
		{"a key that is being replaced hides no rival", func(s *kubeletScene) {
			s.rival("worker-1", 15*minute)
			s.rival("worker-1", 0)
		}, AskAgain, ""},
		{"its own key was given up", func(s *kubeletScene) { s.csr.Created = now.Add(-16 * minute) }, Abandoned, ""},
		{"its own key is old, after a pause", func(s *kubeletScene) {
			s.csr.Created, s.resumed = now.Add(-time.Hour), now.Add(-minute)
		}, Approved, ""},
		{"another key is old, after a pause", func(s *kubeletScene) {
			s.rival("worker-1", time.Hour)
			s.resumed = now.Add(-15 * minute)
		}, AskAgain, ""},

		{"just after the denial", func(s *kubeletScene) { s.denied(time.Second) }, Settling, ""},
		{"alone after the denial", func(s *kubeletScene) { s.denied(61 * time.Second) }, Approved, ""},
		{"a rival after the denial", func(s *kubeletScene) {
			s.denied(15 * minute)
			s.rival("worker-1", 0)
		}, Contested, "somebody else has the bootstrap credential"},
		{"a rival long after the denial", func(s *kubeletScene) {
			s.denied(16 * minute)
			s.rival("worker-1", 0)
		}, AskAgain, ""},
		{"a key in another cluster", func(s *kubeletScene) { s.elsewhere(inventory.NodeIsAsking) },
			AskAgain, "one asks in the cluster b"},
		{"just after the denial in another cluster", func(s *kubeletScene) { s.elsewhere(inventory.NodeMayAskAgain) },
			Settling, "in the cluster b was denied"},
		{"a key in another cluster after the denial", func(s *kubeletScene) {
			s.denied(2 * minute)
			s.elsewhere(inventory.NodeMayAskAgain)
			s.elsewhere(inventory.NodeIsAsking)
		}, Contested, "one asks in the cluster b"},
		{"a key in a cluster that may be gone", func(s *kubeletScene) {
			s.denied(2 * minute)
			s.elsewhere(inventory.NodeIsAsking)
		}, Contested, "if the cluster b is gone, delete its kubeconfig"},
		{"a denial in a cluster that may be gone", func(s *kubeletScene) { s.elsewhere(inventory.NodeMayAskAgain) },
			Settling, "if the cluster b is gone, delete its kubeconfig"},
		{"a key in another cluster, for another host", func(s *kubeletScene) {
			s.elsewhere(inventory.NodeIsAsking)
			s.Options.OtherNodes[0].UUID = s.VM("other", home).UUID
		}, Approved, ""},
		{"a key in another cluster, for a host that was approved here", func(s *kubeletScene) {
			s.elsewhere(inventory.NodeIsAsking)
			s.Options.ApprovedEntries = []inventory.ApprovedEntry{{Node: "worker-1", UUID: s.vm.UUID, Domain: "vm1"}}
		}, Approved, ""},
		{"the denial was cut short", func(s *kubeletScene) { s.denied(2 * minute).Revision = 501 }, AskAgain, ""},
		{"the denial has left out a wrong requester", func(s *kubeletScene) {
			s.denied(time.Second).Revision, s.csr.Username = 501, "admin"
		}, AskAgain, ""},
		{"the denial has left out a name that is not known", func(s *kubeletScene) {
			s.denied(time.Second).Revision, s.x509.Subject.CommonName = 501, "system:node:worker-1.other.test"
		}, AskAgain, ""},
		{"a wrong requester after the denial", func(s *kubeletScene) {
			s.denied(time.Second)
			s.csr.Username = "admin"
		}, WrongRequester, ""},
		{"a CSR that was too old to count is not denied", func(s *kubeletScene) {
			s.denied(time.Second).Revision, s.csr.Created = 501, now.Add(-time.Hour)
		}, Abandoned, ""},

		{"another hypervisor", func(s *kubeletScene) { s.Records.Local = false }, Approved, "its kubelet was not checked"},
		{"no address on its bridge", func(s *kubeletScene) { s.Probes().Kernel.Bridges = nil }, Approved, "was not checked"},
		{"a physical machine with a kubelet", func(s *kubeletScene) { s.physical(ip) }, Approved, "its kubelet answers"},
		{"a printer", func(s *kubeletScene) {
			s.physical(ip)
			s.fails(inventory.Refused, "the port is closed")
		}, NoKubelet, "the port is closed"},
		{"a physical machine whose address is taken", func(s *kubeletScene) {
			s.physical(ip)
			s.Cluster.BareMetalHosts = []inventory.BareMetalHost{
				{MACs: []string{"02:00:00:00:00:01"}, State: inventory.Running},
				{MACs: []string{"02:00:00:00:00:02"}, State: inventory.Running, InspectedAddrs: fixture.Addrs(ip)},
			}
		}, NoKubelet, "no address is known to be its own"},
		{"a lease on another subnet", func(s *kubeletScene) { s.physical("203.0.113.9") }, NoKubelet, "has only a lease"},
		{"a reservation on another subnet", func(s *kubeletScene) {
			s.physical("203.0.113.9")
			s.ReservationFile(inventory.Reservation{MAC: "02:00:00:00:00:01", Addr: netip.MustParseAddr("203.0.113.9")})
		}, Approved, "was not checked"},
		{"a BareMetalHost on another subnet", func(s *kubeletScene) {
			s.physical("203.0.113.9")
			s.Cluster.BareMetalHosts = []inventory.BareMetalHost{{MACs: []string{"02:00:00:00:00:01"}, State: inventory.Running}}
		}, Approved, "was not checked"},
		{"the rule is off", func(s *kubeletScene) {
			s.fails(inventory.Refused, "the port is closed")
			s.rival("worker-1", 0)
			s.policy.RequireKubelet = false
		}, Approved, ""},
	} {
		t.Run(c.name, func(t *testing.T) {
			s := newKubeletScene()
			c.change(s)
			if v := s.judge(); v.Reason != c.want || !strings.Contains(v.Message(), c.says) {
				t.Errorf("got %s (%s), want %s with %q", v.Reason, v.Message(), c.want, c.says)
			}
		})
	}
}

func TestAClosedPortIsRoutineOnlyAtFirst(t *testing.T) {
	for age, want := range map[time.Duration]Verdict{
		34 * time.Second: {Routine: true, NeedsHandshake: true},
		time.Minute:      {NeedsHandshake: true},
		time.Hour:        {},
	} {
		s := newKubeletScene()
		s.fails(inventory.Refused, "the port is closed")
		s.csr.Created = now.Add(-age)
		if v := s.judge(); v.Routine != want.Routine || v.NeedsHandshake != want.NeedsHandshake {
			t.Errorf("after %s: got %+v, want %+v", age, v, want)
		}
	}
}

func TestJoiningNodes(t *testing.T) {
	s := newKubeletScene()
	s.rival("pending", 15*time.Minute)
	s.rival("approved", time.Minute).Approved = true
	s.rival("given-up", 16*time.Minute)
	s.rival("superseded", time.Minute).Superseded = true
	s.rival("deleted", time.Minute).Ended = now.Add(-time.Second)
	s.rival("deleted-long-ago", 5*time.Minute).Ended = now.Add(-2 * time.Minute)
	s.rival("deleted-when-old", time.Hour).Ended = now.Add(-time.Second)
	s.denied(time.Second)
	s.rival("worker-1", 0)
	e := s.evidence
	e.Inventory = s.Join()
	e.Kubelets.CSRs = IndexClientCSRs(s.others, e.Inventory, now)
	want := map[string]inventory.JoinState{
		"pending":  {Stage: inventory.NodeIsAsking, CSR: "uid-1"},
		"approved": {Stage: inventory.NodeIsAsking, CSR: "uid-2"},
		"deleted":  {Stage: inventory.NodeMayAskAgain, CSR: "uid-5"},
		"worker-1": {Stage: inventory.NodeIsAsking, CSR: "uid-9"},
	}
	if got := JoiningNodes(e); !maps.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestAFloodForOneNameIsIndexedAsAFew(t *testing.T) {
	s := newKubeletScene()
	for i := range 200 {
		s.rival("worker-1", 0)
		s.rival(fmt.Sprintf("worker-1.flood-%d.test", i), 0)
		s.denied(0)
	}
	if kept := IndexClientCSRs(s.others, s.Join(), now)["worker-1"]; len(kept) != 5 {
		t.Errorf("%d are kept, want two that are pending, two that have ended and the first denial", len(kept))
	}
}
