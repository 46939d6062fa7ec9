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
	s := newStory()

	s.say("A machine that joins a Kubernetes cluster asks for a certificate, and waits until that request (a CSR)\n" +
		"is approved. nodevouch approves the requests of your own machines, and says why the others are stuck.")
	s.chapter("Starting a throwaway hypervisor and a throwaway cluster")
	l := lab.Start(s)

	s.chapter("Defining two virtual machines that are to become nodes. Nothing of nodevouch runs in them")
	metal := l.Guest(s, "lab_worker_0", lab.Boot{Token: l.OpenShiftToken(s)}).Reserve(s, "worker-0", l.Main.IP(2))
	bareMetalHost := l.BareMetalHost(s, "lab-worker-0", metal.MAC, "externally provisioned")
	s.say("lab_worker_0 gets its address and the name worker-0 from DHCP.")
	static := l.Main.IP(50)
	virtual := l.Guest(s, "vm-1", lab.Boot{Hostname: "worker-1", Static: static + "/25", Token: lab.KubeadmToken})
	l.Resolver.Add(s, "worker-1."+l.Main.DNSDomain, static)
	machine := l.Machine(s, "vm-1", fmt.Sprintf("{providerStatus: {instanceID: %q}}", virtual.UUID))
	s.say("vm-1 has a static address, and only DNS knows that it is worker-1.")
	s.guests = []*lab.Domain{metal, virtual}

	s.chapter("Running `nodevouch run` with no flags, and only the permissions that it ships with")
	daemon := l.RunAsShipped(s, s.relay)
	daemon.Await(s, "its network", func(line lab.Line) bool { return strings.HasPrefix(line.Msg, "vouching") })

	showStuckGuest(s, l, daemon)

	s.chapter("Booting the two guests (emulated, so their kubelets take a while)")
	metal.Start(s)
	virtual.Start(s)
	thief := askAsAThief(s, l, daemon, "worker-0")
	ip := awaitNode(s, l, daemon, "worker-1")
	awaitNode(s, l, daemon, "worker-0")
	showThiefIsOut(s, thief)

	for _, name := range []string{"worker-0", "worker-1"} {
		daemon.Await(s, "the proof of "+name, func(line lab.Line) bool {
			return line.Node == name && strings.HasPrefix(line.Msg, "proven")
		})
	}

	s.chapter("Asking for a machine that does not exist, with a valid bootstrap token")
	stranger := l.File(s, lab.Client("worker-9"))
	lab.Eventually(s, "an Event on "+stranger.Name, func() bool { return len(stranger.Events(s)) > 0 })
	if reason := stranger.Events(s)[0].Reason; reason != "UnknownHost" || stranger.Approval(s).Type != "" {
		s.Fatalf("%s has the reason %s and the approval %+v", stranger.Name, reason, stranger.Approval(s))
	}

	showCommand(s, l, "FAILED     host", "explain", "worker-9")
	stranger.Delete()
	s.say("Nobody needs that request, so it is deleted.")

	s.chapter("What nodevouch wrote. OpenShift keeps an object for each machine, and needs its addresses there")
	showField(s, bareMetalHost, "hardware", l.Main.IP(2), metal.MAC)
	showField(s, machine, "addresses", "worker-1", ip)
	s.say("OpenShift would now link each Node to its Machine. This small cluster has no controller for that.")
	// Without that controller, the objects would hold the nodes up for good.
	bareMetalHost.Delete()
	machine.Delete()
	s.say("So the two objects are deleted.")

	showCommand(s, l, "lab_worker_0", "hosts")
	showCommand(s, l, "2 of 2 nodes proven", "verify")
	showCommand(s, l, "2 of 2 nodes joined", "status", "--check")

	daemon.Stop(s)
	if faults := daemon.Lines(func(line lab.Line) bool { return line.Level == "error" }); len(faults) > 0 {
		s.Fatalf("nodevouch logged an error: %s", faults[0].Msg)
	}
	s.chapter("Done: both nodes joined and are proven, and nothing is held up. The lab ends with this process.")
}

// awaitNode waits until a node has fully joined, and returns its address.
func awaitNode(s *story, l *lab.Lab, daemon *lab.Nodevouch, name string) (ip string) {
	for _, kind := range []string{"client", "serving"} {
		daemon.Await(s, "the approval of the "+kind+" CSR of "+name, func(line lab.Line) bool {
			return line.Node == name && line.Kind == kind && strings.HasPrefix(line.Msg, "approved")
		})
	}
	lab.Eventually(s, "Node "+name+" to be Ready and to serve TLS", func() bool {
		node, ready := l.ReadyNode(s, name)
		if ready && len(node.Status.Addresses) > 0 {
			ip = node.Status.Addresses[0].Address
		}
		return ip != "" && lab.ServesTLS(s, name, ip)
	})
	s.say("Node %s is Ready, and its kubelet at %s shows a certificate from the cluster's CA.", name, ip)
	return ip
}

func showField(s *story, object lab.Object, field string, wanted ...string) {
	got := object.Field(s, "status", field)
	s.say("%s %s, status.%s:\n  %s", object.Kind, object.Name, field, got)
	for _, want := range wanted {
		if !strings.Contains(got, `"`+want+`"`) {
			s.Fatalf("that lacks %s", want)
		}
	}
}
