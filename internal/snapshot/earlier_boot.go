package snapshot

import (
	"slices"

	"github.com/nodevouch/nodevouch/approver"
)

// This file keeps a CSR that no kubelet waits for from hiding why a guest is stuck today.

// mayAwait reports whether the host's kubelet may be waiting for a pending CSR.
// It can do so after a restart, as when its domain is restored.
func (f hostFacts) mayAwait(c *kubeletCSR) bool {
	seemsToHaveNoKubelet := c.Reason == string(approver.NoKubelet) || f.host.signs.lacksKubelet
	return f.inThisBoot(c.Created) || !seemsToHaveNoKubelet
}

// MayNeedKubeletRuleOff reports whether --require-kubelet=false could let a real node in.
func (c CSR) MayNeedKubeletRuleOff() bool {
	return c.Reason == string(approver.NoKubelet) && !c.isOfStuckHost
}

// csrsWithFixesOfCauses returns the CSRs. One that waits as NoKubelet since before its host was started gets a fix
// that points to the host's cause. Without a cause the verdict's fix stays, since a kubelet with
// rotateCertificates: false has no port, and takes up its old CSR again.
func (s Snapshot) csrsWithFixesOfCauses() []CSR {
	hostsWithCause := map[string]Host{}
	for _, h := range keep(s.Hosts, func(h Host) bool { return h.Progress.Cause != "" }) {
		names, _ := h.NodeNames()
		for _, name := range names {
			hostsWithCause[name] = h
		}
	}
	csrs := slices.Clone(s.CSRs)
	for i, c := range csrs {
		h, hasCause := hostsWithCause[c.Node]
		if hasCause && c.MayNeedKubeletRuleOff() && !(hostFacts{host: h}).inThisBoot(c.Created) {
			csrs[i] = c.ofStuckHost(h)
		}
	}
	return csrs
}

func (c CSR) ofStuckHost(h Host) CSR {
	fix := "it is from before the host was last started, so go by the host's cause, " + string(h.Progress.Cause)
	checksOf := c.withChecks
	c.isOfStuckHost, c.Fix, c.Command = true, fix, ""
	c.Message = approver.Verdict{Found: c.Found, Fix: fix}.Message()
	c.Explain = func() []Check {
		return each(checksOf().Checks, func(check Check) Check {
			if check.Reason == string(approver.NoKubelet) {
				check.Advice = advise(fix)
			}
			return check
		})
	}
	if len(c.Checks) > 0 {
		return c.withChecks()
	}
	return c
}
