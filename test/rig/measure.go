package rig

import (
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"strconv"
	"time"
)

// Usage is what one run of a program took.
type Usage struct {
	Wall, CPU time.Duration
	PeakMiB   float64 // resident
}

// Measure runs the command to its end, and returns its error as [exec.Cmd.Run] would.
// It asks the program's own status for its memory, as the figure that wait gives may be that of the parent at the fork.
func Measure(cmd *exec.Cmd) (u Usage, _ error) {
	done, highWater, began := make(chan error), regexp.MustCompile(`VmHWM:\s+(\d+) kB`), time.Now()
	if err := cmd.Start(); err != nil {
		return u, err
	}
	go func() { done <- cmd.Wait() }()
	for {
		status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", cmd.Process.Pid)) // it may have just ended
		if m := highWater.FindSubmatch(status); m != nil {
			kib, _ := strconv.ParseFloat(string(m[1]), 64)
			u.PeakMiB = kib / 1024
		}
		select {
		case err := <-done:
			u.Wall, u.CPU = time.Since(began), cmd.ProcessState.UserTime()+cmd.ProcessState.SystemTime()
			return u, err
		case <-time.After(10 * time.Millisecond):
		}
	}
}
