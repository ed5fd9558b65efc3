package deviceinfo

import (
	"cmp"
	"math"
	"slices"

	"github.com/npuguard/npuguard/internal/model/pick"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

const (
	// MaxBytes is what our keys and annotations may take. ClusterD copies every node's lists, so it is well below what Kubernetes allows.
	MaxBytes = 256 << 10
	// maxDataBytes is the API server's limit on the values of a ConfigMap.
	maxDataBytes = 1 << 20
	// maxAnnotationBytes is our share of the 256 KiB that it allows for annotations.
	maxAnnotationBytes = 64 << 10
	// spareBytes is left for what is added to a rendered object.
	spareBytes = 4 << 10
)

// Spare returns how many more bytes of data the API server would take in the object, beside so many of binary data.
func (o Object) Spare(binaryBytes int) int {
	spare := maxDataBytes - binaryBytes
	for _, value := range o.Data {
		spare -= len(value)
	}
	return spare
}

// Room returns how many bytes our entries may take in the object, beside the keys of others and so many bytes of binary data.
func (o Object) Room(binaryBytes int) int {
	room := maxDataBytes - spareBytes - binaryBytes
	_, ours := o.Isolations()
	for key, value := range o.Data {
		if !ours && (key == KeyIsolated || key == KeyReasons) {
			room -= min(len(value), maxCopyBytes) // a copy may be kept
		} else if !slices.Contains([]string{KeyDeviceInfo, KeyIsolated, KeyReasons, KeyReleases, KeyDescription, KeySwitchInfo, KeyDigest}, key) {
			room -= len(value)
		}
	}
	return min(room, MaxBytes)
}

// RenderWithin gives our keys and annotations for a node's health. withheld holds the physical ids of the chips that are
// kept from kubelet for any cause but their health. Volcano refuses a node whose free chips outnumber kubelet's.
//
// To fit the room, a fault is first listed for fewer of its chip's units. Then detail gives way: how many codes, reasons
// and releases each chip shows. The lists of chips, and the level of each side of a chip, are always whole.
func RenderWithin(room int, health *pb.Health, allocator *pb.AllocatorState, withheld []uint32, updateTime int64) Object {
	lists := chipLists(health, allocator, withheld)
	for detail := maxReasons; ; detail /= 2 {
		entries := faults(health, allocator, detail)
		o := render(health, lists, entries.within(0), updateTime, detail)
		annotations := size(o.Annotations)
		spare := room - size(o.Data) - annotations
		if detail > 1 && (annotations > maxAnnotationBytes || spare < 0) {
			continue
		}
		if more := entries.within(spare); len(more) > len(entries) {
			return render(health, lists, more, updateTime, detail)
		}
		return o
	}
}

func size(entries map[string]string) (bytes int) {
	for key, value := range entries {
		bytes += len(key) + len(value)
	}
	return bytes
}

// weightiest returns at most limit of the items, in their order. Each level has its heaviest item
// taken before any has its second, the worst level first, so a storm at one level hides no other.
func weightiest[T comparable](items []T, limit int, weigh func(T) (level pb.Level, weight int64)) []T {
	if len(items) <= limit {
		return items
	}
	type ranked struct {
		item   T
		level  pb.Level
		weight int64
		turn   int
	}
	all := make([]ranked, len(items))
	for i, item := range items {
		all[i].item = item
		all[i].level, all[i].weight = weigh(item)
	}
	slices.SortStableFunc(all, func(a, b ranked) int { return cmp.Compare(b.weight, a.weight) })
	turns := map[pb.Level]int{}
	for i := range all {
		all[i].turn = turns[all[i].level]
		turns[all[i].level]++
	}
	slices.SortStableFunc(all, func(a, b ranked) int { return cmp.Or(cmp.Compare(a.turn, b.turn), b.level.Compare(a.level)) })
	kept := map[T]bool{}
	for _, r := range all[:limit] {
		kept[r.item] = true
	}
	return pick.All(items, func(item T) bool { return kept[item] })
}

// weighReason prefers the reason that keeps a chip out for longest, since a wiped node knows only those that were written.
func weighReason(r *pb.Reason) (pb.Level, int64) {
	if r.ReleaseAfterSeconds == nil {
		return r.GetLevel(), math.MaxInt64
	}
	return r.GetLevel(), int64(r.GetReleaseAfterSeconds())
}
