package daemon

import (
	"context"
	"crypto/ed25519"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"fmt"
	"maps"
	"net"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/sirupsen/logrus/hooks/test"

	"github.com/nodevouch/nodevouch/approver"
	"github.com/nodevouch/nodevouch/hypervisor/inventory"
	"github.com/nodevouch/nodevouch/internal/cluster"
	"github.com/nodevouch/nodevouch/internal/config"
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

	wire    fakeInquirer
	mu      sync.Mutex
	pending []*cluster.CSR
	decided []cluster.Decided
	beats   map[string]time.Time
	lives   map[string]time.Duration
	objects metal3.Input
	cas     *x509.CertPool
	casErr  error
	// cachedBeats, if set, is what a stalled watch of the Leases shows.
	cachedBeats map[string]time.Time
	// large is set if only the nodes that are named are read afresh.
	large bool
	// awayErr is why the API server is away, and refuses has the CSRs whose approval it refuses.
	awayErr error
	refuses map[string]bool
	// These are how long the API server takes.
	readDelay, writeDelay, patchDelay time.Duration
	approved                          map[string]time.Time
	reasons                           map[string]approver.Reason
	events                            []string
	patches                           int
}

func inWorld(t *testing.T, run func(w *world)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		time.Sleep(time.Until(fixture.Now))
		log, hook := test.NewNullLogger()
		w := &world{
			Lab: fixture.New(), t: t, log: hook, daemon: New(config.Config{Approve: true, PatchAddresses: true}, log),
			beats: map[string]time.Time{}, lives: map[string]time.Duration{}, refuses: map[string]bool{},
			approved: map[string]time.Time{}, reasons: map[string]approver.Reason{},
		}
		w.hints = make(chan struct{}, 1)
		w.daemon.sources, w.daemon.clusters, w.daemon.inquirer = w, clusters{w, w}, &w.wire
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
	w.quietly(do)
	w.daemon.rouse()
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
	template := &x509.CertificateRequest{
		Subject: pkix.Name{CommonName: "system:node:" + node, Organization: []string{"system:nodes"}},
	}
	csr := approver.CSR{
		Signer: "kubernetes.io/kube-apiserver-client-kubelet", Usages: []string{"digital signature", "client auth"},
		Username: "system:bootstrap:abcdef", Groups: []string{"system:bootstrappers"}, Created: created,
	}
	for _, san := range sans {
		csr.Signer, csr.Usages[1] = "kubernetes.io/kubelet-serving", "server auth"
		csr.Username, csr.Groups = "system:node:"+node, []string{"system:nodes"}
		if ip := net.ParseIP(san); ip != nil {
			template.IPAddresses = append(template.IPAddresses, ip)
		} else {
			template.DNSNames = append(template.DNSNames, san)
		}
	}
	der, err := x509.CreateCertificateRequest(nil, template, ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize)))
	if err != nil {
		panic(err)
	}
	csr.PEM = pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE REQUEST", Bytes: der})
	request, _ := approver.Parse(csr)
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
			w.t.Fatalf("%s has the reason %q and was approved at %v, want %s\n%s", csr, w.reasons[csr], at, reason, w.story())
		}
	})
}

func (w *world) passesWithin(csr string, d time.Duration) {
	w.t.Helper()
	time.Sleep(d)
	synctest.Wait()
	w.quietly(func() {
		if _, approved := w.approved[csr]; !approved {
			w.t.Fatalf("%s is still pending\n%s", csr, w.story())
		}
	})
}

func (w *world) story() string {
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

func (w *world) Session() (s session, err error) {
	w.quietly(func() { err = w.awayErr })
	if err != nil {
		return nil, err
	}
	return w, nil
}

func (*world) Close()                     {}
func (*world) Run(ctx context.Context)    { <-ctx.Done() }
func (*world) Server() string             { return "k8s.home.test" }
func (*world) Stalled() time.Duration     { return 0 }
func (*world) String() string             { return "the API server" }
func (*world) URL() string                { return "https://k8s.home.test:6443" }
func (*world) Identity() string           { return "home" }
func (*world) ClusterName() string        { return "home" }
func (*world) Lacks() []inventory.Problem { return nil }

func (w *world) Decisions() []cluster.Decided { return w.decided }

func (w *world) CSRs() (csrs []*cluster.CSR, _ error) {
	w.quietly(func() { csrs = slices.Clone(w.pending) })
	return csrs, nil
}

func (w *world) CachedNodes() cluster.Nodes { return w.nodes(func(string) bool { return false }) }

func (w *world) ReadNodes(_ context.Context, names []string) cluster.Nodes {
	nodes := w.nodes(func(name string) bool { return !w.large || slices.Contains(names, name) })
	if w.large {
		nodes.CachedAt = time.Now().Add(-second)
	}
	var delay time.Duration
	w.quietly(func() { delay = w.readDelay })
	time.Sleep(delay)
	return nodes
}

func (w *world) nodes(isRead func(node string) bool) (n cluster.Nodes) {
	w.quietly(func() {
		n = cluster.Nodes{Cluster: w.Cluster, At: time.Now()}
		n.Cluster.Nodes = slices.Clone(w.Cluster.Nodes)
		for _, node := range w.Cluster.Nodes {
			n.States = append(n.States, cluster.NodeState{Node: node})
		}
		beats := maps.Clone(w.beats)
		for name, at := range w.cachedBeats {
			if !isRead(name) {
				beats[name] = at
			}
		}
		n.Evidence = approver.Evidence{
			Now: time.Now(), Heartbeats: beats, Durations: maps.Clone(w.lives), Revisions: map[string]uint64{},
		}
		for name, at := range beats {
			n.Evidence.Revisions[name] = uint64(at.Unix())
		}
	})
	return n
}

func (w *world) Objects(name, _ string) (objects cluster.Objects) {
	w.quietly(func() { objects = cluster.NewObjects(w.objects, name) })
	for _, m := range objects.Input.Machines {
		objects.Meta[m.Ref()] = cluster.Meta{Identity: cluster.Identity{UID: m.Name, Version: "1"}}
	}
	return objects
}

func (w *world) Approve(_ context.Context, csr *cluster.CSR, _ string) (err error) {
	w.quietly(func() {
		if w.refuses[csr.Name] {
			err = errors.New("a webhook refuses it")
			return
		}
		w.approved[csr.Name] = time.Now()
		w.pending = slices.DeleteFunc(w.pending, func(c *cluster.CSR) bool { return c == csr })
	})
	time.Sleep(w.writeDelay)
	return err
}

func (w *world) ExplainPending(_ context.Context, csr *cluster.CSR, v approver.Verdict) error {
	w.quietly(func() { w.reasons[csr.Name], w.events = v.Reason, append(w.events, v.Message()) })
	return nil
}

func (w *world) Patch(ctx context.Context, _ metal3.Plan, _ cluster.Meta) error {
	w.quietly(func() { w.patches++ })
	select {
	case <-ctx.Done():
	case <-time.After(w.patchDelay):
	}
	return nil
}

func (w *world) KubeletCAs(context.Context) (roots *x509.CertPool, err error) {
	w.quietly(func() { roots, err = w.cas, w.casErr })
	return roots, err
}

func (w *world) WarnOfNode(_ context.Context, name, reason, _ string) error {
	w.quietly(func() { w.events = append(w.events, name+" "+reason) })
	return nil
}

func (*world) Warn(context.Context, metal3.Ref, cluster.Meta, string, string) error { return nil }

func (*world) AddStatements(opts inventory.Options, _ cluster.Nodes) (inventory.Options, error) {
	return opts, nil
}

func (*world) Store(context.Context, inventory.StoredEntry) error { return errors.ErrUnsupported }
func (*world) Forget(context.Context, string) error               { return errors.ErrUnsupported }
