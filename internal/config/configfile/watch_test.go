package configfile_test

import (
	"context"
	"os"
	"path/filepath"
	"strconv"
	"syscall"
	"testing"
	"time"

	"github.com/npuguard/npuguard/internal/config/configfile"
	"github.com/npuguard/npuguard/internal/testkit/bustest"
)

const absent = "(absent)"

// watched is a running watch on root/etc/config that reads the rules file on each call.
type watched struct {
	*testing.T
	root, dir, file string
	seen            chan string
}

func newWatched(t *testing.T) *watched {
	t.Parallel()
	return newWatchedAlone(t)
}

func newWatchedAlone(t *testing.T) *watched {
	root := t.TempDir()
	dir := filepath.Join(root, "etc", "config")
	return &watched{T: t, root: root, dir: dir, file: filepath.Join(dir, configfile.RulesName), seen: make(chan string, 1000)}
}

// start runs the watch, with during called inside each notification.
func (w *watched) start(during func(text string)) {
	done := make(chan error)
	ctx, cancel := context.WithCancel(w.Context())
	go func() {
		done <- configfile.Watch(ctx, w.dir, func() {
			src := configfile.Read(w.file)
			text := string(src.Data)
			if src.Err != nil {
				text = absent
			}
			if during != nil {
				during(text)
			}
			w.seen <- text
		})
	}()
	w.Cleanup(func() {
		cancel()
		bustest.Must(w.T, <-done)
	})
}

func (w *watched) expect(want string) {
	w.Helper()
	limit := time.After(time.Minute)
	for {
		select {
		case text := <-w.seen:
			if text == want {
				return
			}
		case <-limit:
			w.Fatalf("no call saw %q", want)
		}
	}
}

func (w *watched) write(path, text string) {
	w.Helper()
	bustest.Must(w.T, os.MkdirAll(filepath.Dir(path), 0o700))
	bustest.Must(w.T, os.WriteFile(path, []byte(text), 0o600))
}

// relink points link at target in one step.
func (w *watched) relink(target, link string) {
	w.Helper()
	bustest.Must(w.T, os.MkdirAll(filepath.Dir(link), 0o700))
	bustest.Must(w.T, os.Symlink(target, link+"_tmp"))
	bustest.Must(w.T, os.Rename(link+"_tmp", link))
}

func TestWatchFollowsTheRootOfAProcess(t *testing.T) {
	w := newWatched(t)
	w.dir = filepath.Join("/proc", strconv.Itoa(os.Getpid()), "root", w.dir)
	w.start(nil)
	w.expect(absent)
	w.write(w.file, "first")
	w.expect("first")
}

func TestWatchSeesEveryWayOfSaving(t *testing.T) {
	w := newWatched(t)
	w.write(w.file, "first")
	w.start(nil)
	w.expect("first")

	w.write(w.file, "in place")
	w.expect("in place")

	w.write(w.file+".new", "renamed over")
	bustest.Must(t, os.Rename(w.file+".new", w.file))
	w.expect("renamed over")

	bustest.Must(t, os.Rename(w.file, w.file+"~"))
	w.write(w.file, "after a backup")
	w.expect("after a backup")

	bustest.Must(t, os.Remove(w.file))
	w.expect(absent)
	w.write(w.file, "back")
	w.expect("back")
}

func TestWatchFollowsKubelet(t *testing.T) {
	w := newWatched(t)
	version := func(n int) string { return "..2026_01_0" + strconv.Itoa(n) }
	project := func(n int) {
		w.write(filepath.Join(w.dir, version(n), configfile.RulesName), version(n))
		w.relink(version(n), filepath.Join(w.dir, "..data"))
		bustest.Must(t, os.RemoveAll(filepath.Join(w.dir, version(n-1))))
	}
	project(1)
	w.relink(filepath.Join("..data", configfile.RulesName), w.file)
	w.start(nil)
	w.expect(version(1))
	for n := 2; n < 5; n++ {
		project(n)
		w.expect(version(n))
	}
}

func TestWatchFollowsLinksOutOfTheDirectory(t *testing.T) {
	w := newWatched(t)
	current := filepath.Join(w.root, "current")
	w.relink(w.file, w.file)
	w.start(nil)
	w.expect(absent)

	w.write(filepath.Join(w.root, "a", "rules"), "a")
	w.relink(filepath.Join(w.root, "a"), current)
	w.relink("../../current/rules", w.file)
	w.expect("a")

	w.write(filepath.Join(w.root, "a", "rules"), "a, edited")
	w.expect("a, edited")

	w.relink("b", current)
	w.expect(absent)
	w.write(filepath.Join(w.root, "b", "rules"), "b")
	w.expect("b")
}

// A hard link stands for a file mounted by itself: its directory hears nothing of the write.
func TestWatchSeesAWriteThroughAnotherName(t *testing.T) {
	w := newWatched(t)
	other := filepath.Join(t.TempDir(), "other")
	w.write(w.file, "first")
	bustest.Must(t, os.Link(w.file, other))
	w.start(nil)
	w.expect("first")
	w.write(other, "second")
	w.expect("second")
}

func TestWatchOutlivesItsDirectory(t *testing.T) {
	w := newWatched(t)
	w.start(nil)
	w.expect(absent)

	w.write(w.file, "made")
	w.expect("made")

	bustest.Must(t, os.RemoveAll(filepath.Dir(w.dir)))
	w.expect(absent)
	w.write(w.file, "made again")
	w.expect("made again")

	w.write(filepath.Join(w.root, "next", "config", configfile.RulesName), "replaced")
	bustest.Must(t, os.Rename(filepath.Dir(w.dir), filepath.Join(w.root, "old")))
	bustest.Must(t, os.Rename(filepath.Join(w.root, "next"), filepath.Dir(w.dir)))
	w.expect("replaced")
	w.write(w.file, "edited")
	w.expect("edited")
}

func TestWatchKeepsAChangeMadeDuringACall(t *testing.T) {
	w := newWatched(t)
	w.write(w.file, "first")
	w.start(func(text string) {
		if text == "first" {
			if err := os.WriteFile(w.file, []byte("second"), 0o600); err != nil {
				t.Error(err)
			}
		}
	})
	w.expect("second")
}

// The limit holds for the whole process, so this test does not run beside others.
func TestWatchRecoversFromARefusal(t *testing.T) {
	w := newWatchedAlone(t)
	w.write(w.file, "first")
	var limit syscall.Rlimit
	bustest.Must(t, syscall.Getrlimit(syscall.RLIMIT_NOFILE, &limit))
	restore := func() { bustest.Must(t, syscall.Setrlimit(syscall.RLIMIT_NOFILE, &limit)) }
	defer restore()
	bustest.Must(t, syscall.Setrlimit(syscall.RLIMIT_NOFILE, &syscall.Rlimit{Max: limit.Max}))
	w.start(nil)
	w.expect(absent)

	restore()
	w.expect("first")
	w.write(w.file, "second")
	w.expect("second")
}

func TestWatchIgnoresNeighboursAndItsOwnReads(t *testing.T) {
	w := newWatched(t)
	w.write(w.file, "first")
	w.start(nil)
	w.expect("first")
	w.write(filepath.Join(w.dir, ".faultCode.json.swp"), "x")
	w.write(filepath.Join(w.root, "etc", "hosts"), "x")
	// A slow machine can only make this pass wrongly, never fail.
	select {
	case <-w.seen:
		t.Error("called with nothing changed")
	case <-time.After(time.Second):
	}
}
