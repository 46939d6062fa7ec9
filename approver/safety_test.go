package approver_test

import (
	"errors"
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	. "github.com/nodevouch/nodevouch/approver"
	"github.com/nodevouch/nodevouch/hypervisor/inventory"
	"github.com/nodevouch/nodevouch/test/fixture"
)

// These properties reason from machines as they really are, each with the kubelet
// that runs on it. The daemon sees only what DHCP and the cluster say of them.

// usbMAC is on the BMC of every server.
const usbMAC = "02:00:00:00:00:01"

type realMachine struct {
	// label is how a verdict names it.
	label, mac, uuid string
	off, foreign     bool
	// given are its reserved addresses, and leased all that it has leased.
	given, leased []string
	node          *realNode
	vm            fixture.VM
}

type realNode struct {
	name, ip string
	live     bool
	// shown is set if its UUID, its link or its name shows where it runs.
	shown bool
}

type realLab struct {
	*scene
	machines             []*realMachine
	leases, reservations []inventory.Lease
}

func drawLab(t *rapid.T, kind Kind) *realLab {
	l := &realLab{scene: newScene(kind)}
	l.Lab = fixture.New()
	count := rapid.IntRange(2, 4).Draw(t, "machines")
	for i := range count {
		l.machines = append(l.machines, l.drawMachine(t, i))
	}
	// Any guest may then ask DHCP for any name and any address.
	for _, m := range l.machines {
		if sometimes(t, 2, "leases again") {
			victim := rapid.IntRange(0, count).Draw(t, "victim")
			name := rapid.SampledFrom([]string{"", "second", fmt.Sprint("n", victim)}).Draw(t, "name")
			l.lease(m, name, fmt.Sprint("192.0.2.1", victim), 2*time.Hour)
		}
	}
	l.LeaseFile(l.leases...)
	var reservations []inventory.Reservation
	for _, r := range l.reservations {
		reservations = append(reservations, inventory.Reservation{MAC: r.MAC, Name: r.Name, Addr: r.Addr})
	}
	l.ReservationFile(reservations...)
	return l
}

func (l *realLab) lease(m *realMachine, name, ip string, life time.Duration) {
	m.leased = append(m.leased, ip)
	l.leases = append(l.leases, inventory.Lease{
		MAC: m.mac, Name: name, Addr: netip.MustParseAddr(ip), Expiry: now.Add(life),
	})
}

func (l *realLab) drawMachine(t *rapid.T, i int) *realMachine {
	name, ip := fmt.Sprint("n", i), fmt.Sprint("192.0.2.1", i)
	m := &realMachine{mac: fmt.Sprintf("52:54:00:00:01:%02x", i), off: sometimes(t, 6, "off")}
	hardware := inventory.BareMetalHost{MACs: []string{m.mac, usbMAC}, State: inventory.Running}
	isDomain := sometimes(t, 2, "domain")
	if isDomain {
		vm := l.VM(fmt.Sprint("vm_", i), home)
		vm.Domain().Running, vm.Domain().Paused = !m.off, m.off
		m.label, m.mac, m.uuid = "domain "+vm.Domain().Name, vm.MAC, vm.UUID
		hardware.MACs, m.vm = []string{m.mac}, vm
	} else {
		m.label = "host " + m.mac
	}
	if m.off {
		hardware.State = inventory.Off
	}
	if m.foreign = sometimes(t, 8, "another cluster's"); m.foreign {
		hardware.OtherCluster = "theirs"
	}
	reserved := sometimes(t, 3, "reserved")
	if reserved {
		m.given = []string{ip}
		l.reservations = append(l.reservations, inventory.Lease{MAC: m.mac, Name: name, Addr: netip.MustParseAddr(ip)})
	}
	if !sometimes(t, 3, "static") {
		l.lease(m, name, ip, time.Hour)
	}
	if !m.foreign && !sometimes(t, 4, "not joined") {
		m.node = &realNode{name: name, ip: ip, live: !m.off && !sometimes(t, 4, "silent"), shown: reserved}
		uuid := strings.Repeat("a", 32)
		if isDomain && !sometimes(t, 3, "s390x") {
			uuid, m.node.shown = m.uuid, true
		}
		if sometimes(t, 3, "linked") {
			hardware.Node, m.node.shown = name, true
		}
		l.Node(name, uuid, ip)
		l.evidence.Heartbeats[name] = now.Add(-time.Hour)
		if m.node.live {
			l.Cluster.Nodes[len(l.Cluster.Nodes)-1].Alive = sometimes(t, 2, "known to the join")
			l.evidence.Heartbeats[name] = now.Add(-30 * time.Second)
		}
	}
	l.Cluster.BareMetalHosts = append(l.Cluster.BareMetalHosts, hardware)
	return m
}

// drawRequest asks for any node's name, and for any machine's address.
func (l *realLab) drawRequest(t *rapid.T) {
	l.csr.Created = now.Add(-20 * time.Second)
	some := rapid.IntRange(0, len(l.machines))
	name := fmt.Sprint("n", some.Draw(t, "node"))
	if sometimes(t, 4, "a second name") {
		name = "second"
	}
	l.askAs(name, fmt.Sprint("192.0.2.1", some.Draw(t, "address")))
}

// forEachApproval hands over the machine whose evidence passed.
func forEachApproval(t *testing.T, kind Kind, check func(t *rapid.T, l *realLab, m *realMachine)) {
	t.Helper()
	approvals := 0
	rapid.Check(t, func(t *rapid.T) {
		l := drawLab(t, kind)
		l.drawRequest(t)
		verdict := l.judge()
		if !verdict.Approves() {
			return
		}
		approvals++
		at := slices.IndexFunc(l.machines, func(m *realMachine) bool {
			return strings.HasPrefix(verdict.Message(), m.label+" ")
		})
		if at < 0 || l.machines[at].off || l.machines[at].foreign {
			t.Fatalf("no running host of the cluster stands behind: %s", verdict.Message())
		}
		check(t, l, l.machines[at])
	})
	if approvals < 20 {
		t.Errorf("only %d approvals were checked", approvals)
	}
}

func TestNoApprovedServingCSRCarriesAnotherLiveNodesAddress(t *testing.T) {
	forEachApproval(t, Serving, func(t *rapid.T, l *realLab, m *realMachine) {
		node := strings.TrimPrefix(l.x509.Subject.CommonName, "system:node:")
		ip := l.x509.IPAddresses[0].String()
		if !slices.Contains(m.given, ip) && !slices.Contains(m.leased, ip) {
			t.Fatalf("%s got the address %s of another machine", m.label, ip)
		}
		for _, other := range l.machines {
			switch n := other.node; {
			case n == nil:
			case n.live && n.ip == ip && n.name != node && !slices.Contains(m.given, ip):
				t.Fatalf("%s got the address of the live Node %s", node, n.name)
			case n.name == node && other != m && other.uuid != "" &&
				slices.ContainsFunc(l.Cluster.Nodes, func(n inventory.Node) bool {
					return n.Name == node && n.UUID == other.uuid
				}):
				t.Fatalf("Node %s of %s passed on the evidence of %s", node, other.label, m.label)
			}
		}
	})
}

func TestNoHostWithALiveNodeGetsAClientCertificate(t *testing.T) {
	forEachApproval(t, Client, func(t *rapid.T, l *realLab, m *realMachine) {
		for _, other := range l.machines {
			if n := other.node; n != nil && n.live && "system:node:"+n.name == l.x509.Subject.CommonName {
				t.Fatalf("the name of the live Node %s was given out", n.name)
			}
		}
		// A Node that shows nothing but an address is lost sight of once another host has that too.
		n := m.node
		if n == nil || !n.live {
			return
		}
		shared := slices.ContainsFunc(l.machines, func(o *realMachine) bool {
			return o != m && slices.Contains(o.leased, n.ip)
		})
		if n.shown || slices.Contains(m.leased, n.ip) && !shared {
			t.Fatalf("%s has the live Node %s, and got a certificate", m.label, n.name)
		}
	})
}

func TestASourceThatFailsNeverTurnsPendingIntoApproved(t *testing.T) {
	down := errors.New("down")
	failures := map[string]func(l *realLab){
		"libvirt":          func(l *realLab) { l.Records.Err = down },
		"its networks":     func(l *realLab) { l.Records.Networks, l.Records.NetworksErr = nil, down },
		"the leases":       func(l *realLab) { l.More[0].Err = down },
		"the reservations": func(l *realLab) { l.More[1].Err = down },
		"the objects":      func(l *realLab) { l.Cluster.BareMetalHosts, l.Cluster.BareMetalHostsErr = nil, down },
		"the Nodes":        func(l *realLab) { l.Cluster.Nodes, l.evidence.NodesErr = nil, down },
		"the Leases":       func(l *realLab) { l.evidence.Heartbeats, l.evidence.HeartbeatsErr = nil, down },
	}
	rapid.Check(t, func(t *rapid.T) {
		l := drawLab(t, rapid.SampledFrom([]Kind{Client, Serving}).Draw(t, "kind"))
		l.drawRequest(t)
		before := l.judge()
		source := rapid.SampledFrom(slices.Sorted(maps.Keys(failures))).Draw(t, "fails")
		// Only a source's last answer can tell that it had a rival, so the daemon keeps that of these.
		if source == "the objects" || source == "the reservations" || source == "libvirt" || source == "its networks" {
			l.evidence.Earlier = new(l.evidence)
		}
		failures[source](l)
		if after := l.judge(); !before.Approves() && after.Approves() {
			t.Fatalf("without %s, the verdict went from\n%+v to\n%+v", source, before, after)
		}
	})
}

func TestASupersededRequestStaysSo(t *testing.T) {
	s := newScene(Client)
	s.beat("worker-1", 0)
	verdict := s.judge()
	request, _ := s.parse()
	s.Cluster.Nodes, s.evidence.Heartbeats = nil, nil
	if !s.judge().Approves() {
		t.Fatal("without its Node, a new request does not pass")
	}
	if got := Judge(request.After(verdict), s.evidence, s.policy); got != verdict || got.Reason != Superseded {
		t.Errorf("got %+v", got)
	}
}
