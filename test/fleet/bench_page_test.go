//go:build bench

package fleet

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"testing"
	"time"

	"github.com/chromedp/chromedp"

	"github.com/npuguard/npuguard/internal/model/role"
	"github.com/npuguard/npuguard/internal/testkit/bustest"
	"github.com/npuguard/npuguard/internal/testkit/hubtest"
)

// firstView gives the milliseconds from the start of navigation to the first frame that lists nodes and counts all of them.
const firstView = `new Promise((done) => {
	const look = () => document.querySelector(".member") && /\b%d\b/.test(document.querySelector("#nodes-total")?.innerText.replaceAll(",", ""))
		? requestAnimationFrame(() => done(performance.now())) : requestAnimationFrame(look);
	look();
})`

// page has a test of its own, at whose end the server stops.
func (w *world) page() {
	w.t.Run("page", func(t *testing.T) {
		began := time.Now()
		url := bench.ServeFleet(t, hubtest.Flags(w.hub.Access(role.Observer, "web")))
		viewPage(t, url, w.size)
		w.add(figure{what: "hub web's start, until a new browser shows the fleet", unit: "ms", value: ms(time.Since(began))})
		var views []time.Duration
		for range 3 {
			views = append(views, viewPage(t, url, w.size))
		}
		w.add(figure{what: "the fleet page's first view", unit: "ms", value: ms(percentile(views, 50)), most: 1000, linear: true})
		w.add(figure{what: "hub web's peak memory", unit: "MiB", value: w.peakMiB(fleetPage), linear: true})
	})
}

// viewPage uses a new browser, which has nothing in its cache.
func viewPage(t *testing.T, url string, nodes int) time.Duration {
	chromium, err := exec.LookPath("chromium")
	bustest.Must(t, err)
	ctx, cancel := context.WithTimeout(t.Context(), *fleetPatience)
	defer cancel()
	ctx, stop := chromedp.NewExecAllocator(ctx, append(chromedp.DefaultExecAllocatorOptions[:], // these switch off background networking
		chromedp.ExecPath(chromium), chromedp.DisableGPU, chromedp.StartTimeout(bustest.Patience),
		chromedp.Flag("no-sandbox", os.Geteuid() == 0), chromedp.Flag("disable-component-update", true), chromedp.Flag("disable-quic", true),
		chromedp.Flag("no-proxy-server", true), chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"))...)
	defer stop()
	ctx, closeTab := chromedp.NewContext(ctx)
	defer closeTab()
	bustest.Must(t, chromedp.Do(ctx, chromedp.EmulateViewport(1200, 800)))
	time.Sleep(500 * time.Millisecond) // for the browser's own start to end
	bustest.Must(t, chromedp.Do(ctx, chromedp.Navigate(url)))
	took, err := chromedp.Run(ctx, chromedp.Evaluate[float64](fmt.Sprintf(firstView, nodes), chromedp.EvalAwaitPromise))
	bustest.Must(t, err)
	return time.Duration(took * float64(time.Millisecond))
}
