//go:build chart

package chart

import (
	"strings"
	"testing"
)

func TestTheDetectorIsToldOfSingleDieModeAndOfADryRun(t *testing.T) {
	for values, want := range map[string]string{
		"":                `{name: NPUGUARD_SINGLE_DIE, value: "false"}`,
		",singleDie=true": `{name: NPUGUARD_SINGLE_DIE, value: "true"}`,
		",dryRun=true":    `{name: NPUGUARD_DRY_RUN, value: "true"}`,
	} {
		if !strings.Contains(mustRender(t, enough+values), want) {
			t.Errorf("%q does not give %s", values, want)
		}
	}
}
