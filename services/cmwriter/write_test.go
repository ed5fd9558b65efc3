package cmwriter

import (
	"context"
	"errors"
	"log/slog"
	"path/filepath"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/npuguard/npuguard/internal/bus"
	"github.com/npuguard/npuguard/internal/bus/shell"
	"github.com/npuguard/npuguard/internal/host/clock"
	"github.com/npuguard/npuguard/internal/model/deviceinfo"
	"github.com/npuguard/npuguard/internal/model/role"
	"github.com/npuguard/npuguard/internal/testkit/bustest"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
	"github.com/npuguard/npuguard/services/cmwriter/core"
)

// afar is a node's loop in the cluster's cmwriter, and its link.
type afar struct {
	shell.Link
	t      *testing.T
	clock  *clock.Test
	loop   *Remote
	saving time.Duration // how long a save takes
}

func (*afar) Snapshot(context.Context, role.Role) (*pb.Snapshot, error) { return &pb.Snapshot{}, nil }
func (a *afar) Save(context.Context, *pb.Snapshot) error                { return a.clock.Advance(a.saving) }

// newAfar returns a loop that has no ConfigMap yet, and its first question to the node.
func newAfar(t *testing.T) (*afar, core.Request) {
	clk, err := clock.NewTest(filepath.Join(t.TempDir(), "clock"))
	bustest.Must(t, err)
	a := &afar{t: t, clock: clk}
	a.loop, err = RestoreRemote(t.Context(), "a", a, shell.Options{Clock: clk.Clock, Log: slog.New(slog.NewTextHandler(t.Output(), nil))}, nil)
	bustest.Must(t, err)
	return a, a.asks(core.AskNode, a.round(News{Updates: verdict(false), ConfigMap: &Reading[*corev1.ConfigMap]{}}))
}

func verdict(unhealthy bool) []bus.Update {
	chip := &pb.Chip{Name: "Ascend910-0"}
	upgrader := &pb.UpgraderState{Adopted: true, Health: &pb.Health{
		Inventory: &pb.Inventory{Product: pb.Product_PRODUCT_A2, NamePrefix: "Ascend910", Resource: "huawei.com/Ascend910", Chips: []*pb.Chip{chip}},
		Chips:     []*pb.ChipHealth{{Chip: chip, Unhealthy: unhealthy}},
	}}
	return []bus.Update{bus.Peer{Snapshot: &pb.Snapshot{Source: string(role.Upgrader), Body: &pb.Snapshot_Upgrader{Upgrader: upgrader}}}}
}

func (a *afar) round(news News) Outcome {
	news.Detecting = true
	out, err := a.loop.Round(a.t.Context(), news)
	bustest.Must(a.t, err)
	return out
}

func (a *afar) reply(r core.Request, answer core.Answer) News {
	return News{Replies: []Reply{{r, answer, a.clock.Now()}}}
}

func (a *afar) asks(kind core.Kind, out Outcome) core.Request {
	a.t.Helper()
	if len(out.Requests) != 1 || out.Requests[0].Kind != kind {
		a.t.Fatalf("it asks for %v, want one of kind %v", out.Requests, kind)
	}
	return out.Requests[0]
}

// The save that comes before the write outlasts the node's answer, which is a moment at which no real hub can be made to fail.
func TestAnAnswerThatLapsesDuringASaveAllowsNoWrite(t *testing.T) {
	a, question := newAfar(t)
	a.saving = 5 * time.Second // the life of an answer
	write := a.asks(core.WriteConfigMap, a.round(a.reply(question, core.Answer{Presence: &pb.Presence{}})))
	answer := Ports{}.Call(t.Context(), a.clock.Clock, "a", write)
	if !errors.Is(answer.Err, core.ErrLapsed) {
		t.Fatalf("the write gave %v", answer.Err)
	}
	a.saving = 0
	a.round(a.reply(write, answer))
	bustest.Must(t, a.clock.Advance(time.Second))
	a.asks(core.AskNode, a.round(News{}))
}

func TestAnAnswerAgesWhileItWaitsForItsRound(t *testing.T) {
	a, question := newAfar(t)
	news := a.reply(question, core.Answer{Presence: &pb.Presence{}})
	bustest.Must(t, a.clock.Advance(5*time.Second))
	a.asks(core.AskNode, a.round(news))
}

func TestAHeartbeatIsRoutineUntilThereIsNews(t *testing.T) {
	a, question := newAfar(t)
	write := a.asks(core.WriteConfigMap, a.round(a.reply(question, core.Answer{Presence: &pb.Presence{}})))
	written := a.reply(write, core.Answer{})
	written.ConfigMap = &Reading[*corev1.ConfigMap]{Object: write.ConfigMap}
	a.round(written)
	bustest.Must(t, a.clock.Advance(deviceinfo.Heartbeat))
	due := a.round(News{})
	if a.asks(core.AskNode, due); !due.Routine {
		t.Error("a heartbeat is not routine")
	}
	if a.round(News{Updates: verdict(true)}).Routine {
		t.Error("a fault is routine")
	}
}
