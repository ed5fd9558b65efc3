package kube

import (
	"context"
	"encoding/json"

	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
)

// Secrets returns the Secrets of a namespace.
func (c *Client) Secrets(namespace string) Resource[*corev1.Secret] {
	return Resource[*corev1.Secret]{c, "secrets", namespace, func() runtime.Object { return &corev1.SecretList{} }}
}

// ReviewToken asks whose a token is, and whether it is meant for the audience. It speaks JSON, which needs no registered type.
func (c *Client) ReviewToken(ctx context.Context, token, audience string) (authenticationv1.TokenReviewStatus, error) {
	review := authenticationv1.TokenReview{
		TypeMeta: metav1.TypeMeta{APIVersion: authenticationv1.SchemeGroupVersion.String(), Kind: "TokenReview"},
		Spec:     authenticationv1.TokenReviewSpec{Token: token, Audiences: []string{audience}},
	}
	body, err := json.Marshal(review)
	if err == nil {
		body, err = c.rest.Post().AbsPath("/apis", review.APIVersion, "tokenreviews").MaxRetries(0).Timeout(requestTimeout).
			SetHeader("Content-Type", runtime.ContentTypeJSON).SetHeader("Accept", runtime.ContentTypeJSON).Body(body).DoRaw(ctx)
	}
	if err == nil {
		err = json.Unmarshal(body, &review)
	}
	return review.Status, err
}
