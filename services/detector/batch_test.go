package detector_test

import (
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/npuguard/npuguard/internal/driver/simulator"
	"github.com/npuguard/npuguard/internal/model/npu"
	"github.com/npuguard/npuguard/internal/model/role"
	"github.com/npuguard/npuguard/internal/testkit/bustest"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
	"github.com/npuguard/npuguard/services/detector/core"
)

const harmless npu.Code = 0x80E21007

// harmlessPolicy has a rule for codeA, which is harmless by itself. For codeB it has a reset.
func harmlessPolicy() *pb.Policy {
	return &pb.Policy{
		Table: &pb.CodeTable{Entries: []*pb.CodeTable_Entry{
			{Code: uint64(codeB), Level: pb.Level_LEVEL_RESTART_NPU},
			{Code: uint64(codeA), Level: pb.Level_LEVEL_NOT_HANDLE_FAULT},
			{Code: uint64(harmless), Level: pb.Level_LEVEL_NOT_HANDLE_FAULT},
		}},
		Rules: &pb.Rules{Frequency: []*pb.FrequencyRule{{Codes: []uint64{uint64(codeA)}}}},
	}
}

// stormy is a node with so many harmless events behind it that the next must wait.
type stormy struct {
	*node
	sent int
}

func newStormy(t *testing.T) *stormy {
	n := &stormy{node: readyNode(t, simulator.A2)}
	n.Publish(role.Upgrader, &pb.Fact{Body: &pb.Fact_Policy{Policy: harmlessPolicy()}})
	n.exhaust()
	return n
}

func (n *stormy) exhaust() {
	for range core.BatchAfter {
		n.send(harmless)
		n.awaitAll()
	}
}

func (n *stormy) send(code npu.Code) { n.must(n.sim.Burst(1, code, 1)); n.sent++ }

func (n *stormy) spool() string { return filepath.Join(n.Dir.Service(role.Detector), "batch") }

// hold makes a change to a chip, and waits until that is in the spool. It must be in no fact.
func (n *stormy) hold(change func(npu.ChipID, npu.Code) error, chip npu.ChipID) {
	n.t.Helper()
	before, _ := os.ReadFile(n.spool())
	told := len(n.events())
	n.must(change(chip, harmless))
	n.sent++
	bustest.Eventually(n.t, "the event to be spooled", func() bool {
		now, _ := os.ReadFile(n.spool())
		return !slices.Equal(now, before)
	})
	if len(n.events()) != told {
		n.t.Fatalf("it was published: %q", n.history()[told:])
	}
}

func (n *stormy) notice(chip npu.ChipID, code npu.Code) error { return n.sim.Burst(chip, code, 1) }

func (n *stormy) awaitAll() {
	n.t.Helper()
	bustest.Eventually(n.t, "all events", n.heard(n.sent))
	if history := n.history(); len(history) != n.sent {
		n.t.Fatalf("%d events were sent, and the journal has %q", n.sent, history)
	}
}

// The clock stands still but for the first case, so nothing else ends a batch.
func TestHarmlessEventsShareAMessageAndHoldNothingUp(t *testing.T) {
	n := newStormy(t)
	for _, c := range []struct {
		name string
		end  func()
	}{
		{"time", func() { n.advance(core.BatchWait) }},
		{"a harmful code", func() { n.send(codeB) }},
		{"a code with a rule", func() { n.send(codeA) }},
		{"a link", func() { n.send(npu.CodeLinkDown) }},
		{"a reread", func() { n.reread(3) }},
		{"another's fact", func() { n.Publish(role.Allocator, &pb.Fact{Body: &pb.Fact_Usage{Usage: &pb.Usage{}}}) }},
		{"a check", func() {
			n.Save(role.Resetter, &pb.Snapshot{Body: &pb.Snapshot_Resetter{Resetter: &pb.ResetterState{Checks: []*pb.CheckTry{{}}}}})
		}},
	} {
		t.Log(c.name)
		before := len(n.Facts("fault.observed"))
		for range 3 {
			n.hold(n.notice, 1)
		}
		c.end()
		n.awaitAll()
		if events := n.Facts("fault.observed")[before].GetFaults().GetEvents(); len(events) < 3 || npu.Code(events[2].GetCode()) != harmless {
			t.Errorf("the first message after %s has %v", c.name, events)
		}
	}
	n.send(harmless) // the check is still to come
	n.awaitAll()
}

func TestHeldEventsOutliveTheDetectorAndCountOnce(t *testing.T) {
	n := newStormy(t)
	restart := func() {
		n.start()
		n.AwaitReady(role.Detector)
		n.expectActive(2, harmless)
		n.awaitAll()
	}
	n.hold(n.notice, 1)
	n.hold(n.sim.Raise, 2)
	n.stop()
	whole, err := os.ReadFile(n.spool())
	n.must(err)
	n.must(os.WriteFile(n.spool(), append(whole, whole[:len(whole)/3]...), 0o600)) // a third note was torn
	restart()
	n.stop()
	restart()

	// The policy's fact is now behind the detector's place in the journal.
	n.exhaust()
	n.Save(role.Upgrader, &pb.Snapshot{Body: &pb.Snapshot_Upgrader{Upgrader: &pb.UpgraderState{Policy: harmlessPolicy()}}})
	n.must(os.Remove(n.spool()))
	bustest.Eventually(t, "the policy to be read", func() bool {
		n.send(harmless)
		spooled := func() bool { _, err := os.Stat(n.spool()); return err == nil }
		bustest.Eventually(t, "the event", func() bool { return spooled() || n.heard(n.sent)() })
		return spooled()
	})
	n.advance(core.BatchWait)
	n.awaitAll()
}

func TestAnEventThatCannotBeSpooledIsPublished(t *testing.T) {
	n := newStormy(t)
	n.must(os.Mkdir(n.spool(), 0o700))
	n.send(harmless)
	n.awaitAll()
}
