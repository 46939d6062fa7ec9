package approver

import (
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"github.com/nodevouch/nodevouch/hypervisor/inventory"
)

const openShiftBootstrapper = "system:serviceaccount:openshift-machine-config-operator:node-bootstrapper"

// Policy is what the administrator allows or requires.
type Policy struct {
	// Bootstrappers are further users who may file client CSRs.
	Bootstrappers []string
	// AllowAddresses are further addresses that a serving CSR may carry, unless they are taken.
	AllowAddresses []netip.Prefix
	// RequireKubelet makes a client CSR wait until the host's own kubelet is seen to be the one that asks.
	RequireKubelet bool
}

// review is one request and all that it is judged by. Each of its checks returns nil if it passes.
type review struct {
	Request
	Evidence
	Policy
	// host is the one that has the node's name, once findHost has passed.
	host *inventory.Host
	// needsHandshake is set once the verdict has come to rest on the kubelet's answer.
	needsHandshake bool
}

// check is one step of a review.
type check struct {
	name string
	run  func(*review) *Verdict
	// describe says what made it pass.
	describe func(*review) string
	// needed is set if the later checks cannot be made without it.
	needed bool
}

// kubeletCheck is made only if all earlier checks pass, since the kubelet is asked only then.
const kubeletCheck = "kubelet"

func says(text string) func(*review) string { return func(*review) string { return text } }

var (
	firstChecks = []check{
		{"form", (*review).checkForm, (*review).describeForm, true},
		{"requester", (*review).checkRequester, (*review).describeRequester, false},
		{"evidence", (*review).checkEvidence, says("the cluster's Nodes could be read"), true},
		{"host", (*review).findHost, (*review).describeName, true},
		{"power", (*review).checkPower, (*review).describePower, false},
	}
	clientChecks = []check{
		{"silence", (*review).checkSilence, (*review).describeSilence, false},
		{"identity", (*review).checkIdentity, (*review).describeIdentity, false},
		{"readiness", (*review).checkReadiness, says("nothing keeps it from becoming this cluster's node"), false},
	}
	servingChecks = []check{
		{"identity", (*review).checkIdentity, (*review).describeIdentity, false},
		{"names", (*review).checkNames, (*review).describeNames, false},
		{"addresses", (*review).checkAddresses, (*review).describeAddresses, false},
	}
)

// checks are in the order in which they are made.
func (r *review) checks() []check {
	if v := r.owedDenial(); v != nil {
		return []check{{name: kubeletCheck, run: func(*review) *Verdict { return v }}}
	}
	checks := slices.Concat(firstChecks, servingChecks)
	if r.kind == Client {
		checks = slices.Concat(firstChecks, clientChecks)
	}
	if r.kind == Client && r.RequireKubelet {
		checks = append(checks, check{kubeletCheck, (*review).checkKubelet, (*review).describeKubelet, false})
	}
	if len(r.queries()) > 0 {
		fresh := says("it rests on no old answer from the resolver or the wire")
		checks = append(checks, check{"answers", (*review).checkResults, fresh, false})
	}
	if r.Earlier != nil {
		passes := says("it also passes on the last answer of the source that cannot be read")
		checks = append(checks, check{"outage", (*review).checkEarlier, passes, false})
	}
	return checks
}

// Judge approves a request, or gives the first reason why it must wait.
func Judge(request Request, e Evidence, p Policy) Verdict {
	r := &review{Request: request, Evidence: e, Policy: p}
	for _, c := range r.checks() {
		if v := r.make(c); v != nil {
			v.NeedsHandshake = r.needsHandshake
			return *v
		}
	}
	found := r.describeEvidence()
	return Verdict{Reason: Approved, Found: found, NeedsHandshake: r.needsHandshake}
}

// make returns nil if the check passes.
func (r *review) make(c check) *Verdict {
	v := c.run(r)
	if v != nil && r.awaitsFirstResult(v.Reason) {
		v.Asking = true
	}
	return v
}

func (r *review) checkForm() *Verdict {
	switch {
	case r.flaw != nil:
		return pending(Malformed, r.flaw.Error(), deleteMalformed)
	case r.node == "":
		return pending(Malformed, "it names no node", deleteMalformed)
	}
	return nil
}

func (r *review) checkRequester() *Verdict {
	if r.kind == Serving {
		if r.username == nodeUserPrefix+r.node && slices.Contains(r.groups, nodesGroup) {
			return nil
		}
		found := fmt.Sprintf("%q filed it, and only %s%s in group %s may", r.username, nodeUserPrefix, r.node, nodesGroup)
		return pending(WrongRequester, found, deleteCSR)
	}
	isToken := strings.HasPrefix(r.username, "system:bootstrap:") && slices.Contains(r.groups, "system:bootstrappers")
	isListed := r.username != "" && slices.Contains(r.Bootstrappers, r.username)
	switch {
	case isToken || isListed || r.username == openShiftBootstrapper:
		return nil
	case strings.HasPrefix(r.username, nodeUserPrefix):
		return pending(WrongRequester, fmt.Sprintf("%q asks for another node's certificate", r.username), deleteCSR)
	}
	found := fmt.Sprintf("%q filed it, and is neither OpenShift's node-bootstrapper nor a bootstrap token", r.username)
	return pending(WrongRequester, found, allowBootstrapper(r.username))
}

func (r *review) checkEvidence() *Verdict {
	switch {
	case r.Inventory == nil:
		return stale("the hosts have not been read")
	case r.NodesErr != nil:
		return stale(r.NodesErr.Error())
	case r.Inventory.NeverReadErr() != nil:
		return stale("the BareMetalHosts have yet to be read once: " + r.Inventory.NeverReadErr().Error())
	case r.kind == Serving:
		return nil
	case r.HeartbeatsErr != nil:
		return stale(r.HeartbeatsErr.Error())
	case r.Now.IsZero() || r.created.IsZero():
		return stale("the API server has not said what time it is")
	}
	return nil
}

// checkEarlier keeps a source's failure from lifting what that source held against the request.
func (r *review) checkEarlier() *Verdict {
	earlier := Judge(r.Request, *r.Earlier, r.Policy)
	if earlier.Approves() {
		return nil
	}
	v := stale("a source cannot be read, and by its last answer " + earlier.Found)
	v.Asking = earlier.WouldPass()
	return v
}

func stale(found string) *Verdict { return pending(StaleEvidence, found, waitForSource) }
