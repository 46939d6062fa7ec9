package e2e

import (
	"fmt"
	"strings"
	"testing"

	"github.com/nodevouch/nodevouch/test/lab"
)

func (s *scene) says(object lab.Object, text string) lab.Line {
	s.Helper()
	return s.daemon.Await(s, fmt.Sprintf("%q about %s", text, object.Name), func(l lab.Line) bool {
		return l.Object == object.Kind+"/"+object.Namespace+"/"+object.Name && strings.Contains(l.Msg, text)
	})
}

func machineAddresses(ip, name string) string {
	return fmt.Sprintf(`[{"address":%q,"type":"InternalIP"},{"address":%[2]q,"type":"InternalDNS"},{"address":%[2]q,`+
		`"type":"Hostname"}]`, ip, name)
}

func TestMachineGetsItsAddresses(t *testing.T) {
	s := parallelScene(t)
	domain := s.net.Run(s, s.name("worker"))
	machine := shared.Machine(s, domain.Name,
		fmt.Sprintf("{phase: Provisioning, providerStatus: {instanceID: %q}}", domain.UUID))
	s.run()
	s.says(machine, "has no address yet")
	lab.Equal(s, machine.Field(s, "status", "addresses"), "null")

	ip := domain.DHCP(s, "")
	s.says(machine, "wrote addresses")
	lab.Equal(s, machine.Field(s, "status", "addresses"), machineAddresses(ip, domain.Name))
	lab.Equal(s, machine.Field(s, "status", "phase"), `"Provisioning"`)

	version := machine.Field(s, "metadata", "resourceVersion")
	s.command(0, "run", "--once", "--network", s.net.Name)
	lab.Equal(s, machine.Field(s, "metadata", "resourceVersion"), version)

	// dnsmasq gives it another address, and forgets the first.
	domain.Reserve(s, domain.Name, s.net.IP(6))
	lab.Equal(s, domain.DHCP(s, ""), s.net.IP(6))
	s.command(0, "run", "--once", "--network", s.net.Name)
	lab.Equal(s, machine.Field(s, "status", "addresses"), machineAddresses(s.net.IP(6), domain.Name))
}

func TestBareMetalHostThatWasNeverInspected(t *testing.T) {
	s := parallelScene(t)
	domain, name := s.reserved("master", 2)
	host := shared.BareMetalHost(s, s.name("bmh"), strings.ToUpper(domain.MAC), "externally provisioned").
		ConsumedBy(s, name)
	// The Machine's name would tie it to this domain, were it not a BareMetalHost's.
	backed := shared.Create(s, `
kind: Machine
metadata: {namespace: %s, name: %s, annotations: {metal3.io/BareMetalHost: x/y}}
spec: {}`, lab.MachineNamespace, s.net.Run(s, s.name("backed")).Reserve(s, s.name("backed"), s.net.IP(3)).Name)
	s.run("--log-level", "debug")
	s.says(host, "wrote addresses")
	hardware := `{"hostname":%q,"nics":[{"ip":%q,"mac":%q}]}`
	lab.Equal(s, host.Field(s, "status", "hardware"), fmt.Sprintf(hardware, name, s.net.IP(2), domain.MAC))
	lab.Equal(s, host.Field(s, "status", "provisioning", "state"), `"externally provisioned"`)
	s.says(backed, "come from a BareMetalHost")
	lab.Equal(s, backed.Field(s, "status"), "null")

	// The node turns out to use its full name. That stays while its Node is on the way.
	s.approves(lab.Client(s.full(name)))
	s.says(host, s.full(name))
	s.command(0, "run", "--once", "--network", s.net.Name)
	lab.Equal(s, host.Field(s, "status", "hardware"), fmt.Sprintf(hardware, s.full(name), s.net.IP(2), domain.MAC))
}

func TestBareMetalHostKeepsItsOtherFields(t *testing.T) {
	s := parallelScene(t)
	domain, name := s.reserved("worker", 2)
	domain.Reserve(s, name, s.net.IP6(2))
	host := shared.BareMetalHost(s, s.name("bmh"), "52:54:00:00:00:01", "provisioned").ConsumedBy(s, name)
	host.PatchStatus(s, "inspector", fmt.Sprintf(`{hardware: {hostname: localhost, ramMebibytes: 4096, nics: [
		{name: enp1s0, mac: "52:54:00:00:00:01", pxe: true}, {name: enp2s0, mac: %q, ip: %s, speedGbps: 10}]}}`,
		domain.MAC, s.net.IP(12)))
	shared.LiveNode(s, name, domain.UUID, s.net.IP(2))
	s.run()
	s.says(host, "wrote addresses")
	lab.Equal(s, host.Field(s, "status", "hardware"), fmt.Sprintf(`{"hostname":%q,"nics":[`+
		`{"ip":%q,"mac":%[4]q,"name":"enp2s0","speedGbps":10},{"mac":"52:54:00:00:00:01","name":"enp1s0","pxe":true},`+
		`{"ip":%[3]q,"mac":%[4]q,"name":"enp2s0","speedGbps":10}],"ramMebibytes":4096}`, name, s.net.IP(2),
		s.net.IP6(2), domain.MAC))
}

func TestNothingIsWrittenWhereItIsUnsafe(t *testing.T) {
	s := parallelScene(t)
	define := func(base string, host int) *lab.Domain {
		return s.net.Define(s, lab.Domain{Name: s.name(base)}).Reserve(s, s.name(base), s.net.IP(host))
	}
	running := define("running", 2).Start(s)
	cases := map[string]lab.Object{
		"it has failed":  shared.Machine(s, running.Name, "{phase: Failed}"),
		"is not running": shared.Machine(s, define("off", 3).Name, "{phase: Provisioning}"),
		"would not find": shared.Machine(s, s.name("renamed"),
			fmt.Sprintf("{providerStatus: {instanceID: %q}}", running.UUID)),
		"no host is known":           shared.Machine(s, s.name("nowhere"), "{phase: Provisioning}"),
		`in its state, "inspecting"`: shared.BareMetalHost(s, s.name("bmh"), running.MAC, "inspecting"),
	}
	s.run("--log-level", "debug")
	for why, object := range cases {
		s.says(object, why)
		lab.Equal(s, object.Field(s, "status", "addresses")+object.Field(s, "status", "hardware"), "nullnull")
	}
}

func TestGivesWayToAControllerThatUndoesItsWrites(t *testing.T) {
	s := parallelScene(t)
	domain := s.net.Run(s, s.name("worker")).Reserve(s, s.name("worker"), s.net.IP(2))
	machine := shared.Machine(s, domain.Name, "{phase: Provisioning}")
	s.run()
	for range 3 {
		lab.Eventually(s, "a write", func() bool {
			return machine.Field(s, "status", "addresses") == machineAddresses(s.net.IP(2), domain.Name)
		})
		machine.PatchStatus(s, "some-actuator", "{addresses: []}")
	}
	lab.Equal(s, s.says(machine, "some-actuator undid").Reason, "Contested")
	if events := machine.Events(s); len(events) != 1 || events[0].Reason != "Contested" {
		t.Errorf("want one Contested Event, got %+v", events)
	}
	// An approval shows that later passes have been made.
	s.approves(lab.Client(domain.Name))
	lab.Equal(s, machine.Field(s, "status", "addresses"), "[]")
}
