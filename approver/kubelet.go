package approver

import (
	"crypto/x509"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/nodevouch/nodevouch/hypervisor/inventory"
)

// This file is the rule that the host's own kubelet must be asking. A client CSR holds only a name, but
// a kubelet that waits for its certificate already listens, and has one CSR open. So if a kubelet
// answers on the host and only one key asks for the host's names, that key is the kubelet's.

const (
	// kubeletPatience is how long a kubelet waits for a CSR. It then makes a new key, and asks again.
	kubeletPatience = 15 * time.Minute
	// AskAgainTime is how long a kubelet may take to file its next CSR.
	AskAgainTime = time.Minute
	// CountedTime is how long a CSR counts. A kubelet that waits has always filed one within it.
	CountedTime = kubeletPatience + AskAgainTime
	// portOpeningTime is how long after its CSR an ordinary kubelet may take to open its port.
	portOpeningTime = time.Minute
)

// KubeletEvidence is what the rule needs besides the handshakes. Its times are the API server's.
type KubeletEvidence struct {
	// CSRs are pending or not, and CSRsErr is why they are not known.
	CSRs    ClientCSRIndex
	CSRsErr error
	// Returned is when the API server last came back from an outage, or zero.
	Returned time.Time
	// Resumed has when each host last went on after a pause.
	Resumed map[*inventory.Host]time.Time
	// CAs sign kubelets' serving certificates, unless CAsErr says why they are not known.
	CAs    *x509.CertPool
	CAsErr error
	// MayNotReadCAs is set along with CAsErr if the optional permission for them is missing.
	MayNotReadCAs bool
}

// checkKubelet is the whole rule.
func (r *review) checkKubelet() *Verdict {
	if why := r.Inventory.WhyUnreachable(r.host); why != "" {
		return r.checkUnreachableHost(why)
	}
	answer, v := r.findKubelet()
	if v != nil {
		return v
	}
	if !r.counts(r.created, r.Now) {
		const format = "it was filed over %.0f minutes ago, and a kubelet gives up on a CSR before that"
		return routine(Abandoned, fmt.Sprintf(format, CountedTime.Minutes()), leaveSuperseded)
	}
	if r.Kubelets.CSRsErr != nil {
		// The verdict would flap if the handshakes stopped whenever the list fails.
		r.needsHandshake = true
		return stale(r.Kubelets.CSRsErr.Error())
	}

	csrs := r.countCSRs()
	// Nothing in a kubelet's answer says which cluster it asks.
	elsewhere := r.Inventory.JoiningElsewhere(r.host)
	hasSeveralKeys := len(csrs.keys) > 1 || elsewhere.Stage == inventory.NodeIsAsking
	switch {
	case hasSeveralKeys && (csrs.approved != "" || csrs.wasDenied):
		return r.contested(csrs.approved, elsewhere)
	case r.Now.Sub(csrs.lastEnded) <= AskAgainTime:
		return r.settling("a CSR for its name was denied, failed or was deleted")
	case elsewhere.Stage == inventory.NodeMayAskAgain:
		return r.settlingElsewhere(elsewhere.Cluster)
	case r.Now.Sub(r.Kubelets.Returned) <= AskAgainTime:
		return r.settling("the API server has just come back")
	case csrs.isBetweenKeys():
		return r.settling("a CSR for its name has waited for as long as a kubelet does")
	}

	r.needsHandshake = true
	status := r.QueryStatuses[answer.Query]
	if !status.Fresh || status.At.Sub(status.Since) < inventory.KubeletSettleTime {
		const format = "the kubelet of %s must answer for %s, so that its own CSR is sure to have been filed"
		return routine(Settling, fmt.Sprintf(format, r.host, inventory.KubeletSettleTime), waitForResults)
	}
	if hasSeveralKeys {
		return r.askAgain(elsewhere)
	}
	return nil
}

// owedDenial returns the verdict on a CSR that counted when its host's CSRs began to be denied, or else nil.
// That one denial is then still to be finished: a write has failed, or an earlier check holds this CSR up.
// If it stayed pending, its key would contest the kubelet's next one.
func (r *review) owedDenial() *Verdict {
	_, isCounted := r.AsClientCSR("")
	if !r.RequireKubelet || !isCounted || r.superseded != nil || r.checkEvidence() != nil {
		return nil
	}
	hosts := r.Inventory.Lookup(countedName(r.Inventory, r.node), true)
	if len(hosts) != 1 || r.Kubelets.CSRsErr != nil {
		return nil
	}
	forHost := &review{Request: r.Request, Evidence: r.Evidence, host: hosts[0]}
	if !forHost.wasThereAtDenial() || !forHost.counts(r.created, r.Now) || forHost.checkSuperseded() != nil {
		return nil
	}
	return forHost.askAgain(r.Inventory.JoiningElsewhere(forHost.host))
}

// wasThereAtDenial reports whether the CSR is older than each of the host's recent denials.
func (r *review) wasThereAtDenial() bool {
	var denials []uint64
	for _, csr := range r.csrsOfHost() {
		if csr.wasAskedAgainLately(r.Now) {
			denials = append(denials, csr.Revision)
		}
	}
	return r.revision > 0 && len(denials) > 0 && r.revision < slices.Min(denials)
}

// checkUnreachableHost lets a host pass whose kubelet cannot be checked, unless it may be any machine on the LAN.
func (r *review) checkUnreachableHost(why string) *Verdict {
	if !r.host.IsOnlyLeased() {
		return nil
	}
	const format = "%s has only a lease, as any machine on the LAN may, and its kubelet cannot be checked, since %s"
	return pending(NoKubelet, fmt.Sprintf(format, r.host, why), r.adviseOnLeaseAlone())
}

// counts reports whether, at a given time, a kubelet could be waiting for a CSR or be about to replace it.
// A pause stops the guest's clock, so after one, any CSR may be younger than it looks.
func (r *review) counts(created, at time.Time) bool {
	return at.Sub(created) < CountedTime || r.hasResumed()
}

func (r *review) hasResumed() bool { return r.Now.Sub(r.Kubelets.Resumed[r.host]) < CountedTime }

// csrCount sums up the client CSRs for one host's names.
type csrCount struct {
	// keys are those that a kubelet may be waiting with, and givenUp those that it is about to replace.
	keys, givenUp map[Key]bool
	// approved names a CSR of one of those keys that is approved already.
	approved string
	// lastEnded is when one was last denied, failed or was deleted.
	lastEnded time.Time
	// wasDenied is set if one was lately denied with the reason AskAgain.
	wasDenied bool
}

// countCSRs counts keys and not objects, since anyone can file a copy of another's request.
func (r *review) countCSRs() csrCount {
	count := csrCount{keys: map[Key]bool{}, givenUp: map[Key]bool{}}
	addKey := func(key Key, created time.Time) {
		if r.Now.Sub(created) < kubeletPatience || r.hasResumed() {
			count.keys[key] = true
		} else {
			count.givenUp[key] = true
		}
	}
	addKey(r.key, r.created)

	kubelets := r.kubelets()
	for _, csr := range r.csrsOfHost() {
		supersedes := func(node string) bool { return r.wasHeardSince(node, csr.Created, csr.Revision) }
		switch {
		case csr.Superseded || slices.ContainsFunc(kubelets, supersedes):
		case csr.Ended.IsZero() && r.counts(csr.Created, r.Now):
			addKey(csr.Key, csr.Created)
			if csr.Approved {
				count.approved = max(count.approved, csr.Name)
			}
		case csr.Ended.After(count.lastEnded) && r.counts(csr.Created, csr.Ended):
			count.lastEnded = csr.Ended
		}
		if csr.wasAskedAgainLately(r.Now) {
			count.wasDenied = true
		}
	}
	return count
}

// csrsOfHost returns the client CSRs for any of the host's names.
func (r *review) csrsOfHost() (csrs []ClientCSR) {
	hasName := map[string]bool{}
	var shortNames []string
	for _, name := range r.namesOfHost() {
		hasName[name] = true
		shortNames = append(shortNames, inventory.ShortName(name))
	}
	slices.Sort(shortNames)
	for _, short := range slices.Compact(shortNames) {
		for _, csr := range r.Kubelets.CSRs[short] {
			if hasName[csr.Node] {
				csrs = append(csrs, csr)
			}
		}
	}
	return csrs
}

// isBetweenKeys reports whether the kubelet may have given up one key, and not yet have filed the next.
// Waiting for that spares a kubelet that has been stuck for long the denial.
func (c csrCount) isBetweenKeys() bool {
	isAnother := func(key Key) bool { return !c.keys[key] }
	return len(c.keys) <= 1 && slices.ContainsFunc(slices.Collect(maps.Keys(c.givenUp)), isAnother)
}

// whereElse is an addition to a sentence about several keys. It is empty unless one asks in another cluster.
func whereElse(elsewhere inventory.OtherNode) string {
	if elsewhere.Stage != inventory.NodeIsAsking {
		return ""
	}
	return "; one asks in the cluster " + elsewhere.Cluster
}

func (r *review) askAgain(elsewhere inventory.OtherNode) *Verdict {
	found := fmt.Sprintf("more than one key asks for the name of %s, and only one can be its kubelet's", r.host)
	return pending(AskAgain, found+whereElse(elsewhere), denyOnce)
}

func (r *review) settling(cause string) *Verdict {
	return routine(Settling, r.timeToAskAgain(cause), waitForKubelet)
}

func (r *review) settlingElsewhere(cluster string) *Verdict {
	found := r.timeToAskAgain("a CSR for its name in the cluster " + cluster + " was denied, failed or was deleted")
	return routine(Settling, found, waitForKubelet.join("; but ", adviseOnOtherCluster(cluster)))
}

func (r *review) timeToAskAgain(cause string) string {
	return fmt.Sprintf("%s, so the kubelet of %s has %.0f s to ask again", cause, r.host, AskAgainTime.Seconds())
}

// contested takes the name of the host's approved CSR, if it has one.
func (r *review) contested(approved string, elsewhere inventory.OtherNode) *Verdict {
	if approved == "" {
		const format = "more than one key still asks for the name of %s after all were denied once, " +
			"and only one can be its kubelet's"
		fix := endContest
		if elsewhere.Stage == inventory.NodeIsAsking {
			fix = adviseOnOtherCluster(elsewhere.Cluster).orElse(endContest)
		}
		return pending(Contested, fmt.Sprintf(format, r.host)+whereElse(elsewhere), fix)
	}
	const format = "%s was approved for the name of %s, whose Node has sent no heartbeat since, and another key asks too"
	found := fmt.Sprintf(format, approved, r.host) + whereElse(elsewhere)
	return pending(Contested, found, adviseOnApprovedRival(approved))
}

// routine is a wait that any join may go through.
func routine(reason Reason, found string, fix advice) *Verdict {
	v := pending(reason, found, fix)
	v.Routine = true
	return v
}
