package footprint

import (
	"fmt"
	"os"
	"strings"

	"golang.org/x/sys/unix"
)

// unmapCode takes the program's own code and tables out of this process's resident set. A start touches nearly all of them,
// as each linked package initialises itself and the kernel maps the neighbours too. What is still in use comes back from the
// page cache at its next use. The rest is then no process's, and is the first that the kernel reclaims.
// It is done once: done again, it would put those page faults in the way of every chip's fault.
func unmapCode() {
	self, _ := os.Readlink("/proc/self/exe") // with no /proc there is nothing to go by, and nothing is lost
	smaps, _ := os.ReadFile("/proc/self/smaps")
	for _, r := range untouched(string(smaps), self) {
		_, _, _ = unix.Syscall(unix.SYS_MADVISE, r.start, r.end-r.start, unix.MADV_DONTNEED) // a refusal only leaves them mapped
	}
}

type region struct{ start, end uintptr }

// untouched lists the read-only mappings of a file that hold nothing but its bytes. One that the loader or a debugger
// has written to has pages of its own, which could not be read again.
func untouched(smaps, file string) (regions []region) {
	var last region
	var candidate bool
	for line := range strings.Lines(smaps) {
		var mode string
		var r region
		if n, _ := fmt.Sscanf(line, "%x-%x %s", &r.start, &r.end, &mode); n == 3 {
			last, candidate = r, !strings.Contains(mode, "w") && strings.HasSuffix(line, " "+file+"\n")
		} else if size, found := strings.CutPrefix(line, "Anonymous:"); found && candidate && strings.TrimSpace(size) == "0 kB" {
			regions = append(regions, last)
		}
	}
	return regions
}
