// Package publish keeps what outlasts a log line: the audit log, the report
// directory and the metrics. None of them ever holds up a decision.
package publish

import (
	"context"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/sirupsen/logrus"

	"github.com/nodevouch/nodevouch/approver"
	"github.com/nodevouch/nodevouch/internal/snapshot"
)

// Outputs says where to publish. Each may be empty.
type Outputs struct{ AuditLog, ReportDir, Listen string }

// State is how things stood at the end of a pass.
type State struct {
	Snapshot snapshot.Snapshot
	// WithChecks makes the snapshot with each CSR's checks. That is dear, so it is
	// called only when the report directory is written, from another goroutine.
	WithChecks func() snapshot.Snapshot
	// These say of each source and cluster, by its name, whether it could be read.
	Sources, Clusters map[string]bool
}

// Publisher feeds the audit logs, the metrics and the report directory. The zero
// value publishes nothing.
type Publisher struct {
	log       logrus.FieldLogger
	audits    []*AuditLog
	metrics   *metrics
	directory *Directory
	runs      []func(context.Context)
}

// Open takes the files and the port. stuck says which loop is stuck, or nothing.
func (p *Publisher) Open(to Outputs, stuck func() string, log logrus.FieldLogger) error {
	p.log = log
	var auditPaths []string
	if to.AuditLog != "" {
		auditPaths = append(auditPaths, to.AuditLog)
	}
	if to.ReportDir != "" {
		directory, err := OpenDirectory(to.ReportDir, log)
		if err != nil {
			return err
		}
		p.directory = directory
		p.runs = append(p.runs, directory.Run)
		auditPaths = append(auditPaths, filepath.Join(to.ReportDir, AuditFile))
	}
	for _, path := range slices.CompactFunc(auditPaths, samePath) {
		audit, err := OpenAuditLog(path, log)
		if err != nil {
			return err
		}
		p.audits = append(p.audits, audit)
		p.runs = append(p.runs, audit.Run)
	}
	if to.Listen != "" {
		p.metrics = newMetrics()
		serve, err := p.listen(to.Listen, stuck)
		if err != nil {
			return err
		}
		p.runs = append(p.runs, serve)
	}
	return nil
}

// nudge wakes a loop, and never waits for it.
func nudge(wake chan<- struct{}) {
	select {
	case wake <- struct{}{}:
	default:
	}
}

func samePath(a, b string) bool {
	a, _ = filepath.Abs(a)
	b, _ = filepath.Abs(b)
	return a == b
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
func (p *Publisher) WantsState() bool { return p.metrics != nil || p.directory != nil }

// WantsAudit reports whether anything would come of Audit.
func (p *Publisher) WantsAudit() bool { return len(p.audits) > 0 }

// HasReport reports whether there is a report directory.
func (p *Publisher) HasReport() bool { return p.directory != nil }

// SetState replaces what the report directory, the gauges and /readyz show.
func (p *Publisher) SetState(state State) {
	if p.directory != nil {
		p.directory.Offer(state)
	}
	if p.metrics != nil {
		state.WithChecks = nil
		p.metrics.state.Store(&state)
	}
}

// Audit gives the entry its time, and appends it to the audit logs.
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
		audit.Append(line)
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
