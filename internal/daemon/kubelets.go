package daemon

import (
	"context"
	"crypto/x509"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/samber/lo"

	"github.com/nodevouch/nodevouch/approver"
	"github.com/nodevouch/nodevouch/hypervisor/inventory"
	"github.com/nodevouch/nodevouch/internal/cluster"
)

// This file gathers the evidence for the rule that a host's own kubelet must be asking.

// caLifetime is how long the CAs of kubelets' certificates, or the failure to read them, are kept.
const caLifetime = 20 * time.Second

// kubeletCAs is the last read of those CAs.
type kubeletCAs struct {
	conn  *connection
	at    time.Time
	roots *x509.CertPool
	err   error
}

// readKubeletCAs reads them only while a client CSR is pending and some host shows a certificate.
func (d *Daemon) readKubeletCAs(ctx context.Context, f facts) kubeletCAs {
	showsCertificate := func(r inventory.Result) bool { return r.Handshake != nil && len(r.Handshake.Chain) > 0 }
	if !slices.ContainsFunc(f.csrs, isClient) || !slices.ContainsFunc(f.results.Probes.Results, showsCertificate) {
		return kubeletCAs{}
	}
	if !f.workload.isSameAs(d.cas.conn) || time.Since(d.cas.at) >= caLifetime {
		roots, err := f.workload.proofs.KubeletCAs(ctx)
		d.cas = kubeletCAs{f.workload, time.Now(), roots, err}
	}
	return d.cas
}

func isClient(csr *cluster.CSR) bool { return csr.Request.Kind() == approver.Client }

// withoutLaterHandshakes lets only the handshakes count that had ended before the CSRs were listed.
// A later one can still show that the kubelet has gone.
func withoutLaterHandshakes(now, beforeList inventory.QueryStatuses) inventory.QueryStatuses {
	statuses := maps.Clone(now)
	for q, status := range now {
		if q.Kind == inventory.KubeletAt {
			status.At = beforeList[q].At
			statuses[q] = status
		}
	}
	return statuses
}

// kubeletMemory is what the cluster's own CSRs cannot tell: which were deleted, and when a host was paused.
type kubeletMemory struct {
	identity string
	// csrs has the client CSRs by UID, with those that have ended for as long as that matters.
	csrs map[string]approver.ClientCSR
	// pauses has how each host that was ever paused was last seen.
	pauses map[hostKey]pauseState
	// resumed has when each host was last seen to go on, by the API server's clock.
	resumed map[hostKey]time.Time
	// returned is when the last outage ended that it has been told of.
	returned time.Time
}

type pauseState struct{ isPaused, wasPaused bool }

// recordReturn takes when the API server last came back. No pause was seen while it was away, so each
// host that was ever paused may have been paused again.
func (m *kubeletMemory) recordReturn(at time.Time) {
	if at.Equal(m.returned) {
		return
	}
	m.returned = at
	maps.DeleteFunc(m.pauses, func(_ hostKey, state pauseState) bool { return !state.isPaused })
}

// recordCSRs notes which CSRs have been deleted since the last list, and which are superseded.
func (m *kubeletMemory) recordCSRs(f facts, isSuperseded func(uid string, csr approver.ClientCSR) bool) {
	list, now := f.clientCSRs, f.nodes.Evidence.Now
	if m.csrs == nil || m.identity != f.workload.identity {
		m.identity, m.csrs = f.workload.identity, map[string]approver.ClientCSR{}
	}
	if list.Err != nil || now.IsZero() {
		return
	}
	// The watch may be behind a list that an earlier pass made. But a cluster that comes back from an
	// outage may have been restored, and then its lower revisions are the true ones.
	mayLag := f.depth != freshNICs && now.Sub(m.returned) > approver.AskAgainTime
	for uid, known := range m.csrs {
		_, isListed := list.ByUID[uid]
		isTooNew := mayLag && known.Revision > list.Revision
		switch {
		case isListed || isTooNew:
		case known.Ended.IsZero():
			known.Ended = now
			m.csrs[uid] = known
		case now.Sub(known.Ended) > approver.CountedTime:
			delete(m.csrs, uid)
		}
	}
	for uid, csr := range list.ByUID {
		known := m.csrs[uid]
		isOlder := csr.Revision < known.Revision
		if isOlder && mayLag {
			continue
		}
		staysSuperseded := known.Superseded && !isOlder
		csr.UID = uid
		csr.Superseded = staysSuperseded || isSuperseded(uid, csr)
		m.csrs[uid] = csr
	}
}

// recordHosts notes the hosts that have gone on after a pause. libvirt does not say when that was,
// so a pause that was not seen counts as having just ended.
func (m *kubeletMemory) recordHosts(inv *inventory.Inventory, now time.Time) {
	if now.IsZero() {
		return
	}
	if m.pauses == nil {
		m.pauses, m.resumed = map[hostKey]pauseState{}, map[hostKey]time.Time{}
	}
	maps.DeleteFunc(m.resumed, func(_ hostKey, at time.Time) bool { return now.Sub(at) > approver.CountedTime })
	for _, h := range inv.Hosts() {
		if h.Domain == "" {
			continue
		}
		key, state := keyOf(h), pauseState{h.Paused, h.WasPaused}
		last := m.pauses[key]
		missedAPause := state.wasPaused && !last.wasPaused
		if h.State == inventory.Running && (last.isPaused || missedAPause) {
			m.resumed[key] = now
		}
		m.pauses[key] = state
		if state == (pauseState{}) {
			delete(m.pauses, key)
		}
	}
}

// kubeletEvidence is for one inventory, since each has hosts of its own.
func (d *decider) kubeletEvidence(f facts, inv *inventory.Inventory) approver.KubeletEvidence {
	problem, _ := errors.AsType[inventory.Problem](f.cas.err)
	e := approver.KubeletEvidence{
		CSRs: approver.IndexClientCSRs(lo.Values(d.kubelets.csrs), inv, f.nodes.Evidence.Now), CSRsErr: f.clientCSRs.Err,
		Returned: d.silence.returned, Resumed: map[*inventory.Host]time.Time{},
		CAs: f.cas.roots, CAsErr: f.cas.err, MayNotReadCAs: problem.Kind == cluster.OptionalForbidden,
	}
	for _, csr := range lo.Filter(f.csrs, func(csr *cluster.CSR, _ int) bool { return isClient(csr) }) {
		for _, h := range inv.Lookup(csr.Request.Node(), true) {
			// A clock that jumps ahead, as after the hypervisor's sleep, makes CSRs look old just as a pause does.
			e.Resumed[h] = lo.Latest(d.kubelets.resumed[keyOf(h)], d.silence.jumped)
		}
	}
	return e
}

// recordKubelets brings the memory up to date with a pass.
func (d *decider) recordKubelets(f facts, inv *inventory.Inventory) {
	e := f.nodes.Evidence
	e.Inventory = inv
	d.kubelets.recordReturn(d.silence.returned)
	d.kubelets.recordHosts(inv, e.Now)
	d.kubelets.recordCSRs(f, func(uid string, csr approver.ClientCSR) bool {
		return d.memory[uid].superseded.Reason == approver.Superseded || f.hasCluster() && e.Supersedes(csr)
	})
}
