package faults

import (
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/nodevouch/nodevouch/test/lab"
	"github.com/nodevouch/nodevouch/test/standin"
)

// The rule that a host's own kubelet must be asking waits for a minute after each denial.

func (s *scene) runAsShipped() {
	s.daemon = shared.RunAsShipped(s, nil, "--network", s.net.Name, "--kubeconfig", s.cluster.Kubeconfig)
}

// waitingHost starts a domain that answers for its reserved address.
func (s *scene) waitingHost(base string, host int) (*lab.Domain, *lab.Port) {
	guest := s.host(base).Reserve(s, "", s.net.IP(host))
	return guest, guest.Static(s, s.net.IP(host))
}

// secondCluster starts one more. dir has its kubeconfig as other/kubeconfig, and the scene's as own/kubeconfig.
func (s *scene) secondCluster() (other *lab.Cluster, dir string) {
	dir = s.TempDir()
	other = shared.Management(s)
	lab.CopyFile(s, s.cluster.Kubeconfig, dir+"/own/kubeconfig")
	lab.CopyFile(s, other.Kubeconfig, dir+"/other/kubeconfig")
	return other, dir
}

func (s *scene) isDeniedToAskAgain(csr lab.Object) {
	s.Helper()
	lab.Contains(s, csr.Field(s, "status", "conditions"), `"reason":"AskAgain"`, `"type":"Denied"`)
}

// joinsAfterOneDenial checks that only the kubelet's second CSR passes, and no sooner than a minute after the denial.
func (s *scene) joinsAfterOneDenial(k *standin.Kubelet, rival lab.Object) {
	s.Helper()
	again := k.CSR(s, 2)
	s.approved(again, "no other key asks")
	k.AwaitCertificate(s)
	for _, csr := range []lab.Object{rival, k.CSR(s, 1)} {
		s.isDeniedToAskAgain(csr)
	}
	denial := s.daemon.Await(s, "the denial", func(l lab.Line) bool {
		return l.CSR == rival.Name && l.Reason == "AskAgain"
	})
	approval := s.daemon.Await(s, "the approval", func(l lab.Line) bool { return l.CSR == again.Name && l.IsApproval() })
	if waited := approval.Time.Sub(denial.Time); waited < 59*time.Second {
		s.Errorf("it passed only %s after the denial", waited)
	}
	lab.Equal(s, fmt.Sprint(len(k.CSRs())), "2")
}

func TestAKubeletThatRestartedWhileItWaited(t *testing.T) {
	s := parallelScene(t)
	guest, port := s.waitingHost("a", 2)
	before := standin.Start(s, s.cluster, port, guest.Name)
	lost := before.CSR(s, 1)
	before.Stop()
	after := standin.Start(s, s.cluster, port, guest.Name)
	s.runAsShipped()
	s.joinsAfterOneDenial(after, lost)
}

func TestAThiefWhoAsksBeforeTheKubelet(t *testing.T) {
	s := parallelScene(t)
	guest, port := s.waitingHost("a", 2)
	s.runAsShipped()
	thief := s.join(guest)
	s.pending(thief, "NoKubelet")
	own := standin.Start(s, s.cluster, port, guest.Name)
	s.joinsAfterOneDenial(own, thief)
	own.Join(s, guest.UUID, s.net.IP(2))
}

func TestAThiefWhoAsksWhileTheGuestIsPaused(t *testing.T) {
	s := parallelScene(t)
	guest, port := s.waitingHost("a", 2)
	own := standin.Start(s, s.cluster, port, guest.Name)
	guest.Virsh(s, "suspend")
	own.CSR(s, 1).Age(s, time.Hour)
	thief := s.join(guest)
	guest.Virsh(s, "resume")
	// Only libvirt can tell this daemon of the pause.
	s.runAsShipped()
	s.joinsAfterOneDenial(own, thief)
}

// A waiting kubelet answers alike whichever cluster it asks.
func TestAKubeletThatAsksOneClusterLetsNoThiefIntoAnother(t *testing.T) {
	s := parallelScene(t)
	other, dir := s.secondCluster()
	guest, port := s.waitingHost("a", 2)
	helper, helperPort := s.waitingHost("helper", 3)
	s.daemon = shared.RunAsShipped(s, nil,
		"--network", s.net.Name, "--clusters", dir+"/*/kubeconfig", "--exclude", helper.Name, "--listen", "127.0.0.1:0")
	hasAddress := func(l lab.Line) bool { return strings.HasPrefix(l.Msg, "serving metrics") }
	_, address, _ := strings.Cut(s.daemon.Await(s, "its address", hasAddress).Msg, " at ")
	s.pending(standin.Start(s, s.cluster, helperPort, helper.Name).CSR(s, 1), "UnknownHost", "--exclude")

	thief := other.File(s, lab.Client(guest.Name).Named("thief"))
	s.pending(thief, "NoKubelet")
	own := standin.Start(s, s.cluster, port, guest.Name)
	s.daemon.Await(s, "the thief's denial", func(l lab.Line) bool { return l.CSR == thief.Name && l.Reason == "AskAgain" })
	own.AwaitCertificate(s)
	own.Join(s, guest.UUID, s.net.IP(2))
	s.isDeniedToAskAgain(thief)

	lab.Contains(s, lab.Fetch(s, address+"/metrics"), `nodevouch_denials_total{lab="other"} 1`,
		`nodevouch_approvals_total{kind="client",lab="other"} 0`, `nodevouch_csrs_pending{lab="other",reason="Contested"} 0`)
}

func TestOnceHearsOfAClusterWhoseOwnWorkHasEnded(t *testing.T) {
	s := ownClusterScene(t)
	other, dir := s.secondCluster()
	guest, port := s.waitingHost("a", 2)
	// The port answers from the start, and its kubelet's CSR comes below.
	standin.Start(s, &shared.Cluster, port, s.net.Name+"-unrelated")
	// A denial keeps the other cluster's work going for a minute.
	other.File(s, lab.Client(guest.Name).Named("denied")).Deny(s)
	thief := other.File(s, lab.Client(guest.Name).Named("thief"))
	once := lab.AsShipped(shared.Command("run", "--once", "--network", s.net.Name,
		"--clusters", dir+"/*/kubeconfig", "--report-dir", dir+"/report"))
	lab.Must(s, once.Start())
	defer func() {
		_ = once.Process.Kill()
		_ = once.Wait()
	}()
	lab.Eventually(s, "the end of the first cluster's work", func() bool {
		_, err := os.Stat(dir + "/report/own/snapshot.json")
		return err == nil
	})

	s.join(guest)
	lab.Eventually(s, "the thief's CSR to be decided", func() bool {
		return thief.Field(s, "status", "conditions") != "null"
	})
	s.isDeniedToAskAgain(thief)
}
