package core

import (
	"time"

	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

// The limits of a plugin that sets none.
const (
	usualLimit       = 10 * time.Second
	customResetLimit = 5 * time.Minute
)

// maxBacklogSeconds is the most that a reset is asked to wait for the AfterReset of earlier ones.
const maxBacklogSeconds = 600

func limitOf(p *pb.PluginList_Plugin, h pb.Hook) time.Duration {
	switch {
	case p.GetTimeoutSeconds() > 0:
		return time.Duration(p.GetTimeoutSeconds()) * time.Second
	case h == pb.Hook_HOOK_CUSTOM_RESET:
		return customResetLimit
	}
	return usualLimit
}

// sumLimits tells the resetter how long to wait, for the reset under way as for the next.
func (m *Machine) sumLimits() {
	sum := func(list []*pb.PluginList_Plugin, h pb.Hook) (seconds uint32) {
		for _, p := range list {
			seconds += uint32(limitOf(p, h) / time.Second)
		}
		return seconds
	}
	var pre, custom, backlog uint32
	cover := func(list *pb.PluginList) {
		pre = max(pre, sum(m.choose(list, pb.Hook_HOOK_PRE_RESET), pb.Hook_HOOK_PRE_RESET))
		custom = max(custom, sum(m.choose(list, pb.Hook_HOOK_CUSTOM_RESET), pb.Hook_HOOK_CUSTOM_RESET))
	}
	cover(m.state.GetPlugins())
	for _, r := range m.state.GetResets() {
		if after := stageOf(r, pb.Hook_HOOK_AFTER_RESET); after != nil {
			backlog += sum(after.GetTodo(), after.GetHook())
		} else {
			cover(r.GetPlugins())
		}
	}
	m.state.PreResetLimitSeconds, m.state.CustomResetLimitSeconds = pre+min(backlog, maxBacklogSeconds), custom
}
