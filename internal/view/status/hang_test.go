package status

import (
	"testing"

	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

func TestAHangNamesThePodsOrElseTheProcesses(t *testing.T) {
	for want, h := range map[string]*Hang{
		"process 7 hangs": hangFrom(&pb.Hang{Pids: []int32{7}}, Holders{{PID: 7}}),
		"processes 1, 2, 3, 4, 5, 6, 7, 8, and 2 more hang": hangFrom(&pb.Hang{Pids: []int32{1, 2, 3, 4, 5, 6, 7, 8, 9, 10}}, nil),
		"pod a/b hangs (processes 7, 8)":                    hangFrom(&pb.Hang{Pids: []int32{7, 8}}, Holders{{Pod: "a/b"}, {Pod: "a/b"}, {PID: 7}}),
		"pods a/b, a/c hang (process 7)":                    hangFrom(&pb.Hang{Pids: []int32{7}}, Holders{{Pod: "a/b"}, {Pod: "a/c"}}),
	} {
		if h.Text != want || h.Measured != "in the minute that raised the code: AI cores at 0%, 0 s of CPU time" {
			t.Errorf("the hang is %+v, want %q", h, want)
		}
	}
}

func TestAHangSparesAPodThatHasNoProcessOnTheChip(t *testing.T) {
	for want, intruder := range map[string]string{"process 7 hangs": "", "pod a/other hangs (process 7)": "a/other"} {
		n := Node{Chips: []Chip{{Holders: Holders{{Pod: "a/new"}}}}}
		n.noteHangs(&pb.DetectorState{
			Hangs:    []*pb.Hang{{Pids: []int32{7}}},
			Contests: []*pb.Contest{{Claimants: []*pb.Claimant{{Pod: "a/new"}, {Pod: intruder, Container: "c0ffee", Pid: 7}}}},
		})
		if have := n.Chips[0].Hang.Text; have != want {
			t.Errorf("the hang is %q, want %q", have, want)
		}
	}
}
