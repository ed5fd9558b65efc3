//go:build chart

package chart

import (
	"slices"
	"strings"
	"testing"

	"github.com/npuguard/npuguard/internal/model/pick"
)

func TestOnlyDynamicVNPUGivesTheAllocatorTheDriver(t *testing.T) {
	const dynamic = volcano + ",dynamicVnpu=true"
	for values, want := range map[string][]string{
		volcano: nil, volcano + ",dynamicVnpu=null": nil, dynamic + ",dryRun=true": nil,
		dynamic + ",simulator.enabled=true": {"--driver=sim", "/npuguard/driver"},
		dynamic:                             {"privileged: true", "hostPID: true", "/usr/local/Ascend/driver", "path: /etc/vnpu.cfg\n", "path: /run/vnpu_cfg_lock\n", "/npuguard/driver"},
	} {
		allocator := pick.First(strings.Split(mustRender(t, values), "\n---\n"), func(object string) bool {
			return strings.Contains(object, "templates/allocator.yaml") && strings.Contains(object, "kind: DaemonSet")
		})
		got := pick.All([]string{
			"privileged: true", "hostPID: true", "/usr/local/Ascend/driver", "path: /etc/vnpu.cfg\n", "path: /run/vnpu_cfg_lock\n", "--driver=sim", "/npuguard/driver",
		}, func(part string) bool { return strings.Contains(allocator, part) })
		if allocator == "" || !slices.Equal(got, want) {
			t.Errorf("%s: the allocator has %q, want %q", values, got, want)
		}
		if strings.Contains(allocator, "type: File\n") {
			t.Errorf("%s: the allocator would not start on a host that lacks a file", values)
		}
	}
}
