package rig

import (
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"

	"github.com/npuguard/npuguard/internal/model/role"
	"github.com/npuguard/npuguard/internal/testkit/bustest"
)

// Services lists the services that every node runs.
func Services() []role.Role {
	return []role.Role{role.Bus, role.Detector, role.Upgrader, role.Resetter, role.Hookrunner, role.Cmwriter}
}

// Command prepares a run of the binary in the node's environment.
func (n *Node) Command(args ...string) *exec.Cmd {
	cmd := n.rig.Command(args...)
	cmd.Path = n.binary
	cmd.Env = append(append(cmd.Env, n.Env...), "NPUGUARD_STATE_DIR="+string(n.Dir))
	return cmd
}

// Start runs "npuguard run", and waits until every service is ready.
func (n *Node) Start() {
	n.t.Helper()
	n.Launch()
	n.AwaitReady(Services()...)
}

// Launch is [Node.Start] without the wait.
func (n *Node) Launch() {
	n.t.Helper()
	log, err := os.OpenFile(n.logFile, os.O_CREATE|os.O_APPEND|os.O_WRONLY, 0o600)
	bustest.Must(n.t, err)
	defer log.Close()
	run, exited := n.Command(append([]string{"run"}, n.Args...)...), make(chan struct{})
	run.Stdout, run.Stderr = log, log
	run.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGTERM} // in case the test binary is killed
	bustest.Must(n.t, run.Start())
	n.run, n.exited = run, exited
	go func() {
		defer close(exited)
		_ = run.Wait() // Stop reads the status
	}()
}

// Stop sends SIGTERM, and fails the test unless the node stops cleanly and leaves no service behind.
func (n *Node) Stop() {
	n.t.Helper()
	if n.run == nil {
		return
	}
	services := children(n.run.Process.Pid)
	for _, pid := range services {
		_ = syscall.Kill(pid, syscall.SIGCONT) // a test may have frozen it
	}
	_ = n.run.Process.Signal(syscall.SIGTERM) // if it has gone already, its status says so
	<-n.exited
	if !n.run.ProcessState.Success() {
		n.t.Errorf("npuguard run ended with %v", n.run.ProcessState)
	}
	for _, pid := range services {
		if alive(pid) {
			n.t.Errorf("process %d outlived npuguard run", pid)
		}
	}
	n.run = nil
}

// KillAll sends SIGKILL to the supervisor, the services and their children, as a power cut would.
func (n *Node) KillAll() {
	n.t.Helper()
	// Frozen first, so that none can react to the death of another, or start one that would be missed.
	all := []int{n.run.Process.Pid}
	for _, p := range n.orphans {
		if p.Signal(syscall.SIGSTOP) == nil {
			all = append(all, p.Pid)
		}
	}
	n.orphans = nil
	for i := 0; i < len(all); i++ {
		_ = syscall.Kill(all[i], syscall.SIGSTOP)
		all = append(all, children(all[i])...)
	}
	for _, pid := range all {
		_ = syscall.Kill(pid, syscall.SIGKILL)
	}
	<-n.exited
	n.run = nil
	for _, pid := range all {
		bustest.Eventually(n.t, "a killed process to go", func() bool { return !alive(pid) })
	}
}

// KillSupervisor sends SIGKILL to "npuguard run" alone. Its services are left to notice.
func (n *Node) KillSupervisor() {
	n.t.Helper()
	bustest.Must(n.t, n.run.Process.Signal(syscall.SIGSTOP)) // so that it starts no service that would be missed
	for _, pid := range children(n.run.Process.Pid) {
		if p, err := os.FindProcess(pid); err == nil {
			n.orphans = append(n.orphans, p)
		}
	}
	bustest.Must(n.t, n.run.Process.Kill())
	<-n.exited
	n.run = nil
}

// PID returns the process of a service, once it runs.
func (n *Node) PID(r role.Role) (pid int) {
	n.t.Helper()
	bustest.Eventually(n.t, "the "+string(r)+" to run", func() bool {
		for _, pid = range children(n.run.Process.Pid) {
			if cmdline, _ := os.ReadFile(proc(pid, "cmdline")); strings.HasPrefix(string(cmdline), "npuguard\x00"+string(r)+"\x00") {
				return true
			}
		}
		return false
	})
	return pid
}

// Signal sends a signal to one service.
func (n *Node) Signal(r role.Role, signal syscall.Signal) {
	n.t.Helper()
	bustest.Must(n.t, syscall.Kill(n.PID(r), signal))
}

// Kill sends SIGKILL to one service, and waits until it has gone. The supervisor starts it again.
func (n *Node) Kill(r role.Role) {
	n.t.Helper()
	pid := n.PID(r)
	bustest.Must(n.t, syscall.Kill(pid, syscall.SIGKILL))
	bustest.Eventually(n.t, "the killed "+string(r)+" to go", func() bool { return !alive(pid) })
}

// Exited reports whether "npuguard run" has ended by itself. If so, it may be launched again.
func (n *Node) Exited() bool {
	select {
	case <-n.exited:
		n.run = nil
		return true
	default:
		return false
	}
}

// Processes returns the supervisor and all of its descendants.
func (n *Node) Processes() []int {
	all := []int{n.run.Process.Pid}
	for i := 0; i < len(all); i++ {
		all = append(all, children(all[i])...)
	}
	return all
}

func proc(pid int, file string) string { return filepath.Join("/proc", strconv.Itoa(pid), file) }

// alive is true until the last thread has gone, and with it the process's locks.
func alive(pid int) bool {
	stat, _ := os.ReadFile(proc(pid, "stat"))
	fields := bytes.Fields(stat[bytes.LastIndexByte(stat, ')')+1:]) // the state follows the name
	threads, _ := os.ReadDir(proc(pid, "task"))
	return len(fields) > 0 && (string(fields[0]) != "Z" || len(threads) > 1)
}

// children reads each thread's list, as a child belongs to the thread that started it.
func children(parent int) (pids []int) {
	lists, _ := filepath.Glob(proc(parent, "task/*/children"))
	for _, list := range lists {
		text, _ := os.ReadFile(list)
		for word := range strings.FieldsSeq(string(text)) {
			if pid, err := strconv.Atoi(word); err == nil {
				pids = append(pids, pid)
			}
		}
	}
	return pids
}
