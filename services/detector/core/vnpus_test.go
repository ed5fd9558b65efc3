package core_test

import (
	"fmt"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/npuguard/npuguard/internal/model/hang"
	"github.com/npuguard/npuguard/internal/model/npu"
	"github.com/npuguard/npuguard/internal/model/pick"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
	"github.com/npuguard/npuguard/services/detector/core"
)

// splitRig has one chip, and plays the resetter too.
type splitRig struct {
	*rig
	t        rapid.TB
	resetter *pb.Snapshot
	gone     []string // the facts
}

func newSplitRig(t rapid.TB) *splitRig {
	r := &splitRig{rig: newRig(1), t: t, resetter: &pb.Snapshot{Epoch: "e"}}
	r.reported = func(report core.Report) {
		for _, gone := range report.VNPUsGone {
			r.gone = append(r.gone, fmt.Sprint(gone.GetResetId(), vnpuIDs(gone.GetVnpus())))
		}
	}
	r.has(100, 101, 104)
	r.ResetterAt(r.resetter)
	r.pass(time.Second)
	return r
}

func vnpuIDs(vnpus []*pb.Vnpu) []uint32 { return pick.Each(vnpus, (*pb.Vnpu).GetId) }

// has sets what the driver says. The ids below 104 are of one template, and the rest of another.
func (r *splitRig) has(ids ...uint32) {
	chip := r.inventory.GetChips()[0]
	chip.Vnpus, chip.VnpusUnknown = uint32(len(ids)), false
	chip.VnpuList = pick.Each(ids, func(id uint32) *pb.Vnpu {
		return &pb.Vnpu{Id: id, Template: map[bool]string{true: "vir01", false: "vir04"}[id < 104]}
	})
}

func (r *splitRig) chip() *pb.Chip { return r.saved.GetInventory().GetChips()[0] }

// begin gives the fact. The resetter's state follows with tell.
func (r *splitRig) begin(id string) {
	info := &pb.Reset{Id: id, Group: []*pb.Chip{r.chip()}}
	r.resetter = &pb.Snapshot{Epoch: "e", Serial: r.resetter.GetSerial() + 1, Body: &pb.Snapshot_Resetter{Resetter: &pb.ResetterState{Current: info}}}
	r.ResetStarted(&pb.Fact{Epoch: "e", Serial: r.resetter.GetSerial(), Stamp: r.now.Proto(), Body: &pb.Fact_ResetStarted{ResetStarted: &pb.ResetStarted{Info: info}}})
	r.flush()
}

func (r *splitRig) tell() {
	r.Resetting(r.resetter.GetResetter().GetCurrent())
	r.ResetterAt(r.resetter)
}

func (r *splitRig) end() {
	r.resetter.GetResetter().Phase = pb.ResetPhase_RESET_PHASE_REREAD
	r.tell()
}

func (r *splitRig) want(after time.Duration, want string) {
	r.t.Helper()
	r.pass(after)
	c := r.chip()
	if have := fmt.Sprint(vnpuIDs(c.GetVnpuList()), " unknown=", c.GetVnpusUnknown(), " gone=", vnpuIDs(c.GetVnpusGone().GetVnpus()), " facts=", r.gone); have != want {
		r.t.Fatalf("the chip has %s, want %s", have, want)
	}
}

func TestVNPUsAreUnknownFromAResetUntilTheyAreReadAfterIt(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		r := newSplitRig(t)
		meanwhile := func() {
			for _, what := range rapid.SliceOfN(rapid.SampledFrom([]string{"wait", "restart", "tell"}), 0, 3).Draw(t, "meanwhile") {
				switch what {
				case "restart":
					r.restart()
					r.want(time.Second, "[100 101 104] unknown=true gone=[] facts=[]")
					r.tell()
				case "tell":
					r.tell()
				}
				r.want(time.Minute, "[100 101 104] unknown=true gone=[] facts=[]")
			}
		}
		r.begin("r1")
		meanwhile()
		r.has() // as it boots
		meanwhile()
		r.has(100, 101, 104)
		r.inventory.GetChips()[0].VnpusUnknown = true // the query fails, and the worker remembers
		r.end()
		meanwhile()
		r.has(102)
		r.want(time.Minute, "[102] unknown=false gone=[101 104] facts=[r1[101 104]]")
		r.restart()
		r.tell()
		r.want(time.Minute, "[102] unknown=false gone=[101 104] facts=[r1[101 104]]")
	})
}

func TestLostVNPUsAreToldUntilMadeAgainOrDismissed(t *testing.T) {
	r := newSplitRig(t)
	r.inventory.GetChips()[0].VnpusUnknown = true
	r.want(time.Minute, "[100 101 104] unknown=false gone=[] facts=[]")
	r.has(100, 101) // by hand
	r.want(time.Minute, "[100 101] unknown=false gone=[] facts=[]")
	r.begin("r1")
	r.has(102, 103)
	r.end()
	r.want(0, "[102 103] unknown=false gone=[] facts=[]")

	r.begin("r2")
	r.has()
	r.end()
	r.want(0, "[] unknown=false gone=[102 103] facts=[r2[102 103]]")
	r.has(100, 104)
	r.want(time.Minute, "[100 104] unknown=false gone=[103] facts=[r2[102 103]]")
	r.Dismiss("first", 0)
	r.Dismiss("second", 0)
	r.want(time.Minute, "[100 104] unknown=false gone=[] facts=[r2[102 103]]")
	if results := r.saved.GetCommands(); len(results) != 2 || results[0].GetRefusal() != "" || results[1].GetRefusal() == "" {
		t.Errorf("the results are %v", results)
	}
}

func TestAReadingThatBeganDuringAResetSettlesNothing(t *testing.T) {
	r := newSplitRig(t)
	r.begin("r1")
	r.Begin(core.Refresh)
	r.end()
	r.Refreshed(r.inventory, r.now)
	r.has()
	r.want(0, "[] unknown=false gone=[100 101 104] facts=[r1[100 101 104]]")
}

func TestALostStateMakesNoNewsOfOldResets(t *testing.T) {
	r := newSplitRig(t)
	info := &pb.Reset{Id: "r0", Group: []*pb.Chip{r.chip()}}
	old := &pb.Fact{Epoch: "e", Stamp: r.now.Proto(), Body: &pb.Fact_ResetStarted{ResetStarted: &pb.ResetStarted{Info: info}}}
	r.has(100) // by hand, long after that reset
	r.pass(time.Hour)
	r.saved = nil
	r.restart()
	r.tell()
	r.ResetStarted(old)
	r.want(time.Minute, "[100] unknown=false gone=[] facts=[]")
	r.begin("r1")
	r.has()
	r.end()
	r.want(0, "[] unknown=false gone=[100] facts=[r1[100]]")
}

func TestAForgottenChipOwesNoVNPUs(t *testing.T) {
	r := newSplitRig(t)
	r.begin("r1")
	r.inventory.GetChips()[0].Id = 1
	r.end()
	r.pass(time.Minute)
	r.Forget(0)
	r.inventory.GetChips()[0].Id = 0
	r.has()
	r.want(time.Minute, "[] unknown=false gone=[] facts=[]")
}

func TestUnderDynamicVNPUOnlyThoseMadeByHandAreMissedAndNoneKeepsAChipOut(t *testing.T) {
	r := newSplitRig(t)
	r.begin("r1")
	r.has()
	r.end()
	r.want(0, "[] unknown=false gone=[100 101 104] facts=[r1[100 101 104]]")

	r.asked.Division, r.gone = pb.Division_DIVISION_DYNAMIC_VNPU, nil
	r.restart()
	r.tell()
	r.has(100, 101, 104)
	r.AllocatorAt(&pb.AllocatorState{Memory: &pb.AllocatorMemory{Splits: []*pb.AllocatorMemory_Split{
		{Template: "vir01", Vnpu: &pb.Vnpu{Id: 101, Template: "vir01"}},
		{Template: "vir04", Before: []uint32{100, 101}}, // the driver has not answered
		{Chip: 1, Template: "vir01"},
	}}})
	r.want(time.Minute, "[100 101 104] unknown=false gone=[] facts=[]")
	r.AllocatorAt(&pb.AllocatorState{}) // it has destroyed its own, and the inventory lags
	r.begin("r2")
	r.has()
	r.end()
	r.want(0, "[] unknown=false gone=[] facts=[r2[100]]")
}

func TestASplitChipNeverHangs(t *testing.T) {
	r := newSplitRig(t)
	r.jobs.settings, r.jobs.on = hang.Defaults(), map[npu.ChipID]*job{0: {pids: []int32{7}}}
	r.WatchHangs(r.jobs.settings, r.now)
	for _, ids := range [][]uint32{{100}, nil, {100}} {
		r.has(ids...)
		if r.pass(time.Hour); r.Active(0, npu.CodeHang) != (ids == nil) {
			t.Fatalf("with the vNPUs %v the hangs are %v", ids, r.saved.GetHangs())
		}
	}
}
