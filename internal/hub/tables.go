package hub

import (
	"slices"

	"github.com/nats-io/nats.go"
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

// snapshot is [decode], with a table that other snapshots share.
func (known tables) snapshot(msg *nats.Msg) (*pb.Snapshot, error) {
	rest, encoded := lift(msg.Data, (*pb.Snapshot)(nil).ProtoReflect().Descriptor(), "upgrader", "policy", "table")
	s, err := decode[*pb.Snapshot](&nats.Msg{Subject: msg.Subject, Header: msg.Header, Data: rest})
	policy := s.GetUpgrader().GetPolicy()
	if encoded == nil || policy == nil {
		return s, err
	}
	if policy.Table = known[string(encoded)]; policy.Table != nil {
		return s, nil
	}
	if policy.Table, err = bus.Decode[*pb.CodeTable](encoded); err != nil {
		return nil, err
	}
	if len(known) == maxTables {
		clear(known)
	}
	known[string(encoded)] = policy.Table
	return s, nil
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
