package screen

import (
	"cmp"
	"fmt"

	"github.com/samber/lo"

	"github.com/nodevouch/nodevouch/internal/snapshot"
)

// Candidates lists the ways to approve a node by hand, and what has been.
func Candidates(c snapshot.Candidates) string {
	var p page
	if len(c.Hosts) == 0 {
		p.say("", "Every running host has a node.")
	} else {
		p.heading("These hosts are running and have no node:")
	}
	shown, rest := splitAtLimit(&p, c.Hosts, maxRows)
	for _, h := range shown {
		// A command is not wrapped, so that it can be pasted.
		p.WriteString("  " + snapshot.Printable(h.Label()+": "+h.Fix) + "\n")
	}
	p.more("  ", len(rest))
	if len(c.Approved) > 0 {
		p.heading("Approved by hand:")
	}
	for _, s := range c.Approved {
		p.say("  ", s.Message)
	}
	return p.String()
}

// Approval tells what `nodevouch approve` did. decided are the CSRs that somebody else decided first.
func Approval(entry string, dryRun bool, s snapshot.Snapshot, decided []string) string {
	var p page
	verb := "Stored in the cluster: "
	if dryRun {
		verb = "Dry run, so this is not stored: "
	}
	p.say("", verb+entry+".")
	for _, name := range decided {
		decision, _ := lo.Find(s.Decided, func(d snapshot.Decision) bool { return d.Name == name })
		outcome := cmp.Or(decision.Verdict, "decided")
		p.say("", name+" was "+outcome+" meanwhile, most likely by the nodevouch that is running.")
	}
	for _, c := range s.CSRs {
		what := fmt.Sprintf("the %s CSR %s", c.Kind, c.Name)
		switch c.Verdict {
		case snapshot.Approved:
			p.say("", "Approved "+what+".")
		case snapshot.Denied:
			p.say("", "Denied "+what+", so that the kubelet asks again: "+c.Found+".")
		case snapshot.WouldApprove:
			p.say("", "Would approve "+what+".")
		default:
			p.say("", fmt.Sprintf("Left %s pending as %s: %s", what, c.Reason, c.Found))
			p.fixWithCommand("  ", c.Fix, c.Command)
		}
	}
	if len(s.CSRs)+len(decided) == 0 {
		p.say("", "It has no pending CSR. A running nodevouch will judge those that come.")
	}
	p.problems(s.ProblemLines())
	return p.String()
}
