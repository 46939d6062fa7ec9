package e2e

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/nodevouch/nodevouch/internal/snapshot"
	"github.com/nodevouch/nodevouch/test/lab"
)

// worker makes a domain's BareMetalHost and its Machine.
func (s *scene) worker(domain *lab.Domain, base string) master {
	m := master{host: shared.BareMetalHost(s, s.name(base), domain.MAC, "provisioned")}
	m.machine = shared.Create(s, `
kind: Machine
metadata: {namespace: %s, name: %s, annotations: {metal3.io/BareMetalHost: %[1]s/%[2]s}}
spec: {providerSpec: {value: {kind: BareMetalMachineProviderSpec}}}`, lab.MachineNamespace, m.host.Name)
	m.host.ConsumedBy(s, m.machine.Name)
	return m
}

func inspection(domain *lab.Domain, name, ip string) string {
	return fmt.Sprintf("{hardware: {hostname: %s, ramMebibytes: 4096, nics: [{name: eth0, mac: %q, ip: %s}]}}",
		name, domain.MAC, ip)
}

func (s *scene) inspectedWorker(domain *lab.Domain, base, name, ip string) master {
	m := s.worker(domain, base)
	m.host.PatchStatus(s, "baremetal-operator", inspection(domain, name, ip))
	s.actuate(m)
	return m
}

// hardware reads like "NAME IP IP".
func (s *scene) hardware(host lab.Object) string {
	hardware := decode[struct {
		Hostname string
		NICs     []struct{ IP string }
	}](s, host, "status", "hardware")
	words := hardware.Hostname
	for _, nic := range hardware.NICs {
		words += " " + nic.IP
	}
	return strings.TrimSpace(words)
}

func (s *scene) comesTo(host lab.Object, words ...string) {
	s.Helper()
	want := strings.Join(words, " ")
	lab.Eventually(s, host.Name+" to have "+want, func() bool { return s.hardware(host) == want })
}

func (s *scene) mark(object lab.Object) string {
	return decode[string](s, object, "metadata", "annotations", "nodevouch/written")
}

// writesNothing checks that a process with no memory of the earlier one finds the objects right.
func (s *scene) writesNothing(objects ...lab.Object) {
	s.Helper()
	s.daemon.Stop(s)
	versions := func() (all string) {
		for _, o := range objects {
			all += o.Field(s, "metadata", "resourceVersion")
		}
		return all
	}
	before := versions()
	s.command(0, "run", "--once", "--network", s.net.Name)
	lab.Equal(s, versions(), before)
}

func TestInspectionsWordStandsUntilTheNodeContradictsIt(t *testing.T) {
	s := parallelScene(t)
	short, byDomain := s.vm("short"), s.net.Run(s, s.name("domain"))
	reserved, reservedName := s.reserved("reserved", 2)
	leased := s.vm("leased")
	shortIP, domainIP, leasedIP := short.DHCP(s, s.name("short")), byDomain.DHCP(s, ""), leased.DHCP(s, "")
	found := map[*lab.Domain][]string{
		short:    {s.name("short") + ".example.com", shortIP},
		byDomain: {s.name("found"), domainIP},
		reserved: {reservedName, s.net.IP(3)},
		leased:   {s.name("static"), s.net.IP(4)},
	}
	hosts := map[*lab.Domain]lab.Object{}
	for domain, words := range found {
		hosts[domain] = s.inspectedWorker(domain, fmt.Sprint("bmh-", len(hosts)), words[0], words[1]).host
	}
	s.run("--log-level", "debug")
	// Not even a CSR that passes outweighs it.
	s.approves(lab.Client(s.name("short")))
	for domain, host := range hosts {
		s.says(host, "left alone")
		lab.Equal(s, s.hardware(host)+s.mark(host), strings.Join(found[domain], " "))
	}

	shared.LiveNode(s, reservedName, reserved.UUID, s.net.IP(3))
	shared.LiveNode(s, s.name("short"), short.UUID, shortIP)
	shared.LiveNode(s, s.name("static"), leased.UUID, leasedIP)
	s.comesTo(hosts[short], s.name("short"), shortIP)
	s.comesTo(hosts[leased], s.name("static"), leasedIP)
	s.says(hosts[leased], "wrote addresses")
	lab.Contains(s, s.mark(hosts[short]), `"removed":[{"type":"Hostname","address":"`+found[short][0]+`"}]`)
	s.writesNothing(hosts[short], hosts[byDomain], hosts[reserved], hosts[leased])
	lab.Equal(s, s.hardware(hosts[reserved]), strings.Join(found[reserved], " "))
}

func TestNoOtherGuestRemovesWhatInspectionWrote(t *testing.T) {
	s := parallelScene(t)
	rival := s.vm("rival")
	leased, reported := rival.DHCP(s, s.name("rival")), s.net.IP(3)
	byLease := s.inspectedWorker(s.vm("a"), "a", s.name("a"), leased).host
	byNode := s.inspectedWorker(s.vm("b"), "b", s.name("b"), reported).host
	reserved, name := s.reserved("c", 4)
	byUUID := s.inspectedWorker(reserved, "c", name, s.net.IP(4)).host
	shared.LiveNode(s, s.name("thief"), reserved.UUID, s.net.IP(4))
	shared.LiveNode(s, s.name("liar"), s.vm("liar").UUID, reported)

	s.run()
	for host, claimant := range map[lab.Object]string{byLease: rival.Name, byNode: "Node " + s.name("liar")} {
		lab.Equal(s, s.says(host, claimant+" may be using").Reason, "Contested")
		if events := host.Events(s); len(events) != 1 || events[0].Reason != "Contested" {
			t.Errorf("want one Contested Event, got %+v", events)
		}
	}
	s.writesNothing(byLease, byNode, byUUID)
	lab.Equal(s, s.hardware(byLease), s.name("a")+" "+leased)
	lab.Equal(s, s.hardware(byNode), s.name("b")+" "+reported)
	lab.Equal(s, s.hardware(byUUID), name+" "+s.net.IP(4))
}

func TestAHostWithNoConsumerGetsNoName(t *testing.T) {
	s := parallelScene(t)
	domain, name := s.reserved("worker", 2)
	host := shared.BareMetalHost(s, s.name("bmh"), domain.MAC, "provisioned")
	s.run()
	s.comesTo(host, s.net.IP(2))
	host.ConsumedBy(s, name)
	s.comesTo(host, name, s.net.IP(2))
}

func TestAnAddressIsClearedOnTheOldObjectFirst(t *testing.T) {
	s := parallelScene(t)
	heir, libvirtHeir := s.vm("heir"), s.net.Run(s, s.name("libvirt-heir"))
	ip, libvirtIP := heir.DHCP(s, ""), libvirtHeir.DHCP(s, "")
	old := s.inspectedWorker(s.net.Define(s, lab.Domain{Name: s.name("old")}), "old", s.name("old"), ip)
	next := s.worker(heir, "next")
	oldMachine := shared.Machine(s, s.net.Define(s, lab.Domain{Name: s.name("libvirt-old")}).Name,
		fmt.Sprintf("{addresses: [{type: InternalIP, address: %s}]}", libvirtIP))
	nextMachine := shared.Machine(s, libvirtHeir.Name, "{phase: Provisioning}")
	s.run()
	s.comesTo(old.host, s.name("old"))
	s.says(next.host, old.machine.Kind+" "+old.machine.Namespace+"/"+old.machine.Name+" still lists")
	lab.Equal(s, s.hardware(next.host), "")

	s.actuate(old)
	s.comesTo(next.host, ip)
	next.node = shared.LiveNode(s, s.name("heir"), heir.UUID, ip)
	s.controllers(old, next).reconcile()
	lab.Equal(s, old.machine.Field(s, "status", "nodeRef"), "null")
	lab.Equal(s, decode[string](s, next.machine, "status", "nodeRef", "name"), next.node.Name)

	lab.Contains(s, s.mark(old.host), `"removed":[{"type":"InternalIP","address":"`+ip+`","mac":`)

	s.says(nextMachine, "still lists")
	s.says(nextMachine, "wrote addresses")
	lab.Equal(s, oldMachine.Field(s, "status", "addresses"), "[]")
	lab.Equal(s, nextMachine.Field(s, "status", "addresses"), machineAddresses(libvirtIP, libvirtHeir.Name))
}

func TestWhatWeWroteWeRemove(t *testing.T) {
	s := parallelScene(t)
	// No reservation has a name, so a Node of any name can be each domain.
	metalName := s.name("metal")
	metal := s.net.Run(s, metalName).Reserve(s, "", s.net.IP(2))
	host := s.worker(metal, "bmh").host
	guest := s.net.Run(s, s.name("guest")).Reserve(s, "", s.net.IP(3))
	machine := shared.Machine(s, guest.Name, "{addresses: [{type: ExternalDNS, address: theirs.example.com}]}")
	// The first release wrote under the same field manager, and left no mark.
	earlier := s.net.Run(s, s.name("earlier")).Reserve(s, "", s.net.IP(4))
	unmarked := shared.Machine(s, earlier.Name, "{phase: Provisioning}")
	unmarked.PatchStatus(s, "nodevouch", "{addresses: "+machineAddresses(s.net.IP(4), earlier.Name)+"}")

	s.command(0, "run", "--once", "--network", s.net.Name)
	const mark = `{"version":1,"entries":[{"type":"InternalIP","address":%q},{"type":"Hostname","address":%q}]}`
	lab.Equal(s, s.mark(host), fmt.Sprintf(mark, s.net.IP(2), metalName))
	lab.Contains(s, machine.Field(s, "status", "addresses"), s.net.IP(3), guest.Name)
	lab.Equal(s, s.mark(unmarked), "")

	// Each turns out to have a static address, and a name of its own.
	for i, domain := range []*lab.Domain{metal, guest, earlier} {
		shared.LiveNode(s, s.name(fmt.Sprint("own-", i)), domain.UUID, s.net.IP(10+i))
	}
	s.run()
	for _, object := range []lab.Object{host, machine, unmarked} {
		s.says(object, "wrote addresses")
	}
	lab.Equal(s, s.hardware(host), s.name("own-0"))
	lab.Equal(s, fmt.Sprint(decode[[]address](s, machine, "status", "addresses")),
		fmt.Sprintf("[{ExternalDNS theirs.example.com} {InternalDNS %s} {Hostname %[1]s}]", s.name("own-1")))
	lab.Contains(s, unmarked.Field(s, "status", "addresses"), s.net.IP(4), earlier.Name, s.name("own-2"))
	lab.Equal(s, s.mark(host), fmt.Sprintf(`{"version":1,"entries":[{"type":"Hostname","address":%q}],"removed":[`+
		`{"type":"InternalIP","address":%q,"mac":%q,"ours":true},{"type":"Hostname","address":%q,"ours":true}]}`,
		s.name("own-0"), s.net.IP(2), metal.MAC, metalName))
	s.writesNothing(host, machine, unmarked)
}

// lateHardwareData checks that one reaches a status.hardware which the daemon has made.
func (s *scene) lateHardwareData() (host lab.Object) {
	domain, name := s.reserved("late", 2)
	host = s.worker(domain, "late").host
	s.comesTo(host, name, s.net.IP(2))
	// The operator saves the status through its own types.
	host.PatchStatus(s, "baremetal-operator", "{hardware: {cpu: {}, firmware: {bios: {}}, systemVendor: {}}}")
	shared.Create(s, "kind: HardwareData\nmetadata: {namespace: %s, name: %s}\nspec: %s",
		host.Namespace, host.Name, inspection(domain, s.name("found"), s.net.IP(3)))
	s.says(host, "is copied into its status")
	lab.Equal(s, s.hardware(host), s.name("found")+" "+s.net.IP(3))
	lab.Contains(s, host.Field(s, "status", "hardware"), `"ramMebibytes":4096`, `"name":"eth0"`)
	return host
}

func TestALateHardwareDataReachesTheStatus(t *testing.T) {
	s := parallelScene(t)
	domain, name := s.reserved("by-hand", 4)
	byHand := s.worker(domain, "by-hand").host
	byHand.PatchStatus(s, "kubectl", "{hardware: {hostname: "+name+"}}")
	shared.Create(s, "kind: HardwareData\nmetadata: {namespace: %s, name: %s}\nspec: %s",
		byHand.Namespace, byHand.Name, inspection(domain, s.name("other"), s.net.IP(5)))
	s.run()
	host := s.lateHardwareData()
	lab.Contains(s, s.mark(host), `"entries":[],"removed":[`, s.name("late"), s.net.IP(2))
	s.says(byHand, "wrote addresses")
	s.writesNothing(host, byHand)
	// The operator would not have copied that one either.
	lab.Equal(s, s.hardware(byHand), name+" "+s.net.IP(4))
}

func TestTheFirstReleasesRolesStillFillBlanks(t *testing.T) {
	s := parallelScene(t)
	roles, err := os.ReadFile("testdata/rbac-first-release.yaml")
	if err != nil {
		t.Fatal(err)
	}
	account := shared.Create(s, "%s", strings.ReplaceAll(string(roles), "name: nodevouch", "name: "+s.name("first")))
	token := shared.Token(s, account.Namespace, account.Name)
	flags := []string{"--kubeconfig", lab.WriteKubeconfig(s, s.TempDir()+"/kubeconfig", lab.APIURL, token)}
	const warning = "may not patch machines and baremetalhosts"

	guest := s.net.Run(s, s.name("guest")).Reserve(s, s.name("guest"), s.net.IP(4))
	machine := shared.Machine(s, guest.Name, "{phase: Provisioning}")
	_, log := s.command(0, append([]string{"run", "--once", "--network", s.net.Name}, flags...)...)
	lab.Equal(s, fmt.Sprint(strings.Count(log, warning)), "1")
	lab.Equal(s, machine.Field(s, "status", "addresses")+s.mark(machine), machineAddresses(s.net.IP(4), guest.Name))

	s.run(flags...)
	lab.Equal(s, s.mark(s.lateHardwareData()), "")
	// The Node's word needs no mark.
	guest.Reserve(s, guest.Name, s.net.IP6(4))
	shared.LiveNode(s, guest.Name, guest.UUID, s.net.IP6(4))
	s.says(machine, "wrote addresses")
	lab.Contains(s, s.logs(warning).Msg, "nodevouch rbac")
	lab.Equal(s, fmt.Sprint(len(s.daemon.Lines(lab.Saying(warning)))), "1")
	s.doctor(0, append([]string{"--network", s.net.Name}, flags...)...).
		has("cluster permissions warning", "to mark the addresses")
}

// The next two are not parallel, since each shows in the other tests' status or doctor.

func TestAWrongLinkIsAProblem(t *testing.T) {
	s := newScene(t)
	domain, name := s.reserved("worker", 2)
	own, other := s.worker(domain, "own"), s.worker(s.net.Define(s, lab.Domain{Name: s.name("old")}), "other")
	node := shared.LiveNode(s, name, domain.UUID, s.net.IP(2))
	node.PatchStatus(s, "kubelet", `{conditions: [{type: Ready, status: "True"}]}`)
	link := func(m master) {
		m.machine.PatchStatus(s, "nodelink", fmt.Sprintf("{nodeRef: {kind: Node, name: %s}}", name))
		node.Patch(s, fmt.Sprintf("metadata: {annotations: {machine.openshift.io/machine: %s/%s}}",
			m.machine.Namespace, m.machine.Name))
	}
	status := func(exit int) (snapshot.Progress, string) {
		seen := s.snapshot(exit, "status", "--network", s.net.Name)
		at := slices.IndexFunc(seen.Hosts, func(h snapshot.Host) bool { return h.Node == name })
		return *seen.Hosts[at].Progress, strings.Join(seen.ProblemLines(), "\n")
	}
	link(other)
	progress, problems := status(1)
	lab.Equal(s, fmt.Sprint(progress.Stage, ": ", progress.Lacks), "Ready: wrong Machine link")
	lab.Contains(s, problems, "Node "+name, "another host's Machine", other.machine.Name, "unlink the two")
	lab.Contains(s, progress.Fix, other.machine.Name, `{"status":{"nodeRef":null}}`)
	screen, _ := s.command(1, "status", "--network", s.net.Name, "--patch-addresses=false")
	lab.Contains(s, screen, "wrong Machine link", "To unlink "+name+"\n  kubectl -n")

	other.machine.PatchStatus(s, "kubectl", `{"nodeRef":null}`)
	link(own)
	progress, problems = status(0)
	lab.Equal(s, string(progress.Stage)+problems, "linked")
}
