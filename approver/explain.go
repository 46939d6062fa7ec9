package approver

import (
	"fmt"
	"strings"

	"github.com/nodevouch/nodevouch/hypervisor/inventory"
)

// This file says what made each check pass.

// Check is the outcome of one step of a review.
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
func Explain(request Request, e Evidence, p Policy) []Check {
	r := &review{Request: request, Evidence: e, Policy: p}
	var outcomes []Check
	possible, allPassed := true, true
	for _, c := range r.checks() {
		outcome := Check{Name: c.name, Made: possible && (allPassed || c.name != kubeletCheck)}
		if outcome.Made {
			outcome.Failure = r.make(c)
			allPassed = allPassed && outcome.Failure == nil
			possible = outcome.Failure == nil || !c.needed
		}
		if outcome.Made && outcome.Failure == nil {
			outcome.Found = c.describe(r)
		}
		outcomes = append(outcomes, outcome)
	}
	return outcomes
}

func (r *review) describeEvidence() string {
	name, _ := r.host.Name(r.node)
	evidence := fmt.Sprintf("%s and has the name %s from %s", r.describePower(), r.node, name.Origin.Phrase())
	switch {
	case r.kind == Client && r.RequireKubelet:
		return evidence + "; " + r.describeSilence() + "; " + r.describeKubelet()
	case r.kind == Client:
		return evidence + "; " + r.describeSilence()
	case len(r.addrs) > 0:
		return evidence + "; " + r.describeAddresses()
	}
	return evidence
}

func (r *review) describeForm() string {
	return fmt.Sprintf("it is a well-formed %s CSR for node %s", r.kind, r.node)
}

func (r *review) describeRequester() string {
	if r.kind == Serving {
		return "the node filed it itself"
	}
	return fmt.Sprintf("%q may bootstrap nodes", r.username)
}

func (r *review) describeName() string {
	name, has := r.host.Name(r.node)
	if !has {
		return fmt.Sprintf("%s claims the name %s", r.host, r.node)
	}
	return fmt.Sprintf("%s has the name %s from %s", r.host, r.node, name.Origin.Phrase())
}

func (r *review) describePower() string {
	if r.host.State == inventory.Unknown {
		return r.host.String() + " is a physical machine"
	}
	return r.host.String() + " is running"
}

func (r *review) describeSilence() string {
	if len(r.kubelets()) > 0 {
		return "its node has gone silent"
	}
	return "it has no node yet"
}

func (r *review) describeIdentity() string {
	if nodes := r.nodes(); len(nodes) > 0 {
		return fmt.Sprintf("nothing shows Node %s to be another machine's", nodes[0].Name)
	}
	return "there is no Node to compare with"
}

func (r *review) describeNames() string {
	var parts []string
	for _, san := range r.names {
		name, _ := r.host.Name(inventory.CanonicalName(san))
		parts = append(parts, fmt.Sprintf("%s is from %s", name.Name, name.Origin.Phrase()))
	}
	return listed(parts, "it asks for no DNS name")
}

func (r *review) describeAddresses() string {
	var parts []string
	for _, addr := range r.addrs {
		origin := "--allow-address"
		if a, held := r.host.Address(addr); held {
			origin = a.Origin.Phrase()
		} else if r.isOwnEgressIP(addr) {
			origin = "its node's egress IPs"
		}
		parts = append(parts, fmt.Sprintf("%s is from %s", addr, origin))
	}
	return listed(parts, "it asks for no address")
}

func listed(parts []string, none string) string {
	if len(parts) == 0 {
		return none
	}
	return strings.Join(parts, "; ")
}
