package upgrader

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/npuguard/npuguard/internal/bus"
	"github.com/npuguard/npuguard/internal/bus/shell"
	"github.com/npuguard/npuguard/internal/host/retry"
	"github.com/npuguard/npuguard/internal/model/npu"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

// Real time, since they bound and pace I/O.
const (
	// The time-out doubles when it strikes, or a slow driver would be asked again for ever while it still worked.
	firstRereadTimeout = 15 * time.Second
	maxRereadTimeout   = 10 * time.Minute
	// rereadPause follows every request for a chip. The reading comes by way of the
	// journal, a little after the reply, and a detector that is down must not be hammered.
	rereadPause = 250 * time.Millisecond
)

// reader asks the detector for the readings on which deadlines fire.
type reader struct {
	sh         *shell.Shell
	everything bool // facts may have been missed, so the whole node must be read again
	busy       bool // with everything
	asked      []npu.ChipID
	timeout    time.Duration
}

func (r *reader) ask(step *shell.Step, due []npu.ChipID) {
	if r.everything && !r.busy {
		r.everything, r.busy = false, true
		r.call(step, &pb.RereadRequest{}, func(err error) { r.everything, r.busy = r.everything || err != nil, false })
	}
	// One call for each chip, so that a chip that is slow to answer holds no other's release up.
	for _, id := range due {
		if !slices.Contains(r.asked, id) {
			r.asked = append(r.asked, id)
			r.call(step, &pb.RereadRequest{Chips: []uint32{uint32(id)}}, func(error) {
				r.asked = slices.DeleteFunc(r.asked, func(other npu.ChipID) bool { return other == id })
			})
		}
	}
}

// call makes the request in the background, and runs done on the loop.
func (r *reader) call(step *shell.Step, req *pb.RereadRequest, done func(error)) {
	timeout := r.timeout
	step.After(func() {
		r.sh.Go(func(ctx context.Context) error {
			_, err := bus.Reread.AskWithin(ctx, r.sh.Bus, req, timeout)
			retry.Pause(ctx, rereadPause)
			return r.sh.Do(ctx, func(*shell.Step) {
				if errors.Is(err, context.DeadlineExceeded) {
					r.timeout = min(2*timeout, maxRereadTimeout)
				} else if err == nil {
					r.timeout = firstRereadTimeout
				}
				done(err)
			})
		})
	})
}
