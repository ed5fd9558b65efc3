package cluster

import (
	"context"

	corev1 "k8s.io/api/core/v1"

	"github.com/npuguard/npuguard/services/cmwriter"
)

// sharedStore keeps a node's ConfigMap in Kubernetes, and reads it from the cluster's watch.
type sharedStore struct {
	cluster  *cluster
	node     string
	followed bool
	failing  bool // whether the last report was of a failure
}

func (s *sharedStore) Watch(ctx context.Context, report func(*corev1.ConfigMap, error)) {
	if s.failing {
		s.cluster.configMaps.hurry()
	}
	stuck := s.followed && !s.failing
	s.followed = true
	s.cluster.configMaps.follow(ctx, s.node, stuck, func(object *corev1.ConfigMap, err error) {
		s.failing = err != nil
		report(object, err)
	})
}

// Write has had its turn already: see [member.confirm].
func (s *sharedStore) Write(ctx context.Context, object *corev1.ConfigMap) error {
	if !s.cluster.election.Leading() {
		return errNoLonger
	}
	return cmwriter.WriteConfigMap(ctx, s.cluster.configMaps.resource, object)
}

// sharedNode is a Node that is read from the cluster's watch.
type sharedNode struct {
	cluster *cluster
	name    string
}

func (s sharedNode) Watch(ctx context.Context, report func(*corev1.Node, error)) {
	s.cluster.nodes.follow(ctx, s.name, false, report)
}

func (s sharedNode) Patch(ctx context.Context, body []byte) (*corev1.Node, error) {
	if err := s.cluster.admit(ctx); err != nil {
		return nil, err
	}
	return cmwriter.PatchNode(ctx, s.cluster.nodes.resource, s.name, body)
}

// admit waits for a turn to send an Event or to patch a Node.
func (c *cluster) admit(ctx context.Context) error {
	err := c.extras.wait(ctx)
	if err == nil && !c.election.Leading() {
		return errNoLonger
	}
	return err
}

func (c *cluster) sendEvent(ctx context.Context, e *corev1.Event) error {
	if err := c.admit(ctx); err != nil {
		return err
	}
	return cmwriter.CreateEvent(c.kube)(ctx, e)
}
