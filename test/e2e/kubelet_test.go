package e2e

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"net"
	"strings"
	"testing"
	"time"

	"github.com/samber/lo"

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
func (k *kubelet) vouch(flags ...string) { k.runAsShipped(append(flags, "--only", k.guest.Name)...) }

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

// sendsTheAlert checks what the port of a waiting kubelet answers, at the address in a verdict.
func (k *kubelet) sendsTheAlert(verdict lab.Line) {
	k.Helper()
	_, rest, _ := strings.Cut(verdict.Msg, "its kubelet answers at ")
	ip, _, _ := strings.Cut(rest, ",")
	_, err := tls.Dial("tcp", net.JoinHostPort(ip, fmt.Sprint(lab.KubeletPort)), &tls.Config{InsecureSkipVerify: true})
	lab.Equal(k, fmt.Sprint(err), "remote error: tls: internal error")
}

func (k *kubelet) clockIsOff(by time.Duration) {
	k.Helper()
	renewed, err := time.Parse(`"`+time.RFC3339+`"`,
		shared.Object("Lease", "kube-node-lease", k.name).Field(k, "spec", "renewTime"))
	if off := time.Until(renewed); err != nil || (off-by).Abs() > time.Hour {
		k.Errorf("the guest's clock is off by %s, not %s: %v", off, by, err)
	}
}

func TestSlowKubeletWhoseCertificatesExpiredWhileItSlept(t *testing.T) {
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

func TestSlowKubeletThatIsReinstalledWithItsClockDaysAhead(t *testing.T) {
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
	k.sendsTheAlert(abandoned)
	k.guest.Stop(k)
	k.daemon.Stop(k)

	k.vouch()
	k.guest.Start(k)
	// The boot, and the minute that follows the denial, are each a wait of their own.
	k.await("client", "denied: more than one key")
	k.joins("it has no node yet")
	// The restart made a second key. Both were denied, and the kubelet then asked with a third.
	keys := map[string]bool{}
	decided := k.daemon.Lines(func(l lab.Line) bool {
		return l.Node == k.name && l.Kind == "client" && (l.IsApproval() || strings.HasPrefix(l.Msg, "denied"))
	})
	var reasons []string
	for _, line := range decided {
		block, _ := pem.Decode([]byte(shared.Object("CertificateSigningRequest", "", line.CSR).Request(k)))
		keys[string(lo.Must(x509.ParseCertificateRequest(block.Bytes)).RawSubjectPublicKeyInfo)] = true
		reasons = append(reasons, line.Reason)
	}
	lab.Equal(k, fmt.Sprint(reasons, len(keys)), "[AskAgain AskAgain NodeVouchApproved] 3")
	k.refuses(lab.Client(k.name), "Superseded")
	k.clockIsOff(-72 * time.Hour)
}
