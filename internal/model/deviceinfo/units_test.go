package deviceinfo_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/npuguard/npuguard/internal/model/deviceinfo"
	"github.com/npuguard/npuguard/internal/model/npu"
	"github.com/npuguard/npuguard/internal/model/pick"
	"github.com/npuguard/npuguard/internal/testkit/deviceinfotest"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

const (
	static  = pb.Division_DIVISION_UNSPECIFIED
	dynamic = pb.Division_DIVISION_DYNAMIC_VNPU
	plain   = pb.Division_DIVISION_SHARES
	soft    = pb.Division_DIVISION_SOFT_SHARES
)

func divided(health *pb.Health, division pb.Division, shares uint32) *pb.Health {
	health.Inventory.Offering = &pb.Offering{Division: division, Shares: shares}
	return health
}

func p310(chips uint32) *pb.Health { return node(pb.Product_PRODUCT_310P, "Ascend310P", chips) }

func split(chip *pb.ChipHealth, template string, ids ...uint32) {
	chip.Chip.Vnpus = uint32(len(ids))
	chip.Chip.VnpuList = pick.Each(ids, func(id uint32) *pb.Vnpu { return &pb.Vnpu{Id: id, Template: template} })
}

func holding(holders ...*pb.Holder) *pb.AllocatorState {
	return &pb.AllocatorState{Usage: &pb.Usage{Holders: holders}}
}

// listsOf gives every list of names, less the product's prefix.
func listsOf(t *testing.T, health *pb.Health, allocator *pb.AllocatorState, withheld ...uint32) map[string]string {
	t.Helper()
	v, err := deviceinfotest.Parse(deviceinfo.RenderWithin(deviceinfo.MaxBytes, health, allocator, withheld, 1).Data)
	var base map[string]json.RawMessage
	check(t, "the error", errors.Join(err, json.Unmarshal([]byte(deviceinfo.NodeAnnotations(health.Inventory, "")["baseDeviceInfos"]), &base)), nil)
	lists := map[string]string{}
	for key, names := range map[string][]string{
		"free": v.Free, "unhealthy": v.Unhealthy, "network": v.NetworkUnhealthy, "recovering": v.Recovering, "isolated": v.Isolated,
		"faults": pick.Each(v.Faults, func(f deviceinfo.Fault) string { return f.Chip }), "node": slices.Sorted(maps.Keys(base)),
	} {
		if len(names) > 0 {
			lists[key] = strings.ReplaceAll(strings.Join(names, " "), health.Inventory.GetNamePrefix()+"-", "")
		}
	}
	return lists
}

func TestVNPUsAreListedForFaultsAndTheirChipForItsHealth(t *testing.T) {
	for _, division := range []pb.Division{static, dynamic} {
		health := divided(node(pb.Product_PRODUCT_A2, "Ascend910", 6), division, 0)
		split(health.Chips[0], "vir05_1c_8g", 100, 101)
		split(health.Chips[1], "vir10_3c_16g", 116)
		split(health.Chips[2], "vir10_3c_16g", 132)
		split(health.Chips[3], "vir99", 148)
		health.Chips[0].IsolationId, health.Chips[1].NetworkUnhealthy, health.Chips[4].InUse = "id", true, true
		check(t, division.String(), listsOf(t, health, nil, 2), map[string]string{
			"free": "5", "unhealthy": "0", "isolated": "0", "recovering": "2 3", "network": "10c.3cpu.16g-116-1",
			"faults": "5c.1cpu.8g-100-0 5c.1cpu.8g-101-0 10c.3cpu.16g-116-1",
			"node":   "10c.3cpu.16g-116-1 10c.3cpu.16g-132-2 3 4 5 5c.1cpu.8g-100-0 5c.1cpu.8g-101-0",
		})
	}
}

func TestPlainSharesReplaceTheirChip(t *testing.T) {
	health := divided(p310(7), plain, 2)
	health.Chips[0].IsolationId = "id"
	health.Chips[4].InUse, health.Chips[4].Level = true, pb.Level_LEVEL_PRE_SEPARATE_NPU
	check(t, "the lists", listsOf(t, health, holding(
		&pb.Holder{Chip: 2, Unit: "Ascend310P-2-0", Units: 1}, &pb.Holder{Chip: 3}, // which got the chip before it was shared
		&pb.Holder{Chip: 4, Unit: "Ascend310P-4-0", Units: 1}, &pb.Holder{Chip: 5, Unit: "Ascend310P-5-0", Units: 2, OtherUnits: []string{"Ascend310P-5-1"}},
	), 1), map[string]string{
		"free": "2-1 6-0 6-1", "unhealthy": "0-0 0-1", "isolated": "0", "recovering": "1-0 1-1", "faults": "0-0 0-1",
		"node": "0-0 0-1 1-0 1-1 2-0 2-1 3-0 3-1 4-0 4-1 5-0 5-1 6-0 6-1",
	})
}

func TestTheFreeSharesAreThoseThatNoPodNames(t *testing.T) {
	check(t, "the free shares", listsOf(t, divided(p310(3), plain, 4), holding(
		&pb.Holder{Chip: 0, Unit: "Ascend310P-0-1", Units: 2, OtherUnits: []string{"Ascend310P-0-3"}},
		&pb.Holder{Chip: 1, Unit: "Ascend310P-1-7", Units: 1}, // from when there were more
		&pb.Holder{Chip: 2, Unit: "Ascend310P-2-0", Units: 2}, // soft shares
	))["free"], "0-0 0-2 1-0 1-1 1-2")
}

func TestASoftlySharedChipIsFreeWhileItHasRoom(t *testing.T) {
	health := divided(p310(7), soft, 100)
	for _, chip := range health.Chips[:5] {
		chip.InUse = true
	}
	health.Chips[2].Unhealthy, health.Chips[4].Level = true, pb.Level_LEVEL_PRE_SEPARATE_NPU
	allocator := holding(&pb.Holder{Chip: 5, Unit: "Ascend310P-5-0", Units: 100}) // of which the verdict has yet to learn
	allocator.Roomy = []uint32{1, 2, 3, 4}
	check(t, "the lists", listsOf(t, health, allocator, 3), map[string]string{
		"free": "1 6", "unhealthy": "2", "recovering": "3", "faults": "2", "node": "0 1 2 3 4 5 6",
	})
}

func TestFaultsOfManySharesFit(t *testing.T) {
	for _, codes := range []uint64{1, 200} {
		health := divided(stormy(16, codes), plain, 100)
		o := deviceinfo.RenderWithin(deviceinfo.MaxBytes, health, holding(&pb.Holder{Chip: 9, Unit: "Ascend910-9-77", Units: 1}), []uint32{0, 1}, 1)
		if got := bytesOf(o.Data) + bytesOf(o.Annotations); got > deviceinfo.MaxBytes || got < deviceinfo.MaxBytes*9/10 {
			t.Errorf("with %d codes it takes %d bytes", codes, got)
		}
		v, err := deviceinfotest.Parse(o.Data)
		check(t, "the error", err, nil)
		check(t, "the lists", []int{len(v.Isolated), len(v.Unhealthy), len(v.NetworkUnhealthy), len(v.Recovering)}, []int{16, 1600, 1600, 200})
		for chip := range 16 {
			share := fmt.Sprintf("Ascend910-%d-%d", chip, map[int]int{9: 77}[chip])
			check(t, "the level of "+share, v.Fault(share, deviceinfo.ChipSide).Level, "ManuallySeparateNPU")
		}
	}
	health := divided(p310(16), plain, 100)
	health.Chips[3].Unhealthy, health.Chips[3].Faults = true, []*pb.Fault{{Code: 0x80E3A201}}
	check(t, "the entries of one faulty chip", len(view(t, health).Faults), 100)
}

func TestTheLabelsThatVolcanoDividesBy(t *testing.T) {
	for _, c := range []struct {
		product       pb.Product
		driver        string
		cores         uint32
		present, want string // no want leaves the label as it is
	}{
		{pb.Product_PRODUCT_310P, "Ascend310P", 8, "", "Ascend310P-8"},
		{pb.Product_PRODUCT_310P, "Ascend310P", 8, "Ascend310P-8255", "Ascend310P-8"},
		{pb.Product_PRODUCT_310P, "Ascend310P", 8, "Ascend310P-8-dual", ""},
		{pb.Product_PRODUCT_310P, "Ascend310P", 0, "", ""},
		{pb.Product_PRODUCT_A2, "Ascend910B", 20, "Ascend910B-1", "Ascend910B-20"},
		{pb.Product_PRODUCT_A3, "Ascend910A3", 24, "Ascend910-24", "Ascend910A3-24"},
	} {
		inventory := divided(node(c.product, "", 1), dynamic, 0).Inventory
		inventory.DriverType, inventory.AiCores = c.driver, c.cores
		check(t, "in place of "+c.present, deviceinfo.NodeLabels(inventory, map[string]string{"servertype": c.present})["servertype"], c.want)
	}
}

func TestAUnitsNameIsAdoptedAsItsChips(t *testing.T) {
	found, skipped := deviceinfo.Object{Data: map[string]string{
		deviceinfo.KeyIsolated: "Ascend310P-1,Ascend310P-2-7,Ascend310P-2-8,ascend310p-4c.3cpu-116-3,Ascend310P-2c-100-4_1,Ascend310P-5-100,Ascend310P-x-100-6",
		deviceinfo.KeyReasons:  `{"Ascend310P-2-7":[{"upgrade_time":5,"fault_code":"80e18005","fault_level":"ManuallySeparateNPU","upgrade_type":"FaultFrequency"}]}`,
	}}.Adoption()
	check(t, "the chips", pick.Each(found.GetChips(), func(c *pb.Adoption_Chip) string {
		return fmt.Sprint(c.GetName(), " ", c.GetListed(), len(c.GetReasons()))
	}),
		[]string{"Ascend310P-1 true 0", "Ascend310P-2 true 1", "Ascend310P-3 true 0", "Ascend310P-4 true 0"})
	check(t, "what waits for a person", found.GetUnread(), []string{"Ascend310P-5-100", "Ascend310P-x-100-6"})
	check(t, "the complaints", len(skipped), 2)
}

func TestHandEditsAcrossDivisions(t *testing.T) {
	nodes := []*pb.Health{p310(4), divided(p310(4), plain, 4), divided(p310(4), soft, 100), divided(p310(4), dynamic, 0), p310(4)}
	split(nodes[4].Chips[1], "vir02", 116)
	for _, before := range nodes {
		before.Chips[1].IsolationId = "id"
		for _, after := range nodes {
			chips, err := render(before, nil, 1).Listed(after)
			check(t, "the error", err, nil)
			check(t, "what our own list reads as", chips, map[npu.ChipID]bool{1: true})
		}
	}
	typed := func(health *pb.Health, list string) (map[npu.ChipID]bool, error) {
		return deviceinfo.Object{Data: map[string]string{deviceinfo.KeyIsolated: list}}.Listed(health)
	}
	chips, _ := typed(nodes[1], "ascend310p-2-3, Ascend310P-2c-100-0")
	check(t, "a share and a vNPU", chips, map[npu.ChipID]bool{0: true, 2: true})
	for list, health := range map[string]*pb.Health{"Ascend310P-2-2": nodes[0], "Ascend310P-2-4": nodes[1], "Ascend310P-2c-100-4": nodes[4], "Ascend910-2c-100-0": nodes[4]} {
		if _, err := typed(health, list); !errors.Is(err, deviceinfo.ErrUnknownChip) {
			t.Errorf("%s gave %v", list, err)
		}
	}
}
