package history

import (
	"github.com/npuguard/npuguard/internal/model/words"
	"github.com/npuguard/npuguard/internal/view/status"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

// Check is what has become of a chip's check.
type Check struct {
	TryID  string              `json:"tryId,omitempty"`  // set, and nothing else, for the start of a try; its hooks have it as their OccasionID
	Owed   *status.Check       `json:"owed,omitempty"`   // afterwards; nil if it owes none
	Result *status.CheckResult `json:"result,omitempty"` // nil if the debt or an order is new
}

// checkStarted tells the start of a try. Its end is told by the upgrader's word on it.
func checkStarted(l words.Lang, it Item, o *pb.Occasion) Item {
	it.Kind, it.Chip, it.Text, it.Check = KindCheck, chip(o.GetChip()), l.T("check started"), &Check{TryID: o.GetId()}
	if n := len(o.GetChips()); n > 1 {
		it.Text = l.F("check started, with its group of %d chips idle", n)
	}
	return it
}

func checkChanged(l words.Lang, it Item, c *pb.CheckChanged) Item {
	it.Kind, it.Chip, it.Text = KindCheck, chip(c.GetChip()), l.CheckChanged(c)
	it.Check = &Check{Owed: status.CheckFrom(l, c.GetCheck()), Result: status.CheckResultFrom(l, c.GetResult())}
	return it
}
