package worker_test

import (
	"path/filepath"
	"testing"

	"github.com/npuguard/npuguard/internal/driver"
	"github.com/npuguard/npuguard/internal/driver/simulator"
	"github.com/npuguard/npuguard/internal/driver/worker"
	"github.com/npuguard/npuguard/internal/host/statedir"
	"github.com/npuguard/npuguard/internal/model/npu"
	"github.com/npuguard/npuguard/internal/testkit/scripttest"
	"github.com/npuguard/npuguard/internal/testkit/simtest"
)

func TestA5PortsAreAskedOfTheTool(t *testing.T) {
	node := simtest.Start(t, statedir.Dir(t.TempDir()), simulator.Config{Hardware: simulator.A5, Sparse: true})
	r := rig{Node: node, t: t, ctx: t.Context()}
	open := func(tool string) *worker.Driver {
		config := r.Config(worker.DCMI)
		config.HCCNTool = tool
		d := simtest.Open(t, config)
		got(d.Inventory(r.ctx)).must(r)
		return d
	}
	d := open("testdata/hccn_tool")
	got(d.Ports(r.ctx, 0)).is(r, driver.Ports{UBDown: true, UBoEDown: true, AllUBoEDown: true})
	got(d.Ports(r.ctx, 1)).is(r, driver.Ports{UBoEDown: true})
	for _, chip := range []npu.ChipID{2, 3, 99} {
		if _, err := d.Ports(r.ctx, chip); err == nil {
			t.Errorf("chip %d gave an answer", chip)
		}
	}
	mute := filepath.Join(t.TempDir(), "hccn_tool")
	scripttest.Write(t, mute, `[ "$2" = -dev_info ] && echo "| 0 | 3 | 400 | UB | DOWN | Optical |"`)
	got(open(mute).Ports(r.ctx, 0)).is(r, driver.Ports{UBDown: true})
	got(open("testdata/missing").Ports(r.ctx, 0)).fails(r, driver.ErrUnsupported)
}

func TestTheLinkIsAskedOfTheToolByPhysicalID(t *testing.T) {
	r := rig{Node: simtest.Start(t, statedir.Dir(t.TempDir()), simulator.Config{Sparse: true}), t: t, ctx: t.Context()}
	config := r.Config(worker.DCMI)
	config.HCCNTool = "testdata/hccn_tool"
	d := simtest.Open(t, config)
	got(d.PortUp(r.ctx, 0)).is(r, true)
	got(d.PortUp(r.ctx, 1)).is(r, false)
	for _, chip := range []npu.ChipID{2, 3} {
		if _, err := d.PortUp(r.ctx, chip); err == nil {
			t.Errorf("chip %d gave an answer", chip)
		}
	}
}
