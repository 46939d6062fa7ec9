package inventory_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/nodevouch/nodevouch/hypervisor/inventory"
	. "github.com/nodevouch/nodevouch/test/fixture"
)

func TestAnotherClustersNode(t *testing.T) {
	const ip = "192.0.2.10"
	// In each case the cluster b has the Node w, and says that it is the domain vm_.
	for name, c := range map[string]struct {
		set func(*Lab, VM)
		// owners are the hosts that have the name w here.
		owners     string
		isExcluded bool
	}{
		"is no host":                {func(_ *Lab, vm VM) { vm.Lease("w", ip) }, "[]", true},
		"even with its reservation": {func(_ *Lab, vm VM) { vm.Reserve("w", ip) }, "[]", true},
		"or a silent Node here": {func(l *Lab, vm VM) { vm.Reserve("w", ip); l.Node("w", vm.UUID, ip) },
			"[]", true},
		"but a live Node here stays": {func(l *Lab, vm VM) { vm.Lease("w", ip); l.LiveNode("w", vm.UUID, ip) },
			"[domain vm_]", false},
		"and so does a host that is reserved under another name": {func(_ *Lab, vm VM) { vm.Reserve("x", ip) },
			"[]", false},
		"or that --host calls otherwise": {func(l *Lab, _ VM) { l.State("vm_=x") }, "[]", false},
		"or that was approved here": {func(l *Lab, vm VM) {
			l.Options.ApprovedEntries = []inventory.ApprovedEntry{{Node: "w", UUID: vm.UUID, Domain: "vm_"}}
		}, "[domain vm_]", false},
		"its word ends no tie": {func(l *Lab, vm VM) { vm.Lease("w", ip); l.VM("thief_", Home).Lease("w", "192.0.2.11") },
			"[domain thief_ domain vm_]", true},
		"and frees no name": {func(l *Lab, vm VM) { vm.Reserve("w", ip); l.VM("thief_", Home).Lease("w", "192.0.2.11") },
			"[]", true},
	} {
		t.Run(name, func(t *testing.T) {
			l := New()
			vm := l.VM("vm_", Home)
			c.set(l, vm)
			l.Options.OtherNodes = []inventory.OtherNode{{Cluster: "b", Node: "w", UUID: vm.UUID}}
			inv := l.Join()
			h, _ := inv.Domain(vm.UUID)
			owners := inv.Lookup("w", true)
			if len(owners) == 2 && owners[0].Domain > owners[1].Domain {
				owners[0], owners[1] = owners[1], owners[0]
			}
			if got := fmt.Sprint(owners); got != c.owners {
				t.Errorf("the name is that of %s, want %s", got, c.owners)
			}
			isExcluded := strings.Contains(h.Excluded.Why, "belongs to the cluster b")
			isListed := strings.Contains(fmt.Sprint(inv.Hosts(), inv.Unjoined()), "vm_")
			if isExcluded != c.isExcluded || isListed == c.isExcluded {
				t.Errorf("it is excluded as %+v, and the hosts are %s", h.Excluded, inv.Hosts())
			}
			if c.isExcluded && inv.Lookup(ip, true) != nil {
				t.Errorf("its address still names it")
			}
		})
	}
}

func TestOnlyALiveNodesOwnHostIsToldToOthers(t *testing.T) {
	l := New()
	l.Options.Lab = "a"
	own := l.VM("own_", Home).Reserve("own", "192.0.2.10")
	l.LiveNode("own", own.UUID, "192.0.2.10")
	l.Node("silent", l.VM("silent_", Home).UUID)
	l.LiveNode("forged", l.VM("reserved_", Home).Reserve("reserved", "192.0.2.11").UUID)
	l.LiveNode("far", l.VM("far_", Other).UUID)
	want := "[" + told("own", inventory.NodeIsLive, own) + "]"
	if got := fmt.Sprint(l.Join().NodesForOthers(nil, nil)); got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func told(node string, stage inventory.NodeStage, vm VM) string {
	return fmt.Sprint(inventory.OtherNode{
		Cluster: "a", Node: node, JoinState: inventory.JoinState{Stage: stage}, UUID: vm.UUID, MACs: []string{vm.MAC},
	})
}

func TestWhatIsToldToOthersWhileASourceFails(t *testing.T) {
	l := New()
	l.Options.Lab = "a"
	live, asking := l.VM("live_", Home), l.VM("asking_", Home).Lease("asking", "192.0.2.11")
	l.LiveNode("live", live.UUID)
	l.VM("denied_", Home).Lease("denied", "192.0.2.12")
	joining := map[string]inventory.JoinState{
		"asking": {Stage: inventory.NodeIsAsking}, "denied": {Stage: inventory.NodeMayAskAgain},
	}
	last := l.Join().NodesForOthers(joining, nil)
	if len(last) != 3 {
		t.Fatalf("with all sources: got %v", last)
	}

	// No leased name counts now. A Node joins meanwhile, and the denied CSR is forgotten.
	l.More = append(l.More, inventory.Records{Source: "a file", Kind: inventory.LeaseFile, Err: errors.New("it is gone")})
	added := l.VM("added_", Home)
	l.LiveNode("added", added.UUID)
	delete(joining, "denied")
	want := fmt.Sprint([]string{
		told("added", inventory.NodeIsLive, added), told("live", inventory.NodeIsLive, live),
		told("asking", inventory.NodeIsAsking, asking),
	})
	last = l.Join().NodesForOthers(joining, last)
	if got := fmt.Sprint(last); got != want {
		t.Errorf("without a file: got %s, want %s", got, want)
	}

	l.Records = inventory.Records{Source: "libvirt", Kind: inventory.Hypervisor, Err: errors.New("it is down")}
	if got := fmt.Sprint(l.Join().NodesForOthers(joining, last)); got != want {
		t.Errorf("without libvirt: got %s, want %s", got, want)
	}
}

func TestAPhysicalNodeOfAnotherCluster(t *testing.T) {
	const mac = "02:00:00:00:00:01"
	l := New()
	l.State(mac + "=w")
	l.Options.OtherNodes = []inventory.OtherNode{{Cluster: "b", Node: "w.b.test", MACs: []string{mac}}}
	inv := l.Join()
	if misses := inv.NearMisses("w"); len(inv.Hosts()) > 0 || !strings.Contains(fmt.Sprint(misses), "the cluster b") {
		t.Errorf("the hosts are %s, and the near misses %+v", inv.Hosts(), misses)
	}
}

func TestExcludeAndOnly(t *testing.T) {
	for _, c := range []struct{ only, exclude, want string }{
		{"", "*helper", "[domain lab-0 domain lab-1] []"},
		{"lab-*", "*-1 *helper", "[domain lab-0] []"},
		{"lab-0 lub-*", "", `[domain lab-0] [--only "lub-*" matches no host]`},
		{"lub-*", "", "[] [--only leaves out every host]"},
	} {
		l := New()
		for _, name := range []string{"lab-0", "lab-1", "lab-helper"} {
			l.VM(name, Home)
		}
		l.Options.Only, l.Options.Exclude = strings.Fields(c.only), strings.Fields(c.exclude)
		if inv := l.Join(); fmt.Sprint(inv.Hosts(), inv.UnmatchedOnly()) != c.want {
			t.Errorf("%+v: got %s and %s", c, inv.Hosts(), inv.UnmatchedOnly())
		}
	}
}

func TestEntryPattern(t *testing.T) {
	for _, c := range []struct{ domain, node, neighbour, want string }{
		{"k8s_worker-0", "worker-0", "", "k8s_*=*"},
		{"lab_worker_3", "worker-3", "", "lab_worker_*=worker-*"},
		{"lab_worker_3", "worker-3.lab.test", "", "lab_worker_*=worker-*.lab.test"},
		{"vagrant_node1", "node1", "", "vagrant_*=*"},
		{"vm3", "worker-3", "", ""},
		{"coworker-3", "worker-3", "", ""},
		// That domain is reserved as master-0, and the pattern would rename it.
		{"k8s_worker-0", "worker-0", "k8s_cp", ""},
		{"k8s_worker-0", "worker-0", "k8s_master-0", "k8s_*=*"},
	} {
		l := New()
		vm := l.VM(c.domain, Home)
		if c.neighbour != "" {
			l.VM(c.neighbour, Home).Reserve("master-0", "192.0.2.10")
		}
		inv := l.Join()
		h, _ := inv.Domain(vm.UUID)
		got := inv.EntryPattern(h, c.node)
		if got != c.want {
			t.Errorf("%+v: got %q", c, got)
		}
		if got == "" {
			continue
		}
		l.State(got)
		if owners := l.Join().Lookup(c.node, true); len(owners) != 1 || owners[0].Domain != c.domain {
			t.Errorf("%+v: with the pattern, the name is that of %s", c, owners)
		}
	}
}

// Every cluster of --clusters gets the same --host.
func TestAnEntryPatternMatchesNoOtherLabsDomain(t *testing.T) {
	for _, c := range []struct{ domain, neighbour, network, want string }{
		{"ci-worker-0", "demo-worker-1", Other, "ci-*=*"},
		{"ci-worker-0", "ci-worker-1", Home, "ci-*=*"},
		{"ci-worker-0", "ci-2-worker-1", Other, ""},
		{"k8s_worker-0", "k8s_worker-1", Other, ""},
		// Nothing in this pattern is the lab's own, so it would match the next lab's domains.
		{"k8s_worker-0", "demo-worker-1", Other, ""},
	} {
		l := New()
		l.Options.Lab = "ci"
		vm := l.VM(c.domain, Home)
		l.VM(c.neighbour, c.network)
		inv := l.Join()
		h, _ := inv.Domain(vm.UUID)
		if got := inv.EntryPattern(h, "worker-0"); got != c.want {
			t.Errorf("%+v: got %q", c, got)
		}
	}
}

// Every cluster of --clusters gets the same --network and --libvirt.
func TestAmongSeveralClustersNoAdviceChoosesTheNetworkOfAll(t *testing.T) {
	for name, change := range map[string]func(*Lab){
		"no network has the address": func(l *Lab) { l.Cluster.APIAddrs = Addrs("203.0.113.5") },
		"nor with a lease file":      func(l *Lab) { l.Cluster.APIAddrs = nil; l.LeaseFile() },
		"two networks have it":       func(l *Lab) { l.Network(Other).Gateways = l.Network(Home).Gateways },
	} {
		l := New()
		l.Options.Lab = "a"
		vm := l.VM("w", Home)
		change(l)
		inv := l.Join()
		h, _ := inv.Domain(vm.UUID)
		for _, fix := range []string{inv.AllProblems()[0].Fix, h.Excluded.Fix} {
			isSafe := strings.Contains(fix, "serve this cluster by itself") && !strings.Contains(fix, "--libvirt")
			if !isSafe || h.Excluded.Flag != "" {
				t.Errorf("%s: the fix is %q, and the flag %q", name, fix, h.Excluded.Flag)
			}
		}
	}
}
