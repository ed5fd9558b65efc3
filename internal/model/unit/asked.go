package unit

import (
	"fmt"

	"google.golang.org/protobuf/proto"

	"github.com/npuguard/npuguard/internal/model/pick"
	"github.com/npuguard/npuguard/internal/model/product"
	"github.com/npuguard/npuguard/internal/model/words"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

// MaxShares is the most shares of one chip, and their number with soft sharing.
const MaxShares = 100

// The AI cores that a chip must have for Volcano to split it.
const leastCores, mostCores = 8, 36

// Asked is how the operator's flags divide the chips. The zero value leaves them as they are.
type Asked struct {
	Division pb.Division
	Shares   uint32 // of each chip; 0 if chips are not shared
}

// Flag names what asks for a division, in both spellings.
func Flag(division pb.Division) string {
	switch division {
	case pb.Division_DIVISION_DYNAMIC_VNPU:
		return "--dynamic-vnpu (-presetVirtualDevice=false)"
	case pb.Division_DIVISION_SHARES:
		return "--share-count (-shareDevCount)"
	case pb.Division_DIVISION_SOFT_SHARES:
		return "--soft-share-dir (-softShareDevConfigDir)"
	case pb.Division_DIVISION_UNSPECIFIED:
	}
	return ""
}

// Apply returns the inventory with its offering, whichever it had before. It does not change the one that it is given.
// singleDie says that the two chips of an A3 card may go to different containers.
func (a Asked) Apply(inventory *pb.Inventory, singleDie bool) *pb.Inventory {
	offering := a.on(inventory, singleDie)
	if proto.Equal(offering, inventory.GetOffering()) {
		return inventory
	}
	divided := proto.CloneOf(inventory)
	divided.Offering = offering
	return divided
}

// on keeps the division of a node that refuses it, so that the units which pods hold keep their names.
func (a Asked) on(inventory *pb.Inventory, singleDie bool) *pb.Offering {
	if a.Division == pb.Division_DIVISION_UNSPECIFIED {
		return nil
	}
	spec := product.Of(inventory.GetProduct())
	if a.Division == pb.Division_DIVISION_SHARES && !sharable(spec.Product) {
		return &pb.Offering{Ignored: words.Save("%s has no effect on this product (%s): only a 310P or a 310B is shared", Flag(a.Division), spec.Title)}
	}
	offering := &pb.Offering{Division: a.Division, Shares: a.Shares}
	if why := a.obstacle(inventory, singleDie); why != "" {
		offering.Refused = why
	}
	return offering
}

func sharable(p pb.Product) bool {
	return p == pb.Product_PRODUCT_310P || p == pb.Product_PRODUCT_300I_DUO || p == pb.Product_PRODUCT_310B
}

// obstacle says why the node cannot do what is asked. It is empty if it can.
func (a Asked) obstacle(inventory *pb.Inventory, singleDie bool) string {
	spec, cores := product.Of(inventory.GetProduct()), inventory.GetAiCores()
	flag := Flag(a.Division)
	split := pick.First(inventory.GetChips(), func(c *pb.Chip) bool { return c.GetVnpus() > 0 })
	switch dynamic := a.Division == pb.Division_DIVISION_DYNAMIC_VNPU; {
	case dynamic && (spec.Product == pb.Product_PRODUCT_300I_DUO || len(Templates(spec.Product)) == 0):
		return words.Save("%s does not work on this product (%s): drop the flag", flag, spec.Title)
	case dynamic && cores == 0:
		return words.Save("%s needs the number of a chip's AI cores, which the driver has not told", flag)
	case dynamic && (cores < leastCores || cores > mostCores):
		return words.Save("%s needs chips with %d to %d AI cores, and these have %d: drop the flag", flag, leastCores, mostCores, cores)
	case !dynamic && split != nil:
		return words.Save("%s does not work on a node with vNPUs, and %s has some: destroy them, or drop the flag", flag, split.GetName())
	case a.Division == pb.Division_DIVISION_SOFT_SHARES && !spec.Network: // the products with a network side are those with on-chip memory
		return words.Save("%s does not work on this product (%s), as Volcano shares only chips with on-chip memory: drop the flag", flag, spec.Title)
	case a.Division == pb.Division_DIVISION_SOFT_SHARES && spec.Product == pb.Product_PRODUCT_A3 && !singleDie:
		return words.Save("%s needs --single-die (-useSingleDieMode) on an A3: add it", flag)
	}
	return ""
}

// Unmet says why an allocator that was asked for this cannot serve the inventory. It is empty if it can.
func (a Asked) Unmet(inventory *pb.Inventory) string {
	own, theirs := a.on(inventory, true), inventory.GetOffering()
	if own.GetDivision() == theirs.GetDivision() && own.GetShares() == theirs.GetShares() {
		return ""
	}
	return words.Save("the detector has %v, and the allocator has %v: give both the same flags", typed(theirs), typed(own))
}

func typed(o *pb.Offering) string {
	switch o.GetDivision() {
	case pb.Division_DIVISION_UNSPECIFIED:
		return words.Save("no flag that divides these chips")
	case pb.Division_DIVISION_SHARES:
		return fmt.Sprintf("%s at %d", Flag(o.GetDivision()), o.GetShares())
	case pb.Division_DIVISION_DYNAMIC_VNPU, pb.Division_DIVISION_SOFT_SHARES:
	}
	return Flag(o.GetDivision())
}
