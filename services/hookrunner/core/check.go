package core

import (
	"cmp"
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/npuguard/npuguard/internal/model/pick"
	"github.com/npuguard/npuguard/internal/model/words"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

// This file says which plugins check, and joins their verdicts.

// Announce has the checkers published again.
func (m *Machine) Announce() { m.announce, m.dirty = true, true }

// noteCheckers keeps the state's checkers, and has each change published.
func (m *Machine) noteCheckers() {
	h := m.cfg.Hooks.Get(pb.Hook_HOOK_CHECK)
	plugins := m.choose(m.state.GetPlugins(), h)
	if !slices.ContainsFunc(plugins, m.catalog.judges) {
		plugins = nil
	}
	// With no good file to go by, the default list is in force. That is no word that checks are off.
	refused := slices.ContainsFunc(m.state.GetProblems(), func(p *pb.Problem) bool { return !p.GetWarning() })
	if refused && m.state.GetCheckers() == nil && len(plugins) == 0 {
		return
	}
	checkers := &pb.Checkers{
		Plugins: pick.Each(pick.All(plugins, m.catalog.judges), (*pb.PluginList_Plugin).GetName), LimitSeconds: sumSeconds(plugins, h),
		NeedsIdleGroup: slices.ContainsFunc(plugins, (*pb.PluginList_Plugin).GetNeedsIdleGroup),
	}
	if m.announce || !proto.Equal(checkers, m.state.GetCheckers()) {
		m.state.Checkers, m.out.Checkers, m.announce = checkers, checkers, false
	}
}

// wholeGroup reports whether a check has fenced all of its chip's group.
func wholeGroup(o *pb.Occasion) bool {
	find := func(id uint32) *pb.Chip {
		return pick.First(o.GetChips(), func(c *pb.Chip) bool { return c.GetId() == id })
	}
	return !slices.ContainsFunc(find(o.GetChip()).GetResetGroup(), func(id uint32) bool { return find(id) == nil })
}

// takeVerdict joins that of a stage's next plugin to those before. A failure outweighs no verdict, and that a pass.
func takeVerdict(st *stage, resp *pb.PluginResponse) {
	name, outcome := st.GetTodo()[0].GetName(), resp.GetOutcome()
	switch {
	case outcome == pb.HookOutcome_HOOK_OUTCOME_OK, st.GetVerdict() == pb.CheckVerdict_CHECK_VERDICT_FAILED:
	case outcome == pb.HookOutcome_HOOK_OUTCOME_FAILED && resp.GetVerdict() == pb.CheckVerdict_CHECK_VERDICT_FAILED:
		st.Verdict, st.Error = pb.CheckVerdict_CHECK_VERDICT_FAILED, words.Because(words.Save("%s failed it", name), resp.GetError())
	case st.GetVerdict() == pb.CheckVerdict_CHECK_VERDICT_PASSED:
		st.Verdict = pb.CheckVerdict_CHECK_VERDICT_UNSPECIFIED
		st.Error = words.Save("%s gave no result: %s", name, cmp.Or(resp.GetError(), words.Enum(outcome, "HOOK_OUTCOME_")))
	}
}

// verdictOf returns the verdict of a check's stage, which is nil if it never began, and why that is no pass.
func verdictOf(st *stage) (verdict pb.CheckVerdict, why string) {
	switch {
	case st == nil:
		return verdict, words.Save("the hookrunner had no such check to run")
	case st.GetError() != "":
		return st.GetVerdict(), st.GetError()
	case len(st.GetTodo()) > 0:
		return verdict, words.Save("the time was up before %s had run", st.GetTodo()[0].GetName())
	case st.GetVerdict() != pb.CheckVerdict_CHECK_VERDICT_PASSED:
		return verdict, words.Save("no plugin that is on makes a Check")
	}
	return st.GetVerdict(), ""
}
