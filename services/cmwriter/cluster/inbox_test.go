package cluster

import (
	"fmt"
	"log/slog"
	"strings"
	"testing"

	"github.com/npuguard/npuguard/internal/bus"
	"github.com/npuguard/npuguard/internal/bus/shell"
	"github.com/npuguard/npuguard/internal/hub"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

func idleCluster() *cluster {
	return &cluster{opts: shell.Options{Log: slog.New(slog.DiscardHandler)}, members: map[string]*member{}, crew: crew{tasks: &tasks{over: true}}}
}

func faultAndOrder(id string) (fault, order bus.Entry) {
	entry := func(f *pb.Fact) bus.Entry { return bus.Entry{JournalEntry: &pb.JournalEntry{Fact: f}} }
	return entry(&pb.Fact{Id: id, Body: &pb.Fact_Faults{Faults: &pb.FaultsObserved{Events: []*pb.FaultEvent{{}}}}}),
		entry(&pb.Fact{Id: id, Body: &pb.Fact_Command{Command: &pb.Command{Action: &pb.Command_Isolate_{Isolate: &pb.Command_Isolate{}}}}})
}

func TestFaultsTakeHalfOfAnInbox(t *testing.T) {
	m := newMember(t.Context(), idleCluster(), "a", hub.Saved{})
	fault, order := faultAndOrder("")
	for i, e := range []bus.Entry{fault, order} {
		for range 2 * maxInbox {
			m.deliver(e)
		}
		if want := (i + 1) * maxInbox / 2; len(m.inbox) != want {
			t.Errorf("%d facts wait, want %d", len(m.inbox), want)
		}
	}
}

func TestFaultsTakeHalfOfTheFleetsBytes(t *testing.T) {
	c := idleCluster()
	fault, order := faultAndOrder(strings.Repeat("x", 64<<10))
	for i, e := range []bus.Entry{fault, order} {
		for node := range 1000 {
			m := c.member(t.Context(), fmt.Sprint(node))
			m.loop = &loop{}
			m.deliver(e)
		}
		if over := c.waiting.Load() - int64(i+1)*maxWaiting/2; over < 0 || over >= weight(e) {
			t.Errorf("%d bytes wait, %d over the bound", c.waiting.Load(), over)
		}
	}
	for _, m := range c.members {
		m.takeInbox()
	}
	if left := c.waiting.Load(); left != 0 {
		t.Errorf("%d bytes are still counted", left)
	}
}

func TestNodesWithNoLoopLeaveRoomForOthersFaults(t *testing.T) {
	c := idleCluster()
	fault, _ := faultAndOrder(strings.Repeat("x", 64<<10))
	for node := range 1000 {
		c.member(t.Context(), fmt.Sprint(node)).deliver(fault)
	}
	m := c.member(t.Context(), "alive")
	m.loop = &loop{}
	if m.deliver(fault); len(m.inbox) != 1 {
		t.Error("its fault gets no Event")
	}
}

func TestBacklogStaysAtTheHubUntilTheNodesAreKnown(t *testing.T) {
	c := idleCluster()
	fault, _ := faultAndOrder(strings.Repeat("x", 64<<10))
	for node := 0; !c.congested(); node++ {
		m := c.member(t.Context(), fmt.Sprint(node))
		if m.deliver(fault); m.overflowed {
			t.Fatal("a fact was dropped before its loop could begin")
		}
	}
	if c.caughtUp.Store(true); c.congested() {
		t.Error("nodes that have no loop stop the journal")
	}
}
