// Package leaktest fails a package's tests if they leave a goroutine behind.
package leaktest

import (
	"fmt"
	"os"
	"testing"
	"time"

	"go.uber.org/goleak"
)

// patience outlasts a driver's worker, which stays for a while after its last call and then ends by itself.
const patience = 30 * time.Second

// Main runs the tests, checks and exits. Call it last in TestMain.
func Main(m *testing.M) { os.Exit(Check(m.Run())) }

// Check returns the exit status of a run of tests that ended with the given one.
func Check(status int) int {
	if status != 0 {
		return status // a test that failed may not have cleaned up
	}
	// The log file's library starts one for each file, and has no way to end it. A process has one such file.
	rotation := goleak.IgnoreTopFunction("gopkg.in/natefinch/lumberjack%2ev2.(*Logger).millRun")
	for began := time.Now(); ; {
		err := goleak.Find(rotation)
		if err == nil {
			return 0
		}
		if time.Since(began) > patience {
			fmt.Fprintln(os.Stderr, err)
			return 1
		}
	}
}
