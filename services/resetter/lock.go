package resetter

import (
	"bytes"
	"context"
	"errors"
	"os"
	"path/filepath"
	"time"

	"github.com/npuguard/npuguard/internal/driver/worker"
	"github.com/npuguard/npuguard/internal/host/statedir"
)

// lockPatience, in real time, lets a worker that has just been killed drop the reset lock.
const lockPatience = time.Second

// lockHeld reports whether a reset call may be running in any process. A lock that cannot be tried is taken to be held.
func lockHeld(ctx context.Context, dir statedir.Dir) (bool, error) {
	ctx, cancel := context.WithTimeout(ctx, lockPatience)
	defer cancel()
	switch err := worker.WaitResetLockFree(ctx, dir); {
	case errors.Is(err, context.DeadlineExceeded):
		return true, nil
	case err != nil:
		return true, err
	}
	return deletedLockHeld(dir), nil
}

// deletedLockHeld finds a call that has outlived a wipe of the state directory. Its lock is on a file
// that no path leads to any more, so only the kernel's list of open files shows it.
func deletedLockHeld(dir statedir.Dir) bool {
	root, err := filepath.Abs(string(dir))
	if resolved, unresolved := filepath.EvalSymlinks(root); err == nil && unresolved == nil {
		root = resolved
	}
	deleted := statedir.Dir(root).ResetLock() + " (deleted)"
	processes, _ := filepath.Glob("/proc/[0-9]*") // fails only on a bad pattern
	for _, process := range processes {
		for _, fd := range openFiles(process) {
			if target, _ := os.Readlink(fd); target != deleted {
				continue
			}
			info, _ := os.ReadFile(filepath.Join(fd, "../../fdinfo", filepath.Base(fd))) // it may just have been closed
			if bytes.Contains(info, []byte("\nlock:")) {
				return true
			}
		}
	}
	return false
}

// openFiles lists a process's descriptors. One that was killed in the driver has them only in the thread that is stuck.
func openFiles(process string) []string {
	fds, _ := filepath.Glob(process + "/fd/*") // fails only on a bad pattern
	if len(fds) == 0 {
		fds, _ = filepath.Glob(process + "/task/*/fd/*")
	}
	return fds
}
