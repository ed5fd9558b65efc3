// Package hang decides from samples whether a chip's processes have stopped working. It does no I/O.
package hang

import (
	"slices"
	"time"

	"github.com/npuguard/npuguard/internal/model/pick"
	"github.com/npuguard/npuguard/internal/model/stamp"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

// Interval is the time between two samples. The limits are amounts for each interval.
const Interval = time.Minute

// maxUnlisted is how many lists of a chip's processes must fail in a row before the job is taken to be gone.
const maxUnlisted = 5

// Settings say what counts as a hang. The zero value is off.
type Settings struct {
	Enabled bool `json:"enabled"`
	// A sample is still if the AI cores' use, the traffic and the CPU time are below these, and memory has risen by no more.
	CorePercent int64 `json:"aiCoreUtilization"`
	MemoryRise  int64 `json:"hbmMemoryDelta"`
	Traffic     int64 `json:"trafficDelta"`
	CPUSeconds  int64 `json:"cpuTimeDelta"`
	// Samples is how many still ones in a row make a hang.
	Samples int64 `json:"detectDuration"`
}

// Defaults are the settings of a node that has no file.
func Defaults() Settings {
	return Settings{Enabled: true, CorePercent: 5, MemoryRise: 0, Traffic: 100, CPUSeconds: 5, Samples: 5}
}

// Reading is one value of a sample. The zero value is a reading that failed, or was not made.
type Reading struct {
	Value int64
	Read  bool
	// Absent says that the chip has no such thing, so that its test is left out.
	Absent bool
}

// Sample is one look at what a chip's processes do. Traffic and CPU count from any start.
type Sample struct {
	PIDs                       []int32
	Unlisted                   bool // the driver could not list the processes, so nothing else was read
	Core, Memory, Traffic, CPU Reading
}

// gauge is the last good reading of one kind.
type gauge struct {
	value int64
	at    stamp.Stamp // zero if there is none
}

// step takes a reading, and returns the change since the last good one, and over how many intervals. That is 0 if it cannot tell.
func (g *gauge) step(r Reading, now stamp.Stamp) (change, intervals int64) {
	if !r.Read {
		return 0, 0
	}
	if g.at != (stamp.Stamp{}) {
		change, intervals = r.Value-g.value, max(1, int64(now.Sub(g.at).Round(Interval)/Interval))
	}
	*g = gauge{r.Value, now}
	return change, intervals
}

// Watch follows one chip. The zero value has seen nothing.
type Watch struct {
	pids                 []int32
	unlisted             int // samples in a row
	memory, traffic, cpu gauge
	still                int64       // samples in a row
	since                stamp.Stamp // of the sample before those
	hang                 *pb.Hang
}

// Resume goes on with a hang that was found before a restart.
func Resume(h *pb.Hang) Watch { return Watch{pids: h.GetPids(), hang: h} }

// Hang returns the evidence while the chip hangs, and else nil. It names no chip or pod, and is the same while the hang lasts.
func (w *Watch) Hang() *pb.Hang { return w.hang }

// Take judges a sample. Any reading that shows work ends a hang. Else a sample that lacks a reading counts neither way.
func (w *Watch) Take(s Sample, limits Settings, now stamp.Stamp) {
	if w.unlisted++; s.Unlisted && w.unlisted < maxUnlisted {
		return
	}
	w.unlisted = 0
	pids := pick.Ascending(s.PIDs)
	if len(pids) == 0 {
		*w = Watch{}
		return
	}
	if !slices.Equal(pids, w.pids) {
		*w = Watch{pids: pids}
	}
	memory, ofMemory := w.memory.step(s.Memory, now)
	traffic, ofTraffic := w.traffic.step(s.Traffic, now)
	cpu, ofCPU := w.cpu.step(s.CPU, now)
	// A counter that has fallen was cleared, and may have counted anything.
	moved := func(rise, intervals, limit int64) bool { return intervals > 0 && (rise < 0 || rise/intervals >= limit) }
	whole := s.Core.Read && ofCPU > 0 && (ofMemory > 0 || s.Memory.Absent) && (ofTraffic > 0 || s.Traffic.Absent)
	busy := s.Core.Read && s.Core.Value >= limits.CorePercent
	if busy || ofMemory > 0 && memory > limits.MemoryRise || moved(traffic, ofTraffic, limits.Traffic) || moved(cpu, ofCPU, limits.CPUSeconds) {
		w.still, w.hang = 0, nil
	} else if whole {
		w.still++
	}
	if w.still == 0 {
		w.since = now
	}
	if !whole || w.hang != nil || w.still < limits.Samples {
		return
	}
	w.hang = &pb.Hang{Pids: pids, Since: w.since.Proto(), CorePercent: s.Core.Value, CpuSeconds: cpu / ofCPU}
	if ofMemory > 0 {
		w.hang.MemoryChange = &memory
	}
	if ofTraffic > 0 {
		w.hang.Traffic = new(traffic / ofTraffic)
	}
}
