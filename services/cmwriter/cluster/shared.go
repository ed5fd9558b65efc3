package cluster

import (
	"context"

	corev1 "k8s.io/api/core/v1"

	"github.com/npuguard/npuguard/services/cmwriter/core"
)

// configMapWatch returns what reads the node's ConfigMap from the cluster's watch, for one run of its loop.
func (m *member) configMapWatch() func(context.Context, func(*corev1.ConfigMap, error)) {
	var followed, failing bool // failing is whether the last report was of a failure
	return func(ctx context.Context, report func(*corev1.ConfigMap, error)) {
		if failing {
			m.cluster.configMaps.hurry()
		}
		stuck := followed && !failing
		followed = true
		m.cluster.configMaps.follow(ctx, m.name, stuck, func(object *corev1.ConfigMap, err error) {
			failing = err != nil
			report(object, err)
		})
	}
}

func (m *member) watchNode(ctx context.Context, report func(*corev1.Node, error)) {
	m.cluster.nodes.follow(ctx, m.name, false, report)
}

// admit waits for a request's turn, and lets only the leader change anything.
func (c *cluster) admit(ctx context.Context, kind core.Kind) (err error) {
	switch kind {
	case core.AskNode, core.AskClocks, core.Pause:
		return nil
	case core.SendCommand: // which costs the API server nothing
	case core.WriteConfigMap: // it has had its turn already: see [member.confirm]
	case core.SendEvent, core.PatchNode:
		err = c.extras.wait(ctx)
	case core.AwaitTurn:
		err = c.digests.wait(ctx)
	}
	if err == nil && !c.election.Leading() {
		return errNoLonger
	}
	return err
}
