package deviceinfo

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/npuguard/npuguard/internal/model/npu"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

// MaxListBytes bounds ManuallySeparateNPU. Listing 256 chips takes under 4 KiB.
const MaxListBytes = 64 << 10

// The ways in which [Object.Listed] refuses a list.
var (
	ErrUnknownChip = errors.New("names no chip of this node")
	ErrListTooLong = errors.New("is too long")
)

// Listed reads ManuallySeparateNPU as a person may have typed it. One bad item refuses the whole
// list: the name that was meant is missing from it, and would be taken for a release.
func (o Object) Listed(health *pb.Health) (map[npu.ChipID]bool, error) {
	text := o.Data[KeyIsolated]
	if len(text) > MaxListBytes {
		return nil, fmt.Errorf("the list %w: %d bytes, and the limit is %d", ErrListTooLong, len(text), MaxListBytes)
	}
	// A name that we wrote is no slip, though it was never understood or its chip has been forgotten since.
	isolations, _ := o.Isolations()
	written := slices.AppendSeq(o.Unread(), maps.Keys(isolations))
	listed, names := map[npu.ChipID]bool{}, o.OnNode(health.GetInventory()).namings()
	for _, item := range items(text) {
		// One that new names have explained since is adopted, and is no person's doing.
		if _, custom := npu.ParseCustomName(health.GetInventory().GetCustomPrefix(), item); custom && containsFold(o.Unread(), item) {
			continue
		}
		if id, ok := names.find(health, item); ok {
			listed[id] = true
		} else if !containsFold(written, item) {
			return nil, fmt.Errorf("%.80q %w", item, ErrUnknownChip)
		}
	}
	return listed, nil
}

func containsFold(list []string, item string) bool {
	return slices.ContainsFunc(list, func(other string) bool { return strings.EqualFold(other, item) })
}

// items also splits on the two commas of a Chinese keyboard, and on invisible marks that come with pasted text.
func items(list string) []string {
	return strings.FieldsFunc(list, func(r rune) bool {
		return r == ',' || r == '，' || r == '、' || unicode.IsSpace(r) || unicode.Is(unicode.Cf, r)
	})
}

// Isolations returns the names that we listed in our last write, with the ids of their isolations.
// If ours is false, someone else wrote the object or spoiled the annotation, so edits cannot be told.
func (o Object) Isolations() (ids map[string]string, ours bool) {
	const maxID = 128
	if json.Unmarshal([]byte(o.Annotations[AnnotationIsolations]), &ids) != nil || ids == nil {
		return nil, false
	}
	for _, id := range ids {
		// A release with no id would free whichever isolation the chip has by then.
		if id == "" || len(id) > maxID {
			return nil, false
		}
	}
	return ids, true
}

// Edited reports whether the object is ours, and its list is not as we wrote it.
func (o Object) Edited() bool {
	isolations, ours := o.Isolations()
	written := slices.AppendSeq(o.Unread(), maps.Keys(isolations))
	return ours && !slices.Equal(slices.Sorted(slices.Values(written)), slices.Sorted(slices.Values(items(o.Data[KeyIsolated]))))
}

// Written returns the UpdateTime of our last write of the object, or 0.
func (o Object) Written() int64 {
	written, _ := strconv.ParseUint(o.Annotations[AnnotationWritten], 10, 64)
	if written > maxUpdateTime {
		return 0
	}
	return int64(written)
}
