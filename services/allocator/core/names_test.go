package core_test

import (
	"errors"
	"slices"
	"testing"

	"github.com/npuguard/npuguard/internal/model/pick"
	"github.com/npuguard/npuguard/internal/model/product"
	"github.com/npuguard/npuguard/internal/model/stamp"
	"github.com/npuguard/npuguard/internal/model/unit"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
	"github.com/npuguard/npuguard/services/allocator/core"
)

func TestANameOfNoKnownFormCountsForEachChipThatItMayMean(t *testing.T) {
	for name, want := range map[string][]uint32{
		"acme-12": {12}, "acme12": {2, 12}, "my-npu3": {3}, "my-npu12": {2, 12}, "Ascend910-999": nil, "0-vir02": nil, "": nil,
	} {
		if got := pick.As[uint32](core.Names(nil).Units(name)); !slices.Equal(got, want) {
			t.Errorf("%q is read as %v, want %v", name, got, want)
		}
	}
}

// A release that knew no custom names saved no labels, and kubelet may not answer at once.
func TestAnUnlabelledClaimIsUnderTheProductsOwnNames(t *testing.T) {
	l := core.New(core.Config{}, &pb.AllocatorState{Memory: &pb.AllocatorMemory{
		Holdings: []*pb.AllocatorMemory_Holding{{Pod: "default/old", Device: 0, Chip: new(uint32(0))}},
		Grants:   []*pb.AllocatorMemory_Grant{{Device: 1, Chip: 1}},
	}})
	l.SetHealth(named(product.Custom{Replaces: "Ascend910", Resource: "acme.com/npu", Prefix: "acme-"}, 0, 1, 2))
	l.NotListed("Unavailable")
	for device, want := range []error{core.ErrTaken, core.ErrTaken, nil} {
		if _, err := l.Grant(stamp.Stamp{}, []unit.ID{unit.ID(device)}); !errors.Is(err, want) {
			t.Errorf("device %d: got %v, want %v", device, err, want)
		}
	}
}

func TestAPodKeepsItsChipWhenItsDevicesNameComesToMeanAnother(t *testing.T) {
	for _, resource := range []string{"acme.com/npu", "other.com/npu"} {
		l := core.New(core.Config{}, nil)
		held := []core.Held{{Pod: "default/job", Label: core.Label{Resource: "acme.com/npu", Name: "acme11"}}}
		for _, custom := range []product.Custom{{Resource: "acme.com/npu", Prefix: "acme"}, {Resource: resource, Prefix: "acme1"}} {
			custom.Replaces = "Ascend910"
			l.SetHealth(named(custom, 1, 11))
			l.ListedAs(stamp.Stamp{}, held)
			if usage, _ := l.TellUsage(); len(usage.GetHolders()) != 1 || usage.GetHolders()[0].GetChip() != 11 {
				t.Errorf("under %+v the usage is %v", custom, usage)
			}
		}
	}
}

// named returns the verdict on sound chips with custom names.
func named(custom product.Custom, ids ...uint32) *pb.Health {
	inventory := &pb.Inventory{Product: pb.Product_PRODUCT_A3, NamePrefix: "Ascend910"}
	for _, id := range ids {
		inventory.Chips = append(inventory.Chips, &pb.Chip{Id: id})
	}
	h := &pb.Health{Inventory: product.Naming{Custom: []product.Custom{custom}}.Apply(inventory)}
	for _, chip := range h.GetInventory().GetChips() {
		h.Chips = append(h.Chips, &pb.ChipHealth{Chip: chip})
	}
	return h
}
