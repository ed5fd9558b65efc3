package core_test

import (
	"errors"
	"slices"
	"testing"

	"github.com/npuguard/npuguard/internal/model/product"
	"github.com/npuguard/npuguard/internal/model/stamp"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
	"github.com/npuguard/npuguard/services/allocator/core"
)

func TestANameOfNoKnownFormCountsForEachChipThatItMayMean(t *testing.T) {
	for name, want := range map[string][]uint32{
		"acme-12": {12}, "acme12": {2, 12}, "my-npu3": {3}, "my-npu12": {2, 12}, "Ascend910-999": nil, "0-vir02": nil, "": nil,
	} {
		if got := core.Names(nil).Numbers(name); !slices.Equal(got, want) {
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
	naming := product.Naming{Custom: []product.Custom{{Replaces: "Ascend910", Resource: "acme.com/npu", Prefix: "acme-"}}}
	h := &pb.Health{Inventory: naming.Apply(&pb.Inventory{
		Product: pb.Product_PRODUCT_A2, NamePrefix: "Ascend910", Chips: []*pb.Chip{{Id: 0}, {Id: 1}, {Id: 2}},
	})}
	for _, chip := range h.GetInventory().GetChips() {
		h.Chips = append(h.Chips, &pb.ChipHealth{Chip: chip})
	}
	l.SetHealth(h)
	l.NotListed("Unavailable")
	for device, want := range []error{core.ErrTaken, core.ErrTaken, nil} {
		if _, err := l.Grant(stamp.Stamp{}, []core.DeviceID{core.DeviceID(device)}); !errors.Is(err, want) {
			t.Errorf("device %d: got %v, want %v", device, err, want)
		}
	}
}
