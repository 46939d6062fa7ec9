package publish

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"time"

	"github.com/prometheus/client_golang/prometheus/promhttp"
	"github.com/sirupsen/logrus"

	"github.com/nodevouch/nodevouch/hypervisor/inventory"
)

const clientTimeout = 10 * time.Second

// Server serves metrics and health.
type Server struct {
	listener net.Listener
	http     *http.Server
	log      logrus.FieldLogger
}

// Listen takes the address at once. stuck says which loop is stuck, or nothing.
func Listen(address string, metrics *Metrics, stuck func() string, log logrus.FieldLogger) (*Server, error) {
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return nil, fmt.Errorf("cannot serve metrics: %w", err)
	}
	mux := http.NewServeMux()
	mux.Handle("GET /metrics", promhttp.HandlerFor(metrics.registry, promhttp.HandlerOpts{DisableCompression: true}))
	mux.Handle("GET /healthz", health(func() []string {
		if why := stuck(); why != "" {
			return []string{why}
		}
		return nil
	}))
	mux.Handle("GET /readyz", health(func() []string {
		state := metrics.state.Load()
		switch why := stuck(); {
		case why != "":
			return []string{why}
		case state == nil:
			return []string{"the first pass has not ended"}
		}
		return state.Snapshot.Problems
	}))
	log.Infof("serving metrics and health at http://%s", listener.Addr())
	return &Server{listener, &http.Server{Handler: mux, ReadTimeout: clientTimeout, WriteTimeout: clientTimeout, IdleTimeout: 2 * time.Minute}, log}, nil
}

func health(problems func() []string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "text/plain; charset=utf-8")
		w.Header().Set("X-Content-Type-Options", "nosniff")
		lines := problems()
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

// Run serves until ctx ends.
func (s *Server) Run(ctx context.Context) {
	defer context.AfterFunc(ctx, func() { _ = s.http.Close() })()
	if err := s.http.Serve(s.listener); !errors.Is(err, http.ErrServerClosed) {
		s.log.Errorf("metrics and health are no longer served: %v", err)
	}
}
