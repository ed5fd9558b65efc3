//go:build browser

package browser

import (
	"fmt"
	"os"
	"regexp"
	"syscall"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
	"golang.org/x/sync/errgroup"

	"github.com/npuguard/npuguard/internal/model/role"
	"github.com/npuguard/npuguard/internal/testkit/bustest"
	"github.com/npuguard/npuguard/internal/testkit/hubtest"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

const (
	allMembers = "worker-4,worker-5,worker-2,worker-3,worker-1"
	worker2    = `.member[data-key="worker-2"] `
)

// One hub and one browser serve all the steps, each of which leaves the page at the fleet's list.
func TestFleetPage(t *testing.T) {
	t.Parallel()
	h := hubtest.Start(t, hubtest.Options{Binary: bench.Binary})
	url, web := serveFleet(t, h)
	b := open(t, url)
	b.awaitText("#members", "The hub has heard of no node")
	b.screenshot("fleet-none")

	began := time.Now().Add(-5 * time.Minute) // so the chips return "in 3h" and some minutes for most of an hour
	for name, m := range map[string]member{
		"worker-1": {switches: &pb.SwitchHealth{}, canary: true},
		"worker-2": {isolated: []uint32{5, 12, 14}, checking: []uint32{3}, switches: deadPort(began)},
		"worker-3": {isolated: []uint32{0}, faulty: []uint32{1}, maintained: []uint32{8}, heldBack: []uint32{9}, pause: &pb.ResetPause{Who: "ana", Why: "new cables"}},
		"worker-4": {isolated: []uint32{7}, silent: true, switches: &pb.SwitchHealth{}},
		"worker-5": {behind: true},
	} {
		m.began = began
		m.stay(t, h.SimNode(name))
	}
	b.awaitMembers(allMembers)
	fleetTellsWhatIsKnown(b)
	fleetLeadsToTheSwitches(b)
	fleetLeadsToAChipByMouse(b)
	fleetLeadsToAChipByKeyboard(b)
	fleetIsFiltered(b)
	fleetShowsBothPauses(b, h)

	stale := func(why string) {
		t.Helper()
		b.awaitText("#stale", why+". This is the fleet as of")
		b.noGoodNews()
		b.awaitText("#chips-total", "unknown")
		b.awaitText(worker2, "Chip 12 isolated")
		b.await(`!/returns in|current/.test(document.body.innerText)`)
	}
	h.Signal(0, syscall.SIGSTOP)
	stale("the hub does not answer")
	b.screenshot("fleet-stale")
	h.Signal(0, syscall.SIGCONT)
	b.awaitText("#link", "live")
	h.Kill(0)
	stale("the hub does not answer")
	b.visit("#q=isolated")
	b.awaitText("#found", "Cannot filter while no answer comes")
	b.goBack()
	h.Restart(0)
	b.awaitText("#link", "live")
	bustest.Must(t, web.Signal(syscall.SIGSTOP))
	stale("npuguard does not answer")
	bustest.Must(t, web.Signal(syscall.SIGCONT))
	b.awaitText("#link", "live")

	fleetLeadsToAChipOnAPhone(b)
	fleetOfAThousandIsBounded(b, h)
	memory, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", web.Pid))
	bustest.Must(t, err)
	t.Logf("hub web with 1,000 nodes: %s", regexp.MustCompile(`VmHWM.*`).Find(memory))
	b.visit("#node=worker-1")
	b.awaitText("#chips", "16 healthy")
	bustest.Must(t, web.Kill())
	b.awaitText("#stale", "npuguard does not answer. This is the node as of")
	b.noGoodNews()
}

func (b *tab) awaitMembers(names string) {
	b.t.Helper()
	b.await(fmt.Sprintf(`document.querySelector("#members") && [...document.querySelectorAll(".member")].map(e => e.dataset.key).join() === %q`, names))
}

func (b *tab) visit(address string) {
	b.t.Helper()
	evaluate[string](b, fmt.Sprintf("location.hash = %q", address))
}

func (b *tab) goBack() {
	b.t.Helper()
	evaluate[bool](b, "(history.back(), true)")
}

func (b *tab) awaitChip12() {
	b.t.Helper()
	b.awaitText("h1", "worker-2")
	b.awaitText("#details h3", "Ascend910-12")
	b.awaitText("#details dl", "80E18005")
	b.awaitText("#details dl", "in 3h")
	b.awaitText("#details .events", "80E18005")
	b.awaitText("#details .events", "loose cable")
}

func fleetTellsWhatIsKnown(b *tab) {
	b.awaitText("#nodes-total", "1 silent")
	b.awaitText("#chips-total", "32 unknown")
	b.awaitText(".notice", "80E18005 isolated 4 chips on 2 nodes")
	b.awaitText(".notice", "Isolations are held back: 1 chip.")
	b.awaitText("#chips-total", "1 maintenance")
	b.awaitText("#chips-total", "1 checking")
	b.awaitText(worker2+`.line[data-state=checking]`, "Chip 3 checking: it must pass a check, as it is another part")
	b.awaitElement(worker2 + `.line[title="80E18005: <b>a word</b>"]`)
	b.awaitText("#age", "ago")
	for _, text := range []string{"Chip 12 isolated: 80E18005", "since ", "returns in 3h", "next: release by npuguard in 3h"} {
		b.awaitText(worker2+`.line[data-chip="12"]`, text)
	}
	b.awaitText(`.member[data-key="worker-3"] .line`, stuck.String())
	for _, name := range []string{"worker-4", "worker-5"} {
		row := fmt.Sprintf(`.member[data-key=%q]`, name)
		b.awaitText(row, "Stale: last heard")
		b.await(fmt.Sprintf(`!/\bhealthy|returns in/.test(document.querySelector(%q).outerHTML)`, row))
		b.visit("#node=" + name)
		b.awaitText("#stale", "the hub finds the node")
		b.noGoodNews()
		b.goBack()
	}
	b.awaitMembers(allMembers)
	for _, scheme := range []string{"dark", "light"} {
		b.prefer(scheme)
		if faint := evaluate[[]string](b, faintText); len(faint) > 0 {
			b.t.Errorf("too faint in the %s scheme: %q", scheme, faint)
		}
	}
	b.screenshot("fleet")
}

func fleetLeadsToAChipByMouse(b *tab) {
	b.do(chromedp.Click(worker2 + ".concerns")) // any part of a row
	b.awaitText("h1", "worker-2")
	b.do(chromedp.Click(`.tile[data-chip="12"]`))
	b.awaitChip12()
	b.do(chromedp.Reload())
	b.awaitChip12()
	b.screenshot("fleet-chip")
	b.goBack()
	b.await(`location.hash === "#node=worker-2"`)
	b.goBack()
	for _, link := range []string{".dots a", ".line"} {
		b.awaitMembers(allMembers)
		b.do(chromedp.Click(worker2 + link + `[data-chip="12"]`))
		b.awaitChip12()
		b.do(chromedp.Click("#back"))
	}
	b.visit("#node=<b>.>")
	b.awaitText("#stale", `"<b>.>" is not a name`)
	b.do(chromedp.Click("#back"))
	b.awaitMembers(allMembers)
}

func fleetLeadsToAChipByKeyboard(b *tab) {
	b.tabTo(worker2 + ".dots a")
	b.do(chromedp.KeyEvent(kb.ArrowDown + kb.ArrowRight + kb.ArrowRight + kb.ArrowRight + kb.ArrowRight + kb.Enter))
	b.awaitChip12()
	b.await(`document.activeElement !== document.body`)
	b.tabTo("#back")
	b.do(chromedp.KeyEvent(kb.Enter))
	b.awaitMembers(allMembers)
}

func fleetIsFiltered(b *tab) {
	b.tabTo("#filter")
	b.do(chromedp.KeyEvent("chip 12"))
	b.awaitText("#found", "1 node matches “chip 12”")
	b.awaitMembers("worker-2")
	b.await(`document.querySelectorAll(".line").length === 1 && location.hash === "#q=chip+12"`)
	b.do(chromedp.Click(".line"))
	b.awaitChip12()
	b.do(chromedp.Click("#back"))
	b.awaitMembers("worker-2")
	b.await(`document.querySelector("#filter").value === "chip 12"`)
	for range 3 { // the link back, the chip, and all the keys of the search
		from := evaluate[string](b, "location.hash")
		b.goBack()
		b.await(fmt.Sprintf("location.hash !== %q", from))
	}
	b.awaitMembers(allMembers)
	b.await(`document.querySelector("#filter").value === ""`)
	for address, want := range map[string]string{
		"#q=Ascend910-12": "worker-2", "#q=0x80e18005": "worker-4,worker-2,worker-3", "#q=80E18005+silent": "worker-4", "#q=worker-1": "worker-1", "#q=nothing": "",
		"#q=maintenance+wait": "worker-3", "#q=checking": "worker-2", "#q=sn3": "worker-2",
	} {
		b.visit(address)
		b.awaitMembers(want)
	}
	b.visit("#q=chip+x")
	b.awaitText("#found", `"chip" needs numbers`)
	b.do(chromedp.Click(`#chips-total a[data-key="unhealthy"]`))
	b.awaitMembers("worker-3")
	b.await(`document.querySelector("#filter").value === "unhealthy"`)
	b.awaitText("#policies a:first-of-type", "on 4 nodes")
	b.do(chromedp.Click("#policies a:last-of-type"))
	b.awaitMembers("worker-1")
	b.awaitText(".member .policy", "policy "+evaluate[string](b, `document.querySelector("#filter").value`))
	b.visit("")
	b.awaitMembers(allMembers)
	b.await(`document.querySelectorAll(".member .policy").length === 1`)
}

func fleetShowsBothPauses(b *tab, h *hubtest.Hub) {
	operator := h.Client(role.Operator)
	_, err := operator.Pause(b.t.Context(), "<img src=x>", "firmware", time.Hour)
	bustest.Must(b.t, err)
	for _, text := range []string{"across the fleet by <img src=x>: firmware", "runs out in", "npuguard resume --all"} {
		b.awaitText("#notices", text)
	}
	for _, text := range []string{"by ana: new cables", "no time limit", "npuguard resume --node worker-3"} {
		b.awaitText(`.member[data-key="worker-3"] .notice`, text)
	}
	b.awaitText(`.member[data-key="worker-1"]`, "pause is not in force")
	_, err = operator.Resume(b.t.Context(), "ana", "")
	bustest.Must(b.t, err)
	b.awaitMembers(allMembers)
}

func fleetLeadsToAChipOnAPhone(b *tab) {
	b.phone()
	b.await("document.documentElement.scrollWidth <= innerWidth")
	b.smallTargets()
	b.screenshot("fleet-phone")
	b.do(chromedp.Click(worker2 + `.dots a[data-chip="12"]`))
	b.awaitChip12()
	b.await(`(({top}) => top >= 0 && top < innerHeight / 2)(document.querySelector("#details").getBoundingClientRect())`)
	b.smallTargets()
	b.goBack()
	b.awaitMembers(allMembers)
}

func fleetOfAThousandIsBounded(b *tab, h *hubtest.Hub) {
	var joining errgroup.Group
	joining.SetLimit(16)
	for i := range 995 {
		m := member{began: time.Now()}
		if i%4 == 0 {
			m.faulty = []uint32{0, 1, 2, 3, 4, 5}
		}
		n := h.SimNode(fmt.Sprintf("rack-%03d", i))
		joining.Go(func() error {
			defer n.Conn.Close()
			return m.join(b.t.Context(), n)
		})
	}
	bustest.Must(b.t, joining.Wait())
	b.awaitText("#pages", "Nodes 1–50 of 1000")
	b.awaitText("#attention", "Needing attention: 253")
	b.awaitText(".member", "and 2 more chips")
	elements := evaluate[int](b, `document.querySelectorAll("*").length`)
	size := evaluate[int](b, `fetch("data/fleet").then(r => r.text()).then(text => text.length)`)
	if elements > 2500 || size > 150<<10 {
		b.t.Errorf("the page has %d elements, from %d bytes", elements, size)
	}
	b.smallTargets()
	b.do(chromedp.Click(`#pages a[data-key="Next"]`))
	b.awaitText("#pages", "Nodes 51–100 of 1000")
	b.visit("#q=rack-993")
	b.awaitMembers("rack-993")
}
