package daemon

import (
	"context"
	"crypto/x509"
	"errors"
	"fmt"
	"net/netip"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/samber/lo"

	"github.com/nodevouch/nodevouch/approver"
	"github.com/nodevouch/nodevouch/hypervisor/inventory"
	"github.com/nodevouch/nodevouch/hypervisor/probe"
	"github.com/nodevouch/nodevouch/internal/cluster"
	"github.com/nodevouch/nodevouch/test/fixture"
)

// kubelets answers the prover in a world. A port that it does not know hangs.
type kubelets struct {
	*world
	ca     fixture.CA
	shown  map[netip.Addr]inventory.Handshake
	visits int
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
	})
	if s.Target = target; s.Chain == nil {
		s.Err = errors.New("the port is silent")
		select {
		case <-ctx.Done():
		case <-time.After(probe.HandshakeTimeout):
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

func (k *kubelets) joinSilent(count int) {
	for i := range count {
		k.join(fmt.Sprint("silent-", i), fmt.Sprintf("2001:db8::1:%x", i), "")
	}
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

// The prover's own rules are tested in its package. These tests are of what a pass hands to it.

func TestPortsThatHangHoldUpNoApproval(t *testing.T) {
	withKubelets(t, func(k *kubelets) {
		k.joinSilent(500)
		k.VM("new", fixture.Home).Reserve("new", "192.0.2.11")
		k.start()
		k.file("new")
		k.passesWithin("new", 0)
	})
}

func TestTheProverLearnsOfNewCertificatesAndWaitingCSRs(t *testing.T) {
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
		if got := fmt.Sprint(k.events); got != "[worker NodeContradicted]" {
			t.Errorf("got the Events %s", got)
		}
		k.file("worker.home.test")
		k.logs(time.Minute, "client CSR worker.home.test waits as NodeAlive", 1)
	})
}

func TestOnlyWithProbeDoesAPassAskForProofs(t *testing.T) {
	for _, mayProbe := range []bool{true, false} {
		withKubelets(t, func(k *kubelets) {
			k.join("worker", "192.0.2.10", "worker")
			k.daemon.cfg.Probe.Probe = mayProbe
			k.start()
			k.logs(time.Minute, "proven", lo.Ternary(mayProbe, 1, 0))
			if forProofs := k.prober.asked().ForProofs; forProofs != mayProbe || (k.visits > 0) != mayProbe {
				t.Errorf("with --probe=%t: %d handshakes, and lookups for proofs are %t", mayProbe, k.visits, forProofs)
			}
		})
	}
}

func TestVerifyEndsInTimeHoweverManyPortsHang(t *testing.T) {
	withKubelets(t, func(k *kubelets) {
		const nodes = 5000
		k.joinSilent(nodes)
		s, took := k.firstSnapshot(verifyTimeout, verifyWait)
		if checked := len(s.Checked()); took > 15*time.Second || checked != nodes {
			t.Errorf("%d nodes have a result after %s", checked, took)
		}
	})
}
