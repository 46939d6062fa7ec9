package publish

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	"github.com/samber/lo"

	"github.com/nodevouch/nodevouch/hypervisor/inventory"
)

const clientTimeout = 10 * time.Second

// listen takes the address at once. Start then answers there.
func (p *Publisher) listen(address string, stuck func() string) error {
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return fmt.Errorf("cannot serve metrics: %w", err)
	}
	p.log.Infof("serving metrics and health at http://%s", listener.Addr())
	if p.labs == nil {
		p.metrics = newMetrics(p.collect, nil)
	}
	server := &http.Server{
		Handler: p.handler(stuck), ReadTimeout: clientTimeout, WriteTimeout: clientTimeout, IdleTimeout: 2 * time.Minute,
	}
	p.runs = append(p.runs, func(ctx context.Context) {
		defer context.AfterFunc(ctx, func() { _ = server.Close() })()
		if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
			p.log.Errorf("metrics and health are no longer served: %v", err)
		}
	})
	return nil
}

func (p *Publisher) handler(stuck func() string) http.Handler {
	mux := http.NewServeMux()
	mux.Handle("GET /metrics", promhttp.HandlerFor(p.gatherer(), promhttp.HandlerOpts{DisableCompression: true}))
	mux.Handle("GET /healthz", health(stuck, func() []string { return nil }))
	mux.Handle("GET /readyz", health(stuck, p.problems))
	return mux
}

// gatherer has the metrics of the process, and those of its cluster or clusters.
func (p *Publisher) gatherer() prometheus.Gatherer {
	process := prometheus.NewRegistry()
	process.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	if p.labs != nil {
		return prometheus.Gatherers{process, p.labs}
	}
	return prometheus.Gatherers{process, p.metrics.registry}
}

// problems is what /readyz shows.
func (p *Publisher) problems() []string {
	if p.labs != nil {
		return p.labs.problems()
	}
	state := p.latest.Load()
	if state == nil {
		return []string{"the first pass has not ended"}
	}
	lines := state.Snapshot.ProblemLines()
	if audit, found := p.requiredAudit(); found {
		if err := audit.lastFailure(); err != nil {
			lines = append(lines, auditProblem(audit.path, err).Found)
		}
	}
	return lo.Uniq(lines)
}

func health(stuck func() string, problems func() []string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "text/plain; charset=utf-8")
		w.Header().Set("X-Content-Type-Options", "nosniff")
		lines := problems()
		if why := stuck(); why != "" {
			lines = []string{why}
		}
		if len(lines) == 0 {
			lines = []string{"ok"}
		} else {
			w.WriteHeader(http.StatusServiceUnavailable)
		}
		for _, line := range lines {
			_, _ = fmt.Fprintln(w, inventory.Printable(line))
		}
	}
}
