package core_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/npuguard/npuguard/internal/model/npu"
	"github.com/npuguard/npuguard/internal/model/stamp"
	"github.com/npuguard/npuguard/internal/model/switches"
	"github.com/npuguard/npuguard/internal/model/topology"
	"github.com/npuguard/npuguard/internal/model/tracespan"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
	"github.com/npuguard/npuguard/services/upgrader/core"
)

func TestStormOfCodesNeitherOutgrowsAMessageNorCostsARuleItsCount(t *testing.T) {
	const ruled = 0x80E18005
	n := newNode(16)
	n.start()
	n.setRules(ruled, &pb.FrequencyRule{Times: 3, WindowSeconds: 86400, Level: isolated}, nil)
	notice := func(chip uint32, code uint64, repeats uint32) {
		n.now = n.now.Add(time.Second)
		n.event(&pb.FaultEvent{Chip: chip, Code: code, Repeats: repeats, Assertion: pb.Assertion_ASSERTION_NOTICE, Traceparent: string(tracespan.Root("fault"))})
	}
	notice(0, ruled, 1)
	for code := range uint64(300) {
		for chip := range uint32(16) {
			notice(chip, 0x90000000+code, 500)
		}
	}
	if size := proto.Size(n.core.State()); size > 1<<20 {
		t.Errorf("the state has %d bytes", size)
	}
	if notice(0, ruled, 0); n.core.Health().GetChips()[0].GetIsolationId() == "" {
		t.Error("the storm cost the rule its first two occurrences")
	}
}

func TestStormOfHarmlessCodesHidesNoShortFault(t *testing.T) {
	const severe = 0x80E3A201
	n := newNode(1)
	n.start()
	n.event(&pb.FaultEvent{Code: severe, Assertion: pb.Assertion_ASSERTION_NOTICE})
	for _, code := range codes(300) {
		n.now = n.now.Add(time.Millisecond)
		n.event(&pb.FaultEvent{Code: code, Severity: pb.Severity_SEVERITY_MINOR, Assertion: pb.Assertion_ASSERTION_NOTICE})
	}
	if ended := n.core.Health().GetChips()[0].GetEnded(); len(ended) != 32 || ended[0].GetCode() != severe || ended[31].GetCode() != firstCode+299 {
		t.Errorf("the verdict has %d ended faults, from %X", len(ended), ended[0].GetCode())
	}
}

func TestHistoryEndsAfterTenDays(t *testing.T) {
	n := newNode(1)
	n.start()
	n.event(&pb.FaultEvent{Code: uint64(npu.CodeLinkDown), Assertion: pb.Assertion_ASSERTION_NOTICE})
	for _, c := range []struct {
		after  time.Duration
		tracks int
	}{{240 * time.Hour, 1}, {time.Second, 0}} {
		n.now = n.now.Add(c.after)
		n.apply(&pb.Fact{Body: &pb.Fact_Checkpoint{Checkpoint: &pb.Checkpoint{}}})
		if got := len(n.core.State().GetMemory().GetChips()[0].GetTracks()); got != c.tracks {
			t.Errorf("%d codes are remembered, want %d", got, c.tracks)
		}
	}
}

const firstCode = 0x90000000

func codes(n int) (list []uint64) {
	for i := range uint64(n) {
		list = append(list, firstCode+i)
	}
	return list
}

// storm reports each code once on each of the first chips, in one fact, a millisecond apart.
func (n *node) storm(chips int, codes []uint64, assertion pb.Assertion, repeats uint32) {
	seen, trace := &pb.FaultsObserved{}, string(tracespan.Root("fault"))
	for _, code := range codes {
		n.now = n.now.Add(time.Millisecond)
		for chip := range uint32(chips) {
			seen.Events = append(seen.Events, &pb.FaultEvent{
				Chip: chip, Code: code, Assertion: assertion, Repeats: repeats, Severity: pb.Severity_SEVERITY_MINOR, Stamp: n.now.Proto(), Traceparent: trace,
			})
		}
	}
	n.apply(&pb.Fact{Body: &pb.Fact_Faults{Faults: seen}})
}

func ruledNode(chips int, rule *pb.FrequencyRule) *node {
	n := newNode(chips)
	n.policy.Rules.Frequency = []*pb.FrequencyRule{rule}
	n.start()
	return n
}

func (n *node) release(chip uint32, words string) {
	order := &pb.Command_Release_{Release: &pb.Command_Release{Chip: chip}}
	n.apply(&pb.Fact{Body: &pb.Fact_Command{Command: &pb.Command{Who: words, Why: words, Action: order}}})
}

func TestAStormUnderOneWideRuleFitsAndEscalatesEachCodeOnItsCount(t *testing.T) {
	n := ruledNode(16, &pb.FrequencyRule{Codes: codes(120), Times: 100, WindowSeconds: 86400, Level: isolated})
	for round := 1; round <= 100; round++ {
		if n.core.Unhealthy(0) {
			t.Fatalf("isolated after %d occurrences", round-1)
		}
		n.storm(15, codes(120), pb.Assertion_ASSERTION_NOTICE, 0)
		if round%10 == 9 {
			n.restart()
			if size := proto.Size(n.core.State()); size > 1<<20 {
				t.Fatalf("after round %d the state has %d bytes", round, size)
			}
		}
	}
	if size := proto.Size(n.core.State()); size > 1<<20 {
		t.Errorf("the state has %d bytes", size)
	}
	for i, chip := range n.core.Health().GetChips() {
		if want := 120 * min(15-i, 1); len(chip.GetReasons()) != want {
			t.Errorf("chip %d has %d reasons, want %d", i, len(chip.GetReasons()), want)
		}
		for _, r := range chip.GetReasons() {
			if got := len(r.GetOccurrencesMs()) + int(r.GetEarlierOccurrences()); got != 100 {
				t.Fatalf("%X is said to have occurred %d times", r.GetCode(), got)
			}
		}
	}
}

func TestMergedOccurrencesStillLeaveTheirWindow(t *testing.T) {
	n := ruledNode(1, &pb.FrequencyRule{Codes: codes(120), Times: 100, WindowSeconds: 60, Level: isolated})
	for range 300 {
		n.now = n.now.Add(time.Second)
		n.storm(1, codes(120), pb.Assertion_ASSERTION_NOTICE, 0)
	}
	if n.core.Unhealthy(0) {
		t.Error("isolated by 54 occurrences in a window")
	}
}

func TestMoreCodesThanCanBeCountedLoseNoIsolation(t *testing.T) {
	n := ruledNode(1, &pb.FrequencyRule{Codes: codes(1000), Times: 3, WindowSeconds: 86400, Level: isolated, ReleaseSeconds: 60})
	if n.storm(1, codes(1000), pb.Assertion_ASSERTION_NOTICE, 0); n.core.Unhealthy(0) {
		t.Fatal("isolated by one occurrence of each code")
	}
	n.restart()
	n.storm(1, codes(1), pb.Assertion_ASSERTION_NOTICE, 1) // the first code is among those that were dropped
	n.passTo(time.Hour, func() {})
	if reasons := n.core.Health().GetChips()[0].GetReasons(); len(reasons) != 1 || reasons[0].GetWho() != "npuguard" {
		t.Fatalf("the reasons are %v", reasons)
	}
	n.release(0, "on-call")
	if n.storm(1, codes(2)[1:], pb.Assertion_ASSERTION_NOTICE, 1); n.core.Unhealthy(0) {
		t.Error("what was dropped before the release still counts")
	}
}

func TestReasonsPastTheBoundIsolateOnlyIfTheyCouldKeepTheChipOut(t *testing.T) {
	for level, out := range map[pb.Level]bool{pb.Level_LEVEL_SUB_HEALTH_FAULT: false, pb.Level_LEVEL_SEPARATE_NPU: true} {
		n := newNode(1)
		n.policy.Rules.Duration = []*pb.DurationRule{{Codes: codes(200), FaultTimeoutSeconds: 1, Level: level}}
		n.start()
		for _, code := range codes(200) {
			n.event(&pb.FaultEvent{Code: code, Assertion: pb.Assertion_ASSERTION_OCCUR, Severity: pb.Severity_SEVERITY_MINOR})
		}
		n.passTo(time.Minute, func() {})
		// The codes that have a reason end, and the others go on.
		for _, code := range codes(128) {
			n.event(&pb.FaultEvent{Code: code, Assertion: pb.Assertion_ASSERTION_RECOVER})
		}
		if n.now = n.now.Add(time.Second); n.core.Unhealthy(0) != out {
			t.Errorf("at %s the chip is out: %v", level.Label(), !out)
		}
		if n.read(0); n.core.Unhealthy(0) != out {
			t.Errorf("at %s, after the releases, the chip is out: %v", level.Label(), !out)
		}
	}
}

// With 0.4 MiB each for the policy and a new one, and the facts of one step, this leaves a snapshot under the bus's 8 MiB.
func TestTheWorstStateIsBoundedOnAnyNode(t *testing.T) {
	for _, chips := range []int{16, 64, 256} {
		t.Run(fmt.Sprint(chips, " chips"), func(t *testing.T) {
			perChip := func(n int) int { return n * 16 / chips }
			all, words := codes(perChip(1200)), strings.Repeat("w", 1024)
			n := newNode(chips)
			n.policy.Rules.Frequency = []*pb.FrequencyRule{
				{Codes: all[:perChip(150)], Times: 100, WindowSeconds: 864000, Level: pb.Level_LEVEL_SEPARATE_NPU, ReleaseSeconds: 864000},
				{Codes: all[perChip(150):], Times: 100, WindowSeconds: 864000, Level: pb.Level_LEVEL_SUB_HEALTH_FAULT, ReleaseSeconds: 864000},
			}
			n.policy.Rules.Duration = []*pb.DurationRule{{Codes: []uint64{0x80E01801}, FaultTimeoutSeconds: 600, Level: pb.Level_LEVEL_SEPARATE_NPU}}
			withEveryLevel(n.inventory)
			n.start()
			for range perChip(128) - 5 {
				for chip := range uint32(chips) {
					n.isolate(chip)
					n.release(chip, "on-call")
				}
			}
			for chip := range uint32(chips) {
				for i := range 6 {
					isolate := &pb.Command_Isolate_{Isolate: &pb.Command_Isolate{Chip: chip}}
					n.apply(&pb.Fact{Body: &pb.Fact_Command{Command: &pb.Command{Who: words, Why: words, Action: isolate}}})
					if i < 5 {
						n.release(chip, words)
					}
				}
			}
			for chip := range uint32(chips) {
				maintain := &pb.Command_Maintain_{Maintain: &pb.Command_Maintain{Chips: []uint32{chip}, Seconds: 1}}
				n.apply(&pb.Fact{Body: &pb.Fact_Command{Command: &pb.Command{Who: words, Why: words, Action: maintain}}})
			}
			maintenance := n.core.State().GetMaintenance()
			n.now = n.now.Add(time.Second)
			n.storm(chips, all[:perChip(200)], pb.Assertion_ASSERTION_NOTICE, 99)
			for range 4 {
				n.storm(chips, all[perChip(200):perChip(456)], pb.Assertion_ASSERTION_NOTICE, 0)
			}
			n.storm(chips, all[perChip(600):], pb.Assertion_ASSERTION_OCCUR, 0)
			n.storm(chips, slices.Repeat([]uint64{0x80C98009}, 200), pb.Assertion_ASSERTION_NOTICE, 0)
			state := n.core.State()
			worst := withEveryJob(withAFullPast(state, words), words)
			worst.Maintenance = maintenance
			withEveryWait(worst, perChip(32))
			withEveryCheck(worst, words)
			withEveryPart(worst)
			saved := core.Restore(worst).State()
			if chips == 16 { // only an A3 has switches
				withEverySwitchFault(t, saved)
			}
			// A quarter of a megabyte of the 4 MiB is kept free.
			if size := proto.Size(saved); size > 4<<20-256<<10 {
				t.Errorf("the state has %d bytes", size)
			} else {
				t.Logf("%d bytes", size)
			}
			if !proto.Equal(core.Restore(state).State(), state) {
				t.Error("a restart changes the state")
			}
		})
	}
}

// withEverySwitchFault adds what the service saves of switches: a long table, all the faults that are kept, and the masks of many resets.
func withEverySwitchFault(t *testing.T, state *pb.UpgraderState) {
	now := stamp.Stamp{Boot: strings.Repeat("b", 36), Uptime: 1000 * time.Hour, Wall: time.UnixMilli(startMs)}
	table, reading := &pb.SwitchTable{Levels: map[string]pb.SwitchLevel{}}, &pb.SwitchReading{}
	for i := range uint32(500) {
		table.Levels[switches.Code{EventType: 1<<31 + i, SubType: 1 << 31}.String()] = pb.SwitchLevel_SWITCH_LEVEL_SEPARATE
	}
	for i := range uint32(switches.MaxActive) {
		reading.Active = append(reading.Active, &pb.SwitchFault{
			EventType: 1<<31 + i, SubType: 1 << 31, PeerKind: switches.PeerNPU, PeerId: 1 << 31, SwitchChip: 1 << 31, Port: 1 << 31, Stamp: now.Proto(),
		})
	}
	judge := switches.Restore(nil)
	judge.SetTable(table, nil, now)
	for i := range 20 {
		reset := &pb.Reset{Id: fmt.Sprint(strings.Repeat("r", 20), i), Group: state.GetMemory().GetInventory().GetChips()}
		judge.Apply(&pb.Fact{Stamp: now.Proto(), Body: &pb.Fact_ResetStarted{ResetStarted: &pb.ResetStarted{Info: reset}}})
	}
	judge.Apply(&pb.Fact{Stamp: now.Proto(), Body: &pb.Fact_SwitchesObserved{SwitchesObserved: &pb.SwitchesObserved{Reading: reading}}})
	if judge.Save(state); len(state.GetSwitches().GetFaults()) != switches.MaxActive {
		t.Errorf("the state has %d faults of switches", len(state.GetSwitches().GetFaults()))
	}
}

// withEveryLevel gives the chips more addresses than there is room for, and causes of gaps as long as they may be.
func withEveryLevel(inventory *pb.Inventory) {
	f := topology.Fabric{Board: 0x1A, Mainboard: 0x6C, Chips: map[npu.ChipID]topology.Endpoints{}}
	chips := len(inventory.GetChips())
	for id := range npu.ChipID(chips) {
		e := topology.Endpoints{Devices: []topology.Device{make(topology.Device, 2048/chips)}}
		if id < 10 {
			e.Unread = strings.Repeat(fmt.Sprint(id), 1000)
		}
		f.Chips[id] = e
	}
	topology.Describe(inventory, nil, f, topology.Host{Wiring: topology.Wiring{}})
}

// withEveryWait has the fleet's limit hold back as many reasons as each chip has room for.
func withEveryWait(state *pb.UpgraderState, room int) {
	chips := len(state.GetMemory().GetChips())
	n := ruledNode(chips, &pb.FrequencyRule{Codes: codes(room), Times: 100, WindowSeconds: 864000, Level: isolated, ReleaseSeconds: 864000})
	n.apply(&pb.Fact{Body: &pb.Fact_Brake{Brake: &pb.Brake{Limited: true, On: true}}})
	n.storm(chips, codes(room), pb.Assertion_ASSERTION_NOTICE, 99)
	braked := n.core.State()
	state.Brake = braked.GetBrake()
	for i, record := range state.GetMemory().GetChips() {
		record.Waiting = braked.GetMemory().GetChips()[i].GetWaiting()
	}
}

func TestAReasonWithNoRoomToWaitIsNotHeldBack(t *testing.T) {
	n := ruledNode(1, &pb.FrequencyRule{Codes: codes(33), Times: 1, WindowSeconds: 86400, Level: isolated})
	n.apply(&pb.Fact{Body: &pb.Fact_Brake{Brake: &pb.Brake{Limited: true, On: true}}})
	if n.storm(1, codes(32), pb.Assertion_ASSERTION_NOTICE, 0); n.core.Unhealthy(0) {
		t.Error("reasons within the bound are not held back")
	}
	if n.storm(1, codes(33)[32:], pb.Assertion_ASSERTION_NOTICE, 0); !n.core.Unhealthy(0) {
		t.Error("a reason past the bound is lost")
	}
}

// withEveryJob fills what is kept to tell bursts, each chip's part beyond its bound.
func withEveryJob(state *pb.UpgraderState, words string) *pb.UpgraderState {
	const id = 1 << 63
	at := state.GetMemory().GetTimeline().GetLatest()
	job := &pb.BurstMemory_Job{Id: id, Pod: words[:317], Uid: words[:64], Chips: []uint32{253, 254, 255}, LeftNanos: new(at.GetElapsedNanos())}
	state.Memory.Jobs = slices.Repeat([]*pb.BurstMemory_Job{job}, 128)
	for _, record := range state.GetMemory().GetChips() {
		record.Hits = slices.Repeat([]*pb.BurstMemory_Hit{{Job: id, Code: firstCode, From: at, To: at, Untold: 1 << 32}}, 100)
		record.Strikes = slices.Repeat([]*pb.BurstMemory_Strike{{Job: id, Code: firstCode, ElapsedNanos: at.GetElapsedNanos()}}, 100)
	}
	return state
}

// withAFullPast gives each release a cause of its own, and fills what is kept of commands and of other products.
func withAFullPast(state *pb.UpgraderState, words string) *pb.UpgraderState {
	state = proto.CloneOf(state)
	for _, record := range state.GetMemory().GetChips() {
		for i, code := range codes(len(record.GetSpells())) {
			record.Spells[i].Code = code
		}
	}
	spells := slices.Repeat(state.GetMemory().GetChips()[0].GetSpells()[:1], 5)
	state.Memory.Former = slices.Repeat([]*pb.UpgraderMemory_Former{{Product: pb.Product_PRODUCT_A5, Spells: spells}}, 64)
	reason := &pb.Reason{Code: 0x80E18005, Spelling: "80E18005", Kind: byFrequency, Level: isolated, UpgradeTimeMs: startMs, OccurrencesMs: []int64{startMs}}
	reasons := append(slices.Repeat([]*pb.Reason{reason}, 15), &pb.Reason{Who: words, Why: words})
	state.SetAside = slices.Repeat([]*pb.SetAside{{ChipName: "npu-0", Product: pb.Product_PRODUCT_A5, Reasons: reasons}}, 64)
	state.Commands = slices.Repeat([]*pb.CommandResult{{Id: words[:256], Refusal: words[:80]}}, 256)
	return state
}

func TestAStateFromBeforeTheBoundsShrinksAndKeepsItsChipsOut(t *testing.T) {
	n := ruledNode(16, &pb.FrequencyRule{Codes: codes(400), Times: 100, WindowSeconds: 86400, Level: pb.Level_LEVEL_SEPARATE_NPU, ReleaseSeconds: 60})
	n.storm(16, codes(1), pb.Assertion_ASSERTION_NOTICE, 98)
	state := n.core.State()
	for chip, record := range state.GetMemory().GetChips() {
		for _, code := range codes(200)[1:] {
			track := proto.CloneOf(record.GetTracks()[0])
			track.Code = code
			record.Tracks = append(record.Tracks, track)
			if chip > 0 {
				record.Reasons = append(record.Reasons, &pb.UpgraderMemory_Standing{Reason: &pb.Reason{
					Code: code, Kind: pb.ReasonKind_REASON_KIND_FREQUENCY, Level: pb.Level_LEVEL_SEPARATE_NPU, OccurrencesMs: track.GetOccurrences().GetWallMs(),
				}})
			}
		}
	}
	n.core = core.Restore(state)
	if before, after := proto.Size(state), proto.Size(n.core.State()); before < 6<<20 || after > 1<<20 {
		t.Errorf("%d bytes became %d", before, after)
	}
	announced := 0
	n.decided = func(f *pb.Fact) {
		if f.GetEscalated().GetReason().GetWho() == "npuguard" {
			announced++
		}
	}
	n.storm(1, codes(200)[199:], pb.Assertion_ASSERTION_NOTICE, 0)
	if !n.core.Unhealthy(0) {
		t.Error("a count of 99 was lost")
	}
	if n.passTo(time.Hour, func() {}); announced != 15 || !n.core.Unhealthy(15) || n.core.Unhealthy(0) {
		t.Errorf("%d isolations stand in for the reasons that were dropped", announced)
	}
}
