package proof

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net/netip"
	"strings"
	"testing"
	"time"

	"github.com/samber/lo"

	"github.com/nodevouch/nodevouch/hypervisor/inventory"
	"github.com/nodevouch/nodevouch/test/fixture"
)

const home, away = "192.0.2.10", "192.0.2.11"

var ca = fixture.NewCA("cluster")

// scene is a genuine node, worker, beside another guest that has no Node.
type scene struct {
	*fixture.Lab
	guest, other fixture.VM
	node         *inventory.Node
	port         int
	// at has what each address shows. Every other port is closed.
	at    map[string]*inventory.Handshake
	trust Trust
}

func newScene() *scene {
	s := &scene{Lab: fixture.New(), at: map[string]*inventory.Handshake{}, trust: Trust{ca.Pool(), time.Now()}}
	s.guest = s.VM("vm_worker", fixture.Home).Reserve("worker", home)
	s.other = s.VM("vm_other", fixture.Home).Lease("", away)
	s.LiveNode("worker", s.guest.UUID, home)
	s.node = &s.Cluster.Nodes[0]
	s.at[home] = &inventory.Handshake{Wire: *s.guest.Answers(home)}
	s.at[away] = &inventory.Handshake{Wire: *s.other.Answers(away), Err: errors.New("the port is closed")}
	s.shows(home, ca.Issue("worker"))
	return s
}

func (s *scene) shows(ip string, cert tls.Certificate) {
	s.at[ip].Err, s.at[ip].Chain = nil, nil
	for _, der := range cert.Certificate {
		s.at[ip].Chain = append(s.at[ip].Chain, lo.Must(x509.ParseCertificate(der)))
	}
}

// stolenByOther has the other guest register the Node with its own UUID, and serve with its key.
func (s *scene) stolenByOther() {
	s.node.UUID, s.node.Addrs = s.other.UUID, fixture.Addrs(away)
	s.at[home].Chain, s.at[home].Err = nil, s.at[away].Err
	s.shows(away, ca.Issue("worker"))
}

func (s *scene) namedByLease() {
	s.Network(fixture.Home).Reservations = nil
	s.guest.Lease("worker", home)
}

func (s *scene) plan() Plan { return NewPlan(s.Join(), *s.node, s.port) }

func (s *scene) decide() Result {
	plan := s.plan()
	return plan.Decide(s.trust, lo.Map(plan.Targets, func(target netip.AddrPort, _ int) inventory.Handshake {
		seen := lo.FromPtrOr(s.at[target.Addr().String()], inventory.Handshake{Err: errors.New("the port is silent")})
		seen.Target = target
		return seen
	}))
}

func TestDecide(t *testing.T) {
	edited := func(edit func(*x509.Certificate)) func(*scene) {
		return func(s *scene) { s.shows(home, ca.Issue("worker", edit)) }
	}
	anothers := func(s *scene) { s.shows(home, ca.Issue("master")) }
	stranger := func(s *scene) { s.at[home].Wire.MAC, s.at[home].Wire.Ports = "02:00:00:00:00:01", []string{"eth9"} }
	keyless := func(s *scene) { s.at[home].Err = errors.New("bad signature") }
	remote := func(s *scene) { s.Records.Local = false }
	otherUUID := func(s *scene) { s.node.UUID, s.node.Addrs = "00000000-0000-4000-8000-0000000000ff", nil }
	byDNS := func(s *scene) {
		s.Network(fixture.Home).Reservations = nil
		s.guest.Lease("", home)
		s.Resolves("worker.home.test", home)
	}
	stolen, byLease := (*scene).stolenByOther, (*scene).namedByLease
	for name, c := range map[string]struct {
		changes []func(*scene)
		want    Status
		says    string
	}{
		"genuine":        {nil, Proven, "from domain vm_worker, on its own port tap-vm_worker of br0"},
		"named by lease": {do(byLease), Proven, "vm_worker"},
		"with no UUID":   {do(func(s *scene) { s.node.UUID = "0123abcd" }), Proven, "vm_worker"},
		"silent at a second address": {
			do(func(s *scene) { s.guest.Reserve("worker", "2001:db8::10") }), Proven, home},

		"keyless":            {do(keyless), Unproven, "not that it has the key"},
		"another's, keyless": {do(anothers, keyless), Unproven, "not that it has the key"},
		"expired":            {do(edited(fixture.Expired)), Unproven, "expired at"},
		"expired by the cluster's clock": {
			do(func(s *scene) { s.trust.Now = s.trust.Now.AddDate(0, 0, 2) }), Unproven, "expired at"},
		"not yet valid": {do(func(s *scene) { s.trust.Now = s.trust.Now.AddDate(0, 0, -2) }), Unproven, "not valid before"},
		"for a client":  {do(edited(fixture.ForClient)), Unproven, "not for serving"},
		"for any use":   {do(edited(func(c *x509.Certificate) { c.ExtKeyUsage = nil })), Unproven, "not for serving"},
		"in no group":   {do(edited(func(c *x509.Certificate) { c.Subject.Organization = nil })), Unproven, "no node"},
		"self-signed":   {do(func(s *scene) { s.shows(home, fixture.SelfSigned("worker")) }), Unproven, "serverTLSBootstrap"},
		"from another CA of the same name": {
			do(func(s *scene) { s.shows(home, fixture.NewCA("cluster").Issue("worker")) }), Unproven, "no valid CA"},
		"signed with a node's key": {do(func(s *scene) {
			signer := ca.Issue("master")
			forged := fixture.CA(signer).Issue("worker")
			forged.Certificate = append(forged.Certificate, signer.Certificate...)
			s.shows(home, forged)
		}), Unproven, "no valid CA"},

		"another's":                  {do(anothers), Contradicted, "another node, master"},
		"another's, from a stranger": {do(anothers, stranger), Unproven, "another node, master"},
		"from a stranger":            {do(stranger), Contradicted, "no running domain's MAC"},
		"from another domain":        {do(func(s *scene) { s.at[home].Wire = s.at[away].Wire }), Contradicted, "vm_other"},
		"with its MAC, from another port": {
			do(func(s *scene) { s.at[home].Wire.Ports = []string{"eth9"} }), Contradicted, "not from its port"},
		"with a MAC of its own making, from its port": {
			do(func(s *scene) { s.at[home].Wire.MAC = "02:00:00:00:00:01" }), Proven, "on its own port"},
		"with its first MAC, from its second port": {do(func(s *scene) {
			second := inventory.NIC{MAC: "52:54:00:00:ff:02", Network: fixture.Home, Port: "tap-second"}
			s.guest.Domain().NICs = append(s.guest.Domain().NICs, second)
			s.at[home].Wire.Ports = []string{second.Port}
		}), Proven, "on its own port tap-second"},
		"with another domain's MAC, from its port": {
			do(func(s *scene) { s.at[home].Wire.MAC = s.other.MAC }), Unproven, "the MAC of domain vm_other"},
		"on an unsteady wire": {do(func(s *scene) { s.at[home].WireErr = errors.New("it moved") }), Unproven, "it moved"},
		"from a stranger at a second address": {do(func(s *scene) {
			s.guest.Reserve("worker", "2001:db8::10")
			s.at["2001:db8::10"] = new(*s.at[home])
		}, stranger), Contradicted, "no running domain's MAC"},
		"remote":            {do(remote), Unproven, "another hypervisor"},
		"remote, another's": {do(remote, anothers), Unproven, "another node, master"},
		"off":               {do(func(s *scene) { s.guest.Off() }), Unproven, "not running"},

		"with an unknown UUID":                  {do(otherUUID), Unproven, "do not show it to be that host"},
		"with an unknown UUID, from a stranger": {do(otherUUID, stranger), Contradicted, "eth9"},
		"a lease's name, another's key":         {do(byLease, otherUUID, anothers), Unproven, "another node"},
		"stolen by a guest":                     {do(stolen), Contradicted, "from domain vm_other"},
		"stolen from a lease":                   {do(byLease, stolen), Unproven, "vm_worker has the name worker"},
		"stolen from a lease, with a lease": {do(byLease, stolen, func(s *scene) {
			s.other.LeaseFor("worker", away, 2*time.Hour)
		}), Unproven, "vm_worker has the name worker"},
		"stolen from DNS": {do(byDNS, stolen), Unproven, "vm_worker has the name worker"},
		"stolen from DNS, which has it for no known host": {do(stolen, func(s *scene) {
			s.Network(fixture.Home).Reservations = nil
			s.Resolves("worker.home.test", "192.0.2.77")
		}), Unproven, "DNS has that name for 192.0.2.77"},
		"named in DNS":          {do(byDNS), Proven, "vm_worker"},
		"named like a template": {do(stolen, func(s *scene) { s.guest.Off() }), Unproven, "vm_worker has the name"},
		"a second Node on the guest": {do(func(s *scene) {
			s.LiveNode("extra", s.guest.UUID, home)
			s.node = &s.Cluster.Nodes[1]
		}), Contradicted, "another node, worker"},
	} {
		t.Run(name, func(t *testing.T) {
			s := newScene()
			for _, change := range c.changes {
				change(s)
			}
			got := s.decide()
			if got.Status != c.want || !strings.Contains(got.Message, c.says) || (got.Fix != "") != (c.want == Contradicted) {
				t.Errorf("got %+v, want %s with %q", got, c.want, c.says)
			}
		})
	}
}

func do(changes ...func(*scene)) []func(*scene) { return changes }

func TestANodeCannotChooseTheTargets(t *testing.T) {
	const usual = "[192.0.2.10:10250]"
	for port, want := range map[int]string{
		0: usual, 10250: usual, 22: usual, 443: usual, 30080: usual, -1: usual, 65536 + 2000: usual,
		11250: "[192.0.2.10:11250 192.0.2.10:10250]",
	} {
		s := newScene()
		s.port, s.node.Addrs = port, fixture.Addrs("127.0.0.1", "192.0.2.1", "198.51.100.7", away)
		if got := fmt.Sprint(s.plan().Targets); got != want {
			t.Errorf("with port %d: got %s, want %s", port, got, want)
		}
	}
	posing := newScene()
	posing.LiveNode("poser", posing.guest.UUID, home)
	posing.node, posing.port = &posing.Cluster.Nodes[1], 2379
	if got := fmt.Sprint(posing.plan().Targets); got != usual {
		t.Errorf("on another node's host: got %s, want %s", got, usual)
	}
	s := newScene()
	elsewhere := s.VM("elsewhere", fixture.Other).Lease("", "198.51.100.7")
	s.node.Name, s.node.UUID, s.node.Addrs = "elsewhere", elsewhere.UUID, fixture.Addrs("198.51.100.7")
	if plan := s.plan(); len(plan.Targets) > 0 || !strings.Contains(plan.Problem, "no host") {
		t.Errorf("another lab's domain: got %v and %q", plan.Targets, plan.Problem)
	}
}
