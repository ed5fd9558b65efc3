package shell_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/npuguard/npuguard/internal/bus/shell"
	"github.com/npuguard/npuguard/internal/host/statedir"
	"github.com/npuguard/npuguard/internal/model/role"
	"github.com/npuguard/npuguard/internal/model/stamp"
	"github.com/npuguard/npuguard/internal/testkit/bustest"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

// echo records the id of each command in its state, and answers it with one fact.
type echo struct {
	state  *pb.UpgraderState
	acted  func(id string)
	gaps   atomic.Int32
	wakeAt *stamp.Stamp
	words  string // goes into each answer
}

func (e *echo) Fact(step *shell.Step, f *pb.Fact) {
	if f.GetCommand() == nil {
		return
	}
	e.state.Commands = append(e.state.Commands, &pb.CommandResult{Id: f.GetId()})
	reply := answer(f.GetId())
	reply.GetReleased().Release = &pb.Release{Why: e.words}
	step.Publish(reply)
	if e.acted != nil {
		step.After(func() { e.acted(f.GetId()) })
	}
}

func (e *echo) Peer(*shell.Step, *pb.Snapshot) {}
func (e *echo) Gap(*shell.Step)                { e.gaps.Add(1) }
func (e *echo) Save(s *pb.Snapshot)            { s.Body = &pb.Snapshot_Upgrader{Upgrader: e.state} }

func (e *echo) Decide(step *shell.Step) []string {
	if e.wakeAt != nil && step.Now().Until(*e.wakeAt) > 0 {
		step.WakeAt(*e.wakeAt)
		return []string{"the morning"}
	}
	return nil
}

func (e *echo) run(ctx context.Context, opts shell.Options) error {
	return shell.Run(ctx, opts, shell.Spec{Role: role.Upgrader, Restore: func(_ context.Context, _ *shell.Shell, saved *pb.Snapshot) (shell.Service, error) {
		e.state = &pb.UpgraderState{Commands: saved.GetUpgrader().GetCommands()}
		return e, nil
	}})
}

func answer(id string) *pb.Fact {
	return &pb.Fact{Body: &pb.Fact_Released{Released: &pb.Released{ChipName: id}}}
}

func command(id string) *pb.Fact {
	action := &pb.Command_Isolate_{Isolate: &pb.Command_Isolate{}}
	return &pb.Fact{Id: id, Body: &pb.Fact_Command{Command: &pb.Command{Action: action}}}
}

func answered(facts []*pb.Fact) (ids []string) {
	for _, f := range facts {
		ids = append(ids, f.GetReleased().GetChipName())
	}
	return ids
}

func TestEachFactIsHandledOnceAcrossRestarts(t *testing.T) {
	t.Parallel()
	n := bustest.New(t, "node.a")
	var want []string
	stop := func() {}
	for i := range 120 {
		want = append(want, n.Publish(role.Operator, command(fmt.Sprint("c", i))))
		if i%7 == 0 {
			stop()
			stop = n.Run(new(echo).run)
		}
		if i%50 == 25 {
			n.StopBus()
			n.StartBus()
		}
	}
	if got := answered(n.AwaitFacts("upgrade.>", len(want))); !slices.Equal(got, want) {
		t.Errorf("answered %v", got)
	}
	if got := len(n.Snapshot(role.Upgrader).GetUpgrader().GetCommands()); got != len(want) {
		t.Errorf("the state holds %d commands, want %d", got, len(want))
	}
}

func TestACatchUpThatPublishesMoreThanAMessageHoldsIsSavedInParts(t *testing.T) {
	t.Parallel()
	n := bustest.New(t, "node")
	for i := range 40 {
		n.Publish(role.Operator, command(fmt.Sprint("c", i)))
	}
	n.Run((&echo{words: strings.Repeat("w", 256<<10)}).run)
	n.AwaitReady(role.Upgrader)
	if got := len(n.Snapshot(role.Upgrader).GetUpgrader().GetCommands()); got != 40 {
		t.Errorf("the state holds %d commands", got)
	}
}

func TestActionFindsStateAndFactOnDisk(t *testing.T) {
	t.Parallel()
	n := bustest.New(t, "node")
	found := make(chan [2]int, 1)
	n.Run((&echo{acted: func(string) {
		found <- [2]int{len(n.Snapshot(role.Upgrader).GetUpgrader().GetCommands()), len(n.Facts("upgrade.>"))}
	}}).run)
	n.Publish(role.Operator, command("one"))
	if got := <-found; got != [2]int{1, 1} {
		t.Errorf("the action found %d commands saved and %d facts published", got[0], got[1])
	}
}

func TestSavedOutboxIsPublishedButNotTwice(t *testing.T) {
	t.Parallel()
	n := bustest.New(t, "node")
	sent, unsent := answer("sent"), answer("unsent")
	sent.Id, sent.Epoch, sent.Serial = "E-1", "E", 1
	unsent.Id, unsent.Epoch, unsent.Serial = "E-2", "E", 2
	n.Save(role.Upgrader, &pb.Snapshot{Epoch: "E", Serial: 2, Outbox: []*pb.Fact{sent, unsent}})
	sent.Id = "as if the server had forgotten the id"
	n.Publish(role.Upgrader, sent)

	n.Run(new(echo).run)
	n.AwaitReady(role.Upgrader)
	if got := answered(n.Facts("upgrade.>")); !slices.Equal(got, []string{"sent", "unsent"}) {
		t.Errorf("published %v", got)
	}
}

func TestRepeatedFactIsDropped(t *testing.T) {
	t.Parallel()
	n := bustest.New(t, "node")
	for i, serial := range []uint64{1, 2, 1, 2, 3} {
		f := command(fmt.Sprint(i))
		f.Epoch, f.Serial = "E", serial
		n.Publish(role.Cmwriter, f)
	}
	n.Run(new(echo).run)
	n.AwaitReady(role.Upgrader)
	if got := answered(n.Facts("upgrade.>")); !slices.Equal(got, []string{"0", "1", "4"}) {
		t.Errorf("answered %v", got)
	}
}

func TestLostJournalIsAGap(t *testing.T) {
	t.Parallel()
	n := bustest.New(t, "node")
	e := new(echo)
	n.Run(e.run)
	n.Publish(role.Operator, command("before"))
	n.AwaitFacts("upgrade.>", 1)
	if e.gaps.Load() != 0 {
		t.Fatal("a new journal is no gap")
	}
	n.StopBus()
	bustest.Must(t, os.RemoveAll(n.Dir.Service(role.Bus)+"/jetstream/$G/streams/JOURNAL"))
	n.StartBus()
	n.Publish(role.Operator, command("after"))
	if got := answered(n.AwaitFacts("upgrade.>", 1)); got[len(got)-1] != "after" {
		got = answered(n.AwaitFacts("upgrade.>", 2)) // "before" was still being sent
		if got[1] != "after" {
			t.Errorf("answered %v", got)
		}
	}
	if e.gaps.Load() != 1 {
		t.Errorf("%d gaps, want 1", e.gaps.Load())
	}
}

func TestReadinessFollowsTheDeadline(t *testing.T) {
	t.Parallel()
	n := bustest.New(t, "node")
	n.Run((&echo{wakeAt: new(n.Clock.Now().Add(8 * time.Hour))}).run)
	bustest.Eventually(t, "the service to say what it waits for", func() bool {
		return slices.Equal(n.Status(role.Upgrader).GetWaitingFor(), []string{"the morning"})
	})
	if err := new(echo).run(t.Context(), n.Options()); !errors.Is(err, statedir.ErrLocked) {
		t.Errorf("a second copy: got %v, want a refusal", err)
	}
	bustest.Must(t, n.Clock.Advance(8*time.Hour))
	n.AwaitReady(role.Upgrader)
}
