package cluster

import (
	"context"
	"fmt"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
)

// maxBusy is how long a server may answer every probe with 429 before that counts as an outage.
const maxBusy = time.Minute

// probeState is what the probes of one connection remember. Only the connector uses it.
type probeState struct {
	// revision is the one that the last answer had.
	revision uint64
	// busySince is when the first of the latest 429s came, and notBefore when the last one ends.
	busySince, notBefore time.Time
}

// checkAlive returns why the connection must end, or nil. A server that answers 429 is
// alive, and to list everything again would only add to its load.
func (c *Connection) checkAlive(ctx context.Context) error {
	if c.wentBack.Load() {
		return fmt.Errorf("%s: %w", c, errWentBack)
	}
	if time.Now().Before(c.probes.notBefore) {
		return nil
	}
	err := c.probe(ctx)
	if !apierrors.IsTooManyRequests(err) {
		c.probes.busySince = time.Time{}
		return err
	}
	if c.probes.busySince.IsZero() {
		c.probes.busySince = time.Now()
	}
	if time.Since(c.probes.busySince) > maxBusy {
		return err
	}
	c.probes.notBefore = time.Now().Add(retryDelay(err))
	return nil
}

// probe checks that the API server still answers. It asks for something that is
// in etcd, since without etcd no heartbeat can be written either.
func (c *Connection) probe(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	seen := c.probes.revision
	if c.leases != nil {
		seen = max(seen, c.leases.lastRevision())
	}
	var leases coordinationv1.LeaseList
	err := c.coordination.Get().Namespace(corev1.NamespaceNodeLease).Resource("leases").
		Param("limit", "1").MaxRetries(0).Do(ctx).Into(&leases)
	if err == nil {
		c.probes.revision = revision(leases.ResourceVersion)
		err = c.checkRevision(seen, c.probes.revision)
	}
	// A missing permission is for the cache that needs it to report.
	if err == nil || apierrors.IsForbidden(err) {
		return nil
	}
	return fmt.Errorf("%s: %w", c, classify(err))
}

// checkRevision ends the connection if a list is older than what had been seen of that
// resource before it was asked for. Nothing that was read or watched until then holds.
func (c *Connection) checkRevision(seen, listed uint64) error {
	if listed == 0 || listed >= seen {
		return nil
	}
	c.wentBack.Store(true)
	c.requestProbe()
	return errWentBack
}

// requestProbe has the connector probe now, and not at the end of its interval.
func (c *Connection) requestProbe() {
	select {
	case c.probeNow <- struct{}{}:
	default:
	}
}
