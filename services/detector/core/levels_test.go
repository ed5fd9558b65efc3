package core_test

import (
	"testing"
	"time"

	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

func TestLevelsAreAwaitedForFiveMinutes(t *testing.T) {
	r := newRig(2)
	r.install(pb.Product_PRODUCT_A5, 2, false)
	for _, id := range []int{0, 1} { // the second has a wait of its own
		r.inventory.Chips[id].LevelsPending = true
		if r.pass(5*time.Minute - time.Second); !r.Inventory().GetChips()[id].GetLevelsPending() {
			t.Errorf("chip %d is not awaited", id)
		}
		awaited := true
		for i := 0; awaited && i < 70; i++ {
			r.pass(time.Second)
			awaited = r.Inventory().GetChips()[id].GetLevelsPending()
		}
		if awaited {
			t.Errorf("chip %d is still awaited", id)
		}
		r.inventory.Chips[id].LevelsPending = false
		r.pass(time.Minute)
	}
}
