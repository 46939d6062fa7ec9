package e2e

import (
	"fmt"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/samber/lo"

	"github.com/nodevouch/nodevouch/internal/snapshot"
	"github.com/nodevouch/nodevouch/test/lab"
)

// wrongLinkCase says how a Node came to be linked to the Machine of the host that had its address before.
type wrongLinkCase struct {
	name string
	// libvirt is set for Machines of the libvirt provider, which have no providerID.
	libvirt bool
	// actuatorIsLate is set if the Node does not have the wrong providerID yet.
	actuatorIsLate bool
	oldNode        bool
	hardwareData   bool
	// onlyAnnotation is set if someone has cleared the nodeRef by hand.
	onlyAnnotation bool
}

// wrongLink is such a case in the cluster, with controllers of its own.
type wrongLink struct {
	*controllers
	old, own master
	register func()
}

func (s *scene) wrongLink(c wrongLinkCase, number int) wrongLink {
	ip, oldName := s.net.IP(number), s.name(c.name+"-old")
	domain := s.net.Run(s, s.name(c.name)).Reserve(s, s.name(c.name), ip)
	oldDomain := s.net.Define(s, lab.Domain{Name: oldName})
	l := wrongLink{}
	if c.libvirt {
		l.old.machine = shared.Machine(s, oldName, "{phase: Failed, addresses: "+machineAddresses(ip, oldName)+"}")
		l.own.machine = shared.Machine(s, domain.Name, "{phase: Provisioning}")
	} else {
		l.old, l.own = s.inspectedWorker(oldDomain, c.name+"-old", oldName, ip), s.worker(domain, c.name)
		for _, m := range []master{l.old, l.own} {
			m.machine.Patch(s, fmt.Sprintf(`spec: {providerID: "baremetalhost:///%s/%s/uid"}`, m.host.Namespace, m.host.Name))
		}
	}
	if c.hardwareData {
		l.old.host.Patch(s, "spec: {inspectionMode: disabled}")
		shared.Create(s, "kind: HardwareData\nmetadata: {namespace: %s, name: %s}\nspec: %s",
			l.old.host.Namespace, l.old.host.Name, inspection(oldDomain, oldName, ip))
	}
	l.old.node, l.own.node = shared.Object("Node", "", oldName), shared.Object("Node", "", domain.Name)
	l.controllers = s.controllers(l.old, l.own)
	if c.oldNode {
		shared.Node(s, oldName, oldDomain.UUID, ip).Age(s, time.Hour)
		l.reconcile()
	}
	// The Node is Ready at once, so no change of its readiness ever clears the node linker's cache.
	l.register = func() {
		node := shared.LiveNode(s, domain.Name, domain.UUID, ip)
		node.PatchStatus(s, "kubelet", `{conditions: [{type: Ready, status: "True"}]}`)
	}
	l.register()
	l.actuatorIsLate = c.actuatorIsLate
	l.reconcile()
	lab.Equal(s, s.nodeRef(l.old.machine), domain.Name)
	if c.onlyAnnotation {
		l.old.machine.PatchStatus(s, "kubectl", "{nodeRef: null}")
	}
	return l
}

// repair runs the printed command. After each of its steps the controllers act, and a
// kubelet whose Node was deleted registers again at once.
func (l wrongLink) repair(command string) (deletedNode bool) {
	// A shell splits the command into its words.
	out, err := exec.Command("sh", "-ec", `kubectl() { printf '%s\t' "$@"; echo; }; `+command).Output()
	if err != nil {
		l.Fatalf("%s: %v", command, err)
	}
	l.actuatorIsLate = false
	for step := range strings.Lines(string(out)) {
		l.kubectl(strings.Split(strings.TrimSuffix(step, "\t\n"), "\t"))
		l.reconcile()
		if !l.own.node.Exists(l) {
			deletedNode = true
			l.register()
			l.reconcile()
		}
	}
	return deletedNode
}

// kubectl knows only the commands that a repair has.
func (c *controllers) kubectl(args []string) {
	namespace := ""
	if args[0] == "-n" {
		namespace, args = args[1], args[2:]
	}
	kinds := map[string]string{
		"node": "Node", "machines.machine.openshift.io": "Machine",
		"baremetalhosts.metal3.io": "BareMetalHost", "hardwaredata.metal3.io": "HardwareData",
	}
	object := shared.Object(kinds[args[1]], namespace, args[2])
	switch line := strings.Join(args, " "); {
	case args[0] == "drain":
		// The lab has no pods.
	case line == "delete pod -l api=clusterapi,k8s-app=controller" && namespace == lab.MachineNamespace:
		c.restart()
	case args[0] == "delete" && object.Exists(c):
		object.Delete()
	case args[0] == "annotate" && strings.HasSuffix(args[3], "-"):
		object.Patch(c, fmt.Sprintf("metadata: {annotations: {%s: null}}", strings.TrimSuffix(args[3], "-")))
	case strings.Contains(line, "--subresource=status --type=json -p"):
		object.JSONPatchStatus(c, "kubectl", args[6])
	case strings.Contains(line, "--subresource=status --type=merge -p"):
		object.PatchStatus(c, "kubectl", strings.TrimSuffix(strings.TrimPrefix(args[6], `{"status":`), "}"))
	default:
		c.Fatalf("unknown command: kubectl %s", line)
	}
}

// This test is not parallel, since a wrong link shows in the other tests' status.
func TestThePrintedRepairMendsAWrongLink(t *testing.T) {
	s := newScene(t)
	links := lo.Map([]wrongLinkCase{
		{name: "libvirt", libvirt: true},
		{name: "early", actuatorIsLate: true},
		{name: "provider-id"},
		{name: "old-node", oldNode: true},
		{name: "hardware-data", hardwareData: true},
		{name: "annotation", actuatorIsLate: true, onlyAnnotation: true},
	}, func(c wrongLinkCase, i int) wrongLink { return s.wrongLink(c, 2+i) })
	status := func(exit int) map[string]snapshot.Node {
		nodes := s.snapshot(exit, "status", "--network", s.net.Name).Nodes
		return lo.KeyBy(nodes, func(n snapshot.Node) string { return n.Name })
	}

	nodes := status(1)
	for _, l := range links {
		wrong := nodes[l.own.node.Name].WrongLink
		if wrong == nil {
			t.Fatalf("%s: no wrong link is shown", l.own.node.Name)
		}
		hadProviderID := s.providerID(l.own.node) != ""
		if deleted := l.repair(wrong.Command); deleted != hadProviderID {
			t.Errorf("%s: the Node was deleted: %t", wrong.Command, deleted)
		}
	}
	// The right Machines have no addresses yet, so no Node is linked.
	nodes = status(0)
	for _, l := range links {
		lab.Equal(s, nodes[l.own.node.Name].Machine, "")
	}

	s.run()
	for _, l := range links {
		lab.Eventually(s, l.own.node.Name+" to be linked to its own Machine", func() bool {
			l.reconcile()
			return s.nodeRef(l.own.machine) == l.own.node.Name
		})
		lab.Equal(s, s.nodeRef(l.old.machine), "")
		lab.Equal(s, s.providerID(l.own.node), s.providerID(l.own.machine))
	}
	nodes = status(0)
	for _, l := range links {
		lab.Equal(s, nodes[l.own.node.Name].Machine, lab.MachineNamespace+"/"+l.own.machine.Name)
	}
}
