package resetter

import (
	"context"
	"time"

	"github.com/npuguard/npuguard/internal/bus/shell"
	"github.com/npuguard/npuguard/internal/host/wakeup"
	"github.com/npuguard/npuguard/internal/model/outage"
	"github.com/npuguard/npuguard/internal/model/words"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
	"github.com/npuguard/npuguard/services/resetter/core"
)

// maxUnwatched is the longest gap between two tasks, as when the bus is down, that leaves an
// idle spell unbroken. It is in real time, since it is I/O that stalls.
const maxUnwatched = 30 * time.Second

// lookDelay, in real time, lets news reach kubelet and the ConfigMap before we begin to look for
// processes. That starts a driver worker and leads to writes, and only begins a long idle wait.
const lookDelay = 30 * time.Millisecond

// service feeds the machine, and hands its tasks to one goroutine, and the wait for a check's plugins to another.
type service struct {
	sh      *shell.Shell
	machine *core.Machine
	hands   *hands
	work    chan core.Task
	checks  chan core.Task
	quiet   wakeup.Signal // asks for the driver to be closed
	keeper  *keeper       // nil without a sentinel
	outages shell.Outages

	driverUsed bool      // since it was last closed
	heard      time.Time // when a peer last had news
}

func (s *service) Fact(step *shell.Step, f *pb.Fact)  { s.machine.Fact(step.Now(), step.Sequence(), f) }
func (s *service) Peer(_ *shell.Step, p *pb.Snapshot) { s.heard = time.Now(); s.machine.Peer(p) }
func (s *service) Gap(step *shell.Step)               { s.machine.Gap(step.Sequence()); s.outages.Repeat() }

func (s *service) Save(snapshot *pb.Snapshot) {
	snapshot.Body = &pb.Snapshot_Resetter{Resetter: s.machine.State()}
}

func (s *service) Decide(step *shell.Step) []string {
	out := s.machine.Decide(step.Now(), &pb.Position{StoreId: step.StoreID(), Sequence: step.Sequence()})
	if out.Changed {
		step.Changed()
	}
	for _, f := range out.Facts {
		step.Publish(f)
		step.After(func() { logFact(s.sh.Log, f) })
	}
	s.outages.Tell(step, outage.OfResetter(s.machine.State()))
	if s.keeper != nil {
		asked := core.AsksReboot(s.machine.State().GetReboots())
		step.After(func() { s.keeper.want(asked) })
	}
	step.Trace(out.Spans...)
	step.WakeAt(out.Wake...)
	if out.Check != nil {
		step.After(func() { s.checks <- *out.Check })
	}
	if out.Task != nil {
		s.driverUsed = true
		var delay time.Duration
		if out.Task.Kind == core.ListProcesses || out.Task.Kind == core.Survey {
			delay = lookDelay - time.Since(s.heard)
		}
		step.After(func() { time.AfterFunc(delay, func() { s.work <- *out.Task }) })
	} else if out.Quiet && s.driverUsed {
		s.driverUsed = false
		s.quiet.Raise()
	}
	if !s.machine.HasHealth() {
		return []string{words.Save("the upgrader to report the chips' health")}
	}
	return nil
}

// awaitChecks has the hookrunner run each check.
func (s *service) awaitChecks(ctx context.Context) error {
	for {
		select {
		case <-ctx.Done():
			return nil
		case task := <-s.checks:
			answer := s.hands.do(ctx, task)
			if err := ctx.Err(); err != nil {
				return err
			}
			if err := s.sh.Do(ctx, func(*shell.Step) { s.machine.Checked(answer) }); err != nil {
				return err
			}
		}
	}
}

// labour runs the tasks, and closes the driver between them, so never during one.
func (s *service) labour(ctx context.Context) error {
	var rested time.Time
	for {
		select {
		case <-ctx.Done():
			return nil
		case task := <-s.work:
			stalled := time.Since(rested) > maxUnwatched
			answer := s.hands.do(ctx, task)
			rested = time.Now()
			// A task that was cut short by a shutdown has no outcome: the next start judges it.
			if err := ctx.Err(); err != nil {
				return err
			}
			if err := s.sh.Do(ctx, func(*shell.Step) {
				if stalled {
					s.machine.Lapse()
				}
				s.machine.Answer(answer)
			}); err != nil {
				return err
			}
		case <-s.quiet:
			if err := s.hands.driver.Close(); err != nil {
				s.sh.Log.Warn("cannot close the driver", "cause", err)
			}
		}
	}
}
