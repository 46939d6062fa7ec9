package screen

import (
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/samber/lo"

	"github.com/nodevouch/nodevouch/internal/snapshot"
)

// Overview has a line for each cluster, and then what needs attention. With all, it has
// each cluster's whole status in place of that.
func Overview(o snapshot.Overview, all bool, style Style) string {
	p := &page{Style: style, now: o.Time, all: all}
	if len(o.Clusters) > 0 {
		p.clusterTable(o.Clusters)
	}
	p.problems(o.Problems)
	for _, c := range o.Clusters {
		switch {
		case all:
			p.heading("Cluster " + c.Name)
			p.status(c.Snapshot)
		case !c.InOrder:
			p.attention(c)
		}
	}
	if first, isHeld := lo.Find(o.Clusters, func(c snapshot.ClusterStatus) bool { return !c.InOrder }); isHeld && !all {
		p.blank()
		p.say("", "For one cluster's causes and fixes, run: nodevouch status"+flagsFor(first.Service, first.Snapshot.Lab))
	}
	return p.String()
}

// flagsFor returns the flags that pick a cluster, each after a space.
func flagsFor(service, lab string) (flags string) {
	if service != "" {
		flags += " --service " + snapshot.ShellWord(service)
	}
	if lab != "" {
		flags += " --cluster " + snapshot.ShellWord(lab)
	}
	return flags
}

func (p *page) clusterTable(clusters []snapshot.ClusterStatus) {
	const nameColumn, stateColumn, contextColumn, serverColumn = 0, 1, 4, 5
	rows := [][]string{row("CLUSTER", "STATE", "JOINED", "CERTS END", "CONTEXT", "SERVER")}
	for _, c := range clusters {
		state, paint, joined := "in order", p.Good, ""
		switch {
		case c.Snapshot.Cluster == "":
			state, paint = "cannot be read", p.Bad
		case !c.InOrder:
			state, paint = "needs attention", p.Warn
		}
		if lab, _ := c.Snapshot.WithoutOtherMachines(); lab.Cluster != "" {
			joined = fmt.Sprintf("%d of %d", lab.Joined(), len(lab.Statuses()))
		}
		server := strings.TrimPrefix(c.Server, "https://")
		r := row(c.Name, state, joined, fromNow(c.CertificatesEnd, p.now), c.Context, server)
		r[stateColumn] = paint(r[stateColumn])
		rows = append(rows, r)
	}
	head, body, _ := strings.Cut(table(rows, nameColumn, contextColumn, serverColumn), "\n")
	p.WriteString(p.Dim(head) + "\n" + body)
}

// attention has a line for each thing that keeps a cluster from being in order.
func (p *page) attention(c snapshot.ClusterStatus) {
	s, _ := c.Snapshot.WithoutOtherMachines()
	lines := s.ProblemLines()
	if s.Cluster != "" {
		lines = append(lines, heldUpLines(s)...)
	}
	p.heading(c.Name)
	shown, rest := splitAtLimit(p, lines, maxPerNode)
	for _, line := range shown {
		p.WriteString(Wrap(line, "  ", "    ") + "\n")
	}
	p.more("  ", len(rest))
	// A real node waits for ever without this flag, so no limit hides it.
	if slices.ContainsFunc(s.CSRs, snapshot.CSR.MayNeedKubeletRuleOff) {
		p.fix("  ", "for NoKubelet, if a firewall closes the guest's port 10250 or its kubelet has rotateCertificates: "+
			"false, add --require-kubelet=false"+lo.Ternary(s.Lab != "", ", which holds for every cluster of --clusters", ""))
	}
}

func heldUpLines(s snapshot.Snapshot) (lines []string) {
	for _, n := range s.Checked() {
		if n.ProofState == snapshot.Contradicted {
			lines = append(lines, n.Name+" is contradicted: "+n.Message)
		}
	}
	for _, h := range byUrgency(s.Statuses()) {
		if h.HeldUp() {
			lines = append(lines, fmt.Sprintf("%s: %s%s", h, h.Stage, unlessEmpty(", %s", h.HeldUpBy())))
		}
	}
	groups, _ := s.Waiting()
	for _, group := range groups {
		b := group[0]
		lines = append(lines, fmt.Sprintf("the %s CSR %s%s is pending%s", b.Kind, b.Name,
			unlessEmpty(" of %s", b.Node), unlessEmpty(" (%s)", b.Reason)))
	}
	return lines
}

// LiveOverview is [Live] for several clusters.
func LiveOverview(out io.Writer, asJSON, all bool) func(snapshot.Overview) error {
	frames := &frameWriter{out: out, asJSON: asJSON}
	return func(o snapshot.Overview) error {
		timeless := &page{all: all || asJSON}
		timeless.problems(o.Problems)
		for _, c := range o.Clusters {
			timeless.heading(c.Name)
			timeless.status(c.Snapshot.WithoutErrorDetails().WithoutRates())
		}
		return frames.show(timeless.String(), o.Time, Overview(o, all, StyleFor(out)),
			func() error { return snapshot.WriteJSON(out, o) })
	}
}
