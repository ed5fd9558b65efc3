package demo

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"

	"github.com/npuguard/npuguard/internal/bus"
	"github.com/npuguard/npuguard/internal/cli/demo/tracesink"
	"github.com/npuguard/npuguard/internal/model/deviceinfo"
	"github.com/npuguard/npuguard/internal/model/npu"
	"github.com/npuguard/npuguard/internal/model/role"
	"github.com/npuguard/npuguard/internal/model/tracespan"
	"github.com/npuguard/npuguard/internal/model/words"
	"github.com/npuguard/npuguard/internal/view/history"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

// The pace of the story.
const (
	beat     = 700 * time.Millisecond // slow enough to read
	idleWait = 3 * time.Second
	bootTime = 2 * time.Second
	// longestWait is the longest release window that the demo sits out.
	longestWait = 15
	// patience ends a demo that is stuck.
	patience = 2 * time.Minute

	flakyChip npu.ChipID = 1
	stuckChip npu.ChipID = 5
)

// story prints the journal as it follows the node through the demo.
type story struct {
	*stage
	updates   <-chan bus.Update
	began     time.Time
	health    *pb.Health
	staying   bool
	resetting bool
}

func (s *stage) play(ctx context.Context, rules *pb.Policy, stay bool) error {
	updates, err := s.bus.Follow(ctx, nil, role.Upgrader)
	if err != nil {
		return err
	}
	st := &story{stage: s, updates: updates}
	limited, cancel := context.WithTimeoutCause(ctx, patience, fmt.Errorf("the demo did not finish in %v", patience))
	defer cancel()
	fmt.Fprintln(s.out, "npuguard's real processes, on a simulated node of 8 chips.")
	if err := st.until(limited, func(*pb.Fact) bool { return st.health != nil }); err != nil {
		return err
	}
	st.began = s.clock.Now().Wall
	if err := st.isolation(limited, rules); err != nil {
		return err
	}
	if err := st.reset(limited, rules); err != nil || !stay {
		return err
	}
	st.staying = true
	address, err := s.pageAddress()
	if err != nil {
		return err
	}
	st.heading("The node keeps running until Ctrl-C. See it at " + address + " and in another terminal try:")
	fmt.Fprintf(s.out, "  export NPUGUARD_STATE_DIR=%s\n  %[2]s sim raise 3 8C03A000\n  %[2]s status\n  %[2]s why 3\n  %[2]s watch\n  tail -f %[3]s\n\n",
		s.dir, os.Args[0], s.logFile())
	return st.until(ctx, func(*pb.Fact) bool { return false })
}

func (st *story) isolation(ctx context.Context, rules *pb.Policy) error {
	code, rule := flakyCode(rules)
	if rule == nil {
		st.heading("1. These files have no frequency rule of five times or fewer, so no chip is isolated.")
		return nil
	}
	st.heading("1. A chip that keeps failing is isolated, and later released.")
	// Without a job on it, the chip would be reset for flapping, in the middle of this scene.
	if err := st.chips.SetProcesses(flakyChip, 4141); err != nil {
		return err
	}
	for range rule.GetTimes() {
		for _, act := range []func(npu.ChipID, npu.Code) error{st.chips.Raise, st.chips.Clear} {
			if err := act(flakyChip, code); err != nil {
				return err
			}
			if err := st.until(ctx, func(f *pb.Fact) bool { return len(f.GetFaults().GetEvents()) > 0 }); err != nil {
				return err
			}
			st.pause(ctx, beat)
		}
	}
	if window := rule.GetReleaseSeconds(); window == 0 || window > longestWait {
		release := &pb.Command_Release_{Release: &pb.Command_Release{Chip: uint32(flakyChip), AllLevels: true}}
		command := &pb.Command{Who: "the demo", Why: "this rule would keep you waiting", Action: release}
		if err := st.bus.Publish(ctx, &pb.Fact{Id: rand.Text(), Stamp: st.clock.Now().Proto(), Body: &pb.Fact_Command{Command: command}}); err != nil {
			return err
		}
	}
	err := st.until(ctx, func(*pb.Fact) bool { return len(st.health.GetChips()[flakyChip].GetReleases()) > 0 })
	st.pause(ctx, beat)
	return errors.Join(err, st.chips.SetProcesses(flakyChip))
}

func (st *story) reset(ctx context.Context, rules *pb.Policy) error {
	code, ok := stuckCode(rules)
	if !ok {
		st.heading("2. These files have no RestartNPU code without a rule, so no chip is reset.")
		return st.printConfigMap()
	}
	st.heading("2. A faulty chip is reset once it is idle, with hooks around the reset.")
	if err := st.chips.SetProcesses(stuckChip, 4242); err != nil {
		return err
	}
	if err := st.chips.Raise(stuckChip, code); err != nil {
		return err
	}
	if err := st.until(ctx, func(f *pb.Fact) bool { return f.GetResetBlocked().GetCause() == pb.BlockCause_BLOCK_CAUSE_IN_USE }); err != nil {
		return err
	}
	st.pause(ctx, 2*beat)
	st.print(history.Item{Time: st.clock.Now().Wall, Chip: new(stuckChip), Text: "its job ends"})
	if err := st.chips.SetProcesses(stuckChip); err != nil {
		return err
	}
	var trace string
	if err := st.until(ctx, func(f *pb.Fact) bool {
		trace = tracespan.Context(f.GetResetFinished().GetInfo().GetTraceparent()).TraceID()
		return trace != ""
	}); err != nil {
		return err
	}
	// The last hooks, the last write and their spans all follow the reset's end.
	for !st.settled(ctx, trace) {
		if st.pause(ctx, beat); ctx.Err() != nil {
			return context.Cause(ctx)
		}
	}
	st.pause(ctx, beat)
	if err := st.printConfigMap(); err != nil {
		return err
	}
	spans := st.traces.Trace(trace)
	st.heading(fmt.Sprintf("4. The reset's trace, %s, as %d processes exported it.", trace, len(tracesink.Services(spans))))
	waterfall(st.out, spans)
	return nil
}

func (st *story) settled(ctx context.Context, trace string) bool {
	hooks, _ := st.bus.Snapshot(ctx, role.Hookrunner)
	configMap, _ := st.configMap()
	spans := st.traces.Trace(trace)
	has := func(name string) bool {
		return slices.ContainsFunc(spans, func(sp tracesink.Span) bool { return sp.Name == name })
	}
	return len(hooks.GetHookrunner().GetDone()) > 0 && has("reset") && has("write ConfigMap") && bytes.Contains(configMap, []byte(`-Recovering":""`))
}

func (st *story) configMap() ([]byte, error) {
	return os.ReadFile(filepath.Join(st.dir.Service(role.Cmwriter), deviceinfo.Name(nodeName)+".yaml"))
}

func (st *story) printConfigMap() error {
	text, err := st.configMap()
	var object corev1.ConfigMap
	if err = errors.Join(err, yaml.Unmarshal(text, &object)); err != nil {
		return err
	}
	delete(object.Data, deviceinfo.KeyDigest) // no person can read it
	text, err = yaml.Marshal(object.Data)
	st.heading("3. What schedulers read in the ConfigMap " + object.Namespace + "/" + object.Name + ".")
	fmt.Fprint(st.out, string(text))
	return err
}

// until prints facts until done is true of one. It passes nil for any other update.
func (st *story) until(ctx context.Context, done func(*pb.Fact) bool) error {
	for finished := done(nil); !finished; {
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case u := <-st.updates:
			var f *pb.Fact
			switch u := u.(type) {
			case bus.Peer:
				st.health = u.GetUpgrader().GetHealth()
			case bus.Entry:
				f = u.GetFact()
			}
			st.tell(f)
			finished = done(f)
		}
	}
	return nil
}

// tell prints a fact, less what would only clutter the story: the flaky chip's waits for
// a reset that never comes, and the group's chips dropping off the bus to boot.
func (st *story) tell(f *pb.Fact) {
	if blocked := f.GetResetBlocked(); blocked != nil && npu.ChipID(blocked.GetChip()) == flakyChip && !st.staying {
		return
	}
	if f.GetResetStarted() != nil || f.GetResetFinished() != nil {
		st.resetting = f.GetResetStarted() != nil
	}
	if faults := f.GetFaults(); faults != nil && st.resetting {
		faults.Events = slices.DeleteFunc(faults.Events, func(e *pb.FaultEvent) bool { return npu.Code(e.GetCode()) == npu.CodeDropped })
	}
	st.print(slices.DeleteFunc(history.Items(&pb.JournalEntry{Fact: f}), func(it history.Item) bool {
		return it.Kind == history.KindCommand || it.Kind == history.KindPolicy || it.Kind == history.KindBlindness
	})...)
}

func (st *story) pause(ctx context.Context, d time.Duration) {
	ctx, cancel := st.clock.WithTimeout(ctx, d)
	defer cancel()
	_ = st.until(ctx, func(*pb.Fact) bool { return false }) // ends only with the context
}

func (st *story) heading(text string) { fmt.Fprintf(st.out, "\n%s\n\n", text) }

func (st *story) print(lines ...history.Item) {
	for _, line := range lines {
		chip := ""
		if line.Chip != nil {
			chip = line.Chip.Name(st.health.GetInventory().GetNamePrefix())
		}
		fmt.Fprintf(st.out, "  %5.1fs  %-12s %s\n", line.Time.Sub(st.began).Seconds(), chip, words.Safe(line.Text))
	}
}

// flakyCode picks a code that a few occurrences escalate.
func flakyCode(rules *pb.Policy) (code npu.Code, best *pb.FrequencyRule) {
	for _, rule := range rules.GetRules().GetFrequency() {
		for _, c := range rule.GetCodes() {
			if ordinary(rules, c) && rule.GetTimes() <= 5 && (best == nil || rule.GetTimes() == 3) {
				code, best = npu.Code(c), rule
			}
		}
	}
	return code, best
}

// stuckCode picks a code that calls for a reset, and for nothing more.
func stuckCode(rules *pb.Policy) (npu.Code, bool) {
	for _, e := range rules.GetTable().GetEntries() {
		counted := slices.ContainsFunc(rules.GetRules().GetFrequency(), func(r *pb.FrequencyRule) bool { return slices.Contains(r.GetCodes(), e.GetCode()) })
		if e.GetLevel() == pb.Level_LEVEL_RESTART_NPU && ordinary(rules, e.GetCode()) && !counted {
			return npu.Code(e.GetCode()), true
		}
	}
	return 0, false
}

// ordinary reports whether the driver can raise the code, and nothing treats it specially.
func ordinary(rules *pb.Policy, c uint64) bool {
	code := npu.Code(c)
	timed := slices.ContainsFunc(rules.GetRules().GetDuration(), func(r *pb.DurationRule) bool { return slices.Contains(r.GetCodes(), c) })
	return c < 1<<32 && !timed && !code.Network() && code != npu.CodeDropped && code != npu.CodeResetFinished
}
