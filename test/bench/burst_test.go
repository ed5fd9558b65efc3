//go:build bench

package bench

import (
	"testing"
	"time"

	"github.com/npuguard/npuguard/internal/model/role"
	"github.com/npuguard/npuguard/internal/testkit/bustest"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

func (r *run) burst(t *testing.T) {
	burst := func(count int) (took time.Duration, peak float64) {
		n := newNode(t, r.binary)
		start(n)
		defer n.Stop()
		began, counted, req := time.Now(), 0, &pb.JournalRequest{Filter: "fault.>"}
		bustest.Must(t, n.Chips.Burst(1, harmless, count))
		bustest.Eventually(t, "every event to be counted", func() bool {
			page, err := n.Conn(role.Observer).Page(t.Context(), req)
			bustest.Must(t, err)
			for _, e := range page.GetEntries() {
				for _, event := range e.GetFact().GetFaults().GetEvents() {
					counted += 1 + int(event.GetRepeats())
				}
				req.After = e.GetSequence()
			}
			peak = max(peak, n.usage().total().pss)
			return counted == count && n.Snapshot(role.Upgrader).GetPosition().GetSequence() >= req.GetAfter()
		})
		return time.Since(began).Round(time.Millisecond), peak
	}
	small, mib := burst(10_000)
	r.report("10,000 events at once", "<= 2s, <= 160 MiB", small <= 2*time.Second && mib <= 160, "all counted in %v, peak %.0f MiB PSS", small, mib)
	large, mib := burst(100_000)
	r.report("100,000 events at once", "<= 10 times as long", large <= 10*small, "all counted in %v, peak %.0f MiB PSS", large, mib)
}
