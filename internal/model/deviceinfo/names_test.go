package deviceinfo_test

import (
	"testing"

	"github.com/npuguard/npuguard/internal/model/deviceinfo"
	"github.com/npuguard/npuguard/internal/model/npu"
	"github.com/npuguard/npuguard/internal/model/product"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

func named310P(naming product.Naming) *pb.Health {
	node := product.Node{}
	for id, card := range []string{"Atlas 300V Pro", "Atlas 300V", "Atlas 300I Pro"} {
		node.Chips = append(node.Chips, product.Chip{ID: npu.ChipID(id), Logic: int32(id), Card: int32(id), OnCard: 1, Model: "310P3", AICores: 8, ProductType: card})
	}
	health := &pb.Health{Inventory: naming.Apply(node.Inventory())}
	for _, chip := range health.GetInventory().GetChips() {
		health.Chips = append(health.Chips, &pb.ChipHealth{Chip: chip})
	}
	return health
}

func acme() product.Naming {
	return product.Naming{Custom: []product.Custom{{Replaces: "Ascend310P", Resource: "acme.com/npu", Prefix: "acme"}}}
}

func TestMixedCardsAreWrittenAsTheIncumbentDoes(t *testing.T) {
	health := named310P(product.Naming{MixedInsert: true})
	health.Chips[0].IsolationId = "id"
	o := render(health, nil, 1)
	config, err := deviceinfo.ParseConfig(o.Data[deviceinfo.KeyDeviceInfo])
	check(t, "the error", err == nil, true)
	lists := config.DeviceInfo.DeviceList
	check(t, "the lists", len(lists), 4)
	check(t, "the free chips", lists["huawei.com/Ascend310P"], "")
	check(t, "the unhealthy", lists["huawei.com/Ascend310P-Unhealthy"], "Ascend310P-VPro-0")
	check(t, "the isolated", o.Data[deviceinfo.KeyIsolated], "Ascend310P-0")

	o.Data[deviceinfo.KeyIsolated] += ",ascend310p-v-1"
	listed, _ := o.Listed(health)
	check(t, "an edit", listed, map[npu.ChipID]bool{0: true, 1: true})
}

func TestCustomNamesReachTheNodeAndOutliveTheFile(t *testing.T) {
	health := named310P(acme())
	labels := deviceinfo.NodeLabels(health.GetInventory(), nil)
	check(t, "the labels", labels["accelerator"]+" "+labels["servertype"], "huawei-Ascend310P acme8")

	health.Chips[2].Check = &pb.Check{Out: true}
	o := render(health, nil, 1)
	o.KeepChecks(deviceinfo.Object{}, health)
	checks, err := o.Checks()
	if err != nil || len(checks.GetEntries()) != 1 || checks.GetEntries()[0].GetChip() != 2 {
		t.Errorf("the checks are %v, %v", checks, err)
	}
}

func TestReasonsAreAdoptedOnceTheirNamesAreUnderstood(t *testing.T) {
	theirs := deviceinfo.Object{Data: map[string]string{
		deviceinfo.KeyIsolated: "acme1,Ascend310P-0",
		deviceinfo.KeyReasons: `{"acme1":[{"upgrade_time":5,"fault_code":"a","fault_level":"ManuallySeparateNPU","upgrade_type":"FaultFrequency"}],` +
			`"acme2":[{"upgrade_time":6,"fault_code":"b","fault_level":"SeparateNPU","upgrade_type":"FaultDuration"}]}`,
	}}
	found, _ := theirs.Adoption()
	before, after := named310P(product.Naming{}), named310P(acme())
	before.Unread, after.Unread = found.GetUnread(), found.GetUnread()
	ours := render(before, nil, 1)
	ours.Follow(theirs, before)
	check(t, "without the names", ours.Understood(before) == nil, true)

	for _, o := range []deviceinfo.Object{theirs, ours} {
		check(t, "with them", o.Understood(after), &pb.Adoption{
			DealtWith: []string{"acme1", "acme2:unreadable-reason"},
			Chips: []*pb.Adoption_Chip{
				{Chip: 1, Name: "Ascend310P-1", Listed: true, Reasons: []*pb.Reason{{Code: 10, Spelling: "A", Level: isolated, Kind: frequency, UpgradeTimeMs: 5}}},
				{Chip: 2, Name: "Ascend310P-2", Reasons: []*pb.Reason{
					{Code: 11, Spelling: "B", Level: pb.Level_LEVEL_SEPARATE_NPU, Kind: pb.ReasonKind_REASON_KIND_DURATION, UpgradeTimeMs: 6},
				}},
			},
		})
	}
}
