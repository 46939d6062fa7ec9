package cluster

import (
	"context"
	"encoding/json"
	"strings"

	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/runtime"
)

const parallelReviews = 8

// Review is the API server's word on one verb.
type Review struct {
	Permission
	Allowed bool
	// Unserved is set if it is refused, but the cluster has no such resource.
	Unserved bool
}

// accessReview is a SelfSubjectAccessReview, which the server answers and does
// not store. Its own type would bring another API group into the binary.
type accessReview struct {
	APIVersion string `json:"apiVersion"`
	Kind       string `json:"kind"`
	Spec       struct {
		Attributes struct {
			Namespace   string `json:"namespace,omitempty"`
			Verb        string `json:"verb"`
			Group       string `json:"group,omitempty"`
			Resource    string `json:"resource"`
			Subresource string `json:"subresource,omitempty"`
			Name        string `json:"name,omitempty"`
		} `json:"resourceAttributes"`
	} `json:"spec"`
	Status struct {
		Allowed bool `json:"allowed"`
	} `json:"status,omitzero"`
}

func (s *Session) reviewAll(ctx context.Context, jobs Jobs) ([]Review, error) {
	var reviews []Review
	for _, p := range jobs.Permissions() {
		for _, single := range p.Singles() {
			reviews = append(reviews, Review{Permission: single})
		}
	}
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(parallelReviews)
	for i := range reviews {
		group.Go(func() error { return s.review(ctx, &reviews[i]) })
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}
	return reviews, nil
}

func (s *Session) review(ctx context.Context, r *Review) (err error) {
	if r.Allowed, err = s.allows(ctx, r.Permission); err != nil || r.Allowed {
		return err
	}
	if r.custom == nil {
		if len(r.Names) > 0 {
			// Admission also takes a grant on all the signers of a domain.
			wide := r.Permission
			domain, _, _ := strings.Cut(r.Names[0], "/")
			wide.Names = []string{domain + "/*"}
			r.Allowed, err = s.allows(ctx, wide)
		}
		return err
	}
	for _, version := range r.custom.versions {
		if served, err := s.serves(ctx, r.custom.at(version)); served || err != nil {
			return err
		}
	}
	r.Unserved = true
	return nil
}

func (s *Session) allows(ctx context.Context, p Permission) (bool, error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	review := accessReview{APIVersion: "authorization.k8s.io/v1", Kind: "SelfSubjectAccessReview"}
	a := &review.Spec.Attributes
	a.Namespace, a.Verb, a.Group, a.Name = p.Namespace, p.Verbs[0], p.Group, strings.Join(p.Names, "")
	a.Resource, a.Subresource, _ = strings.Cut(p.Resource, "/")
	body, err := json.Marshal(review)
	if err != nil {
		return false, err
	}
	result := s.core.Post().AbsPath("/apis", review.APIVersion, "selfsubjectaccessreviews").
		SetHeader("Content-Type", runtime.ContentTypeJSON).SetHeader("Accept", runtime.ContentTypeJSON).Body(body).Do(ctx)
	if err := result.Error(); err != nil {
		return false, err
	}
	body, _ = result.Raw()
	err = json.Unmarshal(body, &review)
	return review.Status.Allowed, err
}
