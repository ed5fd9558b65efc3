package history

import (
	"github.com/npuguard/npuguard/internal/model/npu"
	"github.com/npuguard/npuguard/internal/model/pick"
	"github.com/npuguard/npuguard/internal/model/words"
	"github.com/npuguard/npuguard/internal/view/status"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

// Drain is a turn in the freeing of a group for a reset.
type Drain struct {
	Step   status.Enum[pb.DrainStep_Kind] `json:"step"`
	Group  []npu.ChipID                   `json:"group"`
	Pods   []string                       `json:"pods,omitempty"` // those that were evicted, or else those on the group
	Detail string                         `json:"detail,omitempty"`
}

func drain(l words.Lang, it Item, s *pb.DrainStep) Item {
	it.Kind, it.Chip, it.Text = KindDrain, chip(s.GetChip()), l.DrainStep(s)
	it.Drain = &Drain{status.Of(s.GetKind()), pick.As[npu.ChipID](s.GetGroup()), s.GetPods(), s.GetDetail()}
	return it
}
