package core

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/npuguard/npuguard/internal/model/npu"
	"github.com/npuguard/npuguard/internal/model/pick"
	"github.com/npuguard/npuguard/internal/model/stamp"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

const (
	// fenceLease is how long readers may take a fence to stand without word of it, in case the allocator has been
	// removed. Here it stands until it is lifted: only the resetter can tell that no reset call runs.
	fenceLease = 20 * time.Minute

	maxFenceID = 128
	// maxFences allows one for each chip that has not booted, and as many again.
	maxFences = 2 * npu.MaxChips
)

// Why a fence is not raised.
var (
	ErrLate     = errors.New("the request is past its deadline")
	ErrLifted   = errors.New("that fence has been lifted")
	ErrBadFence = errors.New("bad fence request")
)

// Fence raises a fence, or renews it, and says whether its chips are free. The answer
// is as fresh as the last [Ledger.Listed].
func (l *Ledger) Fence(now stamp.Stamp, req *pb.FenceRequest) (*pb.FenceResponse, error) {
	id, chips := req.GetResetId(), req.GetChips()
	if err := checkFenceID(id); err != nil {
		return nil, err
	}
	f := pick.First(l.fences, func(f *pb.Fence) bool { return f.GetResetId() == id })
	switch {
	case len(chips) == 0 || slices.Max(chips) > uint32(npu.MaxChipID):
		return nil, fmt.Errorf("%w: it needs chips, with ids up to %d", ErrBadFence, npu.MaxChipID)
	case now.Until(stamp.From(req.GetDeadline())) == 0:
		return nil, ErrLate
	case slices.Contains(l.mem.Lifted, id):
		return nil, ErrLifted
	case f == nil && len(l.fences) >= maxFences:
		return nil, fmt.Errorf("%w: %d fences stand already", ErrBadFence, maxFences)
	case f == nil:
		f = &pb.Fence{ResetId: id}
		l.fences = append(l.fences, f)
	}
	f.Chips = pick.Ascending(slices.Concat(f.Chips, chips))
	f.Lapses = now.Add(fenceLease).Proto()

	usage := l.currentUsage()
	holders := slices.DeleteFunc(usage.Holders, func(h *pb.Holder) bool { return !slices.Contains(chips, h.GetChip()) })
	free := len(holders) == 0 && usage.Unknown == ""
	if free {
		l.surrender(chips)
	}
	return &pb.FenceResponse{Free: free, Holders: holders, Unknown: usage.Unknown}, nil
}

// RenewFences moves on each lease that is half over, and returns how long it is until the next one is; 0 if no fence stands.
func (l *Ledger) RenewFences(now stamp.Stamp) (next time.Duration) {
	for _, f := range l.fences {
		left := now.Until(stamp.From(f.GetLapses())) - fenceLease/2
		if left <= 0 {
			f.Lapses, left = now.Add(fenceLease).Proto(), fenceLease/2
		}
		next = min(cmp.Or(next, left), left)
	}
	return next
}

// Inherit fences the chips that an adopted ConfigMap shows in a reset, or held after one. After a wipe
// the resetter may be slow to come back, and it lifts these fences as it does any that it has forgotten.
func (l *Ledger) Inherit(now stamp.Stamp, adoption string, resets *pb.ResetLedger) {
	raise := func(id string, chips []uint32) {
		// With no chips, or lifted already, there is nothing to fence.
		_, _ = l.Fence(now, &pb.FenceRequest{ResetId: id, Chips: chips, Deadline: now.Add(fenceLease).Proto()})
	}
	raise(resets.GetRunning().GetId(), pick.Each(resets.GetRunning().GetGroup(), (*pb.Chip).GetId))
	raise(adoption, resets.GetHeld())
}

// Unfence lifts a fence for good, even one whose request has yet to arrive.
func (l *Ledger) Unfence(id string) error {
	if err := checkFenceID(id); err != nil {
		return err
	}
	l.fences = slices.DeleteFunc(l.fences, func(f *pb.Fence) bool { return f.GetResetId() == id })
	l.mem.Lifted = remember(l.mem.Lifted, id)
	return nil
}

func checkFenceID(id string) error {
	if id == "" || len(id) > maxFenceID {
		return fmt.Errorf("%w: it needs a reset id of at most %d bytes", ErrBadFence, maxFenceID)
	}
	return nil
}

// SetResetter takes the resetter's state. What it lists as resetting is fenced, even if our own state has been lost.
func (l *Ledger) SetResetter(s *pb.ResetterState) {
	l.resetting, l.drains = s.GetResetting(), s.GetDrains()
}

func (l *Ledger) fenced(chip uint32) bool {
	return slices.Contains(l.resetting, chip) ||
		slices.ContainsFunc(l.fences, func(f *pb.Fence) bool { return slices.Contains(f.GetChips(), chip) })
}
