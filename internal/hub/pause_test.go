package hub_test

import (
	"context"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/npuguard/npuguard/internal/model/role"
	"github.com/npuguard/npuguard/internal/testkit/bustest"
	"github.com/npuguard/npuguard/internal/testkit/hubtest"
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
		if got, _, err := c.Confirm(ctx, pause, wait); !slices.Equal(got.Applied, want) || !slices.Equal(got.Missing, []string{"away"}) {
			return fmt.Errorf("confirmed by %v, not by %v: %w", got.Applied, got.Missing, err)
		}
		return nil
	})
	bustest.Eventually(t, "the node that was away to find the pause", func() bool {
		o, _ := away.Uplink.FleetOrder(ctx)
		return o.GetSerial() == pause.GetSerial()
	})
}

func TestThePauseAndTheSlotsOutliveARestartOfEveryServer(t *testing.T) {
	t.Parallel()
	for _, servers := range []int{1, 3} {
		t.Run(fmt.Sprint(servers), func(t *testing.T) {
			t.Parallel()
			h := hubtest.Start(t, hubtest.Options{Servers: servers, ResetLimit: 1})
			c, a, b := h.Client(role.Operator), h.SimNode("a"), h.SimNode("b")
			granted := func(n *hubtest.SimNode) bool {
				var slot *pb.SlotResponse
				h.Retry("a slot", func(ctx context.Context) (err error) {
					slot, err = n.Uplink.Slot(ctx, &pb.SlotRequest{Seconds: 3600})
					return err
				})
				return slot.GetGranted()
			}
			h.Retry("the pause", func(ctx context.Context) error { _, err := c.Pause(ctx, "on-call", "", 0); return err })
			bustest.Eventually(t, "a's slot", func() bool { return granted(a) })
			for i := range servers {
				h.Kill(i)
			}
			for i := range servers {
				h.Restart(i)
			}
			if granted(b) {
				t.Error("a second slot was granted")
			}
			bustest.Eventually(t, "the pause", func() bool { o, _ := b.Uplink.FleetOrder(t.Context()); return o.GetPaused() })
		})
	}
}
