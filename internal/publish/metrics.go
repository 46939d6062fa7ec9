package publish

import (
	"strings"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/samber/lo"

	"github.com/nodevouch/nodevouch/approver"
	"github.com/nodevouch/nodevouch/internal/snapshot"
	"github.com/nodevouch/nodevouch/metal3"
)

// metrics has no label whose value a guest chose.
type metrics struct {
	registry                     *prometheus.Registry
	approvals, patches, failures *prometheus.CounterVec
	denials                      prometheus.Counter
	delay                        *prometheus.HistogramVec
}

var (
	pendingGauge = describe("nodevouch_csrs_pending", "Kubelet CSRs that wait, by reason.", "reason")
	hostsGauge   = describe("nodevouch_hosts", "Hosts and other Nodes, by how far they have come.", "stage")
	proofGauge   = describe("nodevouch_nodes", "Nodes, by whether they are proven to be their guests.", "proof")
	sourceGauge  = describe("nodevouch_source_up", "Whether a hypervisor or file could be read.", "source")
	clusterGauge = describe("nodevouch_cluster_up",
		"Whether the cluster of the nodes or of the machines could be read.", "cluster")
	auditGauge = describe("nodevouch_audit_log_up", "Whether the audit log can be written. At 0, approvals wait.")
	passGauge  = describe("nodevouch_last_pass_timestamp_seconds", "When the last pass ended.")
)

func describe(name, help string, labels ...string) *prometheus.Desc {
	return prometheus.NewDesc(name, help, labels, nil)
}

// newMetrics starts every series at zero, so that its first rise shows. Each gets the labels.
func newMetrics(gauges prometheus.CollectorFunc, labels prometheus.Labels) *metrics {
	counter := func(name, help, label string, values ...string) *prometheus.CounterVec {
		vec := prometheus.NewCounterVec(prometheus.CounterOpts{Name: name, Help: help}, []string{label})
		for _, value := range values {
			vec.WithLabelValues(value)
		}
		return vec
	}
	kinds := []string{string(approver.Client), string(approver.Serving)}
	m := &metrics{
		registry:  prometheus.NewRegistry(),
		approvals: counter("nodevouch_approvals_total", "CSRs approved.", "kind", kinds...),
		denials: prometheus.NewCounter(prometheus.CounterOpts{
			Name: "nodevouch_denials_total", Help: "Client CSRs denied so that their kubelet asks again.",
		}),
		patches: counter("nodevouch_patches_total", "Writes of addresses.",
			"kind", metal3.KindMachine, metal3.KindBareMetalHost),
		failures: counter("nodevouch_write_failures_total", "Writes that failed, other than by a lost race.",
			"write", "approval", "patch"),
		delay: prometheus.NewHistogramVec(prometheus.HistogramOpts{
			Name:    "nodevouch_time_to_approval_seconds",
			Help:    "From a CSR's creation to its approval, by the API server's clock, to about a second.",
			Buckets: []float64{1, 2, 5, 15, 60, 300, 900, 3600, 4 * 3600},
		}, []string{"kind"}),
	}
	for _, kind := range kinds {
		m.delay.WithLabelValues(kind)
	}
	prometheus.WrapRegistererWith(labels, m.registry).
		MustRegister(m.approvals, m.denials, m.patches, m.failures, m.delay, gauges)
	return m
}

func (p *Publisher) collect(out chan<- prometheus.Metric) {
	gauge := func(desc *prometheus.Desc, value float64, labels ...string) {
		out <- prometheus.MustNewConstMetric(desc, prometheus.GaugeValue, value, labels...)
	}
	if audit, found := p.requiredAudit(); found {
		gauge(auditGauge, lo.Ternary(audit.lastFailure() == nil, 1.0, 0))
	}
	state := p.latest.Load()
	if state == nil {
		return
	}
	reasons := map[string]float64{}
	for _, csr := range state.Snapshot.CSRs {
		if !csr.IsDecided() {
			reasons[csr.Reason]++
		}
	}
	stages := lo.CountValuesBy(state.Snapshot.Statuses(), func(m snapshot.HostStatus) snapshot.Stage { return m.Stage })
	// With the cluster away, a zero would read as "nothing waits".
	if state.Snapshot.Cluster != "" {
		for _, reason := range approver.Reasons() {
			gauge(pendingGauge, reasons[string(reason)], string(reason))
		}
	}
	for _, stage := range snapshot.Stages {
		gauge(hostsGauge, float64(stages[stage]), string(stage))
	}
	if checked := state.Snapshot.Checked(); len(checked) > 0 {
		states := lo.CountValuesBy(checked, func(n snapshot.Node) string { return n.ProofState })
		for _, proofState := range snapshot.ProofStates {
			gauge(proofGauge, float64(states[proofState]), proofState)
		}
	}
	upGauge := func(desc *prometheus.Desc, up map[string]bool) {
		for name, isUp := range up {
			gauge(desc, lo.Ternary(isUp, 1.0, 0), strings.ToValidUTF8(name, "?"))
		}
	}
	upGauge(sourceGauge, state.Sources)
	upGauge(clusterGauge, state.Clusters)
	gauge(passGauge, float64(p.passed.Load()))
}
