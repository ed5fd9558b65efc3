package cmwriter

import (
	"fmt"
	"slices"

	"github.com/npuguard/npuguard/internal/deviceinfo"
	"github.com/npuguard/npuguard/internal/shell"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

// order publishes a fact for the upgrader. The ConfigMap is left alone until it has been applied.
func (n *node) order(step *shell.Step, chip *uint32, f *pb.Fact) {
	step.Publish(f)
	n.state.Orders = append(n.state.Orders, &pb.CmwriterState_Order{Id: f.GetId(), Chip: chip})
}

// settleOrders drops the orders that the upgrader's snapshot has dealt with.
func (n *node) settleOrders(step *shell.Step) {
	results := n.upgrader.GetCommands()
	n.state.Orders = slices.DeleteFunc(n.state.Orders, func(o *pb.CmwriterState_Order) bool {
		i := slices.IndexFunc(results, func(r *pb.CommandResult) bool { return r.GetId() == o.Id })
		switch {
		case i >= 0:
			n.explainRefusal(step, o, results[i].GetRefusal())
		case o.Sequence != 0 && n.upgraderSequence >= o.Sequence:
			// It has passed the order and does not list it: the order expired unread, or so many followed that it is forgotten.
			n.retract(o)
		default:
			return false
		}
		step.Changed()
		return true
	})
}

// retract forgets that an order was given, so that the object leads to it again.
func (n *node) retract(o *pb.CmwriterState_Order) {
	if o.Chip == nil {
		n.state.MustAdopt = true
		return
	}
	delete(n.state.GetEdits().GetListed(), o.GetChip())
}

// explainRefusal says nothing if the chip is as the person wanted all the same.
func (n *node) explainRefusal(step *shell.Step, o *pb.CmwriterState_Order, refusal string) {
	chip := deviceinfo.FindChip(n.health(), o.GetChip())
	if refusal != "" && o.Chip != nil && (chip.GetIsolationId() != "") != n.state.GetEdits().GetListed()[o.GetChip()] {
		n.refuseEdit(step, fmt.Sprintf("the edit of %s in %s was not applied: %s", chip.GetChip().GetName(), deviceinfo.KeyIsolated, refusal))
	}
}

func (n *node) adopting() bool { return slices.ContainsFunc(n.state.Orders, isAdoption) }

func isAdoption(o *pb.CmwriterState_Order) bool { return o.Chip == nil }
