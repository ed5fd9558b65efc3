package cluster

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/pager"

	"github.com/npuguard/npuguard/internal/model/deviceinfo"
)

const (
	// pageSize keeps a page of the largest ConfigMaps, as in a storm of faults, to tens of MiB.
	pageSize = 200
	ours     = deviceinfo.ConsumerLabel + "=true"
	inOurs   = " ConfigMaps in " + deviceinfo.Namespace
)

// ErrNone means that there is no such object.
var ErrNone = errors.New("there is none")

func configMaps(r *rest.Request) *rest.Request {
	return r.Namespace(deviceinfo.Namespace).Resource("configmaps")
}

// objectOf is not ok for the ConfigMaps of other components, which have the same label.
func objectOf(cm *corev1.ConfigMap) (node string, _ deviceinfo.Object, ok bool) {
	node, ok = strings.CutPrefix(cm.Name, deviceinfo.Name(""))
	return node, deviceinfo.Object{Data: cm.Data, Annotations: cm.Annotations}, ok
}

// stored returns when the API server last saw a change by the writer of the lists. If it does not say, that is now at the latest.
func stored(cm *corev1.ConfigMap, now time.Time) time.Time {
	var last time.Time
	for _, entry := range cm.ManagedFields {
		if entry.Time != nil && entry.Time.After(last) && entry.FieldsV1 != nil && bytes.Contains(entry.FieldsV1.GetRawBytes(), []byte(`"f:`+deviceinfo.KeyDeviceInfo+`"`)) {
			last = entry.Time.Time
		}
	}
	if last.IsZero() {
		return now
	}
	return last
}

// ConfigMap returns a node's, and the API server's time of the node's last write; or [ErrNone].
func (c *Client) ConfigMap(ctx context.Context, node string) (deviceinfo.Object, time.Time, error) {
	var cm corev1.ConfigMap
	err := configMaps(c.core.Get()).Name(deviceinfo.Name(node)).Do(ctx).Into(&cm)
	if apierrors.IsNotFound(err) {
		return deviceinfo.Object{}, time.Time{}, ErrNone
	}
	_, object, _ := objectOf(&cm)
	return object, stored(&cm, c.Now()), plain(err, "read"+inOurs, viewer)
}

// EachConfigMap visits every node's, and keeps none.
func (c *Client) EachConfigMap(ctx context.Context, visit func(node string, object deviceinfo.Object, stored time.Time)) error {
	err := each(ctx, ours, func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
		return configMaps(c.core.Get()).VersionedParams(&options, scheme.ParameterCodec).Do(ctx).Get()
	}, func(cm *corev1.ConfigMap) {
		if node, object, ok := objectOf(cm); ok {
			visit(node, object, stored(cm, c.Now()))
		}
	})
	return plain(err, "list"+inOurs, viewer)
}

// FindNode returns [ErrNone] if the cluster has no such Node.
func (c *Client) FindNode(ctx context.Context, name string) error {
	_, err := c.nodes.Get(ctx, name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return ErrNone
	}
	return plain(err, "read Nodes", viewer)
}

// EachNode visits the Nodes that the selector matches. Only their metadata travels.
func (c *Client) EachNode(ctx context.Context, selector string, visit func(name string, labels map[string]string)) error {
	err := each(ctx, selector, func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
		return c.nodes.List(ctx, options)
	}, func(node *metav1.PartialObjectMetadata) { visit(node.Name, node.Labels) })
	return plain(err, "list Nodes", viewer)
}

// each fetches the next page while it visits one.
func each[T runtime.Object](ctx context.Context, selector string, page pager.ListPageFunc, visit func(T)) error {
	pages := pager.ListPager{PageFn: page, PageSize: pageSize}
	return pages.EachListItem(ctx, metav1.ListOptions{LabelSelector: selector}, func(item runtime.Object) error {
		one, ok := item.(T)
		if !ok {
			return fmt.Errorf("the API server sent a %T", item)
		}
		visit(one)
		return nil
	})
}
