package core

import (
	"cmp"

	"github.com/npuguard/npuguard/internal/model/product"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

// offeringSetting stands in place of a file's name in a problem with the flags that divide chips.
const offeringSetting = "flags"

// SetNaming names the chips anew, and all that are listed from now on.
func (t *Tracker) SetNaming(naming product.Naming) {
	if t.naming = naming; t.inventory != nil {
		t.offer(t.inventory)
	}
}

// offer keeps an inventory, named and divided as the operator has asked.
func (t *Tracker) offer(inventory *pb.Inventory) {
	t.inventory = t.config.Asked.Apply(t.naming.Apply(inventory), t.config.SingleDie)
	var problems []*pb.Problem
	if o := t.inventory.GetOffering(); o.GetRefused() != "" || o.GetIgnored() != "" {
		problems = []*pb.Problem{{File: offeringSetting, Warning: o.GetRefused() == "", Message: cmp.Or(o.GetRefused(), o.GetIgnored())}}
	}
	t.SetProblems(offeringSetting, problems)
}
