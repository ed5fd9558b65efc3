package allocator

import (
	"testing"

	"github.com/npuguard/npuguard/services/allocator/core"
)

func TestOnlyAnA5PodIsOwedItsRankEntry(t *testing.T) {
	annotations := map[string]string{annotationDevices: "npu-0"}
	if !rankOwed(nil, annotations) {
		t.Error("an A5's pod is owed nothing")
	}
	if rankOwed(core.Names{{Prefix: "npu-"}}, annotations) {
		t.Error("a custom name passes for an A5's")
	}
}
