package configfile

import (
	"maps"
	"slices"
	"strings"

	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

// places says where each field of the three files belongs.
func places() map[string]string {
	const (
		top       = "at the top of " + RulesName
		rule      = "in a rule"
		frequency = "in a FaultFrequency rule"
		duration  = "in a FaultDuration rule"
		limits    = "in Threshold, in " + HangName
		grace     = "in GraceTolerance"
		plugin    = "in an entry of " + PluginsName
	)
	known := map[string]string{
		"FaultFrequency": top, "FaultDuration": top, "AutofillReleaseTimeWindow": top, "GraceTolerance": top,
		"EventId": rule, "FaultHandling": rule,
		"TimeWindow": frequency, "Times": frequency, "ReleaseTimeWindow": frequency,
		"ProbationWindow": frequency, "ReleaseBackoff": frequency, "MaxReleases": frequency,
		"FaultTimeout": duration, "RecoverTimeout": duration,
		"WaitProcessReadCMTime": grace, "WaitDeviceResetTime": grace, "WaitFaultSelfHealingTime": grace,
		"pluginName": plugin, "state": plugin, "hooks": plugin, "timeoutSeconds": plugin, "remote": plugin,
		"HangDetection": "at the top of " + HangName, "AICoreUtilization": limits, "HbmMemoryDelta": limits,
		"TrafficDelta": limits, "CPUTimeDelta": limits, "DetectDuration": limits,
	}
	for _, level := range pb.CodeLevels() {
		known[level.Label()+"Codes"] = "at the top of " + TableName
		if !level.Restartable() {
			known[level.Label()+"NetworkCodes"] = "at the top of " + TableName
		}
	}
	return known
}

// placeOf finds the field that a word names, and where it belongs. If loosely, a misspelling will do.
func placeOf(word string, loosely bool) (name, place string, found bool) {
	known := places()
	names := slices.Sorted(maps.Keys(known))
	if i := slices.IndexFunc(names, func(name string) bool { return strings.EqualFold(name, word) }); i >= 0 {
		name, found = names[i], true
	} else if loosely {
		name, found = Suggest(word, names)
	}
	return name, known[name], found
}
