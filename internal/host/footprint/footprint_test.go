package footprint_test

import (
	"runtime"
	"testing"

	"github.com/npuguard/npuguard/internal/host/footprint"
)

func TestEnvironmentWins(t *testing.T) {
	for value, want := range map[string]int{"3": 3, "": 1} {
		t.Setenv("GOMAXPROCS", value)
		runtime.GOMAXPROCS(3)
		if footprint.Shrink(); runtime.GOMAXPROCS(0) != want {
			t.Errorf("GOMAXPROCS=%s gave %d", value, runtime.GOMAXPROCS(0))
		}
	}
}
