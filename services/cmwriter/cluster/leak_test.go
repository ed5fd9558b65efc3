package cluster

import (
	"testing"

	"github.com/npuguard/npuguard/internal/testkit/leaktest"
)

func TestMain(m *testing.M) { leaktest.Main(m) }
