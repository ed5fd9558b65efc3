package hub_test

import (
	"context"
	"testing"

	"github.com/npuguard/npuguard/internal/hub"
	"github.com/npuguard/npuguard/internal/model/role"
	"github.com/npuguard/npuguard/internal/testkit/bustest"
	"github.com/npuguard/npuguard/internal/testkit/hubtest"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

func TestTimeOutIsABreakOnlyIfTheHubHasLostWrites(t *testing.T) {
	t.Parallel()
	h, ctx := hubtest.Start(t, hubtest.Options{}), t.Context()
	n, tail := h.SimNode("a"), hub.NewStateTail(h.Client(role.Observer))
	late, cancel := context.WithTimeout(ctx, 0)
	defer cancel()
	afterTimeOut := func(wantBreaks int, saving ...role.Role) {
		t.Helper()
		if tail.CatchUp(late) == nil {
			t.Fatal("no time-out")
		}
		for _, r := range saving {
			bustest.Must(t, n.Save(ctx, r, &pb.Snapshot{}))
		}
		tail.Breaks = 0
		if bustest.Must(t, tail.CatchUp(ctx)); tail.Breaks != wantBreaks {
			t.Fatalf("after saves of %v there are %d breaks, want %d", saving, tail.Breaks, wantBreaks)
		}
	}
	afterTimeOut(1, role.Upgrader) // the start
	afterTimeOut(0)
	afterTimeOut(0, role.Upgrader, role.Resetter)
	tail.LoseOne()
	afterTimeOut(1, role.Allocator, role.Resetter) // the first has the lost one's sequence
	afterTimeOut(0, role.Upgrader)
}

// The cluster's cmwriter rests on this, and a node may say anything of itself.
func TestForgottenNodeIsSilent(t *testing.T) {
	t.Parallel()
	h, ctx := hubtest.Start(t, hubtest.Options{}), t.Context()
	_, err := h.SimNode("a").Uplink.Announce(ctx, &pb.Presence{Node: "a", ValidMs: 300_000, Forgotten: true})
	bustest.Must(t, err)
	if n, _, err := h.Client(role.Observer).Node(ctx, "a"); err != nil || n.Standing != hub.Silent {
		t.Errorf("it is %v, %v", n.Standing, err)
	}
}
