package e2e

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/nodevouch/nodevouch/test/lab"
)

// accountFor applies what `nodevouch rbac` prints, and returns a kubeconfig for it.
func (s *scene) accountFor(name string, flags ...string) string {
	s.Helper()
	manifest, _ := s.command(0, append([]string{"rbac", "--service-account", "default:" + s.name(name)}, flags...)...)
	return s.account(manifest)
}

func (s *scene) account(manifest string) string {
	s.Helper()
	account := shared.Create(s, "%s", manifest)
	return lab.WriteKubeconfig(s, s.TempDir()+"/kubeconfig", lab.APIURL, shared.Token(s, account.Namespace, account.Name))
}

// Every other test runs with the default roles.
func TestNarrowerRoles(t *testing.T) {
	s := newScene(t)
	observer, approver := s.accountFor("observer", "--dry-run"), s.accountFor("approver", "--patch-addresses=false")
	patcher := s.accountFor("patcher", "--approve=false")
	workload, management := s.accountFor("workload", "--for", "workload"),
		s.accountFor("management", "--for", "management")

	domain := s.net.Run(s, s.name("worker")).Reserve(s, s.name("worker"), s.net.IP(2))
	metal, _ := s.reserved("metal", 3)
	var good, stranger, machine, host lab.Object
	reset := func() {
		if good.Name != "" {
			for _, o := range []lab.Object{good, stranger, machine, host} {
				o.Delete()
			}
		}
		good, stranger = shared.File(s, signable(domain.Name)), shared.File(s, lab.Client(s.name("stranger")))
		machine, host = shared.Machine(s, domain.Name, "{phase: Provisioning}"),
			shared.BareMetalHost(s, s.name("metal"), metal.MAC, "provisioned")
	}
	// once returns what has been done, and the problems.
	once := func(status int, kubeconfig string, flags ...string) (string, string) {
		s.Helper()
		snapshot := s.snapshot(status,
			slices.Concat([]string{"run", "--once", "--network", s.net.Name, "--kubeconfig", kubeconfig}, flags)...)
		return fmt.Sprintf("approved %t, explained %t, patched %t %t", good.Approval(s).Reason != "",
				len(stranger.Events(s)) > 0,
				machine.Field(s, "status", "addresses") != "null", host.Field(s, "status", "hardware") != "null"),
			strings.Join(snapshot.ProblemLines(), "\n")
	}
	const nothing = "approved false, explained false, patched false false"
	for _, c := range []struct {
		kubeconfig string
		flags      []string
		done       string
		// refused is what fails with every job on.
		refused []string
	}{
		{observer, []string{"--dry-run"}, nothing, []string{
			`"certificatesigningrequests/approval"`, `"machines/status"`, `"baremetalhosts/status"`,
		}},
		{approver, []string{"--patch-addresses=false"}, "approved true, explained true, patched false false",
			[]string{`cannot list resource "hardwaredata"`}},
		{patcher, []string{"--approve=false"}, "approved false, explained false, patched true true",
			[]string{`"certificatesigningrequests/approval"`}},
		{workload, []string{"--machines-kubeconfig", management}, "approved true, explained true, patched true true",
			[]string{`cannot list resource "baremetalhosts"`}},
	} {
		reset()
		done, problems := once(0, c.kubeconfig, c.flags...)
		lab.Equal(s, done+problems, c.done)
		s.doctor(0, append([]string{"--network", s.net.Name, "--kubeconfig", c.kubeconfig}, c.flags...)...).
			has("cluster permissions ok")

		done, problems = once(1, c.kubeconfig)
		lab.Contains(s, problems, c.refused...)
		// A patcher may record Events.
		lab.Equal(s, strings.Replace(done, "approved false, explained true", "approved false, explained false", 1), c.done)
	}
	reset()
	flags := []string{"--network", s.net.Name, "--kubeconfig", observer}
	lab.Equal(s, strings.Join(s.snapshot(0, append([]string{"status"}, flags...)...).ProblemLines(), "\n"), "")
	explanation, _ := s.command(0, append([]string{"explain", stranger.Name}, flags...)...)
	lab.Contains(s, explanation, "UnknownHost")
	node := shared.Node(s, s.name("metal"), metal.UUID, s.net.IP(3))
	node.PatchStatus(s, "kubelet", `{conditions: [{type: Ready, status: "True"}]}`)
	// A new Node would be given time to file a serving CSR.
	node.Age(s, time.Hour)
	shared.Heartbeat(s, node.Name)
	s.command(0, append([]string{"wait", "--node", node.Name, "--timeout", "1m"}, flags...)...)

	done, problems := once(1, management)
	lab.Equal(s, done, nothing)
	lab.Contains(s, problems, "cannot read CSRs", "forbidden")
}

// withoutServingSigner returns a kubeconfig whose approvals of serving CSRs the API server refuses.
func (s *scene) withoutServingSigner() string {
	s.Helper()
	manifest, _ := s.command(0, "rbac", "--service-account", "default:"+s.name("client-only"))
	return s.account(strings.Replace(manifest, ", kubernetes.io/kubelet-serving", "", 1))
}
