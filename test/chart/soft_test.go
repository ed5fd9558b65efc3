//go:build chart

package chart

import (
	"strings"
	"testing"
)

func TestSoftSharingMountsItsTwoFolders(t *testing.T) {
	const soft = volcano + ",shareCount=100,softShareDir=/dev/shm/enpu/"
	for values, on := range map[string]bool{volcano: false, soft: true, soft + ",dryRun=true": false} {
		manifest := mustRender(t, values)
		for _, part := range []string{
			"path: /etc/enpu\n", "path: /dev/shm/enpu\n", `mountPath: "/host/soft/etc/enpu"`, `mountPath: "/host/soft/dev/shm/enpu"`,
			`{name: NPUGUARD_SOFT_SHARE_ROOT, value: "/host/soft"}`,
		} {
			if strings.Contains(manifest, part) != on {
				t.Errorf("%s: want %q: %t", values, part, on)
			}
		}
	}
}
