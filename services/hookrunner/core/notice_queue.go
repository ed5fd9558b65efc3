package core

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"slices"
	"time"

	"github.com/npuguard/npuguard/internal/model/npu"
	"github.com/npuguard/npuguard/internal/model/pick"
	"github.com/npuguard/npuguard/internal/model/stamp"
	"github.com/npuguard/npuguard/internal/model/tracespan"
	"github.com/npuguard/npuguard/internal/model/words"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

// This file takes notices to the plugins. Each plugin gets its own in order, and waits for no other plugin.

const (
	// maxNotices bounds the backlog, and maxNoticeText each text in it.
	maxNotices    = 256
	maxNoticeText = 1024
	// maxCutShort is how many ends of the hookrunner one run may meet, so that a plugin which causes them cannot do so for ever.
	maxCutShort = 10
	// absentRest is the pause before a plugin that could not be reached is tried again.
	absentRest = 30 * time.Second
)

type delivery = pb.QueuedNotice_Delivery

// tell queues a notice about a chip, or with none about the missing ones, for the plugins that list its hook.
func (n *Notifier) tell(id pb.Hook, chip *pb.Chip, notice *pb.Notice, trace string) {
	todo := pick.Each(n.listeners(id), func(p *pb.PluginList_Plugin) *delivery { return &delivery{Plugin: p.GetName()} })
	if len(todo) == 0 {
		return
	}
	if code, err := npu.ParseCode(notice.GetCode()); err == nil {
		notice.CodeWords = words.Lang{}.Title(n.upgrader.GetUpgrader().GetGlossary(), code, "")
	}
	for _, text := range []*string{&notice.Cause, &notice.Who, &notice.Why} {
		*text = words.Clip(*text, maxNoticeText)
	}
	// The serial tells apart two stays of one millisecond.
	sum := sha256.Sum256(fmt.Append(nil, n.m.cfg.Node, id, chip.GetName(), notice.GetTimeMs(), n.watch().GetEpoch(), n.watch().GetSerial(), notice.GetNext().GetStep()))
	about := &pb.Occasion{
		Id: "notice-" + hex.EncodeToString(sum[:10]), Kind: pb.OccasionKind_OCCASION_KIND_NOTICE, Product: n.health().GetInventory().GetProduct(),
	}
	if about.Traceparent = cmp.Or(trace, string(tracespan.Root(about.GetId()))); chip != nil {
		about.Chips, about.Chip = []*pb.Chip{chip}, chip.GetId()
	}
	state := n.m.state
	if len(state.GetNotices()) >= maxNotices {
		// There are fewer plugins than notices, so one is found.
		oldest := pick.First(state.GetNotices(), func(q *pb.QueuedNotice) bool {
			return !slices.ContainsFunc(q.GetTodo(), func(d *delivery) bool { return n.running[d.GetPlugin()] == d })
		})
		for _, d := range slices.Clone(oldest.GetTodo()) {
			n.drop(oldest, d, pb.HookOutcome_HOOK_OUTCOME_SKIPPED, fmt.Sprintf("%d newer notices were waiting", maxNotices))
		}
	}
	state.Notices, n.out.Changed = append(state.Notices, &pb.QueuedNotice{Hook: id, Occasion: about, Notice: notice, Todo: todo}), true
}

// deliver begins the oldest notice of each plugin that is free.
func (n *Notifier) deliver() {
	behind := map[string]bool{}
	for _, q := range slices.Clone(n.m.state.GetNotices()) {
		for _, d := range slices.Clone(q.GetTodo()) {
			if name := d.GetPlugin(); !behind[name] {
				behind[name] = n.running[name] != nil || !n.advance(q, d)
			}
		}
	}
}

// advance deals with the oldest notice of a plugin, and reports whether that has left its queue.
func (n *Notifier) advance(q *pb.QueuedNotice, d *delivery) bool {
	if d.GetRunningSince() != nil {
		d.RunningSince, d.CutShort = nil, d.GetCutShort()+1
	}
	plugin := n.listed(d.GetPlugin(), q.GetHook())
	switch until, rests := n.resting[d.GetPlugin()]; {
	case n.m.cfg.DryRun:
		n.drop(q, d, pb.HookOutcome_HOOK_OUTCOME_SKIPPED, "this is a dry run")
	case plugin == nil:
		n.drop(q, d, pb.HookOutcome_HOOK_OUTCOME_SKIPPED, "the plugin no longer lists the hook")
	case d.GetCutShort() >= maxCutShort:
		n.drop(q, d, pb.HookOutcome_HOOK_OUTCOME_INTERRUPTED, fmt.Sprintf("the hookrunner stopped %d times while it ran", maxCutShort))
	case rests && n.now.Until(until) > 0:
		n.out.Wake = append(n.out.Wake, until)
		return false
	default:
		delete(n.resting, d.GetPlugin())
		n.running[d.GetPlugin()], n.out.Changed = d, true
		d.RunningSince, d.Attempts = n.now.Proto(), d.GetAttempts()+1
		limit := n.m.cfg.Hooks.Get(q.GetHook()).LimitOf(plugin)
		n.out.Runs = append(n.out.Runs, &Run{Plugin: plugin, Began: n.now, Request: &pb.PluginRequest{
			Hook: q.GetHook(), Node: n.m.cfg.Node, Occasion: q.GetOccasion(), Notice: q.GetNotice(), Attempt: d.GetAttempts(),
			Traceparent: string(noticeSpan(q, d)), LimitMs: uint32(limit.Milliseconds()), Deadline: n.now.Add(limit).Proto(),
		}})
		return false
	}
	return true
}

// Ran takes the end of a plugin's run. A notice that may not have arrived stays first in that plugin's queue.
func (n *Notifier) Ran(now stamp.Stamp, plugin string, resp *pb.PluginResponse) Notices {
	n.now, n.out = now, Notices{Changed: true}
	d := n.running[plugin]
	delete(n.running, plugin)
	q := pick.First(n.m.state.GetNotices(), func(q *pb.QueuedNotice) bool { return slices.Contains(q.GetTodo(), d) })
	if outcome := resp.GetOutcome(); outcome != pb.HookOutcome_HOOK_OUTCOME_UNREACHABLE && outcome != pb.HookOutcome_HOOK_OUTCOME_INTERRUPTED {
		n.record(q, d, resp)
		n.remove(q, d)
		return n.out
	}
	if !d.GetMissed() { // once, or a plugin that stays away would fill the journal
		n.record(q, d, resp)
	}
	d.Missed, d.RunningSince, n.resting[plugin] = true, nil, now.Add(absentRest)
	return n.out
}

// drop gives a notice up. Its record says what it told, as the plugin will never learn.
func (n *Notifier) drop(q *pb.QueuedNotice, d *delivery, outcome pb.HookOutcome, why string) {
	d.RunningSince = nil
	n.record(q, d, &pb.PluginResponse{Outcome: outcome, Error: why, Output: q.GetNotice().GetCause() + "\n"})
	n.remove(q, d)
}

func (n *Notifier) remove(q *pb.QueuedNotice, d *delivery) {
	q.Todo, n.out.Changed = slices.DeleteFunc(q.Todo, func(o *delivery) bool { return o == d }), true
	n.m.state.Notices = slices.DeleteFunc(n.m.state.Notices, func(o *pb.QueuedNotice) bool { return len(o.GetTodo()) == 0 })
}

func (n *Notifier) record(q *pb.QueuedNotice, d *delivery, resp *pb.PluginResponse) {
	began := n.now
	if d.GetRunningSince() != nil {
		began = stamp.From(d.GetRunningSince())
	}
	of, h := &pb.PluginRequest{Occasion: q.GetOccasion()}, n.m.cfg.Hooks.Get(q.GetHook())
	n.out.Records = append(n.out.Records, recordOf(of, h, d.GetPlugin(), heeded(resp, nil, h), noticeSpan(q, d), began.Wall, n.now.Sub(began)))
}

func noticeSpan(q *pb.QueuedNotice, d *delivery) tracespan.Context {
	return tracespan.Context(q.GetOccasion().GetTraceparent()).Child(fmt.Sprint(q.GetOccasion().GetId(), "/", d.GetPlugin(), "/", d.GetAttempts()))
}
