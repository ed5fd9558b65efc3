package orders

import (
	"fmt"
	"strings"

	"google.golang.org/protobuf/proto"

	"github.com/npuguard/npuguard/internal/model/stamp"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

// TooLate is the refusal of a command that is [Late].
const TooLate = "the order had expired when its service read it"

const factPrefix = "order-"

// FactID returns the id of an order's command. It is the same whichever cmwriter sends it, and however often, and a service applies an id once.
func FactID(id string) string { return factPrefix + id }

// OfFact returns the order that a command came from, if it came from one.
func OfFact(factID string) (id string, ok bool) { return strings.CutPrefix(factID, factPrefix) }

// Fact returns the order as a command. The stamp is its Given, by the node's clocks.
func (o Order) Fact(given stamp.Stamp) *pb.Fact {
	c := proto.CloneOf(o.Command)
	c.Deadline = &pb.Command_Deadline{At: given.Add(Life).Proto(), Epoch: o.Epoch}
	if reset := c.GetReset_(); reset != nil {
		reset.Epoch, reset.Given = o.Epoch, given.Proto()
	}
	return &pb.Fact{Id: FactID(o.ID), Body: &pb.Fact_Command{Command: c}}
}

// Renewal returns the command that keeps an order of a reset open. The stamp is as for [Order.Fact].
func (o Order) Renewal(given stamp.Stamp) *pb.Fact {
	return renew(fmt.Sprint("renew-", o.ID, ".", o.Given.Unix()), o.ID, given.Proto())
}

// Withdrawal returns the command that ends an order of a reset.
func Withdrawal(id string) *pb.Fact { return renew("withdraw-"+id, id, nil) }

func renew(factID, id string, given *pb.Stamp) *pb.Fact {
	action := &pb.Command_Renew_{Renew: &pb.Command_Renew{OrderId: FactID(id), Given: given}}
	return &pb.Fact{Id: factID, Body: &pb.Fact_Command{Command: &pb.Command{Action: action}}}
}

// Late reports whether the service of that epoch must refuse a command that it reads now.
func Late(c *pb.Command, now stamp.Stamp, epoch string) bool {
	deadline := c.GetDeadline()
	return deadline != nil && deadline.GetEpoch() == epoch && now.Until(stamp.From(deadline.GetAt())) == 0
}
