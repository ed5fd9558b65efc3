package upgrader

import (
	"context"
	"time"

	"github.com/npuguard/npuguard/internal/bus"
	"github.com/npuguard/npuguard/internal/bus/shell"
	"github.com/npuguard/npuguard/internal/host/retry"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

// Real time, since they bound and pace I/O.
const (
	// brakePatience is the longest that an isolation waits for a hub that answers slowly. The bus gives up on a silent one sooner.
	brakePatience = 20 * time.Second
	// brakePause follows a question, as the answer comes by way of the journal.
	brakePause = 100 * time.Millisecond
)

// askBrake asks whether the fleet's limit lets the rules take chips out. If nobody says, they do.
func (s *service) askBrake(step *shell.Step) {
	req := s.core.Asking()
	if req == nil || s.asking {
		return
	}
	s.asking = true
	step.After(func() {
		s.sh.Go(func(ctx context.Context) error {
			if _, failure := bus.Brake.AskWithin(ctx, s.sh.Bus, req, brakePatience); failure != nil && ctx.Err() == nil {
				s.sh.Log.Warn("the fleet's isolation limit cannot be asked, so the rules go ahead", "chips", req.GetChips(), "cause", failure)
				if err := s.sh.Do(ctx, func(step *shell.Step) {
					step.Publish(&pb.Fact{Body: &pb.Fact_Brake{Brake: &pb.Brake{Unanswered: true}}})
				}); err != nil {
					return err
				}
			}
			retry.Pause(ctx, brakePause)
			return s.sh.Do(ctx, func(*shell.Step) { s.asking = false })
		})
	})
}
