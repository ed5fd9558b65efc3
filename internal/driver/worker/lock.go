package worker

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/gofrs/flock"

	"github.com/npuguard/npuguard/internal/host/retry"
	"github.com/npuguard/npuguard/internal/host/statedir"
)

// lockPoll is how often the lock is tried. A blocking flock could not be cancelled.
const lockPoll = 20 * time.Millisecond

var errReadOnly = errors.New("the driver was opened read-only")

// takeLock runs in the child, so the lock lasts exactly as long as a call can still be running.
func takeLock(lock *flock.Flock) error { return lockBy(lock.Lock, lock.Path()) }

// shareLock keeps a call and any reset call apart, and does not pass for one in [ResetLockFree].
func shareLock(lock *flock.Flock) error { return lockBy(lock.RLock, lock.Path()) }

func lockBy(take func() error, path string) error {
	err := os.MkdirAll(filepath.Dir(path), 0o755)
	if err == nil {
		err = take()
	}
	if err != nil {
		return fmt.Errorf("take the reset lock: %w", err)
	}
	return nil
}

// ResetLockFree reports whether no Reset, Detach or Rescan is under way in any process.
func ResetLockFree(dir statedir.Dir) (bool, error) {
	lock := flock.New(dir.ResetLock(), flock.SetFlag(os.O_RDONLY))
	defer lock.Close()
	free, err := lock.TryRLock()
	if errors.Is(err, fs.ErrNotExist) {
		return true, nil
	}
	if err != nil {
		return false, fmt.Errorf("try the reset lock: %w", err)
	}
	return free, nil
}

// WaitResetLockFree waits until [ResetLockFree] is true.
func WaitResetLockFree(ctx context.Context, dir statedir.Dir) error {
	for {
		if free, err := ResetLockFree(dir); free || err != nil {
			return err
		}
		if !retry.Pause(ctx, lockPoll) {
			return fmt.Errorf("a reset call is still running: %w", context.Cause(ctx))
		}
	}
}

// WithResetLock has the child hold the reset lock while sequence runs. If the child
// is replaced meanwhile, the new one takes the lock before its first call. Never take
// the lock file in the calling process: the child would wait for it.
func (d *Driver) WithResetLock(ctx context.Context, sequence func() error) error {
	if d.config.ReadOnly {
		return errReadOnly
	}
	if err := take(ctx, d.turn); err != nil {
		return err
	}
	c, err := d.ready(ctx)
	if err == nil {
		_, err = c.exchange(ctx, order{KeepLock: true})
	}
	if err == nil {
		d.holds.Add(1)
	}
	<-d.turn
	if err != nil {
		return err
	}
	defer func() {
		d.turn <- struct{}{}
		defer func() { <-d.turn }()
		d.holds.Add(-1)
		d.settleLock(d.child.Load())
	}()
	return sequence()
}

// keepsLock reports whether the main child holds the reset lock between calls.
func (d *Driver) keepsLock(c *child) bool { return d.holds.Load() > 0 || c.detached.Load() }

// settleLock has c drop the lock unless something still needs it. A child that fails to is killed, which drops it too.
func (d *Driver) settleLock(c *child) {
	if !c.alive() || d.keepsLock(c) {
		return
	}
	ctx, cancel := context.WithTimeout(context.Background(), d.config.QueryLimit)
	defer cancel()
	_, _ = c.exchange(ctx, order{})
}
