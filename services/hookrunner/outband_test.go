package hookrunner_test

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/npuguard/npuguard/hook/nodedriver"
	"github.com/npuguard/npuguard/internal/driver/call"
	"github.com/npuguard/npuguard/internal/driver/simulator"
	"github.com/npuguard/npuguard/internal/driver/worker"
	"github.com/npuguard/npuguard/internal/model/role"
	"github.com/npuguard/npuguard/internal/plugin/plugindriver"
	"github.com/npuguard/npuguard/internal/testkit/bustest"
	"github.com/npuguard/npuguard/internal/testkit/simtest"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
	"github.com/npuguard/npuguard/services/hookrunner/builtin"
)

// a3 gives the rig a simulated A3 node behind the shared library, and returns a reset of its faulty chip 2.
func a3(r *rig) (*simtest.Node, *worker.Driver, *pb.Reset) {
	node := simtest.Start(r.t, r.Dir, simulator.Config{Hardware: simulator.A3, Sparse: true})
	bustest.Must(r.t, node.SetResetOutcome(simulator.OnlyOutOfBand))
	bustest.Must(r.t, node.Raise(2, 0x80E01801))
	chips := node.Driver(worker.DCMI)
	r.cfg.Driver = plugindriver.New(chips)
	inventory, err := chips.Inventory(r.t.Context())
	bustest.Must(r.t, err)
	info := r.reset("a")
	info.Chip, info.Product = 2, inventory.GetProduct()
	info.Group = slices.DeleteFunc(inventory.GetChips(), func(c *pb.Chip) bool { return !slices.Contains(c.GetResetGroup(), 2) })
	return node, chips, r.announce(info)
}

func detached(s simulator.State) bool {
	return slices.ContainsFunc(s.Chips, func(c simulator.Chip) bool { return c.Phase == simulator.Detached })
}

func allUp(s simulator.State) bool {
	return !slices.ContainsFunc(s.Chips, func(c simulator.Chip) bool { return c.Phase != simulator.Up })
}

func (r *rig) lockFree() bool {
	free, err := worker.ResetLockFree(r.Dir)
	bustest.Must(r.t, err)
	return free
}

// wantRepair sees an out-of-band reset through, from the call to the cured chip.
func wantRepair(r *rig, node *simtest.Node, info *pb.Reset) {
	answer := r.ask(info, custom, failed("in-band"), time.Hour)
	node.Await("the reset", func(s simulator.State) bool { return len(s.Resets) > 0 })
	if r.lockFree() {
		r.t.Error("the reset lock is free while the cards are detached")
	}
	bustest.Must(r.t, r.Clock.SetRate(4)) // 3 s before the rescan pass soon, and the limit of 5 min does not
	if resp := answer(); !resp.GetRepairClaimed() {
		r.t.Fatalf("the answer is %v, after %v", resp, r.records())
	}
	node.Await("the boot", allUp)
	if s := node.State(); len(s.Resets) != 1 || !s.Resets[0].OutOfBand || len(s.Resets[0].Down) != 4 || len(s.Chips[2].Codes) > 0 || !r.lockFree() {
		r.t.Errorf("the node is %+v", s)
	}
}

func TestOutbandResetRepairsAnA3Group(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	node, _, info := a3(r)
	r.list("npuSnapshot", "outbandReset")
	r.start()
	r.call(info, pre, nil)
	wantRepair(r, node, info)
	r.wantRecords("a PreReset npuSnapshot OK", "a CustomReset outbandReset OK")
	saved, err := os.ReadFile(filepath.Join(r.Dir.Service(role.Hookrunner), "output/a/npuSnapshot/snapshot.json"))
	if !strings.Contains(string(saved), "80E01801") {
		t.Errorf("the snapshot is %s (%v)", saved, err)
	}
}

func TestOutbandResetWorksAsARemotePluginToo(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	node, _, info := a3(r)
	d, err := nodedriver.New(nodedriver.Config{StateDir: string(r.Dir), Simulated: true})
	bustest.Must(t, err)
	r.serve("ownOutband", steppedClock{builtin.OutbandReset{}, r}, d)
	r.list("ownOutband")
	r.start()
	wantRepair(r, node, info)
	node.Await("the plugin's idle worker to end by itself", func(s simulator.State) bool { return s.Clients == 0 })
}

func TestAScriptCanHoldTheResetLock(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	bustest.Must(t, os.MkdirAll(filepath.Dir(r.Dir.ResetLock()), 0o755)) // as the in-band call has
	r.script("resets", `exec flock "$NPUGUARD_RESET_LOCK" sleep 600`)
	r.list("resets " + customOnly)
	r.start()
	answer := r.ask(r.begin("a"), custom, failed("in-band"), time.Hour)
	bustest.Eventually(t, "the lock to be taken", func() bool { return !r.lockFree() })
	r.advance(5 * time.Minute)
	answer()
	bustest.Eventually(t, "the lock to be free", r.lockFree)
}

func TestCardsComeBackWhenTheBMCCallHangs(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	node, _, info := a3(r)
	bustest.Must(t, node.Break(simulator.Trouble{Effect: simulator.Hang, Func: call.Reset}))
	r.start()
	answer := r.ask(info, custom, failed("in-band"), time.Hour)
	node.Await("the call to hang", func(s simulator.State) bool { return s.Hung > 0 })
	r.advance(5 * time.Minute)
	if resp := answer(); resp.GetResult().GetError() != "in-band" {
		t.Errorf("a time-out changed the result to %v", resp)
	}
	r.wantRecords("a CustomReset outbandReset TIMED_OUT")
	node.Await("the rescan", func(s simulator.State) bool { return !detached(s) })
	bustest.Eventually(t, "the lock", r.lockFree)
}

func TestARestartRescansCardsThatWereLeftDetached(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	node, chips, info := a3(r)
	bustest.Must(t, node.Break(simulator.Trouble{Effect: simulator.Crash, Func: call.Rescan}))
	r.start()
	r.ask(info, custom, failed("in-band"), time.Hour)
	node.Await("the reset", func(s simulator.State) bool { return len(s.Resets) > 0 })
	r.stop()
	bustest.Must(t, chips.Close())
	if !detached(node.State()) {
		t.Fatal("the cards were not left detached")
	}

	node.Mend()
	r.list() // even with the plugin off
	r.cfg.Driver = plugindriver.New(node.Driver(worker.DCMI))
	r.start()
	if s := node.State(); detached(s) || len(s.Resets) != 1 {
		t.Errorf("once it is ready the node is %+v", s)
	}
	r.wantRecords("a CustomReset outbandReset INTERRUPTED")
	ctx, cancel := context.WithTimeout(t.Context(), bustest.Patience)
	defer cancel()
	bustest.Must(t, worker.WaitResetLockFree(ctx, r.Dir))
}

func TestAFailedRescanIsTriedAgainWithNoRestart(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	node, _, info := a3(r)
	bustest.Must(t, node.Break(simulator.Trouble{Effect: simulator.Fail, Func: call.Rescan}))
	r.start()
	answer := r.ask(info, custom, failed("in-band"), time.Hour)
	bustest.Eventually(t, "the hook to fail", func() bool {
		r.advance(100 * time.Millisecond)
		return len(r.Facts("reset.hook")) > 0
	})
	r.finish(info, answer().GetResult())
	if !detached(node.State()) {
		t.Fatal("the cards were not left detached")
	}
	node.Mend()
	bustest.Eventually(t, "the rescan", func() bool {
		r.advance(5 * time.Second)
		return !detached(node.State())
	})
}
