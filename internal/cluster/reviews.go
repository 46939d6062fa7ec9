package cluster

import (
	"context"
	"path"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"
	authorizationv1 "k8s.io/api/authorization/v1"

	"github.com/nodevouch/nodevouch/internal/rbac"
)

const parallelReviews = 8

// Review is the API server's word on one verb.
type Review struct {
	rbac.Permission
	Allowed bool
	// Unserved is set if it is refused, but the cluster has no such resource.
	Unserved bool
}

func (c *Connection) reviewAll(ctx context.Context) ([]Review, error) {
	var reviews []Review
	for _, p := range c.jobs.Permissions() {
		for _, single := range p.Singles() {
			reviews = append(reviews, Review{Permission: single})
		}
	}
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(parallelReviews)
	for i := range reviews {
		group.Go(func() error { return c.review(ctx, &reviews[i]) })
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}
	return reviews, nil
}

func (c *Connection) review(ctx context.Context, r *Review) (err error) {
	r.Allowed, err = c.allows(ctx, r.Permission, strings.Join(r.Names, ""))
	if err != nil || r.Allowed {
		return err
	}
	if len(r.Names) > 0 && r.Resource == "signers" {
		// Admission also takes a grant on all the signers of a domain.
		r.Allowed, err = c.allows(ctx, r.Permission, path.Dir(r.Names[0])+"/*")
		return err
	}
	resource, _, _ := strings.Cut(r.Resource, "/")
	// A cluster without OpenShift's Machines has no approver for them either.
	isApprovers := slices.Contains(r.Names, rbac.ApproverConfig)
	for _, cr := range customs {
		if cr.group == r.Group && cr.resource == resource || isApprovers && cr.group == machines.group {
			version, err := c.servedVersion(ctx, cr)
			r.Unserved = version == ""
			return err
		}
	}
	return nil
}

// allows makes an access review, which the server answers and does not store.
func (c *Connection) allows(ctx context.Context, p rbac.Permission, name string) (bool, error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	resource, subresource, _ := strings.Cut(p.Resource, "/")
	var review authorizationv1.SelfSubjectAccessReview
	review.Spec.ResourceAttributes = &authorizationv1.ResourceAttributes{
		Verb: p.Verbs[0], Group: p.Group, Resource: resource, Subresource: subresource,
		Namespace: p.Namespace, Name: name,
	}
	err := c.authorization.Post().Resource("selfsubjectaccessreviews").Body(&review).Do(ctx).Into(&review)
	return review.Status.Allowed, err
}
