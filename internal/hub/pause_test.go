package hub_test

import (
	"context"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/npuguard/npuguard/internal/bustest"
	"github.com/npuguard/npuguard/internal/hubtest"
	"github.com/npuguard/npuguard/internal/role"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

func TestOnePauseReachesManyNodesAndNamesTheOneAway(t *testing.T) {
	t.Parallel()
	h, ctx := hubtest.Start(t, hubtest.Options{Servers: 3}), t.Context()
	c := h.Client(role.Operator)
	var want []string
	for i := range 40 {
		n := h.SimNode(fmt.Sprintf("n%02d", i))
		want = append(want, n.Name)
		bustest.Must(t, n.Listen(ctx, nil, func(o *pb.FleetOrder) {
			for ctx.Err() == nil && n.Save(ctx, role.Resetter, &pb.Snapshot{Body: &pb.Snapshot_Resetter{Resetter: &pb.ResetterState{FleetOrder: o.GetSerial()}}}) != nil {
				time.Sleep(100 * time.Millisecond)
			}
		}))
		h.Retry("the node's presence", func(ctx context.Context) error { return n.Announce(ctx, time.Minute) })
	}
	away := h.SimNode("away")
	h.Retry("the node's presence", func(ctx context.Context) error { return away.Announce(ctx, time.Minute) })

	var pause *pb.FleetOrder
	h.Retry("the pause", func(ctx context.Context) (err error) { pause, err = c.Pause(ctx, "on-call", "", 0); return err })
	wait := 100 * time.Millisecond
	h.Retry("all but one to confirm", func(ctx context.Context) error {
		wait *= 2
		ctx, cancel := context.WithTimeout(ctx, wait)
		defer cancel()
		if applied, missing, err := c.Confirm(ctx, pause); !slices.Equal(applied, want) || !slices.Equal(missing, []string{"away"}) {
			return fmt.Errorf("confirmed by %v, not by %v: %w", applied, missing, err)
		}
		return nil
	})
	bustest.Eventually(t, "the node that was away to find the pause", func() bool {
		o, _ := away.Uplink.FleetOrder(ctx)
		return o.GetSerial() == pause.GetSerial()
	})
}
