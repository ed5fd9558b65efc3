package core_test

import (
	"cmp"
	"slices"
	"time"

	"github.com/npuguard/npuguard/internal/model/npu"
	"github.com/npuguard/npuguard/internal/model/words"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
	"github.com/npuguard/npuguard/services/resetter/core"
)

// How long things take in the world.
const (
	callTime = 5 * time.Second
	bootTime = 20 * time.Second // from the start of the call
	hookTime = 2 * time.Second
)

// perform begins a task. What it does to the world happens at once, so a crash loses only the answer.
func (w *world) perform(t core.Task) {
	if w.pending != nil {
		w.t.Fatalf("%s was asked for while another task is out", t.Kind)
	}
	if w.cfg.DryRun && t.Kind != core.ListProcesses && t.Kind != core.Confirm {
		w.t.Fatalf("%s was asked for in a dry run", t.Kind)
	}
	if w.ambush != nil {
		w.ambush(t.Kind)
	}
	chips := t.Chips
	var takes time.Duration
	var a core.Answer
	answer := func() core.Answer { return a }
	switch t.Kind {
	case core.ListProcesses, core.Survey, core.Confirm, core.Recheck, core.CheckBoot, core.ReadCodes, core.AwaitLock:
		// The world is read as the answer arrives: what changes after that, no guard could see.
		answer = func() core.Answer { return core.Answer{Sights: w.look(t.Kind, chips), LockHeld: w.at < w.lockFree} }
	case core.Fence:
		a = w.fence(t.ID, chips)
	case core.Lift:
		a = w.lift(t.ID)
	case core.Unfence:
		a = w.unfenceCheck(t.ID)
	case core.RunHooks:
		a, takes = w.runHooks(t, chips)
	case core.Reset:
		a, takes = w.reset(t, chips[0])
	case core.Slot:
		a = w.slot(t.Lease)
	case core.Evict:
		if w.behave["allocator"] == "slow" {
			answer, takes = func() core.Answer { return w.evictLate(t) }, core.EvictLife/2
			break
		}
		a = w.evict(t)
	case core.Reread:
		if w.behave["detector"] == "down" {
			a.Err = "not reachable"
			break
		}
		w.say("reread %v", chips)
		w.checks.read = w.checks.read || slices.Contains(chips, w.checks.open.GetChip())
		for _, chip := range chips {
			w.observed(chip)
		}
	}
	w.pending, w.pendingAt = answer, w.at+takes
}

func (w *world) look(kind core.Kind, chips []uint32) (sights []core.Sight) {
	for _, id := range chips {
		c, s := &w.chips[id], core.Sight{Chip: npu.ChipID(id)}
		switch {
		case c.trouble == "dropped" || w.at < c.upAt:
			s.Err, s.Dropped = "the chip is off the bus", true
		case c.trouble == "occupied":
			s.Err, s.Occupied, s.Booted = "a container has its vNPU 100", true, true
		case c.trouble == "mute":
			s.Err, s.Booted = "error -8005", kind == core.CheckBoot
		default:
			s.Booted, s.Healthy = true, len(c.faults) == 0 || c.trouble == "cured"
			if c.process {
				s.PIDs, c.calm = []int32{4242}, w.at
			}
			if w.underPlugin(id) {
				s.PIDs = append(s.PIDs, 777)
			}
			for _, f := range c.faults {
				s.Codes = append(s.Codes, npu.Code(f.GetCode()))
			}
		}
		sights = append(sights, s)
	}
	return sights
}

func (w *world) fence(id string, chips []uint32) core.Answer {
	if w.behave["allocator"] == "down" {
		return core.Answer{Err: "not reachable"}
	}
	if w.fences[id] == nil {
		w.say("fence %s %v", id, chips)
	}
	w.fences[id] = chips
	switch w.behave["allocator"] {
	case "mute":
		return core.Answer{Err: "timed out"}
	case "unsure":
		return core.Answer{Fence: &pb.FenceResponse{Unknown: "kubelet does not take its chips from this allocator"}}
	case "busy":
		return core.Answer{Fence: &pb.FenceResponse{Holders: []*pb.Holder{{Chip: chips[0], Pod: "train/late"}}}}
	}
	holders := slices.DeleteFunc(w.usage().Holders, func(h *pb.Holder) bool { return !slices.Contains(chips, h.GetChip()) })
	return core.Answer{Fence: &pb.FenceResponse{Free: len(holders) == 0, Holders: holders}}
}

// slot is the hub, which may be down, full (other nodes hold every slot) or mute (its answers are lost).
func (w *world) slot(lease time.Duration) core.Answer {
	held := w.at < w.slotEnds
	switch how := w.behave["hub"]; {
	case how == "down":
		return core.Answer{Err: "not reachable"}
	case lease == 0 && held:
		w.say("slot given back")
		w.auditSlotBack()
	case how == "full" && !held:
		return core.Answer{}
	case lease > time.Second && w.slotEnds <= w.at+time.Second: // a shorter one only asks whether a slot is free
		w.say("slot taken for %v", lease)
	}
	if w.slotEnds = w.at + lease; w.behave["hub"] == "mute" {
		return core.Answer{Err: "timed out"}
	}
	return core.Answer{Granted: lease > 0}
}

func (w *world) lift(id string) core.Answer {
	switch {
	case w.at < w.lockFree:
		return core.Answer{LockHeld: true}
	case w.cfg.Fence && w.behave["allocator"] == "down":
		return core.Answer{Err: "not reachable"}
	case w.fences[id] != nil:
		w.say("unfence %s", id)
		chips := w.fences[id]
		delete(w.fences, id)
		w.auditLift(chips)
	}
	return core.Answer{}
}

func (w *world) runHooks(t core.Task, chips []uint32) (core.Answer, time.Duration) {
	left := w.now.Until(t.Deadline)
	if w.behave["hookrunner"] == "down" || left < hookTime {
		return core.Answer{Err: "not reachable"}, left
	}
	resp := &pb.RunHooksResponse{Result: t.Hooks.GetResult()}
	if t.Hooks.GetHook() == pb.Hook_HOOK_PRE_RESET {
		w.say("PreReset")
		if w.behave["plugin"] == "defers" {
			resp.DeferredBy, resp.Error = "backup", "a checkpoint is being copied"
		}
		if w.behave["plugin"] == "meddles" {
			w.lockFree = w.at + callTime
		}
		return core.Answer{Hooks: resp}, hookTime
	}
	w.say("CustomReset: %s", describeResult(resp.GetResult()))
	w.auditSlot("CustomReset", left)
	again := w.ledger.current.customized
	w.ledger.current.customized, w.ledger.current.custom = true, t.Hooks
	switch plugin := w.behave["plugin"]; {
	case plugin == "vetoes":
		resp.Result = &pb.ResetResult{Outcome: pb.Outcome_OUTCOME_FAILED, Error: "the self-test failed"}
	case plugin == "" || plugin == "slow" || plugin == "defers" || resp.GetResult().GetOutcome() == pb.Outcome_OUTCOME_SUCCEEDED:
	case plugin == "sticks":
		w.lockFree = never
	default:
		resp.Result, resp.RepairClaimed = &pb.ResetResult{Outcome: pb.Outcome_OUTCOME_SUCCEEDED}, true
		if plugin == "repairs" && !again {
			w.takeDown(chips, true)
		}
	}
	return core.Answer{Hooks: resp}, hookTime
}

func (w *world) reset(t core.Task, target uint32) (core.Answer, time.Duration) {
	how := cmp.Or(w.behave["driver"], "cures")
	if how == "late" {
		delete(w.behave, "driver")
		return core.Answer{Late: true}, 0
	}
	w.say("driver reset of chip %d", target)
	w.auditCall(t.ID, target)
	w.auditSlot("the driver call", w.now.Until(t.Deadline))
	w.lockFree = w.at + callTime
	switch how {
	case "fails":
		return core.Answer{Err: "error -8015"}, callTime
	case "hangs", "sticks":
		w.lockFree = w.at + w.now.Until(t.Deadline)
		if how == "sticks" {
			w.lockFree = never
		}
		return core.Answer{Err: "it did not return"}, w.now.Until(t.Deadline)
	}
	w.takeDown(groupOf(target), how != "useless" && how != "loses")
	if how == "bricks" {
		w.chips[target^1].upAt = never
	}
	if how == "loses" {
		for _, id := range groupOf(target) {
			if w.chips[id].upAt = never; !slices.ContainsFunc(w.chips[id].faults, func(f *pb.Fault) bool { return f.GetCode() == drop }) {
				w.raise(id, drop, pb.Level_LEVEL_RESTART_NPU)
			}
		}
	}
	return core.Answer{}, callTime
}

func (w *world) takeDown(chips []uint32, cures bool) {
	for _, id := range chips {
		c := &w.chips[id]
		c.upAt = w.at + bootTime
		if c.trouble == "dropped" {
			c.trouble = ""
		}
		if cures {
			c.faults = slices.DeleteFunc(slices.Clone(c.faults), func(f *pb.Fault) bool { return f.GetLevel().Restartable() })
		}
	}
}

func describeResult(r *pb.ResetResult) string {
	if r.GetError() == "" {
		return words.Enum(r.GetOutcome(), "OUTCOME_")
	}
	return words.Enum(r.GetOutcome(), "OUTCOME_") + " (" + r.GetError() + ")"
}
