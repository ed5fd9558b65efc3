package worker_test

import (
	"testing"

	"github.com/npuguard/npuguard/internal/driver/call"
	"github.com/npuguard/npuguard/internal/driver/simulator"
	"github.com/npuguard/npuguard/internal/model/npu"
	"github.com/npuguard/npuguard/internal/model/pick"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

func TestTheKindOfCardIsAskedUntilItIsKnown(t *testing.T) {
	onBoth(t, simulator.Config{Hardware: simulator.Ascend310P}, func(r rig) {
		kinds := func(inventory result[*pb.Inventory]) []string {
			return pick.Each(inventory.must(r).GetChips(), (*pb.Chip).GetProductType)
		}
		all := []string{"Atlas 300V Pro", "Atlas 300I Pro", "Atlas 300V", "Atlas 300V Pro"} // by logic id, so chip 3 is first
		r.ok(r.Break(simulator.Trouble{Effect: simulator.Fail, Func: call.ProductType, Chips: []npu.ChipID{3}}))
		same(r, kinds(got(r.d.Inventory(r.ctx))), append([]string{""}, all[1:]...))
		r.Mend()
		same(r, kinds(got(r.d.Refresh(r.ctx))), all)
		r.ok(r.Break(simulator.Trouble{Effect: simulator.Fail, Func: call.ProductType}))
		same(r, kinds(got(r.d.Inventory(r.ctx))), all)
	})
}
