package cluster

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"os"
	"strings"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/version"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/nodevouch/nodevouch/internal/rbac"
)

// ErrHangs stands for the result of a call that was given up.
var ErrHangs = errors.New("it hangs")

// Exam is what one examination of a cluster found. What follows the first
// failure is zero.
type Exam struct {
	Jobs rbac.Jobs
	// Kubeconfig is the file or files. It is empty for a pod's service account.
	Kubeconfig string
	// Context is empty for the current one.
	Context string
	// Cluster is the kubeconfig's name for it.
	Cluster       string
	KubeconfigErr error

	Credentials []Credential
	// User is the name that permissions are given to, if the kubeconfig shows it.
	User  string
	Route Route

	// CredentialErr is why no request with the credential came through, and Refused is
	// set if the server turned it down.
	CredentialErr error
	Refused       bool
	// Version is set once the server has taken the credential.
	Version   string
	ServerErr error
	// Unready is set if the server answers, but does not say that it is ready.
	Unready bool

	Reviews    []Review
	ReviewsErr error
	Decided    []Decided
	DecidedErr error
}

// within gives up on a call that takes no context, such as the read of a file on
// a dead mount or a credential plugin. The call is left to the end of the
// process, so this is only for a command that ends soon.
func within[T any](ctx context.Context, limit time.Duration, call func() (T, error)) (T, error) {
	var value T
	var err error
	done := make(chan struct{})
	go func() {
		defer close(done)
		value, err = call()
	}()
	select {
	case <-done:
		return value, err
	case <-ctx.Done():
	case <-time.After(limit):
	}
	var zero T
	return zero, ErrHangs
}

// Examine takes the steps to a session one by one, and notes how each went. It
// writes nothing, and returns when ctx ends at the latest. The session, which
// may be nil, lasts until then.
func (l *Link) Examine(ctx context.Context, approve, dryRun bool) (Exam, *Session) {
	jobs := l.Jobs(approve, dryRun)
	e := Exam{Jobs: jobs, Context: l.opts.Context, Kubeconfig: cmp.Or(l.opts.Kubeconfig, os.Getenv(clientcmd.RecommendedConfigPathEnvVar), clientcmd.RecommendedHomeFile)}
	a, err := within(ctx, StepTimeout, func() (access, error) { return loadAccess(l.opts.Kubeconfig, l.opts.Context) })
	if e.KubeconfigErr = err; err != nil {
		return e, nil
	}
	inPod := a.digest == access{}.digest
	if e.Cluster = a.name; inPod {
		e.Kubeconfig = ""
	}
	e.Credentials, e.User = credentialsOf(a.config, inPod), a.config.Impersonate.UserName
	if len(e.Credentials) > 0 {
		e.User = cmp.Or(e.User, e.Credentials[0].User)
	}

	// This one has clients but no feeds.
	bare, config := &Session{witness: &witness{}}, rest.CopyConfig(a.config)
	if err = bare.makeClients(config); err == nil {
		defer bare.dialer.CloseAll()
		e.Route, err = traceRoute(ctx, config, bare.server)
	}
	if err != nil {
		e.KubeconfigErr = unusable("the kubeconfig "+e.Kubeconfig, err)
		return e, nil
	}
	if !e.Route.open() || !e.signIn(ctx, bare) {
		return e, nil
	}

	var session *Session
	var running sync.WaitGroup
	running.Go(func() {
		e.Reviews, e.ReviewsErr = within(ctx, listTimeout, func() ([]Review, error) { return bare.reviewAll(ctx, jobs) })
	})
	running.Go(func() {
		_, err := within(ctx, callTimeout, func() ([]byte, error) { return bare.get(ctx, "/readyz") })
		e.Unready = apierrors.IsInternalError(err) || errors.Is(err, ErrHangs) || errors.Is(err, context.DeadlineExceeded)
	})
	if jobs.Nodes {
		running.Go(func() {
			e.Decided, e.DecidedErr = within(ctx, listTimeout, func() ([]Decided, error) { return bare.settledCSRs(ctx) })
		})
	}
	session, e.ServerErr = within(ctx, listTimeout, func() (*Session, error) { return openSettled(ctx, a, l.opts) })
	running.Wait()
	return e, session
}

// signIn reports whether the server takes the credential, and is fit for use.
func (e *Exam) signIn(ctx context.Context, s *Session) bool {
	body, err := within(ctx, callTimeout+time.Second, func() ([]byte, error) { return s.get(ctx, "/version") })
	var info version.Info
	switch {
	// Any user may ask for the version, though some clusters refuse a stranger.
	case apierrors.IsUnauthorized(err), apierrors.IsForbidden(err), len(e.Credentials) == 0 && err == nil && e.Route.Server.Scheme == "https":
		e.CredentialErr, e.Refused = err, true
	// client-go gives a plugin's failure no type.
	case errors.Is(err, ErrHangs), err != nil && strings.Contains(err.Error(), "getting credentials"):
		e.CredentialErr = classify(err)
	case err != nil:
		e.ServerErr = classify(err)
	case json.Unmarshal(body, &info) != nil || info.GitVersion == "":
		e.ServerErr = errors.New("its answer is not that of a Kubernetes API server")
	default:
		e.Version = info.GitVersion
		_, e.ServerErr = within(ctx, 2*callTimeout, func() (struct{}, error) {
			if err := s.checkVersion(ctx); err != nil {
				return struct{}{}, err
			}
			return struct{}{}, s.probe(ctx)
		})
		return e.ServerErr == nil
	}
	return false
}

func openSettled(ctx context.Context, a access, opts Options) (*Session, error) {
	const pace = 20 * time.Millisecond
	s, err := openSession(ctx, a, opts)
	if err != nil {
		return nil, err
	}
	context.AfterFunc(ctx, s.close)
	// One that is slower than this reports that as its error.
	for !s.allSettled() && time.Since(s.opened) < 2*callTimeout && ctx.Err() == nil {
		sleep(ctx, pace, nil)
	}
	return s, nil
}
