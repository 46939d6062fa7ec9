package e2e

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/nodevouch/nodevouch/internal/doctor"
	"github.com/nodevouch/nodevouch/test/lab"
)

// doctor looks at the whole cluster, so its tests do not run beside others.

// diagnosis is what `nodevouch doctor -o json` said.
type diagnosis struct {
	doctor.Result
	s *scene
	// output has the log too.
	output string
}

// startDoctor lets runs that wait for a time-out wait together.
func (s *scene) startDoctor(cmd *exec.Cmd) func(wantStatus int) diagnosis {
	s.Helper()
	var stdout, stderr bytes.Buffer
	// A plugin that hangs keeps the log's pipe open.
	cmd.Stdout, cmd.Stderr, cmd.WaitDelay = &stdout, &stderr, time.Second
	if err := cmd.Start(); err != nil {
		s.Fatal(err)
	}
	return func(wantStatus int) diagnosis {
		s.Helper()
		_ = cmd.Wait()
		d := diagnosis{s: s, output: stdout.String() + stderr.String()}
		if err := json.Unmarshal(stdout.Bytes(), &d.Result); err != nil {
			s.Fatalf("%s: %v in:\n%s", cmd, err, d.output)
		}
		if cmd.ProcessState.ExitCode() != wantStatus {
			s.Errorf("%s: %s, want status %d\n%s", cmd, cmd.ProcessState, wantStatus, d)
		}
		return d
	}
}

func doctorCommand(flags ...string) *exec.Cmd {
	return shared.Command(append([]string{"doctor", "-o", "json"}, flags...)...)
}

func (s *scene) doctor(wantStatus int, flags ...string) diagnosis {
	s.Helper()
	return s.startDoctor(doctorCommand(flags...))(wantStatus)
}

func checkLine(c doctor.Check) string {
	return fmt.Sprint(c.Group, " ", c.Name, " ", c.Status, ": ", c.Message, " | ", c.Fix, " | ", c.Command)
}

func (d diagnosis) String() string {
	var lines []string
	for _, c := range d.Checks {
		lines = append(lines, checkLine(c))
	}
	return strings.Join(lines, "\n")
}

// find returns the check that starts with "GROUP NAME STATUS" and has all the parts.
func (d diagnosis) find(start string, parts ...string) doctor.Check {
	d.s.Helper()
	for _, c := range d.Checks {
		line := checkLine(c)
		if strings.HasPrefix(line, start) &&
			!slices.ContainsFunc(parts, func(part string) bool { return !strings.Contains(line, part) }) {
			return c
		}
	}
	d.s.Errorf("want %s with %q in:\n%s", start, parts, d)
	return doctor.Check{}
}

func (d diagnosis) has(start string, parts ...string) diagnosis {
	d.s.Helper()
	d.find(start, parts...)
	return d
}

// only is has for what must be the one fault.
func (d diagnosis) only(start string, parts ...string) diagnosis {
	d.s.Helper()
	if d.Faults != 1 {
		d.s.Errorf("want one fault, %s, in:\n%s", start, d)
	}
	return d.has(start, parts...)
}

func (d diagnosis) hides(secrets ...string) {
	d.s.Helper()
	for _, secret := range secrets {
		if strings.Contains(d.output, secret) {
			d.s.Errorf("%q is printed:\n%s", secret, d.output)
		}
	}
}

// signable is a client CSR that old signers take too, so that doctor finds no refusal.
func signable(node string) lab.Request {
	request := lab.Client(node)
	request.Usages = append(request.Usages, "key encipherment")
	return request
}

// follow runs a suggested command.
func (s *scene) follow(c doctor.Check) {
	s.Helper()
	s.finish(0, exec.Command("sh", "-c", c.Command))
}

func TestDoctorOnAHealthyLab(t *testing.T) {
	s := &scene{T: t, net: shared.Main}
	domain := shared.Main.Run(s, "healthy_0")
	domain.DHCP(s, "healthy-0")
	front := newFront(s, 0, time.Now().Add(time.Hour))
	d := s.doctor(0)
	d.has("hosts network ok", "lab, because it holds the API server's address 192.0.2.1").
		has("hosts kvm warning", "healthy_0 is emulated")
	d.has("cluster credential warning", "the token of system:serviceaccount:kube-system:nodevouch expires", "in 24 h")
	lab.Equal(s, fmt.Sprint(len(d.Checks), d.Faults, d.Warnings, d.Skipped), "24 0 2 0")

	screen, log := s.command(0, "doctor", "--network", "lab", "--kubeconfig",
		s.kubeconfig(front.URL, "", "token: "+shared.TokenUntil(s, time.Now().AddDate(0, 1, 0))))
	lab.Contains(s, screen, "  ok       network      the cluster is on lab, because --network says so\n",
		"\nNo faults, 1 warning.\n")
	lab.Equal(s, log, "")
	lab.Equal(s, front.writes(), "POST /apis/authorization.k8s.io/v1/selfsubjectaccessreviews")
}

func TestDoctorOnHosts(t *testing.T) {
	s := newScene(t)
	here := []string{"--network", s.net.Name}
	idle := s.vm("$(idle); x").Backdate(s, 3*time.Hour)
	a, b := s.vm("a"), s.vm("b")
	a.DHCP(s, s.name("twin"))
	// dnsmasq itself would give neither the name nor the address twice.
	s.net.Plant(s, lab.Lease{MAC: b.MAC, IP: s.net.IP(2), Name: s.name("twin")}, time.Hour)
	owner, _ := s.reserved("owner", 2)
	rude := s.vm("rude")
	s.net.Plant(s, lab.Lease{MAC: rude.MAC, IP: s.net.IP(6), Name: "\x1b[2J'; reboot"}, time.Hour)
	clone := s.net.Define(s, lab.Domain{Name: s.net.Name + "_clone"}).CopyMAC(s, owner)

	d := s.doctor(1, here...)
	d.has("hosts guests fault", idle.Name+" is stuck (Idle)", `virsh console '`+s.net.Name+`_$(idle); x'`)
	d.has("hosts leases warning", owner.Name, s.net.IP(2), "give it time")
	d.has("hosts names fault", a.Name, b.Name, "have the name "+s.name("twin")).
		has("hosts names warning", rude.Name, `"\x1b[2J'; reboot"`)
	d.has("hosts addresses fault", b.Name, s.net.IP(2), "reserved for domain "+owner.Name)
	d.has("hosts macs warning", clone.Name+" (off)", owner.MAC)
	lab.Equal(s, fmt.Sprint(d.Faults), "3")
	clone.Start(s)
	screen, _ := s.command(1, append([]string{"doctor"}, here...)...)
	if lab.Contains(s, screen, "fault    macs"); strings.Contains(screen, "\x1b") {
		t.Errorf("an escape character is printed: %q", screen)
	}

	// A manual entry does not make an idle guest well.
	s.doctor(1, append(here, "--only", idle.Name, "--host", idle.Name+"=idle,"+s.net.IP(3), "--host", "absent=x")...).
		only("hosts guests fault", "(Idle)").has("hosts leases ok").
		has("hosts hosts warning", `"absent=x" matches no domain`)
	s.doctor(1, "--network", "absent").only("hosts network fault", `"absent"`, s.net.Name).has("hosts leases skipped")
	byLoopback := s.kubeconfig(lab.LoopbackAPIURL, "", "token: "+shared.Token(s, "kube-system", "nodevouch"))
	s.doctor(1, "--kubeconfig", byLoopback).only("hosts network fault", "no libvirt network holds", "--network NAME")
	lab.WriteFile(s, s.net.LeaseFile(), `[{"ip-address":`)
	s.doctor(1, here...).has("hosts dhcp fault", "cannot list the leases", s.net.LeaseFile()).has("hosts names skipped")
}

func TestDoctorOnSources(t *testing.T) {
	s := newScene(t)
	here := []string{"--network", s.net.Name}
	domain := s.vm("a")
	for i, ip := range []func(int) string{s.net.IP6, s.net.IP} {
		lab.Virsh(s, "net-update", s.net.Name, "delete", "ip-dhcp-range",
			fmt.Sprintf("<range start='%s' end='%s'/>", ip(7), ip(14)),
			"--parent-index", fmt.Sprint(i), "--live", "--config")
	}
	s.doctor(0, here...).has("hosts dhcp warning", "static addresses")
	noDHCP := s.doctor(1, append(here, "--probe=false")...).only("hosts dhcp fault").has("hosts leases skipped").
		find("hosts dhcp fault", "serves no DHCP on "+s.net.Name)
	leases := lab.WriteFile(s, t.TempDir()+"/leases", fmt.Sprintf("0 %s %s %s *\n", domain.MAC, s.net.IP(3), s.name("a")))
	s.doctor(0, append(here, "--leases", leases)...).has("hosts dhcp ok", "--leases").
		has("hosts files ok", "1 current lease").has("hosts leases ok")
	s.follow(noDHCP)
	domain.DHCP(s, s.name("a"))
	s.doctor(0, here...).has("hosts dhcp ok").has("hosts leases ok")
	lab.Virsh(s, "net-destroy", s.net.Name)
	s.doctor(1, here...).only("hosts dhcp fault", "is stopped", "net-start --network "+s.net.Name)

	torn := lab.WriteFile(s, t.TempDir()+"/torn", fmt.Sprintf("0 %s %s a *\n0 52:54", domain.MAC, s.net.IP(3)))
	s.doctor(1, "--libvirt", "none", "--leases", torn, "--leases", leases+".absent", "--reservations", leases).
		has("hosts files fault", torn, "cut off").has("hosts files fault", ".absent", "correct the path of --leases").
		has("hosts files fault", "give it with --leases").has("hosts names skipped")

	for _, socket := range []string{"/run/libvirt/libvirt-sock", "/run/libvirt/libvirt-sock-ro"} {
		info, err := os.Stat(socket)
		if err != nil || os.Chmod(socket, 0o660) != nil {
			t.Fatalf("cannot close %s: %v", socket, err)
		}
		defer func() { _ = os.Chmod(socket, info.Mode()) }()
	}
	cmd := doctorCommand("--leases", leases, "--libvirt", "qemu:///system", "--libvirt",
		"qemu+tcp://127.0.0.1:"+closedPort(s)+"/system",
		"--libvirt", "qemu:///system?socket="+filepath.Dir(shared.Kubeconfig)+"/absent")
	lab.Unprivileged(s, cmd)
	s.startDoctor(cmd)(1).has("hosts libvirt fault", "permission denied", "namei -l /run/libvirt/libvirt-sock-ro").
		has("hosts libvirt fault", "connection refused", "libvirtd-tcp.socket").
		has("hosts libvirt fault", "no socket at", "systemctl start libvirtd").
		has("hosts files fault", "permission denied", "setfacl").has("hosts kvm skipped").has("cluster permissions ok")
}

func TestDoctorOnCSRs(t *testing.T) {
	s := &scene{T: t, net: shared.Main}
	approve := func(node string, ago time.Duration) lab.Object {
		return shared.File(s, lab.Client(node)).DecideAs(s, "kubectl", "Approved", "KubectlApprove", "", ago)
	}
	for _, name := range []string{"doctor-healed", "doctor-unwanted", "doctor-denied"} {
		s.net.Run(s, name)
	}
	static := []string{"--host", "doctor-healed=doctor-healed," + s.net.IP(3),
		"--host", "doctor-unwanted=doctor-unwanted," + s.net.IP(4), "--host", "doctor-denied=doctor-denied," + s.net.IP(5)}
	foreign := shared.File(s, lab.Serving("doctor-denied", "192.0.2.99")).
		DecideAs(s, "kubelet-csr-approver", "Denied", "csr-approver", "not its address", 0)
	s.doctor(0, static...).has("cluster denials ok", foreign.Name, "no running host needs")
	shared.File(s, lab.Client("doctor-healed")).DecideAs(s, "policy", "Denied", "Policy", "no", time.Hour)
	signed := shared.File(s, signable("doctor-healed")).DecideAs(s, "kubectl", "Approved", "KubectlApprove", "", 0)
	lab.Eventually(s, "a certificate", func() bool { return signed.Field(s, "status", "certificate") != "null" })
	shared.File(s, lab.Client("doctor-unwanted")).DecideAs(s, "kubectl", "Denied", "KubectlDeny", "", 0)
	s.doctor(0, static...).has("cluster signer ok", "signed, and none is waiting").
		has("cluster denials warning", "doctor-healed").
		has("cluster denials warning", "a person")

	shared.WithoutSigner(s)
	fresh := approve("doctor-fresh", 0)
	s.doctor(0, static...).has("cluster signer warning", fresh.Name)
	stuck := approve("doctor-stuck", 3*time.Hour)
	denied := shared.File(s, lab.Serving("doctor-denied", s.net.IP(5))).
		DecideAs(s, "kubelet-csr-approver", "Denied", "csr-approver", "no \x1b[2J DNS", 0)
	s.doctor(1, static...).has("cluster signer fault", stuck.Name+" of doctor-stuck", "not signed after 3 h",
		"kube-controller-manager").
		has("cluster denials fault", `another approver ("kubelet-csr-approver") denied `+denied.Name, `no \x1b[2J DNS`,
			"kubectl delete csr/"+denied.Name)
}
