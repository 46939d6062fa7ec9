// Package report renders what was observed, as tables and as JSON.
package report

import (
	"encoding/json"
	"io"

	"github.com/nodevouch/nodevouch/hypervisor"
)

// snapshotVersion changes when a snapshot can no longer be read as before.
const snapshotVersion = 1

// What became of a CSR.
const (
	Approved     = "approved"
	WouldApprove = "would-approve"
	Pending      = "pending"
)

// Snapshot is the outcome of a pass.
type Snapshot struct {
	Version  int      `json:"version"`
	Hosts    []Host   `json:"hosts"`
	CSRs     []CSR    `json:"csrs"`
	Problems []string `json:"problems"`
}

// Host is a host as it is printed.
type Host struct {
	Name      string            `json:"name"`
	Names     []string          `json:"names"`
	NamesFrom map[string]string `json:"namesFrom"`
	Domain    string            `json:"domain"`
	UUID      string            `json:"uuid"`
	State     string            `json:"state"`
	Networks  []string          `json:"networks"`
	MACs      []string          `json:"macs"`
	Addresses []string          `json:"addresses"`
	SetAside  []SetAside        `json:"setAside"`
}

// SetAside is a name or an address that does not count for its host.
type SetAside struct {
	Value string `json:"value"`
	From  string `json:"from"`
	Why   string `json:"why"`
}

// CSR is a CSR and its verdict.
type CSR struct {
	Name    string `json:"name"`
	Node    string `json:"node"`
	Kind    string `json:"kind"`
	Verdict string `json:"verdict"`
	Reason  string `json:"reason"`
	Message string `json:"message"`
}

// NewSnapshot makes a snapshot in which no list is nil.
func NewSnapshot(inv *hypervisor.Inventory, csrs []CSR, problems []string) Snapshot {
	s := Snapshot{Version: snapshotVersion, Hosts: []Host{}, CSRs: append([]CSR{}, csrs...), Problems: append([]string{}, problems...)}
	for _, h := range inv.Hosts() {
		s.Hosts = append(s.Hosts, newHost(h))
	}
	return s
}

func newHost(h *hypervisor.Host) Host {
	host := Host{
		Domain: h.Domain, UUID: h.UUID, State: string(h.State),
		Networks: append([]string{}, h.Networks...), MACs: append([]string{}, h.MACs...),
		Names: []string{}, NamesFrom: map[string]string{}, Addresses: []string{}, SetAside: []SetAside{},
	}
	if len(h.Names) > 0 {
		host.Name = h.Names[0].Name
	}
	for _, n := range h.Names {
		host.Names, host.NamesFrom[n.Name] = append(host.Names, n.Name), string(n.Origin)
	}
	for _, a := range h.Addresses {
		host.Addresses = append(host.Addresses, a.Addr.String())
	}
	for _, s := range h.SetAside {
		host.SetAside = append(host.SetAside, SetAside{s.Value, string(s.Origin), s.Why})
	}
	return host
}

// WriteJSON prints the whole snapshot.
func (s Snapshot) WriteJSON(w io.Writer) error { return indented(w).Encode(s) }

// WriteHostsJSON prints the hosts alone.
func (s Snapshot) WriteHostsJSON(w io.Writer) error {
	return indented(w).Encode(struct {
		Hosts []Host `json:"hosts"`
	}{s.Hosts})
}

func indented(w io.Writer) *json.Encoder {
	encoder := json.NewEncoder(w)
	encoder.SetIndent("", "  ")
	return encoder
}
