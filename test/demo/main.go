// Command demo shows two real kubelets joining a real cluster with nobody
// approving anything by hand.
package main

import (
	"fmt"
	"strings"

	"github.com/nodevouch/nodevouch/test/lab"
)

func main() {
	lab.Enter(false)
	s := newStory()

	s.chapter("Starting libvirtd with its dnsmasq, etcd, kube-apiserver and the CSR signer")
	l := lab.Start(s)

	s.chapter("Defining two guests that boot a kubelet, with no guest agent")
	metal := l.Guest(s, "lab_worker_0", lab.Boot{Token: l.OpenShiftToken(s)}).Reserve(s, "worker-0", l.Main.IP(2))
	bareMetalHost := l.BareMetalHost(s, "lab-worker-0", metal.MAC, "externally provisioned")
	s.say("lab_worker_0 has a DHCP reservation, OpenShift's bootstrap credential and a BareMetalHost that was " +
		"never inspected.")
	static := l.Main.IP(50)
	virtual := l.Guest(s, "vm-1", lab.Boot{Hostname: "worker-1", Static: static + "/25", Token: lab.KubeadmToken})
	l.Resolver.Add(s, "worker-1."+l.Main.DNSDomain, static)
	machine := l.Machine(s, "vm-1", fmt.Sprintf("{providerStatus: {instanceID: %q}}", virtual.UUID))
	s.say("vm-1 has a static address that only DNS calls worker-1, a kubeadm token and a Machine with no addresses.")
	s.guests = []*lab.Domain{metal, virtual}

	s.chapter("Running `nodevouch run` with no flags and only the RBAC in configs/rbac.yaml")
	daemon := l.RunAsShipped(s, s.relay)
	daemon.Await(s, "its network", func(line lab.Line) bool { return strings.HasPrefix(line.Msg, "vouching") })

	s.chapter("Booting the guests (emulated, so their kubelets take a while)")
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

	s.chapter("What nodevouch wrote")
	showField(s, bareMetalHost, "hardware", l.Main.IP(2), metal.MAC)
	showField(s, machine, "addresses", "worker-1", ip)

	s.say("This cluster has no controller that would link the Nodes to them.")

	for _, args := range [][]string{{"hosts"}, {"status"}, {"explain", "worker-9"}, {"verify"}} {
		command := "nodevouch " + strings.Join(args, " ")
		s.chapter("What `" + command + "` says")
		screen, err := lab.AsShipped(l.Command(args...)).CombinedOutput()
		if err != nil {
			s.Fatalf("%s: %v\n%s", command, err, screen)
		}
		fmt.Printf("\n%s", screen)
		if args[0] == "verify" && !strings.HasPrefix(string(screen), "2 of 2 nodes proven") {
			s.Fatalf("a node is not proven")
		}
	}

	daemon.Stop(s)
	if faults := daemon.Lines(func(line lab.Line) bool { return line.Level == "error" }); len(faults) > 0 {
		s.Fatalf("nodevouch logged an error: %s", faults[0].Msg)
	}
	s.chapter("Done: both nodes joined and are proven, and the impostors are out. The lab ends with this process.")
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
