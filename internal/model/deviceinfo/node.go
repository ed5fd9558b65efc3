package deviceinfo

import (
	"encoding/json"
	"fmt"
	"maps"
	"strings"

	"github.com/npuguard/npuguard/internal/model/npu"
	"github.com/npuguard/npuguard/internal/model/unit"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

// AnnotationResetInfo is the Node's annotation that marks chips for repair.
const AnnotationResetInfo = "ResetInfo"

const labelServerType = "servertype"

// ResetInfo is the value of [AnnotationResetInfo].
type ResetInfo struct {
	ThirdPartyResetDevs []ResetDevice // asked of an outside system by older plugins; we add none
	ManualResetDevs     []ResetDevice
}

// ResetDevice is one marked chip.
type ResetDevice struct {
	CardID           int32 `json:"CardId"`
	DeviceID         int32 `json:"DeviceId"`
	AssociatedCardID int32 `json:"AssociatedCardId"`
	PhyID            uint32
	LogicID          int32
}

// RenderResetInfo gives the annotation that should follow old. An entry for an outside
// system stays while its chip is unhealthy.
func RenderResetInfo(old string, health *pb.Health, marks []*pb.RepairMark) string {
	var before ResetInfo
	_ = json.Unmarshal([]byte(old), &before) // what cannot be read is replaced
	info := ResetInfo{ThirdPartyResetDevs: []ResetDevice{}, ManualResetDevs: []ResetDevice{}}
	for _, d := range before.ThirdPartyResetDevs {
		if unhealthy(npu.FindChip(health, d.PhyID)) {
			info.ThirdPartyResetDevs = append(info.ThirdPartyResetDevs, d)
		}
	}
	for _, mark := range marks {
		chip := npu.FindChip(health, mark.GetChip()).GetChip()
		info.ManualResetDevs = append(info.ManualResetDevs, ResetDevice{
			CardID: chip.GetCardId(), DeviceID: chip.GetDeviceId(), PhyID: mark.GetChip(), LogicID: chip.GetLogicId(),
		})
	}
	return compact(info)
}

// NodeLabels gives the labels that describe the hardware, for a Node that has the given ones.
// What the driver did not tell gets no label.
func NodeLabels(inventory *pb.Inventory, present map[string]string) map[string]string {
	product := inventory.GetProduct()
	labels := map[string]string{
		LabelChipName:               inventory.GetChipModel(),
		"huawei.com/driver.version": inventory.GetDriverVersion(),
	}
	if product != pb.Product_PRODUCT_310B {
		labels["accelerator"] = "huawei-" + inventory.GetNamePrefix()
	}
	switch cores := inventory.GetAiCores(); {
	case cores == 0:
	case product == pb.Product_PRODUCT_A5:
		labels[labelServerType] = fmt.Sprintf("npu-%d", cores)
	case unit.CountsCores(inventory):
		// Volcano takes the number after the first dash for a chip's cores, and knows an A3 by the whole value.
		_, rest, _ := strings.Cut(present[labelServerType], "-")
		if number, _, _ := strings.Cut(rest, "-"); number != fmt.Sprint(cores) || product == pb.Product_PRODUCT_A3 {
			labels[labelServerType] = fmt.Sprintf("%s-%d", inventory.GetDriverType(), cores)
		}
	case present[labelServerType] == "": // operators set their own, and select by it
		labels[labelServerType] = fmt.Sprintf("%s-%d", inventory.GetDriverType(), cores)
		// The incumbent takes it for a chip's name where it looks like one.
		if custom := inventory.GetCustomPrefix(); custom != "" && inventory.GetDriverType() == inventory.GetNamePrefix() {
			labels[labelServerType] = fmt.Sprint(custom, cores)
		}
	}
	if inventory.GetHasNetwork() && inventory.GetMemoryMib() > 0 {
		labels["mind-cluster/npu-chip-memory"] = fmt.Sprintf("%dG", inventory.GetMemoryMib()/1024)
	}
	if board := inventory.GetBoardId(); product == pb.Product_PRODUCT_A2 && (board == 0x28 || board == 0x29) {
		labels["accelerator-type"] = "card-910b-infer"
	}
	if product == pb.Product_PRODUCT_300I_DUO {
		labels["infer-card-type"] = "card-300i-duo"
	}
	place := func(level string, id int32) {
		if id >= 0 {
			labels["huawei.com/topotree."+level] = fmt.Sprint(id)
		}
	}
	if inSuperPod(inventory) {
		place("superpodid", inventory.GetSuperPodId())
	}
	if product == pb.Product_PRODUCT_A5 {
		place("serverid", inventory.GetServerIndex())
		if inventory.RackId != nil {
			place("rackid", inventory.GetRackId())
		}
	}
	maps.DeleteFunc(labels, func(_, value string) bool { return value == "" })
	return labels
}

// NodeAnnotations gives the annotations that describe the hardware. Volcano uses no chip of a node that lacks them.
func NodeAnnotations(inventory *pb.Inventory, nodeIP string) map[string]string {
	type address struct {
		DeviceID      *int32 `json:",omitempty"` // the logic id; Volcano drops an A5 node that lacks one
		IP            string
		SuperDeviceID uint32
		Levels        []Level `json:"levelList,omitempty"`
	}
	chips := map[string]address{}
	for _, chip := range inventory.GetChips() {
		entry := address{IP: chip.GetIp(), SuperDeviceID: chip.GetSuperDeviceId(), Levels: LevelList(chip, nodeIP)}
		if inventory.GetProduct() == pb.Product_PRODUCT_A5 {
			entry.DeviceID = new(chip.GetLogicId())
		}
		for _, name := range unit.ListingOf(inventory, chip).Devices {
			chips[name] = entry
		}
	}
	serverTypes := map[pb.Product]string{pb.Product_PRODUCT_A3: "A3", pb.Product_PRODUCT_A5: "npu"}
	annotations := map[string]string{
		"baseDeviceInfos": compact(chips),
		"superPodID":      fmt.Sprint(inventory.GetSuperPodId()),
		"serverIndex":     fmt.Sprint(inventory.GetServerIndex()),
		"serverType":      serverTypes[inventory.GetProduct()],
	}
	if inventory.RackId != nil {
		annotations["rackID"] = fmt.Sprint(inventory.GetRackId())
	}
	if inventory.GetCardType() != "" {
		annotations["cardType"] = inventory.GetCardType()
	}
	return annotations
}

// OurLabel reports whether a Node's label is one that [NodeLabels] may read or give, or a leftover.
func OurLabel(key string) bool {
	switch key {
	case LabelChipName, labelServerType, "accelerator", "accelerator-type", "infer-card-type", "mind-cluster/npu-chip-memory", "huawei.com/driver.version":
		return true
	}
	return strings.HasPrefix(key, "huawei.com/topotree.") || LeftoverLabel(key)
}

// OurAnnotation reports whether a Node's annotation is one that [NodeAnnotations] may give, the resets', or a leftover.
func OurAnnotation(key string) bool {
	switch key {
	case "baseDeviceInfos", "superPodID", "serverIndex", "serverType", "rackID", "cardType", AnnotationResetInfo:
		return true
	}
	return LeftoverAnnotation(key)
}

// LabelChipName is on every Node that a device plugin has found chips on.
const LabelChipName = "node.kubernetes.io/npu.chip.name"
