package detector

import (
	"context"
	"errors"
	"sync"

	"github.com/npuguard/npuguard/internal/driver"
	"github.com/npuguard/npuguard/internal/model/words"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
	"github.com/npuguard/npuguard/services/detector/core"
)

// DiePolicy is the driver's multi-die policy: whether the two chips of an A3 card may go to different containers.
type DiePolicy interface {
	SingleDie(ctx context.Context) (bool, error)
	SetSingleDie(ctx context.Context, on bool) error
}

// dies is what the service knows of that policy.
type dies struct {
	sync.Mutex      // held while the driver is asked
	set        bool // by this process
}

// keepDiePolicy sets the policy once, and again whenever the driver has another, as it does after it was reloaded.
// It does not wait for the driver.
func (s *service) keepDiePolicy(inventory *pb.Inventory) {
	if s.cfg.Dies == nil || inventory.GetProduct() != pb.Product_PRODUCT_A3 || !s.dies.TryLock() {
		return
	}
	s.sh.Go(func(ctx context.Context) error {
		defer s.dies.Unlock()
		s.setDiePolicy(ctx)
		return nil
	})
}

func (s *service) setDiePolicy(ctx context.Context) {
	want := s.cfg.SingleDie
	if s.dies.set {
		// A policy that cannot be read is not known to be lost.
		if have, err := s.cfg.Dies.SingleDie(ctx); err != nil || have == want {
			return
		}
		s.sh.Log.Warn("the driver has lost its multi-die policy, or another program has changed it")
	}
	err := s.cfg.Dies.SetSingleDie(ctx, want)
	if ctx.Err() != nil {
		return
	}
	var problem error
	switch s.dies.set = err == nil; {
	case err == nil:
		s.sh.Log.Info("the multi-die policy is set", "single_die", want)
	case errors.Is(err, driver.ErrUnsupported) && !want:
		s.dies.set = true // a driver with no such policy keeps the chips of a card together
	case want:
		problem = errors.New(words.Save("single-die mode cannot be turned on, so a container may need both chips of a card: %v", err))
	default:
		problem = errors.New(words.Save("the multi-die policy cannot be set, and stays as it was: %v", err))
	}
	var changed bool
	if s.track(func(t *core.Tracker) { changed = t.SetDieProblem(problem) }); !changed {
		return
	}
	if s.news.Raise(); problem != nil {
		s.sh.Log.Warn("the driver refuses the multi-die policy", "cause", problem)
	}
}
