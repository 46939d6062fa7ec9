package approver

import (
	"fmt"
	"strings"

	"github.com/nodevouch/nodevouch/hypervisor/inventory"
)

// check is one step of a judgement.
type check struct {
	name string
	run  func(*trial) *Verdict
	// found says what made it pass.
	found func(*trial) string
	// needed is set if the later checks cannot be made without it.
	needed bool
}

// checks are in the order in which they are made.
func (t *trial) checks() []check {
	says := func(text string) func(*trial) string { return func(*trial) string { return text } }
	checks := []check{
		{"form", (*trial).checkForm, (*trial).describeForm, true},
		{"requester", (*trial).checkRequester, (*trial).describeRequester, false},
		{"evidence", (*trial).checkEvidence, says("the cluster's Nodes could be read"), true},
		{"host", (*trial).findHost, (*trial).describeName, true},
		{"power", (*trial).checkPower, (*trial).describePower, false},
	}
	identity := check{"identity", (*trial).checkIdentity, (*trial).describeIdentity, false}
	if t.kind == Client {
		checks = append(checks, check{"silence", (*trial).checkSilence, (*trial).describeSilence, false}, identity)
	} else {
		checks = append(checks, identity,
			check{"names", (*trial).checkNames, (*trial).describeNames, false},
			check{"addresses", (*trial).checkAddresses, (*trial).describeAddresses, false})
	}
	if t.Inventory != nil && t.Inventory.HasAnswers() {
		fresh := says("it rests on no old answer from the resolver or the wire")
		checks = append(checks, check{"answers", (*trial).checkAnswers, fresh, false})
	}
	if t.Earlier != nil {
		passes := says("it also passes on the last answer of the source that cannot be read")
		checks = append(checks, check{"outage", (*trial).checkEarlier, passes, false})
	}
	return checks
}

// Check is the outcome of one step of a judgement.
type Check struct {
	Name string
	// Made is false if an earlier failure left nothing to check.
	Made bool
	// Failure is nil if it passed or was not made.
	Failure *Verdict
	// Found says what made it pass.
	Found string
}

// Explain makes the checks of Judge, and goes on after a failure where it can.
// The first failure is Judge's verdict.
func Explain(r Request, e Evidence, p Policy) []Check {
	t := &trial{Request: r, Evidence: e, Policy: p}
	var outcomes []Check
	possible := true
	for _, c := range t.checks() {
		outcome := Check{Name: c.name, Made: possible}
		if possible {
			outcome.Failure = t.make(c)
			possible = outcome.Failure == nil || !c.needed
		}
		if outcome.Made && outcome.Failure == nil {
			outcome.Found = c.found(t)
		}
		outcomes = append(outcomes, outcome)
	}
	return outcomes
}

func (t *trial) describeEvidence() string {
	last := t.describeSilence
	if t.kind == Serving {
		last = t.describeAddresses
	}
	name, _ := t.host.Name(t.node)
	evidence := fmt.Sprintf("%s and has the name %s from %s", t.describePower(), t.node, name.Origin.Phrase())
	if t.kind == Serving && len(t.addrs) == 0 {
		return evidence
	}
	return evidence + "; " + last()
}

func (t *trial) describeForm() string {
	return fmt.Sprintf("it is a well-formed %s CSR for node %s", t.kind, t.node)
}

func (t *trial) describeRequester() string {
	if t.kind == Serving {
		return "the node filed it itself"
	}
	return fmt.Sprintf("%q may bootstrap nodes", t.username)
}

func (t *trial) describeName() string {
	name, _ := t.host.Name(t.node)
	return fmt.Sprintf("%s has the name %s from %s", t.host, t.node, name.Origin.Phrase())
}

func (t *trial) describePower() string {
	if t.host.State == inventory.Unknown {
		return t.host.String() + " is a physical machine"
	}
	return t.host.String() + " is running"
}

func (t *trial) describeSilence() string {
	if len(t.kubelets()) > 0 {
		return "its node has gone silent"
	}
	return "it has no node yet"
}

func (t *trial) describeIdentity() string {
	if nodes := t.nodes(); len(nodes) > 0 {
		return fmt.Sprintf("nothing shows Node %s to be another machine's", nodes[0].Name)
	}
	return "there is no Node to compare with"
}

func (t *trial) describeNames() string {
	var parts []string
	for _, san := range t.names {
		name, _ := t.host.Name(inventory.CanonicalName(san))
		parts = append(parts, fmt.Sprintf("%s is from %s", name.Name, name.Origin.Phrase()))
	}
	return listed(parts, "it asks for no DNS name")
}

func (t *trial) describeAddresses() string {
	var parts []string
	for _, addr := range t.addrs {
		parts = append(parts, fmt.Sprintf("%s is from %s", addr, t.originOf(addr)))
	}
	return listed(parts, "it asks for no address")
}

func listed(parts []string, none string) string {
	if len(parts) == 0 {
		return none
	}
	return strings.Join(parts, "; ")
}
