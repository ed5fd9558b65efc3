package cmwriter

import (
	"context"
	"fmt"
	"time"

	"github.com/npuguard/npuguard/internal/bus"
	"github.com/npuguard/npuguard/internal/role"
	"github.com/npuguard/npuguard/internal/shell"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

// answerTimeout is how long, in real time, the upgrader may take to say that it is there.
const answerTimeout = 10 * time.Second

// gate keeps a new UpdateTime off old news: a heartbeat says that the health still holds, which only a running upgrader knows.
type gate struct {
	pace
	open bool // only for the decision that follows the answer
}

// cleared reports whether the heartbeat may be written now. If not, it asks.
func (n *node) cleared(step *shell.Step) bool {
	g := &n.gate
	if g.open || !g.ready(step) {
		return g.open
	}
	g.busy = true
	n.request(step, func(ctx context.Context) error {
		ctx, cancel := context.WithTimeout(ctx, answerTimeout)
		defer cancel()
		if _, err := bus.Status(role.Upgrader).Ask(ctx, n.sh.Bus, &pb.StatusRequest{}); err != nil {
			return fmt.Errorf("the upgrader does not answer: %w", err)
		}
		return nil
	}, func(step *shell.Step, err error) {
		g.open = err == nil
		g.done(step, 0, err, n.sh.Log, "confirm the health")
	})
	return false
}
