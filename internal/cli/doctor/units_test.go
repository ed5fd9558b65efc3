package doctor_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/npuguard/npuguard/internal/driver/simulator"
	"github.com/npuguard/npuguard/internal/model/role"
	"github.com/npuguard/npuguard/internal/model/unit"
	"github.com/npuguard/npuguard/internal/testkit/kubelettest"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

func TestASplitChipIsNoTroubleByItself(t *testing.T) {
	p := newPatient(t, simulator.Duo)
	p.must(p.sim.Split(3, 2))
	p.examine("ok vnpus: Ascend310P-3 has 2 vNPUs", "ok reset-groups: [2 3]")
	p.DRA = true
	p.examine("warning vnpus: DRA offers no chip that is split")
	p.DRA, p.Asked = false, unit.Asked{Division: pb.Division_DIVISION_SHARES, Shares: 4}
	p.examine("failed offering: does not work on a node with vNPUs")
}

func TestSharedChipsNeedTheDriversSharing(t *testing.T) {
	p := newPatient(t, simulator.Ascend310P)
	p.must(p.sim.SetDriver(simulator.Driver{NoSharing: true}))
	p.examine()
	p.Asked = unit.Asked{Division: pb.Division_DIVISION_SHARES, Shares: 4}
	p.examine("ok offering: 4 shares of each chip", "failed container-sharing: npu-smi set -t device-share")
	p.must(p.sim.SetDriver(simulator.Driver{}))
	p.examine("ok container-sharing: on")

	other := newPatient(t, simulator.A2)
	other.Asked = p.Asked
	other.examine("warning offering: has no effect")
}

func TestTheAllocatorThatMakesVNPUsNeedsTheDriver(t *testing.T) {
	p := newPatient(t, simulator.Ascend310P)
	p.Service, p.Resets, p.KubeletDir = role.Allocator, false, kubelettest.New(t).Dir
	p.examine("skipped driver: does not need it")
	p.Asked.Division = pb.Division_DIVISION_DYNAMIC_VNPU
	p.examine("ok dynamic-vnpu: may make", "ok offering: 8 AI cores of each chip")
	p.Process.MissingVNPUFiles = []string{"/etc/vnpu.cfg"}
	p.examine("warning dynamic-vnpu: /etc/vnpu.cfg")
	p.Process.Admin = false
	p.examine("failed dynamic-vnpu: privileged: true", "warning privileges: plain container")
}

func TestDRANeedsItsFoldersAndAnAPIServer(t *testing.T) {
	p := newPatient(t, simulator.Ascend310B)
	p.DRA, p.KubeletDir, p.CDIDir = true, kubelettest.New(t).Dir, filepath.Join(t.TempDir(), "cdi")
	const alone = "failed api-permissions: --allocation=dra needs an API server"
	registry := filepath.Join(p.KubeletDir, "plugins_registry")
	p.must(os.RemoveAll(registry))
	p.examine(alone, "failed dra-folders: --root-dir", "skipped kubelet-device-plugins: DRA")
	p.must(os.Mkdir(registry, 0o755))
	p.examine(alone, "ok dra-folders: plugins/npu.huawei.com", "ok offering: Dynamic Resource Allocation")
	p.write(p.CDIDir, "no directory")
	p.examine(alone, "failed dra-folders: cdi")
}
