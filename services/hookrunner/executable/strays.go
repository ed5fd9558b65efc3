package executable

import (
	"fmt"
	"os"
	"slices"
	"strconv"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

// A stray is what is left of a plugin once its first process is gone. Killing the process group misses
// those that have left it, as setsid and timeout do. But the kernel hands every orphan to the nearest
// ancestor that adopts them, and none can return to that ancestor's session.

// strayPoll is how often, in real time, strays that have been killed are looked for again.
const strayPoll = 5 * time.Millisecond

// AdoptOrphans has [Dir.Run] kill what has left a plugin's process group too. It holds for the whole process,
// which from then on must run one plugin at a time, and start nothing else in a session of its own.
func AdoptOrphans() error { return unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0) }

// strays lists this process's children in other sessions, dead or alive, if it adopts orphans.
func strays() (pids []int) {
	var adopts int32
	_, _, errno := unix.Syscall(unix.SYS_PRCTL, unix.PR_GET_CHILD_SUBREAPER, uintptr(unsafe.Pointer(&adopts)), 0)
	if errno != 0 || adopts == 0 {
		return nil
	}
	own, _ := unix.Getsid(0)          // cannot fail for the caller
	entries, _ := os.ReadDir("/proc") // without it, only the group is killed
	for _, e := range entries {
		// Waiting fails for all but a child, whose id cannot go to another process until we have reaped it.
		pid, err := strconv.Atoi(e.Name())
		if err != nil || unix.Waitid(unix.P_PID, pid, new(unix.Siginfo), unix.WEXITED|unix.WNOHANG|unix.WNOWAIT, nil) != nil {
			continue
		}
		if session, err := unix.Getsid(pid); err == nil && session != own {
			pids = append(pids, pid)
		}
	}
	return pids
}

// killStrays kills and reaps all but the spared. Each death hands us that stray's children, so it goes on until
// none is left, or for [deathWait].
func killStrays(spared []int) error {
	for deadline := time.Now().Add(deathWait); ; time.Sleep(strayPoll) {
		found := slices.DeleteFunc(strays(), func(pid int) bool { return slices.Contains(spared, pid) })
		if len(found) == 0 {
			return nil
		}
		for _, pid := range found {
			// With its group, which is in the same session, and which no fork outruns.
			if group, err := unix.Getpgid(pid); err == nil && group > 1 {
				_ = unix.Kill(-group, unix.SIGKILL) // a failure shows in its staying alive
			}
		}
		if time.Now().After(deadline) {
			for _, pid := range found {
				go func() { _, _ = unix.Wait4(pid, nil, 0, nil) }() // only so that it leaves no zombie
			}
			return fmt.Errorf("processes %v have not died", found)
		}
		for _, pid := range found {
			_, _ = unix.Wait4(pid, nil, unix.WNOHANG, nil) // one that is not dead yet is found again
		}
	}
}
