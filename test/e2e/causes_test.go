package e2e

import (
	"crypto/tls"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/samber/lo"

	"github.com/nodevouch/nodevouch/internal/snapshot"
	"github.com/nodevouch/nodevouch/test/fixture"
	"github.com/nodevouch/nodevouch/test/lab"
)

// withConsole defines a domain with a reservation, whose real firmware prints into a log.
func (s *scene) withConsole(base string, host int, d lab.Domain) *lab.Domain {
	d.Name, d.ConsoleLog = s.net.Name+"_"+base, filepath.Join(s.TempDir(), "console.log")
	return s.net.Define(s, d).Reserve(s, s.name(base), s.net.IP(host))
}

// hasCauses waits until status gives each domain its cause.
func (s *scene) hasCauses(want map[*lab.Domain]snapshot.Cause, flags ...string) {
	s.Helper()
	var got map[string]snapshot.Cause
	defer func() { s.Logf("the last causes were %v", got) }()
	lab.Eventually(s, "each guest's cause", func() bool {
		hosts := s.snapshot(0, append([]string{"status", "--network", s.net.Name}, flags...)...).Hosts
		got = lo.SliceToMap(hosts, func(h snapshot.Host) (string, snapshot.Cause) { return h.Domain, h.Progress.Cause })
		return lo.EveryBy(lo.Keys(want), func(d *lab.Domain) bool { return got[d.Name] == want[d] })
	})
}

// screen logs what a command prints, for a reader of `go test -v`, and returns it unwrapped.
func (s *scene) screen(status int, args ...string) string {
	s.Helper()
	stdout, _ := s.command(status, append(args, "--network", s.net.Name)...)
	s.Logf("$ nodevouch %s\n%s", strings.Join(args, " "), stdout)
	return flat(stdout)
}

func TestWhyAGuestDoesNotBoot(t *testing.T) {
	s := parallelScene(t)
	diskless := s.withConsole("diskless", 2, lab.Domain{}).Start(s)
	netboot := s.withConsole("netboot", 3, lab.Domain{PXE: true}).Start(s)
	unlinked, _ := s.reserved("unlinked", 4)
	unlinked.Virsh(s, "domif-setlink", unlinked.MAC, "down")
	crashed, _ := s.reserved("crashed", 5)
	crashed.Crash(s)
	idle := s.vm("idle").Reserve(s, s.name("idle"), s.net.IP6(2)).Backdate(s, 6*time.Minute)
	misplaced := shared.Network(s, s.net.Name+"x").Run(s, s.net.Name+"_misplaced")
	(&lab.Domain{MAC: misplaced.MAC, Network: s.net}).Reserve(s, s.name("misplaced"), s.net.IP(6))

	want := map[*lab.Domain]snapshot.Cause{
		diskless: "NothingToBoot", netboot: "NothingToBoot", unlinked: "LinkDown", crashed: "Crashed", idle: "Idle",
		misplaced: "WrongNetwork",
	}
	s.hasCauses(want)
	lab.Contains(s, s.screen(1, "status", "--check"), "its firmware found nothing to boot", "idle for 6 min",
		"virsh domif-setlink "+unlinked.Name, "its console has no log")
	lab.Contains(s, s.screen(0, "explain", diskless.Name), "| No bootable device")
	lab.Contains(s, s.screen(0, "explain", netboot.Name), "its network boot found nothing", "| Nothing to boot")
	s.screen(0, "explain", unlinked.Name)
	lab.Contains(s, s.screen(1, "wait", "--node", diskless.Name, "--timeout", "0"), "but its firmware found nothing")
	lab.Contains(s, s.screen(1, "doctor"), "(domain "+diskless.Name+") is stuck (NothingToBoot)")

	// A remote hypervisor gives the states, and no console.
	remote := map[*lab.Domain]snapshot.Cause{diskless: "", unlinked: "LinkDown", crashed: "Crashed"}
	s.hasCauses(remote, "--libvirt", lab.LibvirtTCP)

	report := t.TempDir()
	s.run("--report-dir", report)
	s.logs("(domain " + diskless.Name + ") is stuck: its firmware found nothing to boot")
	s.daemon.Stop(s)
	records := s.daemon.String()
	lab.Must(s, filepath.WalkDir(report, func(path string, _ fs.DirEntry, err error) error {
		text, _ := os.ReadFile(path)
		records += string(text)
		return err
	}))
	if lab.Contains(s, records, `"cause": "NothingToBoot"`); strings.Contains(records, "No bootable device") {
		t.Error("the log or the report has a line of the console")
	}

	unlinked.Virsh(s, "domif-setlink", unlinked.MAC, "up")
	s.hasCauses(map[*lab.Domain]snapshot.Cause{unlinked: ""})
}

// writerDisk returns a disk whose boot sector writes to the sectors from 2048 on, again and again.
func writerDisk(t *testing.T, path string) string {
	sector := make([]byte, 512)
	copy(sector, []byte{
		0x31, 0xc0, 0x8e, 0xd8, // Point ds at segment 0.
		0xbe, 0x20, 0x7c, 0xb8, 0x00, 0x43, 0xcd, 0x13, // Have the BIOS write what the packet at 0x7c20 says.
		0xc6, 0x06, 0x22, 0x7c, 0x40, 0xeb, 0xf1, // Restore the packet's count, and go back to the write.
	})
	copy(sector[0x20:], []byte{0x10, 0, 0x40, 0, 0, 0, 0, 0x10, 0, 0x08})
	copy(sector[510:], []byte{0x55, 0xaa})
	lab.Must(t, os.Truncate(lab.WriteFile(t, path, string(sector)), 2<<20))
	return path
}

func TestAGuestThatWritesUntilItsStorageIsFull(t *testing.T) {
	s := parallelScene(t)
	storage := lab.SmallDisk(s)
	guest := s.withConsole("writer", 2, lab.Domain{BootDisk: writerDisk(t, storage.File("disk"))})
	makeRoom := storage.Fill(s)
	s.hasCauses(map[*lab.Domain]snapshot.Cause{guest.Start(s): "StorageError"})
	lab.Contains(s, s.screen(1, "status", "--check"), "virsh resume "+guest.Name)

	makeRoom()
	guest.Virsh(s, "resume")
	s.hasCauses(map[*lab.Domain]snapshot.Cause{guest: "Installing"})
	lab.Eventually(s, "a rate", func() bool { return strings.Contains(s.screen(0, "status"), "Installing writing ") })
}

func TestAConsoleThatMayNotBeReadIsMentionedOnce(t *testing.T) {
	s := parallelScene(t)
	s.withConsole("a", 2, lab.Domain{}).Start(s)
	s.withConsole("b", 3, lab.Domain{}).Start(s)
	cmd := shared.Command("status", "--network", s.net.Name)
	lab.Unprivileged(s, cmd)
	stdout, _ := s.finish(0, cmd)
	if strings.Count(stdout, "sudo setfacl") != 1 || strings.Contains(stdout, "NothingToBoot") {
		t.Errorf("got:\n%s", stdout)
	}
}

func TestABusyDomainHoldsUpNoOthersCounters(t *testing.T) {
	s := newScene(t)
	busy := s.withConsole("busy", 2, lab.Domain{BootDisk: writerDisk(t, filepath.Join(t.TempDir(), "disk"))}).Start(s)
	s.run()
	s.logs("domain " + busy.Name)
	busy.StartJob(s)
	late := s.vm("late").Backdate(s, 6*time.Minute)
	s.logs(late.Name + " is stuck: it has sent no packet")
}

// The guest was installed with a lease under its image's name, and now has a static address.
func TestEveryCommandAgreesOnAGuestWithAnOldLease(t *testing.T) {
	s := parallelScene(t)
	name, static := s.name("w1"), s.net.IP(5)
	guest := s.vm("guest")
	guest.DHCP(s, "ubuntu")
	certificate := fixture.CA(shared.CA(s)).Issue(name)
	guest.Static(s, static).ServeTLS(s, lab.KubeletPort, &tls.Config{Certificates: []tls.Certificate{certificate}})
	ready(s, shared.LiveNode(s, name, guest.UUID, static))
	foreign := shared.Network(s, s.net.Name+"x")
	foreign.Run(s, foreign.Name+"-other").Reserve(s, "", foreign.IP(2))

	// On a busy machine, the wire may miss the few seconds for which these commands wait.
	for _, asked := range []string{"ubuntu", name, guest.Name} {
		lab.Eventually(s, "the address of "+asked, func() bool { return s.printed(0, "ip", asked) == static })
	}
	lab.Eventually(s, "the node's name and address alone", func() bool {
		got := s.printed(0, "hosts", "-o", "ssh-config", "--kubeconfig", shared.Kubeconfig)
		return strings.HasPrefix(got, "Host "+name+" ") && strings.HasSuffix(got, "HostName "+static)
	})
	all, _ := s.command(0, "hosts")
	lab.Contains(s, all, foreign.Name)
	own := lab.WriteKubeconfig(s, t.TempDir()+"/kubeconfig", lab.APIURL, shared.Token(s, "kube-system", "nodevouch"))
	lab.Eventually(s, "a list without the other lab's guest", func() bool {
		listed, _ := s.command(0, "hosts", "--kubeconfig", own)
		return !strings.Contains(listed, foreign.Name)
	})
	lab.Contains(s, s.verify(0, name)[name], "[proven]")
	s.run()
	s.daemon.Await(s, "the proof", func(l lab.Line) bool { return l.Node == name && strings.HasPrefix(l.Msg, "proven") })
}

func TestAStaticGuestIsNotSaidToLackALease(t *testing.T) {
	s := parallelScene(t)
	guest, _ := s.reserved("static", 2)
	guest.Static(s, s.net.IP(2))
	lab.Eventually(s, "status to see its address", func() bool {
		return s.snapshot(0, "status", "--network", s.net.Name).Hosts[0].Progress.Lacks == "no CSR"
	})
}
