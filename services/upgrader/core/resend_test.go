package core_test

import (
	"testing"

	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

// The bus drops a repeat only for two minutes, and a command has no serial by which a reader could.
func TestACommandThatIsSentAgainAppliesOnce(t *testing.T) {
	n := newNode(2)
	n.start()
	isolate := &pb.Command{Action: &pb.Command_Isolate_{Isolate: &pb.Command_Isolate{Chip: 1}}}
	release := &pb.Command{Action: &pb.Command_Release_{Release: &pb.Command_Release{Chip: 1}}}
	for i, step := range []struct {
		id       string
		command  *pb.Command
		isolated bool
	}{{"a", isolate, true}, {"b", release, false}, {"a", isolate, false}, {"c", isolate, true}, {"b", release, true}} {
		n.apply(&pb.Fact{Id: step.id, Stamp: n.now.Proto(), Body: &pb.Fact_Command{Command: step.command}})
		if got := n.core.State().GetHealth().GetChips()[1].GetIsolationId() != ""; got != step.isolated {
			t.Errorf("after step %d, command %s, isolated is %v", i, step.id, got)
		}
		n.restart()
	}
}

func TestAnUnknownCommandIsRefusedAndAnothersIsLeftToIt(t *testing.T) {
	n := newNode(1)
	n.start()
	n.isolate(0)
	n.apply(&pb.Fact{Id: "unknown", Body: &pb.Fact_Command{Command: &pb.Command{}}})
	n.apply(&pb.Fact{Id: "resume", Body: &pb.Fact_Command{Command: &pb.Command{Action: &pb.Command_Resume_{Resume: &pb.Command_Resume{}}}}})
	results := n.core.State().GetCommands()
	if last := results[len(results)-1]; last.GetId() != "unknown" || last.GetRefusal() == "" || !n.core.Unhealthy(0) {
		t.Errorf("the last result is %v, and the chip is out: %v", last, n.core.Unhealthy(0))
	}
}
