//go:build chaos

package chaos

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/npuguard/npuguard/internal/config/configfile"
	"github.com/npuguard/npuguard/internal/driver/simulator"
	"github.com/npuguard/npuguard/internal/model/npu"
	"github.com/npuguard/npuguard/internal/model/role"
	"github.com/npuguard/npuguard/internal/testkit/bustest"
	"github.com/npuguard/npuguard/internal/testkit/kubelettest"
	"github.com/npuguard/npuguard/internal/testkit/kubetest"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
	"github.com/npuguard/npuguard/test/rig"
)

// The node is a 910 server with two reset groups. Chips 0 and 1 get a harmless fault that a rule
// counts, 2 and 3 are edited by hand, and 4 to 7 run pods and get a fault that calls for a reset.
const (
	counted npu.Code = 0x80E21007
	stuck   npu.Code = 0x8C03A000
	fatal   npu.Code = 0x80E3A201 // no reset cures it

	editor   = "chaos" // the field manager of hand edits
	resource = "huawei.com/Ascend910"
)

func name(chip npu.ChipID) string { return chip.Name("Ascend910") }

// world is the node, all that is done to it, and all that is seen of it.
type world struct {
	*rig.Node
	t       *testing.T
	random  *rand.Rand
	kubelet *kubelettest.Kubelet
	api     *kubetest.Link

	step     int
	undo     map[int][]func() // by the step at which each is due
	kills    int
	actions  map[string]int
	pods     map[npu.ChipID]*tenancy
	viewed   int         // of kubelet's history
	exposed  []*exposure // those that go on
	besieged bool

	mu   sync.Mutex // guards seen.versions and seen.heard
	seen evidence
}

// wreck runs a node through random actions until it has killed enough processes, mends it, and returns what is wrong.
func wreck(t *testing.T, binary string, seed uint64, kills int) []violation {
	w := newWorld(t, binary, seed)
	for w.kills < kills {
		w.act()
	}
	w.mend()
	found := w.settle()
	for _, ending := range []func(){w.besiege, w.outlastTheBudget, w.failUnderAPod} {
		if len(found) == 0 {
			ending()
			found = w.settle()
		}
	}
	t.Logf("seed %d: %d kills; %v", seed, w.kills, w.actions)
	t.Log(w.gather().summary())
	return found
}

// outlastTheBudget raises a fault that no reset cures, as chance may never ask for a fourth reset within six hours.
func (w *world) outlastTheBudget() {
	bustest.Must(w.t, w.Chips.SetResetOutcome(simulator.FaultSurvives))
	bustest.Must(w.t, w.Chips.Raise(4, stuck))
	before := len(w.Chips.State().Resets)
	refused := func(b *pb.ResetBlocked) bool { return b.GetCause() == pb.BlockCause_BLOCK_CAUSE_BUDGET }
	bustest.Eventually(w.t, "a refusal, or a fourth reset", func() bool {
		bustest.Must(w.t, w.Clock.Advance(200*time.Millisecond))
		w.advanceStep()
		return len(w.Chips.State().Resets) > before+3 || slices.ContainsFunc(w.Snapshot(role.Resetter).GetResetter().GetBlocked(), refused)
	})
	w.mend()
}

// failUnderAPod makes sure of what chance may leave out: a fault beside a running pod, and its cure once the pod has gone.
// A node that has stopped acting would break no other rule.
func (w *world) failUnderAPod() {
	bustest.Must(w.t, w.Clock.Advance(7*time.Hour)) // every token is back
	bustest.Eventually(w.t, "a pod to be admitted", func() bool { return w.startPod(6) })
	w.seen.lastFault = w.Clock.Now().Uptime
	bustest.Must(w.t, w.Chips.Raise(4, stuck))
	for range 100 { // far longer than a reset takes to reach the driver
		bustest.Must(w.t, w.Clock.Advance(100*time.Millisecond))
		w.advanceStep()
	}
	w.endPod(6)
}

// settle waits until nothing is wrong, or returns what stays wrong.
func (w *world) settle() []violation {
	for began := time.Now(); ; time.Sleep(250 * time.Millisecond) {
		// Waits and back-offs run on the node's clock.
		bustest.Must(w.t, w.Clock.Advance(2*time.Second))
		if found := w.gather().judge(); len(found) == 0 || time.Since(began) > bustest.Patience {
			return found
		}
	}
}

// smallDisk returns the path of a disk that is quick to fill.
func smallDisk(t *testing.T) string {
	disk := t.TempDir()
	if err := syscall.Mount("tmpfs", disk, "tmpfs", 0, "size=128m"); err != nil {
		t.Fatalf("cannot mount a disk to fill (%v): run this with \"make chaos\"", err)
	}
	t.Cleanup(func() { bustest.Must(t, syscall.Unmount(disk, syscall.MNT_DETACH)) })
	return disk
}

func newWorld(t *testing.T, binary string, seed uint64) *world {
	disk := smallDisk(t)
	w := &world{
		t: t, random: rand.New(rand.NewPCG(seed, 0)), kubelet: kubelettest.New(t),
		undo: map[int][]func(){}, actions: map[string]int{}, pods: map[npu.ChipID]*tenancy{},
		seen: evidence{raised: map[npu.ChipID]int{}, freed: map[npu.ChipID][]time.Duration{}},
	}
	w.api = bench.Kube(t).AddUser(t, fmt.Sprint("chaos-", time.Now().UnixNano()), kubetest.Admins).NewLink(t)
	w.Node = bench.NewNode(t, rig.Options{
		Chips: simulator.Config{Hardware: simulator.Ascend910}, Kube: true, Resets: true, StateDir: disk, Binary: binary,
		Args: []string{"--kubeconfig", w.api.Kubeconfig, "--kubelet-dir", w.kubelet.Dir, "--chip-access=env"},
	})
	w.writeRules(3, 3600)
	w.WriteHook("slow", "sleep 0.3") // long enough to be hit
	w.WriteConfig(configfile.PluginsName, `[{"pluginName": "slow", "state": "ON"},
		{"pluginName": "outbandReset", "state": "ON"}, {"pluginName": "resetRecord", "state": "ON"}]`)
	w.Start()
	w.AwaitReady(role.Allocator)
	bustest.Must(t, w.Clock.SetRate(3))
	w.watchConfigMap()
	w.listen()
	return w
}

func (w *world) writeRules(times, release int) {
	w.WriteConfig(configfile.RulesName, fmt.Sprintf(`{"FaultFrequency": [{"EventId": [%q], "TimeWindow": 864000,
		"Times": %d, "FaultHandling": "ManuallySeparateNPU", "ReleaseTimeWindow": %d}]}`, counted, times, release))
}

// mend ends every trouble, and leaves the isolations as they are.
func (w *world) mend() {
	for len(w.undo) > 0 {
		w.advanceStep()
	}
	bustest.Must(w.t, w.Chips.SetResetOutcome(simulator.Cures))
	for chip := range npu.ChipID(8) {
		w.endPod(chip)
		for _, code := range []npu.Code{counted, stuck} {
			bustest.Must(w.t, w.Chips.Clear(chip, code))
		}
	}
	bustest.Must(w.t, w.Clock.SetRate(1))
}

func names(list string) []string {
	return strings.FieldsFunc(list, func(r rune) bool { return r == ',' })
}
