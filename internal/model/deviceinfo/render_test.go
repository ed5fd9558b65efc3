package deviceinfo_test

import (
	"errors"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"google.golang.org/protobuf/testing/protocmp"

	"github.com/npuguard/npuguard/internal/model/deviceinfo"
	"github.com/npuguard/npuguard/internal/model/npu"
	"github.com/npuguard/npuguard/internal/testkit/deviceinfotest"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

const (
	isolated  = pb.Level_LEVEL_MANUALLY_SEPARATE_NPU
	frequency = pb.ReasonKind_REASON_KIND_FREQUENCY
	autofill  = pb.ReasonKind_REASON_KIND_AUTOFILL
	linkDown  = uint64(npu.CodeLinkDown)
)

func render(health *pb.Health, withheld []uint32, updateTime int64) deviceinfo.Object {
	return deviceinfo.RenderWithin(deviceinfo.MaxBytes, health, nil, withheld, updateTime)
}

func node(product pb.Product, prefix string, chips uint32) *pb.Health {
	health := &pb.Health{Inventory: &pb.Inventory{
		Product: product, NamePrefix: prefix, Resource: "huawei.com/" + prefix, HasNetwork: product >= pb.Product_PRODUCT_910,
	}}
	for id := range chips {
		chip := &pb.Chip{Id: id, Name: npu.ChipID(id).Name(prefix), LogicId: int32(id), CardId: int32(id)}
		health.Inventory.Chips, health.Chips = append(health.Inventory.Chips, chip), append(health.Chips, &pb.ChipHealth{Chip: chip})
	}
	return health
}

func a3() *pb.Health { return node(pb.Product_PRODUCT_A3, "Ascend910", 16) }

func view(t *testing.T, health *pb.Health, withheld ...uint32) deviceinfotest.View {
	t.Helper()
	v, err := deviceinfotest.Parse(render(health, withheld, 1).Data)
	if err != nil {
		t.Fatal(err)
	}
	return v
}

func check[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got, protocmp.Transform()); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

func TestCheckCode(t *testing.T) {
	info := deviceinfo.Info{DeviceList: map[string]string{"huawei.com/Ascend910": "Ascend910-0"}, UpdateTime: 1}
	check(t, "the hash", info.CheckCode(), "ed6f6849e9af9340664ef35e20cac0697525bd94a6dfb1442328f0ff19518df3")

	o := render(a3(), nil, 77)
	check(t, "the times", []int64{o.UpdateTime(), o.Written()}, []int64{77, 77})
	o.Data[deviceinfo.KeyDeviceInfo] = strings.Replace(o.Data[deviceinfo.KeyDeviceInfo], "Ascend910-0,", "", 1)
	if _, err := deviceinfotest.Parse(o.Data); !errors.Is(err, deviceinfo.ErrCheckCode) || o.UpdateTime() != 0 {
		t.Errorf("a changed list gave %v and the time %d", err, o.UpdateTime())
	}
	check(t, "a time that could overflow", render(a3(), nil, 1<<63-1).UpdateTime(), 0)
}

func TestKeysOfEachProduct(t *testing.T) {
	const training, inference = "R R-Fault R-NetworkUnhealthy R-Recovering R-Unhealthy", "R R-Fault R-Recovering R-Unhealthy"
	for _, c := range []struct {
		product      pb.Product
		prefix, keys string
		switchInfo   bool
	}{
		{pb.Product_PRODUCT_310, "Ascend310", inference, false},
		{pb.Product_PRODUCT_310B, "Ascend310", inference, false},
		{pb.Product_PRODUCT_310P, "Ascend310P", inference, false},
		{pb.Product_PRODUCT_300I_DUO, "Ascend310P", inference, false},
		{pb.Product_PRODUCT_910, "Ascend910", training, false},
		{pb.Product_PRODUCT_A2, "Ascend910", training, false},
		{pb.Product_PRODUCT_A3, "Ascend910", training, true},
		{pb.Product_PRODUCT_A5, "npu", training, true},
	} {
		health := node(c.product, c.prefix, 2)
		keys := slices.Sorted(maps.Keys(view(t, health).DeviceInfo.DeviceList))
		check(t, c.product.String(), strings.ReplaceAll(strings.Join(keys, " "), "huawei.com/"+c.prefix, "R"), c.keys)
		_, present := render(health, nil, 1).Data[deviceinfo.KeySwitchInfo]
		check(t, c.product.String()+" has switch info", present, c.switchInfo)
		v := view(t, health, 1)
		check(t, c.product.String()+" with a chip withheld", [][]string{v.Free, v.Recovering, v.Unhealthy}, [][]string{{c.prefix + "-0"}, {c.prefix + "-1"}, nil})
	}

	health := node(pb.Product_PRODUCT_A5, "npu", 1)
	health.Inventory.RackId = new(int32(0))
	if text := render(health, nil, 1).Data[deviceinfo.KeyDeviceInfo]; !strings.HasSuffix(text, `","RackID":0}`) {
		t.Errorf("the rack is not last in %s", text)
	}
}

func TestLists(t *testing.T) {
	health := node(pb.Product_PRODUCT_A3, "Ascend910", 12)
	chips := health.Chips
	chips[0].Chip.LogicId, chips[0].IsolationId = -1, "never listed"
	chips[2].IsolationId, chips[10].IsolationId = "a", "b"
	chips[3].InUse, chips[4].NetworkUnhealthy = true, true
	chips[5].InUse, chips[5].Unhealthy = true, true
	v := view(t, health, 6, 7)
	ids := func(names []string) string { return strings.ReplaceAll(strings.Join(names, ","), "Ascend910-", "") }
	check(t, "free", ids(v.Free), "1,11,4,8,9")
	check(t, "unhealthy, sorted as text", ids(v.Unhealthy), "0,10,2,5")
	check(t, "isolated, by logic id", ids(v.Isolated), "2,10,0")
	check(t, "network", ids(v.NetworkUnhealthy), "4")
	check(t, "recovering", ids(v.Recovering), "6,7")
}

func TestFaultEntries(t *testing.T) {
	type states = map[string]deviceinfo.CodeState
	entry := func(side, level, codes string, byCode states) deviceinfo.Fault {
		return deviceinfo.Fault{Type: side, Chip: "Ascend910-0", LargeModelLevel: level, Level: level, Handling: level, Codes: codes, ByCode: byCode}
	}
	harmless := &pb.Fault{Code: 0x20001002, Spelling: "020001002", Level: pb.Level_LEVEL_NOT_HANDLE_FAULT, SinceMs: 5}
	for title, c := range map[string]struct {
		chip *pb.ChipHealth
		want []deviceinfo.Fault
	}{
		"a harmless code has an entry": {
			&pb.ChipHealth{Level: harmless.Level, Faults: []*pb.Fault{harmless}},
			[]deviceinfo.Fault{entry(deviceinfo.ChipSide, "NotHandleFault", "020001002", states{"020001002": {Time: 5, Level: "NotHandleFault"}})},
		},
		"unhealthy only through a sibling": {
			&pb.ChipHealth{Unhealthy: true},
			[]deviceinfo.Fault{entry(deviceinfo.ChipSide, "NormalNPU", "", states{})},
		},
		"autofill has no code": {
			&pb.ChipHealth{IsolationId: "a", Reasons: []*pb.Reason{{Kind: autofill, Level: isolated}}},
			[]deviceinfo.Fault{entry(deviceinfo.ChipSide, "ManuallySeparateNPU", "", states{})},
		},
		"a network code isolates the chip too": {
			&pb.ChipHealth{IsolationId: "a", NetworkUnhealthy: true, Reasons: []*pb.Reason{
				{Code: linkDown, Kind: frequency, Level: isolated, UpgradeTimeMs: 7},
				{Code: linkDown, Kind: pb.ReasonKind_REASON_KIND_DURATION, Level: pb.Level_LEVEL_PRE_SEPARATE_NPU, UpgradeTimeMs: 9},
			}},
			[]deviceinfo.Fault{
				entry(deviceinfo.NetworkSide, "ManuallySeparateNPU", "81078603", states{"81078603": {Time: 9, Level: "ManuallySeparateNPU"}}),
				entry(deviceinfo.ChipSide, "ManuallySeparateNPU", "", states{}),
			},
		},
		"an escalation raises the side's other codes, and follows them": {
			&pb.ChipHealth{Unhealthy: true, Faults: []*pb.Fault{harmless}, Reasons: []*pb.Reason{{Code: 0xA, Kind: frequency, Level: pb.Level_LEVEL_RESTART_NPU, UpgradeTimeMs: 3}}},
			[]deviceinfo.Fault{entry(deviceinfo.ChipSide, "RestartNPU", "020001002,A", states{"020001002": {Time: 5, Level: "RestartNPU"}, "A": {Time: 3, Level: "RestartNPU"}})},
		},
	} {
		health := a3()
		c.chip.Chip, health.Chips[0] = health.Chips[0].Chip, c.chip
		check(t, title, view(t, health).Faults, c.want)
	}
}

func TestNodeLabels(t *testing.T) {
	inventory := func(product pb.Product, prefix string) *pb.Inventory {
		i := node(product, prefix, 1).Inventory
		i.DriverType, i.AiCores, i.MemoryMib, i.BoardId, i.SuperPodId, i.ServerIndex = "T", 8, 32768, 0x28, 3, 4
		return i
	}
	theirs := map[string]string{"servertype": "theirs"}
	check(t, "310B", deviceinfo.NodeLabels(inventory(pb.Product_PRODUCT_310B, "Ascend310"), nil), map[string]string{"servertype": "T-8"})
	check(t, "Duo", deviceinfo.NodeLabels(inventory(pb.Product_PRODUCT_300I_DUO, "Ascend310P"), theirs),
		map[string]string{"accelerator": "huawei-Ascend310P", "infer-card-type": "card-300i-duo"})
	check(t, "A2 for inference", deviceinfo.NodeLabels(inventory(pb.Product_PRODUCT_A2, "Ascend910"), theirs),
		map[string]string{"accelerator": "huawei-Ascend910", "accelerator-type": "card-910b-infer", "mind-cluster/npu-chip-memory": "32G"})
	a5 := inventory(pb.Product_PRODUCT_A5, "npu")
	a5.RackId = new(int32(5))
	a5.Chips = append(a5.Chips, &pb.Chip{Id: 4, Name: "npu-4", LogicId: 1})
	check(t, "A5", deviceinfo.NodeLabels(a5, theirs), map[string]string{
		"accelerator": "huawei-npu", "servertype": "npu-8", "mind-cluster/npu-chip-memory": "32G",
		"huawei.com/topotree.superpodid": "3", "huawei.com/topotree.serverid": "4", "huawei.com/topotree.rackid": "5",
	})
	check(t, "A5's annotations", deviceinfo.NodeAnnotations(a5, ""), map[string]string{
		"baseDeviceInfos": `{"npu-0":{"DeviceID":0,"IP":"","SuperDeviceID":0},"npu-4":{"DeviceID":1,"IP":"","SuperDeviceID":0}}`,
		"superPodID":      "3", "serverIndex": "4", "serverType": "npu", "rackID": "5",
	})

	// The cluster's cmwriter keeps no others.
	for product := range pb.Product_name {
		i := inventory(pb.Product(product), "npu")
		i.RackId, i.CardType, i.ChipModel, i.DriverVersion = new(int32(5)), "card", "model", "1"
		for key := range deviceinfo.NodeLabels(i, nil) {
			check(t, "whether the label "+key+" is ours", deviceinfo.OurLabel(key), true)
		}
		for key := range deviceinfo.NodeAnnotations(i, "") {
			check(t, "whether the annotation "+key+" is ours", deviceinfo.OurAnnotation(key), true)
		}
	}
}

func TestResetInfoKeepsRequestsToOthersWhileTheChipIsUnhealthy(t *testing.T) {
	health := a3()
	health.Chips[4].Unhealthy = true
	const kept = `{"CardId":2,"DeviceId":0,"AssociatedCardId":6,"PhyID":4,"LogicID":4}`
	old := `{"ThirdPartyResetDevs":[` + kept + `,{"PhyID":5}],"ManualResetDevs":[{"PhyID":9}]}`
	check(t, "the annotation", deviceinfo.RenderResetInfo(old, health, []*pb.RepairMark{{Chip: 1}}),
		`{"ThirdPartyResetDevs":[`+kept+`],"ManualResetDevs":[{"CardId":1,"DeviceId":0,"AssociatedCardId":0,"PhyID":1,"LogicID":1}]}`)
}
