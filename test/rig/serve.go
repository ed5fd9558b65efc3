package rig

import (
	"os"
	"path/filepath"
	"regexp"
	"syscall"
	"testing"

	"github.com/npuguard/npuguard/internal/testkit/bustest"
)

// Background runs the binary until the test ends, and returns what reads all that it has printed.
func (r *Rig) Background(t testing.TB, args ...string) (output func() string) {
	t.Helper()
	log, err := os.Create(filepath.Join(t.TempDir(), "log"))
	bustest.Must(t, err)
	defer log.Close()
	cmd := r.Command(args...)
	cmd.Stdout, cmd.Stderr, cmd.SysProcAttr = log, log, &syscall.SysProcAttr{Pdeathsig: syscall.SIGTERM}
	bustest.Must(t, cmd.Start())
	output = func() string {
		text, _ := os.ReadFile(log.Name())
		return string(text)
	}
	t.Cleanup(func() {
		_ = cmd.Process.Signal(syscall.SIGTERM) // if it has gone already, its status says so
		if err := cmd.Wait(); err != nil {
			t.Errorf("npuguard %v ended with %v", args, err)
		}
		if t.Failed() {
			t.Logf("npuguard %v printed:\n%s", args, output())
		}
	})
	return output
}

// Serve is [Rig.Background] for a server. It returns the pattern's group, once the log has it.
func (r *Rig) Serve(t testing.TB, pattern string, args ...string) string {
	t.Helper()
	output := r.Background(t, args...)
	var found []string
	bustest.Eventually(t, pattern+" in the log", func() bool {
		found = regexp.MustCompile(pattern).FindStringSubmatch(output())
		return found != nil
	})
	return found[1]
}

// ServeFleet runs "npuguard hub web" with the given flags, and returns its URL.
func (r *Rig) ServeFleet(t testing.TB, flags []string) string {
	t.Helper()
	return r.Serve(t, `metrics=(\S+)/metrics`, append([]string{"hub", "web", "--http-listen=127.0.0.1:0"}, flags...)...)
}
