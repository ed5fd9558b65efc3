// Package record folds a node's journal into what is worth keeping for years.
//
// Each chip has a shelf for each kind of entry, and each shelf has room of its own. So a flood fills one shelf and
// touches no other. Nothing goes by age, so no step of the wall clock erases anything.
package record

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/npuguard/npuguard/internal/model/fact"
	"github.com/npuguard/npuguard/internal/model/npu"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

// MaxEntryBytes is the size of the largest entry.
const MaxEntryBytes = 4 << 10

// Room returns how many bytes of entries one shelf of the kind holds; 0 for what is no kind.
func Room(kind pb.RecordKind) int {
	switch kind {
	case pb.RecordKind_RECORD_KIND_ISOLATION, pb.RecordKind_RECORD_KIND_HOOK:
		return 512 << 10
	case pb.RecordKind_RECORD_KIND_ESCALATION, pb.RecordKind_RECORD_KIND_COMMAND, pb.RecordKind_RECORD_KIND_NOTICE, pb.RecordKind_RECORD_KIND_STRETCH:
		return 256 << 10
	case pb.RecordKind_RECORD_KIND_RESET, pb.RecordKind_RECORD_KIND_DAY: // over a year of days that have every code
		return 1 << 20
	case pb.RecordKind_RECORD_KIND_UNSPECIFIED:
	}
	return 0
}

// KindOf returns the part of the record that keeps the fact or counts it; unspecified if none does.
func KindOf(f *pb.Fact) pb.RecordKind {
	switch {
	case f.GetFaults() != nil: // spares the bulk of a journal the search of the table
		return pb.RecordKind_RECORD_KIND_DAY
	case f.GetCommand() != nil && !fact.KindOf(f).Known(): // of a later version
		return pb.RecordKind_RECORD_KIND_COMMAND
	case f.GetBrake().GetOn() || f.GetBrake().GetOrder() != nil: // the hub's other answers are only bookkeeping
		return pb.RecordKind_RECORD_KIND_COMMAND
	case reasonOf(f).GetLevel() == pb.Level_LEVEL_MANUALLY_SEPARATE_NPU && f.GetHeldBack() == nil:
		return pb.RecordKind_RECORD_KIND_ISOLATION
	case f.GetHookRan().GetOccasion().GetKind() == pb.OccasionKind_OCCASION_KIND_NOTICE: // so that they push out no hook of a reset
		return pb.RecordKind_RECORD_KIND_NOTICE
	}
	return fact.KindOf(f).Recorded
}

func reasonOf(f *pb.Fact) *pb.Reason {
	return cmp.Or(f.GetEscalated().GetReason(), f.GetReleased().GetRelease().GetReason(), f.GetHeldBack().GetReason())
}

// Place is a shelf: a kind and a chip.
type Place struct {
	Kind pb.RecordKind
	chip npu.ChipID // wholeNode for what is about no chip that a node can have
}

const wholeNode = npu.MaxChipID + 1

// PlaceOf returns the entry's shelf.
func PlaceOf(e *pb.RecordEntry) Place {
	if e.Chip == nil {
		return Place{e.GetKind(), wholeNode}
	}
	return Place{e.GetKind(), min(npu.ChipID(e.GetChip()), wholeNode)}
}

// String gives a name that suits a file, such as "isolation-5" or "command-node".
func (p Place) String() string {
	kind := strings.ToLower(strings.TrimPrefix(p.Kind.String(), "RECORD_KIND_"))
	if p.chip == wholeNode {
		return kind + "-node"
	}
	return fmt.Sprintf("%s-%d", kind, p.chip)
}

// ParsePlace reads a shelf's name. It does not know the kinds of later versions.
func ParsePlace(name string) (p Place, ok bool) {
	kind, chip, _ := strings.Cut(name, "-")
	p = Place{pb.RecordKind(pb.RecordKind_value["RECORD_KIND_"+strings.ToUpper(kind)]), wholeNode}
	if id, err := strconv.ParseUint(chip, 10, 32); err == nil {
		p.chip = min(npu.ChipID(id), wholeNode)
	}
	return p, Room(p.Kind) > 0 && p.String() == name
}

// chipsOf returns the chips that an entry concerns; none if that is the node.
func chipsOf(e *pb.RecordEntry) []uint32 {
	if e.Chip == nil || slices.Contains(e.GetGroup(), e.GetChip()) {
		return e.GetGroup()
	}
	return append([]uint32{e.GetChip()}, e.GetGroup()...)
}
