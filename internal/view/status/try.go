package status

import (
	"slices"
	"time"

	"github.com/npuguard/npuguard/internal/model/npu"
	"github.com/npuguard/npuguard/internal/model/offer"
	"github.com/npuguard/npuguard/internal/model/stamp"
	"github.com/npuguard/npuguard/internal/model/words"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

// Try is a try of a check that waits for its start, or whose chips have yet to be given back.
type Try struct {
	Chip    npu.ChipID   `json:"chip"`
	Chips   []npu.ChipID `json:"chips"`             // those that it needs idle
	Held    bool         `json:"held"`              // none of them goes to a new pod
	Blocked *Block       `json:"blocked,omitempty"` // why it has not started, if something is in the way
	Started time.Time    `json:"started,omitzero"`
	Until   time.Time    `json:"until,omitzero"` // by when the plugins must have ended
	Ended   bool         `json:"ended"`          // only its fence is left
}

// Deferral is a run of resets of one group that plugins have put off.
type Deferral struct {
	Group  []npu.ChipID `json:"group"`
	Plugin string       `json:"plugin"` // that put the last one off
	Since  time.Time    `json:"since"`
	Until  time.Time    `json:"until"` // from when the reset is tried again
}

func tries(l words.Lang, s *pb.ResetterState, now stamp.Stamp) []Try {
	return List(s.GetChecks(), func(t *pb.CheckTry) Try {
		out := Try{
			Chip: chipID(t.GetChip()), Chips: List(t.GetChips(), chipID), Started: stamp.Millis(t.GetStartedMs()), Until: stamp.Millis(t.GetUntilMs()), Ended: t.GetEnded(),
			Held: slices.ContainsFunc(s.GetDrains(), func(d *pb.Drain) bool {
				return d.GetCheck() && d.GetChip() == t.GetChip() && offer.Hold([]*pb.Drain{d}, t.GetChip(), now) != nil
			}),
		}
		if t.GetBlocked().GetCause() != pb.BlockCause_BLOCK_CAUSE_UNSPECIFIED {
			out.Blocked = new(BlockFrom(l, t.GetBlocked()))
		}
		return out
	})
}

func deferrals(s *pb.ResetterState) []Deferral {
	return List(s.GetDeferrals(), func(d *pb.Deferral) Deferral {
		return Deferral{Group: List(d.GetGroup(), chipID), Plugin: d.GetPlugin(), Since: stamp.Millis(d.GetSinceMs()), Until: stamp.Millis(d.GetUntilMs())}
	})
}
