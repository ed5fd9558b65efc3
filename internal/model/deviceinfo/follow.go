package deviceinfo

import (
	"encoding/json"
	"slices"
	"strings"

	"github.com/npuguard/npuguard/internal/model/npu"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

// Follow adds to a rendered object what must be carried over from the one that it replaces.
func (o Object) Follow(previous Object, health *pb.Health) {
	previous = previous.OnNode(health.GetInventory())
	o.keepNames(previous, health.GetInventory())
	listed, refused := previous.Listed(health)
	o.Annotations[AnnotationRecent] = o.recentAfter(previous, func(chip npu.ChipID) bool { return refused == nil && !listed[chip] })
	o.copyUnread(previous)
}

// Spoiled reports whether ClusterD refuses the object. It then drops the next version too, however sound.
func (o Object) Spoiled() bool {
	_, err := ParseConfig(o.Data[KeyDeviceInfo])
	_, ofSwitches := o.SwitchInfo()
	return err != nil || ofSwitches != nil
}

// Understates reports whether the truth holds bad news that the object lacks: a chip to avoid, a fault, or worse switches.
func (o Object) Understates(truth Object) bool {
	shown, _ := o.SwitchInfo()
	if info, _ := truth.SwitchInfo(); info.gravity() > shown.gravity() {
		return true
	}
	told := o.badNews()
	for news := range truth.badNews() {
		if !told[news] {
			return true
		}
	}
	return false
}

func (o Object) badNews() map[string]bool {
	news := map[string]bool{}
	config, err := ParseConfig(o.Data[KeyDeviceInfo])
	if err != nil {
		return news
	}
	for key, value := range config.DeviceInfo.DeviceList {
		if slices.ContainsFunc([]string{suffixUnhealthy, suffixNetwork, suffixRecovering}, func(s string) bool { return strings.HasSuffix(key, s) }) {
			for _, chip := range items(value) {
				news[key+" "+chip] = true
			}
		}
		var entries []Fault
		if strings.HasSuffix(key, suffixFault) && json.Unmarshal([]byte(value), &entries) == nil {
			for _, f := range entries {
				for code := range strings.SplitSeq(f.Codes, ",") {
					news[strings.Join([]string{f.Chip, f.Type, f.Level, code}, " ")] = true
				}
			}
		}
	}
	return news
}
