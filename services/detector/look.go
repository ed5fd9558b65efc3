package detector

import (
	"context"
	"errors"

	"github.com/npuguard/npuguard/internal/driver"
	"github.com/npuguard/npuguard/internal/model/npu"
	"github.com/npuguard/npuguard/services/detector/core"
)

// beginLook has the driver asked about one chip, and answers the requests that wait for that.
func (s *service) beginLook(ctx context.Context, chip npu.ChipID) {
	var (
		requests      []request
		begun, glance bool
		wait          = s.patience()
	)
	s.track(func(t *core.Tracker) {
		if t.Hangs(chip) {
			wait = 0
		}
		if begun = t.BeginLook(chip, len(s.requests[chip]) > 0, s.sh.Clock.Now()); begun {
			requests, glance = s.requests[chip], t.Glance(chip) && !s.cfg.LinkProbe
			delete(s.requests, chip)
		}
	})
	if !begun {
		return
	}
	s.run(ctx, task{
		work: func(ctx context.Context) { answer(requests, s.look(ctx, chip, glance)) }, wait: wait, limit: s.cfg.AnswerLimit,
		overdue: func(cause error) {
			s.track(func(t *core.Tracker) { t.LookOverdue(chip, cause) })
			answer(requests, false)
		},
	})
}

// look reports whether the driver answered.
func (s *service) look(ctx context.Context, chip npu.ChipID, glance bool) bool {
	look, err := s.ask(ctx, chip, glance)
	if err == nil {
		s.inquire(ctx, chip, look)
	}
	if ctx.Err() != nil {
		return false
	}
	s.track(func(t *core.Tracker) {
		if err != nil {
			t.LookFailed(chip, err, errors.Is(err, context.DeadlineExceeded), s.sh.Clock.Now())
		} else {
			t.Looked(chip, look, s.sh.Clock.Now())
		}
		if t.HasEvents() {
			s.news.Raise()
		}
	})
	return err == nil
}

func (s *service) ask(ctx context.Context, chip npu.ChipID, glance bool) (look core.Look, _ error) {
	health, err := s.cfg.Driver.Health(ctx, chip)
	if err == nil && (!glance || health != driver.Healthy) {
		look.Codes, err = s.cfg.Driver.Codes(ctx, chip)
		if err == nil && len(look.Codes) > 0 && health == driver.Healthy {
			health, err = s.cfg.Driver.Health(ctx, chip) // the fault may have come between the two calls
		}
		if err == nil {
			s.askPorts(ctx, chip, &look)
			err = s.askLink(ctx, chip, &look)
		}
		if err != nil && !errors.Is(err, context.DeadlineExceeded) {
			// Only the health call can tell a chip that has just dropped from one that will not answer.
			if _, again := s.cfg.Driver.Health(ctx, chip); errors.Is(again, driver.ErrDropped) {
				err = again
			} else if health == driver.Critical && s.heartbeatLost(chip) {
				look, err = core.Look{Codes: []npu.Code{npu.CodeDropped}}, nil
			}
		}
	}
	if errors.Is(err, driver.ErrDropped) {
		return core.Look{OffBus: true}, nil
	}
	look.Health = health.Severity()
	return look, err
}

func (s *service) heartbeatLost(chip npu.ChipID) (lost bool) {
	s.track(func(t *core.Tracker) { lost = t.Active(chip, npu.CodeDropped) })
	return lost
}

// askLink goes by the port where it can, and else by the network probe.
func (s *service) askLink(ctx context.Context, chip npu.ChipID, look *core.Look) error {
	var port, doubt, always bool
	s.track(func(t *core.Tracker) {
		port, doubt, always = t.PortInDoubt(chip, look.Codes), t.LinkInDoubt(chip, look.Codes), t.HasNetwork() && s.cfg.LinkProbe
	})
	if port {
		switch up, err := s.cfg.Driver.PortUp(ctx, chip); {
		case err == nil && !up:
			look.LinkDown = true
			return nil
		case err == nil:
			doubt = false
		case !errors.Is(err, driver.ErrUnsupported):
			s.sh.Log.Debug("cannot tell whether the port has a link", "chip", chip, "error", err)
			look.PortUnknown, look.LinkDown = true, doubt
		}
	}
	if !doubt && !always {
		return nil
	}
	up, err := s.cfg.Driver.LinkUp(ctx, chip)
	if errors.Is(err, driver.ErrUnsupported) {
		return nil
	}
	look.LinkDown = err == nil && !up
	return err
}

// askPorts never blinds the chip, whose other faults can still be seen.
func (s *service) askPorts(ctx context.Context, chip npu.ChipID, look *core.Look) {
	var ask bool
	s.track(func(t *core.Tracker) { ask = t.A5PortsInDoubt(chip, look.Codes) })
	if !ask {
		return
	}
	ports, err := s.cfg.Driver.Ports(ctx, chip)
	if look.PortsUnknown = err != nil; look.PortsUnknown {
		s.sh.Log.Debug("cannot tell which ports are down", "chip", chip, "error", err)
		return
	}
	look.Ports = new(core.Ports(ports))
}
