package hook

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/npuguard/npuguard/internal/model/tracespan"
	"github.com/npuguard/npuguard/internal/model/words"
	"github.com/npuguard/npuguard/internal/plugin/pluginrun"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

// Invoke runs the hook that a request names, and turns what it returns into the answer, leaving
// the output with env. It is how the hookrunner and [Serve] call a plugin; a plugin has no use for
// it, and it may change in any release. It neither enforces the limit nor stops a panic.
func Invoke(ctx context.Context, p Plugin, env Env, outputDir string, req *pb.PluginRequest) *pb.PluginResponse {
	call := &Call{
		Env: env, Reset: resetOf(req), OutputDir: outputDir,
		TraceParent: req.GetTraceparent(), Attempt: int(max(req.GetAttempt(), 1)),
	}
	var changed *pb.ResetResult
	var err error
	switch result := resultOf(req); req.GetHook() {
	case pb.Hook_HOOK_PRE_RESET:
		err = p.PreReset(ctx, call)
	case pb.Hook_HOOK_CUSTOM_RESET:
		err = p.CustomReset(ctx, call, result.Err)
		switch err {
		case result.Err: //nolint:errorlint // an error that wraps the result so far says more, so is a new result
			err = nil
		case nil:
			changed = &pb.ResetResult{Outcome: pb.Outcome_OUTCOME_SUCCEEDED}
		default:
			changed = &pb.ResetResult{Outcome: pb.Outcome_OUTCOME_FAILED, Error: err.Error()}
		}
	case pb.Hook_HOOK_AFTER_RESET:
		err = p.AfterReset(ctx, call, result)
	default: // a hook of a later version, for which Base would do nothing
	}
	resp := pluginrun.Outcome(err)
	resp.Result = changed
	for _, e := range call.Events {
		resp.Events = append(resp.Events, &pb.NodeEvent{Reason: e.Reason, Message: e.Message, Warning: e.Warning})
	}
	return resp
}

func resetOf(req *pb.PluginRequest) Reset {
	info := req.GetInfo()
	r := Reset{
		ID: info.GetId(), Node: req.GetNode(), Product: Product(strings.TrimPrefix(info.GetProduct().String(), "PRODUCT_")),
		TokensLeft: int(info.GetTokensLeft()), Started: time.UnixMilli(info.GetStartedMs()),
		TraceID: tracespan.Context(info.GetTraceparent()).TraceID(),
	}
	for _, c := range info.GetGroup() {
		chip := Chip{
			ID: ChipID(c.GetId()), Name: c.GetName(), ResetTarget: ChipID(c.GetResetTarget()),
			LogicID: int(c.GetLogicId()), CardID: int(c.GetCardId()), DeviceID: int(c.GetDeviceId()),
		}
		r.Group = append(r.Group, chip)
		if c.GetId() == info.GetChip() {
			r.Faulty = chip
		}
	}
	for _, code := range info.GetCodes() {
		r.Codes = append(r.Codes, Code(code))
	}
	return r
}

func resultOf(req *pb.PluginRequest) Result {
	r := Result{Outcome: Outcome(words.Enum(req.GetResult().GetOutcome(), "OUTCOME_")), Finished: time.UnixMilli(req.GetFinishedMs())}
	if r.Outcome != Succeeded {
		r.Err = errors.New(cmp.Or(req.GetResult().GetError(), fmt.Sprintf("the reset ended as %s", r.Outcome)))
	}
	return r
}
