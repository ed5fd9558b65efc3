//go:build bench

package bench

import (
	"cmp"
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	"github.com/npuguard/npuguard/internal/testkit/bustest"
	"github.com/npuguard/npuguard/test/rig"
)

var heapDir = flag.String("heap", "", "the `directory` in which to keep the heap profiles") //nolint:gochecknoglobals // a flag

// TestHeapProfiles takes a profile of each process of a node at rest. It has every allocation since the process began.
func TestHeapProfiles(t *testing.T) {
	dir := cmp.Or(*heapDir, t.TempDir())
	bustest.Must(t, os.MkdirAll(dir, 0o755))
	n := newNode(t, buildProfiled(t))
	n.Env = append(n.Env, "HEAP_PROFILES="+dir, "GODEBUG=memprofilerate=1")
	start(n)
	time.Sleep(settle)
	named := map[string]int{}
	for _, p := range n.usage().processes {
		name := p.name
		if named[p.name]++; named[p.name] > 1 {
			name = fmt.Sprint(name, "-", named[p.name])
		}
		path := filepath.Join(dir, name+".pprof")
		bustest.Must(t, syscall.Kill(p.pid, syscall.SIGUSR2))
		bustest.Eventually(t, "the profile of the "+name, func() bool { return os.Rename(filepath.Join(dir, fmt.Sprint(p.pid)), path) == nil })
		fmt.Println("go tool pprof -top", path)
	}
}

// buildProfiled builds the node's programs with testdata/heap.go added to each, and returns the path of npuguard.
func buildProfiled(t *testing.T) string {
	root, err := rig.Root()
	bustest.Must(t, err)
	dir, added := t.TempDir(), map[string]string{}
	overlay := filepath.Join(dir, "overlay.json")
	build := exec.Command("go", "build", "-o", dir, "-overlay", overlay)
	for _, program := range []string{"npuguard", "npuguard-lean"} {
		source := filepath.Join(root, "cmd", program)
		added[filepath.Join(source, "heap.go")] = filepath.Join(root, "test", "bench", "testdata", "heap.go")
		build.Args = append(build.Args, source)
	}
	text, err := json.Marshal(map[string]any{"Replace": added})
	bustest.Must(t, err)
	bustest.Must(t, os.WriteFile(overlay, text, 0o644))
	build.Stderr = t.Output()
	bustest.Must(t, build.Run())
	return filepath.Join(dir, "npuguard")
}
