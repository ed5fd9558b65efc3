package core

import "github.com/npuguard/npuguard/internal/model/product"

// SetNaming names the chips anew, and all that are listed from now on.
func (t *Tracker) SetNaming(naming product.Naming) {
	if t.naming = naming; t.inventory != nil {
		t.inventory = naming.Apply(t.inventory)
	}
}
