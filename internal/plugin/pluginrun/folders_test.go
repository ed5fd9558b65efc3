package pluginrun_test

import (
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/npuguard/npuguard/internal/host/clock"
	"github.com/npuguard/npuguard/internal/plugin/pluginrun"
	"github.com/npuguard/npuguard/internal/testkit/bustest"
)

func TestOldOutputGoesBySizeAndAge(t *testing.T) {
	clk, err := clock.NewTest(filepath.Join(t.TempDir(), "clock"))
	bustest.Must(t, err)
	root, outside := t.TempDir(), filepath.Join(t.TempDir(), "outside")
	bustest.Must(t, os.WriteFile(outside, make([]byte, 2<<20), 0o600))
	store := pluginrun.NewFolders(root, 1<<20, 24*time.Hour, clk.Clock)
	var keeping sync.WaitGroup
	keeping.Go(func() { store.Keep(t.Context(), slog.New(slog.NewTextHandler(t.Output(), nil))) })
	t.Cleanup(keeping.Wait)

	save := func(reset string, size int) {
		bustest.Must(t, clk.Advance(time.Hour))
		dir, done, err := store.Open(reset, "p")
		bustest.Must(t, err)
		defer done()
		if size > 0 {
			bustest.Must(t, os.WriteFile(filepath.Join(dir, "file"), make([]byte, size), 0o600))
			bustest.Must(t, os.Symlink(filepath.Dir(outside), filepath.Join(dir, "link")))
		}
	}
	want := func(names ...string) {
		t.Helper()
		bustest.Eventually(t, "only "+strings.Join(names, " ")+" to be left", func() bool {
			entries, _ := os.ReadDir(root)
			return slices.EqualFunc(entries, names, func(e os.DirEntry, name string) bool { return e.Name() == name })
		})
	}
	save("../a", 400<<10)
	save("empty", 0)
	save("b", 400<<10)
	want("%2E%2E%2Fa", "b")
	save("c", 400<<10)
	want("b", "c")
	save("huge", 3<<20)
	want("huge")
	save("d", 1)
	want("d")
	bustest.Must(t, clk.Advance(24*time.Hour))
	want()
	if _, err := os.Stat(outside); err != nil {
		t.Errorf("pruning followed a link: %v", err)
	}
	if _, _, err := store.Open("", "p"); err == nil {
		t.Error("a reset with no id got a folder")
	}
}
