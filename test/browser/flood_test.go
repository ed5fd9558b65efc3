//go:build browser

package browser

import (
	"crypto/rand"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
	"golang.org/x/sync/errgroup"

	"github.com/npuguard/npuguard/internal/model/npu"
	"github.com/npuguard/npuguard/internal/model/role"
	"github.com/npuguard/npuguard/internal/testkit/bustest"
	"github.com/npuguard/npuguard/internal/view/nodelink"
	"github.com/npuguard/npuguard/internal/view/page"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

// busAlone returns a node with no service but its bus, and the address of its page.
func busAlone(t *testing.T, chips uint32) (*bustest.Node, string) {
	n := bustest.New(t, "alone")
	health := &pb.Health{}
	for id := range chips {
		health.Chips = append(health.Chips, &pb.ChipHealth{Chip: &pb.Chip{Id: id, Name: fmt.Sprint("Ascend910-", id)}})
	}
	n.Save(role.Upgrader, &pb.Snapshot{Body: &pb.Snapshot_Upgrader{Upgrader: &pb.UpgraderState{Health: health}}})
	opts := n.Options()
	opts.Log = slog.New(slog.DiscardHandler) // the observer may outlive the test by a moment
	server := httptest.NewServer(page.Handler(nodelink.Observe(t.Context(), opts, nil), n.Dir, n.Clock.Clock, http.NotFoundHandler()))
	t.Cleanup(server.Close)
	return n, server.URL
}

// The time that a drawing takes follows from the number of its elements. Only the bus runs, so that nothing judges the flood.
func TestPageStaysSmallAfterAFlood(t *testing.T) {
	t.Parallel()
	const chips, entries, mostElements = 16, 20_000, 2000
	n, url := busAlone(t, chips)
	n.Publish(role.Upgrader, &pb.Fact{Body: &pb.Fact_Escalated{Escalated: &pb.Escalated{Chip: 5, Reason: &pb.Reason{
		Level: pb.Level_LEVEL_MANUALLY_SEPARATE_NPU, Who: "on-call", Why: "before the flood",
	}}}})
	detector := n.Conn(role.Detector)
	for range entries / (2 * chips) {
		bustest.Must(t, n.Clock.Advance(time.Second))
		var flaps errgroup.Group
		for chip := range uint32(chips) {
			flaps.Go(func() error {
				for _, assertion := range []pb.Assertion{pb.Assertion_ASSERTION_OCCUR, pb.Assertion_ASSERTION_RECOVER} {
					now := n.Clock.Now().Proto()
					events := []*pb.FaultEvent{{Chip: chip, Code: uint64(npu.CodeLinkDown), Assertion: assertion, Stamp: now}}
					if err := detector.Publish(t.Context(), &pb.Fact{Id: rand.Text(), Stamp: now, Body: &pb.Fact_Faults{Faults: &pb.FaultsObserved{Events: events}}}); err != nil {
						return err
					}
				}
				return nil
			})
		}
		bustest.Must(t, flaps.Wait())
	}

	b := open(t, url)
	b.awaitText("#timeline", "Only the newest events are drawn")
	b.await(`!document.querySelector("#timeline").innerText.includes("missing")`)
	b.do(chromedp.Click(`.tile[data-chip="5"]`))
	b.awaitText(".events", "before the flood")
	b.awaitText(".events", "81078603")
	b.screenshot("flood")
	if lines := evaluate[int](b, `document.querySelectorAll(".events li").length`); lines > 5 {
		t.Errorf("one isolation and one run of flaps take %d lines", lines)
	}
	for _, name := range []string{"Fit", "15m", "7d"} {
		b.do(chromedp.Click("[data-range='" + name + "']"))
		b.awaitText("[aria-pressed=true]", name)
		if count := evaluate[int](b, `document.querySelectorAll("*").length`); count > mostElements {
			t.Errorf("the range %s has %d elements", name, count)
		}
	}
}
