package snapshot

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/samber/lo"
)

// HostStatus is a row of the status: a host, or a Node that is no host's, with its progress.
type HostStatus struct {
	// Name and Domain may each be empty.
	Name, Domain, Address string
	// Names has all that it answers to.
	Names []string
	*Progress
	isHost bool
}

// Statuses returns the hosts and then the other Nodes.
func (s Snapshot) Statuses() []HostStatus {
	all := slices.Concat(each(s.Hosts, Host.Status), each(s.Nodes, Node.Status))
	return slices.DeleteFunc(all, func(m HostStatus) bool { return m.Progress == nil })
}

// Status is the host as a row of the status.
func (h Host) Status() HostStatus {
	m := HostStatus{
		Name: h.Name, Domain: h.Domain, Address: lo.FirstOrEmpty(h.Addresses), Progress: h.Progress, isHost: true,
		Names: slices.Concat(h.Names, h.Nodes, h.AskedAs, []string{h.Domain, h.UUID}, h.MACs, h.Addresses),
	}
	if h.Progress != nil {
		m.Name = cmp.Or(h.Progress.Node, m.Name)
	}
	if m.Name == "" && m.Domain == "" {
		m.Name = cmp.Or(lo.FirstOrEmpty(h.MACs), m.Address)
	}
	return m
}

// Status is the Node as a row of the status.
func (n Node) Status() HostStatus {
	short, _, _ := strings.Cut(n.Name, ".")
	names := append([]string{n.Name, short}, n.Addresses...)
	return HostStatus{Name: n.Name, Address: lo.FirstOrEmpty(n.Addresses), Names: names, Progress: n.Progress}
}

// AnswersTo ignores case and a final dot.
func (m HostStatus) AnswersTo(name string) bool {
	return name != "" && slices.ContainsFunc(m.Names, func(own string) bool {
		return strings.EqualFold(strings.TrimSuffix(own, "."), strings.TrimSuffix(name, "."))
	})
}

// String names it, with its domain.
func (m HostStatus) String() string { return nameWithDomain(m.Name, m.Domain) }

func nameWithDomain(name, domain string) string {
	switch {
	case domain == "":
		return name
	case name == "":
		return "domain " + domain
	}
	return fmt.Sprintf("%s (domain %s)", name, domain)
}

var stagePhrases = map[Stage]string{
	StageUnknown: "not seen running", StageLeased: "running with a DHCP lease",
	StageClientCSR: "asking to join", StageServingCSR: "registered", StageLinked: "Ready and linked to its Machine",
}

// certificates names what a node asks for at a stage.
var certificates = map[Stage]string{StageClientCSR: "client", StageServingCSR: "serving"}

func (m HostStatus) stagePhrase() string {
	if m.Stage == StageLeased && m.Domain == "" {
		// A physical machine's lease does not show that it still runs.
		return "holding a DHCP lease"
	}
	return cmp.Or(stagePhrases[m.Stage], string(m.Stage))
}

// lacking reads like " (no CSR)", or is empty.
func (m HostStatus) lacking() string {
	if m.HeldUpBy() == "" {
		return ""
	}
	return " (" + m.HeldUpBy() + ")"
}

// Sentence reads like "running for 45 s, but it has not asked DHCP for an address".
func (m HostStatus) Sentence(now time.Time) string {
	age := m.age(now, "over ")
	text := m.stagePhrase()
	switch kind := certificates[m.Stage]; {
	case kind != "" && m.CSR != "":
		text = "asked for its " + kind + " certificate" + lo.Ternary(age == "", "", " "+age+" ago")
	case age != "":
		text += " for " + age
	}
	if m.Why != "" {
		text += ", but " + m.Why
	}
	return text
}

// Missing returns the hosts and Nodes that have not joined.
func (s Snapshot) Missing() []HostStatus {
	return slices.DeleteFunc(s.Statuses(), func(m HostStatus) bool { return m.Joined })
}

// Joined counts the nodes that have joined.
func (s Snapshot) Joined() int { return len(s.Statuses()) - len(s.Missing()) }

// Tally reads like "3 of 5 nodes joined".
func (s Snapshot) Tally() string { return tally(s.Joined(), len(s.Statuses()), "node") + " joined" }

func tally(some, all int, noun string) string { return fmt.Sprintf("%d of %s", some, Count(all, noun)) }

// Headline is one line, such as "3 of 5 nodes joined; worker-1 is off".
func (s Snapshot) Headline() string {
	const named = 3
	if s.Cluster == "" {
		return Printable("waiting: " + strings.Join(s.ProblemLines(), "; "))
	}
	s, _ = s.WithoutOtherMachines()
	parts := append([]string{s.Tally()}, s.ProblemLines()...)
	if contradicted := keep(s.Nodes, Node.isContradicted); len(contradicted) > 0 {
		parts = append(parts, Count(len(contradicted), "node")+" contradicted")
	}
	missing := s.Missing()
	for _, m := range missing[:min(len(missing), named)] {
		parts = append(parts, cmp.Or(m.Name, m.Domain)+" is "+m.stagePhrase()+m.lacking())
	}
	if len(missing) > named {
		parts = append(parts, fmt.Sprintf("and %d more", len(missing)-named))
	}
	if groups, _ := s.Waiting(); len(groups) > 0 {
		parts = append(parts, "CSRs of "+Count(len(groups), "node")+" are pending")
	}
	return Printable(strings.Join(parts, "; "))
}
