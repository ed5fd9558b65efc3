package status

import (
	"testing"

	"github.com/npuguard/npuguard/internal/model/words"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

func TestAHangNamesThePodsOrElseTheProcesses(t *testing.T) {
	for want, h := range map[string]*Hang{
		"process 7 hangs": hangFrom(words.Lang{}, &pb.Hang{Pids: []int32{7}}),
		"processes 1, 2, 3, 4, 5, 6, 7, 8, and 2 more hang": hangFrom(words.Lang{}, &pb.Hang{Pids: []int32{1, 2, 3, 4, 5, 6, 7, 8, 9, 10}}),
		"pod a/b hangs (processes 7, 8)":                    hangFrom(words.Lang{}, &pb.Hang{Pids: []int32{7, 8}, Pods: []string{"a/b"}}),
		"pods a/b, a/c hang (process 7)":                    hangFrom(words.Lang{}, &pb.Hang{Pids: []int32{7}, Pods: []string{"a/b", "a/c"}}),
	} {
		if h.Text != want || h.Measured != "in the minute that raised the code: AI cores at 0%, 0 s of CPU time" {
			t.Errorf("the hang is %+v, want %q", h, want)
		}
	}
}

func TestAHangSparesThePodThatHasTheChipNow(t *testing.T) {
	n := Node{Chips: []Chip{{Holders: Holders{{Pod: "a/new"}}}}}
	n.noteHangs(&pb.DetectorState{Hangs: []*pb.Hang{{Pids: []int32{7}}}})
	if have := n.Chips[0].Hang.Text; have != "process 7 hangs" {
		t.Errorf("the hang is %q", have)
	}
}
