package hub_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"runtime"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/npuguard/npuguard/internal/bus"
	"github.com/npuguard/npuguard/internal/hub"
	"github.com/npuguard/npuguard/internal/model/role"
	"github.com/npuguard/npuguard/internal/testkit/bustest"
	"github.com/npuguard/npuguard/internal/testkit/hubtest"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

func isolate(id string) *pb.Fact {
	return &pb.Fact{Id: id, Body: &pb.Fact_Command{Command: &pb.Command{Action: &pb.Command_Isolate_{Isolate: &pb.Command_Isolate{Chip: 1}}}}}
}

func started(id string) *pb.Fact {
	return &pb.Fact{Id: id, Body: &pb.Fact_ResetStarted{ResetStarted: &pb.ResetStarted{}}}
}

func publish(t testing.TB, n *hubtest.SimNode, facts ...*pb.Fact) {
	t.Helper()
	for _, f := range facts {
		_, err := n.Publish(t.Context(), f)
		bustest.Must(t, err)
	}
}

func await[T any](t *testing.T, updates <-chan T, want func(T) bool) T {
	t.Helper()
	for limit := time.After(time.Minute); ; {
		select {
		case u := <-updates:
			if want(u) {
				return u
			}
		case <-limit:
			t.Fatal("the update did not come")
		}
	}
}

// next is await for one kind of a journal's updates.
func next[U bus.Update](t *testing.T, updates <-chan bus.Update, want func(U) bool) U {
	t.Helper()
	return await(t, updates, func(u bus.Update) bool {
		got, ok := u.(U)
		return ok && want(got)
	}).(U)
}

func TestStandingFollowsPresenceAndSnapshots(t *testing.T) {
	t.Parallel()
	h, ctx := hubtest.Start(t, hubtest.Options{}), t.Context()
	n, c := h.SimNode("a.rack"), h.Client(role.Observer)
	updates, err := c.Watch(ctx)
	bustest.Must(t, err)
	becomes := func(want hub.Standing) {
		t.Helper()
		await(t, updates, func(u hub.NodeUpdate) bool { return u.Node != nil && u.Node.Standing == want })
		one, _, err := c.Node(ctx, n.Name)
		bustest.Must(t, err)
		all, _, err := c.Nodes(ctx)
		bustest.Must(t, err)
		if one.Standing != want || len(all) != 1 || all[0].Standing != want || all[0].Name != n.Name {
			t.Fatalf("want %v, got %v and %v", want, one, all)
		}
	}
	bustest.Must(t, n.Save(ctx, role.Upgrader, &pb.Snapshot{}))
	becomes(hub.Silent)
	_, err = n.Uplink.Announce(ctx, &pb.Presence{Node: n.Name, ValidMs: 300_000, Services: []*pb.Presence_Service{{Source: "upgrader", Epoch: "newer", Revision: 1}}})
	bustest.Must(t, err)
	becomes(hub.Behind)
	bustest.Must(t, n.Announce(ctx, 5*time.Minute))
	becomes(hub.Current)
	bustest.Must(t, n.Announce(ctx, 100*time.Millisecond))
	becomes(hub.Silent)

	bustest.Must(t, h.Client(hub.AdminRole).Forget(ctx, n.Name))
	if all, _, err := c.Nodes(ctx); err != nil || len(all) > 0 {
		t.Errorf("after it is forgotten the nodes are %v, %v", all, err)
	}
}

func TestJournalIsFollowedAndPaged(t *testing.T) {
	t.Parallel()
	h, ctx := hubtest.Start(t, hubtest.Options{Servers: 3}), t.Context()
	a, b, c := h.SimNode("a"), h.SimNode("b"), h.Client(role.Observer)
	publish(t, a, started("a1"))
	from, err := c.End(ctx)
	bustest.Must(t, err)
	publish(t, b, started("b1"))
	updates, err := c.Follow(ctx, "", from)
	bustest.Must(t, err)
	publish(t, a, isolate("a2"), started("a3"))
	for _, want := range []string{"b b1 1", "a a2 2", "a a3 3"} {
		e := next(t, updates, func(bus.Entry) bool { return true })
		if got := fmt.Sprint(e.Fact.Node, " ", e.Fact.Id, " ", e.NodeSequence); got != want {
			t.Fatalf("got %s, want %s", got, want)
		}
	}
	own, err := c.Follow(ctx, "a", from)
	bustest.Must(t, err)
	if e := next(t, own, func(bus.Entry) bool { return true }); e.Fact.Id != "a2" {
		t.Errorf("a's own feed begins with %v", e.Fact)
	}
	bustest.Eventually(t, "a's two resets in a page", func() bool {
		page, err := c.Page(ctx, "a", &pb.JournalRequest{SinceMs: 1, Filter: "reset.>"})
		bustest.Must(t, err)
		return len(page.Entries) == 2 && page.Entries[0].Fact.Id == "a1" && page.Entries[1].Fact.Id == "a3"
	})
	if last, err := b.Uplink.Last(ctx); err != nil || last != 2 {
		t.Errorf("b's last entry is %d, %v", last, err)
	}
}

func saveAndPublish(t *testing.T, h *hubtest.Hub, n *hubtest.SimNode, times int) {
	t.Helper()
	for range times {
		h.Retry("a snapshot", func(ctx context.Context) error { return n.Save(ctx, role.Upgrader, &pb.Snapshot{}) })
		publish(t, n, started(""))
	}
}

// A power cut takes the writes that a server has not synced, and the stream then gives out their sequences again.
func TestFeedsGoOnAfterTheHubLosesItsLastWrites(t *testing.T) {
	t.Parallel()
	h, ctx := hubtest.Start(t, hubtest.Options{}), t.Context()
	h.Kill(0)
	powerCut := h.Backup(0)
	h.Restart(0)
	c := h.Client(role.Observer)
	nodes, err := c.Watch(ctx)
	bustest.Must(t, err)
	facts, err := c.Follow(ctx, "", nil)
	bustest.Must(t, err)
	speak := func(name string, times int) {
		saveAndPublish(t, h, h.SimNode(name), times)
		await(t, nodes, func(u hub.NodeUpdate) bool {
			return u.Node != nil && u.Node.Name == name && u.Node.Snapshots[role.Upgrader].GetRevision() >= uint64(times)
		})
		next(t, facts, func(e bus.Entry) bool { return e.Fact.Node == name && e.NodeSequence == uint64(times) })
	}
	await(t, nodes, func(u hub.NodeUpdate) bool { return u.CaughtUp })
	next(t, facts, func(bus.CaughtUp) bool { return true })
	speak("before", 5)

	h.Kill(0)
	await(t, nodes, func(u hub.NodeUpdate) bool { return !u.CaughtUp })
	next(t, facts, func(up bus.CaughtUp) bool { return !bool(up) })
	powerCut()
	h.Restart(0)
	if jump := next(t, facts, func(bus.Jump) bool { return true }); !jump.Lost || jump.Sequence != 0 {
		t.Errorf("the journal's feed goes on with %+v", jump)
	}
	speak("after", 1)
}

func TestFeedsNeitherSkipNorGoBackWhenTheHubHasRegrown(t *testing.T) {
	t.Parallel()
	h, ctx := hubtest.Start(t, hubtest.Options{}), t.Context()
	before := h.SimNode("before")
	saveAndPublish(t, h, before, 1)
	h.Kill(0)
	powerCut := h.Backup(0)
	h.Restart(0)
	saveAndPublish(t, h, before, 2)

	access, link := h.Proxy(h.Access(role.Observer, "behind-a-proxy"))
	c, err := hub.Dial(access, slog.New(slog.DiscardHandler))
	bustest.Must(t, err)
	defer c.Close()
	nodes, err := c.Watch(ctx)
	bustest.Must(t, err)
	facts, err := c.Follow(ctx, "", nil)
	bustest.Must(t, err)
	await(t, nodes, func(u hub.NodeUpdate) bool { return u.CaughtUp })
	next(t, facts, func(up bus.CaughtUp) bool { return bool(up) })

	link.Cut()
	await(t, nodes, func(u hub.NodeUpdate) bool { return !u.CaughtUp })
	next(t, facts, func(up bus.CaughtUp) bool { return !bool(up) })
	h.Kill(0)
	powerCut()
	h.Restart(0)
	h.Client(role.Observer) // waits for the hub to listen
	saveAndPublish(t, h, h.SimNode("after"), 4)
	link.Heal()

	for want := uint64(1); want <= 4; want++ {
		if e := next(t, facts, func(bus.Entry) bool { return true }); e.Fact.Node != "after" || e.NodeSequence != want {
			t.Fatalf("got entry %d of %s, want %d of the new node", e.NodeSequence, e.Fact.Node, want)
		}
	}
	await(t, nodes, func(u hub.NodeUpdate) bool {
		if u.Node != nil && u.Node.Name == "before" && u.Node.Snapshots[role.Upgrader].GetRevision() < 3 {
			t.Errorf("the watch went back to %v", u.Node.Snapshots[role.Upgrader])
		}
		return u.CaughtUp
	})
}

func TestOrdersReachOneNodeWithinTheSendersRole(t *testing.T) {
	t.Parallel()
	h, ctx := hubtest.Start(t, hubtest.Options{}), t.Context()
	got := make(chan *pb.Fact, 1)
	bustest.Must(t, h.SimNode("a").Listen(ctx, func(f *pb.Fact) { got <- f }, nil))
	c := h.Client(role.Cmwriter)
	receipt, err := c.Send(ctx, "a", isolate("one"))
	bustest.Must(t, err)
	if f := <-got; receipt.Sequence != 1 || f.Id != "one" || f.Source != "cmwriter" {
		t.Errorf("got %v and %v", receipt, f)
	}
	if _, err := c.Send(ctx, "b", isolate("two")); !errors.Is(err, bus.ErrUnreachable) {
		t.Errorf("to a node that is away: %v", err)
	}
	if _, err := c.Send(ctx, "a", started("three")); !errors.Is(err, hub.ErrForbidden) {
		t.Errorf("a fact that is no order: %v", err)
	}
	if _, err := h.Client(role.Observer).Send(ctx, "a", isolate("four")); !errors.Is(err, hub.ErrForbidden) {
		t.Errorf("from an observer: %v", err)
	}
}

func TestPauseIsKeptAndConfirmed(t *testing.T) {
	t.Parallel()
	h, ctx := hubtest.Start(t, hubtest.Options{}), t.Context()
	n, c := h.SimNode("a"), h.Client(role.Operator)
	pause, err := c.Pause(ctx, "on-call", "firmware", time.Hour)
	bustest.Must(t, err)
	if o, err := n.Uplink.FleetOrder(ctx); err != nil || o.GetUntilMs()-o.GetSinceMs() != time.Hour.Milliseconds() {
		t.Fatalf("a node that joins later reads %v, %v", o, err)
	}
	bustest.Must(t, n.Save(ctx, role.Resetter, &pb.Snapshot{Body: &pb.Snapshot_Resetter{Resetter: &pb.ResetterState{FleetOrder: pause.Serial}}}))
	if got, _, err := c.Confirm(ctx, pause, bustest.Patience); err != nil || !slices.Equal(got.Applied, []string{"a"}) || len(got.Missing) > 0 {
		t.Errorf("confirmed by %v, not by %v: %v", got.Applied, got.Missing, err)
	}
	resume, err := c.Resume(ctx, "on-call", "")
	bustest.Must(t, err)
	if o, err := c.Paused(ctx); o != nil || err != nil || resume.Serial <= pause.Serial {
		t.Errorf("after %v the pause is %v, %v", resume, o, err)
	}
}

// It runs alone, as it counts all that the process allocates.
func TestAProbeAllocatesLittle(t *testing.T) {
	const probes, limit = 200, 128 << 10
	h := hubtest.Start(t, hubtest.Options{})
	c := h.Client(role.Cmwriter)
	bustest.Must(t, h.SimNode("a").Listen(t.Context(), func(*pb.Fact) {}, func(*pb.FleetOrder) {}))
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	for range probes {
		_, err := c.Probe(t.Context(), "a")
		bustest.Must(t, err)
	}
	runtime.ReadMemStats(&after)
	if each := (after.TotalAlloc - before.TotalAlloc) / probes; each > limit {
		t.Errorf("a probe allocates %d bytes", each)
	}
}

func TestADeposedWriterCannotSave(t *testing.T) {
	t.Parallel()
	ctx, c := t.Context(), hubtest.Start(t, hubtest.Options{}).Client(role.Cmwriter)
	for _, node := range []string{hub.MarkName(0), hub.MarkName(1), "1", "a.rack"} {
		version, err := c.SaveWriter(ctx, node, &pb.Snapshot{Revision: 7}, 0)
		bustest.Must(t, err)
		if _, err := c.SaveWriter(ctx, node, &pb.Snapshot{Revision: 8}, 0); !errors.Is(err, hub.ConflictError{Last: version}) {
			t.Errorf("a stale write gave %v", err)
		}
		all, err := c.LoadWriter(ctx)
		if saved := all[node]; err != nil || saved.Version != version || saved.Snapshot.GetRevision() != 7 {
			t.Errorf("loaded %v, %v", all, err)
		}
		if found, err := c.WriterAt(ctx, version); err != nil || found.GetRevision() != 7 {
			t.Errorf("version %d is %v, %v", version, found, err)
		}
	}
}

func TestSlotsAreLimitedKeptAndFreed(t *testing.T) {
	t.Parallel()
	h := hubtest.Start(t, hubtest.Options{Servers: 3, ResetLimit: 2})
	ask := func(n *hubtest.SimNode, seconds uint32) (granted bool) {
		h.Retry("a slot", func(ctx context.Context) error {
			resp, err := n.Uplink.Slot(ctx, &pb.SlotRequest{Seconds: seconds})
			granted = resp.GetGranted()
			return err
		})
		return granted
	}
	var nodes []*hubtest.SimNode
	for i := range 8 {
		nodes = append(nodes, h.SimNode(fmt.Sprint("n", i)))
	}
	var racing sync.WaitGroup
	for _, n := range nodes {
		racing.Go(func() { ask(n, 3600) })
	}
	racing.Wait()
	var holders, others []*hubtest.SimNode
	for _, n := range nodes {
		if ask(n, 3600) {
			holders = append(holders, n)
		} else {
			others = append(others, n)
		}
	}
	if len(holders) != 2 {
		t.Fatalf("%d nodes hold one of 2 slots", len(holders))
	}
	ask(others[0], 0)
	ask(holders[0], 0)
	bustest.Eventually(t, "a slot that was given back", func() bool { return ask(others[0], 3600) })
	ask(holders[1], 1)
	holders[1].Conn.Close()
	bustest.Eventually(t, "the slot of a dead node", func() bool { return ask(others[1], 3600) })
	if ask(others[2], 3600) {
		t.Error("a third slot was granted")
	}
	h.Init(0)
	bustest.Eventually(t, "the limit to be lifted", func() bool { return ask(others[2], 3600) && ask(others[3], 3600) })
}

func BenchmarkNodes(b *testing.B) {
	h := hubtest.Start(b, hubtest.Options{})
	health := &pb.Health{}
	for id := range uint32(16) {
		health.Chips = append(health.Chips, &pb.ChipHealth{Chip: &pb.Chip{Id: id, Name: fmt.Sprint("Ascend910-", id), ResetGroup: []uint32{id}}})
	}
	for i := range 1000 {
		n := h.SimNode(fmt.Sprint("node-", i))
		for _, r := range role.Services()[1:] {
			bustest.Must(b, n.Save(b.Context(), r, &pb.Snapshot{Body: &pb.Snapshot_Upgrader{Upgrader: &pb.UpgraderState{Health: health}}}))
		}
		bustest.Must(b, n.Announce(b.Context(), 5*time.Minute))
	}
	c := h.Client(role.Observer)
	for b.Loop() {
		if nodes, _, err := c.Nodes(b.Context()); err != nil || len(nodes) != 1000 {
			b.Fatalf("%d nodes, %v", len(nodes), err)
		}
	}
}
