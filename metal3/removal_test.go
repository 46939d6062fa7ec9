package metal3_test

import (
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"testing"

	"github.com/nodevouch/nodevouch/hypervisor/inventory"
	. "github.com/nodevouch/nodevouch/metal3"
	"github.com/nodevouch/nodevouch/test/fixture"
)

const static = "192.0.2.80"

func card(addr string) string { return " [|" + mac + "|" + addr + "]" }

func oneBareMetalHost(s *scene) Ref {
	s.BareMetalHosts = []BareMetalHost{{
		Namespace: "ns", Name: "b", State: "provisioned", BootMAC: mac, Consumer: Ref{KindMachine, "ns", "its"},
	}}
	return s.metal().Ref()
}

// found gives the BareMetalHost a name and an address of someone else's.
func (s *scene) found(name, addr string) {
	s.metal().Hostname, s.metal().NICs = name, []NIC{{MAC: mac, IP: addr}}
}

// wrote gives it those with nodevouch's mark.
func (s *scene) wrote(name, addr string) {
	s.found(name, addr)
	s.metal().Written = addresses(addr + " Hostname=" + name)
}

func TestAnothersWordStands(t *testing.T) {
	runCases(t, oneBareMetalHost, map[string]planCase{
		"a full name": {"leave:", func(s *scene) { s.found("worker-1.example.com", ip) }},
		"against a CSR that passes": {"leave:", func(s *scene) {
			s.found("other", ip)
			s.Vouched = []string{"worker-1"}
		}},
		"against a silent Node": {"leave:", func(s *scene) {
			s.found("other", ip)
			s.Node("worker-1", s.vm.UUID, ip)
		}},
		"against a reservation":      {"leave: stands", func(s *scene) { s.found("w", static) }},
		"against a lease":            {"leave: stands", func(s *scene) { s.found("w", static); s.vm.Lease("", ip) }},
		"against one that may be it": {"wait:", func(s *scene) { s.found("w", static); s.LiveNode("x", "", ip) }},
		"and a blank is filled":      {"write: worker-1" + card(static), func(s *scene) { s.found("", static) }},
		"and keeps the lead": {"write: w [|x|" + static + "]" + card(ip), func(s *scene) {
			s.metal().Hostname, s.metal().NICs = "w", []NIC{{MAC: "x", IP: static}}
		}},
		"until its Node has another name": {"write: worker-1" + card(static), func(s *scene) {
			s.found("other", static)
			s.LiveNode("worker-1", s.vm.UUID, static)
		}},
		"which a lease may give": {"write: w" + card(ip), func(s *scene) {
			s.unnamed()
			s.found("other", ip)
			s.LiveNode("w", s.vm.Lease("w", ip).UUID, ip)
		}},
		"but not while a live Node has the first": {"wait:", func(s *scene) {
			s.unnamed()
			s.found("other", ip)
			s.LiveNode("other", s.vm.UUID, ip)
			s.LiveNode("w", s.vm.Lease("w", ip).UUID, ip)
		}},
		"and nothing need, in the place of localhost": {"write: w" + card(ip), func(s *scene) {
			s.unnamed()
			s.found("localhost.localdomain", ip)
			s.LiveNode("w", s.vm.UUID, ip)
		}},
		"or another address": {"write: w" + card(ip), func(s *scene) {
			s.unnamed()
			s.found("w", static)
			s.LiveNode("w", s.vm.UUID, ip)
		}},
		"but not one that nothing backs": {"wait: --host", func(s *scene) {
			s.found("worker-1", static)
			s.LiveNode("worker-1", s.vm.UUID, "192.0.2.81")
		}},
		"and the hypervisor's is not offered to --host": {"wait: 192.0.2.1, which is", func(s *scene) {
			s.found("worker-1", static)
			s.LiveNode("worker-1", s.vm.UUID, "192.0.2.1")
		}},
	})
}

func TestAnAddressThatIsAnotherHosts(t *testing.T) {
	cleared := "write: w" + card("")
	with := func(change func(s *scene, other fixture.VM)) func(*scene) {
		return func(s *scene) {
			s.found("w", static)
			change(s, s.VM("vm2", home))
		}
	}
	runCases(t, oneBareMetalHost, map[string]planCase{
		"by a lease":       {cleared, with(func(s *scene, o fixture.VM) { s.vm.Off(); o.Lease("", static) })},
		"by a reservation": {cleared, with(func(s *scene, o fixture.VM) { s.vm.Off(); o.Reserve("", static) })},
		"by a reservation, if it is paused": {cleared, with(func(s *scene, o fixture.VM) {
			s.vm.Off().Domain().Paused = true
			o.Reserve("", static)
		})},
		"by an answer on the wire": {cleared, with(func(s *scene, o fixture.VM) {
			s.vm.Off()
			o.Answers(static)
			s.QueryStatuses = fresh(s.plan().Queries...)
		})},

		"not by a Node's word alone": {"wait: not running", with(func(s *scene, o fixture.VM) {
			s.vm.Off()
			s.LiveNode("vm2", o.UUID, static)
		})},
		"nor by the lease of one that is off": {"wait: not running", with(func(s *scene, o fixture.VM) {
			s.vm.Off()
			o.Off().Lease("", static)
		})},
		"nor by a reservation that inspection found unused": {"wait: not running", with(func(s *scene, o fixture.VM) {
			s.vm.Off()
			o.Reserve("", static)
			nics := []NIC{{Name: "eth0", MAC: o.MAC, IP: elsewhere}}
			s.BareMetalHosts = append(s.BareMetalHosts, BareMetalHost{Name: "c", NICs: nics})
		})},
		"nor by a lease that its Node gainsays": {"wait: not running", with(func(s *scene, o fixture.VM) {
			s.vm.Off()
			s.LiveNode("vm2", o.Lease("", static).UUID, elsewhere)
		})},
		"nor by what may be this server's bond": {"wait: no address", func(s *scene) {
			s.found("w", static)
			s.Records, s.metal().PoweredOn = inventory.Records{Kind: inventory.Absent}, true
			s.LeaseFile(inventory.Lease{MAC: "52:54:00:00:00:77", Addr: netip.MustParseAddr(static)})
		}},
	})
}

func TestAnotherClustersNodeEndsNoTie(t *testing.T) {
	belongsToB := func(s *scene) {
		s.Options.OtherNodes = []inventory.OtherNode{{Cluster: "b", Node: "worker-1", UUID: s.vm.UUID}}
	}
	runCases(t, oneBareMetalHost, map[string]planCase{
		"with a clone that is off": {"wait: could be this object's", func(s *scene) {
			belongsToB(s)
			s.found("w", static)
			s.VM("clone", home).Off().Domain().NICs[0].MAC = "52:54:00:ab:00:77"
			s.metal().NICs = append(s.metal().NICs, NIC{Name: "eth1", MAC: "52:54:00:ab:00:77"})
			s.VM("thief", home).Lease("", static)
		}},
		"and is not written for": {"wait: no host is known", belongsToB},
	})
}

func TestAnAddressIsClearedBeforeItIsWrittenAgain(t *testing.T) {
	s := newScene()
	oneBareMetalHost(s)
	s.found("old", static)
	s.Machines = []Machine{{Name: "m", BareMetalHost: "ns/b", Addresses: addresses(static)}}
	s.vm.Off()
	next := s.VM("next_", home).Lease("", static)
	s.BareMetalHosts = append(s.BareMetalHosts, BareMetalHost{Name: "c", State: "provisioned", BootMAC: next.MAC})
	step := func(want string) {
		t.Helper()
		s.apply()
		if got := fmt.Sprint(s.BareMetalHosts[0].NICs[0].IP, "|", len(s.BareMetalHosts[1].NICs)); got != want {
			t.Fatalf("got %s, want %s", got, want)
		}
	}
	step("|0")
	// The actuator has yet to clear the old Machine.
	step("|0")
	s.Machines[0].Addresses = nil
	step("|1")
}

func TestWhatWeWroteIsKeptTrue(t *testing.T) {
	runCases(t, oneBareMetalHost, map[string]planCase{
		"a Node of another name and address": {"write: w" + card(""), func(s *scene) {
			s.unnamed()
			s.wrote("worker-1", ip)
			s.Node("w", s.vm.UUID, static)
		}},
		"a CSR of another name": {"write: vm1" + card(ip), func(s *scene) {
			s.wrote("worker-1", ip)
			s.Vouched = []string{"vm1"}
		}},
		"two CSRs take no turns": {"leave:", func(s *scene) {
			s.wrote("vm1", ip)
			s.Vouched = []string{"worker-1", "vm1"}
		}},
		"a new lease": {"write: worker-1" + card(static), func(s *scene) {
			s.wrote("worker-1", ip)
			s.vm.Lease("", static)
		}},
		"but not against its Node": {"leave:", func(s *scene) {
			s.wrote("worker-1", ip)
			s.Node("worker-1", s.vm.Lease("", static).UUID, ip)
		}},
		"a record that lapses takes no address away": {"wait: no address", func(s *scene) {
			s.wrote("vm1", ip)
			s.Network(home).Reservations = nil
		}},
		"both given to another host": {"write:" + card(""), func(s *scene) {
			s.wrote("w", static)
			s.vm.Off()
			s.VM("vm2", home).Reserve("w", static).Off()
		}},
		"a wrong link keeps no name of another host's Node": {"write:" + card(ip), func(s *scene) {
			s.wrote("w", ip)
			s.Machines = []Machine{{Namespace: "ns", Name: "its", BareMetalHost: "ns/b", Node: "w"}}
			s.LiveNode("w", s.VM("vm2", home).Reserve("w", static).UUID, static)
		}},
		"a mark that is ahead of the status claims nothing": {"leave:", func(s *scene) {
			s.wrote("worker-1", ip)
			s.found("other", static)
			s.Vouched = []string{"worker-1"}
		}},
		"what inspection then found too is its word": {"leave:", func(s *scene) {
			s.wrote("worker-1", static)
			s.Inspections = map[Ref]Inspection{s.metal().Ref(): {NICs: []NIC{{MAC: mac, IP: static}}}}
		}},
		"no name that another Machine has": {"write:" + card(ip), func(s *scene) {
			s.Machines = []Machine{{Name: "m", Addresses: addresses("InternalDNS=Worker-1.")}}
		}},
	})
	const old = "InternalDNS=worker-1 Hostname=worker-1 "
	runCases(t, func(s *scene) Ref {
		s.Machines = []Machine{{Name: "vm1", Addresses: addresses(old + ip)}}
		return s.machine().Ref()
	}, map[string]planCase{
		"a Machine's name": {"write: " + ip + " InternalDNS=w Hostname=w", func(s *scene) {
			s.unnamed()
			s.machine().Written = addresses(old)
			s.LiveNode("w", s.vm.UUID, ip)
		}},
		"but not an unmarked one": {"write: " + old + ip + " InternalDNS=w Hostname=w", func(s *scene) {
			s.unnamed()
			s.LiveNode("w", s.vm.UUID, ip)
		}},
		"an unmarked address stays": {"write: " + old + ip + " " + static, func(s *scene) { s.vm.Lease("", static) }},
		"until the Node has moved": {"write: " + static + " " + strings.TrimSpace(old), func(s *scene) {
			s.machine().Node = "worker-1"
			s.LiveNode("worker-1", s.vm.Lease("", static).UUID, static)
		}},
		"an actuator's further address": {"leave: linked", func(s *scene) {
			s.machine().Node, s.machine().Addresses = "worker-1", addresses(old+"10.128.0.2 "+ip)
			s.LiveNode("worker-1", s.vm.UUID, ip)
		}},
	})
}

func TestTheMarkHasOnlyWhatWeAdded(t *testing.T) {
	s := newScene()
	s.Machines = []Machine{{Name: "vm1", Addresses: addresses("Hostname=worker-1"), Written: addresses(static)}}
	s.Vouched = []string{"worker-1"}
	s.apply()
	if got := s.machine().Written; !slices.Equal(got, addresses(ip+" InternalDNS=worker-1")) {
		t.Errorf("got %v", got)
	}
}

func TestAHardwareDataThatComesAfterTheStub(t *testing.T) {
	inspected := " [eth0|" + mac + "|" + static + "]"
	with := func(data Inspection, change func(s *scene)) func(*scene) {
		return func(s *scene) {
			s.wrote("worker-1", ip)
			s.metal().Stub = true
			s.HardwareData, s.Inspections = []Ref{s.metal().Ref()}, map[Ref]Inspection{s.metal().Ref(): data}
			change(s)
		}
	}
	nics := []NIC{{MAC: mac, IP: static, Name: "eth0", Rest: "eth0"}}
	full, nothing := Inspection{Hostname: "w", NICs: nics, Rest: "ram"}, func(*scene) {}
	runCases(t, oneBareMetalHost, map[string]planCase{
		"replaces it":            {"write: w" + inspected, with(full, nothing)},
		"on a host that is off":  {"write: w" + inspected, with(full, func(s *scene) { s.vm.Off() })},
		"without a mark":         {"write: w" + inspected, with(full, func(s *scene) { s.metal().Written = nil })},
		"but for its blanks":     {"write: worker-1" + card(ip), with(Inspection{Rest: "ram"}, nothing)},
		"once, if it has little": {"write: w" + card(ip), with(Inspection{Hostname: "w"}, nothing)},
		"and what the Node says": {"write: worker-1 [eth0|" + mac + "|" + ip + "] [eth0|" + mac + "|]",
			with(full, func(s *scene) { s.LiveNode("worker-1", s.vm.UUID, ip) })},
		"another's status stays": {"leave:", with(full, func(s *scene) { s.metal().Stub = false })},
		"the operator's to copy": {"leave:", with(full, func(s *scene) { s.metal().NoInspection = true })},
	})
}

// BenchmarkPlans has 10,000 hosts, and Nodes for those with a BareMetalHost and its Machine.
func BenchmarkPlans(b *testing.B) {
	for _, nodes := range []int{500, 5000} {
		b.Run(fmt.Sprint(nodes, " nodes"), func(b *testing.B) {
			s := &scene{Lab: fixture.New()}
			for i := range 10_000 {
				name, addr := fmt.Sprint("worker-", i), fmt.Sprintf("10.0.%d.%d", i/250, i%250+1)
				vm := s.VM(fmt.Sprint("vm", i), home).Lease(name, addr)
				if i >= nodes {
					continue
				}
				s.LiveNode(name, vm.UUID, addr)
				m := Machine{Name: name, BareMetalHost: "/" + name, Node: name, Addresses: addresses(addr + " Hostname=" + name)}
				s.Machines = append(s.Machines, m)
				s.BareMetalHosts = append(s.BareMetalHosts, BareMetalHost{
					Name: name, State: "provisioned", BootMAC: vm.MAC, BMCAddress: "redfish://bmc/Systems/" + vm.UUID,
					Consumer: m.Ref(), Hostname: name, NICs: []NIC{{MAC: vm.MAC, IP: addr}},
				})
			}
			s.Inventory = s.Join()
			if first := Plans(s.Input)[0]; !strings.HasPrefix(first.Found, "it is linked") {
				b.Fatal(first.Found)
			}
			for b.Loop() {
				Plans(s.Input)
			}
		})
	}
}
