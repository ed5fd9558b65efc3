// Package stamp represents time so that a stepped wall clock changes no decision.
// It reads no clock, which lets the pure cores use it.
package stamp

import (
	"time"

	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

// Stamp is one reading of the node's clocks.
type Stamp struct {
	Boot   string        // the kernel's boot id
	Uptime time.Duration // CLOCK_BOOTTIME
	Wall   time.Time     // for display, and for the gap across a reboot
}

// Add returns the stamp that the clocks would show d later.
func (s Stamp) Add(d time.Duration) Stamp {
	return Stamp{Boot: s.Boot, Uptime: s.Uptime + d, Wall: s.Wall.Add(d)}
}

// Sub returns the time from earlier to s. Across a reboot only the wall clock can
// tell, and a negative gap is zero. A wait that must outlast reboots needs a [Timeline].
func (s Stamp) Sub(earlier Stamp) time.Duration {
	if s.Boot == earlier.Boot {
		return s.Uptime - earlier.Uptime
	}
	return max(s.Wall.Sub(earlier.Wall), 0)
}

// Until returns how long s has left before deadline. A deadline from another boot has passed.
func (s Stamp) Until(deadline Stamp) time.Duration {
	if s.Boot != deadline.Boot {
		return 0
	}
	return max(deadline.Uptime-s.Uptime, 0)
}

// Stepped reports whether the wall clock was set between earlier and s, or the node rebooted.
func (s Stamp) Stepped(earlier Stamp) bool {
	return s.Boot != earlier.Boot || (s.Wall.Sub(earlier.Wall)-s.Sub(earlier)).Abs() > time.Second
}

// Proto returns the stamp's wire form.
func (s Stamp) Proto() *pb.Stamp {
	return &pb.Stamp{BootId: s.Boot, BootNanos: int64(s.Uptime), WallNanos: s.Wall.UnixNano()}
}

// From reads a stamp's wire form.
func From(s *pb.Stamp) Stamp {
	return Stamp{Boot: s.GetBootId(), Uptime: time.Duration(s.GetBootNanos()), Wall: time.Unix(0, s.GetWallNanos())}
}

// Millis reads Unix milliseconds, of which 0 is no time.
func Millis(ms int64) time.Time {
	if ms == 0 {
		return time.Time{}
	}
	return time.UnixMilli(ms).UTC()
}
