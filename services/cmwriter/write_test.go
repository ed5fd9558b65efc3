package cmwriter

import (
	"context"
	"errors"
	"log/slog"
	"path/filepath"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/npuguard/npuguard/internal/bus"
	"github.com/npuguard/npuguard/internal/bus/shell"
	"github.com/npuguard/npuguard/internal/host/clock"
	"github.com/npuguard/npuguard/internal/model/role"
	"github.com/npuguard/npuguard/internal/testkit/bustest"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
	"github.com/npuguard/npuguard/services/cmwriter/core"
)

// stalling is a link and the ports. The save that comes before the first write outlasts the
// node's answer, which is a moment at which no real hub can be made to fail.
type stalling struct {
	shell.Link
	clock   *clock.Test
	stalled atomic.Bool
	asked   atomic.Int32
	wrote   atomic.Int32 // after how many questions the first write came
}

func (*stalling) Snapshot(context.Context, role.Role) (*pb.Snapshot, error) {
	return &pb.Snapshot{}, nil
}

func (*stalling) Follow(context.Context, *pb.Position, ...role.Role) (<-chan bus.Update, error) {
	updates := make(chan bus.Update, 2)
	upgrader := &pb.UpgraderState{Adopted: true, Health: &pb.Health{}}
	updates <- bus.Peer{Snapshot: &pb.Snapshot{Source: string(role.Upgrader), Body: &pb.Snapshot_Upgrader{Upgrader: upgrader}}}
	updates <- bus.CaughtUp(true)
	return updates, nil
}

func (s *stalling) Save(_ context.Context, snapshot *pb.Snapshot) error {
	if snapshot.GetCmwriter().GetAttempted() != nil && !s.stalled.Swap(true) {
		return s.clock.Advance(5 * time.Second) // the life of an answer
	}
	return nil
}

func (s *stalling) confirm(context.Context) (*pb.Presence, error) {
	s.asked.Add(1)
	return &pb.Presence{}, nil
}

func (*stalling) Watch(ctx context.Context, report func(*corev1.ConfigMap, error)) {
	report(nil, nil)
	<-ctx.Done()
}

func (s *stalling) admit(_ context.Context, kind core.Kind) error {
	if kind != core.WriteConfigMap {
		return nil
	}
	s.wrote.CompareAndSwap(0, s.asked.Load())
	return errors.New("there is no API server")
}

func TestAnAnswerThatLapsesDuringASaveAllowsNoWrite(t *testing.T) {
	clk, err := clock.NewTest(filepath.Join(t.TempDir(), "clock"))
	bustest.Must(t, err)
	s := &stalling{clock: clk}
	var running sync.WaitGroup
	t.Cleanup(running.Wait)
	running.Go(func() {
		opts := shell.Options{Clock: clk.Clock, Log: slog.New(slog.NewTextHandler(t.Output(), nil))}
		if err := shell.RunLinked(t.Context(), s, opts, nil, Remote("a", Ports{ConfigMap: s.Watch, Confirm: s.confirm, Detecting: func() bool { return true }, Admit: s.admit})); err != nil {
			t.Error(err)
		}
	})
	bustest.Eventually(t, "a write", func() bool { return s.wrote.Load() > 0 })
	if s.wrote.Load() == 1 {
		t.Error("it wrote without asking the node again")
	}
}
