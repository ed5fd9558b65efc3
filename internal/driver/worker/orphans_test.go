package worker_test

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/npuguard/npuguard/internal/driver/simulator"
	"github.com/npuguard/npuguard/internal/driver/worker"
	"github.com/npuguard/npuguard/internal/host/statedir"
	"github.com/npuguard/npuguard/internal/testkit/simtest"
)

// A subreaper is given orphans as a container's first process is.
func TestAKilledWorkerLeavesNoZombie(t *testing.T) {
	dir := t.TempDir()
	r := rig{Node: simtest.Start(t, statedir.Dir(dir), simulator.Config{}), t: t, ctx: t.Context()}
	r.ok(unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0))
	defer func() { r.ok(unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 0, 0, 0, 0)) }()

	// A library whose init is stuck in a shell command.
	config, pidFile := worker.Config{Kind: worker.DCMI, StateDir: r.StateDir, Library: filepath.Join(dir, "libdcmi.so")}, filepath.Join(dir, "pid")
	t.Setenv("PID_FILE", pidFile)
	compiler := append(strings.Fields(os.Getenv("CC")), "cc")[0]
	compile := exec.Command(compiler, "-shared", "-fPIC", "-o", config.Library, "-xc", "-")
	compile.Stdin = strings.NewReader(`int system(const char *); int dcmi_init(void) { return system("echo $$ >\"$PID_FILE\"; exec sleep 600"); }`)
	r.ok(compile.Run())
	d := simtest.Open(t, config)
	listed := background(func() error { return got(d.Inventory(r.ctx)).err })

	until := func(what string, holds func() bool) {
		for deadline := time.Now().Add(simtest.Patience); !holds(); time.Sleep(time.Millisecond) {
			if time.Now().After(deadline) {
				t.Fatal("waiting for " + what)
			}
		}
	}
	var pid int
	until("the command to start", func() bool {
		text, _ := os.ReadFile(pidFile) // empty until then
		pid, _ = strconv.Atoi(strings.TrimSpace(string(text)))
		return pid > 0
	})
	r.ok(d.Close())
	r.fails(<-listed, worker.ErrLost)
	until("the command to be reaped", func() bool { return errors.Is(syscall.Kill(pid, 0), syscall.ESRCH) })
}
