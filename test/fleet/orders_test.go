package fleet

import (
	"crypto/rand"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/npuguard/npuguard/internal/kube"
	"github.com/npuguard/npuguard/internal/model/deviceinfo"
	"github.com/npuguard/npuguard/internal/model/orders"
	"github.com/npuguard/npuguard/internal/model/role"
	"github.com/npuguard/npuguard/internal/testkit/bustest"
	"github.com/npuguard/npuguard/internal/testkit/hubtest"
	"github.com/npuguard/npuguard/internal/testkit/kubetest"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
	"github.com/npuguard/npuguard/test/rig"
)

// sender gives a node orders through its ConfigMap, as alice.
type sender struct {
	t *testing.T
	*rig.Node
}

func contentOf(v rig.View) deviceinfo.Object {
	return deviceinfo.Object{Data: v.Object.Data, Annotations: v.Object.Annotations}
}

// give places an order that was given so long ago.
func (s sender) give(c *pb.Command, age time.Duration) orders.Order {
	s.t.Helper()
	var desk orders.Desk
	s.AwaitConfigMap("the node to take orders", func(v rig.View) bool {
		desk, _ = orders.DeskOf(contentOf(v))
		return desk.Resetter != ""
	})
	client, err := kube.Connect(s.Kube.Kubeconfig)
	bustest.Must(s.t, err)
	now, err := client.Now(s.t.Context())
	bustest.Must(s.t, err)
	c.Who, c.Why = "alice", "ticket 7"
	o, err := desk.Order(rand.Text(), now.Add(-age), c)
	bustest.Must(s.t, err)
	s.patch(orders.Place(o))
	return o
}

func (s sender) patch(patch []byte) { patchConfigMap(s.t, s.Kube, s.Name, string(patch)) }

func (s sender) await(o orders.Order, outcome orders.Outcome, detail string) rig.View {
	s.t.Helper()
	return s.AwaitConfigMap("the answer "+string(outcome)+": "+detail, func(v rig.View) bool {
		a, _ := orders.AnswerTo(contentOf(v), o.ID)
		_, held := v.Object.Data[orders.KeyPrefix+o.ID]
		return a.Outcome == outcome && strings.Contains(a.Detail, detail) && held == (outcome == orders.Waiting)
	})
}

func isolation(chip uint32) *pb.Command {
	return &pb.Command{Action: &pb.Command_Isolate_{Isolate: &pb.Command_Isolate{Chip: chip}}}
}

// giveEachKind is the same for both kinds of cmwriter.
func (s sender) giveEachKind() {
	t := s.t
	bustest.Must(t, s.Chips.SetProcesses(5, 4242))
	reset := func() *pb.Command {
		return &pb.Command{Action: &pb.Command_Reset_{Reset_: &pb.Command_Reset{Chip: 2, WaitSeconds: 600}}}
	}
	isolate, old, waiting := s.give(isolation(1), 0), s.give(isolation(3), 2*orders.Life), s.give(reset(), 10*time.Second)
	pause := s.give(&pb.Command{Action: &pb.Command_Pause_{Pause: &pb.Command_Pause{}}}, 0)
	maintain := s.give(&pb.Command{Action: &pb.Command_Maintain_{Maintain: &pb.Command_Maintain{Chips: []uint32{9}, Seconds: 60}}}, 0)
	s.await(old, orders.Expired, "")
	s.await(pause, orders.Done, "")
	s.await(maintain, orders.Refused, "no chip 9")
	s.await(waiting, orders.Waiting, "process 4242")
	if v, paused := s.await(isolate, orders.Done, ""), s.Snapshot(role.Resetter).GetResetter().GetPause(); v.Isolated != "Ascend910-1" || paused.GetWho() != "alice" {
		t.Errorf("%q is isolated, and the pause is {%v}", v.Isolated, paused)
	}

	waiting.Given = waiting.Given.Add(10 * time.Second)
	renewals := len(s.Facts("command.renew"))
	s.patch(orders.Place(waiting))
	s.AwaitFacts("command.renew", renewals+1)
	s.patch(orders.Withdraw(waiting.ID))
	release := s.give(&pb.Command{Action: &pb.Command_Release_{Release: &pb.Command_Release{Chip: 1}}}, 0)
	resume := s.give(&pb.Command{Action: &pb.Command_Resume_{Resume: &pb.Command_Resume{}}}, 0)
	s.await(waiting, orders.Refused, "withdrawn")
	s.await(release, orders.Done, "")
	s.await(resume, orders.Done, "")

	bustest.Must(t, s.Chips.SetProcesses(5))
	s.patch(orders.Place(isolate)) // as from a backup
	s.await(s.give(reset(), 0), orders.Done, "the reset succeeded")
	if v, started := s.await(isolate, orders.Done, ""), s.Facts("reset.started"); v.Isolated != "" || len(started) != 1 {
		t.Errorf("%q is isolated, after the resets %v", v.Isolated, started)
	}
	bustest.Eventually(t, "an Event in alice's name", func() bool {
		for _, e := range events(t, s.Kube, s.Name, "NPUOrderDone") {
			if e.Message == "the command of alice to release Ascend910-1 (ticket 7): done" {
				return true
			}
		}
		return false
	})
}

func testOrdersFromAfar(t *testing.T, server *kubetest.Server) {
	h := hubtest.Start(t, hubtest.Options{})
	n := newWritten(t, h, server)
	runUntilCleanup(t, newClusterWriter(t, h, server, "orders").Cmd)
	n.Launch()
	sender{t, n.Node}.giveEachKind()
}

func TestANodesOwnWriterTakesOrders(t *testing.T) {
	t.Parallel()
	s := sender{t, bench.NewNode(t, rig.Options{SimDriver: true, Kube: true})}
	s.Launch()
	s.giveEachKind()
	if out, err := s.Command("history", "1").CombinedOutput(); err != nil || !strings.Contains(string(out), "alice") {
		t.Errorf("the history gave %v: %s", err, out)
	}

	// A command that has waited in the journal is not applied late either.
	for r, c := range map[role.Role]*pb.Command{role.Upgrader: isolation(4), role.Resetter: {Action: &pb.Command_Pause_{Pause: &pb.Command_Pause{}}}} {
		late := orders.Order{ID: "late-" + string(r), Epoch: s.Snapshot(r).GetEpoch(), Command: c}.Fact(s.Clock.Now().Add(-orders.Life))
		late.Stamp = s.Clock.Now().Proto()
		bustest.Must(t, s.Conn(role.Operator).Publish(t.Context(), late))
		bustest.Eventually(t, "the refusal of the "+string(r), func() bool {
			saved := s.Snapshot(r)
			return slices.ContainsFunc(append(saved.GetUpgrader().GetCommands(), saved.GetResetter().GetCommands()...), func(result *pb.CommandResult) bool {
				return result.GetId() == late.GetId() && result.GetRefusal() == orders.TooLate
			})
		})
	}
	if s.Verdict(4).GetIsolationId() != "" || s.Snapshot(role.Resetter).GetResetter().GetPause() != nil {
		t.Error("a late command was applied")
	}
}
