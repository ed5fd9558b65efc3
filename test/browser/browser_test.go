//go:build browser

// Package browser tests the page in headless Chromium, against the built binary.
package browser

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"

	"github.com/npuguard/npuguard/internal/model/role"
	"github.com/npuguard/npuguard/internal/testkit/bustest"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
	"github.com/npuguard/npuguard/test/rig"
)

// elsewhere is an address that is not loopback. It is used only in a network namespace of a test's own.
const elsewhere = "192.0.2.1"

var bench rig.Rig //nolint:gochecknoglobals // one binary serves all the tests

func TestMain(m *testing.M) { os.Exit(bench.Main(m)) }

// tab is a browser of its own, with one page open.
type tab struct {
	t   *testing.T
	ctx context.Context
}

func open(t *testing.T, url string, more ...chromedp.ExecAllocatorOption) *tab {
	t.Helper()
	chromium, err := exec.LookPath("chromium")
	bustest.Must(t, err)
	options := append(chromedp.DefaultExecAllocatorOptions[:], // these switch off background networking
		chromedp.ExecPath(chromium), chromedp.DisableGPU, chromedp.StartTimeout(bustest.Patience),
		chromedp.Flag("no-sandbox", os.Geteuid() == 0), chromedp.Flag("disable-component-update", true), chromedp.Flag("disable-quic", true),
		chromedp.Flag("no-proxy-server", true), chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1, EXCLUDE "+elsewhere))
	allocator, stop := chromedp.NewExecAllocator(context.Background(), append(options, more...)...)
	t.Cleanup(stop)
	ctx, closeTab := chromedp.NewContext(allocator)
	t.Cleanup(closeTab)
	bustest.Must(t, chromedp.Do(ctx)) // the browser lives as long as the context of its first use
	b := &tab{t, ctx}
	b.do(chromedp.EmulateViewport(1200, 800), chromedp.Navigate(url))
	b.awaitElement("main > *")
	return b
}

func (b *tab) do(actions ...chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	ctx, cancel := context.WithTimeout(b.ctx, bustest.Patience)
	defer cancel()
	bustest.Must(b.t, chromedp.Do(ctx, actions...))
}

func evaluate[T any](b *tab, script string) T {
	b.t.Helper()
	ctx, cancel := context.WithTimeout(b.ctx, bustest.Patience)
	defer cancel()
	value, err := chromedp.Run(ctx, chromedp.Evaluate[T](script, chromedp.EvalAwaitPromise))
	bustest.Must(b.t, err)
	return value
}

// await waits until a JavaScript expression is true.
func (b *tab) await(condition string) {
	b.t.Helper()
	met := false
	defer func() {
		if !met {
			b.t.Logf("the page says:\n%s", evaluate[string](b, "document.body.innerText"))
		}
	}()
	bustest.Eventually(b.t, condition, func() bool { return evaluate[bool](b, "Boolean("+condition+")") })
	met = true
}

// awaitText waits until an element that matches the selector shows the text.
func (b *tab) awaitText(selector, text string) {
	b.t.Helper()
	b.await(fmt.Sprintf(`[...document.querySelectorAll(%q)].some(e => e.checkVisibility() && e.innerText.includes(%q))`, selector, text))
}

func (b *tab) awaitElement(selector string) {
	b.t.Helper()
	b.await(fmt.Sprintf(`document.querySelector(%q)`, selector))
}

// tabTo presses Tab until the focus is on an element that matches the selector.
func (b *tab) tabTo(selector string) {
	b.t.Helper()
	for range 50 {
		b.do(chromedp.KeyEvent("\t"))
		if evaluate[bool](b, fmt.Sprintf(`document.activeElement.matches(%q)`, selector)) {
			return
		}
	}
	b.t.Fatalf("Tab does not reach %s", selector)
}

// phone gives the page a phone's screen, with touch.
func (b *tab) phone() {
	b.t.Helper()
	b.do(chromedp.EmulateViewport(360, 740, chromedp.EmulateMobile, chromedp.EmulateTouch))
	b.await("innerWidth === 360 && document.documentElement.scrollWidth <= innerWidth")
}

// smallTargets fails the test if a control is too small for a finger.
func (b *tab) smallTargets() {
	b.t.Helper()
	small := evaluate[[]string](b, `[...document.querySelectorAll("a, button, input, summary")].filter((e) => {
		const box = e.getBoundingClientRect();
		return e.checkVisibility() && Math.min(box.width, box.height) < 44;
	}).map((e) => e.outerHTML)`)
	if len(small) > 0 {
		b.t.Errorf("under 44 px: %q", small)
	}
}

// noGoodNews fails the test if the page's text, title or labels vouch for anything, but in the given phrases.
func (b *tab) noGoodNews(known ...string) {
	b.t.Helper()
	said := evaluate[string](b, `[document.title, document.body.innerText,
		...[...document.querySelectorAll("[aria-label], [title]")].map((e) => e.ariaLabel + " " + e.title)].join("\n")`)
	for _, phrase := range append(known, "Not live") {
		said = strings.ReplaceAll(said, phrase, "")
	}
	if found := regexp.MustCompile(`.*\b(healthy|ready|live|NormalNPU|returns in|if it stays quiet)\b.*`).FindAllString(said, -1); found != nil {
		b.t.Errorf("the page says %q", found)
	}
}

func (b *tab) prefer(scheme string) {
	b.t.Helper()
	_, err := chromedp.Call(b.ctx, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{
		Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: scheme}},
	})
	bustest.Must(b.t, err)
}

// screenshot saves the whole page if NPUGUARD_SCREENSHOTS names a directory.
func (b *tab) screenshot(name string) {
	b.t.Helper()
	if dir := os.Getenv("NPUGUARD_SCREENSHOTS"); dir != "" {
		png, err := chromedp.Run(b.ctx, chromedp.FullScreenshot(100))
		bustest.Must(b.t, err)
		bustest.Must(b.t, os.WriteFile(filepath.Join(dir, name+".png"), png, 0o644))
	}
}

func order(n *rig.Node, c *pb.Command) {
	n.Publish(role.Operator, &pb.Fact{Body: &pb.Fact_Command{Command: c}})
}

func isolate(chip uint32, who, why string) *pb.Command {
	return &pb.Command{Who: who, Why: why, Action: &pb.Command_Isolate_{Isolate: &pb.Command_Isolate{Chip: chip}}}
}

func release(chip uint32, who, why string) *pb.Command {
	return &pb.Command{Who: who, Why: why, Action: &pb.Command_Release_{Release: &pb.Command_Release{Chip: chip}}}
}
