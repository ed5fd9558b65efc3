package core

import (
	"slices"

	"github.com/npuguard/npuguard/internal/model/npu"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

// Forget drops all that is known of a chip, unless the driver lists it.
func (t *Tracker) Forget(id npu.ChipID) {
	listed := slices.ContainsFunc(t.inventory.GetChips(), func(c *pb.Chip) bool { return c.GetId() == uint32(id) })
	if c := t.chip(id); c != nil && !listed {
		c.wipe()
		t.sweep()
	}
	if !listed && t.AtStake(id) {
		delete(t.stakes, id)
		t.splitNews = true
	}
}

// wipe leaves only the record that a look or an inquiry under way needs to end in.
func (c *chip) wipe() {
	looking, inquiring := c.looking, c.inquiring
	*c = *newChip(c.id)
	c.looking, c.inquiring, c.wiped = looking, inquiring, true
}

// sweep drops the wiped records that no chip has taken over.
func (t *Tracker) sweep() {
	t.chips = slices.DeleteFunc(t.chips, func(c *chip) bool { return c.wiped && !c.looking && !c.inquiring })
}
