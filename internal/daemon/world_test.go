package daemon

import (
	"context"
	"crypto/x509"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/samber/lo"
	"github.com/sirupsen/logrus/hooks/test"

	"github.com/nodevouch/nodevouch/approver"
	"github.com/nodevouch/nodevouch/hypervisor"
	"github.com/nodevouch/nodevouch/hypervisor/inventory"
	"github.com/nodevouch/nodevouch/hypervisor/probe"
	"github.com/nodevouch/nodevouch/internal/cluster"
	"github.com/nodevouch/nodevouch/internal/config"
	"github.com/nodevouch/nodevouch/internal/publish"
	"github.com/nodevouch/nodevouch/metal3"
	"github.com/nodevouch/nodevouch/test/fixture"
)

// world is a hypervisor and a cluster for the real loop, on synctest's clock. A
// test changes it only inside change.
type world struct {
	*fixture.Lab
	t      *testing.T
	daemon *Daemon
	log    *test.Hook
	// hints tells of a changed file.
	hints chan struct{}

	prober  fakeProber
	mu      sync.Mutex
	pending []*cluster.CSR
	decided []cluster.Decided
	beats   map[string]time.Time
	lives   map[string]time.Duration
	objects metal3.Input
	cas     *x509.CertPool
	casErr  error
	// decidedClients are no longer pending, and unwatchedClients are missing from the watch. Both are by UID.
	decidedClients, unwatchedClients map[string]approver.ClientCSR
	// cachedBeats, if set, is what a stalled watch of the Leases shows.
	cachedBeats map[string]time.Time
	// clockAhead is how far the API server's clock is ahead of ours.
	clockAhead time.Duration
	// awayErr is why the API server is away.
	awayErr error
	// hostsErr is why the BareMetalHosts cannot be read.
	hostsErr error
	// These make writes fail. refuses has the CSRs whose approval a webhook refuses.
	refuses                        map[string]bool
	approveErr, patchErr, eventErr error
	// objectVersion is that of every Machine.
	objectVersion int
	// These count requests, whether they succeed or not.
	approvals, eventWrites, freshNodeReads, freshNICReads int
	// These are how long the API server takes.
	readDelay, writeDelay, patchDelay time.Duration
	approved                          map[string]time.Time
	reasons                           map[string]approver.Reason
	events                            []string
	patches                           int
	lastPatch                         metal3.Plan
}

func inWorld(t *testing.T, run func(w *world)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		time.Sleep(time.Until(fixture.Now))
		log, hook := test.NewNullLogger()
		w := &world{
			Lab: fixture.New(), t: t, log: hook,
			beats: map[string]time.Time{}, lives: map[string]time.Duration{}, refuses: map[string]bool{},
			approved: map[string]time.Time{}, reasons: map[string]approver.Reason{},
		}
		w.hints = make(chan struct{}, 1)
		options := Options{Sources: w, Log: log, Publisher: &publish.Publisher{}}
		w.daemon = New(config.Config{Approve: true, PatchAddresses: true}, options)
		w.daemon.newProber = func(probe.Settings) prober { return &w.prober }
		w.daemon.newConnectors = func(config.Config, func()) connectors { return connectors{w, w} }
		run(w)
	})
}

// start runs the daemon until the test ends.
func (w *world) start() {
	var running sync.WaitGroup
	running.Go(func() { w.daemon.Run(w.t.Context()) })
	w.t.Cleanup(running.Wait)
	synctest.Wait()
}

// change is for what the cluster announces, and quietly for what has to be polled.
func (w *world) change(do func()) {
	// A poll that is due at this very instant must not see half of the change.
	synctest.Wait()
	w.quietly(do)
	w.daemon.wakeUp()
	synctest.Wait()
}

func (w *world) quietly(do func()) {
	w.mu.Lock()
	defer w.mu.Unlock()
	do()
}

// silent gives the world a host whose node was last heard an hour ago.
func (w *world) silent(name, ip string) fixture.VM {
	vm := w.VM(name, fixture.Home).LeaseFor("", ip, 24*time.Hour)
	w.Node(name, vm.UUID, ip)
	w.beats[name] = time.Now().Add(-time.Hour)
	return vm
}

// newCSR makes a serving CSR if there are SANs.
func newCSR(name, node string, created time.Time, sans ...string) *cluster.CSR {
	request := fixture.Request(name, node, created, sans...)
	return &cluster.CSR{
		Identity: cluster.Identity{UID: name, Version: "1"}, Name: name, Created: created, Request: request,
	}
}

// file files a CSR that is named after its node.
func (w *world) file(node string, sans ...string) {
	w.change(func() { w.pending = append(w.pending, newCSR(node, node, time.Now(), sans...)) })
}

// waits lets time pass, and checks that the CSR is then still pending for that reason.
func (w *world) waits(csr string, d time.Duration, reason approver.Reason) {
	w.t.Helper()
	time.Sleep(d)
	synctest.Wait()
	w.quietly(func() {
		if at, approved := w.approved[csr]; approved || w.reasons[csr] != reason {
			w.t.Fatalf("%s has the reason %q and was approved at %v, want %s\n%s", csr, w.reasons[csr], at, reason, w.logText())
		}
	})
}

func (w *world) passesWithin(csr string, d time.Duration) {
	w.t.Helper()
	time.Sleep(d)
	synctest.Wait()
	w.quietly(func() {
		if _, approved := w.approved[csr]; !approved {
			w.t.Fatalf("%s is still pending\n%s", csr, w.logText())
		}
	})
}

func (w *world) logText() string {
	var lines []string
	for _, entry := range w.log.AllEntries() {
		lines = append(lines, fmt.Sprintf("%v %s", entry.Time.Sub(fixture.Now), entry.Message))
	}
	return strings.Join(lines, "\n")
}

// The rest is what the daemon sees.

func (w *world) Watch(ctx context.Context, changed func()) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-w.hints:
			changed()
		}
	}
}

func (w *world) Read(context.Context) (records []inventory.Records, asked time.Time) {
	w.quietly(func() {
		records = append([]inventory.Records{w.Records}, w.More...)
		for i, r := range records {
			if r.Err != nil {
				records[i] = inventory.Records{Kind: r.Kind, Source: r.Source, Err: r.Err}
				continue
			}
			records[i].Domains, records[i].Networks = slices.Clone(r.Domains), slices.Clone(r.Networks)
		}
	})
	return records, time.Now()
}

func (w *world) ReadAfresh(ctx context.Context) ([]inventory.Records, time.Time) {
	w.quietly(func() { w.freshNICReads++ })
	return w.Read(ctx)
}

func (w *world) Connection() (_ *connection, err error) {
	w.quietly(func() { err = w.awayErr })
	if err != nil {
		return nil, err
	}
	return &connection{
		description: "the API server", url: "https://k8s.home.test:6443", name: "home", identity: "home",
		reader: w, objects: w, permissions: w, approver: w, events: w, patcher: w, proofs: w, tokens: w,
	}, nil
}

func (*world) ListsNoToken(context.Context) bool       { return false }
func (*world) Configure(hypervisor.Settings)           {}
func (*world) Run(ctx context.Context)                 { <-ctx.Done() }
func (*world) Server() string                          { return "k8s.home.test" }
func (*world) Stalled() time.Duration                  { return 0 }
func (*world) MissingPermissions() []inventory.Problem { return nil }

func (w *world) Decisions() (decided []cluster.Decided) {
	w.quietly(func() { decided = w.decided })
	return decided
}

func (w *world) CSRs() (csrs []*cluster.CSR, _ error) {
	w.quietly(func() { csrs = slices.Clone(w.pending) })
	return csrs, nil
}

func (w *world) CachedClientCSRs() cluster.ClientCSRs {
	list := cluster.ClientCSRs{ByUID: map[string]approver.ClientCSR{}}
	w.quietly(func() {
		maps.Copy(list.ByUID, w.decidedClients)
		for _, csr := range w.pending {
			if client, isClient := csr.Request.AsClientCSR(csr.Name); isClient {
				list.ByUID[csr.UID] = client
			}
		}
	})
	return list
}

func (w *world) ReadClientCSRs(context.Context) cluster.ClientCSRs {
	list := w.CachedClientCSRs()
	w.quietly(func() { maps.Copy(list.ByUID, w.unwatchedClients) })
	return list
}

func (w *world) Deny(_ context.Context, csr *cluster.CSR, _ string) error {
	w.quietly(func() {
		client, _ := csr.Request.AsClientCSR(csr.Name)
		client.Ended, client.AskedAgain = time.Now(), true
		w.decidedClients = lo.Assign(w.decidedClients, map[string]approver.ClientCSR{csr.UID: client})
		w.pending = slices.DeleteFunc(w.pending, func(c *cluster.CSR) bool { return c == csr })
	})
	return nil
}

func (w *world) CachedNodes() cluster.Nodes { return w.nodes(false) }

func (w *world) ReadNodes(context.Context) cluster.Nodes {
	nodes := w.nodes(true)
	var delay time.Duration
	w.quietly(func() {
		delay = w.readDelay
		w.freshNodeReads++
	})
	time.Sleep(delay)
	return nodes
}

func (w *world) nodes(isFresh bool) (n cluster.Nodes) {
	w.quietly(func() {
		n = cluster.Nodes{Cluster: w.Cluster, At: time.Now()}
		n.Cluster.Nodes = slices.Clone(w.Cluster.Nodes)
		for _, node := range w.Cluster.Nodes {
			n.States = append(n.States, cluster.NodeState{Node: node})
		}
		beats := maps.Clone(w.beats)
		if !isFresh {
			maps.Copy(beats, w.cachedBeats)
		}
		n.Evidence = approver.Evidence{
			Now: time.Now().Add(w.clockAhead), Heartbeats: beats, Durations: maps.Clone(w.lives), Revisions: map[string]uint64{},
		}
		for name, at := range beats {
			n.Evidence.Revisions[name] = uint64(at.Unix())
		}
	})
	return n
}

func (w *world) Objects(name, _ string) (objects cluster.Objects) {
	w.quietly(func() {
		objects = cluster.NewObjects(w.objects, name)
		objects.BareMetalHostsErr, objects.Err = w.hostsErr, w.hostsErr
		for _, m := range objects.Input.Machines {
			objects.Meta[m.Ref()] = cluster.Meta{Identity: cluster.Identity{UID: m.Name, Version: fmt.Sprint(w.objectVersion)}}
		}
	})
	return objects
}

func (w *world) Approve(_ context.Context, csr *cluster.CSR, _ string) (err error) {
	w.quietly(func() {
		w.approvals++
		err = w.approveErr
		if w.refuses[csr.Name] {
			err = errors.New("a webhook refuses it")
		}
		if err != nil {
			return
		}
		w.approved[csr.Name] = time.Now()
		w.pending = slices.DeleteFunc(w.pending, func(c *cluster.CSR) bool { return c == csr })
	})
	time.Sleep(w.writeDelay)
	return err
}

func (w *world) ExplainPending(_ context.Context, csr *cluster.CSR, v approver.Verdict) (err error) {
	w.quietly(func() {
		w.eventWrites++
		if err = w.eventErr; err == nil {
			w.reasons[csr.Name], w.events = v.Reason, append(w.events, v.Message())
		}
	})
	return err
}

func (w *world) Patch(ctx context.Context, plan metal3.Plan, _ cluster.Meta) (err error) {
	w.quietly(func() {
		w.patches++
		w.lastPatch = plan
		err = w.patchErr
	})
	select {
	case <-ctx.Done():
	case <-time.After(w.patchDelay):
	}
	return err
}

func (w *world) KubeletCAs(context.Context) (roots *x509.CertPool, err error) {
	w.quietly(func() { roots, err = w.cas, w.casErr })
	return roots, err
}

func (w *world) WarnOfNode(_ context.Context, name, reason, _ string) error {
	w.quietly(func() { w.events = append(w.events, name+" "+reason) })
	return nil
}

func (w *world) Warn(_ context.Context, ref metal3.Ref, _ cluster.Meta, reason, _ string) error {
	w.quietly(func() { w.events = append(w.events, ref.Name+" "+reason) })
	return nil
}

func (*world) AddManualEntries(opts inventory.Options, _ cluster.Nodes) (inventory.Options, error) {
	return opts, nil
}
