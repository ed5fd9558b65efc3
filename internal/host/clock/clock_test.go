package clock_test

import (
	"context"
	"errors"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/npuguard/npuguard/internal/host/clock"
	"github.com/npuguard/npuguard/internal/testkit/bustest"
)

func TestFollowerSeesEveryChange(t *testing.T) {
	control, err := clock.NewTest(filepath.Join(t.TempDir(), "clock"))
	bustest.Must(t, err)
	bustest.Must(t, control.SetRate(0))
	name, path, _ := strings.Cut(control.Env(), "=")
	t.Setenv(name, path)
	clk, err := clock.Open()
	bustest.Must(t, err)

	start := clk.Now()
	ctx, cancel := clk.WithTimeout(t.Context(), 6*time.Hour)
	defer cancel()
	bustest.Must(t, control.StepWall(24*time.Hour))
	if now := clk.Now(); now.Sub(start) != 0 || now.Wall.Sub(start.Wall) != 24*time.Hour {
		t.Errorf("after a wall step: %+v, from %+v", now, start)
	}
	bustest.Must(t, control.Advance(6*time.Hour))
	<-ctx.Done()
	if cause := context.Cause(ctx); !errors.Is(cause, context.DeadlineExceeded) {
		t.Errorf("cause %v", cause)
	}
	bustest.Must(t, control.Reboot(time.Minute))
	if now := clk.Now(); now.Boot == start.Boot || now.Sub(start) != 30*time.Hour+time.Minute {
		t.Errorf("after a reboot: %+v, from %+v", now, start)
	}
}

func TestMachineClockSleepsUntilTheDeadline(t *testing.T) {
	clk, err := clock.Open()
	bustest.Must(t, err)
	start := clk.Now()
	bustest.Must(t, clk.Sleep(t.Context(), 5*time.Millisecond))
	if got := clk.Now().Sub(start); got < 5*time.Millisecond || start.Boot == "" {
		t.Errorf("slept %v in boot %q", got, start.Boot)
	}
}
