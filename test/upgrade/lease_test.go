//go:build upgrade

package upgrade

import (
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/npuguard/npuguard/internal/model/deviceinfo"
	"github.com/npuguard/npuguard/internal/model/role"
	"github.com/npuguard/npuguard/internal/testkit/bustest"
	"github.com/npuguard/npuguard/internal/testkit/hubtest"
	"github.com/npuguard/npuguard/services/cmwriter/cluster"
	"github.com/npuguard/npuguard/test/rig"
)

func TestOldAndNewClusterWritersExcludeEachOther(t *testing.T) {
	t.Parallel()
	const lease = 6 * time.Second
	old, server, h := rig.BuildRelease(t, *release), bench.Kube(t), hubtest.Start(t, hubtest.Options{})
	start := func(name, binary string) *exec.Cmd {
		cmd := bench.Command(slices.Concat(
			[]string{"cmwriter", "--cluster", "--http-listen=", "--kubeconfig", server.Kubeconfig, "--lease-duration", lease.String()},
			hubtest.Flags(h.Access(role.Cmwriter, name)))...)
		cmd.Path, cmd.Env, cmd.Stderr = binary, append(cmd.Env, "POD_NAME="+name), t.Output()
		bustest.Must(t, cmd.Start())
		t.Cleanup(func() { _ = cmd.Process.Kill(); _ = cmd.Wait() }) // it may have ended before
		return cmd
	}
	leads := func(name string) bool {
		object, err := server.Client.CoordinationV1().Leases(deviceinfo.Namespace).Get(t.Context(), cluster.LeaseName, metav1.GetOptions{})
		return err == nil && strings.HasPrefix(ptr.Deref(object.Spec.HolderIdentity, ""), name+"_")
	}
	keeps := func(name string) {
		t.Helper()
		for began := time.Now(); time.Since(began) < 3*lease/2; time.Sleep(100 * time.Millisecond) {
			if !leads(name) {
				t.Fatalf("%s lost the Lease while it was renewing", name)
			}
		}
	}

	first := start("old", old)
	bustest.Eventually(t, "the old one to lead", func() bool { return leads("old") })
	second := start("new", bench.Binary)
	keeps("old")
	bustest.Must(t, first.Process.Kill())
	bustest.Eventually(t, "the new one to wait the Lease out", func() bool { return leads("new") })
	start("back", old)
	keeps("new")
	bustest.Must(t, second.Process.Signal(syscall.SIGTERM))
	bustest.Must(t, second.Wait())
	bustest.Eventually(t, "an old one to take over", func() bool { return leads("back") })
}
