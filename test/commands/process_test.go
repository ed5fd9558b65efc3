package commands

import (
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"

	"github.com/rogpeppe/go-internal/testscript"
	"golang.org/x/sys/unix"

	"github.com/npuguard/npuguard/internal/model/role"
	"github.com/npuguard/npuguard/internal/testkit/scripttest"
)

// terminal ARG... runs npuguard on a pseudo-terminal, and gives what that received as standard output.
func (s *story) terminal(ts *testscript.TestScript, args []string) {
	screen, err := os.OpenFile("/dev/ptmx", os.O_RDWR|unix.O_NOCTTY, 0)
	ts.Check(err)
	defer screen.Close()
	ts.Check(unix.IoctlSetPointerInt(int(screen.Fd()), unix.TIOCSPTLCK, 0))
	number, err := unix.IoctlGetInt(int(screen.Fd()), unix.TIOCGPTN)
	ts.Check(err)
	tty, err := os.OpenFile(fmt.Sprint("/dev/pts/", number), os.O_RDWR|unix.O_NOCTTY, 0)
	ts.Check(err)

	cmd := s.node.Command(args...)
	cmd.Env = append(cmd.Env, "TERM=xterm", "NO_COLOR="+ts.Getenv("NO_COLOR"), "NPUGUARD_TIMEOUT="+ts.Getenv("NPUGUARD_TIMEOUT"))
	cmd.Stdout, cmd.Stderr = tty, tty
	ts.Check(errors.Join(cmd.Start(), tty.Close()))
	if _, err := io.Copy(ts.Stdout(), screen); !errors.Is(err, syscall.EIO) { // which is how a terminal ends
		ts.Check(err)
	}
	ts.Check(cmd.Wait())
}

// stranger ARG... runs npuguard as someone who may not read the credentials. It must fail.
func (s *story) stranger(ts *testscript.TestScript, args []string) {
	cmd := s.node.Command(args...)
	cmd.Stderr = ts.Stderr()
	if os.Getuid() != 0 {
		creds := filepath.Dir(filepath.Dir(s.node.Dir.Credential(role.Operator)))
		ts.Check(os.Chmod(creds, 0))
		defer func() { ts.Check(os.Chmod(creds, 0o755)) }()
	} else {
		// No mode keeps root out. Another user needs a copy of the binary that it can reach.
		dir, err := os.MkdirTemp("", "npuguard") // the test's own directory is closed to others
		ts.Check(err)
		defer os.RemoveAll(dir)
		binary, err := os.ReadFile(bench.Binary)
		ts.Check(errors.Join(err, os.Chmod(dir, 0o755)))
		cmd.Path, cmd.Dir = filepath.Join(dir, "npuguard"), dir
		scripttest.WriteFile(s.t, cmd.Path, binary)
		cmd.Env = append(cmd.Env, "NPUGUARD_TEST_CLOCK=")
		cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: 65534, Gid: 65534}}
	}
	if err := cmd.Run(); !errors.As(err, new(*exec.ExitError)) {
		ts.Fatalf("it ended with %v", err)
	}
}
