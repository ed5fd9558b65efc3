package bus

import (
	"bytes"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

// The policy is most of the work in each of the upgrader's snapshots, and it seldom changes. So both ends keep the last one.

// SnapshotDecoder decodes snapshots in a row. Those with the same policy share it, so it must not be changed.
type SnapshotDecoder struct {
	encoded []byte
	policy  *pb.Policy // what encoded holds
}

// Decode gives what [Decode] would.
func (d *SnapshotDecoder) Decode(data []byte) (*pb.Snapshot, error) {
	before, state, after, found := cutField(data, fieldOf(&pb.Snapshot{}, "upgrader"))
	head, policy, tail, ruled := cutField(state, fieldOf(&pb.UpgraderState{}, "policy"))
	if !found || !ruled {
		return Decode[*pb.Snapshot](data)
	}
	if d.policy == nil || !bytes.Equal(policy, d.encoded) {
		decoded, err := Decode[*pb.Policy](policy)
		if err != nil {
			return nil, err
		}
		d.encoded, d.policy = bytes.Clone(policy), decoded
	}
	upgrader, merge := &pb.UpgraderState{Policy: d.policy}, proto.UnmarshalOptions{Merge: true}
	s := &pb.Snapshot{}
	if merge.Unmarshal(head, upgrader) != nil || merge.Unmarshal(tail, upgrader) != nil ||
		merge.Unmarshal(before, s) != nil || merge.Unmarshal(after, s) != nil || s.Body != nil {
		return Decode[*pb.Snapshot](data)
	}
	s.Body = &pb.Snapshot_Upgrader{Upgrader: upgrader}
	return s, nil
}

// PolicyEncoder encodes a policy once for any number of the upgrader's snapshots. A policy that it was given must not be changed.
type PolicyEncoder struct {
	policy  *pb.Policy
	encoded []byte // as a field of the state
}

// Pack replaces the state's policy with its encoding. Only the state's receiver then sees it as a field.
func (e *PolicyEncoder) Pack(state *pb.UpgraderState) {
	if state.GetPolicy() == nil {
		return
	}
	if state.GetPolicy() != e.policy {
		encoded, err := proto.Marshal(&pb.UpgraderState{Policy: state.GetPolicy()})
		if err != nil {
			return // the save says why
		}
		e.policy, e.encoded = state.GetPolicy(), encoded
	}
	state.Policy = nil
	state.ProtoReflect().SetUnknown(e.encoded)
}

func fieldOf(m proto.Message, name protoreflect.Name) protowire.Number {
	return m.ProtoReflect().Descriptor().Fields().ByName(name).Number()
}

// cutField returns an encoded message's fields before and after the given one, and that one's content.
// It finds nothing unless the message is well formed, and has that field just once.
func cutField(data []byte, field protowire.Number) (before, content, after []byte, found bool) {
	for at := 0; at < len(data); {
		number, kind, size := protowire.ConsumeField(data[at:])
		if size < 0 || number == field && (found || kind != protowire.BytesType) {
			return nil, nil, nil, false
		}
		if number == field {
			_, _, tag := protowire.ConsumeTag(data[at:])
			content, _ = protowire.ConsumeBytes(data[at+tag:])
			before, after, found = data[:at], data[at+size:], true
		}
		at += size
	}
	return before, content, after, found
}
