package cmwriter

import (
	"fmt"
	"slices"

	"github.com/npuguard/npuguard/internal/bus/shell"
	"github.com/npuguard/npuguard/internal/model/deviceinfo"
	"github.com/npuguard/npuguard/internal/model/npu"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

// order publishes a fact for the upgrader. The ConfigMap is left alone until it has been applied.
func (s *service) order(step *shell.Step, chip *uint32, f *pb.Fact) {
	step.Publish(f)
	s.state.Orders = append(s.state.Orders, &pb.CmwriterState_Order{Id: f.GetId(), Chip: chip})
}

// settleOrders drops the orders that the upgrader's snapshot has dealt with.
func (s *service) settleOrders(step *shell.Step) {
	results := s.upgrader.GetCommands()
	s.state.Orders = slices.DeleteFunc(s.state.Orders, func(o *pb.CmwriterState_Order) bool {
		i := slices.IndexFunc(results, func(r *pb.CommandResult) bool { return r.GetId() == o.Id })
		switch {
		case i >= 0:
			s.explainRefusal(step, o, results[i].GetRefusal())
		case o.Sequence != 0 && s.upgraderSequence >= o.Sequence:
			// It has passed the order and does not list it: the order expired unread, or so many followed that it is forgotten.
			s.retract(o)
		default:
			return false
		}
		step.Changed()
		return true
	})
}

// retract forgets that an order was given, so that the object leads to it again.
func (s *service) retract(o *pb.CmwriterState_Order) {
	if o.Chip == nil {
		s.state.MustAdopt = true
		return
	}
	delete(s.state.GetEdits().GetListed(), o.GetChip())
}

// explainRefusal says nothing if the chip is as the person wanted all the same.
func (s *service) explainRefusal(step *shell.Step, o *pb.CmwriterState_Order, refusal string) {
	chip := npu.FindChip(s.health(), o.GetChip())
	if refusal != "" && o.Chip != nil && (chip.GetIsolationId() != "") != s.state.GetEdits().GetListed()[o.GetChip()] {
		s.refuseEdit(step, fmt.Sprintf("the edit of %s in %s was not applied: %s", chip.GetChip().GetName(), deviceinfo.KeyIsolated, refusal))
	}
}

func (s *service) adopting() bool { return slices.ContainsFunc(s.state.Orders, isAdoption) }

func isAdoption(o *pb.CmwriterState_Order) bool { return o.Chip == nil }
