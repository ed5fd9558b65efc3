package contest_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/npuguard/npuguard/internal/model/contest"
	"github.com/npuguard/npuguard/internal/model/words"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

func TestFind(t *testing.T) {
	in := func(id, uid string) *pb.Claimant { return &pb.Claimant{Container: id, PodUid: uid, Pid: 7} }
	type containers = []*pb.Claimant
	type holders = []*pb.Holder
	given := &pb.Holder{Chip: 1, Pod: "ns/a", Uid: "uid-a"}
	for name, c := range map[string]struct {
		containers containers
		holders    holders
		want       string
	}{
		"an idle chip":                     {},
		"a pod that has yet to start":      {nil, holders{given}, ""},
		"a pod on its chip":                {containers{in("a", "uid-a")}, holders{given}, ""},
		"a lone container":                 {containers{in("x", "")}, nil, ""},
		"a grant whose pod is not known":   {containers{in("a", "uid-a")}, holders{{Chip: 1}}, ""},
		"no API server":                    {containers{in("a", "uid-a")}, holders{{Chip: 1, Pod: "ns/a"}}, ""},
		"a static pod":                     {containers{in("a", "0123abcd")}, holders{given}, ""},
		"two pods":                         {nil, holders{given, {Chip: 1, Pod: "ns/b"}}, "ns/a; ns/b"},
		"two pods with shares from before": {nil, holders{{Chip: 1, Pod: "ns/a", Unit: "Ascend310P-1-0"}, {Chip: 1, Pod: "ns/b", Unit: "Ascend310P-1-1"}}, ""},
		"a share of another chip":          {nil, holders{given, {Chip: 1, Pod: "ns/b"}, {Pod: "ns/c", Unit: "Ascend310P-0-0"}}, "ns/a; ns/b"},
		"two containers of a pod": {
			containers{in("a", "uid-a"), in("b", "uid-a")}, holders{given}, "ns/a (container a, pid 7); ns/a (container b, pid 7)",
		},
		"a stranger locks the pod out": {containers{in("0123456789abcdef", "")}, holders{given}, "ns/a; container 0123456789ab (in no pod, pid 7)"},
		"a pod that asked for no chip": {
			containers{in("x", "uid-x"), in("a", "uid-a")}, holders{given}, "ns/a (container a, pid 7); container x (pod UID uid-x, pid 7)",
		},
		"a pod that was given another": {
			containers{in("b", "uid-b")}, holders{given, {Chip: 2, Pod: "ns/b", Uid: "uid-b"}}, "ns/a; ns/b (container b, pid 7)",
		},
	} {
		found := contest.Find(nil, &pb.Chip{Id: 1}, c.containers, &pb.Usage{Holders: c.holders})
		if got := strings.Join(contest.Names(words.Lang{}, found), "; "); got != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
		if split := contest.Find(nil, &pb.Chip{Id: 1, Vnpus: 2}, c.containers, &pb.Usage{Holders: c.holders}); split != nil {
			t.Errorf("%s: a chip that is split has %v", name, split)
		}
		if shared := contest.Find(&pb.Offering{Shares: 2}, &pb.Chip{Id: 1}, c.containers, &pb.Usage{Holders: c.holders}); shared != nil {
			t.Errorf("%s: a chip that is shared has %v", name, shared)
		}
	}

	var crowd containers
	for i := range 100 {
		crowd = append(crowd, in(fmt.Sprint(i), ""))
	}
	if named := contest.Names(words.Lang{}, contest.Find(nil, &pb.Chip{Id: 1}, crowd, &pb.Usage{Holders: holders{given}})); len(named) != 8 || named[0] != "ns/a" {
		t.Errorf("of a crowd it names %v", named)
	}
}
