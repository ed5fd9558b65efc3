package dirwatch_test

import (
	"bytes"
	"log/slog"
	"os"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	"github.com/npuguard/npuguard/internal/host/dirwatch"
	"github.com/npuguard/npuguard/internal/testkit/bustest"
)

func TestChangesAreSeenWithInotifyAndWithout(t *testing.T) {
	var limit syscall.Rlimit
	bustest.Must(t, syscall.Getrlimit(syscall.RLIMIT_NOFILE, &limit))
	// With no descriptor to be had, inotify fails as it does with no instance left.
	for _, files := range []uint64{limit.Cur, 0} {
		var log bytes.Buffer
		dir := t.TempDir()
		bustest.Must(t, syscall.Setrlimit(syscall.RLIMIT_NOFILE, &syscall.Rlimit{Cur: files, Max: limit.Max}))
		changed, stop := dirwatch.Watch(slog.New(slog.NewTextHandler(&log, nil)), dir)
		bustest.Must(t, syscall.Setrlimit(syscall.RLIMIT_NOFILE, &limit))
		bustest.Must(t, os.WriteFile(filepath.Join(dir, "new"), nil, 0o600))
		select {
		case <-changed:
		case <-time.After(bustest.Patience):
			t.Errorf("with %d descriptors, the change was not seen", files)
		}
		stop()
		if files == 0 && !bytes.Contains(log.Bytes(), []byte("polling")) {
			t.Errorf("the log does not say that it polls: %q", &log)
		}
	}
}
