package snapshot

import (
	"fmt"
	"net/netip"
	"slices"
	"time"

	"github.com/samber/lo"

	"github.com/nodevouch/nodevouch/hypervisor/inventory"
)

// Host is a host as it is printed.
type Host struct {
	Name          string            `json:"name"`
	Names         []string          `json:"names"`
	NamesFrom     map[string]string `json:"namesFrom"`
	Domain        string            `json:"domain"`
	UUID          string            `json:"uuid"`
	State         string            `json:"state"`
	Networks      []string          `json:"networks"`
	MACs          []string          `json:"macs"`
	Addresses     []string          `json:"addresses"`
	Rejected      []Rejection       `json:"setAside"`
	AddressesFrom map[string]string `json:"addressesFrom"`
	Source        string            `json:"source"`
	Leased        bool              `json:"leased"`
	// NameIsDerived is set if nodevouch made its Name of one that the administrator gave.
	NameIsDerived bool `json:"nameIsDerived,omitempty"`
	// NoLeases is set if no source has the leases of its LAN.
	NoLeases bool      `json:"noLeases,omitempty"`
	Started  time.Time `json:"started,omitzero"`
	Renewed  time.Time `json:"leaseRenewed,omitzero"`
	// Unread is why what is known of it may be incomplete.
	Unread string `json:"unread,omitempty"`
	// Paused is set for a domain that is off, but would go on where it stopped.
	Paused bool `json:"paused,omitempty"`
	// Console is set for a domain that has no live Node.
	Console *Console `json:"console,omitempty"`
	signs   signs
	// nodesByUUID are those of Nodes that report its UUID.
	nodesByUUID []string
	// AskedAs are names in decided CSRs that are no host's, and that point to this one.
	AskedAs []string `json:"askedAs,omitempty"`
	// The rest need a cluster. Node is the Node that is this host, and Nodes are
	// all that have one of its names or its UUID.
	Node     string         `json:"node,omitempty"`
	MayBe    []PossibleNode `json:"mayBe,omitempty"`
	Nodes    []string       `json:"nodes,omitempty"`
	Objects  []Object       `json:"objects,omitempty"`
	Progress *Progress      `json:"progress,omitempty"`
}

// PossibleNode is a Node that may be a host, though nothing shows that it is.
type PossibleNode struct {
	Node string `json:"node"`
	Why  string `json:"why"`
	// FreeAddrs are the addresses that it reports and nothing else has, which advice may give to the host.
	FreeAddrs []netip.Addr `json:"-"`
	// NameIsTaken is set if its name is something else's than its own, so that advice may not give it to the host.
	NameIsTaken bool `json:"-"`
	// HasOtherUUID is set if it reports the firmware UUID of another machine.
	HasOtherUUID bool `json:"-"`
}

// Rejection is a name or an address that does not count for its host.
type Rejection struct {
	Value string `json:"value"`
	From  string `json:"from"`
	Why   string `json:"why"`
}

// Object is a host's Machine or BareMetalHost.
type Object struct {
	Kind      string `json:"kind"`
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
	// Links is set if a Machine should come to be linked to the host's Node through it.
	Links bool `json:"links"`
	// Plan is leave, wait, yield or write.
	Plan    string `json:"plan"`
	Message string `json:"message"`
}

var planPhrases = map[string]string{
	"leave": "needs no change", "wait": "cannot be given addresses yet",
	"yield": "is contested", "write": "is to be given addresses",
}

func (o Object) String() string {
	return fmt.Sprintf("%s %s/%s %s: %s", o.Kind, o.Namespace, o.Name, planPhrases[o.Plan], o.Message)
}

// Other is a domain that is no host.
type Other struct {
	Domain string   `json:"domain"`
	State  string   `json:"state"`
	Names  []string `json:"names"`
	Why    string   `json:"why"`
	// Flag would bring it in.
	Flag string `json:"flag,omitempty"`
	// Fix says what to do where no flag should.
	Fix string `json:"fix,omitempty"`
}

// NewHosts converts the inventory's hosts, and skips any that is nil.
func NewHosts(hosts ...*inventory.Host) []Host { return each(lo.Compact(hosts), newHost) }

// newHost has all that is known of a host without a cluster, and its Nodes.
func newHost(h *inventory.Host) Host {
	host := Host{
		Domain: h.Domain, UUID: h.UUID, State: string(h.State), Source: h.Source, Unread: h.Unread,
		Paused: h.Paused, Leased: h.Leased, Started: h.Started.UTC(), Renewed: h.Renewed.UTC(),
		Networks: List(h.Networks), MACs: List(h.MACs), Rejected: []Rejection{},
		Names: []string{}, NamesFrom: map[string]string{},
		Addresses: []string{}, AddressesFrom: map[string]string{},
	}
	for _, n := range h.Names {
		host.Names = append(host.Names, n.Name)
		host.NamesFrom[n.Name] = string(n.Origin)
	}
	best := lo.FirstOrEmpty(h.Names)
	host.Name, host.NameIsDerived = best.Name, best.Origin.IsGiven() && !best.IsGiven()
	// A guest with a static address may still have the lease that it was installed with.
	reported, others := lo.FilterReject(h.Addresses, func(a inventory.Address, _ int) bool {
		return h.Node != nil && slices.Contains(h.Node.Addrs, a.Addr)
	})
	for _, a := range append(reported, others...) {
		host.Addresses = append(host.Addresses, a.Addr.String())
		host.AddressesFrom[a.Addr.String()] = string(a.Origin)
	}
	for _, s := range h.Rejected {
		host.Rejected = append(host.Rejected, Rejection{s.Value, string(s.Origin), s.Why})
	}
	for _, n := range h.Nodes {
		if claimsName(h, n.Name) || h.HasUUID(n.UUID) || h.Relation(n.Name) == inventory.Is {
			host.Nodes = append(host.Nodes, n.Name)
		}
		if h.HasUUID(n.UUID) {
			host.nodesByUUID = append(host.nodesByUUID, n.Name)
		}
		if h.Relation(n.Name) == inventory.MayBe {
			possible := PossibleNode{Node: n.Name, Why: h.WhyMayBe(n.Name), HasOtherUUID: h.HasOtherUUIDThan(n)}
			host.MayBe = append(host.MayBe, possible)
		}
	}
	if h.Node != nil {
		host.Node = h.Node.Name
	}
	return host
}

// hasGivenName is [inventory.Name.IsGiven] for its best name.
func (h Host) hasGivenName() bool {
	return inventory.Origin(h.NamesFrom[h.Name]).IsGiven() && !h.NameIsDerived
}

// claimsName is also true of a name that the host has lost, as it does to another machine's Node of that name.
func claimsName(h *inventory.Host, name string) bool {
	if _, has := h.Name(name); has {
		return true
	}
	return slices.ContainsFunc(h.Rejected, func(r inventory.Rejection) bool {
		return !r.IsAddress() && sameLabel(r.Value, name)
	})
}

// howToAddEntry gives the command or the flag that gives the host a name, and addresses.
func (h Host) howToAddEntry(v inventory.EntryAdvice, name string, addrs ...netip.Addr) Advice {
	host := inventory.Host{Domain: h.Domain, MACs: h.MACs}
	id, isMAC := host.ID(), h.Domain == ""
	return Advice{v.How(id, isMAC, name, addrs...), v.Command(id, isMAC, name, addrs...)}
}

// NodeNames are the names under which its CSRs may be filed, and those that it
// claims in vain, which show why a CSR waits.
func (h Host) NodeNames() (own, contested []string) {
	own = slices.Compact(slices.Sorted(slices.Values(slices.Concat(h.Names, h.Nodes, h.AskedAs))))
	for _, rejected := range h.Rejected {
		if name := inventory.CanonicalName(rejected.Value); name != "" && !slices.Contains(own, name) {
			contested = append(contested, name)
		}
	}
	return own, contested
}
