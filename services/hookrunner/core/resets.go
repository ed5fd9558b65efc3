package core

import (
	"slices"

	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

// This file keeps the list of resets that have hooks to run, oldest first.

const (
	// maxResets bounds the backlog of AfterReset: three weeks of resets at the usual budget.
	maxResets = 256
	// maxDone is how many ended resets are remembered, should one be announced again.
	maxDone = 32
)

type stage = pb.HookedReset_Stage

// track returns a reset's entry, made with the present plugin list if it is new, or nil if its hooks have all run.
func (m *Machine) track(info *pb.Reset) *pb.HookedReset {
	if r := m.find(info.GetId()); r != nil || slices.Contains(m.state.GetDone(), info.GetId()) {
		return r
	}
	if len(m.state.GetResets()) >= maxResets {
		// Not the oldest, whose plugin may be running.
		r := m.state.GetResets()[1]
		for _, st := range r.GetStages() {
			m.skip(r, st, "too many resets were waiting for their hooks")
		}
		m.forget(r)
	}
	r := &pb.HookedReset{Info: info, Plugins: m.state.GetPlugins()}
	m.state.Resets, m.dirty = append(m.state.Resets, r), true
	return r
}

func (m *Machine) find(id string) *pb.HookedReset {
	for _, r := range m.state.GetResets() {
		if r.GetInfo().GetId() == id {
			return r
		}
	}
	return nil
}

func (m *Machine) forget(r *pb.HookedReset) {
	m.state.Resets, m.dirty = slices.DeleteFunc(m.state.Resets, func(o *pb.HookedReset) bool { return o == r }), true
	if ended(r) {
		m.state.Done = append(m.state.Done, r.GetInfo().GetId())
		m.state.Done = m.state.Done[max(len(m.state.Done)-maxDone, 0):]
	}
}

func (m *Machine) addStage(r *pb.HookedReset, h pb.Hook, result *pb.ResetResult) *stage {
	st := &stage{Hook: h, Todo: m.choose(r.GetPlugins(), h), Result: result}
	r.Stages, m.dirty = append(r.Stages, st), true
	return st
}

// choose returns the plugins of a list that get a hook.
func (m *Machine) choose(list *pb.PluginList, h pb.Hook) []*pb.PluginList_Plugin {
	if m.cfg.DryRun {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(list.GetPlugins()), func(p *pb.PluginList_Plugin) bool { return !m.cfg.Catalog.Gets(p, h) })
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
func (m *Machine) movedOn(r *pb.HookedReset, h pb.Hook) bool {
	return h != pb.Hook_HOOK_AFTER_RESET &&
		(r != m.state.GetResets()[len(m.state.GetResets())-1] ||
			slices.ContainsFunc(r.GetStages(), func(st *stage) bool { return st.GetHook() > h }))
}
