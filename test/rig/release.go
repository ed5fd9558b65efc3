package rig

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/gofrs/flock"

	"github.com/npuguard/npuguard/internal/testkit/bustest"
)

// BuildRelease compiles npuguard from a commit in the repository's history.
// The source has a fixed place in the user's cache, so that go build has nothing to do the next time.
func BuildRelease(t testing.TB, commit string) (binary string) {
	t.Helper()
	root, err := Root()
	bustest.Must(t, err)
	hash, err := exec.Command("git", "-C", root, "rev-parse", "--verify", commit+"^{commit}").CombinedOutput()
	if err != nil {
		t.Fatalf("cannot find the release %q, which needs a clone with its history: %v\n%s", commit, err, hash)
	}
	cache, err := os.UserCacheDir()
	bustest.Must(t, err)
	dir := filepath.Join(cache, "npuguard", "release", strings.TrimSpace(string(hash)))
	bustest.Must(t, os.MkdirAll(dir, 0o755))
	lock := flock.New(filepath.Join(dir, "lock"))
	bustest.Must(t, lock.Lock())
	defer func() { _ = lock.Unlock() }()
	build := exec.Command("sh", "-ec", `git -C "$0" archive -o "$PWD/source.tar" "$1"; tar -xf source.tar; go build -buildvcs=false -o npuguard ./cmd/npuguard`, root, commit)
	build.Dir = dir
	if out, err := build.CombinedOutput(); err != nil {
		t.Fatalf("cannot build the release %q: %v\n%s", commit, err, out)
	}
	return filepath.Join(dir, "npuguard")
}
