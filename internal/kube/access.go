package kube

import (
	"context"

	authorizationv1 "k8s.io/api/authorization/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
)

// Access is one thing that a client may want to do. Empty fields mean any, and no group means core/v1.
type Access = authorizationv1.ResourceAttributes

// Serves reports whether the server has an API, such as "resource.k8s.io/v1". Any user may ask.
func (c *Client) Serves(ctx context.Context, groupVersion string) (bool, error) {
	err := c.rest.Get().AbsPath("/apis", groupVersion).MaxRetries(0).Timeout(requestTimeout).Do(ctx).Error()
	if apierrors.IsNotFound(err) {
		return false, nil
	}
	return err == nil, err
}

// May asks the server whether this client has the access. The server stores nothing.
func (c *Client) May(ctx context.Context, access Access) (bool, error) {
	request := c.rest.Post().AbsPath("/apis", authorizationv1.SchemeGroupVersion.String(), "selfsubjectaccessreviews").MaxRetries(0)
	review := &authorizationv1.SelfSubjectAccessReview{Spec: authorizationv1.SelfSubjectAccessReviewSpec{ResourceAttributes: &access}}
	review, err := do[*authorizationv1.SelfSubjectAccessReview](ctx, request.Body(review))
	return err == nil && review.Status.Allowed, err
}
