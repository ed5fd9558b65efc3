package deviceinfo_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/npuguard/npuguard/internal/model/deviceinfo"
	"github.com/npuguard/npuguard/internal/testkit/deviceinfotest"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

// stormy isolates every chip for so many codes. In their midst are one reason that never ends, and one fault of another level.
func stormy(chips uint32, codes uint64) *pb.Health {
	health := node(pb.Product_PRODUCT_A3, "Ascend910", chips)
	for _, chip := range health.Chips {
		chip.IsolationId, chip.Unhealthy, chip.NetworkUnhealthy, chip.Level = "9f2c41d07ab35e68", true, true, isolated
		for i := range codes {
			r := &pb.Reason{Code: 0x80000000 + i, Level: isolated, Kind: frequency, UpgradeTimeMs: 1790000000000, ReleaseAfterSeconds: new(uint32(60))}
			f := &pb.Fault{Code: 0x90000000 + i, Level: pb.Level_LEVEL_NOT_HANDLE_FAULT, SinceMs: 1790000000000}
			if i == codes/2 {
				r.Code, r.ReleaseAfterSeconds, f.Code, f.Level = 0xA, nil, 0xB, pb.Level_LEVEL_RESTART_NPU
			}
			chip.Reasons, chip.Faults = append(chip.Reasons, r), append(chip.Faults, f)
		}
		hostile := strings.Repeat("<", 1024) // six bytes each in JSON
		chip.Reasons = append(chip.Reasons, &pb.Reason{Level: isolated, Kind: autofill, Who: hostile, Why: hostile})
		chip.Releases = slices.Repeat([]*pb.Release{{Reason: chip.Reasons[0], Kind: pb.ReleaseKind_RELEASE_KIND_POLICY_CHANGED, TimeMs: 1790000000000}}, 5)
	}
	return health
}

func bytesOf(entries map[string]string) (n int) {
	for key, value := range entries {
		n += len(key) + len(value)
	}
	return n
}

func TestBadNewsAlwaysFits(t *testing.T) {
	for _, c := range []struct {
		chips uint32
		room  int
	}{{16, deviceinfo.MaxBytes}, {16, 24 << 10}, {256, deviceinfo.MaxBytes}} {
		title := fmt.Sprintf("%d chips in %d bytes: ", c.chips, c.room)
		o := deviceinfo.RenderWithin(c.room, stormy(c.chips, 200), nil, nil, 1790000000)
		if got := bytesOf(o.Data) + bytesOf(o.Annotations); got > c.room {
			t.Errorf("%s they take %d", title, got)
		}
		v, err := deviceinfotest.Parse(o.Data)
		check(t, title+"the error", err, nil)
		check(t, title+"the lists", []int{len(v.Isolated), len(v.Unhealthy), len(v.NetworkUnhealthy)}, slices.Repeat([]int{int(c.chips)}, 3))
		for _, chip := range v.Isolated {
			entry := v.Fault(chip, deviceinfo.ChipSide)
			check(t, title+"the level", entry.Level, "ManuallySeparateNPU")
			check(t, title+"the codes with a state", len(entry.ByCode), len(strings.Split(entry.Codes, ",")))
			check(t, title+"the reason that never ends", slices.ContainsFunc(v.Reasons[chip], func(r deviceinfo.Reason) bool { return r.Code == "a" }), true)
			if _, shown := entry.ByCode["B"]; !shown && len(entry.ByCode) > 1 {
				t.Errorf("%s the storm hides a level: %s", title, entry.Codes)
			}
		}
		_, skipped := o.Adoption()
		check(t, title+"what a wiped node cannot read", len(skipped), 0)
	}
	check(t, "the reasons of a lone chip", len(view(t, stormy(1, 200)).Reasons["Ascend910-0"]), 201)
}

func TestUnderstates(t *testing.T) {
	health := a3()
	health.Chips[1].Unhealthy = true
	told := render(health, []uint32{2}, 1)
	health.Chips[3].InUse = true
	check(t, "a chip in use, and a reset that is over", told.Understates(render(health, nil, 2)), false)
	check(t, "a withheld chip", told.Understates(render(health, []uint32{4}, 2)), true)
	health.Chips[1].Faults = []*pb.Fault{{Code: 0xA}}
	check(t, "another code", told.Understates(render(health, nil, 2)), true)
}
