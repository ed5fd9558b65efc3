package supervisor_test

import (
	"context"
	"errors"
	"log/slog"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/npuguard/npuguard/internal/host/supervisor"
	"github.com/npuguard/npuguard/internal/testkit/bustest"
)

// A subreaper is given orphans as a container's first process is.
func TestOrphansAreReapedAndAChildsOwnStatusIsNotLost(t *testing.T) {
	bustest.Must(t, unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0))
	defer func() { bustest.Must(t, unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 0, 0, 0, 0)) }()
	file := filepath.Join(t.TempDir(), "pid")
	s := supervisor.Supervisor{Executable: "/bin/sh", Output: os.Stderr, Log: slog.New(slog.DiscardHandler), Init: true}
	base := supervisor.Child{Name: "base", Args: []string{"-c", `(sleep 600 & echo $! >"$0"); exec sleep 600`, file}}
	last := supervisor.Child{Name: "last", Args: []string{"-c", `until [ -e "$0.end" ]; do sleep 0.05; done; exit 78`, file}}
	ctx, cancel := context.WithTimeout(t.Context(), bustest.Patience)
	defer cancel()
	ended := make(chan error, 1)
	go func() { ended <- s.Run(ctx, base, last) }()

	var orphan int
	bustest.Eventually(t, "the orphan", func() bool {
		text, _ := os.ReadFile(file) // empty until then
		orphan, _ = strconv.Atoi(strings.TrimSpace(string(text)))
		return orphan > 0
	})
	bustest.Must(t, syscall.Kill(orphan, syscall.SIGKILL))
	bustest.Eventually(t, "it to be reaped", func() bool { return errors.Is(syscall.Kill(orphan, 0), syscall.ESRCH) })
	bustest.Must(t, os.WriteFile(file+".end", nil, 0o644))
	if err := <-ended; !errors.Is(err, supervisor.ErrBadStart) {
		t.Errorf("Run gave %v", err)
	}
}
