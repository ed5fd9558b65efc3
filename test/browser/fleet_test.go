//go:build browser

package browser

import (
	"fmt"
	"testing"
	"time"

	"github.com/chromedp/chromedp"

	"github.com/npuguard/npuguard/internal/model/role"
	"github.com/npuguard/npuguard/internal/testkit/bustest"
	"github.com/npuguard/npuguard/internal/testkit/hubtest"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

// member adds a node of 8 chips, the first few of them isolated at one moment, that the hub believes for so long.
func member(t *testing.T, h *hubtest.Hub, name string, isolated uint32, valid time.Duration) {
	health := &pb.Health{}
	for id := range uint32(8) {
		c := &pb.ChipHealth{Chip: &pb.Chip{Id: id, Name: fmt.Sprint("Ascend910-", id)}}
		if id < isolated {
			c.IsolationId, c.Reasons = "id", []*pb.Reason{{Code: uint64(flaky), Level: pb.Level_LEVEL_MANUALLY_SEPARATE_NPU, UpgradeTimeMs: 1_700_000_000_000}}
		}
		health.Chips = append(health.Chips, c)
	}
	n := h.SimNode(name)
	for _, r := range role.Services()[1:] {
		s := &pb.Snapshot{}
		if r == role.Upgrader {
			s.Body = &pb.Snapshot_Upgrader{Upgrader: &pb.UpgraderState{Health: health}}
		}
		bustest.Must(t, n.Save(t.Context(), r, s))
	}
	bustest.Must(t, n.Announce(t.Context(), valid))
}

func TestFleetPageShowsWhoNeedsAttentionAndWhenItIsStale(t *testing.T) {
	h := hubtest.Start(t, hubtest.Options{})
	for name, isolated := range map[string]uint32{"worker-1": 0, "worker-2": 3, "worker-3": 2} {
		member(t, h, name, isolated, 5*time.Minute)
	}
	member(t, h, "worker-4", 1, 0)
	b := open(t, bench.ServeFleet(t, hubtest.Flags(h.Access(role.Observer, "web"))))
	b.awaitText("#nodes-total", "1 silent")
	b.awaitText("#chips-total", "8 unknown")
	b.awaitText(".notice", "80E18005 isolated 5 chips on 2 nodes")
	b.awaitText(".notice code", "npuguard release --code 80E18005 --since 2023-11-14T22:13:20Z --all")
	b.awaitText(`.member[data-key="worker-4"]`, "Stale")
	const listed = `[...document.querySelectorAll(".member")].map(e => e.dataset.key).join()`
	b.await(listed + ` === "worker-4,worker-2,worker-3"`)

	_, err := h.Client(role.Operator).Pause(t.Context(), "<img src=x>", "firmware", time.Hour)
	bustest.Must(t, err)
	b.awaitText(".notice", "by <img src=x> (firmware)")
	b.awaitText(`.member[data-key="worker-1"]`, "pause is not in force")
	for _, scheme := range []string{"dark", "light"} {
		b.prefer(scheme)
		if faint := evaluate[[]string](b, faintText); len(faint) > 0 {
			t.Errorf("too faint in the %s scheme: %q", scheme, faint)
		}
	}
	b.screenshot("fleet")
	b.tabTo("input")
	b.do(chromedp.KeyEvent("chips 0-2"))
	b.await(listed + ` === "worker-2"`)
	b.do(chromedp.EmulateViewport(360, 740))
	b.await("innerWidth === 360 && document.documentElement.scrollWidth <= innerWidth")

	h.Kill(0)
	b.awaitText("#stale", "the hub does not answer. This is the fleet as of")
	h.Restart(0)
	b.awaitText("#link", "live")
}
