package daemon

import (
	"context"
	"crypto/x509"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/nodevouch/nodevouch/approver"
	"github.com/nodevouch/nodevouch/hypervisor/inventory"
	"github.com/nodevouch/nodevouch/hypervisor/probe"
	"github.com/nodevouch/nodevouch/internal/cluster"
	"github.com/nodevouch/nodevouch/test/fixture"
)

const handshakeTimeout = 5 * time.Second

// kubelets answers the prover in a world. A port that it does not know hangs.
type kubelets struct {
	*world
	ca                 fixture.CA
	shown              map[netip.Addr]inventory.Handshake
	visits, open, most int
}

func withKubelets(t *testing.T, run func(k *kubelets)) {
	t.Helper()
	inWorld(t, func(w *world) {
		k := &kubelets{world: w, ca: fixture.NewCA("cluster"), shown: map[netip.Addr]inventory.Handshake{}}
		w.cas, w.daemon.cfg.Probe.Probe, w.daemon.handshake = k.ca.Pool(), true, k.handshake
		w.prober.found = *w.Probes()
		w.More = nil
		run(k)
	})
}

func (k *kubelets) handshake(ctx context.Context, target netip.AddrPort) (s inventory.Handshake) {
	k.quietly(func() {
		s = k.shown[target.Addr()]
		k.visits++
		k.open++
		k.most = max(k.most, k.open)
	})
	defer k.quietly(func() { k.open-- })
	if s.Target = target; s.Chain == nil {
		s.Err = errors.New("the port is silent")
		select {
		case <-ctx.Done():
		case <-time.After(handshakeTimeout):
		}
	}
	return s
}

// join adds a node whose guest shows the certificate of holder, if there is one.
func (k *kubelets) join(name, ip, holder string) fixture.VM {
	vm := k.VM(name, fixture.Home).Reserve(name, ip)
	vm.Domain().NICs[0].Port = "tap-" + name
	k.Node(name, vm.UUID, ip)
	k.beats[name], k.lives[name] = time.Now(), 24*time.Hour
	if holder != "" {
		k.shows(vm, ip, holder)
	}
	return vm
}

func (k *kubelets) shows(vm fixture.VM, ip, holder string) {
	k.shown[netip.MustParseAddr(ip)] = inventory.Handshake{
		Chain: []*x509.Certificate{k.ca.Issue(holder).Leaf},
		Wire:  inventory.Result{MAC: vm.MAC, Bridge: "br0", Ports: []string{vm.Domain().NICs[0].Port}},
	}
}

// logs lets time pass, and checks how often the log then has the text.
func (k *kubelets) logs(after time.Duration, text string, times int) {
	k.t.Helper()
	time.Sleep(after)
	synctest.Wait()
	if got := strings.Count(k.logText(), text); got != times {
		k.t.Fatalf("the log has %q %d times, want %d:\n%s", text, got, times, k.logText())
	}
}

func TestSilentPortsCostLittleAndHoldNothingUp(t *testing.T) {
	withKubelets(t, func(k *kubelets) {
		const nodes = 500
		for i := range nodes {
			k.join(fmt.Sprint("silent-", i), fmt.Sprintf("2001:db8::1:%x", i), "")
		}
		k.VM("new", fixture.Home).Reserve("new", "192.0.2.11")
		k.start()
		k.file("new")
		k.passesWithin("new", 0)
		time.Sleep(time.Second)
		k.change(func() { k.join("late", "192.0.2.10", "late") })
		k.logs(handshakeTimeout, " proven: ", 1)
		time.Sleep(10 * time.Minute)
		k.quietly(func() {
			if most := nodes + 630; k.visits < nodes || k.visits > most || k.most > 32 {
				t.Errorf("%d handshakes, of which %d at once", k.visits, k.most)
			}
		})
	})
}

func TestChecksAgainForANewCertificateAndARestart(t *testing.T) {
	withKubelets(t, func(k *kubelets) {
		vm := k.join("worker", "192.0.2.10", "worker")
		k.start()
		k.logs(time.Hour+time.Minute, " proven: ", 1)
		k.change(func() {
			k.shows(vm, "192.0.2.10", "master")
			k.decided = []cluster.Decided{
				{Name: "csr-1", Node: "worker", Kind: approver.Serving, Outcome: cluster.Signed, Created: time.Now()},
			}
		})
		k.logs(2*time.Second, "contradicted: ", 1)
		k.logs(time.Hour, "contradicted: ", 1)
		k.change(func() {
			k.shows(vm, "192.0.2.10", "worker")
			vm.Domain().Started = time.Now()
		})
		k.logs(2*time.Second, " proven: ", 2)
		if got := fmt.Sprint(k.events); got != "[worker NodeContradicted]" {
			t.Errorf("got the Events %s", got)
		}
	})
}

func TestWarnsOnlyBesideANodeThatIsNotProven(t *testing.T) {
	withKubelets(t, func(k *kubelets) {
		k.join("genuine", "192.0.2.10", "genuine")
		k.join("taken", "192.0.2.11", "")
		k.join("quiet", "192.0.2.12", "")
		k.pending = append(k.pending, newCSR("left-over", "quiet", time.Now().Add(-48*time.Hour)))
		k.start()
		k.file("genuine")
		k.file("taken.home.test")
		k.logs(time.Minute, "may have taken the name", 1)
		k.logs(0, "client CSR taken.home.test waits as NodeAlive", 1)
	})
}

func TestNoHandshakeWithoutProbe(t *testing.T) {
	withKubelets(t, func(k *kubelets) {
		k.join("worker", "192.0.2.10", "worker")
		k.daemon.cfg.Probe.Probe = false
		k.start()
		k.logs(time.Minute, "proven", 0)
		if k.visits > 0 {
			t.Errorf("%d handshakes", k.visits)
		}
	})
}

func TestANameThatOnlyTheNodeGivesIsLookedUpFirst(t *testing.T) {
	for pointsAt, proofs := range map[string]int{"192.0.2.10": 1, "192.0.2.11": 0} {
		withKubelets(t, func(k *kubelets) {
			k.prober.found.AsksDNS = true
			vm := k.VM("vm_", fixture.Home).Lease("", "192.0.2.10")
			vm.Domain().NICs[0].Port = "tap0"
			k.Node("worker", vm.UUID, "192.0.2.10")
			k.shows(vm, "192.0.2.10", "worker")
			k.start()
			k.logs(time.Second, " proven: ", 0)
			query := lookup("worker.home.test")
			needs := k.prober.asked()
			if !needs.ForProofs || !slices.Contains(probe.NameLookups(needs.Inventory, "worker"), query) {
				t.Errorf("asked %+v", needs)
			}
			k.change(func() { k.prober.answer(query, inventory.QueryStatus{}, pointsAt) })
			k.logs(time.Minute, " proven: ", proofs)
		})
	}
}

func TestVerifyEndsInTimeHoweverManyPortsHang(t *testing.T) {
	withKubelets(t, func(k *kubelets) {
		const nodes = 5000
		for i := range nodes {
			k.join(fmt.Sprint("silent-", i), fmt.Sprintf("2001:db8::1:%x", i), "")
		}
		s, took := k.firstSnapshot(verifyTimeout, verifyWait)
		if checked := len(s.Checked()); took > 15*time.Second || checked != nodes {
			t.Errorf("%d nodes have a result after %s", checked, took)
		}
	})
}
