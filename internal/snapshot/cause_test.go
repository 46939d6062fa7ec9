package snapshot_test

import (
	"crypto/tls"
	"crypto/x509"
	"strings"
	"testing"
	"time"

	"github.com/samber/lo"

	"github.com/nodevouch/nodevouch/approver"
	"github.com/nodevouch/nodevouch/hypervisor/inventory"
	"github.com/nodevouch/nodevouch/internal/screen"
	"github.com/nodevouch/nodevouch/internal/snapshot"
	"github.com/nodevouch/nodevouch/internal/snapshot/snapshottest"
	"github.com/nodevouch/nodevouch/test/fixture"
)

const (
	ignitionGet = `[   12.3] ignition[712]: GET error: Get "https://api-int.lab.test:22623/config/worker": `
	noSuchHost  = ignitionGet + "dial tcp: lookup api-int.lab.test on 192.0.2.1:53: no such host"
	badDate     = "x509: certificate has expired or is not yet valid: current time 2025-12-30T12:00:00Z "
	noDevice    = "No bootable device."
	notServed   = "ignition[712]: GET result: Internal Server Error"
)

type change = func(*install, fixture.VM)

func prints(lines ...string) change {
	return func(in *install, vm fixture.VM) { in.Prints(vm, lines...) }
}

func does(edit func(*inventory.Activity)) change {
	return func(in *install, vm fixture.VM) {
		activity := in.Activities[vm.UUID]
		edit(&activity)
		in.Activities[vm.UUID] = activity
	}
}

func halts(halt inventory.Halt) change {
	return func(in *install, vm fixture.VM) {
		vm.Off()
		in.Activities[vm.UUID] = inventory.Activity{Halt: halt}
	}
}

func quietFor(d time.Duration) change {
	return does(func(a *inventory.Activity) { a.Rates, a.QuietSince = &inventory.Rates{}, time.Now().Add(-d) })
}

func issued(ago time.Duration) change {
	return func(in *install, _ fixture.VM) { in.Decide("csr-a", "a", approver.Client, ago) }
}

func registers(isReady bool, clockError time.Duration) change {
	return func(in *install, vm fixture.VM) {
		n := in.Register("a", vm.UUID, "192.0.2.30", 10*time.Minute)
		n.Ready, n.Renewed = isReady, in.Heartbeats["a"].Add(clockError)
	}
}

func hasMaster(age time.Duration) change {
	return func(in *install, _ fixture.VM) { in.Register("master-0", "", "192.0.2.40", age) }
}

func after(pause time.Duration) change { return func(*install, fixture.VM) { time.Sleep(pause) } }

func listens(_ *install, vm fixture.VM) { vm.RunsKubelet("192.0.2.30") }

func shows(cert tls.Certificate) change {
	return func(_ *install, vm fixture.VM) {
		seen := vm.RunsKubelet("192.0.2.30")
		seen.Outcome = inventory.Completed
		for _, der := range cert.Certificate {
			seen.Chain = append(seen.Chain, lo.Must(x509.ParseCertificate(der)))
		}
	}
}

func onOpenShift(in *install, _ fixture.VM) { in.Cluster.OpenShift = true }

func amongSeveral(in *install, _ fixture.VM) { in.Options.Lab = "lab" }

// asked files a CSR that is judged by the rule on kubelets.
func asked(ago time.Duration) change {
	return func(in *install, _ fixture.VM) {
		in.Probes()
		in.File("csr-a", "a", ago)
		in.CSRs[0].Policy.RequireKubelet = true
	}
}

func restarted(ago time.Duration) change {
	return func(_ *install, vm fixture.VM) { vm.Domain().Started = time.Now().Add(-ago) }
}

func movesNIC(_ *install, vm fixture.VM) { vm.Domain().NICs[0].Network = fixture.Other }

var writes = does(func(a *inventory.Activity) { a.Rates, a.Worked = &inventory.Rates{Written: 40e6}, time.Now() })

func TestEachSignGivesItsCause(t *testing.T) {
	for name, c := range map[string]struct {
		changes []change
		want    snapshot.Cause
		says    string
	}{
		"no sign": {nil, "", "its kubelet has not asked"},
		"a link that is set down": {[]change{func(_ *install, vm fixture.VM) { vm.Domain().NICs[0].LinkDown = true }},
			"LinkDown", "virsh domif-setlink lab_a"},
		"a tap on no bridge": {[]change{func(in *install, vm fixture.VM) {
			vm.Domain().NICs[0].Port, in.Probes().Kernel.Unplugged = "vnet3", []string{"vnet3"}
		}}, "LinkDown", "ip link set vnet3 master br0"},
		"a NIC on another network": {[]change{movesNIC}, "WrongNetwork", "move that NIC to network home"},
		"a full disk":              {[]change{halts(inventory.HaltedByStorage)}, "StorageError", "virsh resume lab_a"},
		"a crash":                  {[]change{halts(inventory.HaltedByCrash)}, "Crashed", "virsh start lab_a"},
		"a plain stop":             {[]change{halts(""), prints(noDevice)}, "", "start it"},

		"SeaBIOS": {[]change{prints("Booting from Hard Disk...", noDevice)}, "NothingToBoot", "its firmware"},
		"OVMF": {[]change{prints("BdsDxe: No bootable option or device was found.", "BdsDxe: Press any key")},
			"NothingToBoot", "its firmware"},
		"iPXE":    {[]change{prints("Nothing to boot: No such file", noDevice)}, "NothingToBoot", "network boot"},
		"a panic": {[]change{prints("[ 1.5] Kernel panic - not syncing: VFS", "Call Trace:")}, "BootFailed", "panicked"},
		"dracut": {[]change{prints("Reached target Emergency Mode.", "Entering emergency mode. Exit the shell to continue.")},
			"BootFailed", "emergency shell"},
		"Ignition without DNS": {[]change{prints(noSuchHost)}, "NameLookup", "does not resolve"},
		"a kubelet without DNS": {[]change{listens, prints(`E0101 csr.go:1] dial tcp: lookup k8s: i/o timeout`)},
			"NameLookup", "does not resolve"},
		"a clock that is behind": {[]change{prints(ignitionGet + badDate + "is before 2026-01-01T00:00:00Z")},
			"Clock", "is behind"},
		"an expired certificate": {[]change{prints(ignitionGet + badDate + "is after 2025-01-01T00:00:00Z")},
			"Clock", "has expired"},
		"a closed port": {[]change{prints(noSuchHost, ignitionGet+"connect: connection refused")}, "Ignition", "22623"},

		"a worker before any Node":   {[]change{prints(notServed)}, "Installing", "until the control plane is up"},
		"a worker of a new cluster":  {[]change{hasMaster(10 * time.Minute), prints(notServed)}, "Installing", "waits"},
		"a worker of an old cluster": {[]change{hasMaster(2 * time.Hour), prints(notServed)}, "Ignition", "22623"},

		"a Lease from two days ago":     {[]change{registers(false, -48*time.Hour)}, "Clock", "48 h behind"},
		"a wrong clock that has joined": {[]change{registers(true, -48*time.Hour)}, "", ""},

		"the disk boots after the network": {[]change{prints("No more network devices", "Booting from Hard Disk...")},
			"", ""},
		"Ignition gets its config":          {[]change{prints(noSuchHost, "ignition[712]: GET result: OK")}, "", ""},
		"the name resolves at last":         {[]change{prints(noSuchHost, "dial tcp 192.0.2.5:6443: i/o timeout")}, "", ""},
		"a kubelet runs after all":          {[]change{prints(noDevice), listens}, "KubeletCannotAsk", ""},
		"it asks after the error":           {[]change{prints(noSuchHost), after(time.Minute), issued(time.Second)}, "", ""},
		"it prints more after it has asked": {[]change{issued(time.Second), prints(noSuchHost, "more")}, "", ""},
		"it fails to boot again": {[]change{registers(true, 0), after(time.Minute), prints(noDevice)},
			"NothingToBoot", ""},
		"it installs after the error": {[]change{prints(noSuchHost), after(2 * time.Minute), writes}, "Installing", ""},
		"it prints while it installs": {[]change{writes, prints(noSuchHost, "Read disk 1.2 GiB/3.4 GiB (35%)")},
			"Installing", "writing 40 MB/s"},
		"a kubelet's writes end no error": {[]change{listens, writes, prints(noSuchHost)}, "NameLookup", ""},
		"another program's date":          {[]change{prints("its date is before 2020")}, "", ""},

		"six quiet minutes": {[]change{quietFor(6 * time.Minute)}, "Idle", "idle for 6 min"},
		"one quiet minute":  {[]change{quietFor(time.Minute)}, "", "idle for 60 s"},
		"writes":            {[]change{writes}, "Installing", "writing 40 MB/s"},
		"a kubelet, no CSR": {[]change{listens, writes}, "KubeletCannotAsk", "a firewall"},
		"a firewall": {[]change{listens, prints("dial tcp 192.0.2.5:6443: connect: connection refused")},
			"KubeletCannotAsk", "connections that fail"},
		"a bad token": {[]change{listens, prints(`err="cannot create certificate signing request: Unauthorized"`)},
			"KubeletCannotAsk", "refuses its credential"},
		"no token": {[]change{listens, func(in *install, _ fixture.VM) { in.ListsNoToken = true }},
			"KubeletCannotAsk", "kubeadm token create"},
		"it asks as fedora": {[]change{listens, func(in *install, _ fixture.VM) { in.File("csr-f", "fedora", 0) }},
			"", "give the guest a host name"},

		"a kubeadm kubelet": {[]change{shows(fixture.SelfSigned("a"))}, "KubeletCannotAsk", "another cluster's node"},
		"another cluster's node": {[]change{shows(fixture.NewCA("theirs").Issue("a")), writes},
			"", "leave it out with --exclude"},
		"a kubeadm node beside OpenShift": {[]change{onOpenShift, shows(fixture.SelfSigned("a")), quietFor(time.Hour)},
			"", "another cluster"},
		"a node that --exclude would take from its own cluster": {
			[]change{amongSeveral, shows(fixture.NewCA("theirs").Issue("a"))}, "", "have --clusters find"},

		"a CSR of this boot": {[]change{asked(5 * time.Minute), prints(noDevice)}, "", "--require-kubelet=false"},
		"a CSR of an earlier boot": {[]change{asked(5 * time.Minute), restarted(time.Minute), prints(noDevice)},
			"NothingToBoot", ""},
		"an old CSR of an earlier boot": {[]change{asked(time.Hour), prints(noDevice)}, "NothingToBoot", ""},
		"a CSR that its kubelet gave up": {[]change{asked(18 * time.Minute), listens},
			"KubeletCannotAsk", "no new CSR"},
		"a kubelet that waits through a restart": {[]change{asked(5 * time.Minute), restarted(time.Minute), listens},
			"", "csr-a is pending"},

		"a fresh certificate":   {[]change{issued(30 * time.Second)}, "", "has not used it"},
		"an unused certificate": {[]change{issued(2 * time.Minute)}, "NeverRegistered", "journalctl -u kubelet"},
	} {
		t.Run(name, func(t *testing.T) {
			snapshottest.Run(t, func(t *testing.T, in *install) {
				vm := in.Boot("lab_a", "a", "192.0.2.30", 20*time.Minute)
				for _, apply := range c.changes {
					apply(in, vm)
				}
				s := in.Snapshot()
				p := s.Hosts[0].Progress
				if p.Cause != c.want || !strings.Contains(p.Why+p.Fix+p.Doing, c.says) {
					t.Errorf("want %q and %q, got %+v", c.want, c.says, *p)
				}
				status := screen.Status(s, false, screen.Style{})
				if c.want.IsFault() && (s.InOrder() || !strings.Contains(status, string(c.want)+": ")) {
					t.Errorf("in order is %t, with:\n%s", s.InOrder(), status)
				}
			})
		})
	}
}

func TestAnotherLabsGuestIsNotOnTheWrongNetwork(t *testing.T) {
	snapshottest.Run(t, func(t *testing.T, in *install) {
		vm := in.VM("ci_a", fixture.Other).Reserve("a", "198.51.100.9")
		in.Network(fixture.Home).Reservations = in.Network(fixture.Other).Reservations
		if s := in.Snapshot(); len(s.Hosts) != 0 || s.Others[0].Domain != vm.Domain().Name {
			t.Errorf("got %+v", s.Hosts)
		}
	})
}

func TestOnlyExplainShowsAConsole(t *testing.T) {
	const secret = "hunter2"
	snapshottest.Run(t, func(t *testing.T, in *install) {
		in.Prints(in.Boot("lab_a", "a", "192.0.2.30", time.Hour), noSuchHost+" "+secret, "password: "+secret+"\a\u202e")
		s := in.Report().WithConsoleTexts(in.Activities)
		var stored strings.Builder
		html, htmlErr := screen.HTML(s)
		junit, junitErr := screen.JUnit(s)
		if err := snapshot.WriteJSON(&stored, s); err != nil || htmlErr != nil || junitErr != nil {
			t.Fatal(err, htmlErr, junitErr)
		}
		for _, text := range []string{
			stored.String(), string(html), string(junit), screen.Summary(s), s.Headline(),
			screen.Status(s, true, screen.Style{}), snapshot.Goal{Nodes: 1}.Updates(s)[0].Text,
		} {
			if strings.Contains(text, secret) || !strings.Contains(text, "NameLookup") {
				t.Errorf("want the cause, and nothing from the console:\n%s", text)
			}
		}
		if got := screen.Explanation(s.About("a"), screen.Style{}); !strings.Contains(got, `| password: hunter2\a\u202e`) {
			t.Errorf("got:\n%s", got)
		}
	})
}

func TestRatesAreNoNews(t *testing.T) {
	snapshottest.Run(t, func(t *testing.T, in *install) {
		vm := in.Boot("lab_a", "a", "192.0.2.30", time.Hour)
		writes(in, vm)
		first := in.Report()
		time.Sleep(time.Second)
		in.Activities[vm.UUID].Rates.Written = 7e6
		if second := in.Report(); !second.SaysTheSameAs(first) || len(second.History[0].Holdups) != 1 {
			t.Errorf("got %+v after %+v", second.Hosts[0].Progress, first.Hosts[0].Progress)
		}
	})
}

// A kubelet with rotateCertificates: false has no port, and takes up its old CSR again after a restart.
func TestAnEarlierBootsCSRNamesTheFlagUnlessTheGuestIsStuck(t *testing.T) {
	for console, namesFlag := range map[string]bool{noDevice: false, "a login:": true} {
		snapshottest.Run(t, func(t *testing.T, in *install) {
			vm := in.Boot("lab_a", "a", "192.0.2.30", 2*time.Minute)
			asked(5*time.Minute)(in, vm)
			in.Prints(vm, console)
			s := in.Snapshot()
			var stored strings.Builder
			if err := snapshot.WriteJSON(&stored, s); err != nil {
				t.Fatal(err)
			}
			overview := snapshot.NewOverview([]snapshot.ClusterStatus{snapshot.NewClusterStatus("a", "", "", s)}, nil, s.Time)
			for _, text := range []string{
				screen.Status(s, false, screen.Style{}), screen.Explanation(s.About("a"), screen.Style{}),
				screen.Overview(overview, false, screen.Style{}), stored.String(),
			} {
				if strings.Contains(text, "--require-kubelet=false") != namesFlag {
					t.Errorf("with the console %q:\n%s", console, text)
				}
			}
		})
	}
}

func TestOnlyAFirmwaresUUIDShowsANodeToBeAnotherMachine(t *testing.T) {
	for uuid, want := range map[string]string{
		"abcdef00-0000-4000-8000-000000000099": "it reports the UUID",
		"abcdef00000040008000000000000099":     "if that Node is this machine",
		"Not-Settable":                         "if that Node is this machine",
	} {
		snapshottest.Run(t, func(t *testing.T, in *install) {
			in.Boot("lab_a", "a", "192.0.2.30", time.Hour)
			in.Register("a", uuid, "192.0.2.99", time.Minute)
			if p := in.Snapshot().Hosts[0].Progress; !strings.Contains(p.Why+p.Fix, want) {
				t.Errorf("%s: want %q, got %+v", uuid, want, *p)
			}
		})
	}
}
