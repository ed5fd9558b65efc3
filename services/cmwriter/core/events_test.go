package core_test

import (
	"testing"

	"github.com/npuguard/npuguard/internal/model/fact"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
	"github.com/npuguard/npuguard/services/cmwriter/core"
)

func TestEachKindThatTheTableGivesAnEventHasWords(t *testing.T) {
	examples := map[string]*pb.Fact{}
	for _, f := range []*pb.Fact{
		{Body: &pb.Fact_Faults{Faults: &pb.FaultsObserved{Events: []*pb.FaultEvent{{Code: severe}}}}},
		{Body: &pb.Fact_Escalated{Escalated: &pb.Escalated{}}},
		{Body: &pb.Fact_Released{Released: &pb.Released{}}},
		{Body: &pb.Fact_HeldBack{HeldBack: &pb.HeldBack{}}},
		{Body: &pb.Fact_PartChanged{PartChanged: &pb.PartChanged{}}},
		{Body: &pb.Fact_PartNews{PartNews: &pb.PartNews{}}},
		{Body: &pb.Fact_VnpusGone{VnpusGone: &pb.VnpusGone{}}},
		{Body: &pb.Fact_CheckChanged{CheckChanged: &pb.CheckChanged{Result: &pb.CheckResult{End: pb.CheckEnd_CHECK_END_FAILED}}}},
		{Body: &pb.Fact_Maintenance{Maintenance: &pb.MaintenanceChanged{}}},
		{Body: &pb.Fact_DrainStep{DrainStep: &pb.DrainStep{Kind: pb.DrainStep_KIND_GAVE_UP}}},
		{Body: &pb.Fact_Reboot{Reboot: &pb.Reboot{Stage: pb.RebootStage_REBOOT_STAGE_ASKED}}},
		{Body: &pb.Fact_HookRan{HookRan: &pb.HookRan{Events: []*pb.NodeEvent{{Message: "drained"}}}}},
		{Body: &pb.Fact_Policy{Policy: &pb.Policy{Problems: []*pb.Problem{{Message: "broken"}}}}},
	} {
		examples[fact.KindOf(f).Subject] = f
	}
	for _, kind := range fact.Kinds() {
		w, state := newWorld(t), &pb.CmwriterState{}
		if f := examples[kind.Subject]; f != nil {
			f.Stamp = w.now.Proto()
			core.New(w.cfg, state, w.now).Fact(w.now, 1, f)
		}
		if made := len(state.GetEvents()) > 0; made != kind.Event {
			t.Errorf("%s: the table says Event is %v, and its example made %v", kind.Subject, kind.Event, state.GetEvents())
		}
	}
}
