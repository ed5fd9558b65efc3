package fleettest

import (
	"cmp"
	"slices"

	"github.com/npuguard/npuguard/internal/model/npu"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

// The codes of a fleet, unless it names others. They have the levels and rules that Huawei gives them.
const (
	Twice    npu.Code = 0x80E01801 // harmful; the second in a day isolates the chip for good
	Thrice   npu.Code = 0x80E18005 // harmful; the third in a day does
	Unruled  npu.Code = 0x80CB8002 // harmful, with no rule
	Harmless npu.Code = 0x80E18006
	Chatter  npu.Code = 0x80E21007 // harmless too
)

// HarmfulCodes returns the codes that end a job and need a reset.
func HarmfulCodes() []npu.Code { return []npu.Code{Twice, Thrice, Unruled} }

// NoiseCodes returns the codes that do no harm. The link is never down for long enough to count.
func NoiseCodes() []npu.Code { return []npu.Code{Harmless, Chatter, npu.CodeLinkDown} }

// otherCodes never occur. They give the table the size of Huawei's, which each checkpoint carries.
const otherCodes, firstOther = 800, 0x8A000000

// Stock returns a new policy with Huawei's stock rules for the fleet's codes.
func Stock() *pb.Policy {
	const isolate, day, link = pb.Level_LEVEL_MANUALLY_SEPARATE_NPU, 86_400, uint64(npu.CodeLinkDown)
	table := &pb.CodeTable{}
	list := func(level pb.Level, codes ...npu.Code) {
		for _, code := range codes {
			table.Entries = append(table.Entries, &pb.CodeTable_Entry{Code: uint64(code), Level: level, Digits: 8})
		}
	}
	list(pb.Level_LEVEL_NOT_HANDLE_FAULT, NoiseCodes()...)
	list(pb.Level_LEVEL_RESTART_REQUEST, Unruled)
	list(pb.Level_LEVEL_RESTART_BUSINESS, Twice)
	list(pb.Level_LEVEL_RESTART_NPU, Thrice, npu.CodeDropped)
	for i := range npu.Code(otherCodes) {
		list(pb.Level_LEVEL_SEPARATE_NPU, firstOther+i)
	}
	slices.SortFunc(table.Entries, func(a, b *pb.CodeTable_Entry) int { return cmp.Compare(a.GetCode(), b.GetCode()) })
	return &pb.Policy{Table: table, Rules: &pb.Rules{
		Frequency: []*pb.FrequencyRule{
			{Codes: []uint64{uint64(Twice)}, WindowSeconds: day, Times: 2, Level: isolate},
			{Codes: []uint64{uint64(Thrice)}, WindowSeconds: day, Times: 3, Level: isolate},
			{Codes: []uint64{link}, WindowSeconds: day, Times: 5, Level: isolate, ReleaseSeconds: 2 * day},
		},
		Duration: []*pb.DurationRule{{Codes: []uint64{link}, FaultTimeoutSeconds: 20, RecoverTimeoutSeconds: 60, Level: pb.Level_LEVEL_PRE_SEPARATE_NPU}},
	}}
}
