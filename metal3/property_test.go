package metal3_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	. "github.com/nodevouch/nodevouch/metal3"
	"github.com/nodevouch/nodevouch/test/fixture"
)

// guest is the truth about one machine, which nodevouch sees only through its records.
type guest struct {
	domain string
	// name and addr are what its kubelet uses. addr is empty once another guest has taken it.
	name, addr string
	// The records may be empty, or untrue.
	reservedName, reservedAddr, leasedName, leasedAddr string
	running, asking, registered                        bool

	machine Machine
	// metal is nil for a Machine of the libvirt provider.
	metal      *BareMetalHost
	inspection *Inspection
}

// cluster is a model of the cluster's own approver, its node linker and its bare-metal actuator.
type cluster struct {
	*testing.T
	*rand.Rand
	guests []*guest
	// marks is false for roles that may not write an annotation.
	marks   bool
	history []string
	// seen counts what happened, over all seeds.
	seen map[string]int
}

func lists(m Machine, text string, types ...string) bool {
	return slices.ContainsFunc(m.Addresses, func(a MachineAddress) bool {
		return a.Address == text && slices.Contains(types, a.Type)
	})
}

// approvesClient follows the first Machine with the name as its InternalDNS.
func (c *cluster) approvesClient(g *guest) bool {
	for _, other := range c.guests {
		if slices.ContainsFunc(other.machine.Addresses, func(a MachineAddress) bool {
			return a.Type == "InternalDNS" && strings.EqualFold(strings.TrimSuffix(a.Address, "."), g.name)
		}) {
			return !g.registered && other == g && g.machine.Node == ""
		}
	}
	return false
}

func approvesServing(g *guest) bool {
	return g.machine.Node == g.name && lists(g.machine, g.name, "InternalDNS", "ExternalDNS", "Hostname") &&
		lists(g.machine, g.addr, "InternalIP", "ExternalIP")
}

// linksTo returns the one guest whose Machine has a Node's IP as text. Two are an error.
func (c *cluster) linksTo(addr string) *guest {
	lacks := func(g *guest) bool { return !lists(g.machine, addr, "InternalIP") }
	found := slices.DeleteFunc(slices.Clone(c.guests), lacks)
	if len(found) != 1 || addr == "" {
		return nil
	}
	return found[0]
}

// accepted is all that the cluster would rightly do now.
func (c *cluster) accepted() []string {
	var all []string
	for _, g := range c.guests {
		first := slices.IndexFunc(g.machine.Addresses, func(a MachineAddress) bool { return a.Type == "InternalIP" })
		links := g.machine.Node == "" && c.linksTo(g.addr) == g
		for what, holds := range map[string]bool{
			"client CSR":  c.approvesClient(g),
			"serving CSR": g.addr != "" && approvesServing(g),
			"link":        links,
			"wake-up":     links && g.machine.Addresses[first].Address == g.addr,
		} {
			if holds {
				all = append(all, what+" of "+g.domain)
			}
		}
	}
	return all
}

func (g *guest) hasRecordOfName() bool {
	short, domain, _ := strings.Cut(g.name, ".")
	hasLease := g.leasedAddr != "" && (g.leasedName == g.name || g.leasedName == short && domain != "example.com")
	isReserved := g.reservedAddr != "" && g.reservedName == short && domain != "example.com"
	return g.registered || hasLease || isReserved
}

func (g *guest) actuate() {
	if g.metal == nil {
		return
	}
	g.machine.Addresses = nil
	for _, n := range g.metal.NICs {
		g.machine.Addresses = append(g.machine.Addresses, MachineAddress{"InternalIP", n.IP})
	}
	if name := g.metal.Hostname; name != "" {
		g.machine.Addresses = append(g.machine.Addresses, addresses("Hostname="+name+" InternalDNS="+name)...)
	}
}

func (c *cluster) input() Input {
	l, in := fixture.New(), Input{Inspections: map[Ref]Inspection{}}
	for _, g := range c.guests {
		vm := l.VM(g.domain, home)
		if !g.running {
			vm.Off()
		}
		if g.reservedAddr != "" {
			vm.Reserve(g.reservedName, g.reservedAddr)
		}
		if g.leasedAddr != "" {
			vm.Lease(g.leasedName, g.leasedAddr)
		}
		switch {
		case g.registered && g.running:
			l.LiveNode(g.name, vm.UUID, g.addr)
		case g.registered:
			l.Node(g.name, vm.UUID, g.addr)
		case g.asking && g.running:
			in.Vouched = append(in.Vouched, g.name)
		}
		in.Machines = append(in.Machines, g.machine)
		if g.metal != nil {
			in.BareMetalHosts = append(in.BareMetalHosts, *g.metal)
		}
		if g.inspection != nil {
			in.HardwareData = append(in.HardwareData, g.metal.Ref())
			in.Inspections[g.metal.Ref()] = *g.inspection
		}
	}
	l.Cluster.BareMetalHosts, l.Cluster.Machines = in.Evidence("")
	in.Inventory = l.Join()
	return in
}

func choose[T any](c *cluster, items ...T) T { return items[c.IntN(len(items))] }

func macOf(i int) string { return fmt.Sprintf("52:54:00:ab:00:%02x", i+1) }

func (c *cluster) addGuest() {
	i := len(c.guests)
	at := func(base int) string { return fmt.Sprint("192.0.2.", base+i) }
	short := fmt.Sprint("worker-", i)
	g := &guest{domain: fmt.Sprint("vm", i), addr: at(20), running: c.IntN(4) > 0}
	g.name = choose(c, short, short+".home.test", short+".example.com", fmt.Sprint("own-", i))
	g.reservedName, g.leasedName = choose(c, "", short), choose(c, "", short, g.name)
	g.reservedAddr, g.leasedAddr = choose(c, "", g.addr, at(40)), choose(c, "", g.addr, g.addr, at(60))

	// What somebody else wrote may be absent, true, or from before the install.
	name, addr := choose(c, "", g.name, g.name, "localhost"), choose(c, "", g.addr, g.addr, at(80))
	g.machine = Machine{Name: g.domain, ProviderKind: "LibvirtMachineProviderConfig"}
	g.machine.Addresses = addresses("InternalIP=" + addr + " Hostname=" + name + " InternalDNS=" + name)
	if c.IntN(3) > 0 {
		g.machine = Machine{Name: fmt.Sprint("machine-", i), BareMetalHost: "/" + g.domain}
		g.metal = &BareMetalHost{
			Name: g.domain, State: "provisioned", BootMAC: macOf(i), Consumer: g.machine.Ref(), NoHardware: true,
		}
	}
	if g.metal != nil && c.IntN(3) > 0 {
		g.metal.NoHardware, g.metal.Hostname = false, name
		g.metal.NICs = []NIC{{Name: "eth1", MAC: macOf(i), IP: addr}}
		if c.IntN(2) == 0 {
			provisioning := NIC{Name: "eth0", MAC: macOf(100 + i), IP: choose(c, "", fmt.Sprint("172.22.0.", 20+i))}
			g.metal.NICs = slices.Insert(g.metal.NICs, c.IntN(2), provisioning)
		}
		if addr == g.addr && i > 0 && c.IntN(3) == 0 {
			// Its unused reservation is for another guest's static address.
			g.reservedAddr = c.guests[i-1].addr
		}
	}
	g.actuate()
	c.guests = append(c.guests, g)
}

// happen changes the world in one way.
func (c *cluster) happen() {
	i := c.IntN(len(c.guests))
	g, other := c.guests[i], choose(c, c.guests...)
	event := choose(c, "boots", "stops", "asks", "registers", "is linked", "is inspected", "takes an address", "expires")
	isFree := !other.running && other.addr != "" && other.reservedAddr != other.addr
	switch {
	case event == "boots" && g.addr != "":
		g.running = true
	case event == "stops":
		g.running = false
	case event == "asks":
		g.asking = true
	case event == "registers" && g.running:
		g.registered = true
	case event == "is linked" && g.registered && c.linksTo(g.addr) == g:
		g.machine.Node = g.name
	case event == "is inspected" && g.metal != nil && g.metal.Stub:
		g.inspection = &Inspection{Hostname: g.name, NICs: []NIC{{Name: "eth1", MAC: macOf(i), IP: g.addr}}, Rest: "ram"}
	case event == "takes an address" && g.running && isFree:
		g.addr, g.leasedAddr = other.addr, other.addr
		other.addr, other.leasedAddr, other.registered = "", "", false
	// A guest whose true lease ends would come back at its reservation, so that is no longer its address.
	case event == "expires" && !g.running && (g.leasedAddr != g.addr || g.reservedAddr == ""):
		g.leasedAddr = ""
	default:
		return
	}
	c.history = append(c.history, g.domain+" "+event)
	c.seen[event]++
}

func (c *cluster) failf(format string, args ...any) {
	c.Helper()
	for _, g := range c.guests {
		c.Logf("%+v %+v", *g, g.metal)
	}
	c.Fatalf("%s\n"+format, append([]any{strings.Join(c.history, "\n")}, args...)...)
}

// write carries out a plan, and checks what the cluster makes of it.
func (c *cluster) write(p Plan) {
	g := c.guests[slices.IndexFunc(c.guests, func(g *guest) bool { return g.domain == p.Host.Domain })]
	written := &g.machine.Written
	if g.metal != nil {
		written = &g.metal.Written
	}
	if c.marks && c.IntN(8) == 0 {
		c.history = append(c.history, "a crash after the mark of "+g.domain)
		*written = slices.Concat(p.WasWritten, p.Written)
		c.seen["crash"]++
		return
	}
	c.history = append(c.history, fmt.Sprint(p.Ref, ": ", p.Before, " to ", p.After, ": ", p.Found))
	before, old := c.accepted(), g.machine
	wroteName := slices.Contains(*written, MachineAddress{"Hostname", g.name}) || g.metal != nil && g.metal.Stub
	if g.metal == nil {
		g.machine.Addresses, g.machine.Written = p.Addresses, p.Written
	} else {
		patch(g.metal, p)
	}
	if !c.marks {
		*written = nil
	}
	g.actuate()
	after := c.accepted()
	for _, what := range before {
		c.seen[strings.Split(what, " of ")[0]]++
		// A name that nodevouch wrote must go once no record has it, even if the guest would still use it.
		hasLapsed := what == "client CSR of "+g.domain && wroteName && !g.hasRecordOfName()
		if !slices.Contains(after, what) && !hasLapsed {
			c.failf("the patch costs the %s", what)
		}
	}
	for _, a := range p.Written {
		if a.Type == "InternalIP" && !lists(old, a.Address, a.Type) && c.linksTo(a.Address) != g {
			c.failf("%s is written while another Machine has it", a.Address)
		}
	}
}

// settle makes passes until none writes. Each pass's plans are carried out in any order.
func (c *cluster) settle() {
	for range 12 {
		plans := slices.DeleteFunc(Plans(c.input()), func(p Plan) bool { return p.Outcome != Write })
		if len(plans) == 0 {
			return
		}
		for _, at := range c.Perm(len(plans)) {
			c.write(plans[at])
		}
	}
	c.failf("the writes do not end")
}

// checkSettled keeps a planner that never writes from passing.
func (c *cluster) checkSettled() {
	inv := c.input().Inventory
	for _, g := range c.guests {
		if g.inspection != nil && g.metal.Stub {
			c.failf("the HardwareData of %s has not reached its status", g.domain)
		}
		// A Node of another name is not a host that is reserved under its own.
		isReservedOtherwise := g.reservedAddr != "" && g.reservedName != "" && !strings.HasPrefix(g.name, g.reservedName)
		if !g.registered || !g.running || isReservedOtherwise {
			continue
		}
		written := g.machine.Written
		if g.metal != nil {
			written = g.metal.Written
		}
		for _, a := range written {
			if a.Address != g.name && a.Address != g.addr && lists(g.machine, a.Address, a.Type) {
				c.failf("%s keeps %s, which we wrote and its Node gainsays", g.domain, a.Address)
			}
		}
		host, _ := inv.HostOf(g.name)
		// An address that only its Node reports takes nothing out of another object.
		if !host.Holds(fixture.Addrs(g.addr)[0]) {
			continue
		}
		if other := c.linksTo(g.addr); other != nil && other != g {
			c.failf("the Node of %s would be linked to the Machine of %s", g.domain, other.domain)
		}
		// Without the annotation, a name that nodevouch wrote looks like inspection's, which no Node's word alone replaces.
		looksInspected := !c.marks && g.metal != nil && !g.metal.Stub
		if c.linksTo(g.addr) != g || !lists(g.machine, g.name, "Hostname") && !looksInspected {
			c.failf("the Machine of %s lacks its Node's name or address", g.domain)
		}
	}
}

func TestNoPatchCostsWhatTheClusterWouldRightlyAccept(t *testing.T) {
	seen := map[string]int{}
	for seed := range uint64(500) {
		c := &cluster{T: t, Rand: rand.New(rand.NewPCG(seed, 0)), marks: seed%4 > 0, seen: seen}
		c.history = []string{fmt.Sprint("seed ", seed)}
		for range 2 + c.IntN(3) {
			c.addGuest()
		}
		for range 10 {
			c.settle()
			c.checkSettled()
			for range 3 {
				c.happen()
			}
		}
	}
	for _, what := range []string{
		"client CSR", "serving CSR", "link", "wake-up", "takes an address", "is inspected", "is linked", "crash",
	} {
		if seen[what] < 50 {
			t.Errorf("only %d cases of %q", seen[what], what)
		}
	}
}
