package publish

import (
	"maps"
	"slices"
	"sync"

	"github.com/prometheus/client_golang/prometheus"
	dto "github.com/prometheus/client_model/go"
	"github.com/sirupsen/logrus"
)

// Health says how a process that serves several clusters stands.
type Health interface {
	// Stuck says why the process should be restarted, or returns "".
	Stuck() string
	// Problems has those that belong to no cluster's own pass.
	Problems() []string
}

// labSet has the publisher of each cluster that is being served.
type labSet struct {
	health     Health
	hasReports bool
	hasMetrics bool

	mu     sync.Mutex
	byName map[string]*Publisher
}

// OpenForLabs is Open for several clusters. They share the port and the audit log, and each
// gets a publisher of its own from [Publisher.StartLab].
func (p *Publisher) OpenForLabs(to Outputs, health Health, log logrus.FieldLogger) error {
	p.labs = &labSet{
		health: health, hasReports: to.ReportDir != "", hasMetrics: to.Listen != "", byName: map[string]*Publisher{},
	}
	if to.ReportDir != "" {
		if err := makeReportDir(to.ReportDir); err != nil {
			return err
		}
	}
	return p.Open(Outputs{AuditLog: to.AuditLog, Listen: to.Listen}, health.Stuck, log)
}

// StartLab opens and starts a zero publisher for one cluster, and returns a function that stops it.
// A report that cannot be opened is logged, and holds up no approval. If p is zero, lab stays so.
func (p *Publisher) StartLab(lab *Publisher, name, reportDir string, log logrus.FieldLogger) (stop func()) {
	set := p.labs
	if set == nil {
		return func() {}
	}
	lab.log, lab.lab = log, name
	if set.hasReports {
		if err := lab.Open(Outputs{ReportDir: reportDir}, nil, log); err != nil {
			log.Errorf("this cluster is served without a whole report: %v", err)
		}
	}
	// The shared audit log comes first, so that no other has the line of an approval that it has held up.
	lab.audits = slices.Concat(p.audits, lab.audits)
	if set.hasMetrics {
		lab.metrics = newMetrics(lab.collect, prometheus.Labels{"lab": name})
	}
	stopWriting := lab.Start()
	set.mu.Lock()
	defer set.mu.Unlock()
	set.byName[name] = lab
	return func() {
		stopWriting()
		set.mu.Lock()
		defer set.mu.Unlock()
		delete(set.byName, name)
	}
}

// SetLab makes each line of the audit log name the cluster.
func (p *Publisher) SetLab(name string) { p.lab = name }

func (s *labSet) publishers() (all []*Publisher) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, name := range slices.Sorted(maps.Keys(s.byName)) {
		all = append(all, s.byName[name])
	}
	return all
}

// Gather implements [prometheus.Gatherer]. A cluster's series go when it does.
func (s *labSet) Gather() ([]*dto.MetricFamily, error) {
	var all prometheus.Gatherers
	for _, lab := range s.publishers() {
		all = append(all, lab.metrics.registry)
	}
	return all.Gather()
}

// problems is what /readyz shows.
func (s *labSet) problems() []string {
	lines := s.health.Problems()
	for _, lab := range s.publishers() {
		for _, line := range lab.problems() {
			lines = append(lines, lab.lab+": "+line)
		}
	}
	return lines
}
