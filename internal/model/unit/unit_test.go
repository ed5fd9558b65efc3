package unit_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/npuguard/npuguard/internal/model/npu"
	"github.com/npuguard/npuguard/internal/model/pick"
	"github.com/npuguard/npuguard/internal/model/product"
	"github.com/npuguard/npuguard/internal/model/unit"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

func TestTheUnitsOfAChip(t *testing.T) {
	const plain, soft, dynamic = pb.Division_DIVISION_SHARES, pb.Division_DIVISION_SOFT_SHARES, pb.Division_DIVISION_DYNAMIC_VNPU
	parts := []*pb.Vnpu{{Id: 100, Template: "vir02_1c"}, {Id: 101, Template: "vir99"}}
	for name, c := range map[string]struct {
		offering *pb.Offering
		chip     *pb.Chip
		want     string // each unit's id, resource, socket and name
	}{
		"whole":                {nil, &pb.Chip{Id: 3}, "3 huawei.com/Ascend310P Ascend310P Ascend310P-3"},
		"a kind of card":       {nil, &pb.Chip{Id: 3, Name: "Ascend310P-V-3", Resource: "huawei.com/Ascend310P-V"}, "3 huawei.com/Ascend310P-V Ascend310P-V Ascend310P-V-3"},
		"split":                {nil, &pb.Chip{Id: 3, Vnpus: 2, VnpuList: parts}, "1006403 huawei.com/Ascend310P-2c.1cpu Ascend310P-2c.1cpu Ascend310P-2c.1cpu-100-3"},
		"of unknown templates": {nil, &pb.Chip{Vnpus: 1, VnpuList: parts[1:]}, ""},
		"split, and not read":  {nil, &pb.Chip{Vnpus: 2}, ""},
		"split, and shared":    {&pb.Offering{Division: plain, Shares: 2}, &pb.Chip{Vnpus: 2}, ""},
		"shared": {
			&pb.Offering{Division: plain, Shares: 2}, &pb.Chip{Id: 3, Name: "acme3"},
			"2000003 huawei.com/Ascend310P Ascend310P acme3-0; 2000103 huawei.com/Ascend310P Ascend310P acme3-1",
		},
		"softly shared": {&pb.Offering{Division: soft, Shares: 1}, &pb.Chip{Id: 3}, "4000003 huawei.com/Ascend310P Ascend310P Ascend310P-3-0"},
		"cores": {
			&pb.Offering{Division: dynamic}, &pb.Chip{Id: 3, Vnpus: 2, VnpuList: parts},
			"3000003 huawei.com/npu-core npu-core npu-core-6; 3000103 huawei.com/npu-core npu-core npu-core-7",
		},
	} {
		inventory := &pb.Inventory{Product: pb.Product_PRODUCT_310P, NamePrefix: "Ascend310P", Resource: "huawei.com/Ascend310P", AiCores: 2, Offering: c.offering}
		got := pick.Each(unit.Of(inventory, c.chip), func(u unit.Unit) string {
			return fmt.Sprintf("%x %s %s %s", uint32(u.ID), u.Resource, u.Socket, u.Name)
		})
		if got := strings.Join(got, "; "); got != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}

func TestEveryNameIsReadBackWithNoInventory(t *testing.T) {
	for _, spec := range product.All() {
		inventory := &pb.Inventory{Product: spec.Product, NamePrefix: spec.Prefix, Offering: &pb.Offering{Shares: unit.MaxShares}}
		units := unit.Of(inventory, &pb.Chip{Id: uint32(npu.MaxChipID)})
		for _, template := range unit.Templates(spec.Product) {
			u, known := unit.OfVNPU(inventory, 7, &pb.Vnpu{Id: 1123, Template: template.Name})
			if !known || !unit.IsVNPUResource(u.Resource) || !strings.HasPrefix(template.Name, fmt.Sprintf("vir%02d", template.Cores)) {
				t.Errorf("%v gives %v", template, u)
			}
			units = append(units, u, unit.Unit{ID: u.ID, Name: u.Name + "_1"})
		}
		for _, u := range units {
			if id, ok := unit.ParsePart(u.Name); !ok || id != u.ID {
				t.Errorf("%s is read as %x, %t", u.Name, id, ok)
			}
		}
	}
	for _, u := range unit.Of(&pb.Inventory{AiCores: 20, Offering: &pb.Offering{Division: pb.Division_DIVISION_DYNAMIC_VNPU}}, &pb.Chip{Id: 15}) {
		if id, ok := unit.ParseCore(u.Name, 20); !ok || id != u.ID {
			t.Errorf("%s is read as %x, %t", u.Name, id, ok)
		}
	}
	if id, ok := unit.ParsePart("acme12-3", "zed", "acme"); !ok || id.Kind() != unit.Share || id.Chip() != 12 || id.Number() != 3 {
		t.Errorf("a share with a custom name is read as %x, %t", id, ok)
	}
}

func TestOtherNamesAreNoParts(t *testing.T) {
	for _, name := range []string{
		"", "-", "7", "Ascend310P-3", "Ascend310P-V-3", "npu-core-3", "acme-1-2", "Ascend310P-256-0", "Ascend310P-0-65536", "Ascend310P-0--1",
		"Ascend310P-2c-100", "Ascend310P-2c-100-256", "Ascend310P-c-100-0", "fpga-2c-100-0",
	} {
		if id, ok := unit.ParsePart(name); ok {
			t.Errorf("%q is read as %x", name, id)
		}
	}
	if others := append(product.Resources(), unit.CoreResource, "acme.com/Ascend310P-2c", "huawei.com/fpga-2c"); slices.ContainsFunc(others, unit.IsVNPUResource) {
		t.Errorf("%v count vNPUs", pick.All(others, unit.IsVNPUResource))
	}
}
