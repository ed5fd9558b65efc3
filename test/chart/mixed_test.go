//go:build chart

package chart

import (
	"strings"
	"testing"
)

func TestMixedInsertReachesTheDetectorAndTheAllocator(t *testing.T) {
	for values, want := range map[string]int{"": 0, ",mixedInsert=true": 2} {
		if got := strings.Count(mustRender(t, enough+values), `{name: NPUGUARD_MIXED_INSERT, value: "true"}`); got != want {
			t.Errorf("%q tells %d services of it", values, got)
		}
	}
}
