package npu

import (
	"cmp"
	"strconv"
	"strings"

	"github.com/npuguard/npuguard/internal/model/pick"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

// Name returns what a node calls the chip with that physical id, whether or not the driver lists it.
func Name(inventory *pb.Inventory, id ChipID) string {
	listed := pick.First(inventory.GetChips(), func(c *pb.Chip) bool { return c.GetId() == uint32(id) })
	return cmp.Or(listed.GetName(), SlotName(inventory, id))
}

// SlotName is [Name] without the kind of card, which mixed insert adds.
func SlotName(inventory *pb.Inventory, id ChipID) string {
	if custom := inventory.GetCustomPrefix(); custom != "" {
		return custom + strconv.FormatUint(uint64(id), 10)
	}
	return id.Name(inventory.GetNamePrefix())
}

// ParseCustomName reads a name, in any letter case, that is an operator's prefix and a number. No name has an empty prefix.
func ParseCustomName(prefix, name string) (_ ChipID, ok bool) {
	if prefix == "" || len(name) <= len(prefix) || !strings.EqualFold(name[:len(prefix)], prefix) {
		return 0, false
	}
	return ParseChipNumber(name[len(prefix):])
}

// Resource returns the resource under which a chip is offered.
func Resource(inventory *pb.Inventory, chip *pb.Chip) string {
	return cmp.Or(chip.GetResource(), inventory.GetResource())
}
