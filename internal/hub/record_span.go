package hub

import (
	"slices"
	"time"

	"google.golang.org/protobuf/encoding/protowire"

	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

// span is the times, in Unix milliseconds, of the entries that a page may have. An end of 0 is open.
type span struct {
	from, until int64
	kinds       []pb.RecordKind // if any, only entries of these
}

// narrow takes the entries of other times out of an encoded [pb.RecordPart], in place. A page of the fleet's
// record has a small share of each node's, and decoding the rest would take most of its time.
//
// It leaves a day more on each side, so that what two records counted of one day can be joined.
func (s span) narrow(data []byte) []byte {
	if s.from == 0 && s.until == 0 && len(s.kinds) == 0 {
		return data
	}
	entries := (*pb.RecordPart)(nil).ProtoReflect().Descriptor().Fields().ByName("entries").Number()
	timeMs := (*pb.RecordEntry)(nil).ProtoReflect().Descriptor().Fields().ByName("time_ms").Number()
	ofKind := (*pb.RecordEntry)(nil).ProtoReflect().Descriptor().Fields().ByName("kind").Number()
	kept, day := data[:0], (24 * time.Hour).Milliseconds()
	for len(data) > 0 {
		number, kind, size := protowire.ConsumeField(data)
		if size < 0 {
			return append(kept, data...) // for the decoder to refuse
		}
		field := data[:size]
		data = data[size:]
		if number == entries && kind == protowire.BytesType {
			entry, _ := protowire.ConsumeBytes(valueOf(field))
			if len(s.kinds) > 0 && !slices.Contains(s.kinds, pb.RecordKind(varintOf(entry, ofKind))) {
				continue
			}
			if at := varintOf(entry, timeMs); s.from != 0 && at < s.from-day || s.until != 0 && at > s.until+day {
				continue
			}
		}
		kept = append(kept, field...)
	}
	return kept
}

// valueOf returns what follows the tag of a field that is whole.
func valueOf(field []byte) []byte {
	_, _, tag := protowire.ConsumeTag(field)
	return field[tag:]
}

// varintOf returns a field of an encoded message, or 0.
func varintOf(message []byte, want protowire.Number) int64 {
	for len(message) > 0 {
		number, kind, size := protowire.ConsumeField(message)
		if size < 0 {
			break
		}
		if number == want && kind == protowire.VarintType {
			value, _ := protowire.ConsumeVarint(valueOf(message))
			return int64(value)
		}
		message = message[size:]
	}
	return 0
}
