// Package cluster does all the talking with a cluster that comes, goes and is
// replaced. It turns API objects into plain values, and makes every write.
package cluster

import (
	"context"
	"errors"
	"net/netip"
	"sync"
	"time"

	"k8s.io/client-go/rest"

	"github.com/nodevouch/nodevouch/internal/rbac"
	"github.com/nodevouch/nodevouch/internal/userfile"
)

const (
	// callTimeout bounds every call but a watch and the list before it.
	callTimeout = 10 * time.Second
	// retryInterval replaces client-go's back-off, which grows to a minute.
	retryInterval = time.Second
	// checkInterval is how often a working cluster is probed, its kubeconfig
	// read, and an absent CRD looked for.
	checkInterval = 5 * time.Second
	// optionalRetryInterval is how often an optional permission that was refused is tried again.
	optionalRetryInterval = 30 * time.Second
	// maxRetryDelay bounds the pause that a server can ask for.
	maxRetryDelay = 30 * time.Second
)

// Options say which cluster to read, and what of it.
type Options struct {
	Kubeconfig string
	// Context is empty for the kubeconfig's current one. That is then kept for as long as the
	// kubeconfig has it, so that `kubectl config use-context` moves no running daemon.
	Context string
	// CheckOwners is set for a kubeconfig that a pattern has found. See [CheckOwners].
	CheckOwners bool
	Jobs        rbac.Jobs
	// Changed is called when there is something new to judge. It must not block.
	Changed func()

	// keptContext is the one to use in place of the current one, if the kubeconfig still has it.
	keptContext string
	// dialed, if set, is told each address at which the API server itself is tried.
	dialed func(netip.Addr)
}

// keptContexts has the context that this process first read, by each Options.Kubeconfig.
// It outlives connectors, since a reload of the settings makes new ones.
var keptContexts sync.Map

// Connector keeps a Connection open with whichever cluster the kubeconfig names.
type Connector struct {
	opts Options

	mu         sync.Mutex
	connection *Connection
	err        error
	// server, url and context are as the kubeconfig last gave them.
	server, url, context string
	// serverAddr is where that server was last tried.
	serverAddr netip.Addr
	// lastRead is when Run last read the kubeconfig.
	lastRead time.Time
}

// NewConnector returns a connector that does nothing until it is run.
func NewConnector(opts Options) *Connector {
	return &Connector{opts: opts, err: ErrConnecting, lastRead: time.Now()}
}

// Connection returns the present connection, or why there is none.
func (cn *Connector) Connection() (*Connection, error) {
	cn.mu.Lock()
	defer cn.mu.Unlock()
	if cn.connection != nil && !cn.connection.isUsable() {
		return nil, ErrConnecting
	}
	return cn.connection, cn.err
}

// Server returns the API server's host name or address as the kubeconfig last
// gave it, even while the server is away.
func (cn *Connector) Server() string {
	cn.mu.Lock()
	defer cn.mu.Unlock()
	return cn.server
}

// ServerURL is [Connector.Server] as a whole URL, which has no login.
func (cn *Connector) ServerURL() string {
	cn.mu.Lock()
	defer cn.mu.Unlock()
	return cn.url
}

// ServerAddr returns the address that the API server's name last led to, even if nothing
// answered there. It is zero if there was none, and behind a proxy.
func (cn *Connector) ServerAddr() netip.Addr {
	cn.mu.Lock()
	defer cn.mu.Unlock()
	return cn.serverAddr
}

func (cn *Connector) noteDial(addr netip.Addr) {
	cn.mu.Lock()
	defer cn.mu.Unlock()
	cn.serverAddr = addr
}

// ContextName returns the kubeconfig's context that is in use, even while the server
// is away. It is empty until one has been read, and for a pod's service account.
func (cn *Connector) ContextName() string {
	cn.mu.Lock()
	defer cn.mu.Unlock()
	return cn.context
}

// Stalled says for how long Run has made no progress. An outage does not stall it.
func (cn *Connector) Stalled() time.Duration {
	cn.mu.Lock()
	defer cn.mu.Unlock()
	return time.Since(cn.lastRead)
}

// load reads the kubeconfig.
func (cn *Connector) load(ctx context.Context) (access, error) {
	opts := cn.opts
	if kept, found := keptContexts.Load(opts.Kubeconfig); found {
		opts.keptContext = kept.(string)
	}
	a, err := awaitAccess(ctx, opts)
	cn.mu.Lock()
	defer cn.mu.Unlock()
	cn.lastRead = time.Now()
	if err != nil {
		return a, err
	}
	cn.context = a.context
	if opts.Context == "" {
		keptContexts.Store(opts.Kubeconfig, a.context)
	}
	if server, _, err := rest.DefaultServerUrlFor(a.config); err == nil {
		if cn.server != server.Hostname() {
			cn.serverAddr = netip.Addr{}
		}
		cn.server, cn.url = server.Hostname(), server.String()
	}
	return a, nil
}

// loadIfChanged returns last if its files still hold what they did. To parse a kubeconfig
// every few seconds is much of what an idle cluster would cost.
func (cn *Connector) loadIfChanged(ctx context.Context, last access) (access, error) {
	// The digest is taken first, so that a write during the load shows the next time.
	content, err := userfile.Await(ctx, func() (string, error) { return contentDigest(last.files), nil })
	if err != nil {
		return access{}, err
	}
	if content == "" || content != last.content {
		a, err := cn.load(ctx)
		a.content = content
		return a, err
	}
	cn.mu.Lock()
	defer cn.mu.Unlock()
	cn.lastRead = time.Now()
	return last, nil
}

func (cn *Connector) set(c *Connection, err error) {
	cn.mu.Lock()
	changed := c != cn.connection || errors.Is(cn.err, ErrConnecting)
	cn.connection, cn.err = c, err
	cn.mu.Unlock()
	if changed {
		cn.opts.Changed()
	}
}

// Run returns when ctx ends.
func (cn *Connector) Run(ctx context.Context) {
	for ctx.Err() == nil {
		err := cn.serve(ctx)
		if ctx.Err() != nil {
			return
		}
		cn.set(nil, err)
		if !errors.Is(err, ErrConnecting) {
			sleep(ctx, retryDelay(err), nil)
		}
	}
}

// serve keeps one connection until its API server fails or its kubeconfig changes.
func (cn *Connector) serve(ctx context.Context) (err error) {
	first, err := cn.load(ctx)
	if err != nil {
		return err
	}
	opts := cn.opts
	opts.dialed = cn.noteDial
	c, err := connect(ctx, first, opts)
	if err != nil {
		return err
	}
	defer func() {
		// The cause comes first, or a pass would see only that its caches have ended.
		cn.set(nil, err)
		c.close()
	}()
	cn.set(c, nil)
	for latest := first; sleep(ctx, checkInterval, c.probeNow); {
		latest, err = cn.loadIfChanged(ctx, latest)
		if err != nil {
			return err
		}
		if latest.digest != first.digest {
			return ErrConnecting
		}
		if err := c.checkAlive(ctx); err != nil {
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
