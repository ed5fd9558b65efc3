package digest

import (
	"slices"

	"github.com/npuguard/npuguard/internal/model/pick"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

// namedCodes returns the codes that a view of the chips may look up.
func namedCodes(chips []*pb.ChipHealth) map[uint64]bool {
	named := map[uint64]bool{}
	for _, h := range chips {
		for _, f := range h.GetFaults() {
			named[f.GetCode()] = true
		}
		for _, r := range h.GetReasons() {
			named[r.GetCode()] = true
		}
		for _, p := range h.GetProgress() {
			named[p.GetCode()] = true
		}
		for _, cause := range h.GetLife().GetCauses() {
			named[cause.GetCode()] = true
		}
		named[h.GetFlapping().GetCode()], named[h.GetHeldBack().GetCode()] = true, true
	}
	return named
}

func wordsOf(g *pb.Glossary, named map[uint64]bool) *pb.Glossary {
	if g == nil {
		return nil
	}
	return &pb.Glossary{Codes: g.GetCodes(), Entries: pick.All(g.GetEntries(), func(e *pb.Glossary_Entry) bool { return named[e.GetCode()] })}
}

// keepRules cuts the rules down to those codes.
func keepRules(d *pb.Digest, named map[uint64]bool) {
	rules := d.GetUpgrader().GetPolicy().GetRules()
	if rules == nil {
		return
	}
	unused := func(codes *[]uint64) bool {
		*codes = slices.DeleteFunc(*codes, func(code uint64) bool { return !named[code] })
		return len(*codes) == 0
	}
	rules.Frequency = slices.DeleteFunc(rules.Frequency, func(r *pb.FrequencyRule) bool { return unused(&r.Codes) })
	rules.Duration = slices.DeleteFunc(rules.Duration, func(r *pb.DurationRule) bool { return unused(&r.Codes) })
}
