package bus_test

import (
	"math/rand/v2"
	"slices"
	"testing"

	"google.golang.org/protobuf/proto"

	"github.com/npuguard/npuguard/internal/bus"
	"github.com/npuguard/npuguard/internal/testkit/bustest"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

func verdictUnder(policy *pb.Policy, revision uint64) *pb.Snapshot {
	state := &pb.UpgraderState{Health: &pb.Health{Unread: []string{"x"}}, Policy: policy, CheckpointSequence: revision}
	return &pb.Snapshot{Source: "upgrader", Revision: revision, Body: &pb.Snapshot_Upgrader{Upgrader: state}}
}

func policyWith(problem string) *pb.Policy {
	return &pb.Policy{Problems: []*pb.Problem{{Message: problem}}}
}

func encode(t *testing.T, m proto.Message) []byte {
	t.Helper()
	data, err := proto.Marshal(m)
	bustest.Must(t, err)
	return data
}

func TestAPolicyIsSharedUntilItChanges(t *testing.T) {
	var encoder bus.PolicyEncoder
	var decoder bus.SnapshotDecoder
	var last *pb.Policy
	a, b := policyWith("a"), policyWith("b")
	policies := []*pb.Policy{nil, {}, a, a, b, b, nil, a}
	for i, policy := range policies {
		want, packed := verdictUnder(policy, uint64(i)), verdictUnder(policy, uint64(i))
		encoder.Pack(packed.GetUpgrader())
		got, err := decoder.Decode(encode(t, packed))
		if err != nil || !proto.Equal(got, want) {
			t.Fatalf("snapshot %d: got %v and %v, want %v", i, got, err, want)
		}
		if i > 0 && (got.GetUpgrader().GetPolicy() == last) != (policy == policies[i-1]) {
			t.Errorf("snapshot %d should share the policy of the last just if that is the same", i)
		}
		last = got.GetUpgrader().GetPolicy()
	}
}

func TestAnyBytesDecodeAsWithoutSharing(t *testing.T) {
	parts := [][]byte{
		encode(t, verdictUnder(policyWith("a"), 1)), encode(t, verdictUnder(policyWith("b"), 2)), encode(t, verdictUnder(nil, 3)),
		encode(t, &pb.Snapshot{Body: &pb.Snapshot_Detector{Detector: &pb.DetectorState{PollingOnly: "p"}}}), nil,
	}
	random := rand.New(rand.NewPCG(1, 2))
	var decoder bus.SnapshotDecoder
	for range 5000 {
		data := slices.Concat(parts[random.IntN(len(parts))], parts[random.IntN(len(parts))])
		if len(data) > 0 && random.IntN(2) == 0 {
			data[random.IntN(len(data))] = byte(random.IntN(256))
		}
		want, wantErr := bus.Decode[*pb.Snapshot](data)
		if got, err := decoder.Decode(data); !proto.Equal(got, want) || (err == nil) != (wantErr == nil) {
			t.Fatalf("%x gives %v and %v, want %v and %v", data, got, err, want, wantErr)
		}
	}
}
