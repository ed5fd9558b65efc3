package fleet

import (
	"path/filepath"
	"testing"
	"time"

	"github.com/npuguard/npuguard/internal/host/clock"
	"github.com/npuguard/npuguard/internal/testkit/bustest"
	"github.com/npuguard/npuguard/internal/testkit/hubtest"
	"github.com/npuguard/npuguard/internal/testkit/kubetest"
)

// The clock stands still after the outage, so only what is due within 2 s of its end happens.
func testPromptAfterOutage(t *testing.T, server *kubetest.Server) {
	h := hubtest.Start(t, hubtest.Options{})
	n := announced(t, h, server, "outage")
	clk, err := clock.NewTest(filepath.Join(t.TempDir(), "clock"))
	bustest.Must(t, err)
	link := server.AddUser(t, "outage", writers).NewLink(t)
	w := writerCommand(h, link.Kubeconfig, "--lease-duration=20m")
	w.Env = append(w.Env, clk.Env(), "POD_NAME=outage")
	runUntilCleanup(t, w)
	var before int64
	bustest.Eventually(t, "the first write", func() bool { before = updateTime(t, server, n.Name); return before > 0 })

	bustest.Must(t, clk.SetRate(0))
	link.Set(kubetest.Weather{Down: true})
	bustest.Must(t, n.fail(t.Context(), 3))
	pass := func(steps int, step time.Duration) {
		for range steps {
			bustest.Must(t, clk.Advance(step))
			time.Sleep(50 * time.Millisecond) // lets a failure that is on its way be stamped before the next step
		}
	}
	pass(40, time.Second)
	link.Set(kubetest.Weather{})
	pass(20, 100*time.Millisecond)
	bustest.Eventually(t, "the bad news", func() bool { return updateTime(t, server, n.Name) > before })
}
