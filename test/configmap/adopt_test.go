package configmap

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/npuguard/npuguard/internal/bus"
	"github.com/npuguard/npuguard/internal/model/deviceinfo"
	"github.com/npuguard/npuguard/internal/model/role"
	"github.com/npuguard/npuguard/internal/testkit/deviceinfotest"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

func testWipedDisk(c *cluster) {
	c.start()
	c.isolateByRule(1, 2, 3)
	c.awaitIsolated(1, 2, 3)
	c.edit(list(1, 2, 4))
	before := c.awaitIsolated(1, 2, 4)
	c.stopWriter()
	c.edit(list(1, 4, 5))

	c.boot(c.t, c.Name, a2())
	c.startUpgrader()
	c.startWriter()
	after := c.awaitIsolated(1, 4, 5)
	c.wantCommands("-2 +5")
	equal(c.t, "what was kept", fmt.Sprint(after.Reasons[name(1)], after.Reasons[name(4)], after.Releases[name(3)]),
		fmt.Sprint(before.Reasons[name(1)], before.Reasons[name(4)], before.Releases[name(3)]))
	equal(c.t, "the release made meanwhile", after.Releases[name(2)][0].ReleaseType, "Manual")
	equal(c.t, "who isolated chip 4", c.health().GetChips()[4].GetReasons()[0].GetWho(), "ConfigMap edit (kubectl-replace)")
}

// A state that is older than the ConfigMap must not overwrite the isolations that it does not know of.
func testOldBackup(c *cluster) {
	c.start()
	c.stopWriter()
	c.stopUpgrader()
	backup := c.rig

	c.boot(c.t, c.Name, a2())
	c.advance(time.Hour)
	c.start()
	c.isolateByRule(3)
	c.awaitIsolated(3)
	c.stopWriter()

	c.rig = backup
	c.start()
	c.awaitIsolated(3)
	equal(c.t, "what the restored upgrader isolates", list(c.isolated()...), list(3))
}

func incumbents(chip uint32, upgradeTime int) map[string]string {
	return map[string]string{
		deviceinfo.KeyIsolated: list(chip),
		deviceinfo.KeyReasons: fmt.Sprintf(`{%q:[{"upgrade_time":%d,"fault_code":"80e18005","fault_level":"ManuallySeparateNPU","upgrade_type":"FaultFrequency"}]}`,
			name(chip), upgradeTime),
	}
}

// After a roll-back and forward, both lists count, and a name that the incumbent lacks is no release.
func testBackFromIncumbent(c *cluster) {
	c.start()
	c.isolateByRule(1)
	c.awaitIsolated(1)
	c.stopWriter()
	c.stopUpgrader()
	data := incumbents(6, 1000)
	data[deviceinfo.KeyReleases] = `{"nonsense":[]}`
	c.overwrite(data)
	c.startWriter()
	c.awaitWaiting("adopt")
	equal(c.t, "the list before it is adopted", c.object().Data[deviceinfo.KeyIsolated], data[deviceinfo.KeyIsolated])
	c.startUpgrader()
	equal(c.t, "the adopted time", c.awaitIsolated(1, 6).Reasons[name(6)][0].Time, 1000)
	c.wantCommands("")
	contains(c.t, "the Event", c.awaitEvents("AdoptionIncomplete", 1)[0].Message, `"nonsense"`)
}

func testDryRun(c *cluster) {
	c.overwrite(incumbents(6, 1000))
	c.config.DryRun = true
	c.rig.start()
	c.resetter(&pb.ResetterState{Repairs: []*pb.RepairMark{{Chip: 6, Cause: "isolated"}}})
	c.isolateByRule(1)
	c.awaitFile(1, 6)
	for relapse := range 20 {
		c.overwrite(incumbents(6, 2000+relapse))
	}
	c.overwrite(incumbents(7, 3000))
	c.awaitFile(1, 7)
	equal(c.t, "adoptions", len(c.Facts("input.adoption")), 2)
	for _, r := range c.user.Requests(c.t) {
		if r.Verb != "list" && r.Verb != "watch" {
			c.t.Errorf("a dry run sent %v", r)
		}
	}

	// What was released on paper is still isolated in the cluster when npuguard takes over.
	c.Publish(role.Operator, &pb.Fact{Body: &pb.Fact_Command{Command: &pb.Command{Action: &pb.Command_Release_{Release: &pb.Command_Release{Chip: 7}}}}})
	c.awaitFile(1)
	c.stopWriter()
	c.config.DryRun = false
	c.startWriter()
	if v := c.awaitIsolated(1, 7); slices.Contains(v.Free, name(7)) {
		c.t.Errorf("the free chips are %s", strings.Join(v.Free, ","))
	}
}

// A cmwriter that goes on from another's write neither brings back a released chip nor shows an old fault again.
func testOvertaken(c *cluster) {
	c.start()
	c.stopWriter()
	old := c.Snapshot(role.Cmwriter)
	c.startWriter()
	c.isolateByRule(1, 2)
	c.report(5, severe, on, off)
	c.pass("the faults to have been shown", func() bool { return c.state().GetShownEpisode() == 7 })
	c.awaitIsolated(1, 2)
	c.stopWriter()
	c.Publish(role.Operator, &pb.Fact{Body: &pb.Fact_Command{Command: &pb.Command{Action: &pb.Command_Release_{Release: &pb.Command_Release{Chip: 1}}}}})
	c.await("the release", func() bool { return slices.Equal(c.isolated(), []uint32{2}) })

	goOnFrom := func(saved *pb.Snapshot) {
		c.Save(role.Cmwriter, saved)
		c.advance(time.Minute)
		last := c.view().DeviceInfo.UpdateTime
		c.startWriter()
		c.await("a write", func() bool { return c.view().DeviceInfo.UpdateTime > last })
		equal(c.t, "the unhealthy chips", strings.Join(c.view().Unhealthy, ","), list(2))
		c.stopWriter()
	}
	goOnFrom(old)
	c.overwrite(c.object().Data)
	goOnFrom(&pb.Snapshot{Body: &pb.Snapshot_Cmwriter{Cmwriter: &pb.CmwriterState{}}})
}

// An adoption that the upgrader cannot answer holds up no bad news, and the list is left as the person saved it.
func testBadNewsPassesAnAdoption(c *cluster) {
	c.overwrite(map[string]string{deviceinfo.KeyIsolated: "acme-3"})
	c.start()
	c.stopUpgrader()
	c.edit("")
	c.awaitWaiting("the upgrader to adopt")
	c.must(bus.Active.Serve(c.t.Context(), c.Conn(role.Detector), func(context.Context, *pb.ActiveRequest) (*pb.ActiveResponse, error) {
		fault := &pb.ActiveCode{Code: 0x80E3A201}
		return &pb.ActiveResponse{Chips: []*pb.ChipReading{{Chip: 2, Active: []*pb.ActiveCode{fault}}}}, nil
	}))
	c.awaitView("the fault", func(v deviceinfotest.View) bool { return slices.Contains(v.Unhealthy, name(2)) })
	equal(c.t, "the list while the upgrader is away", c.object().Data[deviceinfo.KeyIsolated], "")
	equal(c.t, "what was not understood", c.object().Annotations[deviceinfo.AnnotationUnread], `["acme-3"]`)
}
