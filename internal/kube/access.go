package kube

import (
	"context"
	"encoding/json"
	"fmt"

	"k8s.io/apimachinery/pkg/runtime"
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
	question, err := json.Marshal(map[string]any{
		"apiVersion": "authorization.k8s.io/v1", "kind": "SelfSubjectAccessReview",
		"spec": map[string]Access{"resourceAttributes": access},
	})
	if err != nil {
		return false, err
	}
	data, err := c.rest.Post().AbsPath("/apis/authorization.k8s.io/v1/selfsubjectaccessreviews").
		SetHeader("Content-Type", runtime.ContentTypeJSON).SetHeader("Accept", runtime.ContentTypeJSON).Body(question).DoRaw(ctx)
	if err != nil {
		return false, err
	}
	var review struct{ Status struct{ Allowed bool } }
	if err := json.Unmarshal(data, &review); err != nil {
		return false, fmt.Errorf("read the access review: %w", err)
	}
	return review.Status.Allowed, nil
}
