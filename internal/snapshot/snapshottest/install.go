// Package snapshottest has an imaginary install for the tests of snapshots, screens and reports.
// Its snapshots go through the real join, verdicts, plans, builder and timeline.
package snapshottest

import (
	"errors"
	"net/netip"
	"testing"
	"testing/synctest"
	"time"

	"github.com/nodevouch/nodevouch/approver"
	"github.com/nodevouch/nodevouch/hypervisor/inventory"
	"github.com/nodevouch/nodevouch/internal/snapshot"
	"github.com/nodevouch/nodevouch/metal3"
	"github.com/nodevouch/nodevouch/test/fixture"
)

// Install is a lab and its cluster. A test changes its fields, and then takes a snapshot.
type Install struct {
	*fixture.Lab
	CSRs       []snapshot.JudgedCSR
	Decisions  []snapshot.Decision
	Nodes      []snapshot.ClusterNode
	Heartbeats map[string]time.Time
	Objects    metal3.Input
	// Activities has what the domains are doing, by UUID.
	Activities map[string]inventory.Activity
	// ListsNoToken is set if cluster-info has no valid token.
	ListsNoToken bool
	// Identity changes when the cluster is installed anew.
	Identity string
	// Skew is how far the API server's clock is ahead.
	Skew     time.Duration
	Timeline *snapshot.Timeline
}

// New returns an install that has no host yet.
func New() *Install {
	return &Install{
		Lab: fixture.New(), Timeline: &snapshot.Timeline{},
		Heartbeats: map[string]time.Time{}, Activities: map[string]inventory.Activity{},
	}
}

// Run runs a test on a fake clock that starts at fixture.Now.
func Run(t *testing.T, test func(*testing.T, *Install)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		time.Sleep(time.Until(fixture.Now))
		test(t, New())
	})
}

// Ago returns a time by the API server's clock.
func (in *Install) Ago(d time.Duration) time.Time { return time.Now().Add(in.Skew - d) }

// Boot starts a domain that took its lease 20 s later.
func (in *Install) Boot(domain, name, ip string, ago time.Duration) fixture.VM {
	vm := in.VM(domain, fixture.Home).Reserve(name, ip)
	vm.Domain().Started = time.Now().Add(-ago)
	in.Lease(vm, name, ip, ago-20*time.Second)
	return vm
}

// Lease gives a domain a lease for a day.
func (in *Install) Lease(vm fixture.VM, name, ip string, ago time.Duration) {
	vm.LeaseFor(name, ip, 24*time.Hour)
	leases := in.Network(fixture.Home).Leases
	leases[len(leases)-1].Renewed = time.Now().Add(-ago)
}

// File adds a pending CSR. It is a serving CSR if there are SANs.
func (in *Install) File(name, node string, ago time.Duration, sans ...string) {
	created := in.Ago(ago)
	request := fixture.Request("kubelet", node, created, sans...)
	in.CSRs = append(in.CSRs, snapshot.JudgedCSR{Name: name, Created: created, Request: request})
}

// Decide adds a CSR that was approved and signed a second after it was filed.
func (in *Install) Decide(name, node string, kind approver.Kind, ago time.Duration) *snapshot.Decision {
	in.Decisions = append(in.Decisions, snapshot.Decision{
		Name: name, Node: node, Kind: string(kind), Created: in.Ago(ago), At: in.Ago(ago - time.Second),
		Verdict: snapshot.Approved, Signed: true, Reason: string(approver.Approved), Message: "the evidence",
	})
	return &in.Decisions[len(in.Decisions)-1]
}

// Register adds a live Node that was Ready a minute after it registered.
func (in *Install) Register(name, uuid, ip string, ago time.Duration) *snapshot.ClusterNode {
	in.Heartbeats[name] = in.Ago(3 * time.Second)
	in.Nodes = append(in.Nodes, snapshot.ClusterNode{
		Node:  inventory.Node{Name: name, UUID: uuid, Addrs: fixture.Addrs(ip), Created: in.Ago(ago)},
		Ready: true, ReadyChanged: in.Ago(ago - time.Minute),
	})
	return &in.Nodes[len(in.Nodes)-1]
}

// Link ties a Node and a Machine in the namespace api to each other, as OpenShift does.
func (in *Install) Link(n *snapshot.ClusterNode, machine string) {
	n.Machine = "api/" + machine
	in.Objects.Machines = append(in.Objects.Machines, metal3.Machine{Namespace: "api", Name: machine, Node: n.Name})
}

// Prints makes these the last lines of a domain's console, as of now.
func (in *Install) Prints(vm fixture.VM, lines ...string) {
	activity := in.Activities[vm.UUID]
	activity.Console = inventory.Console{WasSought: true, Path: "/var/log/console", Written: time.Now(), Lines: lines}
	in.Activities[vm.UUID] = activity
}

// SendHeartbeats makes every node that ever sent a heartbeat send one now.
func (in *Install) SendHeartbeats() {
	for name := range in.Heartbeats {
		in.Heartbeats[name] = in.Ago(0)
	}
}

// Snapshot makes a pass, and adds it to the timeline.
func (in *Install) Snapshot() snapshot.Snapshot {
	s := snapshot.Build(in.Input())
	// The next change to the install would show in checks that were made later.
	s.CSRs = snapshot.WithChecks(s.CSRs)
	return in.Timeline.Add(s)
}

// Input reads and decides as a dry run does.
func (in *Install) Input() snapshot.Input {
	input := snapshot.Input{
		Now: time.Now(), Options: in.Options, Objects: in.Objects, Activities: in.Activities,
		Records: append([]inventory.Records{in.Records}, in.More...),
		Clock:   snapshot.Clock{Local: time.Now(), Server: in.Ago(0)},
		Cluster: &snapshot.Cluster{URL: "https://k8s.home.test:6443", Identity: in.Identity, Decided: in.Decisions},
	}
	input.Cluster.OpenShift, input.Cluster.ListsNoToken = in.Cluster.OpenShift, in.ListsNoToken
	evidence := approver.Evidence{Now: in.Ago(0), Heartbeats: in.Heartbeats}
	cluster := in.Cluster
	cluster.BareMetalHosts, cluster.Machines = in.Objects.Evidence("")
	for _, n := range in.Nodes {
		n.Heartbeat = in.Heartbeats[n.Name]
		n.Alive = evidence.Now.Sub(n.Heartbeat) < evidence.Life(n.Name)
		cluster.Nodes = append(cluster.Nodes, n.Node)
		input.Cluster.Nodes = append(input.Cluster.Nodes, n)
	}
	input.Inventory = inventory.Join(input.Records, in.Options, cluster, time.Now())

	evidence.Inventory, evidence.Watched = input.Inventory, map[*inventory.Host]time.Duration{}
	for _, h := range input.Inventory.Hosts() {
		evidence.Watched[h] = time.Hour
	}
	for _, csr := range in.CSRs {
		csr.Evidence, csr.Outcome = &evidence, snapshot.Pending
		csr.Verdict = approver.Judge(csr.Request, evidence, csr.Policy)
		if csr.Verdict.Approves() {
			csr.Outcome = snapshot.WouldApprove
		}
		input.CSRs = append(input.CSRs, csr)
	}
	input.Objects.Inventory = input.Inventory
	input.Plans = metal3.Plans(input.Objects)
	return input
}

// Away makes a pass in which the API server refuses the connection, and adds it to the timeline.
func (in *Install) Away(server string) snapshot.Snapshot {
	records := []inventory.Records{in.Records}
	refused := errors.New("the API server at https://" + server + ":6443: connection refused")
	return in.Timeline.Add(snapshot.Build(snapshot.Input{
		Now: time.Now(), Records: records, Problems: []inventory.Problem{snapshot.ProblemOf(refused)},
		Inventory: snapshot.ListHosts(records, in.Options, server, netip.Addr{}, in.Timeline.Networks(), time.Now()),
	}))
}

// Report is a snapshot with the history so far, as a report directory has it.
func (in *Install) Report() snapshot.Snapshot {
	s := in.Snapshot()
	s.History = in.Timeline.History()
	return s
}
