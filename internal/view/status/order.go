package status

import (
	"cmp"
	"slices"
	"time"

	"github.com/npuguard/npuguard/internal/model/npu"
	"github.com/npuguard/npuguard/internal/model/stamp"
	"github.com/npuguard/npuguard/internal/model/words"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

// Order is a person's call for a reset.
type Order struct {
	ID         string    `json:"id"`
	Who        string    `json:"who"`
	Why        string    `json:"why,omitempty"`
	OverBudget bool      `json:"overBudget,omitzero"`
	Given      time.Time `json:"given"`
	// Text says who gave it and why, such as "ordered by ana: new firmware".
	Text string `json:"text"`
}

// OpenOrder is an order whose reset has not started.
type OpenOrder struct {
	Order
	Chip    npu.ChipID   `json:"chip"`
	Group   []npu.ChipID `json:"group"`
	Until   time.Time    `json:"until,omitzero"` // when it gives up
	Blocked *Block       `json:"blocked,omitempty"`
}

// Covers reports whether the order's reset would take the chip down.
func (o OpenOrder) Covers(id npu.ChipID) bool { return o.Chip == id || slices.Contains(o.Group, id) }

// orderFrom gives nil for a reset that nobody ordered.
func orderFrom(l words.Lang, o *pb.ResetOrder) *Order {
	if o == nil {
		return nil
	}
	return &Order{
		ID: o.GetId(), Who: o.GetWho(), Why: o.GetWhy(), OverBudget: o.GetOverBudget(), Given: stamp.Millis(o.GetGivenMs()),
		Text: l.Because(l.F("ordered by %s", cmp.Or(o.GetWho(), l.T("unknown"))), o.GetWhy()),
	}
}

// OpenOrderFrom converts an order that waits, or was dropped.
func OpenOrderFrom(l words.Lang, o *pb.OpenOrder) OpenOrder {
	out := OpenOrder{
		Order: *orderFrom(l, cmp.Or(o.GetOrder(), &pb.ResetOrder{})),
		Chip:  chipID(o.GetChip()), Group: List(o.GetGroup(), chipID), Until: stamp.Millis(o.GetUntilMs()),
	}
	if o.GetBlocked() != nil {
		out.Blocked = new(BlockFrom(l, o.GetBlocked()))
	}
	return out
}

// Fulfils reports whether there is a reset, and it is that of the order.
func (r *Reset) Fulfils(orderID string) bool {
	return r != nil && r.Order != nil && r.Order.ID == orderID
}
