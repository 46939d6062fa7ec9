package doctor

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/samber/lo"

	"github.com/nodevouch/nodevouch/approver"
	"github.com/nodevouch/nodevouch/hypervisor/inventory"
	"github.com/nodevouch/nodevouch/internal/cluster"
	"github.com/nodevouch/nodevouch/internal/snapshot"
)

// signingTime allows for a controller manager that has to win its election first.
const signingTime = time.Minute

// deniedByHand is the reason that kubectl and oc give.
const deniedByHand = "KubectlDeny"

func withOutcome(csrs []cluster.Decided, outcome cluster.Outcome) []cluster.Decided {
	found := slices.DeleteFunc(slices.Clone(csrs), func(d cluster.Decided) bool { return d.Outcome != outcome })
	slices.SortStableFunc(found, func(a, b cluster.Decided) int { return a.At.Compare(b.At) })
	return found
}

func describeCSRs(csrs []cluster.Decided) string {
	names := make([]string, len(csrs))
	for i, d := range csrs {
		names[i] = d.Name
		if d.Node != "" {
			names[i] += " of " + d.Node
		}
	}
	return list(names)
}

// anyOutstanding reports whether one of the CSRs has had no successor signed.
func anyOutstanding(csrs, all []cluster.Decided) bool {
	type need struct {
		node string
		kind approver.Kind
	}
	lastSigned := map[need]time.Time{}
	for _, d := range all {
		key := need{d.Node, d.Kind}
		if d.Outcome == cluster.Signed && d.Created.After(lastSigned[key]) {
			lastSigned[key] = d.Created
		}
	}
	return slices.ContainsFunc(csrs, func(d cluster.Decided) bool {
		return !lastSigned[need{d.Node, d.Kind}].After(d.Created)
	})
}

// quote keeps another's words short, and apart from ours.
func quote(d cluster.Decided) string {
	return fmt.Sprintf("%.200q", strings.Trim(d.Reason+": "+d.Message, ": "))
}

func checkSigner(cf ClusterFacts) []Check {
	now := cf.DecidedAt.Add(cf.Route.Skew)
	var found []Check
	// A busy signer always has one in hand.
	isBeingSigned := func(d cluster.Decided) bool { return now.Sub(d.At) < cluster.SigningTime-time.Second }
	if late := slices.DeleteFunc(withOutcome(cf.Decided, cluster.Unsigned), isBeingSigned); len(late) > 0 {
		waited := now.Sub(late[0].At)
		c := warning("%s approved, but not signed after %s", describeCSRs(late)+isOrAre(len(late)), span(waited))
		found = append(found, c.faultIf(waited >= signingTime).
			fix("kube-controller-manager must run, with --cluster-signing-cert-file and --cluster-signing-key-file. "+
				"See its log; this finds it:").
			run("kubectl get pods -A"+sameCluster(cf)+" | grep kube-controller-manager"))
	}
	if failed := withOutcome(cf.Decided, cluster.SignerFailed); len(failed) > 0 {
		c := warning("the signer refused %s: %s", describeCSRs(failed), quote(failed[0]))
		found = append(found, c.faultIf(anyOutstanding(failed, cf.Decided)).
			fix("the request must suit the signer, so check that the kubelet is not newer than the control plane"))
	}
	if signed := len(withOutcome(cf.Decided, cluster.Signed)); signed > 0 {
		return orElse(found, ok("%s signed, and none is waiting for the signer", snapshot.Count(signed, "kubelet CSR")))
	}
	return orElse(found, ok("no approved CSR is waiting to be signed"))
}

// fitsAHost reports whether a CSR could be that of a host that is on its way to joining.
// To deny any other is right.
func fitsAHost(d cluster.Decided, inv *inventory.Inventory) bool {
	return d.Joining && slices.ContainsFunc(inv.Lookup(d.Node, true), func(h *inventory.Host) bool {
		hasJoined := d.Kind == approver.Client && h.Node != nil && h.Node.Alive
		return mayRun(h) && !hasJoined && lo.EveryBy(d.Addrs, h.Holds)
	})
}

func checkDenials(cf ClusterFacts, inv *inventory.Inventory) []Check {
	byDenier := map[string][]cluster.Decided{}
	var rightful, own []cluster.Decided
	hostsKnown := len(inv.Problems()) == 0
	for _, d := range withOutcome(cf.Decided, cluster.Denied) {
		if d.WasAskedAgain() {
			own = append(own, d)
			continue
		}
		if hostsKnown && !fitsAHost(d, inv) {
			rightful = append(rightful, d)
			continue
		}
		key := d.By + "\x00" + d.Reason
		byDenier[key] = append(byDenier[key], d)
	}
	var found []Check
	for _, key := range slices.Sorted(maps.Keys(byDenier)) {
		denied := byDenier[key]
		last := denied[len(denied)-1]
		who := "another approver"
		fix := "a denied CSR can never be approved. Stop that approver, or keep it from denying " +
			"(kubelet-csr-approver has --skip-deny-step). The kubelet then asks again. To clear this:"
		if last.Reason == deniedByHand {
			who = "a person or a script"
			fix = "if that was not meant, restart the kubelet so that it asks again. To clear this:"
		}
		if last.By != "" {
			who += fmt.Sprintf(" (%q)", last.By)
		}
		const maxDeleted = 20
		var names []string
		for _, d := range denied[:min(len(denied), maxDeleted)] {
			// With its kind before it, no name can pass for a flag.
			names = append(names, "csr/"+d.Name)
		}
		found = append(found, warning("%s denied %s: %s", who, describeCSRs(denied), quote(last)).
			faultIf(hostsKnown && last.Reason != deniedByHand && anyOutstanding(denied, cf.Decided)).
			fix("%s", fix).run("kubectl delete"+strings.Repeat(" %s", len(names))+sameCluster(cf), names...))
	}
	if len(own) > 0 {
		found = append(found, ok("nodevouch denied %s once, since more than one key asked for one host's name",
			describeCSRs(own)))
	}
	if len(rightful) > 0 {
		return orElse(found, ok("%s denied, but no running host needs that certificate",
			describeCSRs(rightful)+isOrAre(len(rightful))))
	}
	return orElse(found, ok("no kubelet CSR is denied"))
}
