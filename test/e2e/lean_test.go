package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/npuguard/npuguard/internal/model/role"
	"github.com/npuguard/npuguard/internal/testkit/bustest"
	"github.com/npuguard/npuguard/internal/testkit/scripttest"
	"github.com/npuguard/npuguard/test/rig"
)

// install links the rig's programs of these names into a folder of their own, and returns npuguard's path.
func install(t *testing.T, names ...string) string {
	t.Helper()
	built := filepath.Dir(bench.Binary)
	dir, err := os.MkdirTemp(built, "install") //nolint:usetesting // a link cannot cross file systems
	bustest.Must(t, err)
	t.Cleanup(func() { os.RemoveAll(dir) })
	for _, name := range names {
		bustest.Must(t, os.Link(filepath.Join(built, name), filepath.Join(dir, name)))
	}
	return filepath.Join(dir, "npuguard")
}

func programOf(pid int) string {
	path, _ := os.Readlink(fmt.Sprintf("/proc/%d/exe", pid))
	return filepath.Base(path)
}

func TestLeanServicesKeepTheirProgramThroughAnUpgrade(t *testing.T) {
	t.Parallel()
	binary := install(t, "npuguard", "npuguard-lean")
	n := bench.NewNode(t, rig.Options{SimDriver: true, Binary: binary})
	n.Start()
	for r, want := range map[role.Role]string{role.Bus: "npuguard", role.Detector: "npuguard-lean", role.Upgrader: "npuguard-lean"} {
		if got := programOf(n.PID(r)); got != want {
			t.Errorf("the %s runs in %s", r, got)
		}
	}

	bustest.Must(t, os.Remove(binary+"-lean"))
	scripttest.Write(t, binary+"-lean", "exit 1")
	n.Kill(role.Upgrader)
	n.AwaitReady(role.Upgrader)
	if got := programOf(n.PID(role.Upgrader)); got != "npuguard-lean (deleted)" {
		t.Errorf("the upgrader came back in %s", got)
	}
}

func TestALeanProgramOfAnotherVersionIsLeftAlone(t *testing.T) {
	t.Parallel()
	binary := install(t, "npuguard")
	scripttest.Write(t, binary+"-lean", "echo npuguard version v0.0.1")
	n := bench.NewNode(t, rig.Options{SimDriver: true, Binary: binary})
	n.Start()
	if got := programOf(n.PID(role.Detector)); got != "npuguard" || strings.Count(n.Log(), `its version is "v0.0.1"`) != 1 {
		t.Errorf("the detector runs in %s, and the log has:\n%s", got, n.Log())
	}
}

func TestALeanProgramOfAStrangerIsNeverRun(t *testing.T) {
	t.Parallel()
	binary, ran := install(t, "npuguard"), filepath.Join(t.TempDir(), "ran")
	scripttest.Write(t, binary+"-lean", "touch "+ran)
	n := bench.NewNode(t, rig.Options{SimDriver: true, Binary: binary})
	// Only root can give a file away. Any other user's test sees that its own file is trusted.
	strangers := os.Chown(binary+"-lean", 4242, 4242) == nil
	n.Start()
	if _, err := os.Stat(ran); (err != nil) != strangers || strings.Contains(n.Log(), "belongs to user 4242") != strangers {
		t.Errorf("a stranger's: %t; its mark: %v; the log:\n%s", strangers, err, n.Log())
	}
}

func TestAServiceThatIsStartedAloneTurnsLeanWithItsFlags(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	cmd := bench.Command("resetter", "-hotReset=2", "--driver", "sim", "--http-listen=", "--state-dir", dir)
	bustest.Must(t, cmd.Start())
	defer func() { _ = cmd.Process.Kill() }()
	bustest.Eventually(t, "the resetter to take its lock", func() bool {
		_, err := os.Stat(filepath.Join(dir, "resetter"))
		return err == nil
	})
	args, _ := os.ReadFile(fmt.Sprintf("/proc/%d/cmdline", cmd.Process.Pid))
	if got := programOf(cmd.Process.Pid); got != "npuguard-lean" || !strings.Contains(string(args), "--hot-reset=2") {
		t.Errorf("it runs in %s, with %q", got, args)
	}
	bustest.Must(t, cmd.Process.Signal(syscall.SIGTERM))
	bustest.Must(t, cmd.Wait())
}
