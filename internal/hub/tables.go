package hub

import (
	"slices"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/npuguard/npuguard/internal/bus"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

// maxTables is above what a fleet has during a change of its configuration.
const maxTables = 16

// tables holds code tables by their encoding. A table is most of a node's state and the same
// on nearly every node, so decoding it once saves most of the time and memory of reading a fleet.
// The library decodes all of a message or none, so the table is taken out of the encoding first.
type tables map[string]*pb.CodeTable

// take returns an encoded snapshot without its table, and the table, which other snapshots share. That is nil if it has none.
func (known tables) take(snapshot []byte) (rest []byte, table *pb.CodeTable, err error) {
	rest, encoded := lift(snapshot, snapshotSchema(), "upgrader", "policy", "table")
	if encoded == nil {
		return snapshot, nil, nil
	}
	if table = known[string(encoded)]; table != nil {
		return rest, table, nil
	}
	if table, err = bus.Decode[*pb.CodeTable](encoded); err != nil {
		return nil, nil, err
	}
	if len(known) == maxTables {
		clear(known)
	}
	known[string(encoded)] = table
	return rest, table, nil
}

// decodeWith decodes what [tables.take] has left of a snapshot, and puts the table back.
func decodeWith(rest []byte, table *pb.CodeTable) (*pb.Snapshot, error) {
	s, err := bus.Decode[*pb.Snapshot](rest)
	if policy := s.GetUpgrader().GetPolicy(); policy != nil && table != nil {
		policy.Table = table
	}
	return s, err
}

func snapshotSchema() protoreflect.MessageDescriptor {
	return (*pb.Snapshot)(nil).ProtoReflect().Descriptor()
}

// lift takes the nested message at the path out of an encoded one. If there is none, inner is nil.
func lift(data []byte, schema protoreflect.MessageDescriptor, path ...protoreflect.Name) (rest, inner []byte) {
	field := schema.Fields().ByName(path[0])
	for at := 0; at < len(data); {
		number, kind, size := protowire.ConsumeField(data[at:])
		if size < 0 {
			break
		}
		if number == field.Number() && kind == protowire.BytesType {
			_, _, tag := protowire.ConsumeTag(data[at:])
			value, _ := protowire.ConsumeBytes(data[at+tag:])
			if len(path) == 1 {
				return slices.Concat(data[:at], data[at+size:]), value
			}
			rest, inner = lift(value, field.Message(), path[1:]...)
			return slices.Concat(data[:at+tag], protowire.AppendBytes(nil, rest), data[at+size:]), inner
		}
		at += size
	}
	return data, nil
}
