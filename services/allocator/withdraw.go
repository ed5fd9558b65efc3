package allocator

import (
	"context"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/npuguard/npuguard/internal/bus/shell"
	"github.com/npuguard/npuguard/internal/host/retry"
	"github.com/npuguard/npuguard/internal/model/pick"
	"github.com/npuguard/npuguard/services/allocator/core"
)

// nodePause is the time between two looks at the Node, in real time.
const nodePause = 500 * time.Millisecond

// withdraw takes the chips of pods that are about to be evicted off the Node's count, and reports whether it had to wait for that.
// A pod can end sooner than kubelet lowers the count, and its replacement would then be bound here and fail.
// It waits for half of the context's time at most: the replacement is refused the chips in any case.
func (s *service) withdraw(ctx context.Context, evictees []core.Tenant) (waited bool) {
	end, _ := ctx.Deadline()
	ctx, cancel := context.WithTimeout(ctx, time.Until(end)/2)
	defer cancel()
	if s.dra.front != nil {
		return s.awaitSlices(ctx) // the hold has taken the group out already
	}
	for {
		o, err := ask(ctx, s.sh, func(*shell.Step) (core.Offer, error) {
			s.ledger.Condemn(evictees)
			o := s.ledger.Offer()
			// The ConfigMap keeps Volcano from the others.
			o.Devices = slices.DeleteFunc(o.Devices, func(d core.Device) bool { return s.ledger.VolcanoChooses(d.ID.Kind()) })
			return o, nil
		})
		if err != nil || len(o.Devices) == 0 {
			return waited || err != nil
		}
		node, err := s.cfg.Kube.Nodes().Get(ctx, s.sh.Bus.Node())
		if err != nil {
			return waited || ctx.Err() != nil
		}
		overstated := func(outlet core.Outlet) bool {
			count := node.Status.Allocatable[corev1.ResourceName(outlet.Resource)]
			return count.Value() > int64(len(pick.All(o.Of(outlet.Resource), func(d core.Device) bool { return d.Healthy })))
		}
		if !slices.ContainsFunc(o.Outlets(), overstated) {
			return waited
		}
		if waited = true; !retry.Pause(ctx, nodePause) {
			return true
		}
	}
}

// reprieve gives their chips back to the pods that were not evicted after all, even if the request has run out of time.
func (s *service) reprieve(ctx context.Context, evicted []core.Tenant) {
	_ = s.sh.Tell(context.WithoutCancel(ctx), func(*shell.Step) { s.ledger.Condemn(evicted) }) // fails only when the service stops
}
