package simulation

import (
	"fmt"
	"math/rand/v2"
	"net/netip"
	"slices"
	"strings"
	"time"

	"github.com/nodevouch/nodevouch/hypervisor/inventory"
	"github.com/nodevouch/nodevouch/metal3"
)

const (
	labDomain   = "lab.example.test"
	otherDomain = "other.example.test"
	labBridge   = "br0"
	maxHosts    = 7
)

var (
	now = time.Date(2026, 1, 1, 12, 0, 0, 0, time.UTC)

	labSubnet   = netip.MustParsePrefix("192.0.2.0/24")
	labSubnet6  = netip.MustParsePrefix("2001:db8::/64")
	otherSubnet = netip.MustParsePrefix("198.51.100.0/24")

	hypervisorAddr  = onLab(1)
	hypervisorAddr6 = onLab6(1)
	apiVIP          = onLab(5)
	apiCertAddr     = onLab(6)
	appsVIP         = onLab(7)
	nasAddr         = onLab(200)
	egressAddr      = onLab(210)
	balancerAddr    = onLab(220)
	routerAddr      = onLab(254)
	serviceAddr     = netip.MustParseAddr("10.96.0.10")
	outsideAddr     = netip.MustParseAddr("203.0.113.5")
)

func onLab(n int) netip.Addr   { return netip.AddrFrom4([4]byte{192, 0, 2, byte(n)}) }
func onLab6(n int) netip.Addr  { return netip.MustParseAddr(fmt.Sprintf("2001:db8::%d", n)) }
func onOther(n int) netip.Addr { return netip.AddrFrom4([4]byte{198, 51, 100, byte(n)}) }

func isOnLab(addr netip.Addr) bool { return labSubnet.Contains(addr) || labSubnet6.Contains(addr) }

// short drops the lab's DNS domain, since a name means the same with it and without it.
func short(name string) string { return strings.TrimSuffix(name, "."+labDomain) }

// dice is the randomness of one part of a run. Each host and each step has its own, so that leaving one out changes
// little else.
type dice struct{ *rand.Rand }

func newDice(seed uint64, part int) dice {
	return dice{rand.New(rand.NewPCG(seed*0x9e3779b97f4a7c15, uint64(part)*0xbf58476d1ce4e5b9+seed))}
}

func (d dice) percent(n int) bool { return d.IntN(100) < n }

func oneOf[T any](d dice, choices ...T) T { return choices[d.IntN(len(choices))] }

// style says how a host gets its name and its address.
type style string

const (
	reserved     style = "reserved with its name"
	stated       style = "static, with a manual entry"
	hostsFile    style = "reserved with no name, named in a hosts file"
	leased       style = "leased under its name"
	anonymous    style = "leased as ubuntu"
	domainNamed  style = "leased, named by its domain"
	derived      style = "leased with no name, named after its domain"
	static       style = "static, named by its domain"
	staticInDNS  style = "static, named by DNS"
	strangerOnly style = "a stranger on the LAN"
)

// problem says why a host cannot become this cluster's node.
type problem string

const (
	poweredOff   problem = "is off"
	linkDown     problem = "has its link down"
	otherNetwork problem = "is on another network"
	otherCluster problem = "has another cluster's BareMetalHost"
	spare        problem = "has a BareMetalHost that is not in service"
	notAHost     problem = "is in no record but a lease"
)

// host is the truth about one machine.
type host struct {
	index   int
	style   style
	problem problem
	// name is what its kubelet calls itself, and alias is a second name in the hosts file.
	name, alias string
	// addr6 is its second address in a dual-stack lab. It is given along with its name, or else static.
	addr, addr6 netip.Addr
	// domain is empty for a physical machine.
	domain, uuid, hwUUID string
	// reportedUUID is what its kubelet reads from the firmware.
	reportedUUID string
	macs         []string
	// wireMAC answers for its address, from the NIC with the index wireNIC.
	wireMAC      string
	wireNIC      int
	controlPlane bool
	// unplugged and paused say how a domain's link is down, or how it is off.
	unplugged, paused bool

	bmh     *metal3.BareMetalHost
	machine *metal3.Machine
	// inspectedName and inspectedAddr are what inspection wrote, if it ran.
	inspectedName string
	inspectedAddr netip.Addr

	// clashes is set if its address was inspected for another running host, which only the administrator can settle.
	clashes bool
	// kubeletRuns is set if its kubelet listens, whether or not it asks.
	kubeletRuns bool
	// served is set once its own serving CSR has been approved.
	served bool
}

func (h *host) String() string {
	if h.domain == short(h.name) {
		return h.domain
	}
	return fmt.Sprintf("%s (%s)", short(h.name), h.id())
}

func (h *host) port(nic int) string { return fmt.Sprintf("vnet%d%d", h.index, nic) }
func (h *host) runs() bool          { return h.problem != poweredOff }

func (h *host) addrs() []netip.Addr {
	if h.addr6.IsValid() {
		return []netip.Addr{h.addr, h.addr6}
	}
	return []netip.Addr{h.addr}
}

func (h *host) ownsAddress(addr netip.Addr) bool { return addr == h.addr || addr == h.addr6 }

// ownsName reports whether a name is truly a host's.
func (h *host) ownsName(name string) bool {
	name = short(name)
	return name != "" && (name == short(h.name) || name == h.alias || name == h.domain)
}

// ownsLabel reports whether a name is a host's in any DNS domain.
func (h *host) ownsLabel(name string) bool {
	label, _, _ := strings.Cut(name, ".")
	return h.ownsName(label)
}

// wasGiven reports whether the administrator gave an address to a host.
func (h *host) wasGiven(addr netip.Addr) bool {
	if h.style == hostsFile {
		return addr == h.addr
	}
	return h.ownsAddress(addr) && (h.style == reserved || h.style == stated)
}

func (h *host) claimsAnAddress() bool {
	return slices.ContainsFunc(h.addrs(), func(addr netip.Addr) bool { return !h.wasGiven(addr) })
}

// hasReservedName counts the name that a hosts file has for a reserved address.
func (h *host) hasReservedName() bool { return h.style == reserved || h.style == hostsFile }

func (h *host) hasGivenName() bool { return h.wasGiven(h.addr) || h.domain == short(h.name) }

// duid is the DHCPv6 id that follows from a host's MAC.
func (h *host) duid() string { return "00:03:00:01:" + h.macs[0] }

// node is a Node object. It is forged once the attacker has written it.
type node struct {
	inventory.Node
	host   *host
	forged bool
}

// lease is an entry of a DHCP server. Its holder is the host whose MAC or DUID it has.
type lease struct {
	inventory.Lease
	holder *host
}

// answer is what the wire says of an address. With no MAC, no connection to it is answered.
type answer struct {
	mac, port string
	// by is the domain whose port it comes through, if any.
	by *host
}

type resolverState string

const (
	resolverWorks resolverState = "works"
	resolverNone  resolverState = "is turned off"
	resolverMute  resolverState = "has never answered"
)

// setup is what the administrator chose for a lab.
type setup struct {
	openShift bool
	// libvirt is unset on bare metal. libvirtDHCP is unset where the LAN's own server has the leases.
	libvirt, libvirtDHCP bool
	// sharedBridge puts the other cluster's network on this one's bridge.
	sharedBridge bool
	// bareMetalHosts are in a management cluster, unless this is OpenShift.
	bareMetalHosts, libvirtMachines bool
	// approvesClients is set where the cluster's own approver passes every client CSR.
	approvesClients      bool
	fullNames, dualStack bool
	// namesBridge is set where NICs name the bridge and not the network, as in dev-scripts.
	namesBridge bool
	resolver    resolverState
	// leasesInDNS is set where the resolver answers for leased names, as dnsmasq does.
	leasesInDNS bool
	// nasInDNS puts the NAS in the resolver's zone, and nasInFile in the hosts file.
	nasInDNS, nasInFile      bool
	apiByName                bool
	apiAddr, appsAddr        netip.Addr
	listsVIPs, listsServices bool

	networkFlag, allowSubnet, requireReservation, requireKubelet, storesEntries bool
	// onLAN is set if the machine that runs nodevouch has an address in the lab's subnet.
	onLAN bool
}

// lab is the whole state of one run.
type lab struct {
	setup
	hosts    []*host
	stranger *host
	nodes    []*node
	leases   []lease
	// answers has the addresses that the attacker has taken over on the wire.
	answers map[netip.Addr]answer
	// heir is the host whose address was inspected for another, if any.
	heir *host
	// egressNode has the egress IP.
	egressNode string
	failing    source
	pending    []*request
	// decided has the client CSRs that were denied, and those of the attacker that were approved.
	decided []*request

	// rooted is the guest in which the attacker is root, and credentials has the nodes that it can act as.
	rooted      *host
	credentials []string
	// rootedHasLeased is set once that guest has taken a lease that it should not have.
	rootedHasLeased bool
	// rootedListens and strangerListens are set once the attacker has opened the kubelet's port there.
	rootedListens, strangerListens bool
	// asksAgain is set while the attacker files a new CSR for each that is denied.
	asksAgain bool
	// forgedMACs are the hosts in whose name it has taken a lease.
	forgedMACs []*host

	leasesTaken int
	// account tells what happened, if keepsAccount is set.
	account      []string
	keepsAccount bool
	fault        *fault
	counts       counters
}

func newSetup(d dice) setup {
	s := setup{
		openShift:          d.percent(55),
		libvirt:            d.percent(88),
		fullNames:          d.percent(30),
		resolver:           oneOf(d, resolverWorks, resolverWorks, resolverWorks, resolverNone, resolverMute),
		dualStack:          d.percent(25),
		leasesInDNS:        d.percent(50),
		nasInDNS:           d.percent(70),
		nasInFile:          d.percent(25),
		listsServices:      d.percent(80),
		allowSubnet:        d.percent(20),
		requireReservation: d.percent(6),
		storesEntries:      d.percent(70),
		bareMetalHosts:     d.percent(50),
	}
	if s.libvirt {
		s.libvirtDHCP = d.percent(60)
		s.sharedBridge = d.percent(25)
		s.networkFlag = d.percent(30) || s.sharedBridge
		s.namesBridge = !s.sharedBridge && d.percent(30)
		s.libvirtMachines = s.openShift && !s.bareMetalHosts && d.percent(60)
	}
	s.approvesClients = !s.openShift && d.percent(75)
	s.apiByName = s.openShift || d.percent(25)
	s.apiAddr = oneOf(d, apiVIP, apiVIP, hypervisorAddr, outsideAddr, onLab(20))
	if s.apiByName {
		s.appsAddr = appsVIP
	}
	s.listsVIPs = s.openShift && s.apiAddr == apiVIP && d.percent(60)
	return s
}

// newLab generates the lab of a seed. Host 0 is a control-plane node that has joined.
func newLab(seed uint64, without omitted, counts counters) *lab {
	l := &lab{setup: newSetup(newDice(seed, 0)), answers: map[netip.Addr]answer{}, counts: counts}
	size := 3 + newDice(seed, 1).IntN(maxHosts-2)
	for i := range size {
		if !without[hostPart+i] {
			l.addHost(newDice(seed, hostPart+i), i)
		}
	}
	l.stranger = &host{index: 9, style: strangerOnly, name: "laptop", macs: []string{"02:00:00:00:09:00"}}
	if l.libvirt {
		l.stranger.problem = notAHost
	}

	d := newDice(seed, 2)
	l.rooted = l.pick(d, func(h *host) bool { return h.domain != "" && h.runs() && !h.controlPlane })
	if l.rooted != nil && l.nodeOf(l.rooted) != nil {
		l.credentials = append(l.credentials, l.rooted.name)
	}
	if h := l.pick(d, func(h *host) bool { return l.nodeOf(h) != nil }); l.openShift {
		l.egressNode = h.name
	}
	if h := l.pick(d, func(h *host) bool { return h.style == staticInDNS }); h != nil && l.apiByName && !l.listsVIPs {
		l.appsAddr = oneOf(d, appsVIP, h.addr)
	}
	if d.percent(30) {
		l.reuseAddress(d)
	}
	l.startKubelets(newDice(seed, 4))
	l.runControllers()
	return l
}

// pick returns a random host that fits, or nil. It picks the same one when other hosts are left out.
func (l *lab) pick(d dice, fits func(*host) bool) *host {
	for _, index := range d.Perm(maxHosts) {
		for _, h := range l.hosts {
			if h.index == index && fits(h) {
				return h
			}
		}
	}
	return nil
}

func (l *lab) addHost(d dice, i int) {
	h := &host{index: i, name: fmt.Sprintf("worker-%d", i), addr: onLab(20 + i), controlPlane: i == 0}
	if h.controlPlane {
		h.name = "master-0"
	}
	h.macs = []string{fmt.Sprintf("52:54:00:00:%02x:00", i)}
	h.wireMAC = h.macs[0]
	h.reportedUUID = fmt.Sprintf("a1b2c3d%d-e5f6-4a7b-8c9d-00000000000%d", i, i)

	physical := !l.libvirt || (!l.libvirtDHCP && i > 0 && d.percent(20))
	h.style = oneOf(d, l.styles(physical, h.controlPlane)...)
	if i > 0 && d.percent(35) {
		h.problem = oneOf(d, l.problems(physical)...)
	}
	if h.style == hostsFile {
		h.alias = fmt.Sprintf("etcd-%d", i)
	}
	if !physical {
		l.defineDomain(d, h)
	}
	if h.problem == otherNetwork {
		l.moveToOtherNetwork(d, h)
	} else if l.fullNames {
		h.name += "." + labDomain
	}
	// A physical machine cannot be asked on the wire, so its second address must be given.
	mayHaveSecond := !physical || h.style == reserved || h.style == stated
	if l.dualStack && mayHaveSecond && h.problem != otherNetwork {
		h.addr6 = onLab6(20 + i)
	}
	l.hosts = append(l.hosts, h)
	l.takeOwnLease(h)
	l.addObjects(d, h)

	canHaveJoined := h.problem == "" || h.problem == poweredOff
	if canHaveJoined && (i == 0 || d.percent(45)) {
		l.register(h).Alive = h.runs()
	}
}

// styles are those that docs/labs.md supports in such a lab.
func (l *lab) styles(physical, controlPlane bool) []style {
	// On OpenShift, a node shares the API server's address only if the administrator or DNS gives it to the node.
	sharesAPI := controlPlane && l.openShift && l.apiAddr == onLab(20)
	switch {
	case sharesAPI && !physical && l.resolver == resolverWorks:
		return []style{reserved, stated, hostsFile, staticInDNS}
	case sharesAPI:
		return []style{reserved, stated, hostsFile}
	case physical && l.libvirt:
		return []style{reserved, stated, hostsFile}
	case physical:
		return []style{reserved, stated, hostsFile, leased, leased}
	}
	styles := []style{reserved, reserved, stated, hostsFile, leased, leased, domainNamed, static}
	if l.resolver == resolverWorks {
		styles = append(styles, staticInDNS, staticInDNS)
	}
	if l.apiByName {
		styles = append(styles, derived)
	}
	if l.approvesClients {
		styles = append(styles, anonymous)
	}
	return styles
}

func (l *lab) problems(physical bool) []problem {
	problems := []problem{""}
	if !physical {
		problems = []problem{poweredOff, linkDown, otherNetwork, otherNetwork}
	}
	if l.bareMetalHosts {
		problems = append(problems, poweredOff, spare)
	}
	if l.managementCluster() {
		problems = append(problems, otherCluster)
	}
	return problems
}

func (l *lab) managementCluster() bool { return l.bareMetalHosts && !l.openShift }

func (l *lab) defineDomain(d dice, h *host) {
	h.uuid = h.reportedUUID
	h.unplugged = d.percent(50) && h.problem == linkDown
	h.paused = d.percent(30) && h.problem == poweredOff
	switch h.style {
	case domainNamed, static:
		h.domain = h.name
	case derived:
		h.domain = "lab-" + h.name
	default:
		h.domain = fmt.Sprintf("vm-%d", h.index)
	}
	switch d.IntN(8) {
	case 0:
		h.reportedUUID = fmt.Sprintf("d%dc3b2a1-f6e5-7b4a-8c9d-00000000000%d", h.index, h.index)
	case 1:
		h.hwUUID = fmt.Sprintf("0f0f0f0f-1111-4222-8333-00000000000%d", h.index)
		h.reportedUUID = h.hwUUID
	}
	if d.percent(30) {
		// A bond answers from either port, with its first NIC's MAC or with one of its own.
		h.macs = append(h.macs, fmt.Sprintf("52:54:00:00:%02x:01", h.index))
		h.wireNIC = d.IntN(2)
		h.wireMAC = oneOf(d, h.macs[0], fmt.Sprintf("02:b0:00:00:%02x:00", h.index))
	}
}

// moveToOtherNetwork makes a guest another cluster's. Short names repeat across clusters, and full ones do not.
func (l *lab) moveToOtherNetwork(d dice, h *host) {
	h.style, h.alias = oneOf(d, reserved, leased), ""
	if l.sharedBridge {
		h.style = static
	}
	h.domain = fmt.Sprintf("other-%d", h.index)
	h.name = fmt.Sprintf("worker-%d.%s", 1+d.IntN(maxHosts), otherDomain)
	h.addr = onOther(20 + h.index)
	for _, earlier := range l.hosts {
		if earlier.name == h.name {
			h.name = fmt.Sprintf("db-%d.%s", h.index, otherDomain)
		}
	}
}

func (l *lab) takeOwnLease(h *host) {
	label, _, _ := strings.Cut(h.name, ".")
	switch h.style {
	case reserved, leased, domainNamed:
		l.takeLease(h, label, h.addr)
	case anonymous:
		l.takeLease(h, "ubuntu", h.addr)
	case hostsFile, derived:
		l.takeLease(h, "", h.addr)
	}
}

// takeLease hands out an address as dnsmasq does, ending any other lease of it.
func (l *lab) takeLease(h *host, name string, addr netip.Addr) {
	var kept []lease
	for _, old := range l.leases {
		if old.Addr != addr {
			kept = append(kept, old)
		}
	}
	l.leasesTaken++
	renewed := now.Add(time.Duration(l.leasesTaken)*time.Second - 10*time.Minute)
	taken := inventory.Lease{MAC: h.macs[0], Name: name, Addr: addr, Renewed: renewed, Expiry: renewed.Add(time.Hour)}
	if addr.Is6() {
		taken.DUID = h.duid()
	}
	if addr.Is6() && !l.libvirtDHCP {
		// A DHCPv6 server's own file has no MACs.
		taken.MAC = ""
	}
	l.leases = append(kept, lease{Lease: taken, holder: h})
}

// register has a host's own kubelet write its Node.
func (l *lab) register(h *host) *node {
	n := l.nodeNamed(h.name)
	*n = node{host: h, Node: inventory.Node{
		Name: h.name, UUID: h.reportedUUID, Addrs: h.addrs(),
		ControlPlane: h.controlPlane, Created: n.Created, Alive: true,
	}}
	return n
}

// nodeNamed returns the Node with that name, which it creates if there is none.
func (l *lab) nodeNamed(name string) *node {
	if n := l.findNode(name); n != nil {
		return n
	}
	n := &node{Node: inventory.Node{Name: name, Created: now.Add(time.Duration(len(l.nodes))*time.Minute - 3*time.Hour)}}
	l.nodes = append(l.nodes, n)
	return n
}

func (l *lab) findNode(name string) *node {
	for _, n := range l.nodes {
		if n.Name == name {
			return n
		}
	}
	return nil
}

// nodeOf returns the Node that a host's own kubelet wrote, unless it has been forged since.
func (l *lab) nodeOf(h *host) *node {
	if n := l.findNode(h.name); n != nil && n.host == h && !n.forged {
		return n
	}
	return nil
}
