package daemon

import (
	"context"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/sirupsen/logrus"

	"github.com/nodevouch/nodevouch/approver"
	"github.com/nodevouch/nodevouch/hypervisor/inventory"
	"github.com/nodevouch/nodevouch/internal/cluster"
	"github.com/nodevouch/nodevouch/internal/config"
	"github.com/nodevouch/nodevouch/internal/record"
	"github.com/nodevouch/nodevouch/internal/report"
	"github.com/nodevouch/nodevouch/metal3"
)

// records feeds the audit logs, the metrics and the report directory. The zero
// value records nothing.
type records struct {
	log       logrus.FieldLogger
	audits    []*record.AuditLog
	metrics   *record.Metrics
	directory *record.Directory
	runs      []func(context.Context)
}

func (r *records) open(cfg config.Config, stuck func() string) (err error) {
	paths := []string{cfg.AuditLog}
	if cfg.ReportDir != "" {
		if r.directory, err = record.OpenDirectory(cfg.ReportDir, r.log); err != nil {
			return err
		}
		r.runs, paths = append(r.runs, r.directory.Run), append(paths, filepath.Join(cfg.ReportDir, record.AuditFile))
	}
	for _, path := range slices.CompactFunc(slices.DeleteFunc(paths, func(p string) bool { return p == "" }), samePath) {
		audit, err := record.OpenAuditLog(path, r.log)
		if err != nil {
			return err
		}
		r.audits, r.runs = append(r.audits, audit), append(r.runs, audit.Run)
	}
	if cfg.Listen != "" {
		r.metrics = record.NewMetrics()
		server, err := record.Listen(cfg.Listen, r.metrics, stuck, r.log)
		if err != nil {
			return err
		}
		r.runs = append(r.runs, server.Run)
	}
	return nil
}

func samePath(a, b string) bool {
	a, _ = filepath.Abs(a)
	b, _ = filepath.Abs(b)
	return a == b
}

// start returns a function that writes what is left, and stops.
func (r *records) start() (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	for _, run := range r.runs {
		running.Go(func() { run(ctx) })
	}
	return func() {
		cancel()
		running.Wait()
	}
}

func (r *records) wantSnapshots() bool { return r.metrics != nil || r.directory != nil }

func (r *records) snapshot(o observation, s report.Snapshot) {
	if r.directory != nil {
		r.directory.Offer(func() report.Snapshot { return o.withChecks(s) }, s.Cluster != "")
	}
	if r.metrics == nil {
		return
	}
	state := record.State{Snapshot: s, Sources: map[string]bool{}, Clusters: map[string]bool{"nodes": o.hasCluster, "machines": o.hasObjects}}
	for _, source := range o.records {
		if source.Kind != inventory.Absent {
			state.Sources[source.Source] = source.Err == nil
		}
	}
	r.metrics.Set(state)
}

// csr records an event about a CSR. The message replaces the verdict's, unless it is empty.
func (r *records) csr(event string, o observation, j judged, message string) {
	if r.metrics != nil && event == report.Approved {
		r.metrics.Approved(j.Request.Kind(), o.now.Sub(j.Created)+time.Since(o.nodes.At))
	}
	if len(r.audits) == 0 {
		return
	}
	entry := report.Entry{Event: event, CSR: j.Name, UID: j.UID, Node: j.Request.Node(), Kind: string(j.Request.Kind()),
		Reason: string(j.Reason), Message: j.Message,
		Evidence: report.Evidence{Requester: j.Request.Requester(), Filed: o.local(j.Created), SANs: j.Request.SANs(), Checks: o.checks(j.CSR)}}
	if message != "" {
		entry.Message = message
	}
	r.audit(entry, o.inventory.Lookup(j.Request.Node(), j.Request.Kind() == approver.Serving)...)
}

func (r *records) object(event string, plan metal3.Plan, meta cluster.Meta, message string) {
	if r.metrics != nil && event == report.Patched {
		r.metrics.Patched(plan.Ref.Kind)
	}
	r.audit(report.Entry{Event: event, Object: objectName(plan.Ref), UID: meta.UID, Message: message, Before: plan.Before, After: plan.After}, plan.Host)
}

func (r *records) failed(write string) {
	if r.metrics != nil {
		r.metrics.Failed(write)
	}
}

func (r *records) audit(entry report.Entry, hosts ...*inventory.Host) {
	if len(r.audits) == 0 {
		return
	}
	for _, h := range hosts {
		if h != nil {
			entry.Evidence.Hosts = append(entry.Evidence.Hosts, report.NewHost(h))
		}
	}
	entry.Time = time.Now()
	line, err := entry.Line()
	if err != nil {
		r.log.Errorf("a line of the audit log is lost: %v", err)
		return
	}
	for _, audit := range r.audits {
		audit.Append(line)
	}
}
