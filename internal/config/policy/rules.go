package policy

import (
	"strings"

	"github.com/npuguard/npuguard/internal/config/configfile"
	"github.com/npuguard/npuguard/internal/model/pick"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

// The ranges are the Ascend Device Plugin's, in seconds, but for windows under a minute.
const (
	maxTimeWindow     = 864_000
	maxTimes          = 100
	maxFaultTimeout   = 600
	maxRecoverTimeout = 86_400
	// neverRelease is the largest release window, and means the same as 0.
	neverRelease = 1 << 32
	// shortWindow is the least window that passes without a warning.
	shortWindow = 60
)

// CompileRules is the part of [Compile] that reads faultCustomization.json. Its codes are checked
// against table, which may be nil. The result may share memory with lastGood.
func CompileRules(src configfile.Source, lastGood *pb.Rules, table *pb.CodeTable) (*pb.Rules, []*pb.Problem) {
	return compileRules(src, lastGood, table, false)
}

func compileRules(src configfile.Source, lastGood *pb.Rules, table *pb.CodeTable, starter bool) (*pb.Rules, []*pb.Problem) {
	const noRules = "no chip is isolated for failing often or for long"
	if src.Missing() && countRules(lastGood) == 0 && lastGood.GetAutofillReleaseSeconds() == 0 {
		return lastGood, []*pb.Problem{{File: src.Name, Warning: true, Message: "there is no such file, so " + noRules}}
	}
	root, report, ok := configfile.Parse(src)
	if !ok {
		return lastGood, report.Problems()
	}
	rules := readRules(root, lastGood, &codeCheck{table: table}, func(o configfile.Object, r *pb.FrequencyRule) {
		if starter {
			addStarter(o, r)
		}
	})
	if rules == nil {
		return lastGood, report.Problems()
	}
	if countRules(rules) == 0 {
		report.Warnf("there are no rules, so " + noRules)
	}
	return rules, report.Problems()
}

func fileFields() []string {
	return []string{"FaultFrequency", "FaultDuration", "AutofillReleaseTimeWindow", "GraceTolerance"}
}

func frequencyFields() []string {
	return []string{"EventId", "TimeWindow", "Times", "FaultHandling", "ReleaseTimeWindow", fieldProbation, fieldBackoff, fieldMaxReleases}
}

func countRules(r *pb.Rules) int { return len(r.GetFrequency()) + len(r.GetDuration()) }

// readRules gives nil if the file is refused. It lets amend change each valid frequency rule.
func readRules(root configfile.Value, lastGood *pb.Rules, codes *codeCheck, amend func(configfile.Object, *pb.FrequencyRule)) *pb.Rules {
	file, ok := root.Object(fileFields()...)
	if !ok {
		return nil
	}
	frequency, duration := file.Field("FaultFrequency").List(), file.Field("FaultDuration").List()
	// Likely another file saved under this name, or the rules wrapped in something.
	if file.Field("FaultFrequency").Absent() && file.Field("FaultDuration").Absent() && file.HasUnknown() {
		root.Errorf(`there are unknown fields and no rules: to have none, write "FaultFrequency": []`)
		return nil
	}
	if len(frequency)+len(duration) > MaxRules {
		root.Errorf("more than %d rules", MaxRules)
		return nil
	}
	if !checkGraceTolerance(file.Field("GraceTolerance")) {
		return nil
	}
	rules := &pb.Rules{
		Frequency: section[*pb.FrequencyRule]{
			fields: frequencyFields(),
			read: func(o configfile.Object) (*pb.FrequencyRule, bool) {
				r, ok := readFrequency(o)
				if ok {
					amend(o, r)
				}
				return r, ok
			},
			codes:    codes,
			setCodes: func(r *pb.FrequencyRule, codes []uint64) { r.Codes = codes },
		}.compile(frequency, lastGood.GetFrequency()),
		Duration: section[*pb.DurationRule]{
			fields:   []string{"EventId", "FaultTimeout", "RecoverTimeout", "FaultHandling"},
			read:     readDuration,
			codes:    codes,
			setCodes: func(r *pb.DurationRule, codes []uint64) { r.Codes = codes },
		}.compile(duration, lastGood.GetDuration()),
	}
	autofill := file.Field("AutofillReleaseTimeWindow").Extension().Else("it keeps the value it had")
	seconds, ok := autofill.Whole(0, neverRelease)
	rules.AutofillReleaseSeconds = uint32(seconds % neverRelease)
	if !ok {
		rules.AutofillReleaseSeconds = lastGood.GetAutofillReleaseSeconds()
	} else if seconds > 0 && seconds < shortWindow {
		autofill.Warnf("AutofillReleaseTimeWindow is in seconds, and %d is under a minute", seconds)
	}
	// Kept rules count too, or a run of bad files could grow a policy without end.
	if countRules(rules) > MaxRules {
		root.Errorf("more than %d rules, with those kept in place of invalid ones", MaxRules)
		return nil
	}
	if countCodes(rules.Frequency)+countCodes(rules.Duration) > MaxRuleCodes {
		root.Errorf("the rules name more than %d codes", MaxRuleCodes)
		return nil
	}
	return rules
}

func readFrequency(o configfile.Object) (*pb.FrequencyRule, bool) {
	window, windowOK := o.Field("TimeWindow").Whole(1, maxTimeWindow)
	times, timesOK := o.Field("Times").Whole(1, maxTimes)
	level, levelOK := readLevel(o.Field("FaultHandling"))
	release, releaseOK := o.Field("ReleaseTimeWindow").Whole(0, neverRelease)
	if !windowOK || !timesOK || !levelOK || !releaseOK {
		return nil, false
	}
	mayWait := level == pb.Level_LEVEL_MANUALLY_SEPARATE_NPU
	if release == neverRelease && !mayWait {
		o.Field("ReleaseTimeWindow").Errorf(
			"%s needs a ReleaseTimeWindow from 1 to %d: only ManuallySeparateNPU may wait for a person", level.Label(), int64(neverRelease-1))
		return nil, false
	}
	if window < shortWindow {
		o.Field("TimeWindow").Forgive("a TimeWindow under 60 seconds", configfile.DropsRule)
	}
	if release > 0 && release < shortWindow {
		o.Field("ReleaseTimeWindow").Forgive("a ReleaseTimeWindow under 60 seconds", configfile.DropsRule)
	}
	// Up to MindCluster 7.3 there was no such field.
	if release == 0 && !mayWait {
		release = window
		o.Field("ReleaseTimeWindow").Warnf(
			"this %s rule has no ReleaseTimeWindow, so it releases a chip after its TimeWindow, %d s, without the fault", level.Label(), window)
	}
	r := &pb.FrequencyRule{WindowSeconds: uint32(window), Times: uint32(times), Level: level, ReleaseSeconds: uint32(release % neverRelease)}
	return r, readRelapse(o, r)
}

func readDuration(o configfile.Object) (*pb.DurationRule, bool) {
	fault, faultOK := o.Field("FaultTimeout").Whole(0, maxFaultTimeout)
	quiet, quietOK := o.Field("RecoverTimeout").Whole(0, maxRecoverTimeout)
	level, levelOK := readLevel(o.Field("FaultHandling"))
	if level == pb.Level_LEVEL_MANUALLY_SEPARATE_NPU {
		o.Field("FaultHandling").Errorf("a duration rule goes no higher than SeparateNPU: add a frequency rule to reach ManuallySeparateNPU")
		return nil, false
	}
	return &pb.DurationRule{FaultTimeoutSeconds: uint32(fault), RecoverTimeoutSeconds: uint32(quiet), Level: level},
		faultOK && quietOK && levelOK
}

func readLevel(v configfile.Value) (pb.Level, bool) {
	written, ok := v.Text()
	if !ok {
		return 0, false
	}
	if level, _ := pb.ParseLevel(written); level != pb.Level_LEVEL_UNSPECIFIED {
		if written != level.Label() {
			v.Forgive("a level that is not spelt exactly", configfile.DropsRule)
		}
		return level, true
	}
	labels := pick.Each(pb.Levels()[1:], pb.Level.Label)
	if meant, found := configfile.Suggest(written, labels); found {
		v.Errorf("%.40q is not a level: did you mean %q?", written, meant)
	} else {
		v.Errorf("%.40q is not a level: use one of %s", written, strings.Join(labels, ", "))
	}
	return 0, false
}

// checkGraceTolerance looks at a section that serves online reset, which we do not have, only
// because a wrong type in it makes the Ascend Device Plugin reject the file. It reports false if
// the section has swallowed a field that belongs elsewhere.
func checkGraceTolerance(v configfile.Value) bool {
	if v.Absent() {
		return true
	}
	names := []string{"WaitProcessReadCMTime", "WaitDeviceResetTime", "WaitFaultSelfHealingTime", "WaitFlushingCMTime"}
	o, ok := v.Unused().Object(names...)
	for _, name := range names {
		o.Field(name).Whole(0, neverRelease)
	}
	return ok
}
