package deviceinfo

import (
	"cmp"
	"slices"
	"strings"

	"github.com/npuguard/npuguard/internal/model/npu"
	"github.com/npuguard/npuguard/internal/model/pick"
	"github.com/npuguard/npuguard/internal/model/unit"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

// The values of [Fault.Type]. They name a side of the chip, and say nothing of its health.
const (
	ChipSide    = "CardUnhealthy"
	NetworkSide = "CardNetworkUnhealthy"
)

// Fault is an entry of the fault list: one side of one chip.
type Fault struct {
	Type            string               `json:"fault_type"`
	Chip            string               `json:"npu_name"`
	LargeModelLevel string               `json:"large_model_fault_level"`
	Level           string               `json:"fault_level"`
	Handling        string               `json:"fault_handling"`
	Codes           string               `json:"fault_code"`
	ByCode          map[string]CodeState `json:"fault_time_and_level_map"`
}

// CodeState is what a [Fault] says of one of its codes.
type CodeState struct {
	Time  int64  `json:"fault_time"` // Unix milliseconds
	Level string `json:"fault_level"`
}

// side is the part of a chip's verdict that one entry covers.
type side struct {
	name      string
	unhealthy bool
	level     pb.Level
	raised    pb.Level // the worst level that an escalation gives the side
	faults    []*pb.Fault
	reasons   []*pb.Reason // those with a code
}

// chipFault is an entry that has no name yet, and the names under which it should be listed, the most needed first.
type chipFault struct {
	Fault
	names []string
}

type chipFaults []chipFault

func faults(health *pb.Health, allocator *pb.AllocatorState, maxCodes int) (all chipFaults) {
	for _, chip := range health.GetChips() {
		for _, s := range sides(chip) {
			if s.unhealthy || len(s.faults) > 0 {
				all = append(all, chipFault{s.entry(maxCodes), unit.HeldFirst(health.GetInventory(), chip.GetChip(), allocator)})
			}
		}
	}
	return all
}

// within lists each fault under its first name, and under as many more as so many bytes hold. Each gets its second before any its third.
func (all chipFaults) within(spare int) []Fault {
	costs, counts := make([]int, len(all)), slices.Repeat([]int{1}, len(all))
	for grown := true; grown; {
		grown = false
		for i, f := range all {
			if counts[i] == len(f.names) || spare <= 0 {
				continue
			}
			if costs[i] == 0 {
				costs[i] = len(compact(compact(f.Fault))) // the list is a string in JSON; its two quotes make up for the comma
			}
			if cost := costs[i] + len(f.names[counts[i]]); cost <= spare {
				spare, grown = spare-cost, true
				counts[i]++
			}
		}
	}
	entries := []Fault{}
	for i, f := range all {
		// Sorted, so that a pod that comes or goes changes nothing while all are listed.
		for _, f.Chip = range slices.Sorted(slices.Values(f.names[:counts[i]])) {
			entries = append(entries, f.Fault)
		}
	}
	return entries
}

// sides returns the network side and then the chip side.
func sides(chip *pb.ChipHealth) []*side {
	network := &side{name: NetworkSide, unhealthy: chip.GetNetworkUnhealthy(), level: chip.GetNetworkLevel()}
	own := &side{name: ChipSide, unhealthy: unhealthy(chip), level: chip.GetLevel()}
	if chip.GetIsolationId() != "" {
		own.raised = pb.Level_LEVEL_MANUALLY_SEPARATE_NPU
	}
	of := func(code uint64) *side {
		if npu.Code(code).Network() {
			return network
		}
		return own
	}
	for _, f := range chip.GetFaults() {
		s := of(f.GetCode())
		s.faults = append(s.faults, f)
	}
	for _, r := range chip.GetReasons() {
		if s := of(r.GetCode()); r.GetCode() != 0 {
			s.reasons, s.raised = append(s.reasons, r), pb.Worse(s.raised, r.GetLevel())
		}
	}
	return []*side{network, own}
}

func (s *side) entry(maxCodes int) Fault {
	level := pb.Worse(s.level, s.raised).Label()
	entry := Fault{Type: s.name, LargeModelLevel: level, Level: level, Handling: level, ByCode: map[string]CodeState{}}
	type code struct {
		value    uint64
		spelling string
		level    pb.Level
		active   *pb.Fault
	}
	var codes []code
	add := func(c code) {
		if !slices.ContainsFunc(codes, func(other code) bool { return other.value == c.value }) {
			codes = append(codes, c)
		}
	}
	for _, f := range s.faults {
		add(code{f.GetCode(), f.GetSpelling(), f.GetLevel(), f})
	}
	for _, r := range s.reasons {
		add(code{r.GetCode(), r.GetSpelling(), r.GetLevel(), nil})
	}
	var spellings []string
	// The newest weigh most, as the others have had their turn to be seen.
	for _, c := range weightiest(codes, maxCodes, func(c code) (pb.Level, int64) { return c.level, c.active.GetSinceMs() }) {
		spelling := spell(c.value, c.spelling)
		spellings, entry.ByCode[spelling] = append(spellings, spelling), s.state(c.value, c.active)
	}
	entry.Codes = strings.Join(spellings, ",")
	return entry
}

// state gives an escalated code the time and level of its reasons, and any other the side's escalation.
func (s *side) state(code uint64, active *pb.Fault) CodeState {
	own := pick.All(s.reasons, func(r *pb.Reason) bool { return r.GetCode() == code })
	if len(own) == 0 {
		return CodeState{active.GetSinceMs(), pb.Worse(active.GetLevel(), s.raised).Label()}
	}
	newest, level := int64(0), active.GetLevel()
	for _, r := range own {
		newest, level = max(newest, r.GetUpgradeTimeMs()), pb.Worse(level, r.GetLevel())
	}
	return CodeState{newest, level.Label()}
}

func spell(code uint64, spelling string) string { return cmp.Or(spelling, npu.Code(code).String()) }
