package upgrader_test

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/npuguard/npuguard/examples/config"
	"github.com/npuguard/npuguard/internal/bus"
	"github.com/npuguard/npuguard/internal/bus/shell"
	"github.com/npuguard/npuguard/internal/config/policy"
	"github.com/npuguard/npuguard/internal/model/role"
	"github.com/npuguard/npuguard/internal/testkit/bustest"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
	"github.com/npuguard/npuguard/services/upgrader"
	"github.com/npuguard/npuguard/services/upgrader/core"
)

// node is an upgrader on a real bus, with the test as a detector of one chip that has no active fault.
type node struct {
	*bustest.Node
	configDir string
	deaf      atomic.Bool
	refused   atomic.Int32
}

func newNode(t *testing.T) *node {
	n := &node{Node: bustest.New(t, "node"), configDir: filepath.Join(t.TempDir(), "config")}
	bustest.Must(t, os.CopyFS(n.configDir, config.Files))
	bustest.Must(t, os.WriteFile(filepath.Join(n.configDir, "faultCustomization.json"), []byte(`{"FaultFrequency": [
		{"EventId": ["80E18005"], "TimeWindow": 600, "Times": 1, "FaultHandling": "ManuallySeparateNPU", "ReleaseTimeWindow": 600}]}`), 0o644))
	detector := n.Conn(role.Detector)
	bustest.Must(t, bus.Reread.Serve(t.Context(), detector, func(ctx context.Context, _ *pb.RereadRequest) (*pb.RereadResponse, error) {
		if n.deaf.Load() {
			n.refused.Add(1)
			return nil, errors.New("not now")
		}
		now := n.Clock.Now()
		seen := &pb.FaultsObserved{Readings: []*pb.ChipReading{{Stamp: now.Proto()}}}
		return &pb.RereadResponse{}, detector.Publish(ctx, &pb.Fact{Id: now.Uptime.String(), Stamp: now.Proto(), Body: &pb.Fact_Faults{Faults: seen}})
	}))
	n.Publish(role.Detector, &pb.Fact{Body: &pb.Fact_Inventory{Inventory: &pb.Inventory{Chips: []*pb.Chip{{Name: "Ascend910-0"}}}}})
	n.Publish(role.Cmwriter, &pb.Fact{Body: &pb.Fact_Adoption{Adoption: &pb.Adoption{}}})
	return n
}

func (n *node) run(ctx context.Context, opts shell.Options) error {
	return upgrader.Run(ctx, opts, upgrader.Config{ConfigDir: n.configDir})
}

func (n *node) notice() {
	event := &pb.FaultEvent{Code: 0x80E18005, Assertion: pb.Assertion_ASSERTION_NOTICE, Stamp: n.Clock.Now().Proto()}
	n.Publish(role.Detector, &pb.Fact{Body: &pb.Fact_Faults{Faults: &pb.FaultsObserved{Events: []*pb.FaultEvent{event}}}})
}

func TestOverdueReleaseWaitsForTheDriver(t *testing.T) {
	t.Parallel()
	n := newNode(t)
	stop := n.Run(n.run)
	n.AwaitReady(role.Upgrader)
	n.notice()
	n.AwaitFacts("upgrade.escalated", 1)
	stop()

	n.deaf.Store(true)
	bustest.Must(t, n.Clock.Advance(time.Hour))
	n.Run(n.run)
	bustest.Eventually(t, "the upgrader to ask again and again", func() bool { return n.refused.Load() >= 5 })
	if released := n.Facts("upgrade.released"); len(released) > 0 {
		t.Fatalf("released with no word from the driver: %v", released)
	}
	n.deaf.Store(false)
	n.AwaitFacts("upgrade.released", 1)
	if policies := n.Facts("input.policy"); len(policies) != 1 {
		t.Errorf("an unchanged policy was journalled %d times", len(policies))
	}
}

func TestJournalFromACheckpointReproducesTheState(t *testing.T) {
	t.Parallel()
	n := newNode(t)
	n.Run(n.run)
	n.AwaitReady(role.Upgrader)
	for day := 1; day <= 2; day++ {
		n.notice()
		n.AwaitFacts("upgrade.escalated", day)
		bustest.Must(t, n.Clock.Advance(25*time.Hour))
		n.AwaitFacts("upgrade.released", day)
		n.AwaitFacts("input.checkpoint", day+1)
	}
	n.notice()
	n.AwaitFacts("upgrade.escalated", 3)

	live := n.Snapshot(role.Upgrader)
	live.GetUpgrader().Checkpoint, live.GetUpgrader().CheckpointSequence = nil, 0
	for i, f := range n.Facts("input.checkpoint") {
		replay := core.Restore(f.GetCheckpoint().GetState())
		for _, input := range n.Facts("")[f.GetCheckpoint().GetSequence():live.GetPosition().GetSequence()] {
			replay.Apply(input)
		}
		if got := replay.State(); !proto.Equal(got, live.GetUpgrader()) {
			t.Errorf("from checkpoint %d:\n%v\nlive:\n%v", i, got, live.GetUpgrader())
		}
	}
}

func TestANewJournalGetsACheckpointAtOnce(t *testing.T) {
	t.Parallel()
	n := newNode(t)
	stop := n.Run(n.run)
	old := n.AwaitFacts("input.checkpoint", 1)[0].GetCheckpoint()
	bustest.Eventually(t, "an empty outbox, from which no old checkpoint is sent again", func() bool { return len(n.Snapshot(role.Upgrader).GetOutbox()) == 0 })
	stop()
	n.StopBus()
	bustest.Must(t, os.RemoveAll(filepath.Join(n.Dir.Service(role.Bus), "jetstream/$G/streams/JOURNAL")))
	n.StartBus()
	for range old.GetSequence() { // so that the sequences alone do not tell the journals apart
		n.Publish(role.Allocator, &pb.Fact{Body: &pb.Fact_Usage{Usage: &pb.Usage{}}})
	}
	n.Run(n.run)
	store := n.AwaitFacts("input.checkpoint", 1)[0].GetCheckpoint().GetStoreId()
	if now := n.Snapshot(role.Upgrader).GetPosition().GetStoreId(); store != now || store == old.GetStoreId() {
		t.Errorf("journal %q became %q, whose checkpoint is of %q", old.GetStoreId(), now, store)
	}
}

func TestNoTableIsABadStart(t *testing.T) {
	t.Parallel()
	n := newNode(t)
	n.configDir = t.TempDir()
	if err := n.run(t.Context(), n.Options()); !errors.Is(err, policy.ErrNoTable) || !errors.As(err, &shell.StartError{}) {
		t.Errorf("got %v", err)
	}
}

// The state is as an earlier version left it: too large to be saved again with a checkpoint, or with the next fault.
func TestAStateAtTheBussLimitRecovers(t *testing.T) {
	t.Parallel()
	n := newNode(t)
	stop := n.Run(n.run)
	n.AwaitReady(role.Upgrader)
	stop()
	saved := n.Snapshot(role.Upgrader)
	state, at := saved.GetUpgrader(), saved.GetUpgrader().GetMemory().GetTimeline().GetLatest()
	record := state.GetMemory().GetChips()[0]
	times := slices.Repeat([]int64{at.GetWallNanos() / 1e6}, 100)
	for code := range uint64(12_000) {
		record.Reasons = append(record.Reasons, &pb.UpgraderMemory_Standing{Reason: &pb.Reason{
			Code: 0x90000000 + code, Kind: pb.ReasonKind_REASON_KIND_FREQUENCY, Level: pb.Level_LEVEL_MANUALLY_SEPARATE_NPU, OccurrencesMs: times,
		}})
	}
	record.IsolationId, state.Checkpoint, saved.Outbox = "old", nil, nil
	if size := proto.Size(saved); size < bus.MaxPayload*7/8 {
		t.Fatalf("the state has only %d bytes", size)
	}
	saved.Revision++
	bustest.Must(t, n.Conn(role.Upgrader).Save(t.Context(), saved))

	n.Run(n.run)
	n.AwaitReady(role.Upgrader)
	n.AwaitFacts("upgrade.escalated", 1)
	saved = n.Snapshot(role.Upgrader)
	if size, id := proto.Size(saved), saved.GetUpgrader().GetHealth().GetChips()[0].GetIsolationId(); size > 1<<20 || id != "old" {
		t.Errorf("the state has %d bytes, and the isolation is %q", size, id)
	}
}
