package digest

import (
	"cmp"
	"slices"

	"github.com/npuguard/npuguard/internal/model/npu"
	"github.com/npuguard/npuguard/internal/model/words"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

// restore puts back what the writer left out as it follows from the rest, or from the ConfigMap's annotation of the parts.
func restore(d *pb.Digest, parts map[uint32]*pb.Part) {
	health, budget := d.GetUpgrader().GetHealth(), d.GetResetter().GetBudget()
	inventory := health.GetInventory()
	inventory.Chips = nil
	if budget != nil && budget.Chips == nil {
		budget.Chips = map[uint32]*pb.ResetBudget_Tokens{}
	}
	for _, h := range health.GetChips() {
		c := h.GetChip()
		c.Name, c.Part = cmp.Or(c.GetName(), npu.SlotName(inventory, npu.ChipID(c.GetId()))), parts[c.GetId()]
		if slices.ContainsFunc(h.GetReasons(), func(r *pb.Reason) bool { return r.GetOutlook() == nil }) {
			npu.Foresee(h)
		}
		if h.GetAbsent() {
			continue
		}
		inventory.Chips = append(inventory.Chips, c)
		if limit := d.GetUnspentTokens(); limit > 0 && budget != nil && budget.Chips[c.GetId()] == nil {
			budget.Chips[c.GetId()] = &pb.ResetBudget_Tokens{Limit: limit, Left: limit}
		}
	}
	for _, doubt := range d.GetDoubts() {
		doubt.Detail = cmp.Or(doubt.GetDetail(), words.Save(LeftOut))
	}
}

// LeftOut stands for a cause that the digest had no room for.
const LeftOut words.Msg = "its cause did not fit into the ConfigMap"
