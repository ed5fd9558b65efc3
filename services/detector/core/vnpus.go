package core

import (
	"maps"
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/npuguard/npuguard/internal/model/npu"
	"github.com/npuguard/npuguard/internal/model/pick"
	"github.com/npuguard/npuguard/internal/model/product"
	"github.com/npuguard/npuguard/internal/model/stamp"
	"github.com/npuguard/npuguard/internal/model/unit"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

// Nothing says whether vNPUs outlive a reset. So from its start a split chip's are unknown, which
// withholds it, until they have been read after its end. No order of messages can then offer one that is gone.

// maxDismissals is how many results of commands are kept.
const maxDismissals = 32

// splits is the state of the vNPUs that resets put at stake.
type splits struct {
	stakes     map[npu.ChipID]*stake
	resetter   *progress // nil until its state has been seen
	lost       []*pb.VnpusGone
	dismissals []*pb.CommandResult
	splitNews  bool // the state lacks a change in these

	// blank is when the tracker began, if that was with no inventory.
	blank stamp.Stamp
	// byHand has each chip's vNPUs that the books did not account for when it was last read, where the allocator makes some.
	byHand map[npu.ChipID][]*pb.Vnpu
	books  *pb.AllocatorState
}

// stake is what one chip had before a reset.
type stake struct {
	before *pb.VnpusGone
	// epoch and serial are those of the reset's start, so that an older state of the resetter does not end it.
	epoch  string
	serial uint64
	over   bool // the reset will do no more to the chip
	asked  bool // the inventory call under way began after that
}

// progress is how far the resetter has come.
type progress struct {
	epoch   string
	serial  uint64
	working string // the reset that may yet touch its chips
}

func (t *Tracker) resumeSplits(saved *pb.DetectorState) {
	t.stakes, t.dismissals = map[npu.ChipID]*stake{}, saved.GetCommands()
	t.byHand = map[npu.ChipID][]*pb.Vnpu{}
	if saved.GetInventory() == nil {
		t.blank = t.config.Began
	}
	for _, before := range saved.GetVnpusAtStake() {
		t.stakes[npu.ChipID(before.GetChip())] = &stake{before: before}
	}
}

func (t *Tracker) listedChip(id npu.ChipID) *pb.Chip {
	return pick.First(t.inventory.GetChips(), func(c *pb.Chip) bool { return c.GetId() == uint32(id) })
}

// editChip changes a copy of the inventory, as the last report holds the old one.
func (t *Tracker) editChip(id npu.ChipID, edit func(*pb.Chip)) {
	if t.listedChip(id) != nil {
		t.inventory = proto.CloneOf(t.inventory)
		edit(t.listedChip(id))
	}
}

// ResetStarted takes that fact, and reports whether it puts vNPUs at stake.
func (t *Tracker) ResetStarted(f *pb.Fact) (staked bool) {
	reset := f.GetResetStarted().GetInfo()
	for _, member := range reset.GetGroup() {
		id := npu.ChipID(member.GetId())
		before := &pb.VnpusGone{Chip: member.GetId(), Vnpus: t.owed(f, member), ResetId: reset.GetId()}
		if earlier := t.stakes[id]; earlier != nil {
			// Those that the earlier reset may have taken are still owed an answer.
			missed, _ := unit.Compare(earlier.before.GetVnpus(), before.GetVnpus())
			before.Vnpus = slices.Concat(missed, before.GetVnpus())
		} else if member.GetVnpus() == 0 && t.listedChip(id).GetVnpus() == 0 {
			continue
		}
		t.stakes[id], staked = &stake{before: before, epoch: f.GetEpoch(), serial: f.GetSerial()}, true
		t.editChip(id, func(c *pb.Chip) { c.VnpusUnknown = true })
	}
	t.splitNews = t.splitNews || staked
	t.endStakes()
	return staked
}

// owed gives the vNPUs of a reset's member that will be missed if they are not there after it.
func (t *Tracker) owed(started *pb.Fact, member *pb.Chip) []*pb.Vnpu {
	// After a lost state the journal is read again. What a chip has now tells nothing of a reset of long ago.
	if t.blank != (stamp.Stamp{}) && t.blank.Sub(stamp.From(started.GetStamp())) > 0 && started.GetResetStarted().GetInfo().GetId() != t.reset.GetId() {
		return nil
	}
	if !unit.MadeForPods(t.inventory) {
		return member.GetVnpuList()
	}
	return pick.All(t.byHand[npu.ChipID(member.GetId())], func(v *pb.Vnpu) bool { return unit.Among(member.GetVnpuList(), v) })
}

// ResetterAt takes the resetter's snapshot, and reports whether vNPUs are now to be read.
func (t *Tracker) ResetterAt(s *pb.Snapshot) bool {
	t.resetter = &progress{epoch: s.GetEpoch(), serial: s.GetSerial()}
	if state := s.GetResetter(); state.GetPhase() != pb.ResetPhase_RESET_PHASE_REREAD {
		t.resetter.working = state.GetCurrent().GetId()
	}
	return t.endStakes()
}

// AllocatorAt takes the allocator's state, which tells its vNPUs from the operator's.
func (t *Tracker) AllocatorAt(books *pb.AllocatorState) { t.books = books }

func (t *Tracker) endStakes() (ended bool) {
	for _, s := range t.stakes {
		if r := t.resetter; !s.over && r != nil && (r.epoch != s.epoch || r.serial >= s.serial) && r.working != s.before.GetResetId() {
			s.over, ended = true, true
			t.refreshOwed, t.refreshWait = true, 0
		}
	}
	return ended
}

// AtStake reports whether the chip's vNPUs have yet to be read after a reset.
func (t *Tracker) AtStake(id npu.ChipID) bool { return t.stakes[id] != nil }

// askVNPUs notes that an inventory call begins.
func (t *Tracker) askVNPUs() {
	for _, s := range t.stakes {
		s.asked = s.over
	}
}

// followVNPUs completes the driver's inventory, in which a split chip is unknown if its vNPUs are only remembered.
func (t *Tracker) followVNPUs(inventory *pb.Inventory, now stamp.Stamp) {
	if product.Replaced(t.inventory, inventory) {
		clear(t.stakes)
		return
	}
	for _, chip := range inventory.GetChips() {
		id := npu.ChipID(chip.GetId())
		was, s, read := t.listedChip(id), t.stakes[id], !chip.GetVnpusUnknown()
		chip.VnpusGone = was.GetVnpusGone()
		if was != nil && (s != nil && (!s.asked || !read) || !read && chip.GetVnpusGone() != nil) {
			chip.Vnpus, chip.VnpuList = was.GetVnpus(), was.GetVnpuList()
		}
		switch {
		case s != nil && s.asked && read:
			t.settle(chip, s.before, now)
		case s != nil:
			chip.VnpusUnknown = true
		case read:
			_, gained := unit.Compare(was.GetVnpuList(), chip.GetVnpuList())
			chip.VnpusGone = stillGone(chip.GetVnpusGone(), gained)
		default:
			chip.VnpusUnknown = chip.GetVnpus() == 0
		}
		if unit.MadeForPods(t.inventory) {
			chip.VnpusGone = nil // a loss is only told, as the cores are of use without them
			if read && !t.AtStake(id) {
				t.byHand[id] = unit.ByHand(t.books, chip)
			}
		}
	}
}

// settle compares what a chip has after a reset with what it had.
func (t *Tracker) settle(chip *pb.Chip, before *pb.VnpusGone, now stamp.Stamp) {
	delete(t.stakes, npu.ChipID(chip.GetId()))
	t.splitNews = true
	lost, gained := unit.Compare(before.GetVnpus(), chip.GetVnpuList())
	if chip.VnpusGone = stillGone(chip.GetVnpusGone(), gained); len(lost) == 0 {
		return
	}
	news := &pb.VnpusGone{Chip: chip.GetId(), Vnpus: lost, ResetId: before.GetResetId(), TimeMs: now.Wall.UnixMilli()}
	t.lost = append(t.lost, news)
	all := slices.Concat(chip.GetVnpusGone().GetVnpus(), lost)
	chip.VnpusGone = proto.CloneOf(news)
	chip.VnpusGone.Vnpus = all[max(len(all)-product.MaxVNPUs, 0):]
}

// stillGone is nil once all have been made again.
func stillGone(gone *pb.VnpusGone, gained []*pb.Vnpu) *pb.VnpusGone {
	left := unit.Unreplaced(gone.GetVnpus(), gained)
	if len(left) == 0 {
		return nil
	}
	gone = proto.CloneOf(gone)
	gone.Vnpus = left
	return gone
}

// Dismiss obeys the command with that id.
func (t *Tracker) Dismiss(command string, id npu.ChipID) {
	result := &pb.CommandResult{Id: command}
	if t.listedChip(id).GetVnpusGone() == nil {
		result.Refusal = npu.Name(t.inventory, id) + " lacks no vNPU that a reset took"
	}
	t.editChip(id, func(c *pb.Chip) { c.VnpusGone = nil })
	t.dismissals = slices.Concat(t.dismissals[max(len(t.dismissals)+1-maxDismissals, 0):], []*pb.CommandResult{result})
	t.splitNews = true
}

func (t *Tracker) reportSplits(r *Report) {
	for _, id := range slices.Sorted(maps.Keys(t.stakes)) {
		r.State.VnpusAtStake = append(r.State.VnpusAtStake, t.stakes[id].before)
	}
	for _, gone := range t.lost {
		gone.ChipName = npu.Name(t.inventory, npu.ChipID(gone.GetChip()))
	}
	r.State.Commands, r.VNPUsGone = t.dismissals, t.lost
	t.lost, t.splitNews = nil, false
}
