package allocator

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"golang.org/x/sync/semaphore"

	"github.com/npuguard/npuguard/internal/bus"
	"github.com/npuguard/npuguard/internal/bus/shell"
	"github.com/npuguard/npuguard/internal/driver"
	"github.com/npuguard/npuguard/internal/host/wakeup"
	"github.com/npuguard/npuguard/internal/model/npu"
	"github.com/npuguard/npuguard/internal/model/stamp"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
	"github.com/npuguard/npuguard/services/allocator/core"
)

// This file surveys chips, and destroys the vNPUs that we made and no pod has.

const (
	// splitLimit is how long the driver may take to make or destroy a vNPU, in real time. A fence waits for it.
	splitLimit = callLimit / 2
	// lateLimit is how long the id of a new vNPU is awaited even so. The call keeps every reset of the node
	// waiting, so it must end, and before its intent does.
	lateLimit = core.GrantLife - splitLimit
)

// workshop lets one job at a time use the driver, so that a survey still holds when it is acted on. It is taken before the gate.
type workshop struct {
	turn *semaphore.Weighted
	due  wakeup.Signal
	// changed holds a chip on which a vNPU has come or gone. One will do: the detector reads every chip's.
	changed chan uint32
}

func (w *workshop) noteChange(chip uint32) {
	select {
	case w.changed <- chip:
	default:
	}
}

func (w *workshop) use(ctx context.Context, work func() error) error {
	if err := w.turn.Acquire(ctx, 1); err != nil {
		return fmt.Errorf("the allocator is held up by the driver: %w", err)
	}
	defer w.turn.Release(1)
	return work()
}

func (s *service) openWorkshop() {
	if s.cfg.Splits() {
		s.workshop = &workshop{semaphore.NewWeighted(1), wakeup.New(), make(chan uint32, 1)}
		s.sh.Go(s.keepTidying)
		s.sh.Go(s.keepDetectorTold)
	}
}

// keepDetectorTold has the inventory, and so the ConfigMap, follow at once and not at the detector's next refresh.
func (s *service) keepDetectorTold(ctx context.Context) error {
	for {
		select {
		case <-ctx.Done():
			return nil
		case chip := <-s.workshop.changed:
			call, cancel := context.WithTimeout(ctx, callLimit)
			if _, err := bus.Reread.Ask(call, s.sh.Bus, &pb.RereadRequest{Chips: []uint32{chip}, Vnpus: true}); err != nil {
				s.sh.Log.Debug("the detector has not read the vNPUs again", "cause", err)
			}
			cancel()
		}
	}
}

func (s *service) planSurveys(step *shell.Step, now stamp.Stamp) {
	if s.workshop == nil {
		return
	}
	due, next := s.ledger.SurveysDue(now)
	if len(due) > 0 {
		s.workshop.due.Raise()
	}
	if next > 0 {
		step.WakeAt(now.Add(next))
	}
}

func (s *service) keepTidying(ctx context.Context) error {
	for wakeup.Wait(ctx, s.workshop.due) {
		due, err := ask(ctx, s.sh, func(step *shell.Step) ([]uint32, error) {
			due, _ := s.ledger.SurveysDue(step.Now())
			return due, nil
		})
		if err != nil {
			return err
		}
		for _, chip := range due {
			// The books keep what went wrong, and have it tried again.
			if err := s.workshop.use(ctx, func() error { return s.tidy(ctx, chip) }); err != nil {
				s.sh.Log.Debug("cannot tidy a chip's vNPUs", "chip", chip, "cause", err)
			}
		}
	}
	return nil
}

// tidy surveys a chip, and destroys what it can of our unused vNPUs there. The workshop must be held.
func (s *service) tidy(ctx context.Context, chip uint32) error {
	all, failure := s.cfg.Splitter.VNPUs(ctx, npu.ChipID(chip))
	var has []*pb.Vnpu
	var used []uint32
	for _, v := range all {
		if has = append(has, v.Vnpu); v.Used {
			used = append(used, v.GetId())
		}
	}
	toDestroy, err := ask(ctx, s.sh, func(step *shell.Step) (bool, error) {
		return s.ledger.Surveyed(step.Now(), chip, has, used, failure), nil
	})
	if failure != nil {
		return fmt.Errorf("the driver does not list the chip's vNPUs: %w", failure)
	}
	if !toDestroy {
		return err
	}
	listing, cancel := context.WithTimeout(ctx, listLimit)
	defer cancel()
	objects, unlisted := s.cfg.Kube.Pods("").List(listing, s.ownPods())
	pods := s.readPods(objects)
	return s.locked(ctx, exclusive, func() error {
		if err := s.sh.Do(ctx, s.askKubelet(ctx)); err != nil {
			return err
		}
		for {
			if tried, err := s.destroyOne(ctx, chip, pods, unlisted); !tried {
				return err
			}
		}
	})
}

func (s *service) destroyOne(ctx context.Context, chip uint32, pods []*core.Pod, unlisted error) (tried bool, _ error) {
	var intent *core.Split // these two belong to the loop
	var doomed *pb.Vnpu
	v, err := ask(ctx, s.sh, func(step *shell.Step) (*pb.Vnpu, error) {
		intent, doomed = s.ledger.Doom(step.Now(), chip, pods, unlisted)
		return doomed, nil
	})
	if err != nil {
		s.book(ctx, func() {
			if intent != nil {
				s.ledger.NotDestroyed(intent, doomed, err, false)
			}
		})
	}
	if v == nil {
		return false, err
	}
	call, cancel := context.WithTimeout(context.WithoutCancel(ctx), splitLimit) // to cut it short would lose the record
	defer cancel()
	if err := s.cfg.Splitter.DestroyVNPU(call, npu.ChipID(chip), v.GetId()); err != nil {
		s.book(ctx, func() { s.ledger.NotDestroyed(intent, v, err, errors.Is(err, driver.ErrUnanswered)) })
		return true, nil
	}
	s.sh.Log.Info("destroyed a vNPU that no pod has", "chip", chip, "vnpu", v.GetId(), "template", v.GetTemplate())
	s.workshop.noteChange(chip)
	s.book(ctx, func() { s.ledger.Destroyed(intent, v) })
	return true, nil
}

// book enters what the driver did, even if the caller has given up or the bus is away.
func (s *service) book(ctx context.Context, outcome func()) {
	_ = s.sh.Tell(context.WithoutCancel(ctx), func(*shell.Step) { outcome() }) // fails only when the service stops
}

func (s *service) logStrays(problems []string) {
	for _, problem := range problems {
		if !slices.Contains(s.saved.GetVnpuProblems(), problem) {
			s.sh.Log.Warn("some AI cores are not on offer", "cause", problem)
		}
	}
}
