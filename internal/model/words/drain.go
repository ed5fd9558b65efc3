package words

import (
	"github.com/npuguard/npuguard/internal/model/npu"
	"github.com/npuguard/npuguard/internal/model/pick"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

// DrainStep tells of a turn in the freeing of a group, for the history and for Events.
func (l Lang) DrainStep(s *pb.DrainStep) string {
	group, pods := l.Chips(pick.As[npu.ChipID](s.GetGroup())), l.List(s.GetPods())
	chip, used, detail := l.Chips([]npu.ChipID{npu.ChipID(s.GetChip())}), group, l.Saved(s.GetDetail())
	if pods != "" {
		used = l.F("%s (used by %s)", group, pods)
	}
	switch s.GetKind() {
	case pb.DrainStep_KIND_BEGAN:
		return l.F("began to hold %s for the reset of %s", used, chip)
	case pb.DrainStep_KIND_EVICTED:
		return l.F("evicted %s from %s for the reset of %s", pods, group, chip)
	case pb.DrainStep_KIND_GAVE_UP:
		return l.Because(l.F("gave up freeing %s for the reset of %s, which is left to a person", used, chip), detail)
	case pb.DrainStep_KIND_ENDED:
		return l.Because(l.F("ended the hold on %s", group), detail)
	case pb.DrainStep_KIND_UNSPECIFIED:
	}
	return l.Because(l.F("a step in freeing %s that this version does not know", group), detail)
}
