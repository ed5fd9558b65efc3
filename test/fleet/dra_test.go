package fleet

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/npuguard/npuguard/internal/model/role"
	"github.com/npuguard/npuguard/internal/testkit/bustest"
	"github.com/npuguard/npuguard/internal/testkit/kubelettest"
	"github.com/npuguard/npuguard/test/rig"
)

// It is here for the sake of npuguard-cluster, which this package builds.
func TestDRAIsServedByTheClustersBinary(t *testing.T) {
	t.Parallel()
	kubelet := kubelettest.New(t)
	manager := kubelet.ServeDRA()
	n := bench.NewNode(t, rig.Options{SimDriver: true, Kube: true, Args: []string{"--allocation=dra", "--kubelet-dir", kubelet.Dir, "--cdi-dir", t.TempDir()}})

	alone := filepath.Join(filepath.Dir(bench.Binary), "alone-"+n.Name)
	bustest.Must(t, os.Mkdir(alone, 0o750))
	defer os.RemoveAll(alone)
	bustest.Must(t, os.Link(bench.Binary, filepath.Join(alone, "npuguard")))
	for _, args := range [][]string{
		append([]string{"run"}, n.Args...),
		{"allocator", "--allocation=dra", "--node-name", n.Name, "--state-dir", string(n.Dir), "--kubelet-dir", kubelet.Dir, "--kubeconfig", n.Kube.Kubeconfig, "--http-listen="},
	} {
		cmd := bench.Command(args...)
		cmd.Path = filepath.Join(alone, "npuguard")
		if out, _ := cmd.CombinedOutput(); cmd.ProcessState.ExitCode() != 78 || !strings.Contains(string(out), "needs npuguard-cluster, of the same version, beside npuguard") {
			t.Errorf("with no npuguard-cluster, %s ended with %v and said %q", args[0], cmd.ProcessState, out)
		}
	}

	n.Start()
	bustest.Eventually(t, "the slice", func() bool { return len(n.Kube.Slices(t, n.Name)) == 1 })
	claim := n.Kube.AllocateClaim(t, n.Name, n.Name, n.Kube.Slices(t, n.Name)[0].Spec.Devices[2].Name)
	_, err := manager.Prepare(t.Context(), claim)
	bustest.Must(t, err)
	if holders := n.Snapshot(role.Allocator).GetAllocator().GetUsage().GetHolders(); len(holders) != 1 || holders[0].GetChip() != 2 {
		t.Errorf("when Prepare answered, the saved holders were %v", holders)
	}
	n.KillSupervisor()
	manager.AwaitDriver(false)
}
