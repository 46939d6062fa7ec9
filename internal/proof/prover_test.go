package proof

import (
	"context"
	"crypto/x509"
	"errors"
	"fmt"
	"net/netip"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/sirupsen/logrus/hooks/test"
	"golang.org/x/time/rate"

	"github.com/nodevouch/nodevouch/hypervisor/inventory"
	"github.com/nodevouch/nodevouch/hypervisor/probe"
	"github.com/nodevouch/nodevouch/test/fixture"
)

// world is a cluster and its kubelets, on a fake clock. It makes a pass whenever the prover asks
// for one. A port that it does not know hangs.
type world struct {
	*fixture.Lab
	t       *testing.T
	options Options
	prover  *Prover
	log     *test.Hook
	wake    chan struct{}

	mu                         sync.Mutex
	input                      Input
	certificates               map[string]string
	shown                      map[netip.Addr]inventory.Handshake
	report                     Report
	events                     []string
	caErr, eventErr            error
	handshakes, open, mostOpen int
}

func inWorld(t *testing.T, run func(w *world)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		log, hook := test.NewNullLogger()
		w := &world{
			Lab: fixture.New(), t: t, log: hook, wake: make(chan struct{}, 1),
			certificates: map[string]string{}, shown: map[netip.Addr]inventory.Handshake{},
		}
		w.Probes().AsksDNS = false
		w.input = Input{Cluster: w, Record: true, Skew: time.Until(realNow)}
		w.options = Options{Log: log, Changed: w.askForPass, Handshake: w.handshake}
		run(w)
	})
}

// realNow is when the test's CA is valid. A fake clock starts long before that.
var realNow = time.Now()

func (w *world) askForPass() {
	select {
	case w.wake <- struct{}{}:
	default:
	}
}

func (w *world) start() {
	w.prover = New(w.options)
	var running sync.WaitGroup
	w.t.Cleanup(running.Wait)
	running.Go(func() { w.prover.Run(w.t.Context()) })
	running.Go(func() {
		for {
			select {
			case <-w.t.Context().Done():
				return
			case <-w.wake:
				w.pass()
			}
		}
	})
	w.change(func() {})
}

func (w *world) pass() {
	w.mu.Lock()
	in := w.input
	in.Inventory, in.ReadAt = w.Join(), time.Now()
	for _, node := range w.Cluster.Nodes {
		in.Nodes = append(in.Nodes, Node{Node: node, Certificate: w.certificates[node.Name]})
	}
	w.mu.Unlock()
	report := w.prover.Update(in)
	w.locked(func() { w.report = report })
}

func (w *world) locked(do func()) {
	w.mu.Lock()
	defer w.mu.Unlock()
	do()
}

func (w *world) change(do func()) {
	w.locked(do)
	w.askForPass()
	synctest.Wait()
}

func (w *world) KubeletCAs(context.Context) (roots *x509.CertPool, err error) {
	w.locked(func() { err = w.caErr })
	if err != nil {
		return nil, err
	}
	return ca.Pool(), nil
}

func (w *world) WarnOfNode(_ context.Context, node, reason, _ string) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.eventErr == nil {
		w.events = append(w.events, node+" "+reason)
	}
	return w.eventErr
}

func (w *world) handshake(ctx context.Context, target netip.AddrPort) (seen inventory.Handshake) {
	w.locked(func() {
		seen = w.shown[target.Addr()]
		w.handshakes++
		w.open++
		w.mostOpen = max(w.mostOpen, w.open)
	})
	defer w.locked(func() { w.open-- })
	if seen.Target = target; seen.Chain == nil {
		seen.Outcome, seen.Err = inventory.TimedOut, errors.New("the port is silent")
		select {
		case <-ctx.Done():
		case <-time.After(probe.HandshakeTimeout):
		}
	}
	return seen
}

// join adds a node whose guest shows a certificate, if one is given.
func (w *world) join(name, ip string, cert *x509.Certificate) fixture.VM {
	vm := w.VM(name, fixture.Home).Reserve(name, ip)
	vm.Domain().NICs[0].Port = "tap-" + name
	w.LiveNode(name, vm.UUID, ip)
	if cert != nil {
		w.shows(vm, ip, cert)
	}
	return vm
}

func (w *world) joinMany(count int, cert *x509.Certificate) {
	for i := range count {
		w.join(fmt.Sprint("node-", i), fmt.Sprintf("2001:db8::1:%x", i), cert)
	}
}

var workers, masters = ca.Issue("worker").Leaf, ca.Issue("master").Leaf

func (w *world) shows(vm fixture.VM, ip string, cert *x509.Certificate) {
	w.shown[netip.MustParseAddr(ip)] = inventory.Handshake{
		Outcome: inventory.Completed, Chain: []*x509.Certificate{cert},
		Wire: inventory.Result{MAC: vm.MAC, Bridge: "br0", Ports: []string{vm.Domain().NICs[0].Port}},
	}
}

// logged lets time pass, and checks how many lines of the log then have the text.
func (w *world) logged(after time.Duration, text string, want int) {
	w.t.Helper()
	time.Sleep(after)
	synctest.Wait()
	var all strings.Builder
	for _, entry := range w.log.AllEntries() {
		fmt.Fprintln(&all, "", entry.Message)
	}
	if got := strings.Count(all.String(), text); got != want {
		w.t.Fatalf("the log has %q %d times, want %d:\n%.3000s", text, got, want, &all)
	}
}

func TestSilentPortsCostLittleAndHoldNothingUp(t *testing.T) {
	inWorld(t, func(w *world) {
		const nodes, mostRepeats, mostAtOnce = 500, 20 + 610, 32
		w.joinMany(nodes, nil)
		w.start()
		time.Sleep(time.Second)
		w.change(func() { w.join("worker", home, workers) })
		w.logged(probe.HandshakeTimeout, " proven: ", 1)
		time.Sleep(10 * time.Minute)
		w.locked(func() {
			if w.handshakes < nodes || w.handshakes > nodes+mostRepeats || w.mostOpen > mostAtOnce {
				t.Errorf("%d handshakes, of which %d at once", w.handshakes, w.mostOpen)
			}
		})
	})
}

func TestChecksAgainForANewCertificateAndARestart(t *testing.T) {
	inWorld(t, func(w *world) {
		vm := w.join("worker", home, workers)
		w.start()
		w.logged(time.Hour+time.Minute, " proven: ", 1)
		w.change(func() {
			w.shows(vm, home, masters)
			w.certificates["worker"] = "csr-1"
		})
		w.logged(minInterval, "contradicted: ", 1)
		w.logged(time.Hour, "contradicted: ", 1)
		w.change(func() {
			w.shows(vm, home, workers)
			vm.Domain().Started = time.Now()
		})
		w.logged(minInterval, " proven: ", 2)
		if got := fmt.Sprint(w.events); got != "[worker NodeContradicted]" {
			t.Errorf("got the Events %s", got)
		}
	})
}

func TestANodeCannotHaveItselfCheckedWithoutEnd(t *testing.T) {
	inWorld(t, func(w *world) {
		w.join("worker", home, workers)
		w.start()
		for i := range 100 {
			time.Sleep(minInterval / 10)
			w.change(func() { w.certificates["worker"] = fmt.Sprint("csr-", i) })
		}
		if w.handshakes != 11 {
			t.Errorf("%d handshakes in 10 s", w.handshakes)
		}
	})
}

func TestADomainsNewPortIsNoContradiction(t *testing.T) {
	inWorld(t, func(w *world) {
		vm := w.join("worker", home, workers)
		w.start()
		w.logged(decidedFactor*minInterval-time.Second, " proven: ", 1)
		w.locked(func() {
			vm.Domain().NICs = []inventory.NIC{{MAC: vm.MAC, Network: fixture.Home, Port: "tap-new"}}
			w.shows(vm, home, workers)
		})
		w.logged(3*time.Second, " proven: ", 2)
		w.logged(0, "contradicted", 0)
	})
}

func TestWarnsOnlyBesideANodeThatIsNotProven(t *testing.T) {
	inWorld(t, func(w *world) {
		w.join("worker", home, workers)
		w.join("taken", "192.0.2.11", nil)
		w.join("quiet", "192.0.2.12", nil)
		created := w.Cluster.Nodes[0].Created
		w.input.Waiting = []WaitingCSR{
			{"csr-1", "worker", "NodeAlive", created}, {"csr-2", "taken.home.test", "NodeAlive", created},
			{"left-over", "quiet", "Superseded", created.Add(-time.Minute)},
		}
		w.start()
		w.logged(time.Minute, "may have taken the name", 1)
		w.logged(0, "client CSR csr-2 waits as NodeAlive", 1)
	})
}

func TestNoHandshakeWithoutProbe(t *testing.T) {
	inWorld(t, func(w *world) {
		w.join("worker", home, workers)
		w.input.NoProbe = true
		w.start()
		w.logged(time.Minute, "proven", 0)
		if got := w.report.Nodes["worker"]; w.handshakes > 0 || !strings.Contains(got.Message, "--probe=false") {
			t.Errorf("%d handshakes, and %+v", w.handshakes, got)
		}
	})
}

func TestChecksPauseWhileTheClusterIsAway(t *testing.T) {
	inWorld(t, func(w *world) {
		w.join("worker", home, workers)
		w.start()
		w.change(func() { w.input.Cluster = nil })
		w.logged(time.Hour, " proven: ", 1)
		w.change(func() { w.input.Cluster, w.caErr = w, errors.New("down") })
		if got := w.report.Nodes["worker"]; w.handshakes != 2 || got.Status != Proven {
			t.Errorf("%d handshakes, and %+v", w.handshakes, got)
		}
	})
}

func TestANameThatOnlyTheNodeGivesIsLookedUpFirst(t *testing.T) {
	for pointsAt, proofs := range map[string]int{home: 1, away: 0} {
		inWorld(t, func(w *world) {
			w.Probes().AsksDNS = true
			vm := w.VM("vm_", fixture.Home).Lease("", home)
			vm.Domain().NICs[0].Port = "tap0"
			w.Node("worker", vm.UUID, home)
			w.shows(vm, home, workers)
			w.start()
			w.logged(time.Second, " proven: ", 0)
			w.change(func() {
				w.Resolves("worker.home.test", pointsAt)
				w.input.Statuses = inventory.QueryStatuses{{Kind: inventory.AddressesOf, Name: "worker.home.test"}: {}}
			})
			w.logged(time.Minute, " proven: ", proofs)
		})
	}
}

func TestContradictionsKeepToTheRateOfEvents(t *testing.T) {
	inWorld(t, func(w *world) {
		const perSecond, burst, nodes = 2, 20, 70
		w.options.Events = rate.NewLimiter(perSecond, burst)
		w.joinMany(nodes, masters)
		w.start()
		w.logged(3*time.Second, "contradicted: ", nodes)
		w.locked(func() {
			if len(w.events) > burst+3*perSecond {
				t.Errorf("%d Events in 3 s", len(w.events))
			}
		})
		w.logged(10*time.Minute, "cannot record", 0)
		if len(w.events) != nodes {
			t.Errorf("%d Events in the end", len(w.events))
		}
	})
}

func TestAnEventThatFailsIsLoggedOnceAndRecordedLater(t *testing.T) {
	inWorld(t, func(w *world) {
		w.join("worker", home, masters)
		w.eventErr = errors.New("forbidden")
		w.start()
		w.logged(time.Hour, "cannot record the contradiction", 1)
		w.locked(func() { w.eventErr = nil })
		if w.logged(time.Hour, "contradicted: ", 1); len(w.events) != 1 {
			t.Errorf("got the Events %v", w.events)
		}
	})
}

func TestADryRunRecordsNoEventThatIsStillOwed(t *testing.T) {
	inWorld(t, func(w *world) {
		w.join("worker", home, masters)
		w.eventErr = errors.New("forbidden")
		w.start()
		w.logged(time.Hour, "cannot record the contradiction", 1)
		w.change(func() { w.input.Record = false })
		w.locked(func() { w.eventErr = nil })
		if w.logged(time.Hour, "contradicted: ", 1); len(w.events) != 0 {
			t.Errorf("got the Events %v", w.events)
		}
	})
}

func TestAScreenGetsAllResultsInTimeHoweverManyPortsHang(t *testing.T) {
	inWorld(t, func(w *world) {
		const nodes = 5000
		w.options.ForScreen = true
		w.joinMany(nodes, nil)
		w.start()
		if w.report.Awaited.IsZero() {
			t.Error("no result is awaited at first")
		}
		time.Sleep(3 * probe.HandshakeTimeout)
		synctest.Wait()
		if len(w.report.Nodes) != nodes || !w.report.Awaited.IsZero() {
			t.Errorf("%d nodes, and a result is awaited since %s", len(w.report.Nodes), w.report.Awaited)
		}
	})
}
