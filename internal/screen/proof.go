package screen

import (
	"fmt"
	"slices"

	"github.com/samber/lo"

	"github.com/nodevouch/nodevouch/internal/snapshot"
)

// Verification has each node's proof, with its evidence.
func Verification(v snapshot.Verification, style Style) string {
	p := &page{Style: style}
	p.heading(proofTally(v.Nodes))
	for _, n := range worstFirst(v.Nodes) {
		p.blank()
		p.verified(n)
	}
	p.problems(v.Problems)
	return p.String()
}

func proofTally(nodes []snapshot.Verified) string {
	counts := lo.CountValuesBy(nodes, func(n snapshot.Verified) string { return n.Proof })
	text := fmt.Sprintf("%d of %s proven", counts[snapshot.Proven], snapshot.Count(len(nodes), "node"))
	if counts[snapshot.Contradicted] > 0 {
		text += fmt.Sprintf(", %d contradicted", counts[snapshot.Contradicted])
	}
	return text
}

func worstFirst(nodes []snapshot.Verified) []snapshot.Verified {
	rank := func(n snapshot.Verified) int {
		return 2*slices.Index(snapshot.ProofStates, n.Proof) + lo.Ternary(n.Warning != "", 1, 0)
	}
	return slices.SortedStableFunc(slices.Values(nodes), func(a, b snapshot.Verified) int { return rank(b) - rank(a) })
}

func (p *page) verified(n snapshot.Verified) {
	colour := p.Warn
	switch n.Proof {
	case snapshot.Proven:
		colour = p.Good
	case snapshot.Contradicted:
		colour = p.Bad
	}
	p.say("  "+colour(snapshot.Printable(n.Proof))+": ", n.Name)
	p.say("    ", n.Message)
	if n.Warning != "" {
		p.say("    "+p.Bad("Warning:")+" ", n.Warning)
	}
	p.fixWithCommand("    ", n.Fix, n.Command)
}

// proofs tells in full only of the nodes that someone should look into.
func (p *page) proofs(s snapshot.Snapshot) {
	nodes := s.Verification(nil).Nodes
	if len(nodes) == 0 {
		return
	}
	p.heading("Identity: " + proofTally(nodes))
	suspect, others := lo.FilterReject(worstFirst(nodes), func(n snapshot.Verified, _ int) bool {
		return n.Proof == snapshot.Contradicted || n.Warning != ""
	})
	shown, rest := splitAtLimit(p, suspect, maxDetails)
	for _, n := range shown {
		p.verified(n)
	}
	p.more("  ", len(rest))
	if len(rest) > 0 || slices.ContainsFunc(others, func(n snapshot.Verified) bool { return n.Proof != snapshot.Proven }) {
		p.say("  ", "For what each unproven node lacks, run: nodevouch verify")
	}
}

func (p *page) proofOf(proof snapshot.Proof) {
	p.field("Proof", proof.ProofState+unlessEmpty(": %s", proof.Message))
	p.field("Warning", proof.Warning)
	p.fixWithCommand("             ", proof.Fix, proof.Command)
}

func (p *page) recordedProof(history snapshot.HostHistory) {
	if history.ProofState != "" {
		history.ProofState += " at " + stamp(history.Checked)
		p.proofOf(history.Proof)
	}
}

// suspects are the nodes that were contradicted, or beside which their host may have asked in vain.
func suspects(h snapshot.History) []snapshot.HostHistory {
	return lo.Filter(h, func(s snapshot.HostHistory, _ int) bool {
		return s.ProofState == snapshot.Contradicted || s.Warning != ""
	})
}

func suspicion(history snapshot.HostHistory) string {
	if history.ProofState == snapshot.Contradicted {
		return "is not the machine that it claims to be"
	}
	return "may not be the machine that it claims to be"
}
