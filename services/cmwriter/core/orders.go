package core

import (
	"fmt"
	"slices"

	"github.com/npuguard/npuguard/internal/model/deviceinfo"
	"github.com/npuguard/npuguard/internal/model/npu"
	"github.com/npuguard/npuguard/internal/model/pick"
	"github.com/npuguard/npuguard/internal/model/role"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

// order publishes a fact for the upgrader. The ConfigMap is left alone until it has been applied.
func (m *Machine) order(chip *uint32, f *pb.Fact) {
	m.out.Facts, m.out.Changed = append(m.out.Facts, f), true
	m.state.Orders = append(m.state.Orders, &pb.CmwriterState_Order{Chip: chip})
}

// Published takes the id that the next of [Output.Facts] was given. Each must have one before the state is saved.
func (m *Machine) Published(id string) {
	pick.First(m.state.Orders, func(o *pb.CmwriterState_Order) bool { return o.Id == "" }).Id = id
}

// Gap takes the orders back, since they may have gone with the journal. The object still says what to order.
func (m *Machine) Gap() {
	for _, o := range m.state.Orders {
		m.retract(o)
	}
	m.state.Orders = nil
	m.resendErrands()
}

// settleOrders drops the orders that the upgrader's snapshot has dealt with. That may be of another journal than theirs.
func (m *Machine) settleOrders(storeID string) {
	results, read := m.upgrader.GetCommands(), m.peers[role.Upgrader].GetPosition()
	m.state.Orders = slices.DeleteFunc(m.state.Orders, func(o *pb.CmwriterState_Order) bool {
		switch result := pick.First(results, func(r *pb.CommandResult) bool { return r.GetId() == o.Id }); {
		case result != nil:
			m.explainRefusal(o, result.GetRefusal())
		case o.Sequence != 0 && read.GetStoreId() == storeID && read.GetSequence() >= o.Sequence:
			// It has passed the order and does not list it: the order expired unread, or so many followed that it is forgotten.
			m.retract(o)
		default:
			return false
		}
		m.out.Changed = true
		return true
	})
}

// retract forgets that an order was given, so that the object leads to it again.
func (m *Machine) retract(o *pb.CmwriterState_Order) {
	if o.Chip == nil {
		m.state.MustAdopt = true
		return
	}
	delete(m.state.GetEdits().GetListed(), o.GetChip())
}

// explainRefusal says nothing if the chip is as the person wanted all the same.
func (m *Machine) explainRefusal(o *pb.CmwriterState_Order, refusal string) {
	chip := npu.FindChip(m.health, o.GetChip())
	if refusal != "" && o.Chip != nil && (chip.GetIsolationId() != "") != m.state.GetEdits().GetListed()[o.GetChip()] {
		m.refuseEdit(fmt.Sprintf("the edit of %s in %s was not applied: %s", chip.GetChip().GetName(), deviceinfo.KeyIsolated, refusal))
	}
}

// Adopting reports whether an adoption is among the orders that have yet to be applied.
func Adopting(state *pb.CmwriterState) bool {
	return slices.ContainsFunc(state.Orders, func(o *pb.CmwriterState_Order) bool { return o.Chip == nil })
}
