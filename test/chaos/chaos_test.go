//go:build chaos

// Package chaos abuses a whole node at random, and then has an independent checker judge what was seen.
// Run it with "make chaos", which gives it a mount namespace of its own for the disk that it fills.
package chaos

import (
	"encoding/json"
	"flag"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/npuguard/npuguard/internal/bustest"
	"github.com/npuguard/npuguard/internal/role"
	"github.com/npuguard/npuguard/test/rig"
)

//nolint:gochecknoglobals // go test parses its flags before any test runs, and all tests share one API server
var (
	seed  = flag.Uint64("seed", 1, "chooses the sequence of actions; their timing is still the machine's")
	kills = flag.Int("kills", 60, "how many processes to kill")
	bench rig.Rig
)

func TestMain(m *testing.M) { os.Exit(bench.Main(m)) }

func TestChaos(t *testing.T) {
	for _, v := range wreck(t, bench.Binary, *seed, *kills) {
		t.Error(v)
	}
}

func TestChaosStartWaitsForRoomToSetDamageAside(t *testing.T) {
	w := newWorld(t, bench.Binary, *seed)
	w.KillAll()
	w.tear()
	w.fillDisk()
	w.Launch()
	bustest.Eventually(t, "the bus to find the disk full", func() bool { return strings.Contains(w.Log(), "no space left") })
	w.mend()
	w.AwaitReady(rig.Services()...)
	if kept, _ := filepath.Glob(filepath.Join(w.Dir.Service(role.Bus), "damaged-*/*/*.blk.from-*")); len(kept) != 2 {
		t.Errorf("of two torn writes, %v was set aside", kept)
	}
}

// TestCheckerCanFail breaks one guard at a time in a build of its own, and expects the checker to say which.
func TestCheckerCanFail(t *testing.T) {
	type edit struct{ file, old, new string }
	root, err := rig.Root()
	bustest.Must(t, err)
	for _, c := range []struct {
		name  string
		want  guarantee
		edits []edit
	}{
		{"short wait", isolationHolds, []edit{{"services/upgrader/core/reasons.go", "r.quietSince.Add(wait)", "r.quietSince.Add(wait / 50)"}}},
		{"forgotten reasons", isolationHolds, []edit{
			{"services/upgrader/core/state.go", "c.reasons = append(c.reasons, r)", "_ = r"},
			{"services/upgrader/core/state.go", "isolationID: record.GetIsolationId(),", ""},
		}},
		{"forgotten counts", countsAreExact, []edit{{"services/upgrader/core/state.go", "occurrences: restoreOccurrences(t.GetOccurrences()),", ""}}},
		{"journal read twice", countsAreExact, []edit{{"internal/shell/loop.go", "Position: step.position,", "Position: rewound(step.position),"}, {
			"internal/shell/loop.go", "type loop struct", "func rewound(p *pb.Position) *pb.Position {\n" +
				"return &pb.Position{StoreId: p.StoreId, Sequence: p.Sequence - min(p.Sequence, 60)} }\ntype loop struct",
		}}},
		{"edits overwritten", editsAreKept, []edit{{"services/cmwriter/edits.go", "== was || underWay {", "== was || underWay || !was {"}}},
		{"pods ignored", busyIsSpared, []edit{{"internal/cli/resetter.go", `kubeletDir() != ""`, `kubeletDir() == "never"`}}},
		{"no budget", budgetHolds, []edit{{"services/resetter/core/budget.go", "if t.left > 0 {", "if t.left >= 0 {"}}},
		{"forgotten reset", resetsEnd, []edit{{"services/resetter/core/flow.go", "func (m *Machine) resume() {", "func (m *Machine) resume() { m.mem.Attempt = nil"}}},
		{"no release", converges, []edit{{"services/upgrader/core/faults.go", "if !r.GetUnasked() {", "if false {"}}},
	} {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			dir, replace := t.TempDir(), map[string]string{}
			for _, e := range c.edits {
				source, broken := filepath.Join(root, e.file), filepath.Join(dir, filepath.Base(e.file))
				from := source
				if replace[source] != "" {
					from = broken
				}
				text, err := os.ReadFile(from)
				bustest.Must(t, err)
				if !strings.Contains(string(text), e.old) {
					t.Fatalf("%s no longer has %q", e.file, e.old)
				}
				bustest.Must(t, os.WriteFile(broken, []byte(strings.Replace(string(text), e.old, e.new, 1)), 0o644))
				replace[source] = broken
			}
			overlay, err := json.Marshal(map[string]map[string]string{"Replace": replace})
			bustest.Must(t, err)
			bustest.Must(t, os.WriteFile(filepath.Join(dir, "overlay.json"), overlay, 0o644))
			binary := filepath.Join(dir, "npuguard")
			bustest.Must(t, rig.Build(binary, "-overlay", filepath.Join(dir, "overlay.json")))

			found := wreck(t, binary, *seed, *kills)
			i := slices.IndexFunc(found, func(v violation) bool { return v.broken == c.want })
			if i < 0 {
				t.Fatalf("the checker found only %v", found)
			}
			t.Log(found[i])
		})
	}
}
