//go:build upgrade

// Package upgrade replaces the services of the last release with this checkout's, one at a time, on a node that is at work.
// Run it with "make test-upgrade". It builds that release from the repository's history.
package upgrade

import (
	"errors"
	"flag"
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/npuguard/npuguard/internal/driver/simulator"
	"github.com/npuguard/npuguard/internal/model/digest"
	"github.com/npuguard/npuguard/internal/model/npu"
	"github.com/npuguard/npuguard/internal/model/role"
	"github.com/npuguard/npuguard/internal/model/words"
	"github.com/npuguard/npuguard/internal/testkit/bustest"
	"github.com/npuguard/npuguard/internal/testkit/kubelettest"
	"github.com/npuguard/npuguard/internal/view/status"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
	"github.com/npuguard/npuguard/test/rig"
)

// Both call for a reset in our example table, and three of the first in a day isolate a chip.
const (
	flaky npu.Code = 0x80E18005
	stuck npu.Code = 0x8C03A000
)

//nolint:gochecknoglobals // go test parses its flags before any test runs, and all tests share one API server
var (
	release = flag.String("release", "", "the commit to upgrade from")
	bench   = rig.Rig{Cluster: true}
)

func TestMain(m *testing.M) { os.Exit(bench.Main(m)) }

// node runs each service by itself, as the chart does.
type node struct {
	*rig.Node
	t       *testing.T
	kubelet *kubelettest.Kubelet
	stops   map[role.Role]func()
}

func newNode(t *testing.T) *node {
	kubelet := kubelettest.New(t)
	n := &node{bench.NewNode(t, rig.Options{Chips: simulator.Config{Hardware: simulator.Ascend910}, Kube: true}), t, kubelet, map[role.Role]func(){}}
	// As variables, since each service takes just those that concern it.
	for name, value := range map[string]string{
		"NODE_NAME": n.Name, "CONFIG_DIR": n.ConfigDir, "HOOKS_DIR": n.HooksDir, "BUS_LISTEN": "127.0.0.1:0",
		"KUBECONFIG": n.Kube.Kubeconfig, "KUBELET_DIR": kubelet.Dir, "CHIP_ACCESS": "env",
		"DCMI_LIBRARY": n.Args[slices.Index(n.Args, "--dcmi-library")+1],
		"HOT_RESET":    "2", "RESET_IDLE_WAIT": "1s", "RESET_BUDGET": "10", "RESET_BUDGET_PER_NODE": "10",
	} {
		n.Env = append(n.Env, "NPUGUARD_"+name+"="+value)
	}
	return n
}

// replace stops the service if it runs, and starts it from the binary.
func (n *node) replace(r role.Role, binary string) {
	if stop := n.stops[r]; stop != nil {
		stop()
	}
	cmd := n.Command(string(r), "--http-listen=")
	cmd.Path, cmd.Stderr, cmd.SysProcAttr = binary, n.t.Output(), &syscall.SysProcAttr{Pdeathsig: syscall.SIGTERM}
	bustest.Must(n.t, cmd.Start())
	n.stops[r] = func() {
		_ = cmd.Process.Signal(syscall.SIGTERM) // if it has gone already, its status says so
		if err := cmd.Wait(); err != nil {
			n.t.Errorf("the %s ended with %v", r, err)
		}
	}
}

func (n *node) awaitOut(isolated string, healthy ...npu.ChipID) {
	n.t.Helper()
	var names []string
	for _, chip := range healthy {
		names = append(names, chip.Name("Ascend910"))
	}
	n.kubelet.AwaitHealthy(names...)
	n.AwaitConfigMap(isolated+" isolated, and the rest free", func(v rig.View) bool {
		return v.Isolated == isolated && v.Lists["Unhealthy"] == isolated && v.Lists[""] == strings.Join(names, ",")
	})
}

// cure takes a fault from the driver to a reset, and back to kubelet and the ConfigMap, through every service.
func (n *node) cure() {
	n.t.Helper()
	resets := len(n.Chips.State().Resets)
	bustest.Must(n.t, n.Chips.Raise(5, stuck))
	n.AwaitConfigMap("the fault", func(v rig.View) bool { return strings.Contains(v.Lists["Unhealthy"], "Ascend910-5") })
	bustest.Eventually(n.t, "a reset", func() bool { return len(n.Chips.State().Resets) > resets })
	n.awaitOut("Ascend910-1,Ascend910-3", 0, 2, 4, 5, 6, 7)
}

// awaitHooks wants the last reset to have had a hook that is called for, and one that follows from the journal.
// A reset goes ahead without them, so nothing else shows that the resetter and the hookrunner understand each other.
func (n *node) awaitHooks() {
	n.t.Helper()
	id := n.Snapshot(role.Resetter).GetResetter().GetLast().GetInfo().GetId()
	for _, hook := range []pb.Hook{pb.Hook_HOOK_CUSTOM_RESET, pb.Hook_HOOK_AFTER_RESET} {
		bustest.Eventually(n.t, hook.String()+" of "+id, func() bool {
			return slices.ContainsFunc(n.Facts("reset.hook"), func(f *pb.Fact) bool {
				ran := f.GetHookRan()
				return ran.GetResetId() == id && ran.GetHook() == hook && ran.GetOutcome() == pb.HookOutcome_HOOK_OUTCOME_OK
			})
		})
	}
}

// One order and its reverse put each service, old and new, beside each other of the opposite kind.
func TestRollingUpgrade(t *testing.T) {
	old, services := rig.BuildRelease(t, *release), role.Services()[1:]
	reversed := slices.Clone(services)
	slices.Reverse(reversed)
	for _, order := range [][]role.Role{services, reversed} {
		t.Run(string(order[0])+" first", func(t *testing.T) {
			t.Parallel()
			n := newNode(t)
			defer func() {
				for _, r := range append(slices.Clone(order), role.Bus) {
					n.stops[r]()
				}
			}()
			for _, r := range role.Services() {
				n.replace(r, old)
			}
			n.awaitOut("", 0, 1, 2, 3, 4, 5, 6, 7)
			bustest.Must(t, n.Clock.SetRate(3))
			bustest.Must(t, n.Chips.Burst(2, flaky, 2))
			bustest.Must(t, n.Chips.Burst(1, flaky, 3))
			n.awaitOut("Ascend910-1", 0, 2, 3, 4, 5, 6, 7)
			n.EditList("Ascend910-1,Ascend910-3")
			n.awaitOut("Ascend910-1,Ascend910-3", 0, 2, 4, 5, 6, 7)
			n.cure()

			told := len(n.kubelet.History())
			for _, r := range append([]role.Role{role.Bus}, order...) {
				n.replace(r, bench.Binary)
				n.AwaitReady(r)
				// Past the blind limit, so that a verdict which an old service cannot confirm would show.
				bustest.Must(t, n.Clock.Advance(3*time.Minute))
				n.cure()
				n.awaitHooks()
			}
			for _, view := range n.kubelet.History()[told:] {
				if healthy := view.Healthy(); slices.Contains(healthy, "Ascend910-1") || slices.Contains(healthy, "Ascend910-3") {
					t.Errorf("kubelet was offered %v", healthy)
				}
			}
			if left := n.Snapshot(role.Resetter).GetResetter().GetBudget().GetNode().GetLeft(); int(left) != 10-len(n.Chips.State().Resets) {
				t.Errorf("%d of 10 tokens are left after %d resets", left, len(n.Chips.State().Resets))
			}
			bustest.Must(t, n.Chips.Burst(2, flaky, 1))
			n.awaitOut("Ascend910-1,Ascend910-2,Ascend910-3", 0, 4, 5, 6, 7)

			read := func(v rig.View) error {
				_, err := status.FromConfigMap(words.Lang{}, n.Name, v.Object.Data, v.Object.Annotations, n.Clock.Now().Wall, n.Clock.Now().Wall)
				return err
			}
			n.AwaitConfigMap("a digest", func(v rig.View) bool { return read(v) == nil })
			n.replace(role.Cmwriter, old)
			bustest.Must(t, n.Chips.Burst(4, flaky, 3))
			n.AwaitConfigMap("a digest that is not believed after a roll-back", func(v rig.View) bool { return errors.Is(read(v), digest.ErrLeftBehind) })
		})
	}
}
