//go:build browser

package browser

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp"

	"github.com/npuguard/npuguard/internal/testkit/hubtest"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

// allSaid is every text of the page, folded or not, and every label. Commands are left out.
const allSaid = `[document.title, ...[...document.querySelectorAll("header *, #stale, main *")].filter((e) => !e.closest("code")).flatMap((e) =>
	[e.ariaLabel, e.title, e.placeholder, ...[...e.childNodes].filter((n) => n instanceof Text).map((n) => n.data)])].filter(Boolean)`

// stays is what a Chinese page has in Latin letters.
var stays = regexp.MustCompile(strings.Join([]string{
	`on-call|loose cable|cable reseated|new cables|<b>a word</b>|worker-\d|\b(ana|drain|burn|resetRecord)\b`, // what the tests wrote
	`npuguard( [a-z-]+)*|\b(bus|detector|upgrader|resetter|hookrunner|cmwriter|allocator)\b`,
	`\b(\w+NPU|\w+Fault|Separate|PreReset|CustomReset|AfterReset|Check|Pod|Die ID|RoCE|ECC|NPU|Volcano|UTC|ms)\b`,
	`\[0x[\w,]+\]|\w*\d\w*`, // codes, serials, hashes and chips
}, "|"))

func (b *tab) allChinese(node string) {
	b.t.Helper()
	english := regexp.MustCompile(`[A-Za-z]{2}`)
	for _, text := range slices.Compact(slices.Sorted(slices.Values(evaluate[[]string](b, allSaid)))) {
		if english.MatchString(stays.ReplaceAllString(strings.ReplaceAll(text, node, ""), "")) || strings.Contains(text, "%!") {
			b.t.Errorf("English is left in %q", text)
		}
	}
	b.await(`document.documentElement.lang === "zh-CN" && document.documentElement.scrollWidth <= innerWidth`)
}

func TestBothPagesSpeakChinese(t *testing.T) {
	t.Parallel()
	n := busyMorning(t)
	b := open(t, n.URL(), chromedp.Flag("accept-lang", "zh-CN"))
	b.awaitText(".reset", "AfterReset")
	name := evaluate[string](b, `document.querySelector("h1").innerText`)
	for _, chip := range []int{0, 1, 2, 3, 6, 7, 5} {
		b.visit(fmt.Sprint("#chip=", chip))
		b.awaitText("#details h3", fmt.Sprint("Ascend910-", chip))
		b.awaitElement(".events li")
		b.allChinese(name)
	}
	b.awaitText(".events", "故障 80E18005 已恢复，持续了 2分钟")
	b.screenshot("zh")
	b.phone()
	b.screenshot("zh-phone")

	h := hubtest.Start(t, hubtest.Options{Binary: bench.Binary})
	url, web := serveFleet(t, h)
	began := time.Now().Add(-5 * time.Minute)
	for name, m := range map[string]member{
		"worker-1": {canary: true},
		"worker-2": {isolated: []uint32{5, 12, 13, 14}, checking: []uint32{3}, switches: deadPort(began)},
		"worker-3": {faulty: []uint32{1}, maintained: []uint32{8}, heldBack: []uint32{9}, pause: &pb.ResetPause{Who: "ana", Why: "new cables"}},
		"worker-4": {isolated: []uint32{7}, silent: true},
		"worker-5": {behind: true},
	} {
		m.began = began
		m.stay(t, h.SimNode(name))
	}
	b.do(chromedp.Navigate(url + "/?lang=en"))
	b.awaitText("h1", "Fleet")
	b.do(chromedp.Navigate(url))
	b.awaitMembers(allMembers)
	b.awaitText(worker2, "芯片 5 已隔离")
	b.allChinese("worker-")
	b.do(chromedp.EmulateViewport(1200, 800))
	b.screenshot("zh-fleet")
	b.visit("#q=芯片12已隔离")
	b.awaitMembers("worker-2")
	b.visit("#q=芯片")
	b.awaitText("#found", "无法筛选")
	b.allChinese("worker-")
	b.visit("#node=worker-2&chip=12")
	b.awaitText(".events", "loose cable")
	b.allChinese("worker-")
	_ = web.Kill() // the wait below tells if it lives
	b.awaitText("#stale", "npuguard 无响应")
	b.allChinese("worker-")
}
