package configmap

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"google.golang.org/protobuf/proto"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/npuguard/npuguard/internal/model/deviceinfo"
	"github.com/npuguard/npuguard/internal/model/npu"
	"github.com/npuguard/npuguard/internal/model/role"
	"github.com/npuguard/npuguard/internal/model/stamp"
	"github.com/npuguard/npuguard/internal/testkit/deviceinfotest"
	"github.com/npuguard/npuguard/internal/testkit/kubetest"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

func testQuiet(c *cluster) {
	c.start()
	heartbeats := func() {
		c.awaitRecorded()
		c.await("the Events and the Node to be written", func() bool {
			return len(c.state().GetEvents()) == 0 && c.node().Labels["accelerator"] != ""
		})
		for _, resource := range []string{"nodes", "configmaps"} {
			c.await("one list and one watch of "+resource, func() bool { reads, _ := c.requests(resource); return len(reads) == 2 })
		}
		for range 2 {
			before, last := len(c.user.Requests(c.t)), c.view().DeviceInfo.UpdateTime
			due := stamp.From(c.state().GetWritten()).Add(5 * time.Minute)
			c.advance(c.Clock.Now().Until(due) - time.Second)
			// An input that changes nothing, to give an early write its chance.
			c.Save(role.Hookrunner, hookrunnerState())
			c.AwaitReady(role.Cmwriter)
			c.advance(time.Second)
			c.await("the heartbeat", func() bool { return c.view().DeviceInfo.UpdateTime > last })
			c.awaitRecorded()
			equal(c.t, "the heartbeat's time", c.view().DeviceInfo.UpdateTime, due.Wall.Unix())
			if got := c.user.Requests(c.t)[before:]; len(got) != 1 || got[0].Verb != "update" {
				c.t.Errorf("five quiet minutes cost %v, want one update", got)
			}
		}
	}
	heartbeats()
	c.isolateByRule(1, 5)
	c.pass("the faults to have been shown", func() bool { return c.state().GetShownEpisode() == 6 })
	c.awaitIsolated(1, 5)
	heartbeats()
}

func testStorm(c *cluster) {
	c.start()
	before, start := c.view().DeviceInfo.UpdateTime, c.Clock.Now()
	c.report(7, severe, on)
	c.await("a change after a quiet spell to be written with no wait", func() bool { return c.view().DeviceInfo.UpdateTime > before })
	c.awaitRecorded()
	_, earlier := c.requests("configmaps")

	c.must(c.Clock.SetRate(1))
	var writes []time.Time
	for i := uint32(0); len(writes) < len(earlier)+3; i++ {
		c.advanceEpisode(i % 7)
		if i%10 == 0 {
			_, writes = c.requests("configmaps")
		}
	}
	reads, writes := c.requests("configmaps")
	equal(c.t, "reads, which are one list and one watch", len(reads), 2)
	for i := len(earlier); i < len(writes); i++ {
		if gap := writes[i].Sub(writes[i-1]); gap < time.Second {
			c.t.Errorf("the server received two writes %v apart", gap)
		}
	}
	c.t.Logf("%d fault messages in %v made %d writes", len(c.Facts("fault.>")), c.Clock.Now().Sub(start), len(writes)-len(earlier))
}

// advanceEpisode changes what the ConfigMap should say, and nobody's health.
func (c *cluster) advanceEpisode(chip uint32) {
	c.report(chip, harmless, off, on)
	time.Sleep(5 * time.Millisecond) // the pace of the storm
}

func testUpdateTime(c *cluster) {
	c.start()
	last := c.view().DeviceInfo.UpdateTime
	grows := func(chip uint32) {
		c.report(chip, severe, on)
		v := c.awaitView("the fault", func(v deviceinfotest.View) bool { return slices.Contains(v.Unhealthy, name(chip)) })
		if v.DeviceInfo.UpdateTime <= last {
			c.t.Errorf("with chip %d UpdateTime went from %d to %d", chip, last, v.DeviceInfo.UpdateTime)
		}
		last = v.DeviceInfo.UpdateTime
	}
	c.must(c.Clock.StepWall(-time.Hour))
	grows(0)

	c.stopWriter()
	c.must(c.configMaps().Delete(c.t.Context(), deviceinfo.Name(c.Name), metav1.DeleteOptions{}))
	c.startWriter()
	grows(1)

	c.stopWriter()
	c.boot(c.t, c.Name, a2())
	c.must(c.Clock.StepWall(-time.Hour))
	c.start()
	grows(2)
}

func testForeignEntries(c *cluster) {
	c.start()
	c.change(func(object *corev1.ConfigMap) {
		object.Data["notes"], object.Annotations["team"] = "rack 7", "storage"
		object.Labels = map[string]string{"tier": "gold"}
		object.BinaryData = map[string][]byte{"blob": {0xff}}
		object.Data[deviceinfo.KeyDeviceInfo], object.Data[deviceinfo.KeyReasons] = "spoiled", `{"Ascend910-1":[]}`
	})
	c.awaitIsolated()
	object := c.object()
	equal(c.t, "what others added", object.Data["notes"]+object.Annotations["team"]+object.Labels["tier"]+string(object.BinaryData["blob"]), "rack 7storagegold\xff")
	equal(c.t, "our label", object.Labels[deviceinfo.ConsumerLabel], "true")
	equal(c.t, "the reasons", object.Data[deviceinfo.KeyReasons], "{}")
}

func testShortFault(c *cluster) {
	c.start()
	shows := func(chip uint32) func(deviceinfotest.View) bool {
		return func(v deviceinfotest.View) bool {
			return slices.Equal(v.Unhealthy, []string{name(chip)}) && v.Fault(name(chip), deviceinfo.ChipSide).Codes == severe.String()
		}
	}
	c.report(1, severe, notice)
	c.await("the notice", func() bool { return shows(1)(c.view()) })
	c.awaitRecorded()
	shown := c.Clock.Now()
	c.stopWriter()
	c.startWriter()
	c.awaitIsolated()
	c.awaitRecorded()
	if stayed := stamp.From(c.state().GetWritten()).Sub(shown); stayed < 2*time.Second {
		c.t.Errorf("the fault was shown for %v", stayed)
	}

	// One that comes and goes while the cmwriter is down is shown late, and the old one is not shown again.
	c.stopWriter()
	c.report(2, severe, on, off)
	c.await("the upgrader to see it", func() bool { return len(c.health().GetChips()[2].GetEnded()) == 1 })
	c.advance(time.Minute)
	c.startWriter()
	c.await("the missed fault alone", func() bool { return shows(2)(c.view()) })
	c.awaitIsolated()
}

func testDeleted(c *cluster) {
	c.start()
	c.isolateByRule(3)
	c.awaitIsolated(3)
	c.must(c.configMaps().Delete(c.t.Context(), deviceinfo.Name(c.Name), metav1.DeleteOptions{}))
	c.awaitIsolated(3)
	c.wantCommands("")
}

func testOutage(c *cluster) {
	c.start()
	c.isolateByRule(3)
	c.awaitIsolated(3)
	c.link.Set(kubetest.Weather{Down: true})
	c.isolateByRule(4)
	c.awaitSpoiled(4)
	c.advance(30 * time.Second)
	c.awaitSpoiled(4)
	c.pass("readiness to tell of it", func() bool { return len(c.Status(role.Cmwriter).GetWaitingFor()) > 0 })
	c.link.Set(kubetest.Weather{})
	c.awaitIsolated(3, 4)
	c.wantCommands("")
}

// A watch that has gone silent hides an edit. The conflict that follows must lead to a fresh read, never to an overwrite.
func testStuckWatch(c *cluster) {
	c.start()
	c.link.Set(kubetest.Weather{WatchDelay: time.Hour})
	c.edit(list(2))
	c.report(0, harmless, on)
	c.pass("the edit to be read", func() bool { return len(c.isolated()) > 0 })
	c.link.Set(kubetest.Weather{})
	c.awaitIsolated(2)
	c.wantCommands("+2")
}

// awaitSpoiled lets time pass until the link has failed so many more requests.
func (c *cluster) awaitSpoiled(more int) {
	want := c.link.Spoiled() + more
	c.await("failed requests", func() bool {
		c.advance(2 * time.Second)
		return c.link.Spoiled() >= want
	})
}

func testRefusedRead(c *cluster) {
	c.overwrite(map[string]string{deviceinfo.KeyIsolated: list(6)})
	c.link.Set(kubetest.Weather{RefuseReads: true})
	c.startUpgrader()
	c.startWriter()
	c.awaitWaiting("a read of the ConfigMap: ")
	c.awaitSpoiled(6)
	if adoptions := c.Facts("input.adoption"); len(adoptions) > 0 || c.health() != nil {
		c.t.Fatalf("a refused read gave the adoptions %v and the health %v", adoptions, c.health())
	}
	c.link.Set(kubetest.Weather{})
	c.awaitIsolated(6)

	c.link.Set(kubetest.Weather{RefuseReads: true})
	c.isolateByRule(2)
	c.awaitSpoiled(6)
	c.link.Set(kubetest.Weather{})
	c.awaitIsolated(2, 6)
	c.wantCommands("")
}

func testDeadUpgrader(c *cluster) {
	c.start()
	last := c.view().DeviceInfo.UpdateTime
	c.stopUpgrader()
	c.advance(10 * time.Minute)
	c.awaitWaiting("the upgrader does not answer")
	equal(c.t, "the UpdateTime with no upgrader", c.view().DeviceInfo.UpdateTime, last)
	c.startUpgrader()
	c.awaitView("the heartbeat", func(v deviceinfotest.View) bool { return v.DeviceInfo.UpdateTime > last })
	c.AwaitReady(role.Cmwriter)
}

func testFailedWritesAreCounted(c *cluster) {
	c.start()
	c.isolateByRule(3)
	c.awaitIsolated(3)
	before := c.state().GetFailedWrites()
	c.link.Set(kubetest.Weather{LoseAnswers: true})
	c.isolateByRule(4)
	c.pass("a failed write to be counted", func() bool { return c.state().GetFailedWrites() > before })
}

// After a long outage the back-offs are at their longest. With the clock standing still, only what is due within 2 s happens.
func testPromptAfterOutage(c *cluster) {
	c.start()
	c.pass("the Node to be written", func() bool { return c.node().Labels["accelerator"] != "" })
	for chip, weather := range []kubetest.Weather{{Down: true}, {RefuseWrites: true}} {
		c.link.Set(weather)
		c.report(7, harmless, off, on)
		c.awaitSpoiled(16)
		c.report(uint32(chip), severe, on)
		c.await("the verdict", func() bool { return c.health().GetChips()[chip].GetUnhealthy() })
		c.awaitSpoiled(4)
		c.link.Set(kubetest.Weather{})
		written := func() bool { return slices.Contains(c.view().Unhealthy, name(uint32(chip))) }
		for range 20 {
			c.advance(100 * time.Millisecond)
			c.Status(role.Cmwriter)
			time.Sleep(25 * time.Millisecond) // lets a failure that was on its way be stamped before the time is up
		}
		c.await("the bad news", written)
	}
}

func testWrongNodeName(c *cluster) {
	c.boot(c.t, "misspelt", a2())
	c.startUpgrader()
	c.startWriter()
	c.awaitWaiting(`the cluster has no Node named "misspelt": is --node-name right?`)
	c.await("the upgrader to wait for nothing else", func() bool { return len(c.Status(role.Upgrader).GetWaitingFor()) == 1 })
	if c.health() != nil || c.object().ResourceVersion != "" {
		c.t.Error("a node that does not exist got a verdict or a ConfigMap")
	}
	_, err := c.api.Nodes().Create(c.t.Context(), &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: c.Name}}, metav1.CreateOptions{})
	c.must(err)
	c.AwaitReady(role.Upgrader, role.Cmwriter)

	c.must(c.api.Nodes().Delete(c.t.Context(), c.Name, metav1.DeleteOptions{}))
	c.awaitWaiting("no Node named")
	c.isolateByRule(2)
	c.awaitIsolated(2)
}

// One rule for many codes, a storm on every chip but the last, and a ConfigMap that someone else has nearly filled.
func testFullConfigMap(c *cluster) {
	var codes []string
	storm := func(chip uint32) *pb.Fact {
		observed := &pb.FaultsObserved{}
		for _, code := range codes {
			value, err := npu.ParseCode(code)
			c.must(err)
			observed.Events = append(observed.Events, &pb.FaultEvent{Chip: chip, Code: uint64(value), Assertion: notice, Stamp: c.Clock.Now().Proto()})
		}
		return &pb.Fact{Body: &pb.Fact_Faults{Faults: observed}}
	}
	for i := range 120 {
		codes = append(codes, fmt.Sprintf("%X", 0x70000000+i))
	}
	rule := fmt.Sprintf(`{"FaultFrequency":[{"EventId":["%s"],"TimeWindow":600,"Times":1,"FaultHandling":"ManuallySeparateNPU"}]}`, strings.Join(codes, `","`))
	c.must(os.WriteFile(filepath.Join(c.configDir, "faultCustomization.json"), []byte(rule), 0o644))
	c.start()
	c.change(func(object *corev1.ConfigMap) { object.Data["theirs"] = strings.Repeat("x", 960<<10) })
	for chip := range uint32(8) {
		c.Publish(role.Detector, storm(chip))
	}
	c.awaitIsolated(0, 1, 2, 3, 4, 5, 6, 7)
	equal(c.t, "failed writes", c.state().GetFailedWrites(), 0)
	equal(c.t, "the size of what is theirs", len(c.object().Data["theirs"]), 960<<10)
	if size := proto.Size(c.state()); size > 128<<10 {
		c.t.Errorf("the cmwriter's state has %d bytes", size)
	}
	c.await("the Event about the last chip", func() bool {
		return slices.ContainsFunc(c.events("EventUpgradeFault"), func(e corev1.Event) bool { return strings.Contains(e.Message, name(7)) })
	})
}
