package fleettest

import (
	"context"
	"errors"
	"slices"
	"sync"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"
	"google.golang.org/protobuf/proto"

	"github.com/npuguard/npuguard/internal/model/role"
	"github.com/npuguard/npuguard/internal/model/stamp"
	"github.com/npuguard/npuguard/internal/testkit/bustest"
	"github.com/npuguard/npuguard/internal/testkit/hubtest"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

const (
	// turn is how much of its journal a node sends before the next one does, so that the hub has them mixed as a real one would.
	turn = 2 * time.Hour
	// With so many nodes sending at once, each up to so many entries, the hub's queue never overflows.
	senders, mostAtOnce = 8, 500

	presenceEvery, presenceValid = time.Minute, 5 * time.Minute
	loadPatience                 = 10 * time.Minute
)

// Member is a node that has joined a hub.
type Member struct {
	*hubtest.SimNode
	// Past has no journal, as a large fleet's would not fit in memory.
	Past *Node

	turns [][]hubtest.Encoded
}

// Load gives the hub each node's journal, record and snapshots. The nodes stay connected until the test ends, and
// leave their ConfigMaps to the cluster's cmwriter. For a past that ends now, set Start so.
func (f Fleet) Load(t testing.TB, h *hubtest.Hub) (members []*Member) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), loadPatience)
	defer cancel()
	client := h.Client(role.Observer)
	defer client.Close()
	before, err := client.End(ctx)
	bustest.Must(t, err)

	var group errgroup.Group
	group.SetLimit(senders)
	entries, began := before.GetSequence(), time.Now()
	for n := range f.All() {
		m := &Member{SimNode: h.SimNode(n.Name), Past: n}
		members, entries, m.ClusterWriter = append(members, m), entries+uint64(len(n.Journal)), true
		group.Go(func() error {
			err := errors.Join(m.cut(f), m.SendRecord(ctx, f.From().UnixMilli(), n.Record().Entries()...))
			n.Journal = nil
			return err
		})
	}
	bustest.Must(t, group.Wait())
	t.Logf("%d nodes have joined and sent their records after %.1f s", len(members), time.Since(began).Seconds())
	for i := range turnOf(f, f.To()) + 1 {
		for _, m := range members {
			group.Go(func() error { return m.pour(ctx, i) })
		}
		bustest.Must(t, group.Wait())
	}
	if end, err := client.End(ctx); err != nil || end.GetSequence() != entries {
		t.Fatalf("the hub's journal ends at %d, not at %d: %v", end.GetSequence(), entries, err)
	}
	t.Logf("the hub has %d entries after %.1f s", entries, time.Since(began).Seconds())
	for _, m := range members {
		group.Go(func() error {
			return errors.Join(m.saveSnapshots(ctx), m.Listen(t.Context(), func(*pb.Fact) {}, func(*pb.FleetOrder) {}), m.Announce(ctx, presenceValid))
		})
	}
	bustest.Must(t, group.Wait())

	var present sync.WaitGroup
	t.Cleanup(present.Wait)
	present.Go(func() { stayPresent(t.Context(), members) })
	return members
}

func turnOf(f Fleet, at time.Time) int { return int(at.Sub(f.From()) / turn) }

// cut encodes the journal, by turn.
func (m *Member) cut(f Fleet) error {
	m.turns = make([][]hubtest.Encoded, turnOf(f, f.To())+1)
	for _, e := range m.Past.Journal {
		data, err := proto.Marshal(e.GetFact())
		if err != nil {
			return err
		}
		i := turnOf(f, stamp.From(e.GetFact().GetStamp()).Wall)
		m.turns[i] = append(m.turns[i], hubtest.Encoded{Subject: e.GetSubject(), Fact: data})
	}
	return nil
}

func (m *Member) pour(ctx context.Context, i int) error {
	for some := range slices.Chunk(m.turns[i], mostAtOnce) {
		if err := m.Pour(ctx, m.Past.StoreID, some); err != nil {
			return err
		}
	}
	m.turns[i] = nil
	return nil
}

func (m *Member) saveSnapshots(ctx context.Context) (err error) {
	n := m.Past
	for r, s := range map[role.Role]*pb.Snapshot{
		role.Detector:   {Body: &pb.Snapshot_Detector{Detector: &pb.DetectorState{Inventory: n.State.GetMemory().GetInventory()}}},
		role.Upgrader:   {Body: &pb.Snapshot_Upgrader{Upgrader: n.State}},
		role.Resetter:   {Body: &pb.Snapshot_Resetter{Resetter: n.Resetter}},
		role.Hookrunner: {Body: &pb.Snapshot_Hookrunner{Hookrunner: &pb.HookrunnerState{}}},
		role.Allocator:  {Body: &pb.Snapshot_Allocator{Allocator: &pb.AllocatorState{Usage: n.Usage}}},
	} {
		s.Stamp = n.End.Proto()
		err = errors.Join(err, m.Save(ctx, r, s))
	}
	return err
}

func stayPresent(ctx context.Context, members []*Member) {
	if len(members) == 0 {
		return
	}
	tick := time.NewTicker(presenceEvery / time.Duration(len(members)))
	defer tick.Stop()
	for i := 0; ; i++ {
		select {
		case <-ctx.Done():
			return
		case <-tick.C:
			_ = members[i%len(members)].Announce(ctx, presenceValid) // the next makes up for one that is lost
		}
	}
}
