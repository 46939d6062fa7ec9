package snapshot

import "github.com/nodevouch/nodevouch/hypervisor/inventory"

// Candidates is what approve lists.
type Candidates struct {
	Version  int           `json:"version"`
	Hosts    []Candidate   `json:"hosts"`
	Approved []ManualEntry `json:"approved"`
}

// Candidate is a running host that has no node, and the way to add a manual entry for it.
type Candidate struct {
	Host
	Fix string `json:"fix"`
}

// ManualEntry is what `nodevouch approve` stored about a node.
type ManualEntry struct {
	Node    string `json:"node"`
	Message string `json:"message"`
}

// NewCandidates lists the hosts that could be the node, and the manual entries in the options.
func NewCandidates(inv *inventory.Inventory, opts inventory.Options, node string) Candidates {
	c := Candidates{Version: 1, Hosts: []Candidate{}}
	advice := inventory.EntryAdvice{ReadsApprovedEntries: true, Service: opts.Service, Lab: opts.Lab}
	for _, h := range inv.Hosts() {
		if h.State != inventory.Off && h.Node == nil {
			host := newHost(h)
			c.Hosts = append(c.Hosts, Candidate{host, host.howToAddEntry(advice, node).Fix})
		}
	}
	c.Approved = each(opts.ApprovedEntries, func(s inventory.ApprovedEntry) ManualEntry {
		return ManualEntry{Node: s.Node, Message: s.String()}
	})
	return c
}
