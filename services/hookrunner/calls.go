package hookrunner

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/npuguard/npuguard/internal/bus"
	"github.com/npuguard/npuguard/internal/shell"
	"github.com/npuguard/npuguard/internal/stamp"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

// call is a request of the resetter that has no answer yet.
type call struct {
	req *pb.RunHooksRequest
	// journalEnd is where the journal ended when the call came. Calls overtake facts, so the call is
	// not looked at until that much has been read: only then is it known whether its reset is under way.
	journalEnd uint64
	admitted   bool
	stage      *stage // nil if the call is to do nothing
	reply      chan *pb.RunHooksResponse
}

func (s *service) answer(ctx context.Context, req *pb.RunHooksRequest) (*pb.RunHooksResponse, error) {
	if h := req.GetHook(); h != pb.Hook_HOOK_PRE_RESET && h != pb.Hook_HOOK_CUSTOM_RESET {
		return nil, fmt.Errorf("only PreReset and CustomReset are run on request, not %s", h)
	}
	if req.GetInfo().GetId() == "" || req.GetDeadline() == nil {
		return nil, errors.New("a request for hooks needs the id of a reset and a deadline")
	}
	c := &call{req: req, reply: make(chan *pb.RunHooksResponse, 1)}
	if err := bus.Retry(ctx, s.sh.Log, "cannot read the journal", func() error {
		page, err := s.sh.Bus.Page(ctx, &pb.JournalRequest{Limit: 1})
		c.journalEnd = page.GetLast()
		return err
	}); err != nil {
		return nil, fmt.Errorf("the hookrunner is stopping: %w", err)
	}
	if s.sh.Do(ctx, func(*shell.Step) { s.calls = append(s.calls, c) }) == nil {
		select {
		case resp := <-c.reply:
			return resp, nil
		case <-ctx.Done():
		}
	}
	return nil, errors.New("the hookrunner is stopping")
}

// admitCalls joins each call to its stage, which it begins if the call is the first and still in time.
func (s *service) admitCalls(step *shell.Step) {
	for _, c := range s.calls {
		late := expired(step, c.req.GetDeadline())
		if c.admitted || (step.Sequence() < c.journalEnd && !late) {
			continue
		}
		c.admitted = true
		r, h := s.find(c.req.GetInfo().GetId()), c.req.GetHook()
		if r == nil {
			continue
		}
		c.stage = stageOf(r, h)
		if late || s.movedOn(r, h) {
			continue
		}
		if c.stage == nil {
			c.stage = s.addStage(r, h, nil)
			if h == pb.Hook_HOOK_CUSTOM_RESET {
				c.stage.Result = c.req.GetResult()
			}
		}
		if !proto.Equal(c.stage.GetDeadline(), c.req.GetDeadline()) {
			c.stage.Deadline, s.dirty = c.req.GetDeadline(), true
		}
	}
}

// answerCalls answers those whose plugins all have a record, and those whose time is up.
func (s *service) answerCalls(step *shell.Step) {
	s.calls = slices.DeleteFunc(s.calls, func(c *call) bool {
		if !c.admitted || len(c.stage.GetTodo()) > 0 {
			if !expired(step, c.req.GetDeadline()) {
				step.WakeAt(stamp.From(c.req.GetDeadline()))
				return false
			}
			if s.running != nil && s.running.stage == c.stage {
				return false // it is being stopped, and its record is about to come
			}
		}
		resp := &pb.RunHooksResponse{Result: c.req.GetResult()}
		if c.stage != nil {
			resp.Result, resp.RepairClaimed = c.stage.GetResult(), c.stage.GetRepairClaimed()
		}
		step.After(func() { c.reply <- resp })
		return true
	})
}

func expired(step *shell.Step, deadline *pb.Stamp) bool {
	return step.Now().Until(stamp.From(deadline)) == 0
}
