package status

import (
	"slices"
	"testing"
	"time"

	"github.com/npuguard/npuguard/internal/model/pick"
	"github.com/npuguard/npuguard/internal/model/role"
	"github.com/npuguard/npuguard/internal/model/words"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

func TestAFleetCountsItsPoliciesAndFindsTheirNodes(t *testing.T) {
	times := func(count uint32) func(*Input, []*pb.ChipHealth) {
		return func(in *Input, _ []*pb.ChipHealth) {
			in.Snapshots[role.Upgrader].GetUpgrader().Policy = &pb.Policy{Rules: &pb.Rules{Frequency: []*pb.FrequencyRule{{Codes: []uint64{1}, Times: count}}}}
		}
	}
	nodes := []Member{
		briefed("canary", Current, times(2)), briefed("a", Current, times(3)), briefed("b", Silent, times(3)),
		briefed("starting", Current, func(*Input, []*pb.ChipHealth) {}),
	}
	uses := BuildFleet(words.Lang{}, nodes, nil, nil, time.Time{}).Policies
	if want := []PolicyUse{{nodes[1].PolicyHash, 2}, {nodes[0].PolicyHash, 1}}; !slices.Equal(uses, want) {
		t.Fatalf("the policies are %v, want %v", uses, want)
	}
	for i, want := range [][]string{{"a", "b"}, {"canary"}} {
		found, err := Search(nodes, uses[i].Hash)
		if names := pick.Each(found, func(m Match) string { return m.Node }); err != nil || !slices.Equal(names, want) {
			t.Errorf("%s finds %v, %v; want %v", uses[i].Hash, names, err, want)
		}
	}
}
