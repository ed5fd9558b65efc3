package core_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"google.golang.org/protobuf/proto"
	"pgregory.net/rapid"

	"github.com/npuguard/npuguard/internal/model/stamp"
	"github.com/npuguard/npuguard/internal/model/words"
	"github.com/npuguard/npuguard/internal/testkit/scenario"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
	"github.com/npuguard/npuguard/services/upgrader/core"
)

func describeLife(life *pb.Life) []string {
	lines := []string{words.Enum(life.GetStage(), "STAGE_") + " since " + at(life.GetSinceMs())}
	for _, c := range life.GetCauses() {
		name := fmt.Sprintf("%X %s", c.GetCode(), words.Enum(c.GetKind(), "REASON_KIND_"))
		if c.GetOrdered() {
			name = "by order"
		}
		lines = append(lines, fmt.Sprintf("%s: released %d times, %d by itself; last from %s to %s (%s)", name,
			c.GetReleases(), c.GetAutomaticReleases(), at(c.GetEscalatedMs()), at(c.GetReleasedMs()), words.Enum(c.GetRelease(), "RELEASE_KIND_")))
	}
	return lines
}

func describeOutlook(o *pb.Outlook) string {
	var parts []string
	if o.GetObstacle() != pb.ReleaseObstacle_RELEASE_OBSTACLE_UNSPECIFIED {
		parts = append(parts, strings.TrimSpace(words.Enum(o.GetObstacle(), "RELEASE_OBSTACLE_")+" "+o.GetFault()))
	}
	if o.GetDueMs() != 0 {
		parts = append(parts, "due "+at(o.GetDueMs()))
	}
	return strings.Join(parts, ", ")
}

// format1 returns what an upgrader without life cycles would have saved.
func format1(state *pb.UpgraderState) *pb.UpgraderState {
	state = proto.CloneOf(state)
	state.Memory.OffNanos, state.Memory.Former = 0, nil
	for _, record := range state.GetMemory().GetChips() {
		record.Stage, record.StageSince, record.Spells = pb.Stage_STAGE_UNSPECIFIED, nil, nil
		for _, standing := range record.GetReasons() {
			standing.Since = nil
		}
	}
	return state
}

func (n *node) isolate(chip uint32) {
	order := &pb.Command_Isolate_{Isolate: &pb.Command_Isolate{Chip: chip}}
	n.apply(&pb.Fact{Body: &pb.Fact_Command{Command: &pb.Command{Who: "on-call", Action: order}}})
}

func (n *node) causes(chip int) []*pb.Life_Cause {
	return n.core.Health().GetChips()[chip].GetLife().GetCauses()
}

// One core is restored from its bytes before every input, and the other never is. The record is held
// against the releases that were published, on a clock of the test's own that no wall clock moves.
func TestALifeFollowsTheJournalThroughRestartsAndSteppedClocks(t *testing.T) {
	const day = 24 * time.Hour
	scenario.Random(t, 150, func(t *rapid.T) {
		n, steady := newNode(2), core.Restore(nil)
		n.applying = func(f *pb.Fact) { n.restart(); steady.Apply(f) }
		n.policy.DuoFailsTogether, n.inventory.Product = true, pb.Product_PRODUCT_300I_DUO
		n.policy.Rules.Frequency = []*pb.FrequencyRule{{Codes: []uint64{0x80E21007}, Times: 1, WindowSeconds: 60, Level: isolated, ReleaseSeconds: 3600}}
		n.policy.Rules.Duration = []*pb.DurationRule{{Codes: []uint64{0x80E18005}, FaultTimeoutSeconds: 5, RecoverTimeoutSeconds: 9, Level: pb.Level_LEVEL_SEPARATE_NPU}}
		released := map[string][]time.Duration{}
		n.decided = func(f *pb.Fact) {
			if r := f.GetReleased(); r != nil {
				key := fmt.Sprint(r.GetChip(), r.GetRelease().GetReason().GetCode())
				released[key] = append(released[key], n.elapsed)
			}
		}
		n.start()
		stages := map[int]*pb.Life{}
		check := func() {
			state := n.core.State()
			if !proto.Equal(state, steady.State()) {
				t.Fatalf("restarts made\n%v\nof\n%v", state, steady.State())
			}
			for i, v := range state.GetHealth().GetChips() {
				life, was := v.GetLife(), stages[i]
				stages[i] = life
				since := was.GetSinceMs()
				if life.GetStage() != was.GetStage() {
					since = n.now.Wall.UnixMilli()
				}
				if life.GetSinceMs() != since || (life.GetStage() == pb.Stage_STAGE_ISOLATED) != (v.GetIsolationId() != "") {
					t.Fatalf("chip %d went from %v to %v", i, was, v)
				}
			}
		}
		check()
		for range 25 {
			wait := rapid.SampledFrom([]time.Duration{time.Second, time.Minute, 2 * time.Hour, 11 * day}).Draw(t, "wait")
			n.passTo(n.elapsed+wait, check)
			chip, step := rapid.Uint32Range(0, 1).Draw(t, "chip"), rapid.SampledFrom([]time.Duration{-400 * day, 0, 400 * day}).Draw(t, "step")
			n.readAll()
			switch action := rapid.SampledFrom(strings.Fields("NOTICE OCCUR RECOVER isolate release reboot step")).Draw(t, "action"); action {
			case "NOTICE":
				n.event(&pb.FaultEvent{Chip: chip, Code: 0x80E21007, Assertion: pb.Assertion_ASSERTION_NOTICE})
			case "OCCUR", "RECOVER":
				n.event(&pb.FaultEvent{Chip: chip, Code: 0x80E18005, Assertion: pb.Assertion(pb.Assertion_value["ASSERTION_"+action])})
			case "isolate":
				n.isolate(chip)
			case "release":
				n.release(chip, "on-call")
			case "reboot":
				n.now = stamp.Stamp{Boot: fmt.Sprint("boot at ", n.elapsed), Wall: n.now.Wall.Add(step)}
				n.readAll()
			case "step":
				n.now.Wall = n.now.Wall.Add(step)
				n.readAll()
			}
			check()
			got, want := map[string]uint32{}, map[string]uint32{}
			for chip := range 2 {
				for _, c := range n.causes(chip) {
					got[fmt.Sprint(chip, c.GetCode())] = c.GetReleases()
				}
			}
			for key, times := range released {
				for _, at := range times {
					if n.elapsed-at <= 30*day {
						want[key]++
					}
				}
			}
			if fmt.Sprint(got) != fmt.Sprint(want) {
				t.Fatalf("the record counts %v, and the journal %v", got, want)
			}
		}
	})
}

// A wait that grows with each relapse needs the whole run of them, however long the last wait is.
func TestACauseKeepsItsRunOfRelapsesUntilItHasRestedFor30Days(t *testing.T) {
	const day = 24 * time.Hour
	n := newNode(1)
	n.start()
	pass := func(days, kept, counted int) {
		t.Helper()
		for range days {
			n.passTo(n.elapsed+day, func() {})
			n.apply(&pb.Fact{Body: &pb.Fact_Checkpoint{Checkpoint: &pb.Checkpoint{}}})
			n.restart()
		}
		recent := 0
		for _, c := range n.causes(0) {
			recent += int(c.GetReleases())
		}
		if spells := n.core.State().GetMemory().GetChips()[0].GetSpells(); len(spells) != kept || recent != counted {
			t.Errorf("on day %d, %d releases are kept and %d counted, want %d and %d", n.elapsed/day, len(spells), recent, kept, counted)
		}
	}
	for i := range 3 {
		n.isolate(0)
		n.release(0, "on-call")
		pass(20, i+1, 1)
	}
	n.isolate(0)
	pass(40, 3, 0)
	n.release(0, "on-call")
	pass(30, 4, 1)
	pass(1, 0, 0)
}

func TestNeitherAFlappingCodeNorAStormOfHarmlessOnesPushesACauseOut(t *testing.T) {
	const flapping = 0x80E21007
	n := ruledNode(1, &pb.FrequencyRule{Codes: codes(300), Times: 1, WindowSeconds: 1, Level: pb.Level_LEVEL_SUB_HEALTH_FAULT, ReleaseSeconds: 1})
	n.setRules(flapping, &pb.FrequencyRule{Times: 1, WindowSeconds: 1, Level: isolated, ReleaseSeconds: 1}, nil)
	for range 3 {
		n.isolate(0)
		n.release(0, "on-call")
	}
	for _, code := range codes(300) {
		for _, code := range []uint64{flapping, code} {
			n.event(&pb.FaultEvent{Code: code, Severity: pb.Severity_SEVERITY_MINOR, Assertion: pb.Assertion_ASSERTION_NOTICE})
		}
		n.passTo(n.elapsed+time.Minute, func() {})
	}
	causes := n.causes(0)
	if len(causes) != 2 || causes[0].GetReleases() != 3 || causes[1].GetReleases() != 61 || causes[1].GetEscalatedMs() != n.now.Wall.Add(-time.Minute).UnixMilli() {
		t.Errorf("the record has %v", causes)
	}
}

func TestAConfigMapGivesBackAPastOnceAndNotToAnotherProduct(t *testing.T) {
	n := newNode(1)
	n.start()
	adopt := func() {
		found := &pb.Adoption_Chip{Name: "Ascend910-0"}
		for _, ago := range []time.Duration{31 * 24 * time.Hour, time.Hour} {
			found.Releases = append(found.Releases, &pb.Release{
				Reason: &pb.Reason{Code: 0x80E18005, Kind: byFrequency, Level: isolated}, Kind: pb.ReleaseKind_RELEASE_KIND_AUTO, TimeMs: startMs - ago.Milliseconds(),
			})
		}
		n.apply(&pb.Fact{Body: &pb.Fact_Adoption{Adoption: &pb.Adoption{Chips: []*pb.Adoption_Chip{found}}}})
	}
	for _, step := range []struct {
		product  pb.Product
		releases uint32
	}{{pb.Product_PRODUCT_A2, 1}, {pb.Product_PRODUCT_A3, 0}, {pb.Product_PRODUCT_A2, 1}} {
		n.replace(step.product, "Ascend910", 1)
		adopt()
		var got uint32
		for _, c := range n.causes(0) {
			got += c.GetAutomaticReleases()
		}
		if got != step.releases {
			t.Errorf("as %s the chip has %d releases, want %d", step.product, got, step.releases)
		}
	}
}
