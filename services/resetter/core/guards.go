package core

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/npuguard/npuguard/internal/model/npu"
	"github.com/npuguard/npuguard/internal/model/pick"
	"github.com/npuguard/npuguard/internal/model/words"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

// Each guard returns what stands in the way of a reset, or nil.

// maxHolders bounds the holders that one cause lists.
const maxHolders = 32

// maxNamed bounds those that its sentence names, as a shared chip may have a hundred pods.
const maxNamed = 8

func block(cause pb.BlockCause, format words.Msg, args ...any) *pb.ResetBlocked {
	return blockFor(cause, words.Save(format, args...))
}

func blockFor(cause pb.BlockCause, detail string) *pb.ResetBlocked {
	return &pb.ResetBlocked{Cause: cause, Detail: words.Clip(detail, maxText)}
}

func decimal(n uint32) string { return strconv.FormatUint(uint64(n), 10) }

// hopeless is the guard for a chip that npuguard will not bring back.
func (m *Machine) hopeless(h *pb.ChipHealth) *pb.ResetBlocked {
	switch {
	case beyondReset(h):
		return block(pb.BlockCause_BLOCK_CAUSE_LEVEL, "its level is %s, which a reset does not cure", h.GetLevel().Label())
	case !m.cfg.Enabled && ill(h):
		return block(pb.BlockCause_BLOCK_CAUSE_DISABLED, "its level is %s, and resets are off", h.GetLevel().Label())
	}
	return nil
}

// ineligible covers all that can be told of a faulty chip, short of who uses it.
func (m *Machine) ineligible(h *pb.ChipHealth) *pb.ResetBlocked {
	b := m.barred(h)
	if b == nil && m.started() {
		return block(pb.BlockCause_BLOCK_CAUSE_OTHER_RESET, "%s is being reset", m.name(m.mem.Attempt.GetInfo().GetChip()))
	}
	return b
}

// barred covers what will not pass by itself in a few minutes, so that no group is freed for the reset meanwhile.
func (m *Machine) barred(h *pb.ChipHealth) *pb.ResetBlocked {
	if b := m.hopeless(h); b != nil {
		return b
	}
	if !m.cfg.Enabled || !ailing(h) && h.GetLevel().AtLeast(pb.Level_LEVEL_SEPARATE_NPU) {
		return block(pb.BlockCause_BLOCK_CAUSE_LEVEL, "it has no fault that calls for a reset")
	}
	if !ailing(h) {
		return block(pb.BlockCause_BLOCK_CAUSE_LEVEL, "its level is %s, which does not call for a reset", h.GetLevel().Label())
	}
	if b := cmp.Or(m.maintained(h), m.paused()); b != nil {
		return b
	}
	if m.stuck() {
		return lockHeld()
	}
	return cmp.Or(groupless(h), m.checking(h.GetChip().GetResetGroup()))
}

func groupless(h *pb.ChipHealth) *pb.ResetBlocked {
	chip := h.GetChip()
	if group := chip.GetResetGroup(); !slices.Contains(group, chip.GetId()) || !slices.Contains(group, chip.GetResetTarget()) {
		return blockFor(pb.BlockCause_BLOCK_CAUSE_UNKNOWN_GROUP, cmp.Or(chip.GetNoGroupCause(), words.Save("it is not known which chips would go down with it")))
	}
	return nil
}

func staleHealth() *pb.ResetBlocked {
	return block(pb.BlockCause_BLOCK_CAUSE_STALE_HEALTH, "the upgrader has not judged the newest journal entries about the group")
}

func (m *Machine) unlifted() *pb.ResetBlocked {
	return unknownUsage(words.Save("the chips are still locked for the last reset: %v", cmp.Or(m.holdsErr, words.Save("the allocator is slow"))))
}

func lockHeld() *pb.ResetBlocked {
	return block(pb.BlockCause_BLOCK_CAUSE_OTHER_RESET, "an earlier reset call has not ended")
}

// occupied covers what the other services say of a group's use.
func (m *Machine) occupied(group []uint32) *pb.ResetBlocked {
	if m.cfg.Fence {
		if m.allocator == nil {
			return unknownUsage(words.Save("the allocator has not reported"))
		}
		if b := heldByPods(m.allocator.GetUsage(), group); b != nil {
			return b
		}
	}
	return m.unreadable(group)
}

// unreadable is the guard for a group with a member whose processes cannot be listed.
func (m *Machine) unreadable(group []uint32) *pb.ResetBlocked {
	for _, chip := range group {
		switch h := m.health(chip); {
		case h == nil || h.GetAbsent():
			return unknownUsage(words.Save("the driver does not list %s", m.name(chip)))
		case h.GetBlind() != "" && !m.hidden(h, group):
			return unknownUsage(words.Save("%s cannot be read: %v", m.name(chip), h.GetBlind()))
		}
	}
	return nil
}

// hidden reports whether a chip shares its card with a member that is off the bus. The driver then answers for
// neither, and only a reset brings the card back. The process query must still find the chip idle.
func (m *Machine) hidden(h *pb.ChipHealth, group []uint32) bool {
	return slices.ContainsFunc(group, func(member uint32) bool {
		other := m.health(member)
		return other != h && npu.Dropped(other) && other.GetChip().GetCardId() == h.GetChip().GetCardId()
	})
}

func unknownUsage(why string) *pb.ResetBlocked {
	return block(pb.BlockCause_BLOCK_CAUSE_USAGE_UNKNOWN, "cannot tell whether the group is in use: %v", why)
}

func heldByPods(u *pb.Usage, group []uint32) *pb.ResetBlocked {
	holders := pick.All(u.GetHolders(), func(h *pb.Holder) bool { return slices.Contains(group, h.GetChip()) })
	switch {
	case len(holders) > 0:
		return inUse(holders)
	case u.GetUnknown() != "":
		return unknownUsage(u.GetUnknown())
	}
	return nil
}

func heldByProcesses(a *Answer, group []uint32) *pb.ResetBlocked {
	var holders []*pb.Holder
	var unknown *pb.ResetBlocked
	for _, chip := range group {
		s := a.sight(chip)
		for _, pid := range s.PIDs {
			holders = append(holders, &pb.Holder{Chip: chip, Pid: pid})
		}
		if s.Err != "" && !s.Dropped && unknown == nil {
			unknown = unknownUsage(s.Err)
		}
	}
	if len(holders) > 0 {
		return inUse(holders)
	}
	return unknown
}

func inUse(holders []*pb.Holder) *pb.ResetBlocked {
	var order []string
	chips := map[string][]npu.ChipID{}
	for _, h := range holders {
		who := words.Save("a pod")
		if h.GetPod() != "" {
			who = words.Save("pod %s", h.GetPod())
		} else if h.GetPid() != 0 {
			who = words.Save("process %d", h.GetPid())
		}
		order, chips[who] = append(order, who), append(chips[who], npu.ChipID(h.GetChip()))
	}
	each := pick.Each(pick.Distinct(order), func(who string) string {
		return words.Save("%v holds %v", who, words.Chips(pick.Ascending(chips[who])))
	})
	if more := len(each) - maxNamed; more > 0 {
		each = append(each[:maxNamed], words.Save("and %d more", more))
	}
	b := blockFor(pb.BlockCause_BLOCK_CAUSE_IN_USE, strings.Join(each, ", "))
	b.Holders = holders[:min(len(holders), maxHolders)]
	return b
}

// sight never takes silence about a chip for good news.
func (a *Answer) sight(chip uint32) Sight {
	for _, s := range a.Sights {
		if uint32(s.Chip) == chip {
			return s
		}
	}
	return Sight{Err: words.Save("the driver was not asked about chip %s", decimal(chip))}
}
