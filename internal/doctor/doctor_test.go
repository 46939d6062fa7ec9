package doctor

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"flag"
	"fmt"
	"io"
	"net"
	"net/netip"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/nodevouch/nodevouch/approver"
	"github.com/nodevouch/nodevouch/hypervisor/inventory"
	"github.com/nodevouch/nodevouch/internal/cluster"
	"github.com/nodevouch/nodevouch/internal/rbac"
	"github.com/nodevouch/nodevouch/internal/screen"
	"github.com/nodevouch/nodevouch/internal/snapshot"
	"github.com/nodevouch/nodevouch/test/fixture"
)

var update = flag.Bool("update", false, "rewrite the golden screens")

// setUp is a healthy lab, to be broken.
type setUp struct {
	*fixture.Lab
	worker     fixture.VM
	facts      ClusterFacts
	management *ClusterFacts
	activities map[string]inventory.Activity
	noDHCP     bool
	readErr    error
	statuses   map[inventory.Query]inventory.QueryStatus
}

func healthy() *setUp {
	s := &setUp{Lab: fixture.New()}
	s.Records.Source, s.Records.URI = "libvirt at qemu:///system", "qemu:///system"
	s.worker = s.VM("lab_worker_0", fixture.Home).Lease("worker-0", "192.0.2.10")
	const user = rbac.ServiceAccountPrefix + rbac.DefaultAccount
	s.facts.Checks = cluster.Checks{
		Jobs:       rbac.Jobs{Nodes: true, Machines: true, Patching: true, Approve: true},
		Kubeconfig: "auth/kubeconfig", Cluster: "lab", User: user, Version: "v1.34.1", DecidedAt: fixture.Now,
		Credentials: []cluster.Credential{{Kind: cluster.Token, User: user, Until: fixture.Now.Add(30 * day)}},
	}
	s.facts.Route = Route{
		Server: &url.URL{Scheme: "https", Host: "k8s.home.test:6443"}, HasCA: true, SkewMargin: time.Second,
		Dials: []Dial{{To: netip.MustParseAddrPort("192.0.2.5:6443")}},
	}
	for _, p := range s.facts.Jobs.Permissions() {
		for _, single := range p.Singles() {
			s.facts.Reviews = append(s.facts.Reviews, cluster.Review{Permission: single, Allowed: true})
		}
	}
	s.csr("csr-a", "worker-0", cluster.Signed, time.Hour)
	return s
}

func (s *setUp) csr(name, node string, outcome cluster.Outcome, ago time.Duration) *cluster.Decided {
	at := fixture.Now.Add(-ago)
	s.facts.Decided = append(s.facts.Decided,
		cluster.Decided{Name: name, Node: node, Outcome: outcome, Created: at, At: at, Reason: "Policy",
			Kind: approver.Client, Joining: true})
	return &s.facts.Decided[len(s.facts.Decided)-1]
}

func (s *setUp) refuse(unserved bool, resources ...string) {
	for i, r := range s.facts.Reviews {
		if slices.Contains(resources, r.Resource) {
			s.facts.Reviews[i].Allowed, s.facts.Reviews[i].Unserved = false, unserved
		}
	}
}

// cutOff leaves of the cluster's facts what is known before the server answers.
func (s *setUp) cutOff() *Route {
	s.facts.Version, s.facts.Reviews, s.facts.Decided, s.facts.Route.SkewMargin = "", nil, nil, 0
	return &s.facts.Route
}

func (s *setUp) rejectCertificate(from, until time.Duration, err error) {
	cert := &x509.Certificate{NotBefore: fixture.Now.Add(from), NotAfter: fixture.Now.Add(until)}
	s.cutOff().TLSErr = &tls.CertificateVerificationError{UnverifiedCertificates: []*x509.Certificate{cert}, Err: err}
}

func (s *setUp) diagnose() Result {
	if len(s.Records.Networks) > 0 {
		s.Network(fixture.Home).DHCP = !s.noDHCP
	}
	f := Facts{Now: fixture.Now, Options: s.Options, Inventory: s.Join(), Cluster: s.facts, Management: s.management,
		NodesKnown: s.facts.Version != "", MachinesErr: s.readErr,
		Sources: []inventory.Records{s.Records}}
	f.Resolver, f.Probe, f.QueryStatuses = true, true, s.statuses
	f.Guests = new(snapshot.Timeline).Add(snapshot.Build(snapshot.Input{
		Now: f.Now, Inventory: f.Inventory, Records: f.Sources, Activities: s.activities,
	}))
	for _, source := range s.More {
		if source.Kind != inventory.Probed {
			f.Sources = append(f.Sources, source)
		}
	}
	return Diagnose(f)
}

var socketClosed = inventory.Problem{
	Found: "/run/libvirt/libvirt-sock: permission denied " +
		"(it needs write permission, which members of the group libvirt have)",
	Fix:     "join that group, and log in again:",
	Command: `sudo usermod -aG libvirt "$USER"`,
}

var busy = inventory.Problem{
	Found: "the domain nas is busy with a job", Fix: "wait for the job to end:", Command: "virsh domcontrol nas",
}

func TestEachResult(t *testing.T) {
	silent := Dial{To: netip.MustParseAddrPort("[2001:db8::5]:6443"), Err: os.ErrDeadlineExceeded}
	for _, c := range []struct {
		// want has every fault and warning, and text is in one of the checks.
		want, text string
		change     func(*setUp)
	}{
		{"", "home, because it holds the API server's address 192.0.2.5", func(*setUp) {}},
		{"libvirt fault", "join that group", func(s *setUp) { s.Records.Err = fmt.Errorf("%w", socketClosed) }},
		{"libvirt warning", "join that group", func(s *setUp) { s.Records.NetworksErr = socketClosed }},
		{"libvirt warning", "not checked, because " + busy.Found, func(s *setUp) {
			domain := s.VM("nas", fixture.Other).Domain()
			domain.Unread, domain.NeverRead, domain.NICs = busy, true, nil
		}},
		{"libvirt warning", busy.Command, func(s *setUp) { s.worker.Domain().Unread = busy }},
		{"files fault", "usermod", func(s *setUp) { s.LeaseFile(); s.More[0].Err = socketClosed }},
		{"", "has no libvirt", func(s *setUp) {
			s.Records = inventory.Records{Kind: inventory.Absent}
			s.LeaseFile(inventory.Lease{MAC: "52:54:00:00:00:01", Addr: netip.MustParseAddr("192.0.2.9")})
		}},
		{"files warning", "no current lease (1 expired)", func(s *setUp) {
			s.LeaseFile(inventory.Lease{Expiry: fixture.Now.Add(-time.Hour)})
		}},
		{"files warning", "file0:3: odd", func(s *setUp) {
			s.ReservationFile()
			s.More[0].Warnings = []string{"file0:3: odd"}
		}},
		{"dhcp fault", `<range start="192.0.2.129" end="192.0.2.254"/>`, func(s *setUp) {
			s.noDHCP, s.Network(fixture.Home).Leases = true, nil
		}},
		{"", "only static addresses", func(s *setUp) {
			s.noDHCP, s.Network(fixture.Home).Leases = true, nil
			s.State("lab_worker_0=worker-0,192.0.2.10")
		}},
		{"dhcp fault", "no DHCP on br9", func(s *setUp) {
			s.Options.Networks, s.worker.Domain().NICs[0] = []string{"br9"}, inventory.NIC{MAC: s.worker.MAC,
				Device: "br9"}
		}},
		{"hosts warning", "no domain is on it yet", func(s *setUp) {
			s.noDHCP, s.Network(fixture.Home).Leases, s.Records.Domains = true, nil, nil
			s.State("lab_worker_0=worker-0,192.0.2.10")
		}},
		{"hosts warning", "was found yet", func(s *setUp) { s.Records.Domains = nil }},
		{"leases fault", "is running, but has no lease", func(s *setUp) { s.VM("a", fixture.Home) }},
		{"leases warning", "has run for 20 s", func(s *setUp) {
			s.VM("a", fixture.Home).Domain().Started = fixture.Now.Add(-20 * time.Second)
		}},
		{"", "each running domain", func(s *setUp) {
			s.Node("a", s.VM("a", fixture.Home).Reserve("a", "192.0.2.3").UUID, "192.0.2.3")
		}},
		{"", "1 is off", func(s *setUp) {
			s.VM("a", fixture.Home).Off()
			s.VM("b", fixture.Other).Domain().Emulated = true
		}},
		{"names warning", "lab_old (off) has the name worker-0", func(s *setUp) {
			s.VM("lab_old", fixture.Home).Lease("worker-0", "192.0.2.11").Off()
		}},
		{"names warning", "gave that name to domain worker-0", func(s *setUp) {
			s.VM("worker-0", fixture.Other)
			s.Network(fixture.Other).DNSDomain = "home.test"
		}},
		{"names fault", "domain worker-0 (off) has a stronger claim", func(s *setUp) {
			s.VM("worker-0", fixture.Home).Off()
		}},
		{"names warning", `"2001:db8::9" from its lease`, func(s *setUp) {
			s.VM("lab_a", fixture.Home).Lease("2001:db8::9", "192.0.2.11")
		}},
		{"macs fault", "domain clone and domain lab_worker_0 have the MAC", func(s *setUp) {
			s.VM("clone", fixture.Home).Domain().NICs[0].MAC, s.Options.Only = s.worker.MAC, []string{"lab_*"}
			s.State("lab_worker_0=worker-0,192.0.2.10")
		}},
		{"", "no two domains", func(s *setUp) { s.VM("clone", fixture.Other).Domain().NICs[0].MAC = s.worker.MAC }},
		{"addresses warning", "change its reservation", func(s *setUp) {
			s.VM("a", fixture.Home).Reserve("a", "192.0.2.3").Off()
			s.VM("b", fixture.Home).Reserve("b", "192.0.2.3").Off()
		}},
		{"addresses fault", "lab_worker_0 has the address 192.0.2.10", func(s *setUp) {
			s.VM("a", fixture.Home).Lease("a", "192.0.2.10").Off()
		}},
		{"dns fault", "echo 'IP k8s.home.test'", func(s *setUp) {
			s.cutOff().ResolveErr = &net.DNSError{Err: "no such host"}
		}},
		{"port warning", "another address answers", func(s *setUp) {
			s.facts.Route.Dials = append(s.facts.Route.Dials, silent)
		}},
		{"", "6443 is open", func(s *setUp) {
			s.facts.Route.Dials = append(s.facts.Route.Dials, Dial{To: silent.To, Err: syscall.ECONNREFUSED})
		}},
		{"port fault", "ip route get 192.0.2.5", func(s *setUp) { s.cutOff().Dials[0].Err = syscall.ENETUNREACH }},
		{"port fault, credential fault", "expired", func(s *setUp) {
			s.cutOff().Dials[0], s.facts.Credentials[0].Until = silent, fixture.Now
		}},
		{"tls fault", "load balancer", func(s *setUp) { s.cutOff().TLSErr = io.EOF }},
		{"tls fault", "valid only from", func(s *setUp) {
			s.rejectCertificate(time.Hour, day, x509.CertificateInvalidError{})
		}},
		{"tls fault", "--certificate-authority=FILE", func(s *setUp) {
			s.rejectCertificate(-day, day, x509.UnknownAuthorityError{})
			s.facts.Route.HasCA, s.facts.Kubeconfig = false, "100%s"
		}},
		{"tls warning", "not verified", func(s *setUp) { s.facts.Route.Insecure = true }},
		{"", "agrees", func(s *setUp) { s.facts.Route.Skew, s.facts.Route.SkewMargin = 12*time.Second, 4*time.Second }},
		{"clock fault, credential fault", "expired", func(s *setUp) { s.facts.Route.Skew = 31 * day }},
		{"credential warning", "in 24 h", func(s *setUp) {
			s.facts.Credentials[0].Until = fixture.Now.Add(day - 5*time.Minute)
		}},
		{"credential warning", "after a day", func(s *setUp) {
			s.facts.Credentials = []cluster.Credential{{Kind: cluster.LoginToken}}
		}},
		{"", "lasts for 30 days", func(s *setUp) {
			s.facts.Credentials = append(s.facts.Credentials,
				cluster.Credential{Kind: cluster.ClientCertificate, Until: fixture.Now.Add(-day)})
		}},
		{"server warning", "not ready", func(s *setUp) { s.facts.Unready = true }},
		{"server fault", "upgrade", func(s *setUp) {
			s.facts.ServerErr = inventory.Problem{Kind: cluster.TooOld, Fix: "upgrade"}
		}},
		{"", "all 35", func(s *setUp) { s.refuse(true, "egressips", "machines/status") }},
		{"permissions fault", "--user=USER", func(s *setUp) { s.refuse(false, "events"); s.facts.User = "" }},
		{"permissions warning", "not checked", func(s *setUp) {
			s.facts.Reviews, s.facts.ReviewsErr = nil, errors.New("forbidden")
		}},
		{"objects fault", "webhook is down", func(s *setUp) { s.readErr = errors.New("webhook is down") }},
		{"", "none is waiting", func(s *setUp) { s.csr("csr-b", "b", cluster.Unsigned, time.Second) }},
		{"", "none is waiting", func(s *setUp) {
			// Other reads took long after the CSRs had been read.
			s.facts.DecidedAt = fixture.Now.Add(-10 * time.Second)
			s.csr("csr-b", "b", cluster.Unsigned, 11*time.Second)
		}},
		{"signer fault", "the signer refused csr-b", func(s *setUp) {
			s.csr("csr-b", "b", cluster.SignerFailed, time.Second)
		}},
		{"objects fault", "CSRs cannot be read", func(s *setUp) { s.facts.DecidedErr, s.readErr = io.EOF, io.EOF }},
		{"permissions warning", "rbac --patch-addresses=false |", func(s *setUp) {
			s.facts.Jobs.Patching = false
			s.facts.Reviews = []cluster.Review{{Permission: s.facts.Jobs.ToRead("cluster.x-k8s.io", "machines")}}
		}},
		{"denials warning", "csr-b", func(s *setUp) { s.csr("csr-b", "worker-0", cluster.Denied, 2*time.Hour) }},
		{"denials fault", "delete csr/csr-b --kubeconfig auth/kubeconfig --context 'my 100%'", func(s *setUp) {
			s.csr("csr-b", "worker-0", cluster.Denied, time.Minute)
			s.facts.Context = "my 100%"
		}},
		{"", "csr-b of stranger is denied, but no running host", func(s *setUp) {
			s.csr("csr-b", "stranger", cluster.Denied, time.Minute)
		}},
		{"", "csr-c of worker-0 is denied, but no running host", func(s *setUp) {
			denied := s.csr("csr-c", "worker-0", cluster.Denied, time.Minute)
			denied.Kind, denied.Addrs = approver.Serving, []netip.Addr{netip.MustParseAddr("192.0.2.99")}
		}},
		{"denials fault", "denied csr-d", func(s *setUp) {
			denied := s.csr("csr-d", "worker-0", cluster.Denied, time.Minute)
			denied.Kind, denied.Addrs = approver.Serving, []netip.Addr{netip.MustParseAddr("192.0.2.10")}
		}},
		{"", "csr-e of worker-0 is denied, but no running host", func(s *setUp) {
			s.Node("worker-0", s.worker.UUID, "192.0.2.10")
			s.Cluster.Nodes[0].Alive = true
			s.csr("csr-e", "worker-0", cluster.Denied, time.Minute)
		}},
		{"libvirt fault, denials warning", "denied csr-f", func(s *setUp) {
			s.Records.Err = socketClosed
			s.csr("csr-f", "worker-0", cluster.Denied, time.Minute)
		}},
		{"server warning", "verbose' --context lab", func(s *setUp) {
			s.facts.Unready, s.facts.Kubeconfig, s.facts.Context = true, "a:b", "lab"
		}},
		{"permissions fault", "logged in to k8s.home.test:6443", func(s *setUp) { s.refuse(false, "events") }},
		{"denials fault", "delete csr/--all", func(s *setUp) {
			s.csr("--all", "worker-0", cluster.Denied, time.Minute)
		}},
	} {
		t.Run(c.text, func(t *testing.T) {
			s := healthy()
			c.change(s)
			var found []string
			var all string
			for _, check := range s.diagnose().Checks {
				all += fmt.Sprintln(check)
				if check.Status == Fault || check.Status == Warning {
					found = append(found, fmt.Sprint(check.Name, " ", check.Status))
					if check.Fix == "" {
						t.Errorf("no fix for %v", check)
					}
				}
			}
			got := strings.Join(found, ", ")
			if got != c.want || !strings.Contains(all, c.text) || strings.Contains(all, "%!") {
				t.Errorf("got %q, want %q with %q, in:\n%s", got, c.want, c.text, all)
			}
		})
	}
}

func TestAdviceNamesNoTakenAddressAndDeletesNoNode(t *testing.T) {
	for ip, want := range map[string]string{
		"192.0.2.30": "--domain a --address 192.0.2.30",
		// A reservation is given, so it stands against a Node's word, but not against a manual entry.
		"192.0.2.40": "--domain a --address 192.0.2.40",
		"192.0.2.50": "--domain a --address IP",
	} {
		s := healthy()
		s.Options.ReadsApprovedEntries = true
		s.VM("a", fixture.Home).Reserve("a", ip)
		s.VM("b", fixture.Home)
		s.State("b=b,192.0.2.50")
		s.LiveNode("metal", "", "192.0.2.40")
		s.LiveNode("a", "abcdef00-0000-4000-8000-000000000099", "192.0.2.41")
		got := fmt.Sprint(s.diagnose().Checks)
		if !strings.Contains(got, want) || strings.Contains(got, "delete node") {
			t.Errorf("with %s reserved, want %q in:\n%s", ip, want, got)
		}
	}
}

func TestAdviceAmongSeveralClustersLeavesOutNoOtherClustersHost(t *testing.T) {
	s := healthy()
	s.Options.Lab = "lab"
	s.VM("lab_worker_1", fixture.Home)
	s.VM("ci_worker_0", fixture.Home).Lease("worker-0", "192.0.2.12")
	for _, c := range s.diagnose().Checks {
		if strings.Contains(c.Fix, "--only") || c.Name == "names" && strings.Contains(c.Fix, "--exclude") {
			t.Errorf("got %+v", c)
		}
	}
}

const rude = "it's \x1b[2J\n\"$(echo ran)\" `echo ran`"

func TestScreens(t *testing.T) {
	for name, change := range map[string]func(*setUp){
		"healthy": func(*setUp) {},
		"unreachable": func(s *setUp) {
			s.Records.Err = socketClosed
			s.cutOff().Dials[0].Err = os.ErrDeadlineExceeded
		},
		"faults": func(s *setUp) {
			s.worker.Domain().Emulated = true
			s.VM("lab_worker_1", fixture.Home).Domain().Started = fixture.Now.Add(-14 * time.Minute)
			s.VM("lab_worker_2", fixture.Home).Lease("worker-0", "192.0.2.12")
			s.VM("lab_worker_3", fixture.Home).Lease(rude, "192.0.2.13")
			s.facts.Route.Skew, s.facts.Credentials[0].Until = -3*time.Minute, fixture.Now.Add(3*day)
			s.refuse(false, "signers", "leases")
			s.csr("csr-b", "worker-1", cluster.Unsigned, 13*time.Minute)
			denied := s.csr(rude, "worker-0", cluster.Denied, time.Minute)
			denied.By, denied.Message = "kubelet-csr-approver", rude
			s.management = &ClusterFacts{}
			s.management.KubeconfigErr = inventory.Problem{Found: "the kubeconfig management does not exist yet"}
		},
		"many": func(s *setUp) {
			for i := range 13 {
				s.VM(fmt.Sprintf("lab_extra_%02d", i), fixture.Home).
					Lease("localhost", fmt.Sprint("192.0.2.", 20+i)).Domain().Emulated = true
			}
		},
	} {
		s := healthy()
		change(s)
		out := s.diagnose().Text(screen.Style{})
		path := filepath.Join("testdata", name+".txt")
		if *update {
			if err := os.WriteFile(path, []byte(out), 0o644); err != nil {
				t.Fatal(err)
			}
		}
		want, err := os.ReadFile(path)
		if diff := cmp.Diff(string(want), out); err != nil || diff != "" {
			t.Errorf("%s differs (%v); if that is meant, add -update:\n%s", path, err, diff)
		}
		for line := range strings.SplitSeq(out, "\n") {
			if len(line) > screen.Width || line != snapshot.Printable(line) {
				t.Errorf("%s has a line that is too long, or not printable: %q", name, line)
			}
		}
	}
}

func TestAWrappedCommandKeepsItsWords(t *testing.T) {
	words := []string{rude, "plain", rude, "", strings.Repeat("long ", 30), rude}
	check := Check{}.run(`printf "%%s\n"`+strings.Repeat(" %s", len(words)), words...)
	command := screen.WrapCommand(check.Command, "    ")
	got, err := exec.Command("sh", "-c", command).Output()
	var want string
	for _, word := range words {
		want += snapshot.Printable(word) + "\n"
	}
	if err != nil || string(got) != want || !strings.Contains(command, "\\\n") {
		t.Errorf("%s\ngave %q, %v", command, got, err)
	}
}
