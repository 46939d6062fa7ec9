package cluster

import (
	"context"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	utilnet "k8s.io/apimachinery/pkg/util/net"
	utilversion "k8s.io/apimachinery/pkg/util/version"
	"k8s.io/apimachinery/pkg/version"
)

// minimumVersion brought certificates.k8s.io/v1.
var minimumVersion = utilversion.MajorMinor(1, 19)

// Before movingTimesVersion, a managed field's time may stay as it is when only
// the field's value changes.
var movingTimesVersion = utilversion.MajorMinor(1, 25)

// signIn shows that the API server answers, takes our credential and is new enough.
func (c *Connection) signIn(ctx context.Context) error {
	body, err := c.get(ctx, "/version")
	if err == nil || apierrors.IsForbidden(err) {
		readiness := c.awaitReady(ctx)
		c.unready = apierrors.IsInternalError(readiness) || utilnet.IsTimeout(readiness)
	}
	if apierrors.IsForbidden(err) {
		body, err = c.get(ctx, "/version")
	}
	if err != nil {
		return fmt.Errorf("%s: %w", c, classify(err))
	}
	c.version = decode[version.Info](body).GitVersion
	v, err := utilversion.ParseGeneric(c.version)
	c.frozenTimes = err != nil || v.LessThan(movingTimesVersion)
	switch {
	case c.version == "":
		return fmt.Errorf("%s does not give its version: %w", c,
			problem(Failing, "its answer is not that of a Kubernetes API server"))
	case err == nil && v.Major() > 0 && v.LessThan(minimumVersion):
		const format = "%s runs Kubernetes %s, and nodevouch needs %s (OpenShift 4.6) or later"
		return PermanentError{withFix(problem(TooOld, format, c, v, minimumVersion), "upgrade the cluster")}
	}
	return nil
}

// awaitReady lets a server that is starting load its CRDs and its RBAC. Until
// then a resource can look absent. One that is never ready is used all the same.
func (c *Connection) awaitReady(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	for {
		err := c.readiness(ctx)
		if !isStarting(err) || !sleep(ctx, retryInterval/4, nil) {
			return err
		}
	}
}

func (c *Connection) readiness(ctx context.Context) error {
	_, err := c.get(ctx, "/readyz")
	return err
}

// isStarting is true only if the server says that it is not ready, or refuses what
// everybody may read, as it does until it has loaded its RBAC.
func isStarting(readiness error) bool {
	return apierrors.IsInternalError(readiness) || apierrors.IsForbidden(readiness)
}
