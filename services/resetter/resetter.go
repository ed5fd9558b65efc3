// Package resetter hot-resets idle faulty chips, one group at a time. The rules are in
// package core; this package feeds it from the bus and carries out its tasks.
package resetter

import (
	"context"
	"log/slog"
	"time"

	"github.com/npuguard/npuguard/internal/driver"
	"github.com/npuguard/npuguard/internal/npu"
	"github.com/npuguard/npuguard/internal/role"
	"github.com/npuguard/npuguard/internal/shell"
	"github.com/npuguard/npuguard/internal/span"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
	"github.com/npuguard/npuguard/services/resetter/core"
)

// maxUnwatched is the longest gap between two tasks, as when the bus is down, that leaves an
// idle spell unbroken. It is in real time, since it is I/O that stalls.
const maxUnwatched = 30 * time.Second

// Config is what the resetter is started with.
type Config struct {
	core.Config
	// Driver is closed whenever it is not needed, and must work again afterwards.
	Driver driver.Driver
}

// Run runs the resetter until the context ends.
func Run(ctx context.Context, opts shell.Options, cfg Config) error {
	if err := cfg.Check(); err != nil {
		return shell.BadStart(err)
	}
	defer cfg.Driver.Close()
	return shell.Run(ctx, opts, shell.Spec{
		Role:  role.Resetter,
		Watch: []role.Role{role.Upgrader, role.Allocator, role.Hookrunner},
		Restore: func(_ context.Context, sh *shell.Shell, saved *pb.Snapshot) (shell.Service, error) {
			s := &service{
				sh: sh, machine: core.New(cfg.Config, sh.Epoch, saved.GetResetter()),
				hands: &hands{sh: sh, driver: cfg.Driver, fence: cfg.Fence},
				// At most one task is out, so the loop never blocks on these.
				work: make(chan core.Task, 1), quiet: make(chan struct{}, 1),
			}
			if sh.Damaged {
				s.machine.Forfeit()
			}
			sh.Go(s.labour)
			return s, nil
		},
	})
}

type service struct {
	sh      *shell.Shell
	machine *core.Machine
	hands   *hands
	work    chan core.Task
	quiet   chan struct{}

	driverUsed bool
}

func (s *service) Fact(step *shell.Step, f *pb.Fact)  { s.machine.Fact(step.Now(), step.Sequence(), f) }
func (s *service) Peer(_ *shell.Step, p *pb.Snapshot) { s.machine.Peer(p) }
func (s *service) Gap(*shell.Step)                    { s.machine.Gap() }

func (s *service) Save(snapshot *pb.Snapshot) {
	snapshot.Body = &pb.Snapshot_Resetter{Resetter: s.machine.State()}
}

func (s *service) Decide(step *shell.Step) []string {
	out := s.machine.Decide(step.Now())
	if out.Changed {
		step.Changed()
	}
	for _, f := range out.Facts {
		step.Publish(f)
		step.After(func() { logFact(s.sh.Log, f) })
	}
	for _, sp := range out.Spans {
		step.Trace(sp)
	}
	if out.Wake != nil {
		step.WakeAt(*out.Wake)
	}
	if out.Task != nil {
		s.driverUsed = true
		step.After(func() { s.work <- *out.Task })
	} else if out.Quiet && s.driverUsed {
		s.driverUsed = false
		select {
		case s.quiet <- struct{}{}:
		default:
		}
	}
	if !s.machine.HasHealth() {
		return []string{"the upgrader's verdict"}
	}
	return nil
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

func logFact(log *slog.Logger, f *pb.Fact) {
	if id := span.Context(f.GetTraceparent()).TraceID(); id != "" {
		log = log.With("trace_id", id)
	}
	switch body := f.GetBody().(type) {
	case *pb.Fact_ResetStarted:
		info := body.ResetStarted.GetInfo()
		var group, codes []string
		for _, chip := range info.GetGroup() {
			group = append(group, chip.GetName())
		}
		for _, code := range info.GetCodes() {
			codes = append(codes, npu.Code(code).String())
		}
		log.Info("reset started", "reset", info.GetId(), "chip", info.GetChip(), "group", group, "codes", codes, "tokens_left", info.GetTokensLeft())
	case *pb.Fact_ResetFinished:
		end := body.ResetFinished
		log = log.With("reset", end.GetInfo().GetId(), "chip", end.GetInfo().GetChip())
		if len(end.GetNotes()) > 0 {
			log = log.With("notes", end.GetNotes())
		}
		if result := end.GetResult(); result.GetOutcome() == pb.Outcome_OUTCOME_SUCCEEDED {
			log.Info("reset succeeded")
		} else {
			log.Warn("reset did not succeed", "outcome", core.OutcomeName(result.GetOutcome()), "cause", result.GetError())
		}
	case *pb.Fact_ResetBlocked:
		if b := body.ResetBlocked; b.GetCause() != pb.BlockCause_BLOCK_CAUSE_UNSPECIFIED {
			log.Info("reset held back", "chip", b.GetChip(), "cause", core.CauseName(b.GetCause()), "detail", b.GetDetail())
		}
	}
}
