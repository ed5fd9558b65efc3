package configmap

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/npuguard/npuguard/internal/model/deviceinfo"
	"github.com/npuguard/npuguard/internal/model/role"
	"github.com/npuguard/npuguard/internal/testkit/kubetest"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

func testEdits(c *cluster) {
	c.start()
	c.isolateByRule(1, 2, 3)
	c.awaitIsolated(1, 2, 3)
	c.edit(" ascend910-1，ASCEND910-3 ,,\r\nAscend910-6,\n")
	v := c.awaitIsolated(1, 3, 6)
	c.wantCommands("-2 +6")
	equal(c.t, "the release's type", v.Releases[name(2)][0].ReleaseType, "Manual")
	equal(c.t, "the added chip's reason", v.Reasons[name(6)][0].Code, deviceinfo.AutofillCode)
	equal(c.t, "its level", v.Fault(name(6), deviceinfo.ChipSide).Level, "ManuallySeparateNPU")
	equal(c.t, "who", c.Facts("command.>")[0].GetCommand().GetWho(), "ConfigMap edit (kubectl-replace)")
	contains(c.t, "the release Event", c.awaitEvents("EventReleaseUpgradeFault", 1)[0].Message, name(2), `"80e18005"`, `"release_type":"Manual"`)
}

func testManualsPatch(c *cluster) {
	patch := regexp.MustCompile(`(?s)--type json -p '(.*?)'`).FindStringSubmatch(manual(c.t))[1]
	apply := func() error {
		_, err := c.configMaps().Patch(c.t.Context(), deviceinfo.Name(c.Name), types.JSONPatchType, []byte(patch), metav1.PatchOptions{})
		return err
	}
	c.start()
	c.isolateByRule(1, 5)
	c.awaitIsolated(1, 5)
	c.must(apply())
	c.awaitIsolated(5)
	c.isolateByRule(1, 2)
	c.awaitIsolated(1, 2, 5)
	if err := apply(); !apierrors.IsInvalid(err) {
		c.t.Errorf("a patch that is blind to an isolation gave %v", err)
	}
}

func testRefusedEdit(c *cluster) {
	c.start()
	c.isolateByRule(1, 2)
	c.awaitIsolated(1, 2)
	c.edit("Ascend910-1,Ascend910-22,Ascend910-4")
	c.awaitIsolated(1, 2)
	c.wantCommands("")
	events := c.awaitEvents("EditRefused", 1)
	equal(c.t, "Events", len(events), 1)
	equal(c.t, "its type", events[0].Type, corev1.EventTypeWarning)
	contains(c.t, "its message", events[0].Message, `"Ascend910-22"`)
}

// The person's release is of the isolation that they saw, and not of one that has followed it.
func testEditWhileDown(c *cluster) {
	c.start()
	c.isolateByRule(1, 2)
	c.awaitIsolated(1, 2)
	c.stopWriter()
	c.edit(list(5))
	c.Publish(role.Operator, &pb.Fact{Body: &pb.Fact_Command{Command: &pb.Command{Action: &pb.Command_Release_{Release: &pb.Command_Release{Chip: 2}}}}})
	c.await("the operator's release", func() bool { return slices.Equal(c.isolated(), []uint32{1}) })
	c.isolateByRule(2)
	c.startWriter()
	c.awaitIsolated(2, 5)
	c.wantCommands("-2 -1 -2 +5")
	contains(c.t, "the refusal", c.awaitEvents("EditRefused", 1)[0].Message, name(2), "already over")
}

// holdWrites returns just after a write, so that with the clock standing still there can be no other.
func (c *cluster) holdWrites() {
	c.awaitRecorded()
	c.advance(time.Second)
	c.report(7, harmless, on)
	c.await("a write", func() bool { return c.view().Fault(name(7), deviceinfo.ChipSide).Codes != "" })
	c.awaitRecorded()
}

func testUndoneEdits(c *cluster) {
	c.start()
	c.isolateByRule(1)
	c.pass("the fault to have been shown", func() bool { return c.state().GetShownEpisode() == 3 })
	c.awaitIsolated(1)
	c.holdWrites()
	step := func(chips ...uint32) {
		c.edit(list(chips...))
		c.await("the upgrader to follow", func() bool { return slices.Equal(c.isolated(), chips) })
	}
	step()
	step(1)
	step(1, 2)
	c.stopWriter()
	c.startWriter()
	step(1)

	// Taking an addition back does not free the chip of a rule's reason, which the person never saw.
	step(1, 3)
	c.report(3, isolating, on, off, on, off, on, off)
	c.await("the rule", func() bool { return len(c.health().GetChips()[3].GetReasons()) == 2 })
	c.AwaitFacts("upgrade.escalated", 5)
	c.await("the cmwriter to know", func() bool { return len(c.events("EventUpgradeFault")) == 5 })
	c.edit(list(1))
	c.awaitIsolated(1, 3)
	c.wantCommands("-1 +1 +2 -2 +3")
}

func testEditWaits(c *cluster) {
	c.start()
	c.isolateByRule(1)
	c.awaitIsolated(1)
	c.stopUpgrader()
	c.edit("")
	c.AwaitFacts("command.>", 1)
	c.resetter(&pb.ResetterState{Resetting: []uint32{4}, Repairs: []*pb.RepairMark{{Chip: 1, Cause: "isolated"}}})
	c.advance(10 * time.Minute)
	c.stopWriter()
	c.startWriter()
	c.awaitEvents("NPUNeedsRepair", 1)
	c.pass("the Node to be marked", func() bool { return c.node().Annotations[deviceinfo.AnnotationResetInfo] != "" })
	equal(c.t, "the list while the upgrader is away", c.object().Data[deviceinfo.KeyIsolated], "")
	c.startUpgrader()
	equal(c.t, "chips being reset", strings.Join(c.awaitIsolated().Recovering, ","), list(4))
	c.wantCommands("-1")
}

func testUnwrittenIsolation(c *cluster) {
	c.start()
	c.holdWrites()
	c.isolateByRule(2)
	c.edit(list(4))
	c.awaitIsolated(2, 4)
	c.wantCommands("+4")
}

// A write that lands though we hear that it failed must not be taken for an edit, nor hide one.
func testLostAnswers(c *cluster) {
	c.start()
	c.link.Set(kubetest.Weather{LoseAnswers: true})
	c.isolateByRule(1, 2)
	c.awaitIsolated(1, 2)
	c.edit(list(2, 3))
	c.awaitIsolated(2, 3)
	c.link.Set(kubetest.Weather{})
	c.pass("the Events to be settled", func() bool { return len(c.state().GetEvents()) == 0 })
	c.wantCommands("-1 +3")
	equal(c.t, "release Events", len(c.events("EventReleaseUpgradeFault")), 1)
}

// racingEdits flips one chip at a time while faults keep the cmwriter writing. Whenever the
// editor looks, the list must be as it was left, and the journal must hold each edit once.
func racingEdits(weather kubetest.Weather) func(*cluster) {
	const edits = 200
	return func(c *cluster) {
		c.start()
		c.link.Set(weather)
		c.must(c.Clock.SetRate(200))

		random := rand.New(rand.NewPCG(1, 2))
		var listed []uint32
		var want []string
		for i := range edits {
			chip := random.Uint32N(8)
			// An edit that is undone before it was ever read is none, so the last one of this chip must have been.
			c.await("the last edit of "+name(chip), func() bool {
				count := len(ofChip(want, chip))
				return len(ofChip(c.commandsSeen, chip)) == count || len(ofChip(c.commands(), chip)) >= count
			})
			c.report(0, harmless, off, on) // a reason to write, just ahead of the edit
			before := list(listed...)
			if at, found := slices.BinarySearch(listed, chip); found {
				listed, want = slices.Delete(listed, at, at+1), append(want, fmt.Sprintf("-%d", chip))
			} else {
				listed, want = slices.Insert(listed, at, chip), append(want, fmt.Sprintf("+%d", chip))
			}
			var written string
			c.change(func(object *corev1.ConfigMap) {
				if got := object.Data[deviceinfo.KeyIsolated]; got != before {
					c.t.Fatalf("before edit %d the list is %q, and it was left as %q", i, got, before)
				}
				object.Data[deviceinfo.KeyIsolated], written = list(listed...), object.Annotations[deviceinfo.AnnotationWritten]
			})
			switch {
			case i%50 == 25:
				c.stopWriter()
				c.startWriter()
			case i%10 == 0:
				c.await("a write between the edits", func() bool { return c.object().Annotations[deviceinfo.AnnotationWritten] != written })
			default:
				time.Sleep(time.Duration(random.IntN(10)) * time.Millisecond) // varies where in a cycle the next edit falls
			}
		}
		c.AwaitFacts("command.>", edits)
		c.awaitIsolated(listed...)
		got := c.commands()
		for chip := range uint32(8) {
			equal(c.t, "the commands for "+name(chip), fmt.Sprint(ofChip(got, chip)), fmt.Sprint(ofChip(want, chip)))
		}
		_, writes := c.requests("configmaps")
		c.t.Logf("%d edits raced with %d writes", edits, len(writes))
	}
}

func ofChip(commands []string, chip uint32) []string {
	return slices.DeleteFunc(slices.Clone(commands), func(c string) bool { return c[1:] != fmt.Sprint(chip) })
}

// saveEditor sends what kubectl edit sends, and waits for the list to be as wanted. A nil list deletes the key.
func (c *cluster) saveEditor(list *string, want ...uint32) {
	c.t.Helper()
	patch, err := json.Marshal(map[string]any{"data": map[string]*string{deviceinfo.KeyIsolated: list}})
	c.must(err)
	_, err = c.configMaps().Patch(c.t.Context(), deviceinfo.Name(c.Name), types.StrategicMergePatchType, patch, metav1.PatchOptions{FieldManager: "kubectl-edit"})
	c.must(err)
	c.awaitIsolated(want...)
}

func testOpenEditor(c *cluster) {
	c.start()
	c.isolateByRule(1)
	c.awaitIsolated(1) // the editor is opened
	c.isolateByRule(5)
	c.awaitIsolated(1, 5)
	c.stopWriter()
	c.startWriter()
	c.saveEditor(new(""), 5)
	c.wantCommands("-1")
	warning := c.awaitEvents("ReleaseMayBeUnintended", 1)[0]
	contains(c.t, "the warning", warning.Type+" "+warning.Message, "Warning "+name(5)+" stays isolated", "repeat the edit")

	c.saveEditor(new(""))
	c.wantCommands("-1 -5")
	equal(c.t, "warnings", len(c.events("ReleaseMayBeUnintended")), 1)
}

func testOpenEditorDeletesTheKey(c *cluster) {
	c.start()
	c.isolateByRule(1)
	c.awaitIsolated(1)
	c.isolateByRule(5)
	c.awaitIsolated(1, 5)
	c.saveEditor(nil, 5)
}

// An edit that no recent list explains is applied as it is.
func testSeenEdits(c *cluster) {
	c.start()
	for chip := range uint32(3) {
		c.isolateByRule(chip)
		c.awaitIsolated([]uint32{0, 1, 2}[:chip+1]...)
	}
	c.saveEditor(new(list(0, 1)), 0, 1)
	// The heartbeat counts from the answer to the last write, so that must come before the step.
	c.await("the write's answer", func() bool {
		s := c.state()
		return s.GetUpdateTime() == c.view().DeviceInfo.UpdateTime && s.GetWritten().GetBootNanos() == s.GetAttempted().GetBootNanos()
	})
	c.advance(61 * time.Minute)
	c.pass("the heartbeat", func() bool { return c.object().Annotations[deviceinfo.AnnotationRecent] == "[]" })
	c.saveEditor(new(""))
	c.wantCommands("-2 -0 -1")
	equal(c.t, "warnings", len(c.events("ReleaseMayBeUnintended")), 0)
}

// ClusterD takes a version only if both it and the one before have a right CheckCode.
func testSpoiledCheckCode(c *cluster) {
	c.start()
	c.isolateByRule(1)
	c.pass("the fault to have been shown", func() bool { return c.state().GetShownEpisode() == 3 })
	c.awaitIsolated(1)
	c.holdWrites()
	c.pass("the harmless fault to have been shown", func() bool { return c.state().GetShownEpisode() == 4 })
	c.change(func(object *corev1.ConfigMap) {
		object.Data[deviceinfo.KeyIsolated] = ""
		object.Data[deviceinfo.KeyDeviceInfo] = strings.Replace(object.Data[deviceinfo.KeyDeviceInfo], `-Unhealthy":"`+name(1), `-Unhealthy":"`, 1)
	})
	c.await("the write that mends it", func() bool { return !deviceinfo.Object{Data: c.object().Data}.Spoiled() })
	c.awaitRecorded()
	first := c.view().DeviceInfo.UpdateTime
	c.advance(time.Second)
	c.await("a second write", func() bool { return c.view().DeviceInfo.UpdateTime > first })
	c.await("no more to be due", func() bool { return !c.state().GetMustRepeat() })
	equal(c.t, "the unhealthy chips", len(c.view().Unhealthy), 0)
}
