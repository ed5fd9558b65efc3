//go:build browser

package browser

import (
	"slices"
	"testing"
	"time"

	"github.com/chromedp/chromedp"

	"github.com/npuguard/npuguard/internal/config/configfile"
	"github.com/npuguard/npuguard/internal/driver/simulator"
	"github.com/npuguard/npuguard/internal/model/npu"
	"github.com/npuguard/npuguard/internal/testkit/bustest"
	"github.com/npuguard/npuguard/test/rig"
)

// faintText lists the texts whose contrast with their background is under the 4.5 that WCAG asks for.
const faintText = `(() => {
	const pen = new OffscreenCanvas(1, 1).getContext("2d", {willReadFrequently: true});
	const rgba = (colour) => { pen.clearRect(0, 0, 1, 1); pen.fillStyle = colour; pen.fillRect(0, 0, 1, 1); return [...pen.getImageData(0, 0, 1, 1).data]; };
	const linear = (v) => v <= 10 ? v / 255 / 12.92 : ((v / 255 + 0.055) / 1.055) ** 2.4;
	const light = ([r, g, b]) => 0.2126 * linear(r) + 0.7152 * linear(g) + 0.0722 * linear(b) + 0.05;
	const ground = (e) => { const c = rgba(getComputedStyle(e).backgroundColor); return c[3] ? c : ground(e.parentElement); };
	return [...document.querySelectorAll("header *, main *")].filter((e) => {
		const ratio = light(rgba(getComputedStyle(e).color)) / light(ground(e));
		return e.firstChild instanceof Text && Math.max(ratio, 1 / ratio) < 4.5;
	}).map((e) => e.textContent);
})()`

// busyMorning gives a node an hour with a little of everything. docs/images/page.png shows it.
func busyMorning(t *testing.T) *rig.Node {
	n := bench.NewNode(t, rig.Options{SimDriver: true, Resets: true, Chips: simulator.Config{Hardware: simulator.Ascend910, BootTime: 2 * time.Second}})
	n.WriteConfig(configfile.RulesName, `{"FaultFrequency": [
		{"EventId": ["80E18005"], "TimeWindow": 86400, "Times": 3, "FaultHandling": "ManuallySeparateNPU", "ReleaseTimeWindow": 14400}]}`)
	n.WriteHook("drain", "sleep 0.6; echo drained")
	n.WriteHook("burn", `sleep 0.4; [ "$NPUGUARD_CHIP_ID" != 3 ]`)
	n.WriteConfig(configfile.PluginsName, `[{"pluginName": "drain", "state": "ON", "hooks": ["PreReset"], "timeoutSeconds": 120},
		{"pluginName": "burn", "state": "ON", "hooks": ["Check"]}, {"pluginName": "resetRecord", "state": "ON"}]`)
	n.Start()
	later := func(minutes time.Duration) { bustest.Must(t, n.Clock.Advance(minutes*time.Minute)) }
	events := func() (count int) {
		for _, f := range n.Facts("fault.>") {
			count += len(f.GetFaults().GetEvents())
		}
		return count
	}
	notice := func(chip npu.ChipID, code npu.Code) error { return n.Chips.Burst(chip, code, 1) }
	fault := func(act func(npu.ChipID, npu.Code) error, chip npu.ChipID, code npu.Code) {
		before := events()
		bustest.Must(t, act(chip, code))
		bustest.Eventually(t, "the fault's event", func() bool { return events() > before })
	}

	order(n, isolate(2, "on-call", "loose cable"))
	n.AwaitFacts("upgrade.escalated", 1)
	later(3)
	bustest.Must(t, n.Chips.SetProcesses(5, 4242))
	for i, minutes := range []time.Duration{8, 6, 5} {
		fault(n.Chips.Raise, 5, flaky)
		later(2)
		fault(n.Chips.Clear, 5, flaky)
		if i == 1 {
			order(n, release(2, "on-call", "cable reseated"))
			n.AwaitFacts("upgrade.released", 1)
			fault(notice, 7, flaky)
		}
		later(minutes)
	}
	bustest.Must(t, n.Chips.SetProcesses(0, 4243))
	fault(n.Chips.Raise, 1, stuck)
	later(9)
	bustest.Must(t, n.Chips.SetProcesses(0))
	n.AwaitFacts("reset.hook", 3)
	n.AwaitFacts("reset.finished", 1)
	bustest.Eventually(t, "chip 1's pass", func() bool { return n.Verdict(1).GetLastCheck() != nil })
	bustest.Must(t, n.Chips.Wear(0, 17))
	later(6)
	fault(n.Chips.Raise, 6, 0x81078605)
	later(7)
	fault(notice, 7, flaky)
	bustest.Must(t, n.Chips.Swap(3))
	bustest.Eventually(t, "the new card's first try", func() bool { return n.Verdict(3).GetCheck().GetFailures() == 1 })
	later(4)
	return n
}

func TestPageIsLegibleInEitherSchemeAndOnAPhone(t *testing.T) {
	t.Parallel()
	n := busyMorning(t)
	b := open(t, n.URL())
	b.awaitText(".reset", "AfterReset")
	b.awaitText(`.tile[data-chip="7"]`, "2 of 3")
	b.awaitText(".events", "recovered after 2m")
	b.awaitText(`.tile[data-chip="0"]`, "17 pages retired")
	b.awaitText(`.tile[data-chip="3"][data-state=checking]`, "try 2 of 3")
	b.awaitText(`.tile[data-chip="5"]`, "check in 3h")
	b.awaitText("#chips .badges", "1 checking")
	b.awaitElement(`.lane[data-key$="-1"] .track[aria-label*="check passed: 1"]`)
	b.awaitElement(`.lane[data-key$="-3"] .track[aria-label*="check not passed: 1, part changed: 1"]`)
	b.awaitText("#details [data-key=Part]", "serial "+n.Verdict(5).GetChip().GetPart().GetSerial())
	b.awaitText("#details [data-key=Wear]", "retired pages: 0")
	var grounds []string
	for _, scheme := range []string{"light", "dark"} {
		b.prefer(scheme)
		if faint := evaluate[[]string](b, faintText); len(faint) > 0 {
			t.Errorf("too faint in the %s scheme: %q", scheme, faint)
		}
		grounds = append(grounds, evaluate[string](b, "getComputedStyle(document.body).backgroundColor"))
		b.screenshot(scheme)
	}
	if len(slices.Compact(grounds)) != 2 {
		t.Errorf("both schemes have the background %s", grounds[0])
	}
	b.awaitText("#details [data-key=Budget]", "Each reset of its group counts for")

	b.prefer("light")
	b.phone()
	b.smallTargets()
	b.screenshot("phone")
	const inView = `(({top, bottom}) => top >= 0 && bottom <= innerHeight)(document.querySelector("#details dl").getBoundingClientRect())`
	b.do(chromedp.Click(`.tile[data-chip="6"]`))
	b.awaitText("#details h3", "Ascend910-6")
	b.await(inView)
	b.await(`(scrollTo(0, 0), true)`)
	b.do(chromedp.Reload())
	b.awaitText("#details h3", "Ascend910-6")
	b.await(inView)
}
