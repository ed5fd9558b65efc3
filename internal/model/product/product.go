// Package product is the one table of Ascend products: how each is recognised,
// what its chips are called, and which of them go down together in a reset.
package product

import (
	"slices"
	"strings"
	"time"

	"github.com/npuguard/npuguard/internal/model/npu"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

// Spec is one row of the table.
type Spec struct {
	Product pb.Product
	// Title is the name that people use.
	Title string
	// Prefix begins the names of chips, and ends the name of the Kubernetes resource.
	Prefix string
	// DriverType is the name in Node labels.
	DriverType string
	// BootTimeout is how long chips may take to come back from a reset.
	BootTimeout time.Duration
	// Subscribes says that fault events are worth subscribing to. Otherwise polling is the only source.
	Subscribes bool
	// Network says that the chips have a network side.
	Network bool

	splits bool              // the chips can be split into vNPUs
	boards []uint32          // a match on any of these settles it
	name   func(string) bool // else the chip's name must pass this
	paired bool              // and, if set, every card must carry two chips
	scope  scope
}

// Resource is the name under which Kubernetes counts the chips.
func (s Spec) Resource() string { return resourceDomain + s.Prefix }

// DeviceNumber returns the N by which /dev/davinciN and the container runtime know a chip.
func (s Spec) DeviceNumber(id npu.ChipID, logic int32) int {
	if s.Product == pb.Product_PRODUCT_A5 {
		return int(logic)
	}
	return int(id)
}

// All returns the known products in the order in which they are tried, which
// matters: an A3 is known by its board alone, and "310" is part of "310B".
func All() []Spec {
	return []Spec{{
		Product: pb.Product_PRODUCT_A3, Title: "A3", Prefix: "Ascend910", DriverType: "Ascend910A3",
		BootTimeout: 6 * time.Minute, Subscribes: true, Network: true,
		boards: []uint32{0x81, 0x83, 0xB0, 0xB1, 0xB2, 0xB3, 0xB4, 0xD1, 0xD3}, splits: true, scope: cardAndBrother,
	}, {
		Product: pb.Product_PRODUCT_A5, Title: "A5", Prefix: "npu", DriverType: "Ascend910A5",
		BootTimeout: 10 * time.Minute, Subscribes: true, Network: true,
		name: startsWith("Ascend950"), scope: linkedCards,
	}, {
		Product: pb.Product_PRODUCT_300I_DUO, Title: "300I Duo", Prefix: "Ascend310P", DriverType: "Ascend310P",
		BootTimeout: 3 * time.Minute,
		name:        startsWith("310P", "I2"), paired: true, splits: true, scope: wholeCard,
	}, {
		// Cards of one and of two chips may share a node, so this too goes by the card.
		Product: pb.Product_PRODUCT_310P, Title: "310P", Prefix: "Ascend310P", DriverType: "Ascend310P",
		BootTimeout: 3 * time.Minute,
		name:        startsWith("310P", "I2"), splits: true, scope: wholeCard,
	}, {
		Product: pb.Product_PRODUCT_310B, Title: "310B", Prefix: "Ascend310", DriverType: "Ascend310B",
		BootTimeout: 3 * time.Minute,
		name:        contains("310B"), scope: alone,
	}, {
		Product: pb.Product_PRODUCT_310, Title: "310", Prefix: "Ascend310", DriverType: "Ascend310",
		BootTimeout: 3 * time.Minute,
		name:        contains("310"), scope: sharedCard,
	}, {
		Product: pb.Product_PRODUCT_A2, Title: "A2", Prefix: "Ascend910", DriverType: "Ascend910B",
		BootTimeout: 3 * time.Minute, Subscribes: true, Network: true,
		name: numbered("910B", "A2G"), splits: true, scope: hccs,
	}, {
		Product: pb.Product_PRODUCT_910, Title: "910", Prefix: "Ascend910", DriverType: "Ascend910",
		BootTimeout: 3 * time.Minute, Subscribes: true, Network: true,
		name: startsWith("910"), splits: true, scope: blockOfFour,
	}}
}

func contains(part string) func(string) bool {
	return func(name string) bool { return strings.Contains(name, part) }
}

func startsWith(prefixes ...string) func(string) bool {
	return func(name string) bool {
		return slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(name, prefix) })
	}
}

// numbered wants a digit after the prefix.
func numbered(prefixes ...string) func(string) bool {
	return func(name string) bool {
		return slices.ContainsFunc(prefixes, func(prefix string) bool {
			rest, found := strings.CutPrefix(name, prefix)
			return found && rest != "" && '0' <= rest[0] && rest[0] <= '9'
		})
	}
}

// Of returns a product's row. One that is not known is watched, and never reset.
func Of(product pb.Product) Spec {
	for _, spec := range All() {
		if spec.Product == product {
			return spec
		}
	}
	return Spec{Title: "unknown", Prefix: "Ascend", DriverType: "Ascend", BootTimeout: 10 * time.Minute, Subscribes: true, scope: never}
}

// Detect returns the product of a chip. paired says that every card of its node carries two chips.
func Detect(model string, board uint32, paired bool) Spec {
	for _, spec := range All() {
		if slices.Contains(spec.boards, board) || spec.name != nil && spec.name(model) && (paired || !spec.paired) {
			return spec
		}
	}
	return Of(pb.Product_PRODUCT_UNSPECIFIED)
}
