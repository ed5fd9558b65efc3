package cluster

import (
	"context"

	corev1 "k8s.io/api/core/v1"

	"github.com/npuguard/npuguard/services/cmwriter/core"
)

// sharedWatch reads a node's ConfigMap from the cluster's watch.
type sharedWatch struct {
	cluster  *cluster
	node     string
	followed bool
	failing  bool // whether the last report was of a failure
}

func (s *sharedWatch) watch(ctx context.Context, report func(*corev1.ConfigMap, error)) {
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

func (m *member) watchNode(ctx context.Context, report func(*corev1.Node, error)) {
	m.cluster.nodes.follow(ctx, m.name, false, report)
}

// admit waits for a request's turn, and lets only the leader change anything.
func (c *cluster) admit(ctx context.Context, kind core.Kind) (err error) {
	switch kind {
	case core.AskNode, core.Pause:
		return nil
	case core.WriteConfigMap: // it has had its turn already: see [member.confirm]
	case core.SendEvent, core.PatchNode:
		err = c.extras.wait(ctx)
	}
	if err == nil && !c.election.Leading() {
		return errNoLonger
	}
	return err
}
