package history

import (
	"github.com/npuguard/npuguard/internal/model/words"
	"github.com/npuguard/npuguard/internal/view/status"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

func heldBack(it Item, h *pb.HeldBack) Item {
	it.Kind, it.Chip, it.Text = KindBrake, chip(h.GetChip()), words.Lang{}.HeldBack(h)
	if h.GetDropped() == "" {
		it.HeldBack = status.HeldBackFrom(words.Lang{}, h.GetReason())
	}
	return it
}

// brake tells of an order and of the brake. A hub's leave to isolate is only bookkeeping.
func brake(it Item, b *pb.Brake) (items []Item) {
	it.Kind = KindBrake
	if o := b.GetOrder(); o != nil {
		what := "isolations resumed by "
		if o.GetWentAhead() == o.GetSerial() {
			what = "held-back isolations let go ahead by "
		}
		it.Text = words.Because(what+o.GetWho(), o.GetWhy())
		items = append(items, it)
	}
	if b.GetOn() {
		it.Text = "the fleet has passed its limit on isolations, so rules take no more chips out"
		items = append(items, it)
	}
	return items
}
