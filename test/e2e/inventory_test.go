package e2e

import (
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/npuguard/npuguard/internal/driver/simulator"
	"github.com/npuguard/npuguard/internal/model/npu"
	"github.com/npuguard/npuguard/internal/testkit/bustest"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
	"github.com/npuguard/npuguard/test/rig"
)

// awaitOutput waits until a command prints all of the texts, whatever its exit status.
func awaitOutput(t *testing.T, n *rig.Node, command string, texts ...string) {
	t.Helper()
	bustest.Eventually(t, command+" to say "+strings.Join(texts, ", and "), func() bool {
		out, _ := n.Command(strings.Fields(command)...).CombinedOutput()
		said := strings.Join(strings.Fields(string(out)), " ")
		return !slices.ContainsFunc(texts, func(text string) bool { return !strings.Contains(said, text) })
	})
}

func TestAChipThatIsDeadFromTheStartIsMissedEverywhere(t *testing.T) {
	t.Parallel()
	n := bench.NewNode(t, rig.Options{Kube: true, Resets: true})
	bustest.Must(t, n.Chips.Lose(5, simulator.Vanished))
	n.Start()
	bustest.Must(t, n.Chips.Raise(2, stuck))
	awaitOutput(t, n, "status", "7 of 8 A2 chips", "Only 7 of 8 chips answer")
	awaitOutput(t, n, "why 2", "not now: only 7 of 8 chips answer, and one that does not may be in its group")
	awaitOutput(t, n, "why 5", "only 7 of 8 chips answer")
	if message := n.AwaitEvent("NPUsMissing").Message; message != "only 7 of 8 chips answer" {
		t.Errorf("the Event says %q", message)
	}
	bustest.Eventually(t, "the metrics", func() bool {
		text := rig.Get(t, n.URL()+"/metrics")
		return regexp.MustCompile(`npuguard_chips_expected\S* 8\n(.*\n)*npuguard_chips_missing\S* 1\n`).MatchString(text)
	})
	n.AwaitRepairMark(corev1.ConditionFalse) // it may yet boot
	bustest.Must(t, n.Clock.Advance(3*time.Minute))
	n.AwaitRepairMark(corev1.ConditionTrue)

	bustest.Must(t, n.Chips.Restore(5))
	bustest.Must(t, n.Clock.Advance(30*time.Second))
	n.AwaitEvent("NPUsComplete")
	n.AwaitRepairMark(corev1.ConditionFalse)
	n.AwaitFacts("reset.finished", 1)
}

func TestACardWithAVanishedChipIsResetOnceNobodyHasTheOtherOpen(t *testing.T) {
	t.Parallel()
	n := bench.NewNode(t, rig.Options{Chips: simulator.Config{Hardware: simulator.Duo}, SimDriver: true, Resets: true})
	n.Start()
	bustest.Must(t, n.Chips.SetOpeners(2, 4242))
	bustest.Must(t, n.Chips.Lose(3, simulator.Vanished))
	bustest.Must(t, n.Clock.Advance(time.Hour)) // the next inventory hides the card from the detector too
	bustest.Eventually(t, "the sibling to be hidden", func() bool { return n.Verdict(2).GetBlind() != "" })
	awaitOutput(t, n, "why 3", "process 4242 holds chip 2")

	bustest.Must(t, n.Chips.SetOpeners(2))
	bustest.Must(t, n.Clock.SetRate(2))
	if result := n.AwaitFacts("reset.finished", 1)[0].GetResetFinished().GetResult(); result.GetOutcome() != pb.Outcome_OUTCOME_SUCCEEDED {
		t.Errorf("the result is %v", result)
	}
	if resets := n.Chips.State().Resets; len(resets) != 1 || resets[0].Busy || !slices.Equal(resets[0].Down, []npu.ChipID{2, 3}) {
		t.Errorf("the resets are %+v", resets)
	}
}
