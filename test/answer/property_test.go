// Package answer_test holds every view of a chip to one cause and one time, and the services to that time.
package answer_test

import (
	"cmp"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"pgregory.net/rapid"

	"github.com/npuguard/npuguard/internal/model/answer"
	"github.com/npuguard/npuguard/internal/model/npu"
	"github.com/npuguard/npuguard/internal/model/pick"
	"github.com/npuguard/npuguard/internal/model/role"
	"github.com/npuguard/npuguard/internal/model/words"
	"github.com/npuguard/npuguard/internal/testkit/scenario"
	"github.com/npuguard/npuguard/internal/view/catalogue"
	"github.com/npuguard/npuguard/internal/view/status"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

func TestEveryViewGivesOneAnswerAndItsTimeIsKept(t *testing.T) {
	v, seen, kept := newViews(t), map[answer.Cause]int{}, 0
	chinese := catalogue.Chinese()
	scenario.Random(t, 100, func(t *rapid.T) {
		w := newWorld(v.Clock.Now(), rapid.Bool().Draw(t, "resets"), rapid.Bool().Draw(t, "cards fail together"))
		w.neverBoot = rapid.Bool().Draw(t, "chips never boot")
		for range rapid.IntRange(3, 14).Draw(t, "events") {
			w.disturb(t)
			w.settle()
			w.pass(one(t, "then", 0, 0, tick, 3*tick, 7*tick))
		}
		if rapid.Bool().Draw(t, "long enough for Events") {
			w.checkEvents(t)
		}
		w.checkCondition(t)
		for _, down := range []role.Role{"", role.Detector, role.Resetter} {
			w.checkChinese(t, chinese, down)
		}

		v.catchUp(w)
		for r, s := range w.snapshots() {
			v.Save(r, s)
		}
		chips := v.compare(t)
		if stopped := one(t, "stopped", "", role.Detector, role.Upgrader, role.Resetter); stopped != "" {
			v.set(stopped, one(t, "how", status.Down, status.Frozen))
			defer v.set(stopped, status.Ready)
			v.compare(t)
		}
		for _, c := range chips {
			seen[c.Answer.Cause]++
		}
		// The snapshots on the bus stay as they were, so their times pass.
		if promised := w.checkPromises(t, chips); promised > 0 {
			kept += promised
			v.catchUp(w)
			v.compare(t)
		}
	})
	if t.Logf("%d promises kept, with the causes %v", kept, seen); len(seen) < 12 || kept < 20 {
		t.Error("the histories are too tame to show much")
	}
}

func one[T any](t *rapid.T, label string, choices ...T) T {
	return rapid.SampledFrom(choices).Draw(t, label)
}

func (w *world) disturb(t *rapid.T) {
	chip := one[uint32](t, "chip", 0, 1, 2, 3)
	code := func() uint64 {
		return one(t, "code", counted, link, restarting, lasting, separating, preSeparate, subHealthy, condemned, dropped)
	}
	listed := slices.IndexFunc(w.inventory.Chips, func(c *pb.Chip) bool { return c.GetId() == chip })
	if listed < 0 || w.blind[chip] {
		return
	}
	switch one(t, "event", "count", "raise", "clear", "blip", "raise", "flap", "pause", "isolate", "hold", "blind", "vanish", "split", "adopt", "release") {
	case "count":
		w.blip(chip, counted)
	case "raise":
		w.set(chip, code(), true)
	case "clear":
		for _, code := range []uint64{counted, link, lasting, restarting} {
			w.set(chip, code, false)
		}
	case "blip":
		w.blip(chip, code())
	case "flap":
		for range npu.FlapTimes {
			w.blip(chip, link)
		}
	case "pause":
		w.pause("ana", one[uint32](t, "for", 0, 100), rapid.Bool().Draw(t, "fleet"))
	case "isolate":
		w.command(&pb.Command{Who: "on-call", Action: &pb.Command_Isolate_{Isolate: &pb.Command_Isolate{Chip: chip}}})
	case "release":
		w.command(&pb.Command{Who: "on-call", Action: &pb.Command_Release_{Release: &pb.Command_Release{Chip: chip}}})
	case "hold":
		w.hold("train/job", chip)
	case "blind":
		w.lose(chip, rapid.Bool().Draw(t, "withheld"))
	case "vanish":
		if len(w.inventory.Chips) > 1 {
			w.inventory.Chips = slices.Delete(w.inventory.Chips, listed, listed+1)
			w.list()
		}
	case "split":
		w.inventory.Chips[listed].Vnpus = 2
		w.list()
	case "adopt":
		w.record(&pb.Fact{Body: &pb.Fact_Adoption{Adoption: &pb.Adoption{Chips: []*pb.Adoption_Chip{{Chip: chip, Listed: true}}}}})
	}
}

// checkEvents lets an answer stand for long enough. The newest Event on offering the chip must then be that answer.
func (w *world) checkEvents(t *rapid.T) {
	before, changed := w.status(), map[npu.ChipID]bool{}
	for range 7 {
		w.pass(tick)
		for _, c := range w.status().Chips {
			changed[c.ID] = changed[c.ID] || c.Answer != before.Chip(c.ID).Answer || c.Next != before.Chip(c.ID).Next
		}
	}
	for _, c := range w.status().Chips {
		last := &corev1.Event{Reason: "NPUOfferedAgain"}
		for _, e := range w.events {
			if slices.Contains([]string{"NPUOutOfService", "NPUWithheld", "NPUOfferedAgain"}, e.Reason) &&
				strings.Contains(strings.SplitN(e.Message, ":", 2)[0], c.Name) {
				last = e
			}
		}
		exactly := func(at time.Time) string { return "at " + at.Format(time.RFC3339) }
		want := words.Titled(nil, c.Answer.Sentence(words.Lang{}, exactly)+"; next: "+c.Next.Brief(words.Lang{}, exactly), c.Answer.Code)
		if c.Answer.Cause == answer.Withheld {
			want = c.Answer.Text
		}
		if !changed[c.ID] && (c.Answer.Out && !strings.HasSuffix(last.Message, ": "+want) || !c.Answer.Out && last.Reason != "NPUOfferedAgain") {
			t.Fatalf("%s has %+v, and its last Event is %s: %s", c.Name, c.Answer, last.Reason, last.Message)
		}
	}
}

// checkCondition has the Node ask for a person for just the chips that `why` does, and for none that is promised back or was isolated by one.
func (w *world) checkCondition(t *rapid.T) {
	w.pass(tick) // patches are paced
	conditionOf := func(kind corev1.NodeConditionType) corev1.NodeCondition {
		return pick.First(w.node.Status.Conditions, func(c corev1.NodeCondition) bool { return c.Type == kind })
	}
	n, condition, some := w.status(), conditionOf("NPUNeedsRepair"), false
	for _, c := range n.Chips {
		if strings.Contains(conditionOf("NPUNeedsReboot").Message, c.Name+": ") && !c.Next.Calls(answer.StepReboot) {
			t.Fatalf("the Node asks for a reboot, and why says:\n%s", why(n, c.ID))
		}
		// The condition words a marked chip by its mark.
		mark := pick.First(w.resetter.State().GetRepairs(), func(m *pb.RepairMark) bool { return m.GetChip() == uint32(c.ID) })
		named := strings.Contains(condition.Message, c.Name+" needs repair")
		if some = some || named; named != (c.Repair != nil) || named && (!strings.Contains(condition.Message, cmp.Or(mark.GetCause(), c.Next.Text)) ||
			!c.Answer.Returns.IsZero() || c.Answer.Cause == answer.Person) {
			t.Fatalf("the condition says %q, and why:\n%s", condition.Message, why(n, c.ID))
		}
	}
	if some != (condition.Status == corev1.ConditionTrue) {
		t.Fatalf("the condition is %v", condition)
	}
}

// checkPromises lets nothing happen but time. Each chip that was given one must be out until then, and back at once.
func (w *world) checkPromises(t *rapid.T, chips []status.Chip) (promised int) {
	chips = slices.DeleteFunc(chips, func(c status.Chip) bool { return c.Answer.Returns.IsZero() })
	for promised = len(chips); len(chips) > 0; {
		w.pass(tick)
		n := w.status()
		chips = slices.DeleteFunc(chips, func(c status.Chip) bool {
			due := n.Time.After(c.Answer.Returns)
			if n.Chip(c.ID).Answer.Out == due {
				t.Fatalf("%s was promised for %s, and at %s:\n%s", c.Name, c.Answer.Returns, n.Time, why(n, c.ID))
			}
			return due
		})
	}
	return promised
}
