package allocator_test

import (
	"testing"

	"github.com/npuguard/npuguard/internal/driver/worker"
	"github.com/npuguard/npuguard/internal/testkit/leaktest"
)

func TestMain(m *testing.M) {
	worker.RunIfChild()
	leaktest.Main(m)
}
