package history

import (
	"github.com/npuguard/npuguard/internal/model/words"
	"github.com/npuguard/npuguard/internal/view/status"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

func heldBack(l words.Lang, it Item, h *pb.HeldBack) Item {
	it.Kind, it.Chip, it.Text = KindBrake, chip(h.GetChip()), l.HeldBack(h)
	if h.GetDropped() == "" {
		it.HeldBack = status.HeldBackFrom(l, h.GetReason())
	}
	return it
}

// brake tells of an order and of the brake. A hub's leave to isolate is only bookkeeping.
func brake(l words.Lang, it Item, b *pb.Brake) (items []Item) {
	it.Kind = KindBrake
	if o := b.GetOrder(); o != nil {
		what := l.F("isolations resumed by %s", o.GetWho())
		if o.GetWentAhead() == o.GetSerial() {
			what = l.F("held-back isolations let go ahead by %s", o.GetWho())
		}
		it.Text = l.Because(what, o.GetWhy())
		items = append(items, it)
	}
	if b.GetOn() {
		it.Text = l.T("the fleet has passed its isolation limit, so rules take no more chips out")
		items = append(items, it)
	}
	return items
}
