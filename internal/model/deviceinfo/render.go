package deviceinfo

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/npuguard/npuguard/internal/model/unit"
	"github.com/npuguard/npuguard/internal/model/words"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

const (
	description = "Written by npuguard. Edit only ManuallySeparateNPU: delete a name to release that chip, or add one to isolate it. " +
		"Volcano needs the list of free chips only if its self-maintain-available-card is off."
	// noSwitchFaults is what readers get from a node with no switch driver.
	noSwitchFaults = `{"FaultCode":null,"FaultLevel":"","UpdateTime":0,"NodeStatus":"","FaultTimeAndLevelMap":null}`
)

// What follows the resource's name in the keys of DeviceList.
const (
	suffixUnhealthy  = "-Unhealthy"
	suffixNetwork    = "-NetworkUnhealthy"
	suffixRecovering = "-Recovering"
	suffixFault      = "-Fault"
)

// Config is the value of DeviceInfoCfg.
type Config struct {
	DeviceInfo  Info
	SuperPodID  int32
	ServerIndex int32
	CheckCode   string
	RackID      *int32 `json:",omitempty"`
}

// Info is what the CheckCode covers.
type Info struct {
	DeviceList map[string]string
	UpdateTime int64 // Unix seconds; Volcano ignores a write unless this has grown
}

// CheckCode returns the hash by which ClusterD accepts the info.
func (i Info) CheckCode() string { return fmt.Sprintf("%x", sha256.Sum256([]byte(compact(i)))) }

// person is an entry of [AnnotationIsolatedBy].
type person struct {
	Who string `json:"who"`
	Why string `json:"why,omitempty"`
}

// maxRemark bounds who and why, as all of an object's annotations share 256 KiB.
const maxRemark = 256

// render shows at most detail reasons of each chip. It puts the faults among the lists.
func render(health *pb.Health, lists map[string]string, faults []Fault, updateTime int64, detail int) Object {
	inventory := health.GetInventory()
	lists[inventory.GetResource()+suffixFault] = compact(faults)
	config := Config{
		DeviceInfo: Info{DeviceList: lists, UpdateTime: updateTime},
		SuperPodID: inventory.GetSuperPodId(), ServerIndex: inventory.GetServerIndex(),
	}
	config.CheckCode = config.DeviceInfo.CheckCode()
	if inventory != nil {
		config.RackID = inventory.RackId
	}

	var listed []string
	remark := min(maxRemark, 16*detail)
	reasons, releases := map[string][]Reason{}, map[string][]Release{}
	isolations, people := map[string]string{}, map[string]person{}
	for _, chip := range byLogicID(health.GetChips()) {
		name := listName(inventory, chip.GetChip())
		if id := chip.GetIsolationId(); id != "" {
			listed, isolations[name] = append(listed, name), id
		}
		for _, r := range weightiest(chip.GetReasons(), detail, weighReason) {
			reasons[name] = append(reasons[name], reasonOf(r))
			if r.GetWho() != "" {
				people[name] = person{words.Clip(r.GetWho(), remark), words.Clip(r.GetWhy(), remark)}
			}
		}
		for _, r := range chip.GetReleases()[max(len(chip.GetReleases())-(detail-1), 0):] {
			releases[name] = append(releases[name], releaseOf(r))
		}
	}
	o := Object{
		Data: map[string]string{
			KeyDeviceInfo: compact(config), KeyIsolated: strings.Join(append(listed, health.GetUnread()...), ","),
			KeyReasons: compact(reasons), KeyReleases: compact(releases), KeyDescription: description,
		},
		Annotations: map[string]string{
			AnnotationIsolations: compact(isolations), AnnotationIsolatedBy: compact(people),
			AnnotationUnread: compact(append([]string{}, health.GetUnread()...)), AnnotationWritten: strconv.FormatInt(updateTime, 10),
		},
	}
	if inSuperPod(inventory) {
		o.Data[KeySwitchInfo] = noSwitchFaults
	}
	return o
}

func inSuperPod(inventory *pb.Inventory) bool {
	return inventory.GetProduct() == pb.Product_PRODUCT_A3 || inventory.GetProduct() == pb.Product_PRODUCT_A5
}

// byLogicID puts the chips that the driver never listed, whose logic id is -1, last.
func byLogicID(chips []*pb.ChipHealth) []*pb.ChipHealth {
	return slices.SortedStableFunc(slices.Values(chips), func(a, b *pb.ChipHealth) int {
		return cmp.Compare(uint32(a.GetChip().GetLogicId()), uint32(b.GetChip().GetLogicId()))
	})
}

// chipLists gives DeviceList without the faults.
func chipLists(health *pb.Health, allocator *pb.AllocatorState, withheld []uint32) map[string]string {
	inventory := health.GetInventory()
	var free, out, recovering, cutOff []string
	for _, c := range health.GetChips() {
		names, kept := unit.ListingOf(inventory, c.GetChip()), slices.Contains(withheld, c.GetChip().GetId())
		if unhealthy(c) {
			out = append(out, names.Out...)
		} else if !kept {
			free = append(free, unit.Free(inventory, c, allocator)...)
		}
		if kept || !unhealthy(c) && unit.LooksWhole(inventory, c.GetChip()) {
			recovering = append(recovering, names.Out...)
		}
		if c.GetNetworkUnhealthy() {
			cutOff = append(cutOff, names.Devices...)
		}
	}
	join := func(names []string) string {
		slices.Sort(names)
		return strings.Join(names, ",")
	}
	resource := inventory.GetResource()
	lists := map[string]string{resource: join(free), resource + suffixUnhealthy: join(out), resource + suffixRecovering: join(recovering)}
	if inventory.GetHasNetwork() {
		lists[resource+suffixNetwork] = join(cutOff)
	}
	return lists
}

func unhealthy(c *pb.ChipHealth) bool { return c.GetUnhealthy() || c.GetIsolationId() != "" }
