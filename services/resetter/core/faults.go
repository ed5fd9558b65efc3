package core

import (
	"fmt"
	"slices"

	"github.com/npuguard/npuguard/internal/model/npu"
	"github.com/npuguard/npuguard/internal/model/tracespan"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

// ailment is what a reset might cure on one chip.
type ailment struct {
	codes []uint64
	keys  []string          // one for each episode and escalation, oldest first
	trace tracespan.Context // of the oldest fault that has one
}

// faulty reports whether the chip is unhealthy on its own account, and not through a sibling or its absence.
func faulty(h *pb.ChipHealth) bool {
	return h.GetUnhealthy() && !h.GetAbsent() && h.GetLevel().AtLeast(pb.Level_LEVEL_RESTART_REQUEST)
}

// ailing reports whether the chip is faulty in a way that a reset might cure.
func ailing(h *pb.ChipHealth) bool { return faulty(h) && len(ailmentOf(h).keys) > 0 }

// ill reports whether an active fault keeps the chip out of service, and not only an escalation.
func ill(h *pb.ChipHealth) bool { return slices.ContainsFunc(h.GetFaults(), harmful) }

func harmful(f *pb.Fault) bool { return f.GetUnhealthy() && !npu.Code(f.GetCode()).Network() }

// beyondReset reports whether the chip would stay out after a reset that worked. An escalation with a
// release window does not count, whatever its level: its wait cannot even begin until the fault is cured.
func beyondReset(h *pb.ChipHealth) bool {
	separates := func(code uint64, level pb.Level) bool {
		return level == pb.Level_LEVEL_MANUALLY_SEPARATE_NPU || level == pb.Level_LEVEL_SEPARATE_NPU && !npu.Code(code).Network()
	}
	return slices.ContainsFunc(h.GetFaults(), func(f *pb.Fault) bool { return separates(f.GetCode(), f.GetLevel()) }) ||
		slices.ContainsFunc(h.GetReasons(), func(r *pb.Reason) bool {
			return r.ReleaseAfterSeconds == nil && separates(r.GetCode(), r.GetLevel()) ||
				r.GetForGood() && r.GetLevel().Restartable() && !npu.Code(r.GetCode()).Network()
		})
}

// ailmentOf has no keys if no fault or escalation of the chip side is at a restart level.
func ailmentOf(h *pb.ChipHealth) (a ailment) {
	add := func(code uint64, key string) {
		a.keys = append(a.keys, key)
		if !slices.Contains(a.codes, code) {
			a.codes = append(a.codes, code)
		}
	}
	for _, f := range h.GetFaults() {
		if f.GetLevel().Restartable() && f.GetUnhealthy() && !npu.Code(f.GetCode()).Network() {
			add(f.GetCode(), fmt.Sprintf("episode %d since %d", f.GetEpisode(), f.GetSinceMs()))
		}
	}
	for _, r := range h.GetReasons() {
		if r.GetLevel().Restartable() && !npu.Code(r.GetCode()).Network() {
			add(r.GetCode(), fmt.Sprintf("reason %X", r.GetCode()))
		}
	}
	for _, f := range h.GetFaults() {
		if !a.trace.Valid() && slices.Contains(a.codes, f.GetCode()) {
			a.trace = tracespan.Context(f.GetTraceparent())
		}
	}
	return a
}

// continues reports whether the chip has been ailing without a break since earlier was seen.
func (a ailment) continues(earlier ailment) bool {
	return slices.ContainsFunc(a.keys, func(key string) bool { return slices.Contains(earlier.keys, key) })
}

// needsReset reports whether a code that is active after a reset shows that the reset failed.
func (m *Machine) needsReset(chip uint32, code npu.Code) bool {
	if code.Network() || code == npu.CodeResetFinished {
		return false
	}
	info := m.mem.Attempt.GetInfo()
	if chip == info.GetChip() && slices.Contains(info.GetCodes(), uint64(code)) {
		return true
	}
	for _, e := range m.upgrader.GetPolicy().GetTable().GetEntries() {
		if e.GetCode() == uint64(code) {
			return e.GetLevel().Restartable()
		}
	}
	// An unlisted code has its level from the severity that it was announced with.
	return slices.ContainsFunc(m.health(chip).GetFaults(), func(f *pb.Fault) bool {
		return f.GetCode() == uint64(code) && f.GetLevel().Restartable()
	})
}
