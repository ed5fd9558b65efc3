package detector

import (
	"context"
	"errors"
	"time"

	"github.com/npuguard/npuguard/internal/driver"
	"github.com/npuguard/npuguard/internal/npu"
	"github.com/npuguard/npuguard/services/detector/core"
)

// lossNotice is how long the driver may take to report that a hang has cost the subscription.
const lossNotice = 3 * time.Second

// look asks the driver about one chip, and reports whether it answered.
func (s *service) look(ctx context.Context, chip npu.ChipID, reading bool) (answered bool) {
	if !s.takeTurn(ctx) {
		return false
	}
	defer s.endTurn()
	var glance bool
	s.track(func(t *core.Tracker) {
		answered = t.BeginLook(chip, reading, s.sh.Clock.Now())
		glance = answered && t.Glance(chip) && !s.cfg.LinkProbe
	})
	if !answered {
		return false
	}
	look, err := s.ask(ctx, chip, glance)
	if ctx.Err() != nil {
		return false
	}
	hung := errors.Is(err, context.DeadlineExceeded)
	s.track(func(t *core.Tracker) {
		if err != nil {
			t.LookFailed(chip, err, hung, s.sh.Clock.Now())
		} else {
			t.Looked(chip, look, s.sh.Clock.Now())
		}
		if hung || t.HasEvents() {
			s.news.Raise()
		}
	})
	if hung && !errors.Is(err, driver.ErrStillHangs) && s.unsubscribed != nil {
		// The subscription must be made again before the next look, which may hang too.
		select {
		case <-s.unsubscribed:
		case <-time.After(lossNotice):
		case <-ctx.Done():
		}
	}
	return err == nil
}

func (s *service) ask(ctx context.Context, chip npu.ChipID, glance bool) (core.Look, error) {
	health, err := s.cfg.Driver.Health(ctx, chip)
	look := core.Look{Critical: health == driver.Critical}
	if err == nil && (!glance || health != driver.Healthy) {
		if look.Codes, err = s.cfg.Driver.Codes(ctx, chip); err == nil {
			look.AllUBoEDown = s.allUBoEDown(ctx, chip, look.Codes)
			look.LinkDown, err = s.linkDown(ctx, chip, look.Codes)
		}
		if err != nil && !errors.Is(err, context.DeadlineExceeded) {
			// Only the health call can tell a chip that has just dropped from one that will not answer.
			if _, again := s.cfg.Driver.Health(ctx, chip); errors.Is(again, driver.ErrDropped) {
				err = again
			} else if look.Critical && s.heartbeatLost(chip) {
				return core.Look{Critical: true, Codes: []npu.Code{npu.CodeDropped}}, nil
			}
		}
	}
	if errors.Is(err, driver.ErrDropped) {
		return core.Look{OffBus: true}, nil
	}
	return look, err
}

func (s *service) heartbeatLost(chip npu.ChipID) (lost bool) {
	s.track(func(t *core.Tracker) { lost = t.Active(chip, npu.CodeDropped) })
	return lost
}

func (s *service) linkDown(ctx context.Context, chip npu.ChipID, codes []npu.Code) (bool, error) {
	var probe bool
	s.track(func(t *core.Tracker) { probe = t.HasNetwork() && (s.cfg.LinkProbe || t.LinkInDoubt(chip, codes)) })
	if !probe {
		return false, nil
	}
	up, err := s.cfg.Driver.LinkUp(ctx, chip)
	if errors.Is(err, driver.ErrUnsupported) {
		return false, nil
	}
	return err == nil && !up, err
}

// allUBoEDown gives nil rather than blind the chip, whose other faults can still be seen.
func (s *service) allUBoEDown(ctx context.Context, chip npu.ChipID, codes []npu.Code) *bool {
	var ask bool
	s.track(func(t *core.Tracker) { ask = t.UBoEInDoubt(chip, codes) })
	if !ask {
		return nil
	}
	all, err := s.cfg.Driver.AllUBoEPortsDown(ctx, chip)
	if err != nil {
		s.sh.Log.Debug("cannot tell how many UBoE ports are down", "chip", chip, "error", err)
		return nil
	}
	return &all
}
