package worker_test

import (
	"os"
	"testing"
	"testing/fstest"

	"github.com/npuguard/npuguard/internal/driver/call"
	"github.com/npuguard/npuguard/internal/driver/simulator"
	"github.com/npuguard/npuguard/internal/model/npu"
	"github.com/npuguard/npuguard/internal/testkit/simtest"
)

func TestTheCPUListDecidesTheNUMANodeBeforePCI(t *testing.T) {
	for _, hardware := range []simulator.Hardware{simulator.A2, simulator.A5} {
		t.Run(string(hardware), func(t *testing.T) {
			onBoth(t, simulator.Config{Hardware: hardware}, func(r rig) {
				config := r.Config(r.kind)
				config.PCIDir = r.t.TempDir()
				config.NUMADir = config.PCIDir
				r.ok(os.CopyFS(config.PCIDir, fstest.MapFS{
					"node0/cpulist":          {Data: []byte("\n")},
					"node12/cpulist":         {Data: []byte("4000-4023\n")},
					"node3/cpulist":          {Data: []byte("4024-4035\n")},
					"a5ce:c0:02.1/numa_node": {Data: []byte("5\n")},
					"a5ce:c1:02.1/numa_node": {Data: []byte("5\n")},
					"a5ce:c7:02.1/numa_node": {Data: []byte("6\n")},
				}))
				r.ok(r.Break(simulator.Trouble{Effect: simulator.Fail, Func: call.CPUs, Chips: []npu.ChipID{1, 2}}))
				nodes := map[uint32]int32{}
				for _, chip := range got(simtest.Open(r.t, config).Inventory(r.ctx)).must(r).GetChips() {
					if chip.NumaNode != nil {
						nodes[chip.GetId()] = chip.GetNumaNode()
					}
				}
				same(r, nodes, map[uint32]int32{0: 12, 1: 5, 3: 12, 7: 6})
			})
		})
	}
}

func TestTheMultiDiePolicy(t *testing.T) {
	onBoth(t, simulator.Config{Hardware: simulator.A3}, func(r rig) {
		for _, single := range []bool{true, false} {
			r.ok(r.d.SetSingleDie(r.ctx, single))
			same(r, r.State().SingleDie, single)
			got(r.d.SingleDie(r.ctx)).is(r, single)
		}
		config := r.Config(r.kind)
		config.ReadOnly = true
		same(r, simtest.Open(r.t, config).SetSingleDie(r.ctx, true) != nil && !r.State().SingleDie, true)
		r.ok(r.SetDriver(simulator.Driver{Privilege: simulator.NonRoot}))
		r.fails(r.d.SetSingleDie(r.ctx, true), call.NotPermitted)
	})
}
