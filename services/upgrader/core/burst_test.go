package core_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"google.golang.org/protobuf/proto"
	"pgregory.net/rapid"

	"github.com/npuguard/npuguard/internal/model/npu"
	"github.com/npuguard/npuguard/internal/model/pick"
	"github.com/npuguard/npuguard/internal/testkit/scenario"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

// pods reads "[NAME[#UID]=CHIP,CHIP...]...", which is all that holds chips.
func (p *player) pods(args []string) {
	usage := &pb.Usage{}
	for _, arg := range args {
		pod, chips, _ := strings.Cut(arg, "=")
		name, uid, _ := strings.Cut(pod, "#")
		for chip := range strings.SplitSeq(chips, ",") {
			usage.Holders = append(usage.Holders, &pb.Holder{Chip: p.number(chip), Pod: name, Uid: uid})
		}
	}
	p.apply(&pb.Fact{Body: &pb.Fact_Usage{Usage: usage}})
}

func describeBurst(b *pb.Burst) string {
	return fmt.Sprintf("burst of %s in %s: %s", npu.Code(b.GetCode()), b.GetPod(), strings.Join(pick.Each(b.GetShares(), func(s *pb.Burst_Share) string {
		return fmt.Sprint("chip ", s.GetChip(), " x", s.GetCount(), map[bool]string{true: " counts"}[s.GetCounted()])
	}), ", "))
}

func TestNoBurstIsPutDownToAPodWithOnlyPartsOfChips(t *testing.T) {
	const code = 0x80E21007
	for part, counts := range map[string]bool{"": false, "Ascend310P-0-0": true} {
		n := ruledNode(3, &pb.FrequencyRule{Codes: []uint64{code}, Times: 2, WindowSeconds: 86400, Level: isolated})
		held := pick.Each([]uint32{0, 1, 2}, func(chip uint32) *pb.Holder { return &pb.Holder{Chip: chip, Pod: "ml/serve", Unit: part} })
		n.apply(&pb.Fact{Body: &pb.Fact_Usage{Usage: &pb.Usage{Holders: held}}})
		for _, chip := range []uint32{0, 1, 2, 0} {
			n.passTo(n.elapsed+2*time.Second, func() {})
			n.event(&pb.FaultEvent{Chip: chip, Code: code, Assertion: pb.Assertion_ASSERTION_NOTICE})
		}
		if out := n.core.Unhealthy(0); out != counts {
			t.Errorf("with the part %q, chip 0 is out: %t", part, out)
		}
	}
}

// The model looks back over all occurrences at once: one is the job's if any 30 s around it have three of the pod's chips.
func TestExactlyTheFaultsOutsideBurstsCount(t *testing.T) {
	const code, times = 0x80E21007, 3
	type fault struct {
		chip uint32
		at   time.Duration
	}
	scenario.Random(t, 300, func(t *rapid.T) {
		n := ruledNode(5, &pb.FrequencyRule{Codes: []uint64{code}, Times: times, WindowSeconds: 86400, Level: isolated})
		held := pick.Each([]uint32{0, 1, 2, 3}, func(chip uint32) *pb.Holder { return &pb.Holder{Chip: chip, Pod: "ml/train"} })
		n.apply(&pb.Fact{Body: &pb.Fact_Usage{Usage: &pb.Usage{Holders: held}}})
		var faults []fault
		told := make([]int, 5)
		n.decided = func(f *pb.Fact) {
			for _, share := range f.GetBurst().GetShares() {
				told[share.GetChip()] += int(share.GetCount())
			}
		}
		inBurst := func(f fault) bool {
			return f.chip < 4 && slices.ContainsFunc(faults, func(first fault) bool {
				inside := func(o fault) bool { return o.chip < 4 && first.at <= o.at && o.at <= first.at+30*time.Second }
				return inside(f) && len(pick.Distinct(pick.Each(pick.All(faults, inside), func(o fault) uint32 { return o.chip }))) >= 3
			})
		}
		for range 25 {
			n.passTo(n.elapsed+time.Duration(rapid.SampledFrom([]int{0, 1, 10, 15, 20, 31, 70}).Draw(t, "seconds"))*time.Second, func() {})
			faults = append(faults, fault{rapid.Uint32Range(0, 4).Draw(t, "chip"), n.elapsed})
			n.event(&pb.FaultEvent{Chip: faults[len(faults)-1].chip, Code: code, Assertion: pb.Assertion_ASSERTION_NOTICE})
			if before := n.core.State(); rapid.Bool().Draw(t, "restart") {
				if n.restart(); !proto.Equal(before, n.core.State()) {
					t.Fatal("a restart changed the state")
				}
			}
			for chip := range uint32(5) {
				own := pick.All(faults, func(f fault) bool { return f.chip == chip })
				excused := len(pick.All(own, inBurst))
				if out := n.core.Unhealthy(npu.ChipID(chip)); out != (len(own)-excused >= times) || told[chip] != excused {
					t.Fatalf("chip %d has %d faults, %d in bursts; %d were told, and it is out: %v", chip, len(own), excused, told[chip], out)
				}
			}
		}
	})
}

func TestBurstsOfMoreRuledCodesThanCanBeRememberedCount(t *testing.T) {
	n := ruledNode(3, &pb.FrequencyRule{Codes: codes(49), Times: 1, WindowSeconds: 86400, Level: isolated})
	held := pick.Each([]uint32{0, 1, 2}, func(chip uint32) *pb.Holder { return &pb.Holder{Chip: chip, Pod: "ml/train"} })
	n.apply(&pb.Fact{Body: &pb.Fact_Usage{Usage: &pb.Usage{Holders: held}}})
	n.storm(3, codes(300)[100:], pb.Assertion_ASSERTION_NOTICE, 0) // which have no rule, and give way
	if n.storm(3, codes(48), pb.Assertion_ASSERTION_NOTICE, 0); n.core.Unhealthy(0) {
		t.Error("bursts within the bound count")
	}
	if n.storm(3, codes(49)[48:], pb.Assertion_ASSERTION_NOTICE, 0); !n.core.Unhealthy(0) {
		t.Error("a burst that is not remembered is excused")
	}
}
