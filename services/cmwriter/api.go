package cmwriter

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/npuguard/npuguard/internal/host/clock"
	"github.com/npuguard/npuguard/internal/kube"
	"github.com/npuguard/npuguard/internal/model/deviceinfo"
	"github.com/npuguard/npuguard/services/cmwriter/core"
)

// apiStore keeps the ConfigMap in Kubernetes.
type apiStore struct {
	configMaps kube.Resource[*corev1.ConfigMap]
	name       string
	clock      *clock.Clock
}

func (s apiStore) Watch(ctx context.Context, report func(*corev1.ConfigMap, error)) {
	s.configMaps.FollowOne(ctx, s.clock, s.name, report)
}

func (s apiStore) Write(ctx context.Context, object *corev1.ConfigMap) error {
	return WriteConfigMap(ctx, s.configMaps, object)
}

// WriteConfigMap is the Write of a [Store] in Kubernetes.
func WriteConfigMap(ctx context.Context, configMaps kube.Resource[*corev1.ConfigMap], object *corev1.ConfigMap) error {
	write := configMaps.Update
	if object.ResourceVersion == "" {
		write = configMaps.Create
	}
	_, err := write(ctx, object)
	if apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err) || (apierrors.IsNotFound(err) && object.ResourceVersion != "") {
		return fmt.Errorf("%w: %w", core.ErrChanged, err)
	}
	return err
}

// apiNode is a Node with a watch of its own.
type apiNode struct {
	nodes kube.Resource[*corev1.Node]
	name  string
	clock *clock.Clock
}

func (a apiNode) Watch(ctx context.Context, report func(*corev1.Node, error)) {
	a.nodes.FollowOne(ctx, a.clock, a.name, report)
}

func (a apiNode) Patch(ctx context.Context, body []byte) (*corev1.Node, error) {
	return PatchNode(ctx, a.nodes, a.name, body)
}

// PatchNode goes to the status, which accepts labels and annotations too. That makes mark and condition one write.
func PatchNode(ctx context.Context, nodes kube.Resource[*corev1.Node], name string, body []byte) (*corev1.Node, error) {
	patched, err := nodes.Patch(ctx, name, body, "status")
	if err != nil {
		return nil, err
	}
	return TrimNode(patched), nil
}

// CreateEvent returns a sender of Events for which one that is there already counts as sent.
func CreateEvent(client *kube.Client) func(context.Context, *corev1.Event) error {
	return func(ctx context.Context, e *corev1.Event) error {
		_, err := client.Events(deviceinfo.Namespace).Create(ctx, e)
		if apierrors.IsAlreadyExists(err) {
			return nil // it was sent before a restart, or its answer was lost
		}
		return err
	}
}

// TrimNode cuts a Node down to what the cmwriter reads.
func TrimNode(object *corev1.Node) *corev1.Node {
	return &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: object.Name, ResourceVersion: object.ResourceVersion, Labels: object.Labels, Annotations: object.Annotations},
		Status:     corev1.NodeStatus{Conditions: []corev1.NodeCondition{repairCondition(object)}},
	}
}
