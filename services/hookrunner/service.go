package hookrunner

import (
	"slices"

	"github.com/npuguard/npuguard/internal/shell"
	"github.com/npuguard/npuguard/internal/stamp"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

const (
	// maxResets bounds the backlog of AfterReset: three weeks of resets at the usual budget.
	maxResets = 256
	// maxDone is how many ended resets are remembered, should one be announced again.
	maxDone = 32
)

type stage = pb.HookedReset_Stage

// service is the hookrunner's loop.
type service struct {
	sh        *shell.Shell
	plugins   *plugins
	state     *pb.HookrunnerState
	dirty     bool // state has changed since Decide last ran
	recovered bool
	calls     []*call
	running   *attempt
}

func (*service) Peer(*shell.Step, *pb.Snapshot) {}

// Gap has nothing to read afresh: the end of a reset tells all that AfterReset needs.
func (*service) Gap(*shell.Step) {}

func (s *service) Save(snapshot *pb.Snapshot) {
	snapshot.Body = &pb.Snapshot_Hookrunner{Hookrunner: s.state}
}

func (s *service) Fact(step *shell.Step, f *pb.Fact) {
	if started := f.GetResetStarted(); started != nil {
		s.track(step, started.GetInfo())
	}
	if finished := f.GetResetFinished(); finished != nil {
		if r := s.track(step, finished.GetInfo()); r != nil && !ended(r) {
			r.FinishedMs, s.dirty = finished.GetFinishedMs(), true
			s.addStage(r, pb.Hook_HOOK_AFTER_RESET, finished.GetResult())
		}
	}
}

// track returns a reset's entry, made with the present plugin list if it is new, or nil if its hooks have all run.
func (s *service) track(step *shell.Step, info *pb.Reset) *pb.HookedReset {
	if r := s.find(info.GetId()); r != nil || slices.Contains(s.state.GetDone(), info.GetId()) {
		return r
	}
	if len(s.state.GetResets()) >= maxResets {
		// Not the oldest, whose plugin may be running.
		r := s.state.GetResets()[1]
		for _, st := range r.GetStages() {
			s.skip(step, r, st, "too many resets were waiting for their hooks")
		}
		s.forget(r)
	}
	r := &pb.HookedReset{Info: info, Plugins: s.state.GetPlugins()}
	s.state.Resets, s.dirty = append(s.state.Resets, r), true
	return r
}

func (s *service) find(id string) *pb.HookedReset {
	for _, r := range s.state.GetResets() {
		if r.GetInfo().GetId() == id {
			return r
		}
	}
	return nil
}

func (s *service) forget(r *pb.HookedReset) {
	s.state.Resets, s.dirty = slices.DeleteFunc(s.state.Resets, func(o *pb.HookedReset) bool { return o == r }), true
	if ended(r) {
		s.state.Done = append(s.state.Done, r.GetInfo().GetId())
		s.state.Done = s.state.Done[max(len(s.state.Done)-maxDone, 0):]
	}
}

func (s *service) addStage(r *pb.HookedReset, h pb.Hook, result *pb.ResetResult) *stage {
	st := &stage{Hook: h, Todo: s.plugins.choose(r.GetPlugins(), h), Result: result}
	r.Stages, s.dirty = append(r.Stages, st), true
	return st
}

func stageOf(r *pb.HookedReset, h pb.Hook) *stage {
	for _, st := range r.GetStages() {
		if st.GetHook() == h {
			return st
		}
	}
	return nil
}

func ended(r *pb.HookedReset) bool { return stageOf(r, pb.Hook_HOOK_AFTER_RESET) != nil }

// movedOn reports whether the resetter has gone past hook h of r: to a later hook, or to another reset.
func (s *service) movedOn(r *pb.HookedReset, h pb.Hook) bool {
	return h != pb.Hook_HOOK_AFTER_RESET &&
		(r != s.state.GetResets()[len(s.state.GetResets())-1] ||
			slices.ContainsFunc(r.GetStages(), func(st *stage) bool { return st.GetHook() > h }))
}

func (s *service) Decide(step *shell.Step) (waitingFor []string) {
	s.admitCalls(step)
	if a := s.running; a != nil && s.movedOn(a.reset, a.stage.GetHook()) {
		a.cancel(errMovedOn)
	}
	if s.recovered {
		s.advance(step)
	} else {
		waitingFor = []string{"the plugins to recover"}
	}
	s.answerCalls(step)
	if s.dirty {
		s.sumLimits()
		step.Changed()
		s.dirty = false
	}
	return waitingFor
}

// advance works through the oldest reset's hooks until a plugin is running or there is nothing to do.
func (s *service) advance(step *shell.Step) {
	for s.running == nil && len(s.state.GetResets()) > 0 {
		r := s.state.GetResets()[0]
		i := slices.IndexFunc(r.GetStages(), func(st *stage) bool { return len(st.GetTodo()) > 0 })
		switch {
		case i >= 0:
			if !s.advanceStage(step, r, r.GetStages()[i]) {
				return
			}
		case ended(r) || len(s.state.GetResets()) > 1:
			// Should the end of a reset that was overtaken come after all, it makes a new entry.
			s.forget(r)
		default:
			return
		}
	}
}

// advanceStage deals with a stage's next plugin, and reports whether it could.
func (s *service) advanceStage(step *shell.Step, r *pb.HookedReset, st *stage) bool {
	after := st.GetHook() == pb.Hook_HOOK_AFTER_RESET
	switch {
	case s.outlives(step, r, st):
		return false
	case st.GetRunningSince() != nil && (!after || st.GetAttempts() >= maxAttempts || s.plugins.dryRun):
		s.record(step, r, st, &pb.PluginResponse{
			Outcome: pb.HookOutcome_HOOK_OUTCOME_INTERRUPTED, Error: "the hookrunner stopped while it ran",
		}, 0)
	case s.plugins.dryRun:
		s.skip(step, r, st, "this is a dry run")
	case s.movedOn(r, st.GetHook()) || (!after && expired(step, st.GetDeadline())):
		s.skip(step, r, st, "the reset had gone on before its turn came")
	case after || slices.ContainsFunc(s.calls, func(c *call) bool { return c.stage == st }):
		s.begin(step, r, st)
	default:
		// The call died with the last hookrunner. Unless it is made again, the chips may be down already.
		return false
	}
	return true
}

// outlives reports whether a CustomReset that the last hookrunner began may be at work still, as a remote
// one is until its limit. To answer the resetter sooner would lift the fence under a plugin that may yet reset.
func (s *service) outlives(step *shell.Step, r *pb.HookedReset, st *stage) bool {
	plugin := st.GetTodo()[0]
	if st.GetRunningSince() == nil || st.GetHook() != pb.Hook_HOOK_CUSTOM_RESET || !s.plugins.remote(plugin.GetName()) {
		return false
	}
	end := stamp.From(st.GetRunningSince()).Add(limitOf(plugin, st.GetHook()))
	if s.movedOn(r, st.GetHook()) || step.Now().Until(end) == 0 {
		return false
	}
	step.WakeAt(end)
	return true
}
