package cmwriter

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/npuguard/npuguard/internal/host/clock"
	"github.com/npuguard/npuguard/internal/kube"
	"github.com/npuguard/npuguard/internal/model/deviceinfo"
)

// apiStore keeps the ConfigMap in Kubernetes.
type apiStore struct {
	configMaps kube.Resource[*corev1.ConfigMap]
	name       string
	clock      *clock.Clock
}

func (s apiStore) follow(ctx context.Context, report func(*corev1.ConfigMap, error)) {
	s.configMaps.FollowOne(ctx, s.clock, s.name, report)
}

func (s apiStore) write(ctx context.Context, object *corev1.ConfigMap) error {
	write := s.configMaps.Update
	if object.ResourceVersion == "" {
		write = s.configMaps.Create
	}
	_, err := write(ctx, object)
	if apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err) || (apierrors.IsNotFound(err) && object.ResourceVersion != "") {
		return fmt.Errorf("%w: %w", errChanged, err)
	}
	return err
}

// apiNode is a Node with a watch of its own.
type apiNode struct {
	nodes kube.Resource[*corev1.Node]
	name  string
	clock *clock.Clock
}

func (a apiNode) follow(ctx context.Context, report func(*corev1.Node, error)) {
	a.nodes.FollowOne(ctx, a.clock, a.name, report)
}

// patch goes to the status, which accepts labels and annotations too. That makes mark and condition one write.
func (a apiNode) patch(ctx context.Context, body []byte) (*corev1.Node, error) {
	patched, err := a.nodes.Patch(ctx, a.name, body, "status")
	if err != nil {
		return nil, err
	}
	return trimNode(patched), nil
}

func createEvent(client *kube.Client) func(context.Context, *corev1.Event) error {
	return func(ctx context.Context, e *corev1.Event) error {
		_, err := client.Events(deviceinfo.Namespace).Create(ctx, e)
		if apierrors.IsAlreadyExists(err) {
			return nil // it was sent before a restart, or its answer was lost
		}
		return err
	}
}
