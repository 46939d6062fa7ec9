package approver

import (
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"github.com/nodevouch/nodevouch/hypervisor/inventory"
)

const openShiftBootstrapper = "system:serviceaccount:openshift-machine-config-operator:node-bootstrapper"

// Policy is what the administrator allows beyond the defaults.
type Policy struct {
	// Bootstrappers are further users who may file client CSRs.
	Bootstrappers []string
	// AllowAddresses are further addresses that a serving CSR may carry.
	AllowAddresses []netip.Prefix
}

// trial is one request under judgement. Each check returns nil if it passes.
type trial struct {
	Request
	Evidence
	Policy
	host *inventory.Host
}

// Judge approves a request, or gives the first reason why it must wait. It
// never denies: a denial cannot be undone, and evidence often comes late.
func Judge(r Request, e Evidence, p Policy) Verdict {
	t := &trial{Request: r, Evidence: e, Policy: p}
	for _, c := range t.checks() {
		if v := t.make(c); v != nil {
			return *v
		}
	}
	return Verdict{Reason: Approved, Found: t.describeEvidence()}
}

// make returns nil if the check passes.
func (t *trial) make(c check) *Verdict {
	v := c.run(t)
	if v != nil && t.awaitsReply(v.Reason) {
		v.Asking = true
	}
	return v
}

// MustBeSilent returns the nodes on whose silence the approval of a request rests.
func MustBeSilent(r Request, e Evidence) []string {
	t := &trial{Request: r, Evidence: e}
	if t.checkEvidence() != nil || t.findHost() != nil {
		return nil
	}
	if t.kind == Client {
		untraceable, _ := t.Inventory.Untraceable(t.host)
		return append(t.kubelets(), untraceable...)
	}
	var nodes []string
	for _, addr := range t.addrs {
		nodes = append(nodes, t.rivalsAt(addr)...)
	}
	return nodes
}

func (t *trial) checkForm() *Verdict {
	const fix = "delete the CSR, and check what filed it"
	switch {
	case t.flaw != nil:
		return pending(Malformed, t.flaw.Error(), fix)
	case t.node == "":
		return pending(Malformed, "it names no node", fix)
	}
	return nil
}

func (t *trial) checkRequester() *Verdict {
	const deleteIt = "delete the CSR"
	if t.kind == Serving {
		if t.username == nodeUserPrefix+t.node && slices.Contains(t.groups, nodesGroup) {
			return nil
		}
		found := fmt.Sprintf("%q filed it, and only %s%s in group %s may", t.username, nodeUserPrefix, t.node, nodesGroup)
		return pending(WrongRequester, found, deleteIt)
	}
	isToken := strings.HasPrefix(t.username, "system:bootstrap:") && slices.Contains(t.groups, "system:bootstrappers")
	isListed := t.username != "" && slices.Contains(t.Bootstrappers, t.username)
	switch {
	case isToken || isListed || t.username == openShiftBootstrapper:
		return nil
	case strings.HasPrefix(t.username, nodeUserPrefix):
		return pending(WrongRequester, fmt.Sprintf("%q asks for another node's certificate", t.username), deleteIt)
	}
	found := fmt.Sprintf("%q filed it, and is neither OpenShift's node-bootstrapper nor a bootstrap token", t.username)
	return pending(WrongRequester, found, "if nodes bootstrap as that user, add "+flag("--bootstrapper", t.username))
}

func (t *trial) checkEvidence() *Verdict {
	switch {
	case t.Inventory == nil:
		return stale("the hosts have not been read")
	case t.NodesErr != nil:
		return stale(t.NodesErr.Error())
	case t.kind == Client:
		return t.checkHeartbeats()
	}
	return nil
}

func (t *trial) checkHeartbeats() *Verdict {
	switch {
	case t.HeartbeatsErr != nil:
		return stale(t.HeartbeatsErr.Error())
	case t.Now.IsZero() || t.created.IsZero():
		return stale("the API server has not said what time it is")
	}
	return nil
}

// checkEarlier keeps a source's failure from lifting what that source held against the request.
func (t *trial) checkEarlier() *Verdict {
	v := Judge(t.Request, *t.Earlier, t.Policy)
	if v.Approves() {
		return nil
	}
	found := v.Found
	return stale("a source cannot be read, and by its last answer " + found)
}

func stale(found string) *Verdict {
	return pending(StaleEvidence, found, "it is judged again as soon as that can be read")
}
