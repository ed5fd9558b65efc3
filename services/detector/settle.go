package detector

import (
	"context"

	"github.com/npuguard/npuguard/internal/bus/shell"
	"github.com/npuguard/npuguard/internal/host/wakeup"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
	"github.com/npuguard/npuguard/services/detector/core"
)

// This file answers those who must know that the verdict is fresh, or else what it lacks.

// Gather waits for the first round of looks too, as the saved state may be of any age until then.
func (s *service) Gather(ctx context.Context) error {
	if !wakeup.Wait(ctx, s.started) {
		return ctx.Err()
	}
	return s.sh.Do(ctx, func(*shell.Step) { s.flush = true })
}

// active answers beside the loop, which may be stuck in a write.
func (s *service) active(context.Context, *pb.ActiveRequest) (*pb.ActiveResponse, error) {
	resp := &pb.ActiveResponse{}
	s.track(func(t *core.Tracker) { resp.Chips, resp.Switches = t.ActiveNow(), t.SwitchesNow() })
	return resp, nil
}
