package supervisor

import (
	"context"
	"os"
	"os/exec"
	"os/signal"
	"strconv"
	"sync"
	"syscall"

	"github.com/npuguard/npuguard/internal/host/wakeup"
)

// brood tells the supervised children, whose ends are their keepers' business, from the orphans that fall to this process.
type brood struct {
	mu   sync.Mutex
	kept map[int]bool
}

// run is [exec.Cmd.Run] for a supervised child.
func (b *brood) run(cmd *exec.Cmd) error {
	b.mu.Lock()
	err := cmd.Start()
	if err == nil {
		b.kept[cmd.Process.Pid] = true
	}
	b.mu.Unlock()
	if err != nil {
		return err
	}
	defer func() {
		b.mu.Lock()
		defer b.mu.Unlock()
		delete(b.kept, cmd.Process.Pid)
	}()
	return cmd.Wait()
}

// reapOrphans collects every other child that ends, until the context does.
func (b *brood) reapOrphans(ctx context.Context) {
	ended := make(chan os.Signal, 1)
	signal.Notify(ended, syscall.SIGCHLD)
	defer signal.Stop(ended)
	for {
		processes, _ := os.ReadDir("/proc") // the services cannot start without it either
		b.mu.Lock()
		for _, p := range processes {
			if pid, err := strconv.Atoi(p.Name()); err == nil && !b.kept[pid] {
				_, _ = syscall.Wait4(pid, nil, syscall.WNOHANG, nil) // fails for all but a child
			}
		}
		b.mu.Unlock()
		if !wakeup.Wait(ctx, ended) {
			return
		}
	}
}
