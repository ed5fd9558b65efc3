package hub

import (
	"testing"

	"google.golang.org/protobuf/proto"

	"github.com/npuguard/npuguard/internal/bus"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

func TestSnapshotsShareEqualTablesAndLoseNothing(t *testing.T) {
	known, seen := tables{}, map[*pb.CodeTable]bool{}
	read := func(data []byte) (*pb.Snapshot, error) {
		rest, table, err := known.take(data)
		if err != nil {
			return nil, err
		}
		return decodeWith(rest, table)
	}
	one, other := &pb.CodeTable{Entries: []*pb.CodeTable_Entry{{Code: 1}}}, &pb.CodeTable{Entries: []*pb.CodeTable_Entry{{Code: 2}}}
	for i, table := range []*pb.CodeTable{one, other, one, {}, nil, other} {
		want := &pb.Snapshot{Revision: uint64(i), Body: &pb.Snapshot_Upgrader{Upgrader: &pb.UpgraderState{
			Adopted: true, Policy: &pb.Policy{Table: table, DuoFailsTogether: true}, CheckpointSequence: 7,
		}}}
		msg, err := bus.Encode("subject", want, "")
		if err != nil {
			t.Fatal(err)
		}
		got, err := read(msg.Data)
		if err != nil || !proto.Equal(got, want) {
			t.Errorf("%v was read as %v, %v", want, got, err)
		}
		seen[got.GetUpgrader().GetPolicy().GetTable()] = true
		if _, err := read(msg.Data[:len(msg.Data)-1]); err == nil {
			t.Errorf("%v was read though it was cut short", want)
		}
	}
	if len(seen) != 4 {
		t.Errorf("three tables and none were read as %d", len(seen))
	}
}
