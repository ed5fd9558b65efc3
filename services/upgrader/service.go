package upgrader

import (
	"slices"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/npuguard/npuguard/internal/bus"
	"github.com/npuguard/npuguard/internal/bus/shell"
	"github.com/npuguard/npuguard/internal/model/npu"
	"github.com/npuguard/npuguard/internal/model/stamp"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
	"github.com/npuguard/npuguard/services/upgrader/core"
)

// maxSavedCheckpoint is the size in bytes past which a checkpoint is published without being saved first, as it doubles the snapshot.
const maxSavedCheckpoint = 256 << 10

type service struct {
	sh        *shell.Shell
	configDir string
	core      *core.Upgrader
	reader    reader
	glossary  *glossary
	switches  *switchWatch // nil on a node that has none
	offered   *pb.Policy   // the last one published, which the core gets only by way of the journal
	loaded    bool         // the files have been read since the start
	// rebuilding is set while the journal is read again after damage. Its decisions were published the first time.
	rebuilding bool
	past       core.Hindsight // used only while rebuilding
	asking     bool           // see brake.go
	checkers   checkers
	outages    outages
	hubWait    *time.Duration // the wait that is being timed, if any; see parts.go

	checkpoint         *pb.Stamp // nil if one is due
	checkpointSequence uint64
	// surplus is that of the facts since the checkpoint. Services that ignore faults save their place only at one, and a start reads on from there.
	surplus uint64
	policy  bus.PolicyEncoder
}

func (s *service) Fact(step *shell.Step, f *pb.Fact) {
	s.surplus += uint64(shell.Surplus(f))
	for _, e := range f.GetFaults().GetEvents() {
		if s.glossary.see(npu.Code(e.GetCode()), e.GetText()) {
			step.Changed()
		}
	}
	if s.switchFact(step, f); s.rebuilding {
		s.rebuild(step, s.past.Take(f))
		return
	}
	effects := s.core.ApplyNow(f, step.Now(), s.sh.Epoch)
	if effects.Changed {
		step.Changed()
	}
	if effects.Checkpoint {
		s.checkpoint = nil
	}
	for _, decision := range effects.Facts {
		step.Publish(decision)
		step.After(func() { logDecision(s.sh.Log, decision) })
	}
	for _, sp := range effects.Spans {
		sp.End = step.Now().Wall
		step.Trace(sp)
	}
}

func (s *service) rebuild(step *shell.Step, facts []*pb.Fact) {
	for _, f := range facts {
		if s.core.Apply(f).Changed {
			step.Changed()
		}
	}
}

func (s *service) Peer(_ *shell.Step, hookrunner *pb.Snapshot) {
	s.checkers = checkers{saved: hookrunner.GetHookrunner().GetCheckers()}
}

func (s *service) Gap(step *shell.Step) {
	// The last checkpoint may have gone with the journal, and its sequence says nothing of a new one.
	s.reader.everything, s.checkpoint, s.checkers.compared = true, nil, false
	s.outages.Repeat()
	if s.offered != nil && !proto.Equal(s.offered, s.core.Policy()) {
		step.Publish(&pb.Fact{Body: &pb.Fact_Policy{Policy: s.offered}})
	}
}

func (s *service) Decide(step *shell.Step) []string {
	if s.rebuilding {
		s.rebuild(step, s.past.End())
		s.rebuilding, s.past, s.checkpoint = false, core.Hindsight{}, nil // readers of the journal may have obeyed a command that is now refused
		s.core.Distrust()
	}
	s.checkers.tell(step, s.core.Checkers()) // before any reading that could release a chip
	now := step.Now()
	due, next := s.core.Due(now)
	if next > 0 {
		step.WakeAt(now.Add(next))
	}
	s.askForSwitches(step)
	// A reading that we ask for may release a chip, so the policy on disk must be in force first.
	if s.loaded {
		s.reader.ask(step, due)
	}
	s.askBrake(step)
	s.limitWaitForHub(step)
	s.outages.tell(step, s.core.Outages())
	waits := s.core.WaitingFor()
	if len(waits) == 0 {
		s.makeCheckpoint(step, now)
	}
	return waits
}

// makeCheckpoint also makes one after each step of the wall clock, to tell the core from where a reboot's gap is measured.
func (s *service) makeCheckpoint(step *shell.Step, now stamp.Stamp) {
	age, every := now.Sub(stamp.From(s.checkpoint)), s.core.CheckpointEvery()
	// Only a stamp in the journal ends a maintenance. One that is on its way there needs no second.
	left, maintained := s.core.MaintenanceEndsIn(now)
	if maintained && left > 0 {
		step.WakeAt(now.Add(left))
	}
	if now.Stepped(stamp.From(s.checkpoint)) || maintained && left <= 0 && age > -left || age >= every || step.Sequence()-s.checkpointSequence+s.surplus >= core.CheckpointEntries {
		s.checkpoint, s.checkpointSequence, s.surplus, age = now.Proto(), step.Sequence(), 0, 0
		checkpoint := &pb.Checkpoint{State: s.core.State(), StoreId: step.StoreID(), Sequence: step.Sequence()}
		step.Publish(&pb.Fact{Body: &pb.Fact_Checkpoint{Checkpoint: checkpoint}})
	}
	step.WakeAt(now.Add(every - age))
}

func (s *service) Save(snapshot *pb.Snapshot) {
	state := s.core.State()
	state.Glossary = s.glossary.publish(state.GetHealth())
	if s.switches != nil {
		s.switches.Save(state)
	}
	state.Checkpoint, state.CheckpointSequence = s.checkpoint, s.checkpointSequence
	// If a crash loses the checkpoint, the restored service makes another.
	large := func(f *pb.Fact) bool { return f.GetCheckpoint() != nil && proto.Size(f) > maxSavedCheckpoint }
	if i := slices.IndexFunc(snapshot.GetOutbox(), large); i >= 0 {
		snapshot.Outbox, state.Checkpoint = slices.Delete(slices.Clone(snapshot.GetOutbox()), i, i+1), nil
	}
	s.policy.Pack(state)
	snapshot.Body = &pb.Snapshot_Upgrader{Upgrader: state}
}
