package cli

import (
	"os"
	"testing"

	"github.com/npuguard/npuguard/internal/testkit/leaktest"
)

func TestMain(m *testing.M) {
	_ = os.Setenv("NPUGUARD_LANG", "en") // whatever the developer's locale
	leaktest.Main(m)
}
