// Command demo shows two real kubelets joining a real cluster with nobody
// approving anything by hand, and why a third guest is stuck.
package main

import (
	"fmt"
	"strings"

	"github.com/nodevouch/nodevouch/test/lab"
)

func main() {
	lab.Enter(false)
	d := newDemo()

	d.say("A machine that joins a Kubernetes cluster asks for a certificate, and waits until that request (a CSR)\n" +
		"is approved. nodevouch approves the requests of your own machines, and says why the others are stuck.")
	d.heading("Starting a throwaway hypervisor and a throwaway cluster")
	l := lab.Start(d)

	d.heading("Defining two virtual machines that are to become nodes. Nothing of nodevouch runs in them")
	metal := l.Guest(d, "lab_worker_0", lab.Boot{Token: l.OpenShiftToken(d)}).Reserve(d, "worker-0", l.Main.IP(2))
	bareMetalHost := l.BareMetalHost(d, "lab-worker-0", metal.MAC, "externally provisioned")
	d.say("lab_worker_0 gets its address and the name worker-0 from DHCP.")
	static := l.Main.IP(50)
	virtual := l.Guest(d, "vm-1", lab.Boot{Hostname: "worker-1", Static: static + "/25", Token: lab.KubeadmToken})
	l.Resolver.Add(d, "worker-1."+l.Main.DNSDomain, static)
	machine := l.Machine(d, "vm-1", fmt.Sprintf("{providerStatus: {instanceID: %q}}", virtual.UUID))
	d.say("vm-1 has a static address, and only DNS knows that it is worker-1.")
	d.guests = []*lab.Domain{metal, virtual}

	d.heading("Running `nodevouch run` with no flags, and only the permissions that it ships with")
	daemon := l.RunAsShipped(d, d.relay)
	daemon.Await(d, "its network", func(line lab.Line) bool { return strings.HasPrefix(line.Msg, "vouching") })

	showStuckGuest(d, l, daemon)

	d.heading("Booting the two guests (emulated, so their kubelets take a while)")
	metal.Start(d)
	virtual.Start(d)
	thief := askAsAThief(d, l, daemon, "worker-0")
	ip := awaitNode(d, l, daemon, "worker-1")
	awaitNode(d, l, daemon, "worker-0")
	showThiefIsOut(d, thief)

	for _, name := range []string{"worker-0", "worker-1"} {
		daemon.Await(d, "the proof of "+name, func(line lab.Line) bool {
			return line.Node == name && strings.HasPrefix(line.Msg, "proven")
		})
	}

	d.heading("Asking for a machine that does not exist, with a valid bootstrap token")
	stranger := l.File(d, lab.Client("worker-9"))
	lab.Eventually(d, "an Event on "+stranger.Name, func() bool { return len(stranger.Events(d)) > 0 })
	if reason := stranger.Events(d)[0].Reason; reason != "UnknownHost" || stranger.Approval(d).Type != "" {
		d.Fatalf("%s has the reason %s and the approval %+v", stranger.Name, reason, stranger.Approval(d))
	}

	showCommand(d, l, "FAILED     host", "explain", "worker-9")
	stranger.Delete()
	d.say("Nobody needs that request, so it is deleted.")

	d.heading("What nodevouch wrote. OpenShift keeps an object for each machine, and needs its addresses there")
	showField(d, bareMetalHost, "hardware", l.Main.IP(2), metal.MAC)
	showField(d, machine, "addresses", "worker-1", ip)
	d.say("OpenShift would now link each Node to its Machine. This small cluster has no controller for that.")
	// Without that controller, the objects would hold the nodes up for good.
	bareMetalHost.Delete()
	machine.Delete()
	d.say("So the two objects are deleted.")

	showCommand(d, l, "lab_worker_0", "hosts")
	showCommand(d, l, "2 of 2 nodes proven", "verify")
	showCommand(d, l, "2 of 2 nodes joined", "status", "--check")

	daemon.Stop(d)
	if faults := daemon.Lines(func(line lab.Line) bool { return line.Level == "error" }); len(faults) > 0 {
		d.Fatalf("nodevouch logged an error: %s", faults[0].Msg)
	}
	d.heading("Done: both nodes joined and are proven, and nothing is held up. The lab ends with this process.")
}

// awaitNode waits until a node has fully joined, and returns its address.
func awaitNode(d *demo, l *lab.Lab, daemon *lab.Nodevouch, name string) (ip string) {
	for _, kind := range []string{"client", "serving"} {
		daemon.Await(d, "the approval of the "+kind+" CSR of "+name, func(line lab.Line) bool {
			return line.Node == name && line.Kind == kind && strings.HasPrefix(line.Msg, "approved")
		})
	}
	lab.Eventually(d, "Node "+name+" to be Ready and to serve TLS", func() bool {
		node, ready := l.ReadyNode(d, name)
		if ready && len(node.Status.Addresses) > 0 {
			ip = node.Status.Addresses[0].Address
		}
		return ip != "" && lab.ServesTLS(d, name, ip)
	})
	d.say("Node %s is Ready, and its kubelet at %s shows a certificate from the cluster's CA.", name, ip)
	return ip
}

func showField(d *demo, object lab.Object, field string, wanted ...string) {
	got := object.Field(d, "status", field)
	d.say("%s %s, status.%s:\n  %s", object.Kind, object.Name, field, got)
	for _, want := range wanted {
		if !strings.Contains(got, `"`+want+`"`) {
			d.Fatalf("that lacks %s", want)
		}
	}
}
