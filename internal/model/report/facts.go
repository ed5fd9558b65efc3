package report

import (
	"maps"
	"time"

	"github.com/npuguard/npuguard/internal/model/npu"
	"github.com/npuguard/npuguard/internal/model/pick"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

// relapseWithin is for how long a release counts, as it does for the rules.
const relapseWithin = 30 * 24 * time.Hour

// addFacts counts the resets and the releases of one node.
func (s *Sum) addFacts(all slots, entries []*pb.RecordEntry) {
	type chipCode struct {
		chip uint32
		code uint64
	}
	released := map[chipCode]int64{}
	keepsOut := func(r *pb.Reason) bool { return npu.Code(r.GetCode()).KeepsOut(r.GetLevel()) }
	for _, e := range entries {
		at := e.GetTimeMs()
		if !s.has(at) {
			continue
		}
		switch body := e.GetFact().GetBody().(type) {
		case *pb.Fact_ResetFinished:
			s.addReset(all, body.ResetFinished, at)
		case *pb.Fact_PartChanged:
			maps.DeleteFunc(released, func(k chipCode, _ int64) bool { return k.chip == body.PartChanged.GetChip() })
		case *pb.Fact_Released:
			r := body.Released.GetRelease()
			key := chipCode{body.Released.GetChip(), r.GetReason().GetCode()}
			// Two rules may each have given the chip a reason for the code.
			if _, already := released[key]; !already && keepsOut(r.GetReason()) && !r.GetWithdrawn() && r.GetKind() != pb.ReleaseKind_RELEASE_KIND_SET_ASIDE {
				released[key] = at
				count(s.relapses, key.code, ratio{of: 1})
			}
		case *pb.Fact_Escalated:
			key := chipCode{body.Escalated.GetChip(), body.Escalated.GetReason().GetCode()}
			if since, was := released[key]; was && keepsOut(body.Escalated.GetReason()) {
				if delete(released, key); at-since <= relapseWithin.Milliseconds() {
					count(s.relapses, key.code, ratio{hit: 1})
					s.partAt(all, key.chip, at).relapses++
				}
			}
		}
	}
}

func (s *Sum) addReset(all slots, end *pb.ResetFinished, at int64) {
	one := ratio{of: 1}
	if outcome := end.GetResult().GetOutcome(); outcome == pb.Outcome_OUTCOME_ABORTED {
		return
	} else if outcome == pb.Outcome_OUTCOME_SUCCEEDED {
		one.hit = 1
	}
	s.partAt(all, end.GetInfo().GetChip(), at).resets++
	codes := pick.Distinct(end.GetInfo().GetCodes())
	if len(codes) == 0 {
		codes = []uint64{0}
	}
	for _, code := range codes {
		count(s.cures, code, one)
	}
}

func count(byCode map[string]ratio, code uint64, more ratio) {
	name := ""
	if code != 0 {
		name = npu.Code(code).String()
	}
	byCode[name] = ratio{byCode[name].of + more.of, byCode[name].hit + more.hit}
}
