package screen

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/nodevouch/nodevouch/hypervisor/inventory"
	"github.com/nodevouch/nodevouch/internal/snapshot"
	"github.com/nodevouch/nodevouch/test/fixture"
)

func hasWords(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(strings.Join(strings.Fields(text), " "), part) {
			t.Errorf("want %q in:\n%s", part, text)
		}
	}
}

// twoNodes is a cluster in which w0 and w1 have joined.
func twoNodes(name string, change func(*fixture.Lab), certificates ...snapshot.Certificate) snapshot.Snapshot {
	l := fixture.New()
	l.Options.Lab = name
	cluster := &snapshot.Cluster{URL: "https://192.0.2.5:6443", Certificates: certificates}
	for i, ip := range []string{"192.0.2.10", "192.0.2.11"} {
		node := []string{"w0", "w1"}[i]
		l.LiveNode(node, l.VM(node, fixture.Home).Lease(node, ip).UUID, ip)
		cluster.Nodes = append(cluster.Nodes, snapshot.ClusterNode{Node: l.Cluster.Nodes[i], Ready: true})
	}
	change(l)
	return new(snapshot.Timeline).Add(snapshot.Build(snapshot.Input{
		Now: fixture.Now, Inventory: l.Join(), Options: l.Options, Cluster: cluster, Context: "admin", Server: cluster.URL,
	}))
}

func TestStatusNamesTheClusterAndTheEndOfItsCertificates(t *testing.T) {
	ending := func(node, kind string, hours time.Duration) snapshot.Certificate {
		return snapshot.Certificate{Node: node, Kind: kind, End: fixture.Now.Add(hours * time.Hour)}
	}
	// The first has been replaced, and the last is that of a Node which is gone.
	s := twoNodes("", func(*fixture.Lab) {},
		ending("w0", "client", 1), ending("w0", "client", 20), ending("w0", "serving", 23), ending("gone", "client", 2))
	hasWords(t, Status(s, false, Style{}), "Cluster: context admin, server https://192.0.2.5:6443",
		"the first to end is the client certificate of w0, in 20 h", "none is known of 1 other node")
	hasWords(t, Status(twoNodes("", func(*fixture.Lab) {}), false, Style{}), "Certificates: their end is not known")
}

func TestALabWhoseNetworkIsGoneHasNoOtherLabsGuests(t *testing.T) {
	l := fixture.New()
	l.VM("theirs", fixture.Other)
	list := func(lastNetworks ...string) *inventory.Inventory {
		addr := fixture.Addrs("192.0.2.5")[0]
		return snapshot.ListHosts([]inventory.Records{l.Records}, l.Options, "api.x.test", addr, lastNetworks, fixture.Now)
	}
	l.VM("ours", fixture.Home)
	if hosts := list().Hosts(); len(hosts) != 1 || hosts[0].Domain != "ours" {
		t.Errorf("the address behind the server's name shows the network, but got %s", hosts)
	}
	l.Records.Domains, l.Records.Networks = l.Records.Domains[:1], l.Records.Networks[1:]
	for _, inv := range []*inventory.Inventory{list(), list(fixture.Home)} {
		text := Status(new(snapshot.Timeline).Add(snapshot.Build(snapshot.Input{Inventory: inv})), true, Style{})
		hasWords(t, text, "no machine is known to be its own")
		if strings.Contains(text, "theirs") || strings.Contains(text, fixture.Other) {
			t.Errorf("it names the other lab:\n%s", text)
		}
	}
}

func TestOverview(t *testing.T) {
	good := twoNodes("good", func(*fixture.Lab) {},
		snapshot.Certificate{Node: "w0", Kind: "serving", End: fixture.Now.Add(23 * time.Hour)})
	late := twoNodes("my lab", func(l *fixture.Lab) { l.VM("w2", fixture.Home) })
	away := snapshot.Snapshot{Lab: "off", Problems: []snapshot.Problem{{Found: "connection \x1brefused"}}}
	var clusters []snapshot.ClusterStatus
	for _, s := range []snapshot.Snapshot{good, late, away} {
		clusters = append(clusters, snapshot.NewClusterStatus(s.Lab, "kcli", "/k", s))
	}
	o := snapshot.NewOverview(clusters, []string{"the kubeconfig /x is skipped"}, fixture.Now)
	text := Overview(o, false, Style{})
	hasWords(t, text, "good in order 2 of 2 in 23 h admin 192.0.2.5:6443", "my lab needs attention 2 of 3 - admin",
		"off cannot be read - - - -", "Problem: the kubeconfig /x is skipped", "my lab w2 (domain w2): running",
		`off connection \x1brefused`, "nodevouch status --service kcli --cluster 'my lab'")
	t.Log("\n" + text)
	hasWords(t, Overview(o, true, Style{}), "Cluster good 2 of 2 nodes joined")
	if alone := snapshot.NewOverview(clusters[:1], nil, fixture.Now); !alone.InOrder() || o.InOrder() || !o.HasProblems() {
		t.Error("the sums are wrong")
	}
}

func TestTheOverviewNamesTheFlagForNoKubeletPastItsLimit(t *testing.T) {
	s := twoNodes("lab", func(l *fixture.Lab) {
		for i := range maxPerNode {
			l.VM(fmt.Sprint("late", i), fixture.Home)
		}
	})
	s.CSRs = []snapshot.CSR{{Name: "csr-a", Node: "w2", Kind: "client", Verdict: snapshot.Pending, Reason: "NoKubelet"}}
	o := snapshot.NewOverview([]snapshot.ClusterStatus{snapshot.NewClusterStatus("lab", "", "/k", s)}, nil, fixture.Now)
	hasWords(t, Overview(o, false, Style{}), "add --require-kubelet=false, which holds for every cluster")
}
