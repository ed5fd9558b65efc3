package hub_test

import (
	"fmt"
	"log/slog"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/npuguard/npuguard/internal/bus"
	"github.com/npuguard/npuguard/internal/hub"
	"github.com/npuguard/npuguard/internal/model/role"
	"github.com/npuguard/npuguard/internal/testkit/bustest"
	"github.com/npuguard/npuguard/internal/testkit/hubtest"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

func TestANodeInAStormTurnsOverOnlyItsOwnFacts(t *testing.T) {
	t.Parallel()
	h, ctx := hubtest.Start(t, hubtest.Options{}), t.Context()
	c, layout := h.Client(hub.AdminRole), hub.DefaultLayout()
	layout.JournalBytes = 2 * bus.MaxPayload
	bustest.Must(t, c.Init(ctx, layout))
	quiet, noisy := h.SimNode("quiet"), h.SimNode("noisy")
	publish(t, quiet, isolate("first"))
	publish(t, noisy, isolate("before the storm"))
	const size = 3500
	padding := strings.Repeat("x", size)
	for i := range layout.JournalBytes/size + 1 {
		publish(t, noisy, started(fmt.Sprint(i, padding)))
	}
	if page, err := c.Page(ctx, "", &pb.JournalRequest{Filter: "command.>"}); err != nil || len(page.GetEntries()) != 2 {
		t.Errorf("%d of 2 isolations are left, %v", len(page.GetEntries()), err)
	}

	// The journal now has a hole.
	publish(t, quiet, isolate("last"))
	updates, err := c.Follow(ctx, "", nil)
	bustest.Must(t, err)
	next(t, updates, func(e bus.Entry) bool { return e.Fact.Id == "last" })
}

func TestANodeCannotFillTheStreamsThatNeverExpire(t *testing.T) {
	t.Parallel()
	h := hubtest.Start(t, hubtest.Options{})
	n := h.SimNode("a")
	for subject, size := range map[string]int{
		bus.Subject(bus.StateIngest, "a", "state.made-up"): 1, bus.Subject(bus.StateIngest, "a", "presence.2"): 1,
		"npuguard.slot.a.100": 1, "npuguard.slot.a.0": 1 << 20,
	} {
		bustest.Must(t, n.Conn.Publish(subject, make([]byte, size)))
	}
	// A stream takes a connection's messages in order.
	bustest.Must(t, n.Announce(t.Context(), time.Minute))
	_, err := n.Uplink.Slot(t.Context(), &pb.SlotRequest{})
	bustest.Must(t, err)

	js, err := jetstream.NewWithAPIPrefix(connect(t, h.Access(role.Observer, "test")), "npuguard.api")
	bustest.Must(t, err)
	for name, only := range map[string]string{"NPUGUARD_STATE": "the presence", "NPUGUARD_SLOTS": "the limit"} {
		stream, err := js.Stream(t.Context(), name)
		bustest.Must(t, err)
		if stored := stream.CachedInfo().State.LastSeq; stored != 1 {
			t.Errorf("%s has stored %d messages, and not only %s", name, stored, only)
		}
	}
}

func TestSlotsThatAreNeverGivenBackAreNamedAndFreed(t *testing.T) {
	t.Parallel()
	h, ctx := hubtest.Start(t, hubtest.Options{ResetLimit: 2}), t.Context()
	broken, sound, admin := h.SimNode("broken.rack"), h.SimNode("sound"), h.Client(hub.AdminRole)
	for _, slot := range []string{"0", "1"} {
		msg := nats.NewMsg(bus.Subject("npuguard.slot", broken.Name, slot))
		msg.Header.Set(jetstream.MsgTTLHeader, "never")
		_, err := broken.Conn.RequestMsg(msg, bustest.Patience)
		bustest.Must(t, err)
	}
	granted := func() bool {
		slot, err := sound.Uplink.Slot(ctx, &pb.SlotRequest{Seconds: 60})
		bustest.Must(t, err)
		return slot.GetGranted()
	}
	if held, err := h.Client(role.Observer).Slots(ctx); granted() || err != nil || len(held) != 1 || len(held[broken.Name]) != 2 {
		t.Fatalf("the slots are held by %v, %v", held, err)
	}
	bustest.Must(t, admin.Forget(ctx, broken.Name))
	bustest.Eventually(t, "a slot for another node", granted)
}

func TestAWatchIsToldOfANodeForgottenDuringABreak(t *testing.T) {
	t.Parallel()
	h, ctx := hubtest.Start(t, hubtest.Options{}), t.Context()
	bustest.Must(t, h.SimNode("a").Announce(ctx, 0))
	access, link := h.Proxy(h.Access(role.Observer, "behind-a-proxy"))
	c, err := hub.Dial(access, slog.New(slog.DiscardHandler))
	bustest.Must(t, err)
	defer c.Close()
	nodes, err := c.Watch(ctx)
	bustest.Must(t, err)
	await(t, nodes, func(u hub.NodeUpdate) bool { return u.CaughtUp })
	link.Cut()
	await(t, nodes, func(u hub.NodeUpdate) bool { return !u.CaughtUp })
	bustest.Must(t, h.Client(hub.AdminRole).Forget(ctx, "a"))
	link.Heal()
	await(t, nodes, func(u hub.NodeUpdate) bool { return u.Node != nil && u.Node.Presence.GetForgotten() })

	later, err := c.Watch(ctx)
	bustest.Must(t, err)
	if first := <-later; first.Node != nil {
		t.Errorf("a later watch is told of %s", first.Node.Name)
	}
}
