package resetter

import (
	"context"
	"errors"
	"time"

	"github.com/npuguard/npuguard/internal/bus"
	"github.com/npuguard/npuguard/internal/model/role"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

// writePatience, in real time, is the longest that a reset waits for the ConfigMap. The fence is enough without it.
const writePatience = 2 * time.Second

// awaitWrite returns once the ConfigMap shows the reset, so that schedulers know of it before its chips go down.
func (h *hands) awaitWrite(ctx context.Context, id string) {
	ctx, cancel := context.WithTimeout(ctx, writePatience)
	defer cancel()
	_, err := bus.AwaitWrite.Ask(ctx, h.sh.Bus, &pb.AwaitWriteRequest{ResetId: id})
	if errors.Is(err, bus.ErrUnserved) {
		// The cluster's cmwriter cannot be asked from here, so it gets all the time.
		if status, _ := bus.Status(role.Bus).Ask(ctx, h.sh.Bus, &pb.StatusRequest{}); status.GetClusterWriter() {
			<-ctx.Done()
		}
	} else if err != nil && !errors.Is(err, context.Canceled) {
		h.sh.Log.Warn("going ahead before the ConfigMap shows the reset", "reset", id, "cause", err)
	}
}
