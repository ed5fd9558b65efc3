// Package fleet tests real nodes joined by a real hub.
package fleet

import (
	"os"
	"testing"

	"github.com/npuguard/npuguard/test/rig"
)

var bench = rig.Rig{Cluster: true} //nolint:gochecknoglobals // one binary serves all the tests

func TestMain(m *testing.M) { os.Exit(bench.Main(m)) }
