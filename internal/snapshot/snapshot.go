// Package snapshot describes what a pass read and decided, for people and for JSON. It does no
// input or output, apart from opening a stored snapshot, and no verdict rests on it.
//
// [Build] makes a [Snapshot] from the values of one pass. [Timeline.Add] then gives each host its
// [Progress]: facts.go gathers what the snapshot has on the host, stage.go decides its stage and
// what holds it up, cause.go finds the cause of that, steps.go adds the times, and holdup.go records
// the [History] for a report.
package snapshot

import (
	"time"

	"github.com/nodevouch/nodevouch/hypervisor/inventory"
)

// snapshotVersion changes when a snapshot can no longer be read as before.
const snapshotVersion = 1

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
	// LacksResults is set if a query to DNS or a guest was still open. Only a screen's snapshot has it.
	LacksResults bool `json:"-"`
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

func (s Snapshot) entryAdvice() inventory.EntryAdvice {
	return inventory.EntryAdvice{ReadsApprovedEntries: s.ReadsApprovals, Service: s.Service, Lab: s.Lab}
}
