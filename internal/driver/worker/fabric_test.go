package worker_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/npuguard/npuguard/internal/driver/call"
	"github.com/npuguard/npuguard/internal/driver/simulator"
	"github.com/npuguard/npuguard/internal/model/npu"
	"github.com/npuguard/npuguard/internal/model/topology"
)

func TestEachKindOfA5NodeTellsItsLevels(t *testing.T) {
	t.Parallel()
	// The file, the first address of chip 5, and its levels.
	for hardware, want := range map[simulator.Hardware]string{
		simulator.A5:              "atlas_950_1.json 00000000004305000010000000020006 0 1",
		simulator.A5Pod2D:         "atlas_950_2.json 00000000004305000010000000020006 0 1",
		simulator.A5SuperServer:   "atlas_850_1.json 00000000004005000010000000020006 0 1 2",
		simulator.A5Server:        "atlas_850_1.json 00000000004005000010000000020006 0 2",
		simulator.A5Server16:      "atlas_850_2.json 00000000004005000010000000020006 0 2",
		simulator.A5Server32:      "atlas_850_3.json 00000000004005000010000000020006 0 2",
		simulator.Atlas350:        "atlas_350_3.json 00000000000000000010000000050421 0",
		simulator.Atlas350OneChip: "atlas_350_1.json",
	} {
		t.Run(string(hardware), func(t *testing.T) {
			t.Parallel()
			onBoth(t, simulator.Config{Hardware: hardware}, func(r rig) {
				inventory, fabric := got(r.d.Inventory(r.ctx)).must(r), r.d.Fabric(r.ctx)
				topology.Describe(inventory, nil, fabric, topology.Host{Wiring: topology.Wiring{}})
				have := fabric.File()
				for i, level := range inventory.GetChips()[len(inventory.GetChips())-1-5].GetLevels() {
					if i == 0 {
						have += " " + level.GetAddresses()[0].GetAddress()
					}
					have += fmt.Sprint(" ", level.GetLevel())
				}
				same(r, have, want)
			})
		})
	}
}

func TestAChipThatFailsCostsOnlyItsOwnEIDs(t *testing.T) {
	t.Parallel()
	onBoth(t, simulator.Config{Hardware: simulator.A5SuperServer}, func(r rig) {
		got(r.d.Inventory(r.ctx)).must(r)
		r.ok(r.Break(simulator.Trouble{Effect: simulator.Fail, Func: call.EIDs, Chips: []npu.ChipID{7}, Times: 1}))
		r.ok(r.Break(simulator.Trouble{Effect: simulator.Fail, Func: call.SuperPod, Chips: []npu.ChipID{7}}))
		f := r.d.Fabric(r.ctx)
		same(r, *f.Pod, topology.SuperPod{ID: 7, Server: 2, Rack: 5, Size: 64})
		same(r, []any{strings.Contains(f.Chips[7].Unread, "-8005"), len(f.Chips[7].Devices), len(f.Chips[6].Devices)}, []any{true, 0, 4})
		same(r, len(r.d.Fabric(r.ctx).Chips[7].Devices), 4)
	})
}
