// Package e2e tests the built binary as a whole.
package e2e

import (
	"os"
	"testing"

	"github.com/npuguard/npuguard/internal/model/npu"
	"github.com/npuguard/npuguard/test/rig"
)

// Both are at RestartNPU in Huawei's table and in our example. Three of the first in a day isolate a chip.
const (
	flaky npu.Code = 0x80E18005
	stuck npu.Code = 0x8C03A000
)

// harmless is at NotHandleFault in both.
const harmless npu.Code = 0x80E21007

var bench rig.Rig //nolint:gochecknoglobals // one binary and one API server serve all the tests

func TestMain(m *testing.M) { os.Exit(bench.Main(m)) }
