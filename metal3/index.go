package metal3

import (
	"net/netip"
	"slices"

	"github.com/nodevouch/nodevouch/hypervisor/inventory"
)

// index answers what a plan asks about other objects and hosts, in constant time.
type index struct {
	Input
	vouched map[string]bool
	hasData map[Ref]bool
	// consumers has the Machines, of either kind, by what a BareMetalHost calls them.
	consumers map[Ref]consumer
	// backing has the BareMetalHost of each Machine that has one.
	backing map[Ref]Ref
	// machines and bareMetalHosts have the objects themselves.
	machines       map[Ref]*Machine
	bareMetalHosts map[Ref]*BareMetalHost
	// candidates has the hosts that each object could be, and objectsOf the objects that could be each host.
	candidates map[Ref][]*inventory.Host
	objectsOf  map[hostOfKind][]Ref
	// metal has a BareMetalHost that could be each host, even one that is being deleted.
	metal map[*inventory.Host]*BareMetalHost
	// listers has the objects that list each address, and namers each name.
	listers map[netip.Addr][]Ref
	namers  map[string][]Ref
	// rejected has the hosts that claim each address in vain.
	rejected map[netip.Addr][]*inventory.Host
	// hasUnreadSource is set while any source of records does not answer.
	hasUnreadSource bool
}

type hostOfKind struct {
	host *inventory.Host
	kind string
}

type consumer struct {
	node string
	// elsewhere is set if Cluster API links it to a Node that this cluster lacks.
	elsewhere bool
}

func newIndex(in Input) *index {
	n := max(len(in.BareMetalHosts), len(in.Machines))
	x := &index{
		Input: in, vouched: setOf(in.Vouched), hasData: setOf(in.HardwareData),
		consumers:       make(map[Ref]consumer, n),
		backing:         in.consumedHosts(),
		machines:        make(map[Ref]*Machine, n),
		bareMetalHosts:  make(map[Ref]*BareMetalHost, n),
		rejected:        rejectedAddresses(in.Inventory),
		hasUnreadSource: len(in.Inventory.Unread()) > 0,
		candidates:      make(map[Ref][]*inventory.Host, n),
		objectsOf:       make(map[hostOfKind][]Ref, n),
		metal:           make(map[*inventory.Host]*BareMetalHost, n),
		listers:         make(map[netip.Addr][]Ref, n),
		namers:          make(map[string][]Ref, n),
	}
	for _, m := range in.ClusterMachines {
		_, here := in.Inventory.Node(m.Node)
		x.consumers[m.Infrastructure] = consumer{m.Node, m.Node != "" && !here}
	}
	hosts := findHosts(in)
	for i, b := range in.BareMetalHosts {
		x.bareMetalHosts[b.Ref()] = &in.BareMetalHosts[i]
		candidates := hosts.ofBareMetalHost(b)
		for _, host := range candidates {
			x.metal[host] = &in.BareMetalHosts[i]
		}
		if !b.Deleting {
			x.match(b.Ref(), candidates)
		}
		// The actuator is about to copy these into a Machine, if it has not yet.
		if b.whyLeft(x) == "" {
			x.list(b.Ref(), b.entries())
		}
	}
	for i, m := range in.Machines {
		x.machines[m.Ref()] = &in.Machines[i]
		x.consumers[m.Ref()] = consumer{node: m.Node}
		if host, found := m.bareMetalHost(x.backing); found {
			x.backing[m.Ref()] = host
		}
		if m.whyLeft(x) == "" {
			x.match(m.Ref(), hosts.ofMachine(m))
		}
		x.list(m.Ref(), m.Addresses)
	}
	return x
}

func rejectedAddresses(inv *inventory.Inventory) map[netip.Addr][]*inventory.Host {
	rejected := map[netip.Addr][]*inventory.Host{}
	for _, host := range slices.Concat(inv.Hosts(), inv.OtherClustersHosts()) {
		for _, claim := range host.Rejected {
			if claim.IsAddress() {
				addr := parseIP(claim.Value)
				rejected[addr] = append(rejected[addr], host)
			}
		}
	}
	return rejected
}

func setOf[T comparable](items []T) map[T]bool {
	set := make(map[T]bool, len(items))
	for _, item := range items {
		set[item] = true
	}
	return set
}

func (x *index) match(ref Ref, hosts []*inventory.Host) {
	if !slices.ContainsFunc(hosts, x.Inventory.InScope) {
		return
	}
	x.candidates[ref] = hosts
	for _, host := range hosts {
		key := hostOfKind{host, ref.Kind}
		x.objectsOf[key] = append(x.objectsOf[key], ref)
	}
}

func (x *index) list(ref Ref, entries []MachineAddress) {
	for _, entry := range entries {
		switch {
		case entry.Address == "":
		case isIP(entry):
			addr := parseIP(entry.Address)
			x.listers[addr] = append(x.listers[addr], ref)
		case isName(entry):
			name := inventory.CanonicalName(entry.Address)
			x.namers[name] = append(x.namers[name], ref)
		}
	}
}

// otherThan returns one of the objects that is neither own nor its Machine.
func (x *index) otherThan(own Ref, refs []Ref) (Ref, bool) {
	at := slices.IndexFunc(refs, func(ref Ref) bool { return ref != own && x.backing[ref] != own })
	if at < 0 {
		return Ref{}, false
	}
	return refs[at], true
}

// hostOf returns the one host that an object could be, or nil.
func (x *index) hostOf(ref Ref) *inventory.Host {
	if len(x.candidates[ref]) != 1 {
		return nil
	}
	return x.candidates[ref][0]
}

// areTwo reports whether two hosts are surely two machines. A MAC that no BareMetalHost
// reports may be that of a server's bond or second card.
func (x *index) areTwo(own, other *inventory.Host) bool {
	return own != other && (own.Domain != "" || other.Domain != "" || x.metal[other] != nil)
}

// hostFinder has the hosts under each key that some object asks for. Another cluster's Nodes are among
// them, since that cluster's word must not leave an object with one candidate where it had two.
type hostFinder struct {
	inv                     *inventory.Inventory
	byMAC, byUUID, byDomain hostsByKey
}

type hostsByKey map[string][]*inventory.Host

func (m hostsByKey) offer(key string, host *inventory.Host) {
	if hosts, asked := m[key]; asked && key != "" {
		m[key] = append(hosts, host)
	}
}

func findHosts(in Input) hostFinder {
	f := hostFinder{in.Inventory, hostsByKey{}, hostsByKey{}, hostsByKey{}}
	for _, b := range in.BareMetalHosts {
		f.byUUID[f.spelling(b.systemID())] = nil
		for _, mac := range b.inspectedMACs() {
			f.byMAC[inventory.CanonicalMAC(mac)] = nil
		}
	}
	// A source that does not answer may have a domain of the same name.
	namesAreKnown := len(in.Inventory.Unread()) == 0
	for _, m := range in.Machines {
		f.byUUID[f.spelling(m.InstanceID)] = nil
		if namesAreKnown && m.BareMetalHost == "" {
			f.byDomain[m.Name] = nil
		}
	}
	for _, host := range slices.Concat(in.Inventory.Hosts(), in.Inventory.OtherClustersHosts()) {
		f.byUUID.offer(host.UUID, host)
		f.byDomain.offer(host.Domain, host)
		for _, mac := range host.MACs {
			f.byMAC.offer(mac, host)
		}
	}
	return f
}

// spelling returns a UUID as its domain has it, or "".
func (f hostFinder) spelling(uuid string) string {
	domain, ok := f.inv.Domain(uuid)
	if !ok {
		return ""
	}
	return domain.UUID
}

func (f hostFinder) ofMachine(m Machine) []*inventory.Host {
	switch {
	case m.InstanceID != "":
		return f.byUUID[f.spelling(m.InstanceID)]
	case m.ProviderID == "" || m.isLibvirt():
		return f.byDomain[m.Name]
	}
	return nil
}

// ofBareMetalHost returns the hosts that have any of b's MACs, or the UUID that ends
// its Redfish address. A domain out of scope with that UUID is a rival too.
func (f hostFinder) ofBareMetalHost(b BareMetalHost) []*inventory.Host {
	hosts := slices.Clone(f.byUUID[f.spelling(b.systemID())])
	for _, mac := range b.inspectedMACs() {
		hosts = append(hosts, f.byMAC[inventory.CanonicalMAC(mac)]...)
	}
	domain, ok := f.inv.Domain(b.systemID())
	if ok && len(hosts) > 0 {
		hosts = append(hosts, domain)
	}
	var distinct []*inventory.Host
	for _, host := range hosts {
		if !slices.Contains(distinct, host) {
			distinct = append(distinct, host)
		}
	}
	return distinct
}
