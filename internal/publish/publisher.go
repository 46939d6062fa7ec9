// Package publish keeps what outlasts a log line: the audit log, the report
// directory and the metrics. One that cannot be written holds up no decision.
package publish

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/samber/lo"
	"github.com/sirupsen/logrus"

	"github.com/nodevouch/nodevouch/approver"
	"github.com/nodevouch/nodevouch/internal/snapshot"
)

// Outputs says where to publish. Each may be empty.
type Outputs struct{ AuditLog, ReportDir, Listen string }

// State is how things stood at the end of a pass.
type State struct {
	Snapshot snapshot.Snapshot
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
}

// Open takes the files and the port. stuck says which loop is stuck, or nothing.
func (p *Publisher) Open(to Outputs, stuck func() string, log logrus.FieldLogger) error {
	p.log = log
	auditPaths := []string{to.AuditLog}
	if to.ReportDir != "" {
		if err := os.MkdirAll(to.ReportDir, 0o755); err != nil {
			return fmt.Errorf("cannot make the report directory: %w", err)
		}
		p.report = openReport(to.ReportDir, log)
		p.report.keeper = p.keep("the report", refreshPace, p.report.write)
		auditPaths = append(auditPaths, filepath.Join(to.ReportDir, AuditFile))
	}
	for _, path := range lo.UniqBy(lo.Compact(auditPaths), absolute) {
		audit := &auditLog{path: path, log: log, flushed: make(chan struct{})}
		// A disk that is full is no reason not to start.
		if _, err := audit.write(nil); err != nil && !errors.Is(err, syscall.ENOSPC) {
			return fmt.Errorf("cannot write the audit log: %w", err)
		}
		audit.keeper = p.keep("the audit log "+path, 0, audit.flush)
		p.audits = append(p.audits, audit)
	}
	if to.Listen == "" {
		return nil
	}
	return p.listen(to.Listen, stuck)
}

func absolute(path string) string {
	path, _ = filepath.Abs(path)
	return path
}

func (p *Publisher) keep(what string, pace time.Duration, write func() error) *keeper {
	k := &keeper{what, write, pace, make(chan struct{}, 1)}
	p.runs = append(p.runs, func(ctx context.Context) { k.run(ctx, p.log) })
	return k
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
	p.KeepState()
	if p.report != nil {
		p.report.add(state.Snapshot)
	}
}

// KeepState notes a pass that changed nothing.
func (p *Publisher) KeepState() { p.passed.Store(time.Now().Unix()) }

// Audit gives the entry its time, and appends it to the audit logs. It returns once
// an Approving entry is in the files, so that no kill can lose it.
func (p *Publisher) Audit(entry snapshot.Entry) {
	if !p.WantsAudit() {
		return
	}
	entry.Time = time.Now()
	line, err := entry.Line()
	if err != nil {
		p.log.Errorf("a line of the audit log is lost: %v", err)
		return
	}
	for _, audit := range p.audits {
		flushed := audit.append(line)
		if entry.Event == snapshot.Approving {
			audit.await(flushed)
		}
	}
}

// CountApproval counts an approval that came so long after its CSR.
func (p *Publisher) CountApproval(kind approver.Kind, delay time.Duration) {
	if p.metrics != nil {
		p.metrics.approvals.WithLabelValues(string(kind)).Inc()
		p.metrics.delay.WithLabelValues(string(kind)).Observe(max(delay, 0).Seconds())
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
