package digest

import (
	"errors"
	"fmt"
	"strings"

	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/npuguard/npuguard/internal/model/npu"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

// These bound a reader's work, which grows faster than the lists do.
const (
	maxList  = 512
	maxUnits = 256 // the shares or the AI cores of a chip
	// A time must have a year of four digits, or no JSON can be made of it.
	minMillis, maxMillis = -1e13, 1e14
)

// check holds a digest to what the views take for granted.
func check(d *pb.Digest) error {
	health := d.GetUpgrader().GetHealth()
	var seen [npu.MaxChips]bool
	for _, h := range health.GetChips() {
		id := h.GetChip().GetId()
		if h.GetChip() == nil || id > uint32(npu.MaxChipID) || seen[id] {
			return errors.New("a chip has no id of its own")
		}
		seen[id] = true
	}
	if inventory := health.GetInventory(); inventory == nil || max(inventory.GetAiCores(), inventory.GetOffering().GetShares()) > maxUnits {
		return errors.New("it describes no hardware that exists")
	}
	var flaw error
	walk(d.ProtoReflect(), func(_ protoreflect.Message, field protoreflect.FieldDescriptor, value protoreflect.Value) {
		if !fits(field, value) {
			flaw = fmt.Errorf("%s is out of bounds", field.Name())
		}
	})
	return flaw
}

func fits(field protoreflect.FieldDescriptor, value protoreflect.Value) bool {
	timed := field.Kind() == protoreflect.Int64Kind && strings.HasSuffix(string(field.Name()), "_ms")
	inTime := func(v protoreflect.Value) bool { return v.Int() >= minMillis && v.Int() <= maxMillis }
	switch {
	case field.IsList():
		for i := 0; timed && i < value.List().Len(); i++ {
			if !inTime(value.List().Get(i)) {
				return false
			}
		}
		return value.List().Len() <= maxList
	case field.Name() == "spelling": // it goes into commands that people paste
		return len(value.String()) <= 16 && strings.Trim(value.String(), "0123456789ABCDEFabcdef") == ""
	}
	return !timed || inTime(value)
}

// walk visits each field that is set, at any depth.
func walk(m protoreflect.Message, visit func(protoreflect.Message, protoreflect.FieldDescriptor, protoreflect.Value)) {
	m.Range(func(field protoreflect.FieldDescriptor, value protoreflect.Value) bool {
		switch visit(m, field, value); {
		case field.IsMap():
			if field.MapValue().Message() != nil {
				value.Map().Range(func(_ protoreflect.MapKey, entry protoreflect.Value) bool {
					walk(entry.Message(), visit)
					return true
				})
			}
		case field.Message() == nil:
		case field.IsList():
			for i := range value.List().Len() {
				walk(value.List().Get(i).Message(), visit)
			}
		default:
			walk(value.Message(), visit)
		}
		return true
	})
}
