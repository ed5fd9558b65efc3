package hook_test

import (
	"context"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/npuguard/npuguard/hook"
	"github.com/npuguard/npuguard/internal/bus"
	"github.com/npuguard/npuguard/internal/host/clock"
	"github.com/npuguard/npuguard/internal/model/role"
	"github.com/npuguard/npuguard/internal/testkit/bustest"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

// noting tells of each run of Recover and PreReset. Its PreReset lasts until it is stopped.
type noting struct {
	hook.Base
	runs chan string
}

func (p noting) Recover(_ context.Context, env hook.Env) error {
	p.runs <- "Recover"
	return os.WriteFile(filepath.Join(env.StateDir, "file"), nil, 0o600)
}

func (p noting) PreReset(ctx context.Context, call *hook.Call) error {
	p.runs <- call.Reset.ID
	<-ctx.Done()
	return nil
}

func TestServeKeepsToTheDeadlineAndRunsOnce(t *testing.T) {
	n := bustest.New(t, "node-1")
	bustest.Must(t, n.Clock.SetRate(0))
	t.Setenv(clock.EnvTestClock, n.Clock.Env()[len(clock.EnvTestClock)+1:])
	p, ready, served := noting{runs: make(chan string, 8)}, make(chan struct{}), make(chan error)
	opts := hook.Options{Name: "p", Credential: n.Dir.Credential(role.Plugin), Dir: t.TempDir(), Log: n.Log, Ready: func() { close(ready) }}
	ctx, stop := context.WithCancel(t.Context())
	go func() { served <- hook.Serve(ctx, p, opts) }()
	defer func() { stop(); bustest.Must(t, <-served) }()
	<-ready
	if err := hook.Serve(ctx, p, opts); err == nil {
		t.Error("a second copy ran")
	}

	conn := n.Conn(role.Hookrunner)
	ask := func(id string, left time.Duration) pb.HookOutcome {
		resp, _ := bus.Plugin("p").Ask(ctx, conn, &pb.PluginRequest{
			Hook: pb.Hook_HOOK_PRE_RESET, Info: &pb.Reset{Id: id}, LimitMs: 3_600_000, Deadline: n.Clock.Now().Add(left).Proto(),
		})
		return resp.GetOutcome()
	}
	outcomes := make(chan pb.HookOutcome, 2)
	outcomes <- ask("late", 0)
	go func() { outcomes <- ask("in time", time.Second) }()
	if first, second := <-p.runs, <-p.runs; first != "Recover" || second != "in time" {
		t.Errorf("%s ran, and then %s", first, second)
	}
	bustest.Must(t, n.Clock.Advance(time.Second))
	for range 2 {
		if got := <-outcomes; got != pb.HookOutcome_HOOK_OUTCOME_TIMED_OUT {
			t.Errorf("a call ended as %s", got)
		}
	}
}

func TestServeRefusesBadOptions(t *testing.T) {
	n := bustest.New(t, "node-1")
	plugin, dir := n.Dir.Credential(role.Plugin), t.TempDir()
	for _, opts := range []hook.Options{
		{Name: "a.b", Credential: plugin, Dir: dir},
		{Name: ">", Credential: plugin, Dir: dir},
		{Name: "p", Dir: dir},
		{Name: "p", Credential: plugin},
		{Name: "p", Credential: n.Dir.Credential(role.Observer), Dir: dir},
		{Name: "p", Credential: dir, Dir: dir},
	} {
		ctx, cancel := context.WithTimeout(t.Context(), bustest.Patience)
		if hook.Serve(ctx, hook.Base{}, opts) == nil {
			t.Errorf("%+v was accepted", opts)
		}
		cancel()
	}
}
