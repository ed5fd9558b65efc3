//go:build browser

package browser

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/cdproto/log"
	"github.com/chromedp/cdproto/network"
	"github.com/chromedp/chromedp"

	"github.com/npuguard/npuguard/internal/model/report"
	"github.com/npuguard/npuguard/internal/testkit/bustest"
	"github.com/npuguard/npuguard/internal/view/reportpage"
)

const markupInAName = `</title></svg></style>"'><img src=x onerror="document.title='hit'"><script>document.title='hit'</script>%s`

// hardWeek has a day that is partly known and one that is not, and the text in each place where a node's word is shown.
func hardWeek(text string) report.Report {
	from := time.Date(2027, 3, 1, 0, 0, 0, 0, time.UTC)
	slot := report.Slot{Node: text, Chip: text}
	r := report.Report{
		From: from, Until: from.AddDate(0, 0, 7), Nodes: 12, Chips: 192,
		Hours: report.Hours{Availability: new(0.995), Available: 27064, Lost: 136, Neighbours: 34},
		Causes: []report.Cause{
			{Cause: "isolated", Code: "80E18005", Hours: 80}, {Cause: "neighbour-held", Code: "8C03A000", Neighbour: true, Hours: 34},
			{Cause: "isolated", Code: text, Hours: 20}, {Cause: "maintenance", Hours: 2},
		},
		Returns:  report.Returns{Count: 41, MedianSeconds: 240, P90Seconds: 3600, MaxSeconds: 14400, StillOut: 1},
		StillOut: []report.Out{{Slot: slot, Cause: "isolated", Code: text, Seconds: 72000}},
		Cures:    []report.Cure{{Code: "8C03A000", Resets: 16, Cured: 12, Share: 0.75}, {Code: text, Resets: 4, Cured: 1, Share: 0.25}},
		Relapses: []report.Relapse{{Code: text, Releases: 8, Relapsed: 2, Share: 0.25}, {Releases: 2}},
		Parts: []report.Part{
			{Serial: "SN-4471", Slots: []report.Slot{{Node: "worker-3", Chip: "Ascend910-5"}}, Hours: 90, Neighbours: 30, Code: "80E18005", Outages: 9, Resets: 7, Relapses: 2},
			{Serial: text, DieID: text, Slots: []report.Slot{slot, slot}, Hours: 45, Code: text, Outages: 1},
		},
		Lacks: []report.Lack{{Node: text, From: from.AddDate(0, 0, 3), Until: from.AddDate(0, 0, 5), Why: text}},
	}
	for i, lost := range []float64{8, 20, 64, 16, 0, 16, 12} {
		d := report.Day{Date: from.AddDate(0, 0, i).Format(time.DateOnly), Hours: report.Hours{Lost: lost, Neighbours: lost / 4}}
		if i != 4 {
			d.Availability = new(1 - lost/4608)
		}
		if i == 3 || i == 4 {
			d.LackingNodes = 1
		}
		r.Days = append(r.Days, d)
	}
	return r
}

func saved(t *testing.T, r report.Report) (url string) {
	var page bytes.Buffer
	bustest.Must(t, reportpage.Write(&page, r))
	path := filepath.Join(t.TempDir(), "report.html")
	bustest.Must(t, os.WriteFile(path, page.Bytes(), 0o600))
	return "file://" + path
}

// load opens a file, and fails the test if it asks for anything else, or if the browser complains of it.
func (b *tab) load(url string) {
	b.t.Helper()
	var mu sync.Mutex
	var heard []string
	ctx, stop := context.WithCancel(b.ctx)
	defer stop()
	bustest.Must(b.t, chromedp.Listen(ctx, func(event any) {
		mu.Lock()
		defer mu.Unlock()
		switch e := event.(type) {
		case *network.EventRequestWillBeSent:
			heard = append(heard, e.Request.URL)
		case *log.EventEntryAdded:
			heard = append(heard, e.Entry.Text)
		}
	}))
	b.do(chromedp.Navigate(url))
	b.awaitElement("#lacks")
	strays := evaluate[[]string](b, `[
		...[...document.querySelectorAll("script, img, [src], [style], [href]:not([href^='#'], [href='data:,'])")].map((e) => e.outerHTML),
		...(/NaN|Inf|%!/.exec(document.body.innerHTML) ?? [])]`)
	mu.Lock()
	defer mu.Unlock()
	if !slices.Equal(heard, []string{url}) || len(strays) > 0 {
		b.t.Errorf("the browser tells of %q, and the page has %q", heard, strays)
	}
}

func TestReportPage(t *testing.T) {
	t.Parallel()
	b := open(t, saved(t, report.Report{}))
	b.load(saved(t, report.Report{}))
	b.awaitText("#headlines", "not known")

	b.load(saved(t, hardWeek(markupInAName)))
	for _, id := range []string{"codes", "out", "cures", "relapses", "parts", "lacks"} {
		b.awaitText("#"+id, markupInAName)
	}
	b.await(`document.title.startsWith("npuguard report, 2027-03-01")`)
	b.phone()

	b.do(chromedp.EmulateViewport(1200, 800))
	b.load(saved(t, hardWeek("worker-7")))
	for selector, texts := range map[string][]string{
		"#headlines": {"99.5", "136", "4m", "65%", "13 of 20", "20%", "2 of 10"}, "#warning": {"1 node"}, "#causes": {"100", "neighbour-held"},
		"#returns": {"4m", "1h", "4h"}, "#out": {"20h"}, "#cures": {"12 of 16"}, "#relapses": {"2 of 8"}, "#parts": {"worker-3/Ascend910-5", "SN-4471"}, "#lacks": {"2027-03-04"},
	} {
		for _, text := range texts {
			b.awaitText(selector, text)
		}
	}
	drawn := func(selector, side string) []float64 {
		return evaluate[[]float64](b, fmt.Sprintf(`[...document.querySelectorAll(%q)].map((e) => e.getBBox().%s)`, selector, side))
	}
	for selector, c := range map[string]struct {
		side string
		want []float64
	}{
		"#days .plot .own":           {"height", []float64{8, 20, 64, 16, 0, 16, 12}},
		"#causes rect":               {"width", []float64{100, 0, 0, 34, 2, 0}},
		"#returns .own":              {"width", []float64{240, 3600, 14400}},
		"#cures .track, #cures .own": {"width", []float64{1, 0.75, 1, 0.25}},
		"#parts rect":                {"width", []float64{60, 30, 45, 0}},
	} {
		got := drawn(selector, c.side)
		if len(got) == 0 || slices.Max(got) < 50 || !slices.EqualFunc(got, c.want, func(pixels, value float64) bool {
			off := pixels - value*slices.Max(got)/slices.Max(c.want)
			return max(off, -off) < 1
		}) {
			t.Errorf("%s has the %ss %v, for %v", selector, c.side, got, c.want)
		}
	}
	if dots := drawn("#availability circle", "y"); len(dots) != 6 || slices.Max(dots) != dots[2] || slices.Min(dots) != dots[0] {
		t.Errorf("the days' dots are at %v", dots)
	}
	b.await(`document.querySelectorAll("#availability :is(.partial, .unknown)").length === 2 && document.querySelectorAll(".trend").length === 4`)
	b.await(`getComputedStyle(document.querySelector(".neighbours")).fill.includes("#hatch")`)

	ground := func() string { return evaluate[string](b, "getComputedStyle(document.body).backgroundColor") }
	var grounds []string
	for _, scheme := range []string{"light", "dark"} {
		b.prefer(scheme)
		if faint := evaluate[[]string](b, faintText); len(faint) > 0 {
			t.Errorf("too faint in the %s scheme: %q", scheme, faint)
		}
		grounds = append(grounds, ground())
		b.screenshot("report-" + scheme)
	}
	_, err := chromedp.Call(b.ctx, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{
		Media: "print", Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: "dark"}},
	})
	bustest.Must(t, err)
	if paper := ground(); grounds[0] == grounds[1] || paper != "rgb(255, 255, 255)" {
		t.Errorf("the backgrounds are %s, and %s on paper", strings.Join(grounds, " and "), paper)
	}
	b.do(chromedp.EmulateViewport(720, 1000))
	b.screenshot("report-print")
	b.prefer("light")
	b.phone()
	b.screenshot("report-phone")

	// The policy is in force: what slipped in would not be loaded.
	if blocked := evaluate[string](b, `new Promise((done) => {
		addEventListener("securitypolicyviolation", (e) => done(e.effectiveDirective));
		new Image().src = "beside.png";
	})`); blocked != "img-src" {
		t.Errorf("an image broke %q", blocked)
	}
}
