package allocator

import (
	"context"

	"github.com/npuguard/npuguard/internal/bus/shell"
	"github.com/npuguard/npuguard/internal/model/pick"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
	"github.com/npuguard/npuguard/services/allocator/core"
)

// Allocate has a limit of its own, since kubelet sets none and admits no pod while it waits.
func (s *service) Allocate(ctx context.Context, offered []core.Device) (chips []*pb.Chip, err error) {
	devices := deviceIDs(offered)
	ctx, cancel := context.WithTimeout(ctx, callLimit)
	defer cancel()
	if err := s.refuseEarly(ctx, devices); err != nil {
		return nil, err
	}
	if s.cfg.Volcano {
		pod, err := s.takeTurn(ctx, len(devices))
		if err != nil {
			return nil, err
		}
		if pod != nil {
			return s.grantChosen(ctx, offered, pod)
		}
	}
	err = s.locked(ctx, shared, func() error {
		chips, err = ask(ctx, s.sh, func(step *shell.Step) ([]*pb.Chip, error) {
			if err := s.ledger.Renamed(offered); err != nil {
				return nil, err
			}
			return s.ledger.Grant(step.Now(), devices)
		})
		return err
	})
	return chips, err
}

func deviceIDs(devices []core.Device) []core.DeviceID {
	return pick.Each(devices, func(d core.Device) core.DeviceID { return d.ID })
}

// refuseEarly spares kubelet the wait for a bus that is away, where the answer would be no.
func (s *service) refuseEarly(ctx context.Context, devices []core.DeviceID) error {
	if s.sh.Current() {
		return nil
	}
	var refusal error
	if err := s.sh.Tell(ctx, func(*shell.Step) { refusal = s.ledger.Refusal(devices) }); err != nil {
		return err
	}
	return refusal
}
