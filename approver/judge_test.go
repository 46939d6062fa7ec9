package approver_test

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/asn1"
	"encoding/pem"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"net/url"
	"slices"
	"strings"
	"testing"
	"time"

	. "github.com/nodevouch/nodevouch/approver"
	"github.com/nodevouch/nodevouch/hypervisor/inventory"
	"github.com/nodevouch/nodevouch/test/fixture"
)

const (
	home  = fixture.Home
	other = fixture.Other
	ip    = "192.0.2.10"
)

var (
	key = ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize))
	now = fixture.Now
)

// scene is a request that is approved, until a test changes one thing.
type scene struct {
	*fixture.Lab
	vm       fixture.VM
	csr      CSR
	x509     x509.CertificateRequest
	evidence Evidence
	policy   Policy
	watched  time.Duration
}

func newScene(kind Kind) *scene {
	s := &scene{
		Lab: fixture.New(), watched: 40 * time.Second, evidence: Evidence{Now: now, Heartbeats: map[string]time.Time{}},
	}
	s.vm = s.VM("vm1", home).Reserve("worker-1", ip).Lease("worker-1", ip)
	s.VM("vm10", home).Reserve("worker-10", "192.0.2.20")
	s.csr = CSR{
		Signer: "kubernetes.io/kube-apiserver-client-kubelet", Usages: []string{"digital signature", "client auth"},
		Username: "system:serviceaccount:openshift-machine-config-operator:node-bootstrapper", Created: now.Add(-time.Minute),
	}
	if kind == Serving {
		s.csr.Signer, s.csr.Usages[1], s.csr.Groups = "kubernetes.io/kubelet-serving", "server auth", []string{"system:nodes"}
		s.ask("worker-1", "worker-1", ip)
	} else {
		s.ask("worker-1")
	}
	return s
}

func (s *scene) ask(node string, sans ...string) {
	s.x509 = x509.CertificateRequest{
		Subject: pkix.Name{CommonName: "system:node:" + node, Organization: []string{"system:nodes"}},
	}
	for _, san := range sans {
		if addr := net.ParseIP(san); addr != nil {
			s.x509.IPAddresses = append(s.x509.IPAddresses, addr)
		} else {
			s.x509.DNSNames = append(s.x509.DNSNames, san)
		}
	}
	if s.csr.Signer == "kubernetes.io/kubelet-serving" {
		s.csr.Username = "system:node:" + node
	}
}

// askAs leaves the SANs out of a client CSR.
func (s *scene) askAs(node string, sans ...string) {
	if s.csr.Signer != "kubernetes.io/kubelet-serving" {
		sans = nil
	}
	s.ask(node, sans...)
}

func (s *scene) racks() {
	s.VM("a_", home).Reserve("n.a.test", "192.0.2.30")
	s.VM("b_", home).Reserve("n.b.test", "192.0.2.31")
}

// live adds a Node that has just sent a heartbeat.
func (s *scene) live(node, uuid string, ips ...string) {
	s.LiveNode(node, uuid, ips...)
	s.evidence.Heartbeats[node] = now
}

func (s *scene) extend(id asn1.ObjectIdentifier, value any) {
	der, err := asn1.Marshal(value)
	if err != nil {
		panic(err)
	}
	s.x509.ExtraExtensions = append(s.x509.ExtraExtensions, pkix.Extension{Id: id, Value: der})
}

func (s *scene) der() []byte {
	der, err := x509.CreateCertificateRequest(rand.Reader, &s.x509, key)
	if err != nil {
		panic(err)
	}
	return der
}

func encode(der []byte) []byte {
	return pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE REQUEST", Bytes: der})
}

func (s *scene) parse() (Request, bool) {
	csr := s.csr
	if csr.PEM == nil {
		csr.PEM = encode(s.der())
	}
	return Parse(csr)
}

func (s *scene) judge() Verdict {
	request, _ := s.parse()
	s.evidence.Inventory, s.evidence.Watched = s.Join(), map[*inventory.Host]time.Duration{}
	for _, h := range s.evidence.Inventory.Hosts() {
		s.evidence.Watched[h] = s.watched
	}
	verdict := Judge(request, s.evidence, s.policy)
	// Every case also shows that an explanation agrees with its verdict.
	checks := Explain(request, s.evidence, s.policy)
	at := slices.IndexFunc(checks, func(c Check) bool { return c.Failure != nil || c.Found == "" })
	if verdict.Approves() != (at < 0) || at >= 0 && *checks[at].Failure != verdict ||
		!strings.HasSuffix(verdict.Message(), verdict.Fix) {
		panic(fmt.Sprintf("the verdict %+v is explained as %+v", verdict, checks))
	}
	return verdict
}

// beat gives worker-1's host a Node with a Lease that was written ago.
func (s *scene) beat(node string, ago time.Duration) {
	s.Node(node, s.vm.UUID, ip)
	s.evidence.Heartbeats[node] = now.Add(-ago)
}

func (s *scene) allowAll() {
	s.policy.AllowAddresses = []netip.Prefix{netip.MustParsePrefix("0.0.0.0/0")}
}

// frozen makes the server one whose Lease times stand still. The CSR's revision is 100.
func (s *scene) frozen(revision uint64) {
	s.beat("worker-1", time.Hour)
	s.csr.Revision, s.evidence.FrozenTimes, s.evidence.Revisions = 100, true, map[string]uint64{"worker-1": revision}
}

// egress assigns an address to nodes, and makes worker-1 ask for it.
func (s *scene) egress(ip string, nodes ...string) {
	for _, node := range nodes {
		s.Cluster.Egress = append(s.Cluster.Egress, inventory.EgressIP{Addr: netip.MustParseAddr(ip), Node: node})
	}
	s.ask("worker-1", ip)
}

func (s *scene) reservationsDown() {
	s.More = []inventory.Records{{Kind: inventory.ReservationFile, Err: errors.New("gone")}}
}

func (s *scene) sourceDown() {
	s.More = []inventory.Records{{Source: "far", Err: errors.New("down")}}
}

type judgeCase struct {
	want    Reason
	message string
	change  func(s *scene)
}

func runCases(t *testing.T, kind Kind, cases map[string]judgeCase) {
	t.Helper()
	for name, c := range cases {
		t.Run(string(kind)+"/"+name, func(t *testing.T) {
			s := newScene(kind)
			c.change(s)
			got := s.judge()
			if got.Reason != c.want || got.Approves() != (c.want == Approved) || !strings.Contains(got.Message(), c.message) {
				t.Errorf("got %+v, want %s with %q", got, c.want, c.message)
			}
		})
	}
}

func TestEitherKind(t *testing.T) {
	cases := map[string]judgeCase{
		"as it is": {Approved, "domain vm1 is running and has the name worker-1 from its reservation",
			func(*scene) {}},
		"key encipherment": {Approved, "", func(s *scene) { s.csr.Usages = append(s.csr.Usages, "key encipherment") }},
		"says it is no CA": {Approved, "", func(s *scene) { s.extend(asn1.ObjectIdentifier{2, 5, 29, 19}, struct{}{}) }},

		"not PEM":  {Malformed, "no PEM", func(s *scene) { s.csr.PEM = []byte("hello") }},
		"not DER":  {Malformed, "cannot be parsed", func(s *scene) { s.csr.PEM = encode([]byte("hello")) }},
		"tampered": {Malformed, "signature", func(s *scene) { der := s.der(); der[len(der)-9]++; s.csr.PEM = encode(der) }},
		"a user":   {Malformed, "common name", func(s *scene) { s.x509.Subject.CommonName = "admin" }},
		"no name":  {Malformed, "lower-case DNS name", func(s *scene) { s.x509.Subject.CommonName = "system:node:" }},
		"capitals": {Malformed, "lower-case DNS name", func(s *scene) {
			s.x509.Subject.CommonName = "system:node:Worker-1"
		}},
		"a dot":     {Malformed, "lower-case DNS name", func(s *scene) { s.x509.Subject.CommonName += "." }},
		"an escape": {Malformed, `"\x1b[2J"`, func(s *scene) { s.x509.Subject.CommonName = "system:node:\x1b[2J" }},
		"a second group": {Malformed, "organisation", func(s *scene) {
			s.x509.Subject.Organization = []string{"system:nodes", "system:masters"}
		}},
		"more subject":  {Malformed, "subject", func(s *scene) { s.x509.Subject.OrganizationalUnit = []string{"x"} }},
		"a usage short": {Malformed, "usages", func(s *scene) { s.csr.Usages = s.csr.Usages[1:] }},
		"a usage more":  {Malformed, "usages", func(s *scene) { s.csr.Usages = append(s.csr.Usages, "cert sign") }},
		"a CA": {Malformed, "authority", func(s *scene) {
			s.extend(asn1.ObjectIdentifier{2, 5, 29, 19}, struct{ CA bool }{true})
		}},
		"a CA's usage": {Malformed, "authority", func(s *scene) {
			s.extend(asn1.ObjectIdentifier{2, 5, 29, 15}, asn1.BitString{Bytes: []byte{0x04}, BitLength: 6})
		}},
		"an email": {Malformed, "alternative name", func(s *scene) { s.x509.EmailAddresses = []string{"a@home.test"} }},
		"a URI": {Malformed, "alternative name", func(s *scene) {
			s.x509.URIs = []*url.URL{{Scheme: "spiffe", Host: "x"}}
		}},
		"a SAN of an unknown kind": {Malformed, "alternative name", func(s *scene) {
			s.extend(asn1.ObjectIdentifier{2, 5, 29, 17}, []asn1.RawValue{
				{Class: asn1.ClassContextSpecific, Tag: 2, Bytes: []byte("worker-1")},
				{Class: asn1.ClassContextSpecific, Tag: 8, Bytes: []byte{42}},
			})
		}},

		"an administrator": {WrongRequester, "admin", func(s *scene) { s.csr.Username = "admin" }},
		"another node":     {WrongRequester, "delete the CSR", func(s *scene) { s.csr.Username = "system:node:worker-10" }},

		"libvirt is away": {StaleEvidence, "does not answer",
			func(s *scene) { s.Records.Err = errors.New("down") }},
		"leases unreadable": {StaleEvidence, "cut off", func(s *scene) {
			s.Network(home).LeasesErr = errors.New("cut off")
		}},
		"Nodes unreadable": {StaleEvidence, "forbidden", func(s *scene) {
			s.evidence.NodesErr = errors.New("forbidden")
		}},
		"another source is away":         {Approved, "", (*scene).sourceDown},
		"and the host may be over there": {StaleEvidence, "far", func(s *scene) { s.sourceDown(); s.vm.Off() }},

		"deleted": {UnknownHost, "it is no domain's", func(s *scene) { s.Records.Domains = s.Records.Domains[1:] }},
		"another cluster": {UnknownHost, "(home); it probably belongs to another cluster, so check the kubeconfig",
			func(s *scene) { s.Options.Networks = []string{other} }},
		"no network": {UnknownHost, "--network NAME", func(s *scene) { s.Cluster.APIAddrs = nil }},
		"left out": {UnknownHost, "--only leaves it out; if it belongs to this cluster, add --only vm1",
			func(s *scene) { s.Options.Only = []string{"vm10"} }},
		"a namesake":      {AmbiguousName, "--only", func(s *scene) { s.VM("worker-1", home) }},
		"one that is off": {Approved, "vm1", func(s *scene) { s.VM("worker-1", home).Off() }},
		"off":             {HostOff, "virsh start vm1", func(s *scene) { s.vm.Off() }},
		"off, and a guest takes the name": {HostOff, "vm1", func(s *scene) {
			s.vm.Off()
			s.VM("thief", home).Lease("worker-1", "192.0.2.66")
		}},
		"a name to quote": {HostOff, `virsh start 'it'\''s $x'`, func(s *scene) { s.vm.Off().Domain().Name = "it's $x" }},

		"its Node is another domain": {IdentityMismatch, "kubectl delete node worker-1", func(s *scene) {
			s.Node("worker-1", s.VM("far", other).UUID)
		}},
		"or one that is paused": {IdentityMismatch, "domain old, which is paused", func(s *scene) {
			old := s.VM("old", home).Off()
			old.Domain().Paused = true
			s.Node("worker-1", old.UUID)
		}},
		"paused": {HostOff, "virsh resume vm1", func(s *scene) { s.vm.Off().Domain().Paused = true }},
		"another cluster's BareMetalHost": {UnknownHost, "belongs to the cluster theirs", func(s *scene) {
			s.Cluster.BareMetalHosts = []inventory.BareMetalHost{{MACs: []string{s.vm.MAC}, OtherCluster: "theirs"}}
		}},
		"named by its address": {Approved, "has the name 192.0.2.10 from its reservation",
			func(s *scene) { s.askAs(ip, ip) }},
		"by another's": {UnknownHost, "--host DOMAIN=NAME,192.0.2.99",
			func(s *scene) { s.askAs("192.0.2.99", "192.0.2.99") }},
		"by one that is only leased, under --require-reservation": {UnknownHost, "", func(s *scene) {
			s.Options.RequireReservation = true
			s.vm.Lease("", "192.0.2.11")
			s.askAs("192.0.2.11", "192.0.2.11")
		}},
		"one of two racks": {Approved, "domain b_", func(s *scene) {
			s.racks()
			s.askAs("n.b.test", "n.b.test", "192.0.2.31")
		}},
		"either rack": {AmbiguousName, "", func(s *scene) { s.racks(); s.askAs("n", "192.0.2.31") }},
		"a source's last answer": {StaleEvidence,
			"by its last answer domain vm1 has the name worker-1, but is not running", func(s *scene) {
				earlier := s.evidence
				s.vm.Off()
				earlier.Inventory = s.Join()
				s.vm.Domain().Running, s.evidence.Earlier = true, &earlier
			}},
	}
	runCases(t, Client, cases)
	runCases(t, Serving, cases)
}

func TestClient(t *testing.T) {
	const deadUUID = "00000000-0000-4000-8000-000000000000"
	guest := func(s *scene) fixture.VM {
		s.ask("guest")
		return s.VM("g_", home).Lease("Guest", "192.0.2.30")
	}
	runCases(t, Client, map[string]judgeCase{
		"full name":      {Approved, "", func(s *scene) { s.ask("worker-1.home.test") }},
		"a lease's name": {Approved, "from its lease", func(s *scene) { guest(s) }},
		"a token": {Approved, "", func(s *scene) {
			s.csr.Username, s.csr.Groups = "system:bootstrap:abcdef", []string{"system:bootstrappers"}
		}},
		"--bootstrapper": {Approved, "", func(s *scene) {
			s.csr.Username, s.policy.Bootstrappers = "me", []string{"me"}
		}},
		"only a token's name": {WrongRequester, "--bootstrapper system:bootstrap:x",
			func(s *scene) { s.csr.Username = "system:bootstrap:x" }},
		"a SAN": {Malformed, "alternative name", func(s *scene) { s.ask("worker-1", "worker-1") }},

		"a prefix":           {UnknownHost, "--host DOMAIN=worker", func(s *scene) { s.ask("worker") }},
		"another DNS domain": {UnknownHost, "--dns-domain other.test", func(s *scene) { s.ask("worker-1.other.test") }},
		"a DNS domain under apps": {UnknownHost, "a name of its own",
			func(s *scene) { s.ask("worker-1.apps.test") }},
		"an expired lease": {UnknownHost, "", func(s *scene) {
			s.ask("g")
			s.VM("g_", home).LeaseFor("g", "192.0.2.30", -time.Second)
		}},
		"a silent Node's name, with no lease left": {Approved, "from its Node; its node has gone silent", func(s *scene) {
			s.Node("real", s.VM("g_", home).UUID, "192.0.2.30")
			s.ask("real")
		}},
		"a live Node's": {Superseded, "", func(s *scene) { s.live("real", s.VM("g_", home).UUID); s.ask("real") }},
		"a physical machine's": {UnknownHost, "serving CSRs alone", func(s *scene) {
			s.Cluster.BareMetalHosts = []inventory.BareMetalHost{
				{MACs: []string{"52:54:00:00:00:99"}, State: inventory.Running, Node: "real"},
			}
			s.Node("real", "")
			s.ask("real")
		}},
		"its Node was one that is off": {Approved, "", func(s *scene) {
			s.Node("worker-1", s.VM("old", home).Off().UUID)
		}},
		"alive at its address": {Superseded,
			"may be domain vm1: both have the address " + ip, func(s *scene) { s.live("first", "", ip) }},
		"which is no matter if that Node is another host": {Approved, "", func(s *scene) {
			s.live("first", s.VM("x_", home).UUID, ip)
		}},
		"alive by its Machine": {Superseded, "may be domain vm1: the host's Machine is linked to it", func(s *scene) {
			s.Cluster.Machines = []inventory.Machine{{Domain: "vm1", Node: "linked"}}
			s.live("linked", "")
		}},
		"a Lease that lives longer": {NodeAlive, "less than 2m0s ago", func(s *scene) {
			s.beat("worker-1", 90*time.Second)
			s.evidence.Durations = map[string]time.Duration{"worker-1": 2 * time.Minute}
		}},
		"or shorter": {NodeAlive, "less than 40s ago", func(s *scene) {
			s.csr.Created = now.Add(-20 * time.Second)
			s.beat("worker-1", 30*time.Second)
			s.evidence.Durations = map[string]time.Duration{"worker-1": time.Second}
		}},
		"two guests": {AmbiguousName, "--host DOMAIN=guest", func(s *scene) {
			guest(s)
			s.VM("h_", home).Lease("guest", "192.0.2.31")
		}},
		"a guest, with a source away": {StaleEvidence, "far", func(s *scene) { guest(s); s.sourceDown() }},
		"Leases unreadable": {StaleEvidence, "forbidden", func(s *scene) {
			s.evidence.HeartbeatsErr = errors.New("forbidden")
		}},
		"no clock": {StaleEvidence, "time", func(s *scene) { s.evidence.Now = time.Time{} }},

		"a heartbeat after it":           {Superseded, "", func(s *scene) { s.beat("worker-1", 59*time.Second) }},
		"an old server's later revision": {Superseded, "", func(s *scene) { s.frozen(101) }},
		"its earlier revision":           {Approved, "", func(s *scene) { s.frozen(99) }},
		"a heartbeat before it, by a server whose clock is ahead": {Approved, "", func(s *scene) {
			s.beat("worker-1", 52*time.Second)
			s.csr.Revision, s.evidence.Revisions = 100, map[string]uint64{"worker-1": 99}
		}},
		"one after it, by a server whose clock is behind": {Superseded, "", func(s *scene) {
			s.beat("worker-1", 68*time.Second)
			s.csr.Revision, s.evidence.Revisions = 100, map[string]uint64{"worker-1": 101}
		}},
		"a heartbeat with it": {Approved, "gone silent", func(s *scene) { s.beat("worker-1", time.Minute) }},
		"parked for a day": {Superseded, "", func(s *scene) {
			s.csr.Created = now.Add(-23 * time.Hour)
			s.beat("worker-1", time.Hour)
		}},
		"silent for 39 s": {NodeAlive, "heartbeat", func(s *scene) {
			s.csr.Created = now.Add(-20 * time.Second)
			s.beat("worker-1", 39*time.Second)
		}},
		"silent for 40 s": {Approved, "", func(s *scene) {
			s.csr.Created = now.Add(-20 * time.Second)
			s.beat("worker-1", 40*time.Second)
		}},
		"filed 14 s ago": {NodeAlive, "15s", func(s *scene) {
			s.csr.Created = now.Add(-14 * time.Second)
			s.beat("worker-1", time.Hour)
		}},
		"filed 15 s ago": {Approved, "", func(s *scene) {
			s.csr.Created = now.Add(-15 * time.Second)
			s.beat("worker-1", time.Hour)
		}},
		"just filed, no Node": {Approved, "no node yet", func(s *scene) { s.csr.Created = now }},
		"just after an outage": {NodeAlive, "outage", func(s *scene) {
			s.watched--
			s.beat("worker-1", time.Hour)
		}},
		"which a new node need not wait out": {Approved, "", func(s *scene) { s.watched = 0 }},
		"alive by its full name": {Superseded, "worker-1.home.test",
			func(s *scene) { s.beat("worker-1.home.test", 0) }},
		"alive by another name": {Superseded, "node worker-1", func(s *scene) {
			s.Node("worker-1", "")
			s.evidence.Heartbeats["worker-1"] = now
			s.ask("vm1")
		}},
		"alive by its UUID":    {Superseded, "node renamed", func(s *scene) { s.beat("renamed", 0) }},
		"a Lease but no Node":  {Superseded, "", func(s *scene) { s.evidence.Heartbeats["vm1"] = now }},
		"a Node but no Lease":  {Superseded, "", func(s *scene) { s.Node("worker-1", ""); s.Cluster.Nodes[0].Created = now }},
		"a neighbour is alive": {Approved, "", func(s *scene) { s.live("worker-10", "", "192.0.2.20") }},
		"the image's name is another's Node": {Approved, "", func(s *scene) {
			s.Node("ubuntu", s.VM("first_", home).UUID)
			s.evidence.Heartbeats["ubuntu"] = now
			s.VM("second", home).Lease("ubuntu", "192.0.2.30")
			s.ask("second")
		}},

		"reinstalled on a new domain": {Approved, "", func(s *scene) { s.Node("worker-1", deadUUID) }},
		"a guest comes back":          {Approved, "", func(s *scene) { s.Node("guest", guest(s).UUID) }},
		"a guest takes a dead name": {IdentityMismatch, "chose the name", func(s *scene) {
			guest(s)
			s.Node("guest", deadUUID, "192.0.2.30")
		}},
		"with no watch to wait out": {IdentityMismatch, "chose the name", func(s *scene) {
			guest(s)
			s.watched = 0
			s.Node("guest", s.VM("x_", home).Off().UUID)
		}},
		"or its short form": {IdentityMismatch, "chose the name", func(s *scene) {
			guest(s)
			s.Node("guest.home.test", deadUUID)
		}},
		"or that of one that is off": {IdentityMismatch, "chose the name", func(s *scene) {
			guest(s)
			s.Node("guest", s.VM("x_", home).Off().UUID)
		}},
		"or a live name": {Superseded, "", func(s *scene) {
			guest(s)
			s.Node("guest", s.VM("x_", home).UUID)
			s.evidence.Heartbeats["guest"] = now
		}},
		"s390x, its address": {Approved, "", func(s *scene) {
			guest(s)
			s.Node("guest", strings.Repeat("a", 32), "192.0.2.30")
		}},
		"s390x, another address": {IdentityMismatch, "", func(s *scene) {
			guest(s)
			s.Node("guest", strings.Repeat("a", 32), "192.0.2.31")
		}},
	})
}

func TestServing(t *testing.T) {
	runCases(t, Serving, map[string]judgeCase{
		"only an IP": {Approved, "192.0.2.10 is from its lease", func(s *scene) { s.ask("worker-1", ip) }},
		"all its names": {Approved, "", func(s *scene) {
			s.ask("worker-1.home.test", "Worker-1", "worker-1.home.test", "vm1")
		}},
		"a replaced lease": {Approved, "", func(s *scene) {
			s.vm.LeaseFor("", "192.0.2.11", time.Minute)
			s.ask("worker-1", "192.0.2.11")
		}},
		"a live node":    {Approved, "", func(s *scene) { s.beat("worker-1", 0) }},
		"without Leases": {Approved, "", func(s *scene) { s.evidence.HeartbeatsErr = errors.New("forbidden") }},
		"a Node's name": {Approved, "from its Node", func(s *scene) {
			s.Node("real", s.VM("g_", home).Lease("ubuntu", "192.0.2.30").UUID, "192.0.2.30")
			s.ask("real", "real", "real.home.test", "192.0.2.30")
		}},
		"a Node's name, and none of the host's addresses": {UnknownHost, "--host g_=real,192.0.2.31", func(s *scene) {
			s.Node("real", s.VM("g_", home).Lease("ubuntu", "192.0.2.30").UUID, "192.0.2.31")
			s.ask("real", "192.0.2.31")
		}},
		"its Node is a domain that is off": {IdentityMismatch, "domain old, which is off", func(s *scene) {
			s.Node("worker-1", s.VM("old", home).Off().UUID)
		}},
		"a live Node's address": {ForeignAddress, "reported by Node metal", func(s *scene) {
			s.live("metal", "", "192.0.2.11")
			s.vm.Lease("", "192.0.2.11")
			s.ask("worker-1", "192.0.2.11")
		}},
		"along with its name": {ForeignAddress, "still in use by Node metal", func(s *scene) {
			s.live("metal", "", "192.0.2.30")
			s.VM("thief", home).Lease("metal", "192.0.2.30")
			s.ask("thief", "192.0.2.30")
		}},
		"a silent one's": {ForeignAddress, "kubectl delete node metal", func(s *scene) {
			s.Node("metal", "", "192.0.2.11")
			s.vm.Lease("", "192.0.2.11")
			s.ask("worker-1", "192.0.2.11")
		}},
		"a live Node that reports its reserved address": {Approved, "", func(s *scene) { s.live("liar", "", ip) }},
		"a leased address while the kernel fails": {StaleEvidence, "no buffer", func(s *scene) {
			s.vm.Lease("", "192.0.2.11")
			s.Probes().Kernel.Err = errors.New("no buffer")
			s.ask("worker-1", "192.0.2.11")
		}},
		"a leased address while only the kernel's links are unknown": {Approved, "", func(s *scene) {
			s.vm.Lease("", "192.0.2.11")
			s.Probes().AsksDNS, s.Probes().Kernel = false, inventory.Kernel{Err: errors.New("no links"), KnowsOwn: true}
			s.ask("worker-1", "192.0.2.11")
		}},
		"a reserved address while the kernel fails": {Approved, "", func(s *scene) {
			s.Probes().Kernel.Err = errors.New("no buffer")
		}},
		"a leased address under a unit that forbids netlink": {Approved, "", func(s *scene) {
			s.vm.Lease("", "192.0.2.11")
			s.Probes().AsksDNS, s.Probes().Kernel.Err = false, inventory.Problem{Found: "nodevouch may not use netlink"}
			s.ask("worker-1", "192.0.2.11")
		}},
		"no SAN":       {Malformed, "needs a DNS name", func(s *scene) { s.ask("worker-1") }},
		"not in group": {WrongRequester, "system:nodes", func(s *scene) { s.csr.Groups = nil }},
		"a Node that says it is worker-1's host": {UnknownHost, "its reservation names it worker-1", func(s *scene) {
			s.beat("worker-1", 0)
			s.beat("liar", 0)
			s.ask("liar", "worker-1", ip)
		}},

		"worker-10": {ForeignName, "domain vm10 goes by it", func(s *scene) {
			s.ask("worker-1", "worker-1", "worker-10")
		}},
		"a subdomain": {ForeignName, "--dns-domain evil.test", func(s *scene) {
			s.ask("worker-1", "worker-1.evil.test")
		}},
		"a wildcard": {ForeignName, "correct the host name", func(s *scene) { s.ask("worker-1", "*.home.test") }},
		"an alias":   {ForeignName, "--host vm1=alias", func(s *scene) { s.ask("worker-1", "alias") }},
		"an alias of a host that only its Node names": {ForeignName, "vm1=worker-1; and then add --host vm1=alias",
			func(s *scene) {
				s.Network(home).Reservations[0].Name, s.Network(home).Leases[0].Name = "", ""
				s.live("worker-1", s.vm.UUID, ip)
				s.ask("worker-1", "alias")
			}},
		"which passes with both": {Approved, "", func(s *scene) {
			s.Network(home).Reservations[0].Name, s.Network(home).Leases[0].Name = "", ""
			s.live("worker-1", s.vm.UUID, ip)
			s.State("vm1=worker-1", "vm1=alias")
			s.ask("worker-1", "alias")
		}},
		"its lease's name": {ForeignName, "second", func(s *scene) {
			s.VM("g", home).Lease("second", "192.0.2.30")
			s.ask("g", "second")
		}},
		"a very long name": {ForeignName, "...; correct", func(s *scene) { s.ask("worker-1", strings.Repeat("x", 5000)) }},
		"api on its address": {ForeignName, "api.home.test", func(s *scene) {
			s.DNS("api.home.test", ip)
			s.ask("worker-1", "api.home.test")
		}},

		"an unknown address": {ForeignAddress, "--host vm1=worker-1,192.0.2.99",
			func(s *scene) { s.ask("worker-1", ip, "192.0.2.99") }},
		"the API server's, by DHCP": {ForeignAddress,
			"API server's; if that name points straight at this node, reserve the address", func(s *scene) {
				s.vm.Lease("", "192.0.2.5")
				s.ask("worker-1", "192.0.2.5")
			}},
		"its own, by an opaque DUID": {ForeignAddress, "--host 52:54:00:00:00:0a=w,2001:db8::a", func(s *scene) {
			s.Records = inventory.Records{Kind: inventory.Absent}
			addrs := fixture.Addrs(ip, "2001:db8::a")
			s.LeaseFile(inventory.Lease{MAC: "52:54:00:00:00:0a", Name: "w", Addr: addrs[0]},
				inventory.Lease{DUID: "00:02:01", Name: "w", Addr: addrs[1]})
			s.ask("w", ip, "2001:db8::a")
		}},
		"reserved, with reservations unread": {Approved, "", (*scene).reservationsDown},
		"leased, with reservations unread": {StaleEvidence, "gone", func(s *scene) {
			s.reservationsDown()
			s.vm.Lease("", "2001:db8::a")
			s.ask("worker-1", "2001:db8::a")
		}},
		"its egress IP": {Approved, "192.0.2.99 is from its node's egress IPs", func(s *scene) {
			s.egress("192.0.2.99", "", "worker-1")
		}},
		"that its last holder reports": {Approved, "", func(s *scene) {
			s.egress("192.0.2.99", "worker-1")
			s.Node("worker-10", "", "192.0.2.20", "192.0.2.99")
		}},
		"a Node's own address": {ForeignAddress, "address of Node n", func(s *scene) {
			s.egress("192.0.2.99", "worker-1")
			s.Node("n", "", "192.0.2.99")
		}},
		"stated for it too": {Approved, "", func(s *scene) {
			s.State("vm1=worker-1,192.0.2.99")
			s.egress("192.0.2.99", "worker-1")
		}},
		"unassigned, and reserved for it": {Approved, "", func(s *scene) { s.egress(ip, "") }},
		"another's egress IP": {ForeignAddress, "egress IP of node worker-10", func(s *scene) {
			s.allowAll()
			s.egress("192.0.2.99", "worker-10")
		}},
		"even if leased": {ForeignAddress, "egress IP of node worker-10", func(s *scene) {
			s.vm.Lease("", "192.0.2.99")
			s.egress("192.0.2.99", "worker-10")
		}},
		"an unassigned one": {ForeignAddress, "no node holds", func(s *scene) {
			s.allowAll()
			s.egress("192.0.2.99", "")
		}},
		"one that two hold": {ForeignAddress, "and of node", func(s *scene) {
			s.egress("192.0.2.99", "worker-1", "worker-10")
		}},
		"one that is a host's": {ForeignAddress, "also reserved for domain vm10",
			func(s *scene) { s.egress("192.0.2.20", "worker-1") }},
		"egress IPs unreadable": {StaleEvidence, "forbidden", func(s *scene) {
			s.Cluster.FloatingErr = errors.New("forbidden")
			s.vm.Lease("", "192.0.2.99")
			s.ask("worker-1", "192.0.2.99")
		}},
		"and not needed": {Approved, "", func(s *scene) { s.Cluster.FloatingErr = errors.New("forbidden") }},
		"a VIP": {ForeignAddress, "virtual IP", func(s *scene) {
			s.allowAll()
			s.Cluster.VIPs = fixture.Addrs("192.0.2.4")
			s.ask("worker-1", "192.0.2.4")
		}},
		"an expired one": {ForeignAddress, "", func(s *scene) {
			s.vm.LeaseFor("", "192.0.2.11", 0)
			s.ask("worker-1", "192.0.2.11")
		}},
		"a taken one": {ForeignAddress, "reserved for domain vm10", func(s *scene) {
			s.vm.Lease("", "192.0.2.20")
			s.ask("worker-1", "192.0.2.20")
		}},
		"in a range": {Approved, "--allow-address", func(s *scene) {
			s.allowAll()
			s.Node("worker-1", "", "192.0.2.99")
			s.ask("worker-1", "192.0.2.99")
		}},
		"range, other family": {ForeignAddress, "", func(s *scene) { s.allowAll(); s.ask("worker-1", "2001:db8::99") }},
		"range, gateway": {ForeignAddress, "gateway", func(s *scene) {
			s.allowAll()
			s.ask("worker-1", "198.51.100.1")
		}},
		"range, API server": {ForeignAddress, "API server", func(s *scene) { s.allowAll(); s.ask("worker-1", "192.0.2.5") }},
		"range, a host":     {ForeignAddress, "vm10", func(s *scene) { s.allowAll(); s.ask("worker-1", "192.0.2.20") }},
		"range, a Node": {ForeignAddress, "Node n", func(s *scene) {
			s.allowAll()
			s.Node("n", "", "192.0.2.99")
			s.ask("worker-1", "192.0.2.99")
		}},
		"range, a VIP": {ForeignAddress, "x.apps", func(s *scene) {
			s.allowAll()
			s.DNS("x.apps.test", "192.0.2.4")
			s.ask("worker-1", "192.0.2.4")
		}},
		"range, source away": {StaleEvidence, "far", func(s *scene) {
			s.allowAll()
			s.sourceDown()
			s.ask("worker-1", "192.0.2.99")
		}},
	})
}

func TestNotOursToJudge(t *testing.T) {
	for name, change := range map[string]func(s *scene){
		"OVN's signer":   func(s *scene) { s.csr.Signer = "kubernetes.io/kube-apiserver-client" },
		"another signer": func(s *scene) { s.csr.Signer = "example.test/x" },
		"a renewal":      func(s *scene) { s.csr.Username = "system:node:worker-1" },
	} {
		s := newScene(Client)
		change(s)
		if _, ours := s.parse(); ours || s.judge().Approves() {
			t.Errorf("%s was taken up", name)
		}
	}
}

func TestZeroValuesNeverApprove(t *testing.T) {
	request, _ := newScene(Serving).parse()
	if got := Judge(request, Evidence{}, Policy{}); got.Reason != StaleEvidence {
		t.Errorf("with no evidence: %+v", got)
	}
	if got := Judge(Request{}, Evidence{}, Policy{}); got.Reason != Malformed {
		t.Errorf("with no request: %+v", got)
	}
	if (Verdict{}).Approves() {
		t.Error("the zero verdict approves")
	}
}
