// Package publish keeps what outlasts a log line: the audit log, the report
// directory and the metrics. Only an audit log that was asked for by name can hold up an approval.
package publish

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	"github.com/samber/lo"
	"github.com/sirupsen/logrus"

	"github.com/nodevouch/nodevouch/approver"
	"github.com/nodevouch/nodevouch/hypervisor/inventory"
	"github.com/nodevouch/nodevouch/internal/snapshot"
)

// Outputs says where to publish. Each may be empty.
type Outputs struct {
	// AuditLog must have an approval's line before the approval is sent.
	AuditLog string
	// ReportDir gets the report, and an audit log that holds up no approval.
	ReportDir string
	// OtherReportDir is another process's report directory. Only its audit log is written to.
	OtherReportDir string
	// Listen is the address for metrics and health.
	Listen string
}

// State is how things stood at the end of a pass.
type State struct {
	Snapshot snapshot.Snapshot
	// History comes from the timeline that [Publisher.Timeline] returned. Only the report uses it.
	History snapshot.History
	// These say of each source and cluster, by its name, whether it could be read.
	Sources, Clusters map[string]bool
}

// Publisher feeds the audit logs, the metrics and the report directory. The zero
// value publishes nothing.
type Publisher struct {
	log     logrus.FieldLogger
	audits  []*auditLog
	metrics *metrics
	report  *report
	runs    []func(context.Context)
	latest  atomic.Pointer[State]
	// passed is when the last pass ended, in Unix seconds.
	passed atomic.Int64
	// lab names the cluster, if it is one of several. labs is set on the publisher that they share.
	lab  string
	labs *labSet
}

// Open takes the files and the port. stuck says which loop is stuck, or nothing.
func (p *Publisher) Open(to Outputs, stuck func() string, log logrus.FieldLogger) error {
	p.log = log
	auditPaths := []string{to.AuditLog}
	if to.ReportDir != "" {
		if err := makeReportDir(to.ReportDir); err != nil {
			return err
		}
		p.report = openReport(to.ReportDir, log)
		p.runWriter(p.report.writer)
		auditPaths = append(auditPaths, filepath.Join(to.ReportDir, AuditFile))
	}
	if to.OtherReportDir != "" {
		auditPaths = append(auditPaths, filepath.Join(to.OtherReportDir, AuditFile))
	}
	for _, path := range lo.UniqBy(lo.Compact(auditPaths), absolute) {
		audit, err := openAuditLog(path, path == to.AuditLog, log)
		if err != nil {
			return err
		}
		p.runWriter(audit.writer)
		p.audits = append(p.audits, audit)
	}
	if to.Listen == "" {
		return nil
	}
	return p.listen(to.Listen, stuck)
}

func makeReportDir(dir string) error {
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return fmt.Errorf("cannot make the report directory: %w", err)
	}
	return nil
}

func absolute(path string) string {
	path, _ = filepath.Abs(path)
	return path
}

func (p *Publisher) runWriter(w *backgroundWriter) {
	p.runs = append(p.runs, func(ctx context.Context) { w.run(ctx, p.log) })
}

// Timeline returns a timeline that goes on from what the report directory had when it
// was opened. Without a report it is empty.
func (p *Publisher) Timeline() *snapshot.Timeline {
	if p.report == nil {
		return &snapshot.Timeline{}
	}
	return p.report.timeline
}

// Start returns a function that writes what is left, and stops.
func (p *Publisher) Start() (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	for _, run := range p.runs {
		running.Go(func() { run(ctx) })
	}
	return func() {
		cancel()
		running.Wait()
	}
}

// WantsState reports whether anything would come of SetState.
func (p *Publisher) WantsState() bool { return p.metrics != nil || p.report != nil }

// WantsAudit reports whether anything would come of Audit.
func (p *Publisher) WantsAudit() bool { return len(p.audits) > 0 }

// HasReport reports whether there is a report directory.
func (p *Publisher) HasReport() bool { return p.report != nil }

// SetState replaces what the report directory, the gauges and /readyz show.
func (p *Publisher) SetState(state State) {
	p.latest.Store(&state)
	p.passed.Store(time.Now().Unix())
	if p.report != nil {
		p.report.add(state.Snapshot, state.History)
	}
}

// Audit gives the entry its time, and queues it for the audit logs. It does not wait.
func (p *Publisher) Audit(entry snapshot.Entry) {
	if !p.WantsAudit() {
		return
	}
	entry.Time, entry.Lab = time.Now(), p.lab
	line, err := entry.Line()
	if err != nil {
		p.log.Errorf("a line of the audit log is lost: %v", err)
		return
	}
	for _, audit := range p.audits {
		audit.append(line)
	}
}

// AuditUnwritable is the kind of problem that [Publisher.AuditApproving] returns.
const AuditUnwritable inventory.ProblemKind = "the audit log cannot be written"

// AuditApproving writes the entry that comes before an approval, and waits until it is in the files.
// If it returns an error, the file of --audit-log does not have the line and the approval must
// not be sent. A line that only the report's audit log lacks goes into the log instead.
func (p *Publisher) AuditApproving(entry snapshot.Entry) error {
	if !p.WantsAudit() {
		return nil
	}
	entry.Time, entry.Lab = time.Now(), p.lab
	line, err := entry.Line()
	if err != nil {
		return fmt.Errorf("make the audit log's line: %w", err)
	}
	for _, audit := range p.audits {
		err := audit.appendAndWait(line)
		if err == nil {
			continue
		}
		if audit.required {
			return auditProblem(audit.path, err)
		}
		p.log.WithField("csr", entry.CSR).Warnf("%s does not have this line yet: %s", audit.path, bytes.TrimSpace(line))
	}
	return nil
}

func auditProblem(path string, cause error) inventory.Problem {
	return inventory.Problem{
		Kind: AuditUnwritable, Source: path, Cause: cause,
		Found: fmt.Sprintf("approvals wait until the audit log %s can be written: %v", path, cause),
	}
}

// requiredAudit returns the log of --audit-log, if there is one.
func (p *Publisher) requiredAudit() (*auditLog, bool) {
	return lo.Find(p.audits, func(a *auditLog) bool { return a.required })
}

// CountApproval counts an approval that came so long after its CSR.
func (p *Publisher) CountApproval(kind approver.Kind, delay time.Duration) {
	if p.metrics != nil {
		p.metrics.approvals.WithLabelValues(string(kind)).Inc()
		p.metrics.delay.WithLabelValues(string(kind)).Observe(max(delay, 0).Seconds())
	}
}

// CountDenial counts a client CSR that was denied so that its kubelet asks again.
func (p *Publisher) CountDenial() {
	if p.metrics != nil {
		p.metrics.denials.Inc()
	}
}

// CountPatch counts a write of addresses into an object of that kind.
func (p *Publisher) CountPatch(kind string) {
	if p.metrics != nil {
		p.metrics.patches.WithLabelValues(kind).Inc()
	}
}

// CountFailure counts an "approval" or a "patch" that failed.
func (p *Publisher) CountFailure(write string) {
	if p.metrics != nil {
		p.metrics.failures.WithLabelValues(write).Inc()
	}
}
