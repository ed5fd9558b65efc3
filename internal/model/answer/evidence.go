package answer

import (
	"slices"
	"time"

	"github.com/npuguard/npuguard/internal/model/npu"
	"github.com/npuguard/npuguard/internal/model/pick"
	"github.com/npuguard/npuguard/internal/model/stamp"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

// This file looks up what the services have published about one chip.

func faultsOut(h *pb.ChipHealth) []*pb.Fault {
	return pick.All(h.GetFaults(), func(f *pb.Fault) bool { return npu.Code(f.GetCode()).KeepsOut(f.GetLevel()) })
}

func reasonsOut(h *pb.ChipHealth) []*pb.Reason {
	return pick.All(h.GetReasons(), func(r *pb.Reason) bool { return npu.Code(r.GetCode()).KeepsOut(r.GetLevel()) })
}

func ill(h *pb.ChipHealth) bool { return len(faultsOut(h)) > 0 }

func covers(r *pb.Reset, h *pb.ChipHealth) bool {
	return slices.ContainsFunc(r.GetGroup(), func(c *pb.Chip) bool { return c.GetId() == h.GetChip().GetId() })
}

func (n Node) running(h *pb.ChipHealth) bool { return covers(n.Resetter.GetCurrent(), h) }

// fenced reports whether a reset keeps the chip out, one that is over included.
func (n Node) fenced(h *pb.ChipHealth) bool {
	return slices.Contains(n.Resetter.GetResetting(), h.GetChip().GetId())
}

func about[T interface{ GetChip() uint32 }](list []T, h *pb.ChipHealth) T {
	return pick.First(list, func(entry T) bool { return entry.GetChip() == h.GetChip().GetId() })
}

func (n Node) blocked(h *pb.ChipHealth) *pb.ResetBlocked { return about(n.Resetter.GetBlocked(), h) }

// repairMark is the resetter's word that no reset of its own will bring the chip back.
func (n Node) repairMark(h *pb.ChipHealth) *pb.RepairMark { return about(n.Resetter.GetRepairs(), h) }

// resetsFailed reports whether a reset has not cured the chip, and its tokens have run out since.
func (n Node) resetsFailed(h *pb.ChipHealth) bool {
	mark := n.repairMark(h)
	return mark.GetKind() == pb.BlockCause_BLOCK_CAUSE_BUDGET && !mark.GetRelapsed()
}

// drain is the one that frees the chip's group for a reset, whichever member it is for.
func (n Node) drain(h *pb.ChipHealth) *pb.Drain {
	return pick.First(n.Resetter.GetDrains(), func(d *pb.Drain) bool { return !d.GetCheck() && slices.Contains(d.GetGroup(), h.GetChip().GetId()) })
}

// releasedMs is the time of the chip's last release.
func releasedMs(h *pb.ChipHealth) (ms int64) {
	for _, r := range h.GetReleases() {
		ms = max(ms, r.GetTimeMs())
	}
	return ms
}

// troubleSinceMs is when the chip last moved on, for a wait whose own beginning nobody has saved.
func (n Node) troubleSinceMs(h *pb.ChipHealth) int64 {
	ms := max(h.GetLife().GetSinceMs(), releasedMs(h), worst(faultsOut(h)).GetSinceMs())
	if last := n.Resetter.GetLast(); covers(last.GetInfo(), h) {
		ms = max(ms, last.GetFinishedMs())
	}
	return ms
}

func (n Node) troubleSince(h *pb.ChipHealth) time.Time { return stamp.Millis(n.troubleSinceMs(h)) }
