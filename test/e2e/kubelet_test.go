package e2e

import (
	"strings"
	"testing"
	"time"

	"github.com/nodevouch/nodevouch/test/lab"
)

// kubelet is a real one. It shows that Leases, UUIDs and CSRs are what the rules
// take them for.
type kubelet struct {
	*scene
	guest *lab.Domain
	name  string
}

func newKubelet(t *testing.T, name string, clockOffset time.Duration) *kubelet {
	k := &kubelet{scene: &scene{T: t, net: shared.Main}, name: name}
	k.guest = shared.Guest(t, "vm_"+name, lab.Boot{
		Hostname: name, Token: lab.KubeadmToken, ClockOffset: int(clockOffset.Seconds()),
	})
	t.Cleanup(func() {
		if t.Failed() {
			t.Log(k.guest.Console())
		}
	})
	return k
}

// vouch starts a daemon that leaves the other tests' guests alone.
func (k *kubelet) vouch(flags ...string) { k.run(append(flags, "--only", k.guest.Name)...) }

func (k *kubelet) await(kind, text string) lab.Line {
	k.Helper()
	return k.daemon.Await(k, kind+" CSR: "+text, func(l lab.Line) bool {
		return l.Node == k.name && l.Kind == kind && strings.Contains(l.Msg, text)
	})
}

func (k *kubelet) joins(evidence string) {
	k.Helper()
	k.await("client", "approved: domain "+k.guest.Name+" is running and has the name "+k.name+" from its lease; "+evidence)
	lab.Eventually(k, "the Node to be Ready and to serve TLS", func() bool {
		node, ready := shared.ReadyNode(k, k.name)
		return ready && lab.ServesTLS(k, k.name, node.Status.Addresses[0].Address)
	})
}

func (k *kubelet) clockIsOff(by time.Duration) {
	k.Helper()
	renewed, err := time.Parse(`"`+time.RFC3339+`"`,
		shared.Object("Lease", "kube-node-lease", k.name).Field(k, "spec", "renewTime"))
	if off := time.Until(renewed); err != nil || (off-by).Abs() > time.Hour {
		k.Errorf("the guest's clock is off by %s, not %s: %v", off, by, err)
	}
}

func TestKubeletWhoseCertificatesExpiredWhileItSlept(t *testing.T) {
	t.Parallel()
	// Whatever other tests get signed meanwhile lasts long enough for them.
	const life = 10 * 24 * time.Hour
	k := newKubelet(t, "sleeper", 0)
	shared.SignFor(k, life, func() {
		k.vouch()
		k.guest.Start(k)
		k.joins("it has no node yet")
	})
	lab.Eventually(k, "the certificates to be saved", func() bool {
		return k.guest.HasSaved(k, "kubelet-server-current.pem")
	})
	k.guest.Stop(k)
	k.daemon.Stop(k)

	// A kubelet goes by its own clock, so only that has to sleep.
	k.guest.SetClock(k, life+24*time.Hour)
	k.vouch()
	k.guest.Start(k)
	k.joins("its node has gone silent")
	lab.Contains(k, k.guest.WholeConsole(k), "expired")
}

func TestKubeletThatIsReinstalledWithItsClockDaysAhead(t *testing.T) {
	t.Parallel()
	k := newKubelet(t, "ahead", 72*time.Hour)
	k.vouch()
	k.guest.Start(k)
	k.joins("it has no node yet")
	parked := k.refuses(lab.Client(k.name), "Superseded")
	k.clockIsOff(72 * time.Hour)

	k.guest.Stop(k)
	k.guest.Wipe(k)
	k.guest.Start(k)
	k.joins("its node has gone silent")
	lab.Equal(k, parked.Field(k, "status", "conditions"), "null")
}

func TestKubeletThatRestartsInMidBootstrapWithItsClockDaysBehind(t *testing.T) {
	t.Parallel()
	k := newKubelet(t, "behind", -72*time.Hour)
	k.vouch("--dry-run")
	k.guest.Start(k)
	abandoned := k.await("client", "would approve")
	k.guest.Stop(k)
	k.daemon.Stop(k)

	k.vouch()
	k.guest.Start(k)
	k.joins("it has no node yet")
	k.daemon.Await(k, "the approval of its second CSR", func(l lab.Line) bool {
		return l.Node == k.name && l.Kind == "client" && l.CSR != abandoned.CSR && strings.HasPrefix(l.Msg, "approved")
	})
	k.refuses(lab.Client(k.name), "Superseded")
	k.clockIsOff(-72 * time.Hour)
}
