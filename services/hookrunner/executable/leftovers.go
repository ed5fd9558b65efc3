package executable

import (
	"bytes"
	"os"
	"path/filepath"
	"slices"
	"strconv"
)

// KillLeftovers kills the processes that plugins started for an occasion, and returns their ids. It is for those that had
// left their process group when a hookrunner was killed: they are nobody's children now, and only their environment tells.
func KillLeftovers(id string) (killed []int) {
	mark := []byte("\x00NPUGUARD_RESET_ID=" + id + "\x00")
	// Again after any kill, since a process may have forked just before it died.
	for again := true; again; {
		again = false
		entries, _ := os.ReadDir("/proc") // without it, nothing can be found
		for _, e := range entries {
			pid, err := strconv.Atoi(e.Name())
			if err == nil && pid != os.Getpid() && !slices.Contains(killed, pid) && killIfMarked(pid, mark) {
				killed, again = append(killed, pid), true
			}
		}
	}
	return killed
}

func killIfMarked(pid int, mark []byte) bool {
	// The handle comes first, so that the signal cannot go to another process that is given the id meanwhile.
	p, err := os.FindProcess(pid)
	if err != nil {
		return false
	}
	defer func() { _ = p.Release() }()
	environment, _ := os.ReadFile(filepath.Join("/proc", strconv.Itoa(pid), "environ")) // another user's cannot be read, or killed
	return bytes.Contains(append([]byte{0}, environment...), mark) && p.Kill() == nil
}
