package worker

import (
	"cmp"
	"context"
	"encoding/gob"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/npuguard/npuguard/internal/driver/call"
	"github.com/npuguard/npuguard/internal/driver/dcmi"
	"github.com/npuguard/npuguard/internal/driver/simsocket"
	"github.com/npuguard/npuguard/internal/model/npu"
)

// child is the parent's side of one worker process.
type child struct {
	process *os.Process
	calls   io.Closer // under orders and answers
	orders  *gob.Encoder
	answers *gob.Decoder
	life    context.Context // ends when the process has gone, and with it its lock; the cause says how
	doomed  atomic.Bool
	queue   atomic.Pointer[queue] // of the present Watch, if any
	// killedAt is what the call that ended it was about. It is waited for before that is asked again.
	killedAt atomic.Pointer[address]

	// What the child's library remembers.
	table    atomic.Pointer[table]
	detached atomic.Bool // between a Detach and its Rescan
	// failing is the chips whose health query has failed since one was last answered. It goes with the driver's turn.
	failing map[npu.ChipID]bool
}

func spawn(ctx context.Context, config Config, file dcmi.File, follow func(*child, io.Reader)) (*child, error) {
	socket, err := filepath.Abs(cmp.Or(config.SimSocket, simsocket.Path(string(config.StateDir))))
	if err != nil {
		return nil, err
	}
	// This is the running build even after an upgrade has replaced the file.
	cmd := exec.Command("/proc/self/exe", Subcommand)
	cmd.Args[0] = os.Args[0]
	cmd.Env = append(os.Environ(), simsocket.Env+"="+socket)
	cmd.Stdout, cmd.Stderr = os.Stderr, os.Stderr
	// In a group of its own, a Ctrl-C does not cut a reset short, and a kill reaches the library's shell commands.
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	first := setup{Kind: config.Kind, File: file, Path: socket, Lock: config.StateDir.ResetLock()}
	if config.Kind == DCMI {
		named := config.Library
		if file == dcmi.SwitchesFile {
			named = config.LingquLibrary
		}
		if first.Path, err = dcmi.Find(ctx, file, named); err != nil {
			return nil, err
		}
		cmd.Env = append(cmd.Env, "LD_LIBRARY_PATH="+strings.Join(dcmi.SearchPath(), ":"))
	}
	calls, events, err := connect(cmd)
	if err != nil {
		return nil, fmt.Errorf("start the driver worker: %w", err)
	}
	life, end := context.WithCancelCause(context.Background())
	c := &child{
		process: cmd.Process, calls: calls, orders: gob.NewEncoder(calls), answers: gob.NewDecoder(calls),
		life: life, failing: map[npu.ChipID]bool{},
	}
	_ = c.orders.Encode(first) // if the child is dead already, the first call says how it died
	go func() {
		defer events.Close()
		follow(c, events)
	}()
	go func() {
		exit := cmp.Or(cmd.Wait(), errors.New("exit status 0"))
		c.doomed.Store(true)
		_ = calls.Close()
		end(exit)
		reapGroup(cmd.Process.Pid)
	}()
	return c, nil
}

// reapGroup ends and collects what a process that has gone left of its group. Those fall to
// us where we are a container's first process, and would else stay zombies.
func reapGroup(group int) {
	// While the group has a child of ours, its id cannot have passed to another.
	var info unix.Siginfo
	if unix.Waitid(unix.P_PGID, group, &info, unix.WEXITED|unix.WNOHANG|unix.WNOWAIT, nil) != nil {
		return
	}
	_ = syscall.Kill(-group, syscall.SIGKILL)
	for err := error(nil); err == nil || errors.Is(err, syscall.EINTR); {
		_, err = syscall.Wait4(-group, nil, 0, nil)
	}
}

// connect runs cmd with two connections, so that a flood of events never stands before an answer.
func connect(cmd *exec.Cmd) (calls, events *os.File, err error) {
	var ours []*os.File
	for range 2 {
		var pair [2]int
		if pair, err = syscall.Socketpair(syscall.AF_UNIX, syscall.SOCK_STREAM|syscall.SOCK_CLOEXEC|syscall.SOCK_NONBLOCK, 0); err != nil {
			break
		}
		ours = append(ours, os.NewFile(uintptr(pair[0]), "worker"))
		cmd.ExtraFiles = append(cmd.ExtraFiles, os.NewFile(uintptr(pair[1]), "parent"))
	}
	if err == nil {
		err = cmd.Start()
	}
	for i, theirs := range cmd.ExtraFiles {
		_ = theirs.Close()
		if err != nil {
			_ = ours[i].Close()
		}
	}
	if err != nil {
		return nil, nil, err
	}
	return ours[0], ours[1], nil
}

func (c *child) readEvents(events io.Reader) {
	call.ReadEvents(events, func(e call.Event) {
		if q := c.queue.Load(); q != nil {
			q.push(e)
		}
	})
	if q := c.queue.Load(); q != nil {
		q.end()
	}
}

// alive is false if c is nil, and from a kill on, though the process may not have gone yet.
func (c *child) alive() bool { return c != nil && !c.doomed.Load() }

func (c *child) gone() bool { return c.life.Err() != nil }

func (c *child) kill() {
	if c.doomed.Swap(true) {
		return
	}
	_ = syscall.Kill(-c.process.Pid, syscall.SIGKILL)
	// A child that will not die keeps its ends open, and must not keep a call or a Watch waiting.
	_ = c.calls.Close()
	if q := c.queue.Load(); q != nil {
		time.AfterFunc(deathLimit, q.end)
	}
}

func (c *child) awaitDeath(ctx context.Context) error {
	select {
	case <-c.life.Done():
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	case <-time.After(deathLimit):
		return fmt.Errorf("driver worker %d is stuck in the driver, and outlives its kill", c.process.Pid)
	}
}

// exchange sends one order and waits for its answer. If ctx ends first, the child is killed.
func (c *child) exchange(ctx context.Context, o order) (call.Result, error) {
	if err := context.Cause(ctx); err != nil {
		return call.Result{}, err
	}
	if !c.alive() {
		return call.Result{}, c.lost(ctx)
	}
	reprieve := context.AfterFunc(ctx, c.kill)
	_ = c.orders.Encode(o) // a child that has died is noticed below
	var a answer
	err := c.answers.Decode(&a)
	switch {
	case !reprieve():
		c.kill() // the caller must find it doomed, and the other kill may not have begun
		return call.Result{}, fmt.Errorf("the driver did not answer, so its worker was killed: %w", context.Cause(ctx))
	case err != nil:
		defer c.kill()
		return call.Result{}, c.lost(ctx)
	case a.Fatal != "":
		c.kill()
		return call.Result{}, fmt.Errorf("%w: %s", ErrLost, a.Fatal)
	}
	return a.Result, nil
}

// lost says how the child ended.
func (c *child) lost(ctx context.Context) error {
	if err := c.awaitDeath(ctx); err != nil {
		return fmt.Errorf("%w: %w", ErrLost, err)
	}
	return fmt.Errorf("%w: %w", ErrLost, context.Cause(c.life))
}
