package digest

import (
	"fmt"
	"hash/fnv"
	"slices"

	"github.com/npuguard/npuguard/internal/model/npu"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

// gist names what is worth a write: which chips are out, why, and whose turn it is. The rest of a digest goes along
// with the next write. So the gist has no counter, no harmless fault, and no time that a restart works out again.
func (s Source) gist() string {
	sum := fnv.New64a()
	note := func(values ...any) { _, _ = fmt.Fprintln(sum, values...) } // a hash takes everything
	inventory, r := s.Health.GetInventory(), s.Resetter
	note(s.PolicyHash, s.DryRun, len(s.Health.GetUnread()), s.Health.GetCheckers().GetPlugins(), s.Upgrader.GetBrake().GetSinceMs() != 0,
		inventory.GetMissingChips(), inventory.GetMissingOverdue(), inventory.GetOffering().GetRefused())
	if v := s.Switches; v.GetLevel() != pb.SwitchLevel_SWITCH_LEVEL_NOT_HANDLE && v.GetLevel() != pb.SwitchLevel_SWITCH_LEVEL_UNSPECIFIED {
		note("switches", v.GetLevel())
	}
	var out []uint32
	node := s.answers()
	for _, h := range s.Health.GetChips() {
		noteChip(note, h)
		if a := node.For(h); a.Out {
			x := node.Next(h)
			note(a.Cause, a.Code, a.Wait, x.Step, x.By, x.For)
			out = append(out, h.GetChip().GetId())
		}
	}
	for _, d := range s.doubts() {
		if d.GetWithheld() { // which a chip's maintenance may hide
			note("doubt", d.GetChip(), d.GetCause())
		}
	}
	for _, h := range s.allocator().GetUsage().GetHolders() {
		if slices.Contains(out, h.GetChip()) {
			note("pod", h.GetChip(), h.GetPod())
		}
	}
	if b := r.GetReboots(); len(out) > 0 || inventory.GetMissingOverdue() {
		note(b.GetAsked(), b.GetTried(), b.GetOutlived(), b.GetTriedMissing(), b.GetOutlivedMissing(), b.GetStarting(), b.GetWithheld() != "")
	}
	s.noteResets(note)
	return fmt.Sprintf("%016x", sum.Sum64())
}

// noteChip covers what an answer may come to rest on as time passes.
func noteChip(note func(...any), h *pb.ChipHealth) {
	c := h.GetChip()
	note(c.GetId(), c.GetName(), h.GetUnhealthy(), h.GetNetworkUnhealthy(), h.GetAbsent(), h.GetBlind() != "", h.GetIsolationId(),
		h.GetMaintenance().GetSinceMs(), h.GetHeldBack().GetCode(), h.GetTenure().GetAwaited(), h.GetWear().GetRetiredPages() >= npu.ReplacePages)
	for _, f := range h.GetFaults() {
		if npu.Code(f.GetCode()).KeepsOut(f.GetLevel()) {
			note("fault", f.GetCode(), f.GetLevel())
		}
	}
	for _, r := range h.GetReasons() {
		note("reason", r.GetCode(), r.GetLevel(), r.GetOutlook().GetObstacle())
	}
	if k := h.GetCheck(); k != nil {
		note("check", k.GetCause(), k.GetTryId(), k.GetRunning(), k.GetFailures(), k.GetGivenUp())
	}
}

func (s Source) noteResets(note func(...any)) {
	r := s.Resetter
	note(r.GetCurrent().GetId(), r.GetLast().GetInfo().GetId(), r.GetResetting(), r.GetPause().GetSinceMs())
	for _, p := range r.GetPauses() {
		note("pause", p.GetFleet(), p.GetSinceMs())
	}
	for _, b := range r.GetBlocked() {
		note("blocked", b.GetChip(), b.GetCause())
	}
	for _, mark := range r.GetRepairs() {
		note("mark", mark.GetChip(), mark.GetKind(), mark.GetRelapsed())
	}
	for _, d := range r.GetDrains() {
		note("drain", d.GetChip(), d.GetCheck(), d.GetGivenUp(), s.holds(d), d.GetEvictMs() != 0, len(d.GetEvicted()) > 0, len(d.GetObstacles()) > 0)
	}
	for _, o := range r.GetOrders() {
		note("order", o.GetOrder().GetId(), o.GetBlocked().GetCause())
	}
	for _, t := range r.GetChecks() {
		note("try", t.GetTryId(), t.GetBlocked().GetCause(), t.GetStartedMs() != 0, t.GetEnded())
	}
	for _, d := range r.GetDeferrals() {
		note("deferral", d.GetGroup())
	}
}
