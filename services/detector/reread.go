package detector

import (
	"context"
	"fmt"
	"slices"

	"github.com/npuguard/npuguard/internal/bus/shell"
	"github.com/npuguard/npuguard/internal/host/wakeup"
	"github.com/npuguard/npuguard/internal/model/npu"
	"github.com/npuguard/npuguard/internal/model/pick"
	"github.com/npuguard/npuguard/internal/model/stamp"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
	"github.com/npuguard/npuguard/services/detector/core"
)

// maxReread is four times the chips that a node can have.
const maxReread = 1024

// request waits for a look at one chip, and is told whether the driver answered.
type request chan bool

// answer leaves a request that has its answer as it is.
func answer(requests []request, read bool) {
	for _, r := range requests {
		select {
		case r <- read:
		default:
		}
	}
}

// hasten brings forward the looks that are waited for, and refuses those that cannot come. It needs the lock.
func (s *service) hasten(now stamp.Stamp) {
	for chip, requests := range s.requests {
		if !s.tracker.Hasten(chip, now) {
			answer(requests, false)
			delete(s.requests, chip)
		}
	}
}

// reread looks at chips now, and answers once their readings are in the journal.
func (s *service) reread(ctx context.Context, req *pb.RereadRequest) (*pb.RereadResponse, error) {
	if len(req.GetChips()) > maxReread {
		return nil, fmt.Errorf("%d chips are named, and the limit is %d", len(req.GetChips()), maxReread)
	}
	if !wakeup.Wait(ctx, s.started) {
		return nil, ctx.Err()
	}
	chips := pick.As[npu.ChipID](pick.Ascending(req.GetChips()))
	if len(chips) == 0 {
		s.track(func(t *core.Tracker) {
			t.Announce()
			s.rereadSwitches()
			chips = t.Chips()
		})
	}
	requests := make([]request, len(chips))
	s.track(func(*core.Tracker) {
		for i, chip := range chips {
			requests[i] = make(request, 1)
			s.requests[chip] = append(s.requests[chip], requests[i])
		}
	})
	s.tasks.Raise()
	resp := &pb.RereadResponse{}
	for i, chip := range chips {
		select {
		case read := <-requests[i]:
			if !read {
				resp.Unread = append(resp.Unread, uint32(chip))
			}
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
	// After the looks, which have the library find a chip that has just booted.
	unread, err := s.rereadVNPUs(ctx, chips, req.GetVnpus())
	if err != nil {
		return nil, err
	}
	resp.Unread = pick.Distinct(append(resp.Unread, pick.As[uint32](unread)...))
	// A reading follows its chip's events, which in a flood take several commits.
	for waits := true; waits; {
		if err := s.sh.Do(ctx, func(step *shell.Step) {
			s.flush = true
			step.After(func() {
				s.track(func(t *core.Tracker) { waits = slices.ContainsFunc(chips, t.ReadingWaits) })
			})
		}); err != nil {
			return nil, err
		}
	}
	return resp, nil
}
