package core

import (
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/npuguard/npuguard/internal/model/npu"
	"github.com/npuguard/npuguard/internal/model/product"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

// renameUnlisted has the chips that the driver does not list follow the node's naming, as the others do by the inventory.
// Under mixed insert a chip that has gone keeps the resource of its card.
func (u *Upgrader) renameUnlisted() {
	for _, c := range u.chips {
		name := npu.SlotName(u.inventory, c.id())
		if name == c.info.GetName() || u.listed(c) || u.inventory.GetMixedInsert() && c.info.GetResource() != "" {
			continue
		}
		info := proto.CloneOf(c.info)
		info.Name, info.Resource = name, ""
		u.setInfo(c, info)
	}
}

// setInfo keeps the records of the slot's former parts with it, which know it only by name.
func (u *Upgrader) setInfo(c *chip, info *pb.Chip) {
	if was := c.info.GetName(); was != info.GetName() {
		u.departed = slices.Clone(u.departed)
		for i, r := range u.departed {
			if r.GetChipName() == was {
				u.departed[i] = proto.CloneOf(r)
				u.departed[i].ChipName = info.GetName()
			}
		}
	}
	c.info = info
}

// isCustom reports whether the name is one that the operator has given to a chip of this node.
func (u *Upgrader) isCustom(name string) bool {
	id, ok := npu.ParseCustomName(u.inventory.GetCustomPrefix(), name)
	return ok && name != id.Name(u.inventory.GetNamePrefix())
}

// asideName is the name under which a chip of that product is set aside. Unlike a custom one, it tells the product.
func (u *Upgrader) asideName(c *chip, of pb.Product) string {
	if of == pb.Product_PRODUCT_UNSPECIFIED || !product.Renamed(u.inventory) {
		return c.info.GetName()
	}
	return c.id().Name(u.inventory.GetNamePrefix())
}
