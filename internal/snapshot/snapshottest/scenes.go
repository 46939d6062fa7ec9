package snapshottest

import (
	"fmt"
	"net/netip"
	"slices"
	"time"

	"github.com/nodevouch/nodevouch/approver"
	"github.com/nodevouch/nodevouch/hypervisor/inventory"
	"github.com/nodevouch/nodevouch/internal/snapshot"
	"github.com/nodevouch/nodevouch/metal3"
	"github.com/nodevouch/nodevouch/test/fixture"
)

// EveryStage adds a host that is stuck in each way.
func (in *Install) EveryStage() {
	const m = time.Minute
	master := in.Boot("lab_master_0", "master-0", "192.0.2.20", 200*m)
	in.Link(in.Register("master-0.home.test", master.UUID, "192.0.2.20", 190*m), "lab-master-0")
	in.File("csr-old1", "master-0.home.test", 50*m)
	in.File("csr-old2", "master-0.home.test", 35*m)

	vm := in.Boot("lab_master_1", "master-1", "192.0.2.21", 200*m)
	in.Register("master-1", vm.UUID, "192.0.2.21", 185*m)
	in.Objects.BareMetalHosts = []metal3.BareMetalHost{{Namespace: "api", Name: "lab-master-1",
		State: "externally provisioned", PoweredOn: true,
		BootMAC: vm.MAC, Consumer: metal3.Ref{Kind: metal3.KindMachine, Namespace: "api", Name: "lab-master-1"}}}

	in.Register("worker-0", in.Boot("lab_worker_0", "worker-0", "192.0.2.30", 40*m).UUID, "192.0.2.30", 21*m)
	in.Decide("csr-c0", "worker-0", approver.Client, 22*m)
	in.File("csr-s0a", "worker-0", 20*m, "worker-0", "192.0.2.30", "192.0.2.99")
	in.File("csr-s0b", "worker-0", 5*m, "worker-0", "192.0.2.30", "192.0.2.99")

	in.Boot("lab_worker_1", "worker-1", "192.0.2.31", 14*m+30*time.Second)
	in.VM("lab_worker_2", fixture.Home).Reserve("worker-2", "192.0.2.32").Off()
	in.File("csr-c2", "worker-2", 3*m)
	in.VM("lab_worker_3", fixture.Home).Reserve("worker-3", "192.0.2.33").Domain().Started = time.Now().
		Add(-45 * time.Second)
	in.Boot("lab_worker_4", "worker-4", "192.0.2.34", 10*m)
	in.File("csr-c4", "worker-4.example.test", 4*m)

	n := in.Register("worker-5", in.Boot("lab_worker_5", "worker-5", "192.0.2.35", 30*m).UUID, "192.0.2.35", 9*m)
	n.Ready, n.ReadyChanged, n.NotReady = false, n.Created, "container runtime network not ready"
	in.Boot("lab_worker_6", "worker-6", "192.0.2.36", 30*m)
	d := in.Decide("csr-c6", "worker-6", approver.Client, 7*m)
	d.Verdict, d.Signed, d.Reason, d.Message = snapshot.Denied, false, "OtherApprover", "no such machine"

	in.Register("metal-0", "", "192.0.2.50", 100*time.Hour)
	in.VM("ci_worker_9", fixture.Other).Reserve("worker-9", "198.51.100.9")
	in.File("csr-c9", "worker-9", 70*time.Second)
}

// FailingInstall plays half an hour in which the workers join, but for some that stick in each of three ways.
func (in *Install) FailingInstall(workers int, eachMinute func()) {
	ip := func(i int) string { return fmt.Sprint("192.0.2.", 30+i) }
	vms := make([]fixture.VM, workers)
	for i := range vms {
		vms[i] = in.Boot(fmt.Sprint("lab_worker_", i), fmt.Sprint("worker-", i), ip(i), time.Minute)
	}
	in.Boot("lab_bootstrap", "bootstrap", "192.0.2.9", time.Minute)
	for minute := range 30 {
		for i, vm := range vms {
			name := fmt.Sprint("worker-", i)
			switch step := minute - 6 - i*7%13; {
			case i%30 == 2:
			case step == 0:
				in.Decide("csr-c-"+name, name, approver.Client, time.Second)
				in.Register(name, vm.UUID, ip(i), 0).Ready = false
			case step == 1 && i%20 == 1:
				in.File("csr-s-"+name, name, 0, name, ip(i), "192.0.2.250")
			case step == 3 && i != 44:
				at := slices.IndexFunc(in.Nodes, func(n snapshot.ClusterNode) bool { return n.Name == name })
				in.Nodes[at].Ready, in.Nodes[at].ReadyChanged = true, time.Now()
			}
		}
		in.SendHeartbeats()
		eachMinute()
		time.Sleep(time.Minute)
	}
}

// LeaseFileOf makes it a physical lab, whose lease file has so many machines.
func (in *Install) LeaseFileOf(machines int) {
	leases := make([]inventory.Lease, machines)
	for i := range leases {
		leases[i] = inventory.Lease{
			MAC: fmt.Sprintf("02:00:00:00:%02x:%02x", i>>8, i&255), Name: fmt.Sprint("pc-", i),
			Addr: netip.AddrFrom4([4]byte{10, 0, byte(i >> 8), byte(i)}), Expiry: time.Now().Add(time.Hour),
		}
	}
	in.Records = inventory.Records{Kind: inventory.Absent}
	in.LeaseFile(leases...)
}
