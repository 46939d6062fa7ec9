// Package snapshot describes what a pass read and decided, for people and for JSON. It does no
// input or output, apart from opening a stored snapshot, and no verdict rests on it.
//
// [Build] makes a [Snapshot] from the values of one pass. [Timeline.Add] then gives each host its
// [Progress]: facts.go gathers what the snapshot has on the host, stage.go decides its stage and
// what holds it up, cause.go finds the cause of that, steps.go adds the times, and holdup.go records
// the [History] for a report.
package snapshot

import (
	"fmt"
	"net/netip"
	"slices"
	"time"

	"github.com/samber/lo"

	"github.com/nodevouch/nodevouch/hypervisor/inventory"
)

// snapshotVersion changes when a snapshot can no longer be read as before.
const snapshotVersion = 1

// What became of a CSR.
const (
	Approved     = "approved"
	WouldApprove = "would-approve"
	Pending      = "pending"
	Denied       = "denied"
	Failed       = "failed"
)

// What became of a check, besides Failed.
const (
	Passed  = "passed"
	NotMade = "not-made"
)

// Snapshot is the outcome of a pass. All its times are by the clock of the
// machine that took it.
type Snapshot struct {
	Version  int       `json:"version"`
	Hosts    []Host    `json:"hosts"`
	CSRs     []CSR     `json:"csrs"`
	Problems []Problem `json:"problems"`
	Time     time.Time `json:"time,omitzero"`
	// Cluster is the API server's URL, or empty if its Nodes and CSRs could not be read.
	Cluster  string     `json:"cluster"`
	Networks []string   `json:"networks"`
	Nodes    []Node     `json:"nodes"`
	Decided  []Decision `json:"decided"`
	Others   []Other    `json:"others"`
	// ClusterID changes when the cluster is installed anew.
	ClusterID string `json:"clusterId,omitempty"`
	// ReadsApprovals is set if what `nodevouch approve` stores is read.
	ReadsApprovals bool `json:"readsApprovals,omitempty"`
	// Service is the one whose settings it was taken with, by --service.
	Service string `json:"service,omitempty"`
	// TakenNames are names in CSRs and rejected claims that are something else's, and that no advice may offer.
	TakenNames []string `json:"takenNames,omitempty"`
	// ExpectsServingCSRs is set if the cluster's kubelets are known to ask for serving certificates.
	ExpectsServingCSRs bool `json:"expectsServingCSRs,omitempty"`
	// ConsoleTexts has the end of each console, by the domain's UUID. Only a screen's snapshot has them.
	ConsoleTexts map[string]ConsoleText `json:"-"`
	// Lab is the cluster's name among those of --clusters.
	Lab string `json:"lab,omitempty"`
	// Context and Server are as the kubeconfig gives them, even while the cluster cannot be read.
	Context string `json:"-"`
	Server  string `json:"-"`
	// Certificates has each Node's newest client and serving certificate, as far as they are known.
	Certificates []Certificate `json:"-"`
	// History is set only in a report directory.
	History History `json:"history,omitempty"`
}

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

// CSR is a CSR and its verdict.
type CSR struct {
	Name      string    `json:"name"`
	Node      string    `json:"node"`
	Kind      string    `json:"kind"`
	Verdict   string    `json:"verdict"`
	Reason    string    `json:"reason"`
	Message   string    `json:"message"`
	Fix       string    `json:"fix"`
	Created   time.Time `json:"created,omitzero"`
	Requester string    `json:"requester"`
	SANs      []string  `json:"sans"`
	Checks    []Check   `json:"checks"`
	// Found is the Message without its Fix, and Command is the shell command that Fix names, if any.
	Found   string `json:"found"`
	Command string `json:"command,omitempty"`
	// Explain makes the Checks, which costs as much as judging the CSR again. Any goroutine may call it.
	Explain func() []Check `json:"-"`
	// isOfStuckHost is set if its Fix points to its host's cause.
	isOfStuckHost bool
}

// WithChecks returns a copy of the CSRs in which each has its checks.
func WithChecks(csrs []CSR) []CSR { return each(csrs, CSR.withChecks) }

func (c CSR) withChecks() CSR {
	if c.Explain != nil {
		c.Checks, c.Explain = c.Explain(), nil
	}
	return c
}

// Check is one step of a verdict.
type Check struct {
	Name    string `json:"name"`
	Outcome string `json:"outcome"`
	Found   string `json:"found,omitempty"`
	Reason  string `json:"reason,omitempty"`
	Fix     string `json:"fix,omitempty"`
	Command string `json:"command,omitempty"`
}

// Decision is a kubelet CSR that was approved, denied or failed, by anyone.
type Decision struct {
	Name    string    `json:"name"`
	Node    string    `json:"node"`
	Kind    string    `json:"kind"`
	Verdict string    `json:"verdict"`
	Reason  string    `json:"reason"`
	Message string    `json:"message"`
	Created time.Time `json:"created"`
	At      time.Time `json:"at,omitzero"`
	Signed  bool      `json:"signed"`
}

// Node is a Kubernetes Node.
type Node struct {
	Name      string    `json:"name"`
	UUID      string    `json:"uuid"`
	Addresses []string  `json:"addresses"`
	Created   time.Time `json:"created"`
	Heartbeat time.Time `json:"heartbeat,omitzero"`
	Alive     bool      `json:"alive"`
	Ready     bool      `json:"ready"`
	// ReadyChanged is zero where the guest's clock cannot be right.
	ReadyChanged time.Time `json:"readyChanged,omitzero"`
	NotReady     string    `json:"notReady,omitempty"`
	Machine      string    `json:"machine,omitempty"`
	// WrongLink is set if it is linked to another host's Machine.
	WrongLink *WrongLink `json:"wrongLink,omitempty"`
	Proof
	// clockError is how far its guest's clock was ahead of the API server's at its last heartbeat.
	clockError time.Duration
	// Progress is set only if it is no host's.
	Progress *Progress `json:"progress,omitempty"`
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

func (s Snapshot) entryAdvice() inventory.EntryAdvice {
	return inventory.EntryAdvice{ReadsApprovedEntries: s.ReadsApprovals, Service: s.Service, Lab: s.Lab}
}

// howToAddEntry gives the command or the flag that gives the host a name, and addresses.
func (h Host) howToAddEntry(v inventory.EntryAdvice, name string, addrs ...netip.Addr) string {
	host := inventory.Host{Domain: h.Domain, MACs: h.MACs}
	return v.How(host.ID(), h.Domain == "", name, addrs...)
}

// entryCommand is the command that howToAddEntry names. It is empty if that names a flag.
func (h Host) entryCommand(v inventory.EntryAdvice, name string, addrs ...netip.Addr) string {
	host := inventory.Host{Domain: h.Domain, MACs: h.MACs}
	return v.Command(host.ID(), h.Domain == "", name, addrs...)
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
