// Package hangconfig reads hangDetectionConfig.json.
package hangconfig

import (
	"math"

	"github.com/npuguard/npuguard/internal/config/configfile"
	"github.com/npuguard/npuguard/internal/model/hang"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

// Compile reads the file as the Ascend Device Plugin does, and warns where that is likely a surprise.
// A missing file gives the defaults. If a problem is an error, the settings must not be used.
func Compile(src configfile.Source) (hang.Settings, []*pb.Problem) {
	if src.Missing() {
		return hang.Defaults(), nil
	}
	var s hang.Settings
	root, report, ok := configfile.Parse(src)
	if ok {
		s = read(root)
	}
	return s, report.Problems()
}

func read(root configfile.Value) (s hang.Settings) {
	file, ok := root.Object("HangDetection")
	section := file.Field("HangDetection")
	if !ok {
		return s
	}
	if section.Absent() {
		section.Warnf("there is no HangDetection, so hang detection is off")
		return s
	}
	o, ok := section.Object("Enabled", "Threshold")
	if !ok {
		return s
	}
	s.Enabled = enabled(o.Field("Enabled"))
	if limits := o.Field("Threshold"); !limits.Absent() {
		readLimits(limits, &s)
	} else if s.Samples = hang.Defaults().Samples; s.Enabled {
		limits.Warnf("there is no Threshold, so each is 0 and no hang is ever found")
	}
	return s
}

func enabled(v configfile.Value) bool {
	switch written, _ := v.Bare(); {
	case v.Absent():
		v.Warnf("Enabled is missing, so hang detection is off")
	case written == "true", written == "false":
		return written == "true"
	case v.Is("true"), v.Is("false"):
		v.Forgive("true or false in quotes", configfile.RejectsFile)
		return v.Is("true")
	default:
		v.Errorf("Enabled needs true or false")
	}
	return false
}

func readLimits(v configfile.Value, s *hang.Settings) {
	const cores, memory, traffic, cpu, samples = "AICoreUtilization", "HbmMemoryDelta", "TrafficDelta", "CPUTimeDelta", "DetectDuration"
	o, ok := v.Object(cores, memory, traffic, cpu, samples)
	if !ok {
		return
	}
	limit := func(name string, least, fallback int64) (n int64) {
		field := o.Field(name)
		if !field.Absent() {
			if n, ok = field.Whole(math.MinInt32, math.MaxInt32); !ok {
				return 0
			}
		}
		switch {
		case n < least && !field.Absent():
			field.Warnf("%s is below %d, so it is taken for %d", name, least, fallback)
			return fallback
		case n < least:
			return fallback
		case n == 0 && name != memory && s.Enabled:
			field.Warnf("%s is 0 or missing, and nothing is below that, so no hang is ever found", name)
		}
		return n
	}
	d := hang.Defaults()
	s.CorePercent, s.MemoryRise = limit(cores, 0, d.CorePercent), limit(memory, 0, d.MemoryRise)
	s.Traffic, s.CPUSeconds, s.Samples = limit(traffic, 0, d.Traffic), limit(cpu, 0, d.CPUSeconds), limit(samples, 1, d.Samples)
}
