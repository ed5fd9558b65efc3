// Package cluster is all that kubectl-npuguard asks of the API server, under the user's own name.
package cluster

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	authenticationv1 "k8s.io/api/authentication/v1"
	authorizationv1 "k8s.io/api/authorization/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/rest"

	"github.com/npuguard/npuguard/internal/host/version"
	"github.com/npuguard/npuguard/internal/model/deviceinfo"
)

const (
	program = "kubectl-npuguard"
	// requestsPerSecond replaces client-go's 5, at which the orders for a fleet would take minutes.
	requestsPerSecond = 200

	// The chart's roles. A release of another name gives them its own, so the value that binds each is named too.
	viewer   = "npuguard-viewer (access.viewers in the chart)"
	operator = "npuguard-operator (access.operators in the chart)"
)

// ErrForbidden is a right that the user lacks.
var ErrForbidden = errors.New("you may not")

// Client is safe for concurrent use.
type Client struct {
	core  *rest.RESTClient
	nodes metadata.ResourceInterface
	clock *serverClock
}

// Connect sends nothing yet.
func Connect(config *rest.Config) (*Client, error) {
	c := &Client{clock: &serverClock{}}
	config = rest.CopyConfig(config)
	config.QPS, config.Burst, config.UserAgent = requestsPerSecond, requestsPerSecond, program+"/"+version.String()
	config.APIPath, config.GroupVersion, config.NegotiatedSerializer = "/api", &corev1.SchemeGroupVersion, scheme.Codecs.WithoutConversion()
	config.ContentType, config.AcceptContentTypes = runtime.ContentTypeProtobuf, runtime.ContentTypeProtobuf+","+runtime.ContentTypeJSON
	config.Wrap(func(next http.RoundTripper) http.RoundTripper { return dated{next, c.clock} })
	shared, err := rest.HTTPClientFor(config)
	if err != nil {
		return nil, err
	}
	if c.core, err = rest.RESTClientForConfigAndClient(config, shared); err != nil {
		return nil, err
	}
	all, err := metadata.NewForConfigAndClient(config, shared)
	if err != nil {
		return nil, err
	}
	c.nodes = all.Resource(corev1.SchemeGroupVersion.WithResource("nodes"))
	return c, nil
}

// Now returns the API server's time, once that has answered anything.
func (c *Client) Now() time.Time { return c.clock.now() }

// Who returns the API server's name for the user.
func (c *Client) Who(ctx context.Context) (string, error) {
	var review authenticationv1.SelfSubjectReview
	err := c.review(ctx, authenticationv1.SchemeGroupVersion, "selfsubjectreviews", &review)
	if apierrors.IsNotFound(err) {
		return "", errors.New("a command needs your name, which the API server tells only from Kubernetes 1.28 on")
	}
	return review.Status.UserInfo.Username, plain(err, "ask the API server for your own name", "system:basic-user")
}

// mayPatch is false if that cannot be told.
func (c *Client) mayPatch(ctx context.Context, node string) bool {
	review := authorizationv1.SelfSubjectAccessReview{Spec: authorizationv1.SelfSubjectAccessReviewSpec{ResourceAttributes: &authorizationv1.ResourceAttributes{
		Verb: "patch", Resource: "configmaps", Namespace: deviceinfo.Namespace, Name: deviceinfo.Name(node),
	}}}
	return c.review(ctx, authorizationv1.SchemeGroupVersion, "selfsubjectaccessreviews", &review) == nil && review.Status.Allowed
}

// review has the API server fill in a question about the user.
func (c *Client) review(ctx context.Context, group schema.GroupVersion, resource string, question runtime.Object) error {
	body, err := runtime.Encode(scheme.Codecs.LegacyCodec(group), question)
	if err != nil {
		return err
	}
	return c.core.Post().AbsPath("/apis", group.String(), resource).SetHeader("Content-Type", runtime.ContentTypeJSON).Body(body).Do(ctx).Into(question)
}

// plain words the failure of a request, which the role would have allowed.
func plain(err error, what, role string) error {
	switch {
	case err == nil:
		return nil
	case apierrors.IsForbidden(err):
		return fmt.Errorf("%w %s: ask your administrator for the role %s", ErrForbidden, what, role)
	case apierrors.IsUnauthorized(err):
		return errors.New("the API server does not accept your credentials: log in again, or choose another --context")
	}
	return fmt.Errorf("could not %s: %w", what, err)
}
