package resetter

import (
	"context"
	"errors"
	"math"
	"sync"
	"time"

	"github.com/cenkalti/backoff/v7"
	"google.golang.org/protobuf/proto"

	"github.com/npuguard/npuguard/internal/bus"
	"github.com/npuguard/npuguard/internal/bus/shell"
	"github.com/npuguard/npuguard/internal/driver"
	"github.com/npuguard/npuguard/internal/model/npu"
	"github.com/npuguard/npuguard/internal/model/occasion"
	"github.com/npuguard/npuguard/internal/model/pick"
	"github.com/npuguard/npuguard/internal/model/words"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
	"github.com/npuguard/npuguard/services/resetter/core"
)

// Time allowed for I/O, so on the real clock.
const (
	// callLimit bounds a call to the allocator or the detector, tries included.
	callLimit = 10 * time.Second
	// absentLimit is how long nobody may be serving a call before it is given up. It rides out a restart.
	absentLimit = 3 * time.Second
	// One request for hooks is waited on for a time that doubles between these two. A hookrunner
	// that dies after taking it sends nothing, and asking again runs no plugin twice.
	firstHookPatience = time.Second
	maxHookPatience   = 20 * time.Second
	// maxGuardAge is how long after the last look at the processes the driver may still be called.
	maxGuardAge = 10 * time.Second
)

// hands carries out the core's tasks, one at a time but for the hooks of a check. It decides nothing.
type hands struct {
	sh      *shell.Shell
	driver  driver.Driver
	fence   bool
	guarded time.Time // real time at which the processes were last listed
}

func (h *hands) do(ctx context.Context, t core.Task) (a core.Answer) {
	var err error
	switch t.Kind {
	case core.ListProcesses:
		a.Sights = look(ctx, t.Chips, h.processes)
	case core.Recheck:
		a.LockHeld, err = lockHeld(ctx, h.sh.Dir)
		a.Sights = look(ctx, t.Chips, h.processes)
		h.guarded = time.Now()
	case core.Confirm:
		a.Sights = look(ctx, t.Chips, h.processesAndHealth)
		a.LockHeld, err = lockHeld(ctx, h.sh.Dir)
	case core.Survey:
		a.Sights = look(ctx, t.Chips, h.processesAndHealth)
	case core.Evict:
		a.Evict, err = h.evict(ctx, t)
	case core.CheckBoot:
		a.Sights = look(ctx, t.Chips, h.booted)
	case core.ReadCodes:
		a.Sights = look(ctx, t.Chips, h.codes)
	case core.Reset:
		if a.Late = time.Since(h.guarded) > maxGuardAge; !a.Late {
			err = h.reset(ctx, t)
		}
	case core.AwaitLock:
		a.LockHeld, err = lockHeld(ctx, h.sh.Dir)
	case core.Fence:
		a.Fence, err = ask(ctx, h.sh, bus.Fence, func() *pb.FenceRequest {
			return &pb.FenceRequest{ResetId: t.ID, Chips: t.Chips, Deadline: h.sh.Clock.Now().Add(core.FenceLife).Proto()}
		})
	case core.Lift:
		if a.LockHeld, err = lockHeld(ctx, h.sh.Dir); !a.LockHeld && h.fence {
			err = h.unfence(ctx, t.ID)
		}
	case core.Unfence:
		if h.fence {
			err = h.unfence(ctx, t.ID)
		}
	case core.RunHooks:
		var written sync.WaitGroup
		if t.Hooks.GetHook() == pb.Hook_HOOK_PRE_RESET {
			written.Go(func() { h.awaitWrite(ctx, t.ID) })
		}
		a.Hooks, err = h.runHooks(ctx, t)
		written.Wait()
	case core.Slot:
		a.Granted, err = h.slot(ctx, t)
	case core.Reread:
		err = h.reread(ctx, t.Chips)
	}
	if err != nil {
		a.Err = err.Error()
	}
	return a
}

func look(ctx context.Context, chips []uint32, see func(context.Context, *core.Sight) error) []core.Sight {
	sights := make([]core.Sight, len(chips))
	for i, chip := range chips {
		sights[i].Chip = npu.ChipID(chip)
		if err := see(ctx, &sights[i]); err != nil {
			sights[i].Err = err.Error()
		}
	}
	return sights
}

func (h *hands) processes(ctx context.Context, s *core.Sight) error {
	pids, err := h.driver.Processes(ctx, s.Chip)
	s.PIDs, s.Occupied = pick.As[int32](pids), errors.Is(err, driver.ErrOccupied)
	if err != nil {
		// Only the health query tells a drop from other trouble.
		_, why := h.driver.Health(ctx, s.Chip)
		s.Dropped = errors.Is(why, driver.ErrDropped)
	}
	return err
}

func (h *hands) processesAndHealth(ctx context.Context, s *core.Sight) error {
	health, err := h.driver.Health(ctx, s.Chip)
	if err != nil && !errors.Is(err, driver.ErrDropped) {
		s.Unjudged = err.Error()
	}
	s.Healthy = err == nil && health == driver.Healthy
	return h.processes(ctx, s)
}

func (h *hands) booted(ctx context.Context, s *core.Sight) error {
	up, err := h.driver.Booted(ctx, s.Chip)
	s.Booted = up && err == nil
	return err
}

func (h *hands) codes(ctx context.Context, s *core.Sight) (err error) {
	if _, err = h.driver.Health(ctx, s.Chip); err == nil {
		s.Codes, err = h.driver.Codes(ctx, s.Chip)
	}
	return err
}

func (h *hands) reset(ctx context.Context, t core.Task) error {
	ctx, cancel := h.sh.Clock.WithDeadline(ctx, t.Deadline)
	defer cancel()
	err := h.driver.Reset(ctx, npu.ChipID(t.Chips[0]), driver.InBand)
	if err != nil && errors.Is(context.Cause(ctx), context.DeadlineExceeded) {
		return errors.New(words.Save("it did not return within %v", words.Duration(core.CallLimit)))
	}
	return err
}

func (h *hands) runHooks(ctx context.Context, t core.Task) (resp *pb.RunHooksResponse, err error) {
	ctx, cancel := h.sh.Clock.WithDeadline(ctx, t.Deadline)
	defer cancel()
	why := errors.New(words.Save("its time ran out"))
	patience := backoff.ExponentialBackOff{InitialInterval: firstHookPatience, Multiplier: 2, MaxInterval: maxHookPatience}
	if bus.Retry(ctx, h.sh.Log, "waiting for the hookrunner", func() error {
		for err = context.DeadlineExceeded; ctx.Err() == nil && errors.Is(err, context.DeadlineExceeded); {
			try, cancel := context.WithTimeout(ctx, patience.NextBackOff())
			resp, err = bus.RunHooks.AskTraced(try, h.sh.Bus, t.Hooks, occasion.Of(t.Hooks).GetTraceparent())
			cancel()
		}
		if err != nil && ctx.Err() == nil {
			why = err
		}
		return err
	}) != nil {
		return nil, why
	}
	return resp, nil
}

// slot asks once: the core asks again, and meanwhile the chips must be watched.
func (h *hands) slot(ctx context.Context, t core.Task) (bool, error) {
	ctx, cancel := context.WithTimeout(ctx, callLimit)
	defer cancel()
	resp, err := bus.Slot.Ask(ctx, h.sh.Bus, &pb.SlotRequest{Seconds: uint32(math.Ceil(t.Lease.Seconds()))})
	if errors.Is(err, bus.ErrUnreachable) {
		err = errors.New(words.Save("the bus is down, or was started without --hub-url"))
	}
	return resp.GetGranted(), err
}

// evict asks once, as the driver must be asked again before another try.
func (h *hands) evict(ctx context.Context, t core.Task) (*pb.EvictResponse, error) {
	// The allocator needs a moment past the deadline to say what it did.
	ctx, cancel := context.WithTimeout(ctx, core.EvictLife+absentLimit)
	defer cancel()
	resp, err := bus.Evict.Ask(ctx, h.sh.Bus, &pb.EvictRequest{Group: t.Chips, Faulty: t.Faulty, Deadline: h.sh.Clock.Now().Add(core.EvictLife).Proto()})
	if err != nil {
		return nil, err
	}
	return resp, nil
}

func (h *hands) unfence(ctx context.Context, id string) error {
	_, err := ask(ctx, h.sh, bus.Unfence, func() *pb.UnfenceRequest { return &pb.UnfenceRequest{ResetId: id} })
	return err
}

func (h *hands) reread(ctx context.Context, chips []uint32) error {
	resp, err := ask(ctx, h.sh, bus.Reread, func() *pb.RereadRequest { return &pb.RereadRequest{Chips: chips} })
	if len(resp.GetUnread()) > 0 {
		return errors.New(words.Save("the driver did not answer for chips %v", resp.GetUnread()))
	}
	return err
}

// ask makes a call that is safe to repeat, until it is answered or its time is up.
func ask[Req, Resp proto.Message](ctx context.Context, sh *shell.Shell, call bus.Call[Req, Resp], request func() Req) (resp Resp, err error) {
	ctx, cancel := context.WithTimeout(ctx, callLimit)
	defer cancel()
	tries, stop := context.WithTimeout(ctx, absentLimit)
	defer stop()
	// The error to report is the last try's, not the time-out that ended the tries.
	_ = bus.Retry(tries, sh.Log, "waiting for an answer to "+string(call), func() error {
		resp, err = call.Ask(ctx, sh.Bus, request())
		return err
	})
	return resp, err
}
