package hookrunner

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"

	"github.com/npuguard/npuguard/internal/bus"
	"github.com/npuguard/npuguard/internal/bus/shell"
	"github.com/npuguard/npuguard/internal/model/occasion"
	"github.com/npuguard/npuguard/internal/model/stamp"
	"github.com/npuguard/npuguard/internal/plugin/pluginrun"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
	"github.com/npuguard/npuguard/services/hookrunner/core"
)

var errMovedOn = errors.New("went on while it ran")

// service feeds the machine, runs the plugins that it names and sends its answers.
type service struct {
	sh       *shell.Shell
	machine  *core.Machine
	notifier *core.Notifier
	plugins  *plugins
	read     atomic.Uint64 // the place in the journal at the last decision

	// These belong to the loop.
	replies map[*pb.RunHooksRequest]chan<- *pb.RunHooksResponse
	stops   map[*core.Run]context.CancelCauseFunc
}

func (s *service) Fact(step *shell.Step, f *pb.Fact) {
	if news := occasion.NewsIn(f); news != nil {
		s.publish(step, s.machine.Hear(step.Now(), news)...)
	}
	s.notify(step, s.notifier.Hear(step.Now(), f))
}

// Gap has nothing to read afresh, as the end of a reset tells all that AfterReset needs. But others may have missed the checkers.
func (s *service) Gap(*shell.Step) {
	s.machine.Announce()
	s.notifier.Gap()
}

func (s *service) Save(snapshot *pb.Snapshot) {
	snapshot.Body = &pb.Snapshot_Hookrunner{Hookrunner: s.machine.State()}
}

func (s *service) Decide(step *shell.Step) (waitingFor []string) {
	s.read.Store(step.Sequence())
	out := s.machine.Decide(step.Now(), step.Sequence())
	if out.Changed {
		step.Changed()
	}
	s.publish(step, out.Records...)
	if out.Checkers != nil {
		step.Publish(&pb.Fact{Body: &pb.Fact_Checkers{Checkers: out.Checkers}})
	}
	for _, run := range out.Stop {
		s.stops[run](errMovedOn)
	}
	for _, run := range out.Runs {
		s.begin(step, run)
	}
	for _, a := range out.Answers {
		reply := s.replies[a.To]
		delete(s.replies, a.To)
		step.After(func() { reply <- a.Response })
	}
	step.WakeAt(out.Wake...)
	s.notify(step, s.notifier.Decide(step.Now()))
	if !s.machine.Ready() {
		return []string{"the plugins to recover"}
	}
	return nil
}

func (s *service) publish(step *shell.Step, records ...core.Record) {
	for _, r := range records {
		step.Publish(&pb.Fact{Traceparent: string(r.Span.Context), Body: &pb.Fact_HookRan{HookRan: r.Ran}})
		step.Trace(r.Span)
		step.After(func() { logRecord(s.sh.Log, r) })
	}
}

// begin runs a plugin, once that is on disk.
func (s *service) begin(step *shell.Step, run *core.Run) {
	wanted, cancel := context.WithCancelCause(context.Background())
	s.stops[run] = cancel
	step.After(func() {
		s.sh.Go(func(service context.Context) error {
			defer cancel(nil)
			defer context.AfterFunc(service, func() { cancel(nil) })()
			var resp *pb.PluginResponse
			if run.Recall() {
				s.plugins.recall(wanted, run.Plugin.GetName(), run.Request)
			} else {
				resp = s.run(wanted, run)
			}
			if err := service.Err(); err != nil {
				return err // the next start finds it begun and not recorded
			}
			took := s.sh.Clock.Now().Sub(run.Began)
			return s.sh.Do(service, func(step *shell.Step) {
				delete(s.stops, run)
				s.publish(step, s.machine.Ran(run, resp, took))
			})
		})
	})
}

// run runs a hook until its limit, or until it is no longer wanted.
func (s *service) run(wanted context.Context, run *core.Run) *pb.PluginResponse {
	ctx, stop := s.sh.Clock.WithDeadline(wanted, stamp.From(run.Request.GetDeadline()))
	defer stop()
	resp := pluginrun.Clean(s.plugins.run(ctx, run.Plugin, run.Request))
	if errors.Is(context.Cause(ctx), errMovedOn) && resp.GetOutcome() == pb.HookOutcome_HOOK_OUTCOME_TIMED_OUT {
		resp.Outcome, resp.Error = pb.HookOutcome_HOOK_OUTCOME_INTERRUPTED, fmt.Sprintf("the %s %v", occasion.Noun(run.Request), errMovedOn)
	}
	return resp
}

// lastUnread returns the journal's last entry about resets and checks, or 0 if the loop has read them all.
// The journal's very end may be of a kind that the loop never gets.
func (s *service) lastUnread(ctx context.Context) (last uint64, _ error) {
	for after := s.read.Load(); ; after = last {
		page, err := s.sh.Bus.Page(ctx, &pb.JournalRequest{After: after, Filter: "reset.>"})
		entries := page.GetEntries()
		if len(entries) == 0 {
			return last, err
		}
		last = entries[len(entries)-1].GetSequence()
	}
}

// answer serves the resetter's call, which lasts as long as its plugins do.
func (s *service) answer(ctx context.Context, req *pb.RunHooksRequest) (*pb.RunHooksResponse, error) {
	if err := s.machine.Check(req); err != nil {
		return nil, err
	}
	var journalEnd uint64
	if err := bus.Retry(ctx, s.sh.Log, "cannot read the journal", func() (err error) {
		journalEnd, err = s.lastUnread(ctx)
		return err
	}); err != nil {
		return nil, fmt.Errorf("the hookrunner is stopping: %w", err)
	}
	reply := make(chan *pb.RunHooksResponse, 1)
	if s.sh.Do(ctx, func(*shell.Step) {
		s.replies[req] = reply
		s.machine.SetCatalog(s.plugins.catalog()) // only the files of the newest list are watched
		s.machine.Ask(req, journalEnd)
	}) == nil {
		select {
		case resp := <-reply:
			if resp == nil {
				return nil, errors.New("the same has been asked again, and the answer goes there")
			}
			return resp, nil
		case <-ctx.Done():
		}
	}
	return nil, errors.New("the hookrunner is stopping")
}
