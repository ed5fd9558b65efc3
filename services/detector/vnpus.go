package detector

import (
	"context"
	"slices"

	"github.com/npuguard/npuguard/internal/model/npu"
	"github.com/npuguard/npuguard/internal/model/pick"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
	"github.com/npuguard/npuguard/services/detector/core"
)

// refreshRequest waits for a refresh, and gets the driver's inventory; nil if there was none.
type refreshRequest chan *pb.Inventory

// rereadVNPUs has the vNPUs read now, for all of the chips or those that a reset has touched. It returns the chips that did not tell.
func (s *service) rereadVNPUs(ctx context.Context, chips []npu.ChipID, all bool) (unread []npu.ChipID, _ error) {
	request := make(refreshRequest, 1)
	s.track(func(t *core.Tracker) {
		if !all {
			chips = pick.All(chips, t.AtStake)
		}
		if len(chips) > 0 {
			s.refreshRequests = append(s.refreshRequests, request)
			t.OweRefresh()
		}
	})
	if len(chips) == 0 {
		return nil, nil
	}
	s.tasks.Raise()
	select {
	case inventory := <-request:
		return pick.All(chips, func(id npu.ChipID) bool {
			return !slices.ContainsFunc(inventory.GetChips(), func(c *pb.Chip) bool { return c.GetId() == uint32(id) && !c.GetVnpusUnknown() })
		}), nil
	case <-ctx.Done():
		s.track(func(*core.Tracker) {
			s.refreshRequests = slices.DeleteFunc(s.refreshRequests, func(other refreshRequest) bool { return other == request })
		})
		return nil, ctx.Err()
	}
}
