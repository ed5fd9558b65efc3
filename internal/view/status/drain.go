package status

import (
	"slices"
	"time"

	"github.com/npuguard/npuguard/internal/model/npu"
	"github.com/npuguard/npuguard/internal/model/offer"
	"github.com/npuguard/npuguard/internal/model/pick"
	"github.com/npuguard/npuguard/internal/model/stamp"
	"github.com/npuguard/npuguard/internal/model/words"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

// Drain is the freeing of a group for a reset that nothing else holds back.
type Drain struct {
	Chip      npu.ChipID      `json:"chip"` // that the reset is for
	Group     []npu.ChipID    `json:"group"`
	Since     time.Time       `json:"since"`
	Until     time.Time       `json:"until"` // when a group that is still in use is left to a person
	GivenUp   bool            `json:"givenUp"`
	Held      bool            `json:"held"`             // no member goes to a new pod
	EvictAt   time.Time       `json:"evictAt,omitzero"` // from when pods are evicted, if they will be
	Evicted   []string        `json:"evicted,omitempty"`
	Obstacles []DrainObstacle `json:"obstacles,omitempty"`
}

// DrainObstacle is why eviction cannot free a group.
type DrainObstacle struct {
	Pod    string `json:"pod,omitempty"`
	Detail string `json:"detail"`
}

func drains(l words.Lang, s *pb.ResetterState, now stamp.Stamp) []Drain {
	return List(pick.All(s.GetDrains(), func(d *pb.Drain) bool { return !d.GetCheck() }), func(d *pb.Drain) Drain {
		out := Drain{
			Chip: chipID(d.GetChip()), Group: List(d.GetGroup(), chipID), Since: stamp.Millis(d.GetSinceMs()), Until: stamp.Millis(d.GetUntilMs()),
			GivenUp: d.GetGivenUp(), Held: offer.Hold([]*pb.Drain{d}, d.GetChip(), now) != nil, Evicted: d.GetEvicted(),
			Obstacles: List(d.GetObstacles(), func(o *pb.EvictionObstacle) DrainObstacle { return DrainObstacle{o.GetPod(), l.Saved(o.GetDetail())} }),
		}
		if out.Held { // else the resetter is gone, and evicts nobody
			out.EvictAt = stamp.Millis(d.GetEvictMs())
		}
		return out
	})
}

// Covers reports whether the chip is a member of the group.
func (d Drain) Covers(id npu.ChipID) bool { return slices.Contains(d.Group, id) }
