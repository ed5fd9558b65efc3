package kube

import (
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"
)

// requestTimeout bounds every request but a watch, in real time.
const requestTimeout = 15 * time.Second

// Object is a pointer to a core/v1 object.
type Object interface {
	runtime.Object
	metav1.Object
}

// Resource is one kind of object, in one namespace or in all.
type Resource[T Object] struct {
	client          *Client
	name, namespace string
	newList         func() runtime.Object
}

// ConfigMaps returns the ConfigMaps of a namespace.
func (c *Client) ConfigMaps(namespace string) Resource[*corev1.ConfigMap] {
	return Resource[*corev1.ConfigMap]{c, "configmaps", namespace, func() runtime.Object { return &corev1.ConfigMapList{} }}
}

// Events returns the Events of a namespace.
func (c *Client) Events(namespace string) Resource[*corev1.Event] {
	return Resource[*corev1.Event]{c, "events", namespace, func() runtime.Object { return &corev1.EventList{} }}
}

// Pods returns the pods of a namespace, or of all for "".
func (c *Client) Pods(namespace string) Resource[*corev1.Pod] {
	return Resource[*corev1.Pod]{c, "pods", namespace, func() runtime.Object { return &corev1.PodList{} }}
}

// Nodes returns the Nodes.
func (c *Client) Nodes() Resource[*corev1.Node] {
	return Resource[*corev1.Node]{c, "nodes", "", func() runtime.Object { return &corev1.NodeList{} }}
}

// Get reads one object.
func (r Resource[T]) Get(ctx context.Context, name string) (T, error) {
	return do[T](ctx, r.request("GET").Name(name))
}

// Create makes the object, and returns it as stored.
func (r Resource[T]) Create(ctx context.Context, object T) (T, error) {
	return do[T](ctx, r.request("POST").Body(object))
}

// Update replaces the object if its resourceVersion is still the stored one, and returns it as stored.
func (r Resource[T]) Update(ctx context.Context, object T) (T, error) {
	return do[T](ctx, r.request("PUT").Name(object.GetName()).Body(object))
}

// Patch applies a strategic merge patch to the object or its subresource, and returns the object as stored.
func (r Resource[T]) Patch(ctx context.Context, name string, patch []byte, subresource ...string) (T, error) {
	return do[T](ctx, r.request("PATCH").Name(name).SubResource(subresource...).
		SetHeader("Content-Type", string(types.StrategicMergePatchType)).Body(patch))
}

func (r Resource[T]) request(verb string) *rest.Request {
	return r.client.rest.Verb(verb).NamespaceIfScoped(r.namespace, r.namespace != "").Resource(r.name).MaxRetries(0)
}

func do[T runtime.Object](ctx context.Context, request *rest.Request) (object T, err error) {
	answer, err := request.Timeout(requestTimeout).Do(ctx).Get()
	if err != nil {
		return object, err
	}
	return as[T](answer)
}
