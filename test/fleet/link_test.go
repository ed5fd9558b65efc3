package fleet

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"google.golang.org/protobuf/proto"

	"github.com/npuguard/npuguard/internal/bus"
	"github.com/npuguard/npuguard/internal/config/configfile"
	"github.com/npuguard/npuguard/internal/hub"
	"github.com/npuguard/npuguard/internal/model/npu"
	"github.com/npuguard/npuguard/internal/model/role"
	"github.com/npuguard/npuguard/internal/testkit/bustest"
	"github.com/npuguard/npuguard/internal/testkit/hubtest"
	"github.com/npuguard/npuguard/internal/view/nodelink"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
	"github.com/npuguard/npuguard/test/rig"
)

// Codes of our example table.
const (
	needsReset npu.Code = 0x8C03A000
	needsNone  npu.Code = 0x80E21007
)

// linked is a real node whose link to the hub can be cut.
type linked struct {
	*rig.Node
	access hub.Access
	proxy  *hubtest.Proxy
}

func newLinked(t testing.TB, h *hubtest.Hub, args ...string) *linked {
	t.Helper()
	n := &linked{Node: bench.NewNode(t, rig.Options{SimDriver: true, Resets: true, Args: args})}
	n.access, n.proxy = h.Proxy(h.NodeAccess(n.Name))
	n.Args = append(n.Args, hubtest.Flags(n.access)...)
	return n
}

func (n *linked) resetter() *pb.ResetterState { return n.Snapshot(role.Resetter).GetResetter() }

func (n *linked) awaitCause(t *testing.T, cause pb.BlockCause) {
	t.Helper()
	bustest.Eventually(t, n.Name+" to wait with "+cause.String(), func() bool {
		return slices.ContainsFunc(n.resetter().GetBlocked(), func(b *pb.ResetBlocked) bool { return b.GetCause() == cause })
	})
}

// awaitMirrored waits until the hub has the node's journal, entry for entry, and its newest verdict.
func (n *linked) awaitMirrored(h *hubtest.Hub, c *hub.Client) {
	h.Retry("the hub to mirror "+n.Name, func(ctx context.Context) error {
		page, err := c.Page(ctx, n.Name, &pb.JournalRequest{})
		if err != nil {
			return err
		}
		var have []string
		for _, e := range page.GetEntries() {
			have = append(have, e.GetFact().GetId())
		}
		var want []string
		for _, f := range n.Facts("") {
			want = append(want, f.GetId())
		}
		if !slices.Equal(have, want) {
			return fmt.Errorf("the hub has %v, and the node %v", have, want)
		}
		seen, _, err := c.Node(ctx, n.Name)
		if err == nil && (seen.Standing != hub.Current || !proto.Equal(seen.Snapshots[role.Upgrader], n.Snapshot(role.Upgrader))) {
			err = fmt.Errorf("it is %v, at revision %d", seen.Standing, seen.Snapshots[role.Upgrader].GetRevision())
		}
		return err
	})
}

func TestFleetConvergesAfterAServerDiesAndANodeIsCutOff(t *testing.T) {
	t.Parallel()
	h := hubtest.Start(t, hubtest.Options{Servers: 3, Binary: bench.Binary})
	c := h.Client(role.Operator)
	nc, _, err := h.Access(role.Observer, "subscriber").Connect(slog.New(slog.DiscardHandler))
	bustest.Must(t, err)
	defer nc.Close()
	resets, err := nc.SubscribeSync("npuguard.v1.*.reset.>")
	bustest.Must(t, err)
	feed, err := c.Follow(t.Context(), "", nil)
	bustest.Must(t, err)

	a, b := newLinked(t, h), newLinked(t, h)
	nodes := []*linked{a, b}
	for _, n := range nodes {
		n.Start()
		bustest.Must(t, n.Chips.Raise(0, needsReset))
	}
	for heard := map[string]bool{}; !heard[a.Name] || !heard[b.Name]; {
		msg, err := resets.NextMsg(bustest.Patience)
		bustest.Must(t, err)
		f, err := bus.Decode[*pb.Fact](msg.Data)
		bustest.Must(t, err)
		heard[f.GetNode()] = heard[f.GetNode()] || f.GetResetFinished() != nil
	}

	// Facts flow all the while, so that the breaks fall in the middle of a write.
	noise := func() {
		for _, n := range nodes {
			before := len(n.Facts("fault.>"))
			bustest.Must(t, n.Chips.Burst(2, needsNone, 1))
			n.AwaitFacts("fault.>", before+1)
		}
	}
	noise()
	a.proxy.Cut()
	noise()
	h.Kill(0)
	noise()
	b.Kill(role.Bus)
	b.AwaitReady(rig.Services()...)
	bustest.Must(t, a.Chips.Raise(1, needsReset))
	if end := a.AwaitFacts("reset.finished", 2)[1].GetResetFinished(); end.GetResult().GetOutcome() != pb.Outcome_OUTCOME_SUCCEEDED {
		t.Errorf("without the hub a reset ended with %v", end)
	}
	a.Kill(role.Bus)
	a.AwaitReady(rig.Services()...)
	a.proxy.Heal()

	order := &pb.Fact{Id: "isolate-3", Body: &pb.Fact_Command{Command: &pb.Command{Who: "on-call", Action: &pb.Command_Isolate_{Isolate: &pb.Command_Isolate{Chip: 3}}}}}
	for range 2 {
		h.Retry("the order", func(ctx context.Context) error { _, err := c.Send(ctx, a.Name, order); return err })
	}
	bustest.Eventually(t, "the order to be applied", func() bool {
		return a.Snapshot(role.Upgrader).GetUpgrader().GetHealth().GetChips()[3].GetIsolationId() != ""
	})
	if got := a.Facts("command.>"); len(got) != 1 || got[0].GetSource() != "operator" || len(b.Facts("command.>")) > 0 {
		t.Errorf("the order was stored as %v", got)
	}
	for _, n := range nodes {
		n.awaitMirrored(h, c)
	}
	h.Retry("the detector's answer to an order", func(ctx context.Context) error {
		r, err := nodelink.Hub{Client: c, Name: b.Name}.Send(ctx, &pb.Command{Action: &pb.Command_Dismiss_{Dismiss: &pb.Command_Dismiss{Chip: 3}}})
		if err == nil && !strings.Contains(r.Detail, "lacks no vNPU") {
			err = fmt.Errorf("the result is %+v", r)
		}
		return err
	})

	// A reader that followed all along has had every entry of each node once, and in order.
	at := map[string]uint64{}
	for want := map[string]int{a.Name: len(a.Facts("")), b.Name: len(b.Facts(""))}; want[a.Name] > 0 || want[b.Name] > 0; {
		select {
		case u := <-feed:
			if e, ok := u.(bus.Entry); ok {
				node := e.GetFact().GetNode()
				want[node]--
				if at[node]++; e.NodeSequence != at[node] {
					t.Fatalf("entry %d of %s came in place of %d", e.NodeSequence, node, at[node])
				}
			}
		case <-time.After(bustest.Patience):
			t.Fatalf("the feed still lacks %v", want)
		}
	}
}

func TestFleetPauseHoldsForLateNodesAndSparesALocalOne(t *testing.T) {
	t.Parallel()
	h := hubtest.Start(t, hubtest.Options{})
	c, n := h.Client(role.Operator), newLinked(t, h)
	confirm := func(o *pb.FleetOrder, err error) {
		t.Helper()
		bustest.Must(t, err)
		bustest.Eventually(t, "the node to be known", func() bool {
			got, _, err := c.Confirm(t.Context(), o, bustest.Patience)
			if err != nil || len(got.Missing) > 0 {
				t.Fatalf("%v did not confirm: %v", got.Missing, err)
			}
			return len(got.Applied) == 1
		})
	}
	local := func(c *pb.Command) {
		id := n.Publish(role.Operator, &pb.Fact{Body: &pb.Fact_Command{Command: c}})
		bustest.Eventually(t, "the local command", func() bool {
			return slices.ContainsFunc(n.resetter().GetCommands(), func(r *pb.CommandResult) bool { return r.GetId() == id })
		})
	}

	order, err := c.Pause(t.Context(), "on-call", "firmware", time.Hour)
	bustest.Must(t, n.Clock.StepWall(-48*time.Hour))
	n.Start()
	confirm(order, err)
	p := n.resetter().GetPause()
	if left := time.Duration(p.GetUntilMs()-p.GetSinceMs()) * time.Millisecond; !p.GetFleet() || left > time.Hour+time.Second || left < 50*time.Minute {
		t.Errorf("a node whose clock is two days off is paused for %v: %v", left, p)
	}
	bustest.Must(t, n.Chips.Raise(0, needsReset))
	n.awaitCause(t, pb.BlockCause_BLOCK_CAUSE_PAUSED)

	local(&pb.Command{Who: "technician", Action: &pb.Command_Pause_{Pause: &pb.Command_Pause{}}})
	confirm(c.Resume(t.Context(), "on-call", ""))
	if p := n.resetter().GetPause(); p.GetWho() != "technician" {
		t.Errorf("after the fleet's resume the pause is %v", p)
	}

	n.proxy.Cut()
	order, err = c.Pause(t.Context(), "on-call", "again", 0)
	n.proxy.Heal()
	confirm(order, err)
	for range 2 {
		local(&pb.Command{Action: &pb.Command_Resume_{Resume: &pb.Command_Resume{}}})
	}
	n.KillAll()
	n.Start()
	n.AwaitFacts("reset.finished", 1)
	n.awaitMirrored(h, c)
	if got := n.Facts("command.pause"); len(got) != 3 || n.resetter().GetPause() != nil {
		t.Errorf("after a restart the pauses are %v", got)
	}
}

func TestOnlyAsManyNodesResetAsTheFleetAllows(t *testing.T) {
	t.Parallel()
	h := hubtest.Start(t, hubtest.Options{ResetLimit: 1})
	a, b := newLinked(t, h, "--reset-fleet-limit"), newLinked(t, h, "--reset-fleet-limit")
	gate := t.TempDir() + "/open"
	a.WriteHook("gate", fmt.Sprintf("until [ -e %q ]; do sleep 0.1; done", gate))
	a.WriteConfig(configfile.PluginsName, `[{"pluginName": "gate", "state": "ON", "hooks": ["PreReset"], "timeoutSeconds": 120}]`)
	b.proxy.Cut()
	a.Start()
	b.Start()
	bustest.Must(t, a.Chips.Raise(0, needsReset))
	bustest.Must(t, b.Chips.Raise(0, needsReset))
	a.AwaitFacts("reset.started", 1)
	b.awaitCause(t, pb.BlockCause_BLOCK_CAUSE_HUB_UNREACHABLE)

	a.proxy.Cut()
	b.proxy.Heal()
	b.awaitCause(t, pb.BlockCause_BLOCK_CAUSE_FLEET_LIMIT)
	if got := b.Facts("reset.started"); len(got) > 0 {
		t.Fatalf("while the slot's holder is cut off, the other node has started %v", got)
	}
	a.proxy.Heal()
	bustest.Must(t, os.WriteFile(gate, nil, 0o600))
	first, second := a.AwaitFacts("reset.finished", 1)[0], b.AwaitFacts("reset.started", 1)[0]
	if first.GetResetFinished().GetResult().GetOutcome() != pb.Outcome_OUTCOME_SUCCEEDED || second.GetStamp().GetWallNanos() < first.GetStamp().GetWallNanos() {
		t.Errorf("%v did not follow the success of %v", second, first)
	}
}

func TestCredentialSpeaksOnlyForItsNodeAndCanBeRotated(t *testing.T) {
	t.Parallel()
	h := hubtest.Start(t, hubtest.Options{})
	c, n := h.Client(role.Observer), newLinked(t, h)
	n.Start()
	n.awaitMirrored(h, c)

	other := h.SimNode("other")
	refusals := make(chan error, 1)
	other.Conn.SetErrorHandler(func(_ *nats.Conn, _ *nats.Subscription, err error) { refusals <- err })
	order := &pb.Fact{Id: "not-mine", Node: n.Name, Body: &pb.Fact_Command{Command: &pb.Command{Action: &pb.Command_Isolate_{Isolate: &pb.Command_Isolate{}}}}}
	for _, subject := range []string{
		bus.Subject(bus.JournalIngest, n.Name, "command.isolate"), bus.Subject(bus.StateIngest, n.Name, "state.upgrader"),
		bus.Subject(bus.Public, n.Name, "reset.started"), bus.Subject("npuguard.call", n.Name, "order.operator"),
		bus.Subject("npuguard.slot", n.Name, "any"), "npuguard.control.pause", "npuguard.fleet.pause", "npuguard.api.DIRECT.GET.NPUGUARD_JOURNAL",
	} {
		msg, err := bus.Encode(subject, order, "")
		bustest.Must(t, err)
		bustest.Must(t, other.Conn.PublishMsg(msg))
		select {
		case err := <-refusals:
			if !strings.Contains(err.Error(), subject) {
				t.Errorf("%s: %v", subject, err)
			}
		case <-time.After(bustest.Patience):
			t.Fatalf("another node may publish on %s", subject)
		}
	}
	// On its own subject it may, but no reader believes the name inside.
	_, err := other.Uplink.Append(t.Context(), "store", 0, &pb.JournalEntry{Sequence: 1, Fact: order})
	bustest.Must(t, err)
	if page, err := c.Page(t.Context(), "other", &pb.JournalRequest{}); err != nil || len(page.GetEntries()) != 1 || page.GetEntries()[0].GetFact() != nil {
		t.Errorf("a fact in another node's name is read as %v, %v", page, err)
	}

	run := func(args ...string) {
		t.Helper()
		if out, err := bench.Command(append(args, "--keys", string(h.Keys))...).CombinedOutput(); err != nil {
			t.Fatalf("%v: %v: %s", args, err, out)
		}
	}
	reachable := func() bool { _, err := c.Probe(t.Context(), n.Name); return err == nil }
	pid := n.PID(role.Bus)
	run("hub", "revoke", "node", n.Name)
	bustest.Eventually(t, "the hub to drop the node", func() bool { return !reachable() })
	bustest.Must(t, n.Chips.Burst(2, needsNone, 1))
	run("hub", "issue", "node", n.Name, "--out", n.access.Credential)
	bustest.Eventually(t, "the node to join again", reachable)
	n.awaitMirrored(h, c)
	if n.PID(role.Bus) != pid || len(n.Facts("command.>")) > 0 {
		t.Errorf("the bus was restarted, or took the orders %v", n.Facts("command.>"))
	}

	// A hub that has lost its disk is set up again, and gets the node's state back unasked.
	h.Kill(0)
	h.Wipe(0)
	h.Restart(0)
	out, err := bench.Command(append([]string{"hub", "init", "--journal-bytes=20000000"}, hubtest.Flags(h.Access(hub.AdminRole, "setup"))...)...).CombinedOutput()
	if err != nil {
		t.Fatalf("hub init: %v: %s", err, out)
	}
	bustest.Must(t, n.Chips.Burst(3, needsNone, 1))
	bustest.Eventually(t, "the node's state and new facts", func() bool {
		seen, _, _ := c.Node(t.Context(), n.Name)
		page, _ := c.Page(t.Context(), n.Name, &pb.JournalRequest{Filter: "fault.>"})
		return seen.Standing == hub.Current && len(page.GetEntries()) > 0
	})

	n.Stop()
	if seen, _, err := c.Node(t.Context(), n.Name); err != nil || seen.Standing != hub.Silent {
		t.Errorf("a node that has stopped is %v, %v", seen.Standing, err)
	}
}

// BenchmarkFleetPause times a pause from the order until the hub shows it in a real node's saved state.
func BenchmarkFleetPause(b *testing.B) {
	h := hubtest.Start(b, hubtest.Options{Servers: 3})
	c, n := h.Client(role.Operator), newLinked(b, h)
	n.Start()
	n.awaitMirrored(h, c)
	for b.Loop() {
		order, err := c.Pause(b.Context(), "on-call", "", time.Hour)
		bustest.Must(b, err)
		_, _, err = c.Confirm(b.Context(), order, bustest.Patience)
		bustest.Must(b, err)
	}
}
