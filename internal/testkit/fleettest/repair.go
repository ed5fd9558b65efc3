package fleettest

import (
	"fmt"
	"slices"
	"time"

	"github.com/npuguard/npuguard/internal/model/npu"
	"github.com/npuguard/npuguard/internal/model/pick"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

const (
	idleWait = 10 * time.Second // from the last job's end to the reset
	bootTime = 90 * time.Second // of a group, after its reset
)

// repair is the hold of the node's chips, and then their reset, as under --reset-drain=evict.
type repair struct {
	chip      uint32
	announced bool
	free      bool      // of jobs, so the reset is planned or runs
	reset     *pb.Reset // once it runs
}

// followHealth ends the job of a chip that has gone out, and calls the person.
func (n *node) followHealth() {
	for id := range uint32(Chips) {
		c, out := &n.chips[id], n.upgrader.Unhealthy(npu.ChipID(id))
		if c.out == out {
			continue
		}
		if c.out, n.review = out, true; !out {
			continue
		}
		c.stays++
		n.crash(c.job)
		if stay := c.stays; n.fleet.Attend > 0 {
			n.after(n.fleet.Attend, func() {
				if c.out && c.stays == stay {
					n.attend(id)
				}
			})
		}
	}
}

func (n *node) attend(id uint32) {
	for _, f := range slices.Clone(n.chips[id].faults) {
		if f.resets > 0 {
			n.clear(id, f.code)
		}
	}
	for i, bad := range n.Bad {
		if bad.Chip == npu.ChipID(id) && bad.Replaced.IsZero() && !bad.Since.After(n.now.Wall) {
			n.Bad[i].Replaced = n.now.Wall
			n.chips[id].parts++
			n.readParts()
			n.read(id)
			return
		}
	}
	release := &pb.Command_Release_{Release: &pb.Command_Release{Chip: id, AllLevels: true}}
	n.publish(&pb.Fact{Body: &pb.Fact_Command{Command: &pb.Command{Who: "on-call", Why: "no fault found", Action: release}}})
}

// ailment returns the codes for which the resetter would reset the chip. It resets none that would stay out afterwards.
func ailment(h *pb.ChipHealth) (codes []uint64) {
	if slices.ContainsFunc(h.GetReasons(), func(r *pb.Reason) bool {
		return r.ReleaseAfterSeconds == nil && r.GetLevel().AtLeast(pb.Level_LEVEL_SEPARATE_NPU)
	}) {
		return nil
	}
	calls := func(f *pb.Fault) bool {
		return f.GetUnhealthy() && f.GetLevel().Restartable() && !npu.Code(f.GetCode()).Network()
	}
	return pick.Each(pick.All(h.GetFaults(), calls), (*pb.Fault).GetCode)
}

func (n *node) tendRepair() {
	if n.repair == nil && n.review {
		n.review = false
		if h := pick.First(n.upgrader.Health().GetChips(), func(h *pb.ChipHealth) bool { return len(ailment(h)) > 0 }); h != nil {
			n.hold(h.GetChip().GetId())
		}
	}
	if r := n.repair; r != nil && !r.free && len(n.Usage.GetHolders()) == 0 {
		r.free = true
		n.after(idleWait, n.reset)
	}
}

func (n *node) hold(id uint32) {
	r := &repair{chip: id, announced: len(n.pods()) > 0}
	n.repair = r
	if n.tellRepair(); !r.announced {
		return
	}
	n.drainStep(pb.DrainStep_KIND_BEGAN, "")
	n.after(n.fleet.EvictAfter, func() {
		if !r.free {
			n.drainStep(pb.DrainStep_KIND_EVICTED, "")
			for id := range n.chips {
				n.end(n.chips[id].job)
			}
		}
	})
}

func (n *node) drainStep(kind pb.DrainStep_Kind, detail string) {
	step := &pb.DrainStep{Kind: kind, Chip: n.repair.chip, Group: allChips(), Pods: n.pods(), Detail: detail}
	n.publish(&pb.Fact{Body: &pb.Fact_DrainStep{DrainStep: step}})
}

func (n *node) reset() {
	health, id := n.upgrader.Health(), n.repair.chip
	codes := ailment(health.GetChips()[id])
	if len(codes) == 0 {
		if n.repair.announced {
			n.drainStep(pb.DrainStep_KIND_ENDED, "the reset cannot start")
		}
		n.endRepair()
		return
	}
	n.resets++
	info := &pb.Reset{
		Id: fmt.Sprint(n.StoreID, "-", n.resets), Chip: id, Group: pick.Each(health.GetChips(), (*pb.ChipHealth).GetChip),
		Product: n.inventory.GetProduct(), Codes: codes, TokensLeft: 2, StartedMs: n.now.Wall.UnixMilli(),
	}
	n.publish(&pb.Fact{Body: &pb.Fact_ResetStarted{ResetStarted: &pb.ResetStarted{Info: info}}})
	n.repair.reset = info
	n.tellRepair()
	for _, member := range allChips() {
		n.raise(member, &fault{code: npu.CodeDropped, resets: 1})
	}
	n.after(bootTime, func() { n.finish(info) })
}

func (n *node) finish(info *pb.Reset) {
	for _, id := range allChips() {
		for _, f := range slices.Clone(n.chips[id].faults) {
			if f.resets--; f.resets <= 0 {
				n.clear(id, f.code)
			}
		}
	}
	n.read(allChips()...)
	result, cost := &pb.ResetResult{Outcome: pb.Outcome_OUTCOME_SUCCEEDED}, Cost{Resets: 1, Cured: 1}
	if len(n.chips[info.GetChip()].faults) > 0 {
		result, cost.Cured = &pb.ResetResult{Outcome: pb.Outcome_OUTCOME_FAILED, Error: "the fault is still active"}, 0
	}
	n.publish(&pb.Fact{Body: &pb.Fact_ResetFinished{ResetFinished: &pb.ResetFinished{Info: info, Result: result, FinishedMs: n.now.Wall.UnixMilli()}}})
	n.book(cost)
	n.endRepair()
}

// endRepair lets the upgrader speak first, as the fence is lifted only once it has judged the reset.
func (n *node) endRepair() {
	n.tellVerdict(false)
	n.repair, n.review = nil, true
	n.tellRepair()
}
