// Package leaktest fails a package's tests if they leave a goroutine behind.
package leaktest

import (
	"fmt"
	"os"
	"testing"

	"go.uber.org/goleak"
)

// Main runs the tests, checks and exits. Call it last in TestMain.
func Main(m *testing.M) { os.Exit(Check(m.Run())) }

// Check returns the exit status of a run of tests that ended with the given one.
func Check(status int) int {
	if status != 0 {
		return status // a test that failed may not have cleaned up
	}
	if err := goleak.Find(); err != nil {
		fmt.Fprintln(os.Stderr, err)
		return 1
	}
	return 0
}
