package core_test

import (
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/npuguard/npuguard/internal/model/hang"
	"github.com/npuguard/npuguard/internal/model/npu"
	"github.com/npuguard/npuguard/internal/model/stamp"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

// jobs are what runs on a rig's chips.
type jobs struct {
	settings hang.Settings
	on       map[npu.ChipID]*job
	samples  int
}

// job has its counters rise by the same amounts at each sample.
type job struct {
	pids                []int32
	core                int64
	rise, total         [3]int64 // memory, traffic, CPU
	failing, lacking    string   // names of readings
	processesUnreadable bool
}

func (j *job) sample() (s hang.Sample, err error) {
	if j == nil {
		return s, nil
	} else if j.processesUnreadable {
		return hang.Sample{Unlisted: true}, errors.New("no processes")
	}
	read := func(name string, value int64) hang.Reading {
		if strings.Contains(j.failing, name) {
			err = errors.New("no " + name)
			return hang.Reading{}
		} else if strings.Contains(j.lacking, name) {
			return hang.Reading{Absent: true}
		}
		return hang.Reading{Value: value, Read: true}
	}
	for i := range j.total {
		j.total[i] += j.rise[i]
	}
	s = hang.Sample{PIDs: j.pids, Core: read("core", j.core), Memory: read("memory", j.total[0]), Traffic: read("traffic", j.total[1]), CPU: read("cpu", j.total[2])}
	return s, err
}

func (r *rig) sample(rest time.Duration) time.Duration {
	chips, rest := r.BeginSamples(r.now, rest)
	for _, chip := range chips {
		r.jobs.samples++
		s, err := r.jobs.on[chip].sample()
		r.Sampled(chip, s, err, r.now)
	}
	return rest
}

// actOnJobs plays these verbs:
//
//	hangs off|SAMPLES        the settings: the defaults, with that many still samples for a hang
//	job CHIP [pid=N]... [core=N] [memory=N] [traffic=N] [cpu=N] [fail=NAMES] [lack=NAMES] [unlisted]
//	                         what runs from now on; memory, traffic and cpu are the rise in a minute
//	samples, evidence        count the samples since the last count; show what the state says of hangs
//	reset [CHIP], reboot     a reset begins or ends; the node has booted anew
func (p *player) actOnJobs(verb string, args []string) {
	switch verb {
	case "hangs":
		if p.jobs.settings = (hang.Settings{}); args[0] != "off" {
			p.jobs.settings = hang.Defaults()
			p.jobs.settings.Samples = int64(p.number(args[0]))
		}
		p.WatchHangs(p.jobs.settings, p.now)
	case "job":
		p.setJob(npu.ChipID(p.number(args[0])), args[1:])
	case "samples":
		p.say("%d samples", p.jobs.samples)
		p.jobs.samples = 0
	case "evidence":
		for _, h := range p.saved.GetHangs() {
			p.say("chip %d, pids %v, since %v: core %d, memory %d (%t), traffic %d (%t), cpu %d", h.GetChip(), h.GetPids(), stamp.From(h.GetSince()).Sub(p.began),
				h.GetCorePercent(), h.GetMemoryChange(), h.MemoryChange != nil, h.GetTraffic(), h.Traffic != nil, h.GetCpuSeconds())
		}
		for _, u := range p.saved.GetUnsampled() {
			p.say("chip %d is not sampled: %s", u.GetChip(), u.GetCause())
		}
	case "reset":
		var reset *pb.Reset
		if len(args) > 0 {
			reset = &pb.Reset{Id: "reset", Group: []*pb.Chip{{Id: uint32(p.number(args[0]))}}}
		}
		p.Resetting(reset)
	case "reboot":
		p.now.Boot += "+"
		p.began.Boot = p.now.Boot
		p.restart()
	}
}

func (p *player) setJob(chip npu.ChipID, args []string) {
	j := &job{}
	if p.jobs.on == nil {
		p.jobs.on = map[npu.ChipID]*job{}
	} else if old := p.jobs.on[chip]; old != nil {
		j.total = old.total
	}
	for _, arg := range args {
		switch name, value, _ := strings.Cut(arg, "="); name {
		case "pid":
			j.pids = append(j.pids, int32(p.number(value)))
		case "core":
			j.core = int64(p.number(value))
		case "fail":
			j.failing = value
		case "lack":
			j.lacking = value
		case "unlisted":
			j.processesUnreadable = true
		default:
			j.rise[slices.Index([]string{"memory", "traffic", "cpu"}, name)] = int64(p.number(value))
		}
	}
	p.jobs.on[chip] = j
}
