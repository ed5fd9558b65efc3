//go:build browser

package browser

import (
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/npuguard/npuguard/internal/config/configfile"
	"github.com/npuguard/npuguard/internal/driver/simulator"
	"github.com/npuguard/npuguard/internal/model/role"
	"github.com/npuguard/npuguard/internal/testkit/bustest"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
	"github.com/npuguard/npuguard/test/rig"
)

func TestAResetWhoseEndWasLostIsNotUnderWay(t *testing.T) {
	t.Parallel()
	n, url := busAlone(t, 1)
	info := &pb.Reset{Id: "lost", Group: []*pb.Chip{{}}, StartedMs: n.Clock.Now().Wall.Add(-3 * time.Hour).UnixMilli()}
	n.Publish(role.Resetter, &pb.Fact{Body: &pb.Fact_ResetStarted{ResetStarted: &pb.ResetStarted{Info: info}}})
	b := open(t, url)
	b.awaitElement(".reset summary")
	if said := evaluate[string](b, `document.querySelector(".reset summary").innerText`); !strings.Contains(said, "end not known") || strings.Count(said, "3h") != 1 {
		t.Errorf("the page says %q", said)
	}
	b.await(`document.querySelector(".lane [data-kind=reset]").style.width === "0%"`)

	n.Publish(role.Resetter, &pb.Fact{Body: &pb.Fact_CheckStarted{CheckStarted: &pb.CheckStarted{Occasion: &pb.Occasion{Id: "lost too"}}}})
	b.awaitText(".check summary", "end not known")
	whatIsInTheWayIsTold(b, n)
}

// whatIsInTheWayIsTold gives the node saved states that would otherwise take an API server, and hours.
func whatIsInTheWayIsTold(b *tab, n *bustest.Node) {
	const markup = "<b id=made>"
	since := n.Clock.Now().Wall.Add(-time.Hour).UnixMilli()
	n.Save(role.Resetter, &pb.Snapshot{Body: &pb.Snapshot_Resetter{Resetter: &pb.ResetterState{
		Drains:    []*pb.Drain{{Group: []uint32{0}, SinceMs: since, Obstacles: []*pb.EvictionObstacle{{Pod: "team/train-0", Detail: markup + " forbids it"}}}},
		Deferrals: []*pb.Deferral{{Group: []uint32{0}, Plugin: "saver", SinceMs: since}},
	}}})
	n.Save(role.Hookrunner, &pb.Snapshot{Body: &pb.Snapshot_Hookrunner{Hookrunner: &pb.HookrunnerState{
		Notices: []*pb.QueuedNotice{{Todo: []*pb.QueuedNotice_Delivery{{Plugin: "pager", Missed: true}}}},
	}}})
	b.awaitText(".notice", "In the way: team/train-0: "+markup+" forbids it.")
	b.awaitText(".notice", "The plugin saver has put off the reset of chip 0, first 1h")
	b.awaitText(".notice", "Notices do not reach the plugin pager. Waiting for it: 1.")
	b.await(`!document.querySelector("#made")`)
}

func TestPageSaysNoMoreThanIsKnown(t *testing.T) {
	t.Parallel()
	n := bench.NewNode(t, rig.Options{SimDriver: true, Args: []string{"--blind-limit=0"}})
	n.WriteConfig(configfile.RulesName, `{"FaultFrequency": [
		{"EventId": ["80E18005"], "TimeWindow": 86400, "Times": 1, "FaultHandling": "ManuallySeparateNPU", "ReleaseTimeWindow": 3600,
		"ProbationWindow": 86400, "MaxReleases": 3}]}`)
	n.Start()
	n.Flap(5, flaky)
	b := open(t, n.URL())
	awaitLive := func(healthy string) {
		t.Helper()
		b.await(`document.querySelector("#link").textContent === "live" && !document.querySelector("#stale").textContent && !document.title.includes("Not")`)
		b.awaitText("#chips .badges", healthy+" healthy")
	}
	// While the page hears the node, it does know how each service answers.
	var services []string
	for _, r := range role.Services() {
		services = append(services, string(r)+" ready")
	}
	awaitStale := func(name, banner, chips string, known ...string) {
		t.Helper()
		b.awaitText("[role=alert]", "Not live: "+banner)
		b.awaitText("#chips .badges", chips)
		b.await(`document.title.startsWith("Not live")`)
		b.noGoodNews(known...)
		b.screenshot("stale-" + name)
	}
	freeze := func(pid int) (thaw func()) {
		bustest.Must(t, syscall.Kill(pid, syscall.SIGSTOP))
		t.Cleanup(func() { _ = syscall.Kill(pid, syscall.SIGCONT) }) // it may have gone by then
		return func() { bustest.Must(t, syscall.Kill(pid, syscall.SIGCONT)) }
	}
	awaitLive("7")
	b.awaitText(`.tile[data-chip="5"]`, "returns in")
	b.awaitText("#details [data-key=Returns]", "if it stays quiet")

	thaw := freeze(n.PID(role.Bus))
	awaitStale("bus", "the node's bus does not answer. This is the node as of", "7 unknown")
	thaw()
	awaitLive("7")

	thaw = freeze(n.Processes()[0])
	awaitStale("npuguard", "npuguard does not answer. This is the node as of", "7 unknown")
	b.awaitText("#details [data-key=Cause]", "When last heard: 80E18005")
	b.await(`/^heard (?![0-5]s)\d.* ago$/.test(document.querySelector("#age").textContent)`)
	thaw()
	awaitLive("7")

	thaw = freeze(n.PID(role.Detector))
	bustest.Must(t, n.Clock.Advance(time.Hour+time.Minute)) // past the time of the release
	awaitStale("detector", "the detector is frozen", "7 unknown", services...)
	b.awaitText("#services", "detector frozen")
	b.awaitText("#details [data-key=Returns]", "not known while the detector is frozen")
	thaw()
	awaitLive("8")
	b.awaitElement(`.lane[data-key$="-5"] [data-kind=release]`)
	b.awaitText(`.tile[data-chip="5"]`, "on probation")
	b.visit("#chip=5")
	b.awaitText("#details [data-key=Probation]", "one more fault 80E18005 escalates it again")
	b.awaitText("#details [data-key=Probation]", "2 automatic releases left")

	bustest.Must(t, n.Chips.Break(simulator.Trouble{Effect: simulator.Hang}))
	bustest.Must(t, n.Clock.SetRate(10))
	awaitStale("driver", "no chip can be read", "8 unreadable", services...)
	n.Chips.Mend()
	awaitLive("8")
	b.awaitText(".events", "can be read again")
	bustest.Must(t, n.Clock.SetRate(1))

	n.Stop()
	awaitStale("stopped", "npuguard does not answer", "8 unknown")
}
