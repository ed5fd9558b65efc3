package rig

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strings"
	"testing"

	"github.com/gofrs/flock"

	"github.com/npuguard/npuguard/internal/testkit/bustest"
)

// Root returns the top of this checkout.
func Root() (string, error) {
	root, err := exec.Command("go", "list", "-m", "-f", "{{.Dir}}").Output()
	if err != nil {
		return "", fmt.Errorf("find the module: %w", err)
	}
	return strings.TrimSpace(string(root)), nil
}

// Build compiles npuguard from this checkout, with any further flags for go build.
func Build(binary string, flags ...string) error {
	return goBuild(binary, flags, "./cmd/npuguard")
}

// Plugin builds kubectl-npuguard beside the rig's binary, and returns its path.
func (r *Rig) Plugin(t testing.TB) string {
	t.Helper()
	binary := filepath.Join(filepath.Dir(r.Binary), "kubectl-npuguard")
	bustest.Must(t, goBuild(binary, nil, "./cmd/kubectl-npuguard"))
	return binary
}

func goBuild(out string, flags []string, packages ...string) error {
	cmd := exec.Command("go", slices.Concat([]string{"build", "-o", out}, flags, packages)...)
	var err error
	if cmd.Dir, err = Root(); err != nil {
		return err
	}
	if out, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("go build: %w\n%s", err, out)
	}
	return nil
}

// build gives the binary a fixed place in the user's cache, so that go build can skip the link when nothing has changed.
// It has the race detector if the tests have.
func build(cluster bool) (string, error) {
	root, err := Root()
	if err != nil {
		return "", err
	}
	cache, err := os.UserCacheDir()
	if err != nil {
		return "", err
	}
	var flags []string
	if info, ok := debug.ReadBuildInfo(); ok && slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"}) {
		flags = []string{"-race"}
	}
	dir := filepath.Join(cache, "npuguard", "test-binary", fmt.Sprintf("%.8x", sha256.Sum256(fmt.Append(nil, root, flags))))
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return "", err
	}
	lock := flock.New(filepath.Join(dir, "lock"))
	if err := lock.Lock(); err != nil {
		return "", err
	}
	defer func() { _ = lock.Unlock() }()
	binary := filepath.Join(dir, "npuguard")
	if cluster {
		return binary, goBuild(dir, flags, "./cmd/npuguard...")
	}
	return binary, goBuild(dir, flags, "./cmd/npuguard", "./cmd/npuguard-lean")
}

// watchRaces has every process that the tests start report its data races, as a service that is started again would hide them.
func watchRaces() (found func() error, err error) {
	dir, err := os.MkdirTemp("", "npuguard-races")
	if err != nil {
		return nil, err
	}
	return func() error {
		defer os.RemoveAll(dir)
		reports, err := filepath.Glob(filepath.Join(dir, "race.*"))
		for _, report := range reports {
			text, unread := os.ReadFile(report)
			err = errors.Join(err, unread, errors.New(string(text)))
		}
		return err
	}, os.Setenv("GORACE", "atexit_sleep_ms=0 log_path="+filepath.Join(dir, "race"))
}
