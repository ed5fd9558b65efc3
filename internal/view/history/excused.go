package history

import (
	"time"

	"github.com/npuguard/npuguard/internal/model/npu"
	"github.com/npuguard/npuguard/internal/model/pick"
	"github.com/npuguard/npuguard/internal/model/stamp"
	"github.com/npuguard/npuguard/internal/model/words"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

// Burst is one chip's part in an error that three or more chips of a pod had at once.
type Burst struct {
	Code    string `json:"code"`
	Pod     string `json:"pod"` // as namespace/name
	Count   uint64 `json:"count"`
	Counted bool   `json:"counted"` // against the chip all the same, as this is the third pod with it
}

// Maintenance is the beginning or the end of one.
type Maintenance struct {
	Ended   bool      `json:"ended"`
	Who     string    `json:"who"`
	Why     string    `json:"why,omitempty"`
	Until   time.Time `json:"until"`
	EndedBy string    `json:"endedBy,omitempty"` // empty if its time was over
}

// bursts gives each item the time of its last fault, by which a count knows whether it has that fault.
func bursts(l words.Lang, it Item, b *pb.Burst) []Item {
	return pick.Each(b.GetShares(), func(share *pb.Burst_Share) Item {
		it.Kind, it.Chip, it.Time = KindBurst, chip(share.GetChip()), stamp.Millis(share.GetLastMs())
		it.Burst = &Burst{Code: npu.Code(b.GetCode()).String(), Pod: b.GetPod(), Count: share.GetCount(), Counted: share.GetCounted()}
		it.Text = l.F("%s was not counted, as one job's error: pod %s had it on three or more chips at once", it.Burst.Code, b.GetPod())
		if share.GetCounted() {
			it.Text = l.F("%s counts, though pod %s had it on three or more chips at once: other pods did so before", it.Burst.Code, b.GetPod())
		}
		return it
	})
}

func maintenance(l words.Lang, it Item, changed *pb.MaintenanceChanged) Item {
	m := changed.GetOrder().GetMaintenance()
	it.Kind, it.Text = KindMaintenance, l.Maintenance(changed)
	it.Maintenance = &Maintenance{Ended: changed.GetEnded(), Who: m.GetWho(), Why: m.GetWhy(), Until: stamp.Millis(m.GetUntilMs()), EndedBy: changed.GetEndedBy()}
	it.about(changed.GetOrder().GetChips())
	return it
}

// about makes the item one of these chips, or with none of the node.
func (it *Item) about(ids []uint32) {
	if len(ids) == 1 {
		it.Chip = chip(ids[0])
	} else {
		it.Chips = pick.As[npu.ChipID](ids)
	}
}

func maintainWords(l words.Lang, order *pb.Command_Maintain) string {
	chips := l.Maintained(order.GetChips(), nil)
	if order.GetEnd() {
		return l.F("end of the maintenance of %s", chips)
	}
	return l.F("maintenance of %s for %s", chips, l.Seconds(order.GetSeconds()))
}
