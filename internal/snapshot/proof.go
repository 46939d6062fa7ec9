package snapshot

import (
	"cmp"
	"slices"

	"github.com/samber/lo"
)

// The states of a node's proof that it is its host.
const (
	Proven       = "proven"
	Unproven     = "unproven"
	Contradicted = "contradicted"
)

// ProofStates lists them from the best to the worst.
var ProofStates = []string{Proven, Unproven, Contradicted}

// Proof says whether a node's key answers from its own guest. It is zero if that was not checked.
type Proof struct {
	ProofState string `json:"proof,omitempty"`
	Message    string `json:"proofMessage,omitempty"`
	Fix        string `json:"proofFix,omitempty"`
	// Command is the shell command that Fix names, if any.
	Command string `json:"proofCommand,omitempty"`
	// Warning is set if the real host of a node that is not proven may be asking to join.
	Warning string `json:"proofWarning,omitempty"`
}

func (p Proof) isConclusive() bool { return p.ProofState == Proven || p.ProofState == Contradicted }

// Verification is what verify prints.
type Verification struct {
	Version  int        `json:"version"`
	Nodes    []Verified `json:"nodes"`
	Problems []string   `json:"problems"`
}

// Verified is one node's proof.
type Verified struct {
	Name    string `json:"name"`
	Proof   string `json:"proof"`
	Message string `json:"message"`
	Fix     string `json:"fix,omitempty"`
	Command string `json:"command,omitempty"`
	Warning string `json:"warning,omitempty"`
}

// Verification has the Nodes that were checked, by name, and then the names that are no Node's.
func (s Snapshot) Verification(unknown []string) Verification {
	v := Verification{Version: 1, Nodes: []Verified{}, Problems: s.ProblemLines()}
	for _, n := range s.Checked() {
		v.Nodes = append(v.Nodes, Verified{n.Name, n.ProofState, n.Message, n.Fix, n.Command, n.Warning})
	}
	for _, name := range lo.Uniq(unknown) {
		why := lo.Ternary(s.Cluster == "", "the cluster cannot be read", "no Node has that name, or is on such a domain")
		v.Nodes = append(v.Nodes, Verified{Name: name, Proof: Unproven, Message: why})
	}
	return v
}

// Checked returns the Nodes that have a proof in any state, by name.
func (s Snapshot) Checked() []Node {
	checked := keep(s.Nodes, func(n Node) bool { return n.ProofState != "" })
	slices.SortFunc(checked, func(a, b Node) int { return cmp.Compare(a.Name, b.Name) })
	return checked
}

// IsContradicted reports whether any node is.
func (s Snapshot) IsContradicted() bool { return slices.ContainsFunc(s.Nodes, Node.isContradicted) }

func (n Node) isContradicted() bool { return n.ProofState == Contradicted }

// OnlyProven returns the snapshot in which a node has not joined until it is proven.
func (s Snapshot) OnlyProven() Snapshot {
	nodes := lo.KeyBy(s.Nodes, func(n Node) string { return n.Name })
	strict := func(p *Progress) *Progress {
		if p == nil || !p.Joined {
			return p
		}
		if nodes[p.Node].ProofState == Proven {
			return p
		}
		held := *p
		held.Joined = false
		held.holdUpForProof(nodes[p.Node].Proof)
		return &held
	}
	s.Hosts, s.Nodes = slices.Clone(s.Hosts), slices.Clone(s.Nodes)
	for i, h := range s.Hosts {
		s.Hosts[i].Progress = strict(h.Progress)
	}
	for i, n := range s.Nodes {
		s.Nodes[i].Progress = strict(n.Progress)
	}
	return s
}

func (p *Progress) holdUpForProof(proof Proof) {
	p.Lacks, p.Why = proof.ProofState, "it is "+proof.ProofState+": "+proof.Message
	p.Advice = Advice{proof.Fix, proof.Command}
	if proof.Warning != "" {
		p.Why += ". Also, " + proof.Warning
	}
}
