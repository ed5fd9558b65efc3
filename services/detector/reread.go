package detector

import (
	"context"
	"fmt"
	"slices"

	"github.com/npuguard/npuguard/internal/npu"
	"github.com/npuguard/npuguard/internal/shell"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
	"github.com/npuguard/npuguard/services/detector/core"
)

// maxReread is four times the chips that a node can have.
const maxReread = 1024

// reread looks at chips now, and answers once their readings are in the journal.
func (s *service) reread(ctx context.Context, req *pb.RereadRequest) (*pb.RereadResponse, error) {
	if len(req.GetChips()) > maxReread {
		return nil, fmt.Errorf("%d chips are named, and the limit is %d", len(req.GetChips()), maxReread)
	}
	select {
	case <-s.started:
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	var chips []npu.ChipID
	for _, chip := range slices.Compact(slices.Sorted(slices.Values(req.GetChips()))) {
		chips = append(chips, npu.ChipID(chip))
	}
	if len(chips) == 0 {
		s.track(func(t *core.Tracker) {
			t.Announce()
			chips = t.Chips()
		})
	}
	resp := &pb.RereadResponse{}
	for _, chip := range chips {
		if !s.look(ctx, chip, true) {
			resp.Unread = append(resp.Unread, uint32(chip))
		}
	}
	s.tasks.Raise() // a look may have brought the next one forward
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
