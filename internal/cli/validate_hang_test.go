package cli

import (
	"strings"
	"testing"
)

func TestValidateSaysWhatAHangIs(t *testing.T) {
	for section, want := range map[string]string{
		`{"Enabled":false}`: "Hang detection is off.",
		`{"Enabled":true,"Threshold":{"AICoreUtilization":1,"HbmMemoryDelta":2,"TrafficDelta":3,"CPUTimeDelta":4,"DetectDuration":6}}`: "after 6 minutes in a row " +
			"with AI cores below 1%, HBM use up by at most 2%, under 3 packets and under 4 s of CPU time.",
	} {
		if out, _, err := runValidate(`{"HangDetection":`+section+`}`, "-"); err != nil || !strings.Contains(out, want) {
			t.Errorf("%s gave %q, %v", section, out, err)
		}
	}
}
