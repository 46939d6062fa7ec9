package doctor

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/nodevouch/nodevouch/approver"
	"github.com/nodevouch/nodevouch/internal/cluster"
	"github.com/nodevouch/nodevouch/internal/snapshot"
)

// signingTime allows for a controller manager that has to win its election first.
const signingTime = time.Minute

// deniedByHand is the reason that kubectl and oc give.
const deniedByHand = "KubectlDeny"

func withFate(csrs []cluster.Decided, fate cluster.Fate) []cluster.Decided {
	found := slices.DeleteFunc(slices.Clone(csrs), func(d cluster.Decided) bool { return d.Fate != fate })
	slices.SortFunc(found, func(a, b cluster.Decided) int { return cmp.Or(a.At.Compare(b.At), cmp.Compare(a.Name, b.Name)) })
	return found
}

func describeCSRs(csrs []cluster.Decided) string {
	names := make([]string, len(csrs))
	for i, d := range csrs {
		if names[i] = d.Name; d.Node != "" {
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
		if key := (need{d.Node, d.Kind}); d.Fate == cluster.Signed && d.Created.After(lastSigned[key]) {
			lastSigned[key] = d.Created
		}
	}
	return slices.ContainsFunc(csrs, func(d cluster.Decided) bool { return !lastSigned[need{d.Node, d.Kind}].After(d.Created) })
}

// quote keeps another's words short, and apart from ours.
func quote(d cluster.Decided) string {
	return fmt.Sprintf("%.200q", strings.Trim(d.Reason+": "+d.Message, ": "))
}

func checkSigner(e cluster.Exam, now time.Time) []Check {
	const fix = "kube-controller-manager must run, with --cluster-signing-cert-file and --cluster-signing-key-file. See its log; this finds it:"
	all, find := e.Decided, "kubectl get pods -A"+sameCluster(e)+" | grep kube-controller-manager"
	var found []Check
	if unsigned := withFate(all, cluster.Unsigned); len(unsigned) > 0 {
		// A busy signer always has one in hand.
		late := slices.DeleteFunc(slices.Clone(unsigned), func(d cluster.Decided) bool { return now.Sub(d.At) < cluster.SigningMoment-time.Second })
		if waited := now.Sub(unsigned[0].At); len(late) > 0 {
			found = append(found, warning("%s %s approved, but not signed after %s", describeCSRs(late), byCount(len(late), "is", "are"), span(waited)).
				faultIf(waited >= signingTime).fix(fix).run(find))
		}
	}
	if failed := withFate(all, cluster.SignerFailed); len(failed) > 0 {
		found = append(found, warning("the signer refused %s: %s", describeCSRs(failed), quote(failed[0])).faultIf(anyOutstanding(failed, all)).
			fix("the request must suit the signer, so see that the kubelet is not newer than the control plane"))
	}
	if signed := len(withFate(all, cluster.Signed)); signed > 0 {
		return orElse(found, ok("%s signed, and none is overdue", snapshot.Count(signed, "kubelet CSR")))
	}
	return orElse(found, ok("no approved CSR is overdue, though none shows that the signer works"))
}

func checkDenials(e cluster.Exam) []Check {
	byDenier := map[string][]cluster.Decided{}
	for _, d := range withFate(e.Decided, cluster.Denied) {
		key := d.By + "\x00" + d.Reason
		byDenier[key] = append(byDenier[key], d)
	}
	var found []Check
	for _, key := range slices.Sorted(maps.Keys(byDenier)) {
		denied := byDenier[key]
		last := denied[len(denied)-1]
		who, fix := "another approver", "a denial is final, and may come before any approval. Stop that approver, or keep it from denying "+
			"(kubelet-csr-approver has --skip-deny-step). The kubelet then asks again. To clear this:"
		if last.Reason == deniedByHand {
			who, fix = "a person or a script", "if that was not meant, restart the kubelet so that it asks again. To clear this:"
		}
		if last.By != "" {
			who += fmt.Sprintf(" (%q)", last.By)
		}
		var names []string
		for _, d := range denied {
			// With its kind before it, no name can pass for a flag.
			names = append(names, "csr/"+d.Name)
		}
		const maxDeleted = 20
		names = names[:min(len(names), maxDeleted)]
		found = append(found, warning("%s denied %s: %s", who, describeCSRs(denied), quote(last)).
			faultIf(last.Reason != deniedByHand && anyOutstanding(denied, e.Decided)).
			fix("%s", fix).run("kubectl delete"+strings.Repeat(" %s", len(names))+sameCluster(e), names...))
	}
	return orElse(found, ok("no kubelet CSR is denied"))
}
