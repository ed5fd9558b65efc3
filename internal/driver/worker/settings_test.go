package worker_test

import (
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/npuguard/npuguard/internal/driver/call"
	"github.com/npuguard/npuguard/internal/driver/simulator"
	"github.com/npuguard/npuguard/internal/model/npu"
	"github.com/npuguard/npuguard/internal/testkit/simtest"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

func chipOf(inventory *pb.Inventory, id uint32) *pb.Chip {
	return inventory.GetChips()[slices.IndexFunc(inventory.GetChips(), func(c *pb.Chip) bool { return c.GetId() == id })]
}

func TestAnAddressOutlastsErrorsAndFollowsChanges(t *testing.T) {
	onBoth(t, simulator.Config{Hardware: simulator.A3}, func(r rig) {
		spoil := func(f call.Func) {
			r.ok(r.Break(simulator.Trouble{Effect: simulator.Fail, Func: f, Chips: []npu.ChipID{3}}))
		}
		spoil(call.Address)
		same(r, chipOf(got(r.d.Inventory(r.ctx)).must(r), 3).GetIp(), "")
		r.Mend()
		before := len(r.Calls())
		good := chipOf(got(r.d.Refresh(r.ctx)).must(r), 3)
		same(r, good.GetIp(), "192.0.2.13")
		same(r, len(r.Calls())-before, 3*16)

		spoil(call.Address)
		spoil(call.SuperPod)
		for _, inventory := range []result[*pb.Inventory]{got(r.d.Refresh(r.ctx)), got(r.d.Inventory(r.ctx)), got(r.Driver(r.kind).Inventory(r.ctx))} {
			same(r, chipOf(inventory.must(r), 3).GetIp(), good.GetIp())
			same(r, chipOf(inventory.must(r), 3).GetSuperDeviceId(), good.GetSuperDeviceId())
		}
		r.Mend()
		r.ok(r.SetAddress(3, netip.MustParseAddr("192.0.2.99")))
		same(r, chipOf(got(r.d.Refresh(r.ctx)).must(r), 3).GetIp(), "192.0.2.99")
		r.ok(r.SetAddress(3, netip.IPv4Unspecified()))
		same(r, chipOf(got(r.d.Refresh(r.ctx)).must(r), 3).GetIp(), "")
	})
}

func TestAFailedCountOfVNPUsIsNoProofOfAWholeChip(t *testing.T) {
	for name, c := range map[string]struct {
		status      call.Status
		device      string
		wantUnknown bool
	}{
		"an error":                   {call.Internal, "davinci0", true},
		"a driver without vNPUs":     {call.Unsupported, "davinci0", false},
		"not allowed":                {call.NotPermitted, "davinci0", false},
		"not allowed, beside a vNPU": {call.NotPermitted, "vdavinci100", true},
	} {
		t.Run(name, func(t *testing.T) {
			onBoth(t, simulator.Config{}, func(r rig) {
				config := r.Config(r.kind)
				config.DevDir = r.t.TempDir()
				r.ok(os.WriteFile(filepath.Join(config.DevDir, c.device), nil, 0o644))
				r.ok(r.Break(simulator.Trouble{Effect: simulator.Fail, Func: call.VNPUs, Status: c.status}))
				same(r, chipOf(got(simtest.Open(r.t, config).Inventory(r.ctx)).must(r), 0).GetVnpusUnknown(), c.wantUnknown)
			})
		})
	}
}
