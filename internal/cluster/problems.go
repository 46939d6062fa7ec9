package cluster

import (
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/url"
	"strings"
	"syscall"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	utilnet "k8s.io/apimachinery/pkg/util/net"

	"github.com/nodevouch/nodevouch/hypervisor/inventory"
)

// Each error of this package is or wraps an inventory.Problem of one of these
// kinds. One cause keeps its kind, in whatever words each request meets it.
const (
	NoKubeconfig   inventory.ProblemKind = "the kubeconfig is not there yet"
	HalfKubeconfig inventory.ProblemKind = "the kubeconfig is half written"
	BadKubeconfig  inventory.ProblemKind = "the kubeconfig cannot be used"
	BadContext     inventory.ProblemKind = "the kubeconfig lacks the context"
	BadProxy       inventory.ProblemKind = "the kubeconfig's proxy is not valid"

	Connecting  inventory.ProblemKind = "the cluster is being read"
	Unresolved  inventory.ProblemKind = "the API server's name does not resolve"
	Unreachable inventory.ProblemKind = "the API server has no route"
	Gone        inventory.ProblemKind = "the API server has gone"
	Silent      inventory.ProblemKind = "the API server is silent"
	Untrusted   inventory.ProblemKind = "the API server is not trusted"
	Starting    inventory.ProblemKind = "the API server is starting"
	Busy        inventory.ProblemKind = "the API server is busy"
	TooOld      inventory.ProblemKind = "the API server is too old"
	WentBack    inventory.ProblemKind = "the cluster has gone back in time"
	// Failing is for every other error that a request meets.
	Failing inventory.ProblemKind = "the API server fails"

	PluginFails       inventory.ProblemKind = "the credential plugin fails"
	PluginHangs       inventory.ProblemKind = "the credential plugin hangs"
	Unauthorized      inventory.ProblemKind = "the credential is refused"
	Forbidden         inventory.ProblemKind = "a permission is missing"
	OptionalForbidden inventory.ProblemKind = "an optional permission is missing"
	Conflict          inventory.ProblemKind = "the object has changed"
)

var (
	// ErrConnecting means that the first attempt has not come to an end.
	ErrConnecting error = problem(Connecting, "the cluster is being read")
	// ErrConflict means that the object changed or went after it was judged. With
	// another approver or controller about, that is normal.
	ErrConflict error = problem(Conflict, "the object has changed since it was read")

	errWentBack error = problem(WentBack,
		"its data is older than what it gave before, as after a snapshot is reverted, so everything is read again")
)

// fixMissingPermission is the fix for an optional permission that is missing.
const fixMissingPermission = "apply what `nodevouch rbac` prints for these settings; " +
	"`nodevouch doctor` gives the command"

// PermanentError is an error that waiting will not mend, such as a refused credential.
type PermanentError struct{ error }

func (f PermanentError) Unwrap() error { return f.error }

// problem takes its sentence and its cause as fmt.Errorf does.
func problem(kind inventory.ProblemKind, format string, args ...any) inventory.Problem {
	err := fmt.Errorf(format, args...)
	return inventory.Problem{Kind: kind, Found: err.Error(), Cause: errors.Unwrap(err)}
}

func withFix(p inventory.Problem, fix string) inventory.Problem {
	p.Fix = fix
	return p
}

// classify makes a problem of what client-go returns.
func classify(err error) error {
	// Which request met an outage is of no interest.
	if transport, ok := errors.AsType[*url.Error](err); ok {
		err = transport.Err
	}
	switch {
	case err == nil, errors.As(err, &inventory.Problem{}):
		return err
	case apierrors.IsUnauthorized(err):
		return PermanentError{problem(Unauthorized, "it refuses the kubeconfig's credential: %w", err)}
	case apierrors.IsForbidden(err):
		return PermanentError{problem(Forbidden, "%w; `nodevouch rbac` prints the permissions that are needed", err)}
	case errors.As(err, new(*tls.CertificateVerificationError)):
		return PermanentError{problem(Untrusted, "%w; the kubeconfig may be an earlier cluster's", err)}
	// client-go gives a plugin's failure no type.
	case strings.HasPrefix(err.Error(), "getting credentials"):
		return withFix(problem(PluginFails, "%w", err),
			"run the command under exec in the kubeconfig by hand, and log in if it asks")
	}
	return problem(outageKind(err), "%w", err)
}

func outageKind(err error) inventory.ProblemKind {
	switch {
	case errors.As(err, new(*net.DNSError)):
		return Unresolved
	case errors.Is(err, syscall.EHOSTUNREACH), errors.Is(err, syscall.ENETUNREACH):
		return Unreachable
	case utilnet.IsTimeout(err), apierrors.IsTimeout(err), apierrors.IsServerTimeout(err):
		return Silent
	case apierrors.IsTooManyRequests(err):
		return Busy
	// HTTP/2 tells of a lost connection only in words.
	case errors.As(err, new(*net.OpError)), errors.Is(err, io.EOF), errors.Is(err, io.ErrUnexpectedEOF),
		utilnet.IsProbableEOF(err), utilnet.IsHTTP2ConnectionLost(err), strings.Contains(err.Error(), "GOAWAY"):
		return Gone
	}
	return Failing
}

// RetryAfter reports whether the API server has asked for a pause, as with any 429, and for
// how long. The time is zero if it has not said.
func RetryAfter(err error) (time.Duration, bool) {
	seconds, said := apierrors.SuggestsClientDelay(err)
	return time.Duration(seconds) * time.Second, said || apierrors.IsTooManyRequests(err)
}

// retryDelay is how long to wait before a read that has failed is tried again.
func retryDelay(err error) time.Duration {
	pause, _ := RetryAfter(err)
	return min(max(pause, retryInterval), maxRetryDelay)
}

func cannotRead(what string, err error) error {
	return fmt.Errorf("cannot read %s: %w", what, classify(err))
}

func writeError(err error) error {
	if apierrors.IsConflict(err) || apierrors.IsNotFound(err) {
		return ErrConflict
	}
	return classify(err)
}
