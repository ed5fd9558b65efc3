package builtin_test

import (
	"context"
	"encoding/json"
	"errors"
	"go/build"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/npuguard/npuguard/hook"
	"github.com/npuguard/npuguard/hook/hooktest"
	"github.com/npuguard/npuguard/internal/testkit/bustest"
	"github.com/npuguard/npuguard/services/hookrunner/builtin"
)

var (
	errInBand = errors.New("in-band failed")
	errDriver = errors.New("driver trouble")
)

func TestOnlyThePublicPackageIsUsed(t *testing.T) {
	pkg, err := build.ImportDir(".", 0)
	bustest.Must(t, err)
	for _, path := range pkg.Imports {
		if strings.Contains(path, ".") && path != "github.com/npuguard/npuguard/hook" {
			t.Errorf("the built-in plugins import %s", path)
		}
	}
}

// disruptions returns the calls that take chips down or bring them back.
func disruptions(call *hooktest.Call) string {
	return strings.Join(slices.DeleteFunc(call.Driver.Calls(), func(c string) bool {
		return strings.HasPrefix(c, "Processes") || strings.HasPrefix(c, "Health") || strings.HasPrefix(c, "OutOfBandReady")
	}), ", ")
}

func failing(calls ...string) func(*hooktest.Call) {
	return func(call *hooktest.Call) {
		call.Driver.OnCall = func(c string) error {
			if slices.Contains(calls, c) {
				return errDriver
			}
			return nil
		}
	}
}

func TestOutbandReset(t *testing.T) {
	const whole = "Lock, Detach 1, Reset 1 out-of-band, Rescan 1, Unlock"
	for name, c := range map[string]struct {
		prepare  func(*hooktest.Call)
		calls    string
		want     error
		detached bool
	}{
		"once for the group": {prepare: failing(), calls: whole},
		"a dropped chip is idle": {calls: whole,
			prepare: func(c *hooktest.Call) { c.Driver.Chips[8] = hooktest.Chip{Dropped: true} }},
		"not on A2": {want: errInBand,
			prepare: func(c *hooktest.Call) { c.Reset.Product = hook.ProductA2 }},
		"not with the BMC down": {calls: "Lock, Unlock", want: errInBand,
			prepare: func(c *hooktest.Call) { c.Driver.BMCDown = true }},
		"not under a process": {calls: "Lock, Unlock", want: hook.ErrBusy,
			prepare: func(c *hooktest.Call) { c.Driver.Chips[9] = hooktest.Chip{Processes: []int{42}} }},
		"not if use is unknown": {prepare: failing("Processes 9"), calls: "Lock, Unlock", want: errDriver},
		"not without the marker": {calls: "Lock, Unlock", want: os.ErrNotExist,
			prepare: func(c *hooktest.Call) { c.StateDir += "/absent" }},
		"detach fails": {prepare: failing("Detach 1"), calls: "Lock, Detach 1, Rescan 1, Rescan 8, Unlock", want: errDriver},
		"reset fails": {prepare: failing("Reset 1 out-of-band"), want: errDriver,
			calls: "Lock, Detach 1, Reset 1 out-of-band, Rescan 1, Rescan 8, Unlock"},
		"rescan fails": {prepare: failing("Rescan 1"), want: errDriver, detached: true,
			calls: "Lock, Detach 1, Reset 1 out-of-band, Rescan 1, Rescan 1, Rescan 8, Unlock"},
	} {
		t.Run(name, func(t *testing.T) {
			call := hooktest.NewCall(t)
			c.prepare(call)
			err := builtin.OutbandReset{}.CustomReset(t.Context(), call.Call, errInBand)
			if got := disruptions(call); !errors.Is(err, c.want) || got != c.calls {
				t.Errorf("got %v after %q", err, got)
			}
			if left, _ := os.ReadDir(call.StateDir); (len(left) > 0) != c.detached {
				t.Errorf("it left %v", left)
			}
			if waited := call.Clock.Now().Sub(call.Reset.Started); c.want == nil && waited != 3*time.Second {
				t.Errorf("it waited %s before the rescan", waited)
			}
		})
	}
	call := hooktest.NewCall(t)
	if err := (builtin.OutbandReset{}).CustomReset(t.Context(), call.Call, nil); err != nil || len(call.Driver.Calls()) > 0 {
		t.Errorf("after a success it gave %v and called %q", err, call.Driver.Calls())
	}
}

func TestOutbandResetRescansWhenStopped(t *testing.T) {
	call := hooktest.NewCall(t)
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	call.Driver.OnCall = func(c string) error {
		if c == "Detach 1" {
			stop()
		}
		return nil
	}
	err := builtin.OutbandReset{}.CustomReset(ctx, call.Call, errInBand)
	if got := disruptions(call); !errors.Is(err, context.Canceled) || got != "Lock, Detach 1, Rescan 1, Rescan 8, Unlock" {
		t.Errorf("got %v after %q", err, got)
	}
}

func TestRecoveryRescansOnlyCardsThatAreGone(t *testing.T) {
	gone := hooktest.Chip{Dropped: true}
	for want, chips := range map[string]map[hook.ChipID]hooktest.Chip{
		"Lock, Rescan 1, Rescan 8, Unlock": {1: gone, 8: gone},
		"Lock, Rescan 8, Unlock":           {8: gone},
		"Lock, Unlock":                     nil,
	} {
		crashed := hooktest.NewCall(t)
		crashed.Driver.OnCall = func(c string) error {
			if c == "Detach 1" {
				runtime.Goexit()
			}
			return nil
		}
		dead := make(chan struct{})
		go func() {
			defer close(dead)
			_ = builtin.OutbandReset{}.CustomReset(t.Context(), crashed.Call, errInBand) // never returns
		}()
		<-dead
		next := hooktest.NewCall(t)
		next.StateDir, next.Driver.Chips = crashed.StateDir, chips
		for range 2 {
			bustest.Must(t, builtin.OutbandReset{}.Recover(t.Context(), next.Env))
		}
		if got := disruptions(next); got != want {
			t.Errorf("it called %q, want %q", got, want)
		}
	}
}

func TestCardsLeftDetachedAreRememberedPastAnotherGroupsReset(t *testing.T) {
	first := hooktest.NewCall(t)
	first.Driver.OnCall = func(c string) error {
		if strings.HasPrefix(c, "Rescan") {
			return errDriver
		}
		return nil
	}
	if err := (builtin.OutbandReset{}).CustomReset(t.Context(), first.Call, errInBand); !errors.Is(err, errDriver) {
		t.Fatalf("got %v", err)
	}
	other := hooktest.NewCall(t)
	other.StateDir, other.Reset.Faulty = first.StateDir, hook.Chip{ID: 2, CardID: 1}
	other.Reset.Group = []hook.Chip{other.Reset.Faulty}
	bustest.Must(t, builtin.OutbandReset{}.CustomReset(t.Context(), other.Call, errInBand))

	next := hooktest.NewCall(t)
	next.StateDir, next.Driver.Chips = first.StateDir, map[hook.ChipID]hooktest.Chip{1: {Dropped: true}, 8: {Dropped: true}}
	bustest.Must(t, builtin.OutbandReset{}.Recover(t.Context(), next.Env))
	if got := disruptions(next); got != "Lock, Rescan 1, Rescan 8, Unlock" {
		t.Errorf("it called %q", got)
	}
}

func TestResetRecord(t *testing.T) {
	call, record := hooktest.NewCall(t), builtin.ResetRecord{}
	end, trace := call.Reset.Started.Add(time.Minute), ", traceID:"+call.Reset.TraceID
	bustest.Must(t, record.PreReset(t.Context(), call.Call))
	bustest.Must(t, record.AfterReset(t.Context(), call.Call, hook.Result{Outcome: hook.Succeeded, Finished: end}))
	for range 2 { // the second as a further attempt
		bustest.Must(t, record.AfterReset(t.Context(), call.Call, hook.Result{Outcome: hook.Aborted, Err: errors.New("in\nuse"), Finished: end}))
	}
	want := []hook.Event{
		{Reason: "HotResetStart", Warning: true, Message: "hot reset start, nodeName:node-1, ringDevs:0,1,8,9, faultDev:1, tokensLeft:2, time:2026-01-02 03:04:05" + trace},
		{Reason: "HotResetComplete", Message: "hot reset complete, nodeName:node-1, devices:0,1,8,9, time:2026-01-02 03:05:05" + trace},
		{Reason: "HotResetFailed", Warning: true, Message: "hot reset failed, nodeName:node-1, devices:0,1,8,9, time:2026-01-02 03:05:05, err:aborted: in\nuse" + trace},
	}
	if !slices.Equal(call.Events[:3], want) {
		t.Errorf("the Events are %v", call.Events)
	}
	data, err := os.ReadFile(filepath.Join(call.StateDir, "resets.jsonl"))
	bustest.Must(t, err)
	lines := slices.Collect(strings.Lines(string(data)))
	if len(lines) != 3 || !strings.Contains(lines[2], `"outcome":"aborted","error":"in\nuse","duration_ms":60000`) {
		t.Errorf("the file holds\n%s", data)
	}

	bustest.Must(t, record.AfterReset(t.Context(), call.Call, hook.Result{Outcome: hook.Failed, Err: errors.New(strings.Repeat("é", 600))}))
	if m := call.Events[4].Message; len(m) > 1024 || !strings.HasSuffix(m, trace) {
		t.Errorf("a long error gave an Event of %d bytes", len(m))
	}
}

func TestTheRecordFileIsBoundedAndSurvivesATornLine(t *testing.T) {
	for _, old := range []string{`{"torn`, strings.Repeat("x", 1<<20-1) + "\n"} {
		call := hooktest.NewCall(t)
		path := filepath.Join(call.StateDir, "resets.jsonl")
		bustest.Must(t, os.WriteFile(path, []byte(old), 0o640))
		bustest.Must(t, builtin.ResetRecord{}.PreReset(t.Context(), call.Call))
		now, _ := os.ReadFile(path)
		before, _ := os.ReadFile(path + ".1")
		line, kept := strings.CutPrefix(string(before)+string(now), strings.TrimSpace(old)+"\n")
		if !kept || !json.Valid([]byte(line)) || len(now) > 1<<20 {
			t.Errorf("after %.10q the file holds %d bytes, ending in %.40q", old, len(now), line)
		}
	}
}

func TestSnapshotKeepsWhatItCouldRead(t *testing.T) {
	call := hooktest.NewCall(t)
	call.Driver.Chips[0] = hooktest.Chip{Dropped: true}
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	call.Driver.OnCall = func(c string) error {
		if c == "Booted 0" {
			stop()
		}
		return nil
	}
	if err := (builtin.NPUSnapshot{}).PreReset(ctx, call.Call); !errors.Is(err, context.Canceled) {
		t.Errorf("it ended with %v", err)
	}
	data, err := os.ReadFile(filepath.Join(call.OutputDir, "snapshot.json"))
	bustest.Must(t, err)
	var got struct {
		Chips []struct {
			Name   string
			Health *int
			Codes  []string
			Errors map[string]string
		}
	}
	bustest.Must(t, json.Unmarshal(data, &got))
	if c := got.Chips; len(c) != 2 || c[0].Name != "Ascend910-1" || *c[0].Health != 2 || c[0].Codes[0] != "80E01801" ||
		c[1].Health != nil || c[1].Errors["health"] == "" {
		t.Errorf("the snapshot is %s", data)
	}
}
