//go:build browser

package browser

import (
	"testing"

	"github.com/npuguard/npuguard/internal/driver/simulator"
	"github.com/npuguard/npuguard/internal/testkit/bustest"
	"github.com/npuguard/npuguard/test/rig"
)

func TestThePageSaysThatAChipIsMissing(t *testing.T) {
	t.Parallel()
	n := bench.NewNode(t, rig.Options{SimDriver: true})
	bustest.Must(t, n.Chips.Lose(5, simulator.Vanished))
	n.Start()
	b := open(t, n.URL())
	b.awaitText("body", "7 of 8 chips")
	b.awaitText("#notices", "Only 7 of 8 chips answer.")
}
