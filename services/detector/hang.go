package detector

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/npuguard/npuguard/internal/config/configfile"
	"github.com/npuguard/npuguard/internal/config/hangconfig"
	"github.com/npuguard/npuguard/internal/driver"
	"github.com/npuguard/npuguard/internal/model/hang"
	"github.com/npuguard/npuguard/internal/model/npu"
	"github.com/npuguard/npuguard/internal/model/pick"
	"github.com/npuguard/npuguard/internal/model/stamp"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
	"github.com/npuguard/npuguard/services/detector/core"
)

// Activity is the part of the driver that tells how much a chip's processes do.
// MemoryUse and Traffic give [driver.ErrUnsupported] for a chip that has no on-chip memory, or no network.
type Activity interface {
	// Tenants lists the processes that hold the chip's memory.
	Tenants(ctx context.Context, chip npu.ChipID) ([]driver.PID, error)
	// Containers lists those in which the processes run, and reports whether that could be told.
	Containers(pids []driver.PID) ([]*pb.Claimant, bool)
	// CoreUse and MemoryUse are in percent.
	CoreUse(ctx context.Context, chip npu.ChipID) (int64, error)
	MemoryUse(ctx context.Context, chip npu.ChipID) (int64, error)
	// Traffic counts packets, and CPUTime seconds.
	Traffic(ctx context.Context, chip npu.ChipID) (int64, error)
	CPUTime(ctx context.Context, chip npu.ChipID, pids []driver.PID) (int64, error)
}

func (s *service) takeHangConfig(src configfile.Source) []*pb.Problem {
	settings, problems := hangconfig.Compile(src)
	if !configfile.HasError(problems) {
		s.watchHangs(settings)
	}
	return problems
}

func (s *service) watchHangs(settings hang.Settings) {
	s.track(func(t *core.Tracker) { t.WatchHangs(settings, s.sh.Clock.Now()) })
	s.tasks.Raise()
}

// beginSamples samples the chips that are due, each beside the others and the polls. It shortens the poller's rest to the next.
func (s *service) beginSamples(now stamp.Stamp, rest time.Duration) time.Duration {
	var chips []npu.ChipID
	s.track(func(t *core.Tracker) { chips, rest = t.BeginSamples(now, rest) })
	for _, chip := range chips {
		s.sh.Go(func(ctx context.Context) error {
			sample, err := s.sample(ctx, chip)
			if ctx.Err() != nil {
				return ctx.Err()
			}
			if err != nil {
				s.sh.Log.Debug("cannot sample a chip for a hang", "chip", chip, "error", err)
			}
			s.track(func(t *core.Tracker) {
				if t.Sampled(chip, sample, err, s.sh.Clock.Now()); t.Urgency() != core.Never {
					s.news.Raise()
				}
			})
			return nil
		})
	}
	return rest
}

// sample costs an idle chip one call. A busy one is read in full, as the baseline for the next. The error is that of the first reading that failed.
func (s *service) sample(ctx context.Context, chip npu.ChipID) (sample hang.Sample, failure error) {
	d := s.cfg.Driver
	pids, err := d.Tenants(ctx, chip)
	if err != nil {
		return hang.Sample{Unlisted: true}, err
	}
	if s.noteTenants(chip, pids); len(pids) == 0 {
		return sample, nil
	}
	needed := func(value int64, err error) hang.Reading {
		failure = cmp.Or(failure, err)
		return hang.Reading{Value: value, Read: err == nil}
	}
	optional := func(value int64, err error) hang.Reading {
		if errors.Is(err, driver.ErrUnsupported) {
			return hang.Reading{Absent: true}
		}
		return needed(value, err)
	}
	sample.PIDs, sample.Core = pick.As[int32](pids), needed(d.CoreUse(ctx, chip))
	sample.Memory, sample.CPU = optional(d.MemoryUse(ctx, chip)), needed(d.CPUTime(ctx, chip, pids))
	if failure == nil { // or the dearest reading would be made for a sample that cannot count
		sample.Traffic = optional(d.Traffic(ctx, chip))
	}
	return sample, failure
}
