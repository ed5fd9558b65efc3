package policy_test

import (
	"strings"
	"testing"

	"github.com/npuguard/npuguard/internal/config/configfile"
	"github.com/npuguard/npuguard/internal/config/policy"
	"github.com/npuguard/npuguard/internal/model/npu"
)

func TestAmendKeepsWhatItDoesNotChange(t *testing.T) {
	changes := map[npu.Code]policy.Change{0x80E18005: {Times: 1, Window: 60, Release: 90}, 0x80E01801: {}}
	const fresh = `{"EventId": ["80E18005"], "TimeWindow": 60, "Times": 1, "FaultHandling": "ManuallySeparateNPU", "ReleaseTimeWindow": 90}`
	for was, want := range map[string]string{
		`{}`:                       `{"FaultFrequency": [ ` + fresh + `]}`,
		`{"FaultFrequency": null}`: `{"FaultFrequency": [ ` + fresh + `]}`,
		`{"FaultFrequency": {"EventId": "80e18005", "TimeWindow": 99, "times": 3, "FaultHandling": "ManuallySeparateNPU"}}`: `{"FaultFrequency": [ ` +
			`{"EventId": ["80e18005"], "TimeWindow": 60, "times": 1, "FaultHandling": "ManuallySeparateNPU", "ReleaseTimeWindow": 90}]}`,
		`{"GraceTolerance": {"WaitDeviceResetTime": 150}, "FaultFrequency": [
  // memory
  {"EventId": ["80E01801"], "TimeWindow": 99, "Times": 2, "FaultHandling": "ManuallySeparateNPU"},
  {"EventId": ["80C98000", "80E18005"], "TimeWindow": 99, "Times": 3, "FaultHandling": "SeparateNPU", "ReleaseTimeWindow": 70, "ProbationWindow": 0} // ours
]}`: `{"GraceTolerance": {"WaitDeviceResetTime": 150}, "FaultFrequency": [
  // memory
  ` + `
  {"EventId": ["80C98000"], "TimeWindow": 99, "Times": 3, "FaultHandling": "SeparateNPU", "ReleaseTimeWindow": 70, "ProbationWindow": 0},
  {"EventId": ["80E18005"], "TimeWindow": 60, "Times": 1, "FaultHandling": "SeparateNPU", "ReleaseTimeWindow": 90, "ProbationWindow": 0} // ours
]}`,
	} {
		text, err := policy.Amend(configfile.Source{Name: "rules", Data: []byte(was)}, changes)
		if err != nil || string(text) != want+"\n" {
			t.Errorf("%s gives %v and\n%s\nwant\n%s", was, err, text, want)
		}
	}
	_, err := policy.Amend(configfile.Source{Name: "rules", Data: []byte(`{"FaultFrequency": [7]}`)}, changes)
	if err == nil || !strings.Contains(err.Error(), "the rules cannot be changed: rules:1:") {
		t.Errorf("a file with an error gives %v", err)
	}
}
