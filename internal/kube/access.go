package kube

import (
	"context"
)

// Access is one thing that a client may want to do in core/v1. Empty fields mean any.
type Access struct {
	Verb        string `json:"verb"`
	Resource    string `json:"resource"`
	Subresource string `json:"subresource,omitempty"`
	Namespace   string `json:"namespace,omitempty"`
	Name        string `json:"name,omitempty"`
}

// May asks the server whether this client has the access. The server stores nothing.
func (c *Client) May(ctx context.Context, access Access) (bool, error) {
	// Written out, so that no service has to link the authorization group's types.
	question := map[string]any{
		"apiVersion": "authorization.k8s.io/v1", "kind": "SelfSubjectAccessReview",
		"spec": map[string]Access{"resourceAttributes": access},
	}
	var review struct{ Status struct{ Allowed bool } }
	err := exchangeJSON(ctx, c.rest.Post().AbsPath("/apis/authorization.k8s.io/v1/selfsubjectaccessreviews"), question, &review)
	return review.Status.Allowed, err
}
