package core_test

import (
	"testing"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/npuguard/npuguard/internal/npu"
	"github.com/npuguard/npuguard/internal/span"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

func TestStormOfCodesNeitherOutgrowsAMessageNorCostsARuleItsCount(t *testing.T) {
	const ruled = 0x80E18005
	n := newNode(16)
	n.start()
	n.setRules(ruled, &pb.FrequencyRule{Times: 3, WindowSeconds: 86400, Level: isolated}, nil)
	notice := func(chip uint32, code uint64, repeats uint32) {
		n.now = n.now.Add(time.Second)
		n.event(&pb.FaultEvent{Chip: chip, Code: code, Repeats: repeats, Assertion: pb.Assertion_ASSERTION_NOTICE, Traceparent: string(span.Root("fault"))})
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
