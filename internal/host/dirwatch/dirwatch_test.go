package dirwatch_test

import (
	"bytes"
	"context"
	"log/slog"
	"os"
	"path/filepath"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/npuguard/npuguard/internal/host/dirwatch"
	"github.com/npuguard/npuguard/internal/host/wakeup"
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
		ctx, stop := context.WithCancel(t.Context())
		changed := wakeup.New()
		var watching sync.WaitGroup
		watching.Go(func() {
			dirwatch.Watch{Dirs: []string{dir}}.Run(ctx, slog.New(slog.NewTextHandler(&log, nil)), changed.Raise)
		})
		<-changed // the first look
		bustest.Must(t, syscall.Setrlimit(syscall.RLIMIT_NOFILE, &limit))
		bustest.Must(t, os.WriteFile(filepath.Join(dir, "new"), nil, 0o600))
		select {
		case <-changed:
		case <-time.After(bustest.Patience):
			t.Errorf("with %d descriptors, the change was not seen", files)
		}
		stop()
		watching.Wait()
		if files == 0 && !bytes.Contains(log.Bytes(), []byte("polling")) {
			t.Errorf("the log does not say that it polls: %q", &log)
		}
	}
}
