//go:build chaos

package chaos

import (
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/npuguard/npuguard/internal/testkit/bustest"
	"github.com/npuguard/npuguard/test/rig"
)

type edit struct{ file, old, new string }

// mutant is npuguard with one guard broken.
type mutant struct {
	name  string
	want  guarantee // the one that the checker must find broken
	edits []edit
}

func mutants() []mutant {
	return []mutant{
		{"short wait", isolationHolds, []edit{{"services/upgrader/core/reasons.go", "r.quietSince.Add(wait)", "r.quietSince.Add(wait / 50)"}}},
		{"forgotten reasons", isolationHolds, []edit{
			{"services/upgrader/core/state.go", "pick.Each(record.GetReasons(), u.restoreReason)", "nil"},
			{"services/upgrader/core/state.go", "isolationID: record.GetIsolationId(),", ""},
		}},
		{"forgotten counts", countsAreExact, []edit{{"services/upgrader/core/state.go", "occurrences: restoreOccurrences(t.GetOccurrences()),", ""}}},
		{"journal read twice", countsAreExact, []edit{{"internal/bus/shell/loop.go", "position: saved.GetPosition(),", "position: rewound(saved.GetPosition()),"}, {
			"internal/bus/shell/loop.go", "type loop struct", "func rewound(p *pb.Position) *pb.Position {\n" +
				"return &pb.Position{StoreId: p.GetStoreId(), Sequence: p.GetSequence() - min(p.GetSequence(), 60)} }\ntype loop struct",
		}}},
		{"journal cut short", journalKeeps, []edit{{"services/bus/damage.go", "sum, err := c.sum(",
			`if stream == journalStream && filepath.Ext(path) == ".blk" { _ = os.Truncate(path, info.Size()*9/10) }; sum, err := c.sum(`}}},
		{"edits overwritten", editsAreKept, []edit{{"services/cmwriter/core/edits.go", "== was || underWay ||", "== was || underWay || !was ||"}}},
		{"pods ignored", busyIsSpared, []edit{
			{"internal/cli/serve/resetter.go", `kubeletDir() != ""`, `kubeletDir() == "never"`},
			{"services/resetter/core/config.go", "DRAIN_MODE_IDLE && !c.Fence:", "DRAIN_MODE_IDLE && false:"},
		}},
		{"no budget", budgetHolds, []edit{{"services/resetter/core/budget.go", "if t.left > 0 {", "if t.left >= 0 {"}}},
		{"no tokens", stillWorks, []edit{{"services/resetter/core/budget.go", "if t.left > 0 {", "if t.left > 3 {"}}},
		{"forgotten reset", resetsEnd, []edit{{"services/resetter/core/resume.go", "func (m *Machine) resume() {", "func (m *Machine) resume() { m.mem.Attempt = nil"}}},
		{"stale good news", faultsGetOut, []edit{{"internal/model/offer/offer.go", "d.GetWithheld() }", "false }"}}},
		{"no release", converges, []edit{{"services/upgrader/core/faults.go", "if !r.GetUnasked() {", "if false {"}}},
		{"eviction without a token", evictionsHelp, []edit{{"services/resetter/core/queue.go", "return !slices.ContainsFunc(group, short)", "return true || !slices.ContainsFunc(group, short)"}}},
		{"half an eviction", evictionsHelp, []edit{{"services/allocator/core/evict.go", "if len(obstacles) > 0 {", "if len(evictees) == 0 {"}}},
		{"endless hold", holdsEnd, []edit{{"services/resetter/core/drain.go", "HoldLease = 10 * time.Minute", "HoldLease = 1000 * time.Hour"}}},
		{"maintenance on offer", maintenanceKeepsPodsOff, []edit{{"internal/model/offer/offer.go", "if chip.GetMaintenance() == nil {", "if true {"}}},
		{"reset in maintenance", resetsHaveCause, []edit{{"services/resetter/core/guards.go", "cmp.Or(m.maintained(h), m.paused())", "m.paused()"}}},
		{"order kept", ordersActOnce, []edit{
			{"services/resetter/core/order.go", "m.closeOrder(o)\n\treturn true", "return true"},
			{"services/resetter/core/order.go", "case m.inReset(o.group()):", "case false:"},
		}},
		{"release unchecked", returnsAreProven, []edit{{"services/upgrader/core/check.go", "if !r.keepsOut() {", "if true {"}}},
		{"reset unchecked", returnsAreProven, []edit{{"services/upgrader/core/check.go", "if c.inReset && (", "if false && ("}}},
		{"new part unchecked", returnsAreProven, []edit{{"services/upgrader/core/part.go", "u.checkNewPart(c)", ""}}},
		{"no verdict passes", killsPassNothing, []edit{{"services/upgrader/core/tries.go", "case verdict != pb.CheckVerdict_CHECK_VERDICT_PASSED:", "case false:"}}},
		{"check under a pod", checksRunAlone, []edit{
			{"services/resetter/core/checkqueue.go", "unsure, m.occupied(r.chips()),", "unsure,"},
			{"services/resetter/core/checkrun.go", "if m.cfg.Fence {", "if false {"},
			{"services/resetter/core/checkrun.go", "case len(m.pods(checked(r))) > 0:", "case false:"},
		}},
		{"reset beside a check", checksRunAlone, []edit{
			{"services/resetter/core/checkrun.go", "if m.cfg.Fence {", "if false {"},
			{"services/resetter/core/checkrun.go", "if !overlap(checked(r), chips) {", "if !slices.Equal(checked(r), chips) {"},
		}},
		{"failed query is a new part", partsAreReal, []edit{
			{"services/upgrader/core/part.go", "!npu.Identified(part) ||", "r.GetPart() == nil ||"},
			{"services/upgrader/core/part.go", "case changed:", "case changed, npu.Identified(before) && !npu.Identified(read):"},
		}},
		{"isolation left behind", isolationMoves, []edit{{"services/upgrader/core/partrecord.go", "if !telling(record) {", "if true {"}}},
	}
}

// overlay writes the edited sources, and returns the file that tells "go build" of them.
func (m mutant) overlay(t *testing.T) string {
	root, err := rig.Root()
	bustest.Must(t, err)
	dir, replace := t.TempDir(), map[string]string{}
	for _, e := range m.edits {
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
	file := filepath.Join(dir, "overlay.json")
	bustest.Must(t, os.WriteFile(file, overlay, 0o644))
	return file
}

// The mutants are too slow to run at every change, and must not go stale meanwhile.
func TestChaosMutantsFitTheSource(t *testing.T) {
	for _, m := range mutants() {
		m.overlay(t)
	}
}

func TestCheckerCanFail(t *testing.T) {
	for _, m := range mutants() {
		t.Run(m.name, func(t *testing.T) {
			t.Parallel()
			binary := filepath.Join(t.TempDir(), "npuguard")
			bustest.Must(t, rig.Build(binary, "-overlay", m.overlay(t)))

			found := wreck(t, binary, *seed, *kills)
			i := slices.IndexFunc(found, func(v violation) bool { return v.broken == m.want })
			if i < 0 {
				t.Fatalf("the checker found only %v", found)
			}
			t.Log(found[i])
		})
	}
}
