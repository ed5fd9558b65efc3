package footprint_test

import (
	"errors"
	"io/fs"
	"runtime"
	"testing"

	"github.com/nats-io/nats-server/v2/server/pse"

	"github.com/npuguard/npuguard/internal/footprint"
)

// The linker would not complain if nats-server renamed its variable.
func TestShrinkEndsTheSamplingOfNATS(t *testing.T) {
	footprint.Shrink()
	if err := pse.ProcUsage(new(float64), new(int64), new(int64)); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("a sample gave %v", err)
	}
}

func TestEnvironmentWins(t *testing.T) {
	for value, want := range map[string]int{"3": 3, "": 1} {
		t.Setenv("GOMAXPROCS", value)
		runtime.GOMAXPROCS(3)
		if footprint.Shrink(); runtime.GOMAXPROCS(0) != want {
			t.Errorf("GOMAXPROCS=%s gave %d", value, runtime.GOMAXPROCS(0))
		}
	}
}
