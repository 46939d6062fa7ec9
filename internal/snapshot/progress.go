package snapshot

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/samber/lo"
)

// Stage is how far a host has come.
type Stage string

// The stages, in order.
const (
	// StageUnknown is a physical machine that has shown no sign of life.
	StageUnknown    Stage = "unknown"
	StageOff        Stage = "off"
	StageRunning    Stage = "running"
	StageLeased     Stage = "leased"
	StageClientCSR  Stage = "client CSR"
	StageRegistered Stage = "registered"
	StageServingCSR Stage = "serving CSR"
	StageReady      Stage = "Ready"
	StageLinked     Stage = "linked"
)

// Stages lists them all.
var Stages = []Stage{
	StageUnknown, StageOff, StageRunning, StageLeased, StageClientCSR,
	StageRegistered, StageServingCSR, StageReady, StageLinked,
}

// Before reports whether s comes before the other stage.
func (s Stage) Before(other Stage) bool { return slices.Index(Stages, s) < slices.Index(Stages, other) }

// Progress is where a host or a Node stands on its way to being a linked node.
type Progress struct {
	Stage Stage `json:"stage"`
	Moment
	// Node is the name of the Node that this is about, if there is one yet.
	Node string `json:"node,omitempty"`
	// Joined means Ready, with a live heartbeat and no serving CSR outstanding.
	Joined bool `json:"joined"`
	// Lacks is a word or two for what holds it up, or empty. Why completes
	// "it is at this stage, but ...".
	Lacks string `json:"lacks,omitempty"`
	Why   string `json:"why,omitempty"`
	Fix   string `json:"fix,omitempty"`
	// CSR is the name of the CSR that holds it up, if one does.
	CSR      string `json:"csr,omitempty"`
	Timeline []Step `json:"timeline"`
}

// Moment is when something happened.
type Moment struct {
	At time.Time `json:"at"`
	// OrEarlier is set if it was already so when it was first seen.
	OrEarlier bool `json:"orEarlier,omitempty"`
}

// Step is an entry in a timeline.
type Step struct {
	What string `json:"what"`
	Moment
}

// Member is a host, or a Node that is no host's.
type Member struct {
	// Name and Domain may each be empty.
	Name, Domain, Address string
	// Names has all that it answers to.
	Names []string
	*Progress
	isHost bool
}

// Members returns the hosts and then the other Nodes.
func (s Snapshot) Members() []Member {
	all := slices.Concat(each(s.Hosts, Host.Member), each(s.Nodes, Node.Member))
	return slices.DeleteFunc(all, func(m Member) bool { return m.Progress == nil })
}

func each[From, To any](items []From, convert func(From) To) []To {
	return lo.Map(items, func(item From, _ int) To { return convert(item) })
}

// Member is the host as a row of the status.
func (h Host) Member() Member {
	m := Member{Name: h.Name, Domain: h.Domain, Address: lo.FirstOrEmpty(h.Addresses), Progress: h.Progress, isHost: true,
		Names: slices.Concat(h.Names, h.Nodes, []string{h.Domain, h.UUID}, h.MACs, h.Addresses)}
	if h.Progress != nil {
		m.Name = cmp.Or(h.Progress.Node, m.Name)
	}
	if m.Name == "" && m.Domain == "" {
		m.Name = cmp.Or(lo.FirstOrEmpty(h.MACs), m.Address)
	}
	return m
}

// Member is the Node as a row of the status.
func (n Node) Member() Member {
	short, _, _ := strings.Cut(n.Name, ".")
	names := append([]string{n.Name, short}, n.Addresses...)
	return Member{Name: n.Name, Address: lo.FirstOrEmpty(n.Addresses), Names: names, Progress: n.Progress}
}

// AnswersTo ignores case and a final dot.
func (m Member) AnswersTo(name string) bool {
	return name != "" && slices.ContainsFunc(m.Names, func(own string) bool {
		return strings.EqualFold(strings.TrimSuffix(own, "."), strings.TrimSuffix(name, "."))
	})
}

// String names it, with its domain.
func (m Member) String() string {
	switch {
	case m.Domain == "":
		return m.Name
	case m.Name == "":
		return "domain " + m.Domain
	}
	return fmt.Sprintf("%s (domain %s)", m.Name, m.Domain)
}

var stagePhrases = map[Stage]string{
	StageUnknown: "not seen running", StageLeased: "running with a DHCP lease",
	StageClientCSR: "asking to join", StageServingCSR: "registered", StageLinked: "Ready and linked to its Machine",
}

// certificates names what a node asks for at a stage.
var certificates = map[Stage]string{StageClientCSR: "client", StageServingCSR: "serving"}

func (m Member) stagePhrase() string {
	if m.Stage == StageLeased && m.Domain == "" {
		// A physical machine's lease does not show that it still runs.
		return "holding a DHCP lease"
	}
	return cmp.Or(stagePhrases[m.Stage], string(m.Stage))
}

// lacking reads like " (no CSR)", or is empty.
func (m Member) lacking() string {
	if m.Lacks == "" {
		return ""
	}
	return " (" + m.Lacks + ")"
}

// Sentence reads like "running for 45 s, but it has not asked DHCP for an address".
func (m Member) Sentence(now time.Time) string {
	age := strings.Replace(m.Age(now), ">", "over ", 1)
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

// Age says how long ago it was, or nothing if that is not known.
func (m Moment) Age(now time.Time) string {
	switch age := now.Sub(m.At); {
	case now.IsZero() || m.At.IsZero() || m.OrEarlier && age < time.Second:
		return ""
	case m.OrEarlier:
		return ">" + Span(age)
	default:
		return Span(age)
	}
}

// Missing returns the members that have not joined.
func (s Snapshot) Missing() []Member {
	return slices.DeleteFunc(s.Members(), func(m Member) bool { return m.Joined })
}

// Joined counts the nodes that have joined.
func (s Snapshot) Joined() int { return len(s.Members()) - len(s.Missing()) }

// Tally reads like "3 of 5 nodes joined".
func (s Snapshot) Tally() string { return tally(s.Joined(), len(s.Members()), "node") + " joined" }

func tally(some, all int, noun string) string { return fmt.Sprintf("%d of %s", some, Count(all, noun)) }

// Headline is one line, such as "3 of 5 nodes joined; worker-1 is off".
func (s Snapshot) Headline() string {
	const named = 3
	if s.Cluster == "" {
		return Printable("waiting: " + strings.Join(s.ProblemLines(), "; "))
	}
	s, _ = s.WithoutCrowd()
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
