// Package cluster does all the talking with a cluster that comes, goes and is
// replaced. It turns API objects into plain values, and makes every write.
package cluster

import (
	"context"
	"errors"
	"sync"
	"time"

	"k8s.io/client-go/rest"

	"github.com/nodevouch/nodevouch/internal/rbac"
)

const (
	// callTimeout bounds every call but a watch and the list before it.
	callTimeout = 10 * time.Second
	// retryInterval replaces client-go's back-off, which grows to a minute.
	retryInterval = time.Second
	// checkInterval is how often a working cluster is probed, its kubeconfig
	// read, and an absent CRD looked for.
	checkInterval = 5 * time.Second
	// lackInterval is how often an optional permission that was refused is tried again.
	lackInterval = 30 * time.Second
)

// Options say which cluster to read, and what of it.
type Options struct {
	Kubeconfig string
	Context    string
	Jobs       rbac.Jobs
	// Changed is called when there is something new to judge. It must not block.
	Changed func()
}

// Connector keeps a Session open with whichever cluster the kubeconfig names.
type Connector struct {
	opts Options

	mu      sync.Mutex
	session *Connection
	err     error
	server  string
	// turned is when Run last came round.
	turned time.Time
}

// NewConnector returns a link that does nothing until it is run.
func NewConnector(opts Options) *Connector {
	return &Connector{opts: opts, err: ErrConnecting, turned: time.Now()}
}

// Connection returns the present session, or why there is none.
func (l *Connector) Connection() (*Connection, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.session != nil && !l.session.settled() {
		return nil, ErrConnecting
	}
	return l.session, l.err
}

// Server returns the API server's host name or address as the kubeconfig last
// gave it, even while the server is away.
func (l *Connector) Server() string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.server
}

// Stalled says for how long Run has not come round. An outage does not stall it.
func (l *Connector) Stalled() time.Duration {
	l.mu.Lock()
	defer l.mu.Unlock()
	return time.Since(l.turned)
}

// load starts each turn of Run.
func (l *Connector) load(ctx context.Context) (access, error) {
	a, err := awaitAccess(ctx, l.opts)
	l.mu.Lock()
	defer l.mu.Unlock()
	l.turned = time.Now()
	if err != nil {
		return a, err
	}
	server, _, unparsed := rest.DefaultServerUrlFor(a.config)
	if unparsed == nil {
		l.server = server.Hostname()
	}
	return a, nil
}

func (l *Connector) set(s *Connection, err error) {
	l.mu.Lock()
	changed := s != l.session || errors.Is(l.err, ErrConnecting)
	l.session, l.err = s, err
	l.mu.Unlock()
	if changed {
		l.opts.Changed()
	}
}

// Run returns when ctx ends.
func (l *Connector) Run(ctx context.Context) {
	for ctx.Err() == nil {
		err := l.serve(ctx)
		if ctx.Err() != nil {
			return
		}
		l.set(nil, err)
		if !errors.Is(err, ErrConnecting) {
			sleep(ctx, retryInterval, nil)
		}
	}
}

// serve runs one session until its API server fails or its kubeconfig changes.
func (l *Connector) serve(ctx context.Context) (err error) {
	a, err := l.load(ctx)
	if err != nil {
		return err
	}
	s, err := openSession(ctx, a, l.opts)
	if err != nil {
		return err
	}
	defer func() {
		// The cause comes first, or a pass would see only that its feeds have ended.
		l.set(nil, err)
		s.close()
	}()
	l.set(s, nil)
	for sleep(ctx, checkInterval, s.troubled) {
		now, err := l.load(ctx)
		if err != nil {
			return err
		}
		if now.digest != a.digest {
			return ErrConnecting
		}
		if err := s.probe(ctx); err != nil {
			return err
		}
	}
	return problem(Gone, "%w", ctx.Err())
}

// sleep waits for d or for wake, and reports whether ctx still lives.
func sleep(ctx context.Context, d time.Duration, wake <-chan struct{}) bool {
	select {
	case <-ctx.Done():
	case <-wake:
	case <-time.After(d):
	}
	return ctx.Err() == nil
}
