// Package simulator is the one model of a node's chips and their driver. It lives
// outside the services, so that they can be killed in the middle of a reset, and
// serves both `--driver sim` and the simulated libdcmi.so on a unix socket.
//
// Tests and the demo embed it with [Start] and steer it through its methods. Another
// process steers it with [Send].
package simulator

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/gofrs/flock"

	"github.com/npuguard/npuguard/internal/driver/call"
	"github.com/npuguard/npuguard/internal/driver/simsocket"
	"github.com/npuguard/npuguard/internal/host/clock"
	"github.com/npuguard/npuguard/internal/model/npu"
)

// Config describes a simulated node. Only Socket is required.
type Config struct {
	// Socket is where to listen; see [simsocket.Path].
	Socket string
	// Hardware defaults to [A2].
	Hardware Hardware
	// Sparse leaves gaps between card ids, and makes logic ids run against physical ids.
	Sparse bool
	// OldDriver takes away the calls that early drivers lack.
	OldDriver bool
	// VNPUs is the templates of the vNPUs that each chip starts with.
	VNPUs map[npu.ChipID][]string
	// Clock times every delay. It defaults to [clock.Open].
	Clock *clock.Clock
	// BootTime is how long the slowest chip takes to boot, 100 ms by default.
	BootTime time.Duration
	// ResetCallTime is how long a reset call blocks, a fifth of BootTime by default. If negative, it returns at once.
	ResetCallTime time.Duration
}

// Simulator is a running node. It is safe for concurrent use.
type Simulator struct {
	config Config
	build  build
	ctx    context.Context // ends on Close
	stop   func()
	tasks  sync.WaitGroup

	mu       sync.Mutex
	changed  chan struct{} // closed and replaced at each change
	chips    []*chip       // indexed by physical id
	sessions map[int64]*session
	lastID   int64 // of a session
	driver   Driver
	troubles []Trouble
	outcome  Outcome
	held     map[Point]bool
	resets   []Reset
	calls    []Call
	overlaps []call.Func

	switches  []switchFault // the kernel's table
	diePolicy int32

	boots     int // counts the reboots
	powered   int // the supervisors that a reboot must stop
	rebooting bool
}

// Start serves a node with healthy, idle chips until [Simulator.Close].
func Start(config Config) (*Simulator, error) {
	config.Hardware = cmp.Or(config.Hardware, A2)
	config.BootTime = cmp.Or(config.BootTime, 100*time.Millisecond)
	config.ResetCallTime = cmp.Or(config.ResetCallTime, config.BootTime/5)
	build, err := config.Hardware.build()
	if err != nil {
		return nil, err
	}
	if config.Clock == nil {
		if config.Clock, err = clock.Open(); err != nil {
			return nil, err
		}
	}
	listener, unlock, err := claim(config.Socket)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithCancel(context.Background())
	s := &Simulator{
		config: config, build: build, ctx: ctx, chips: build.chips(config.Sparse), outcome: Cures,
		changed: make(chan struct{}), sessions: map[int64]*session{}, held: map[Point]bool{},
	}
	s.stop = sync.OnceFunc(func() {
		cancel()
		_ = listener.Close()
		s.tasks.Wait()
		_ = os.Remove(config.Socket)
		_ = unlock()
	})
	if err := cmp.Or(s.fill(), s.presetVNPUs()); err != nil {
		s.Close()
		return nil, err
	}
	s.tasks.Go(func() { s.accept(listener) })
	return s, nil
}

// claim listens on the socket, replacing one that a dead simulator left behind.
func claim(socket string) (_ net.Listener, unlock func() error, _ error) {
	if socket == "" {
		return nil, nil, errors.New("the simulator needs the path of its socket")
	}
	if err := os.MkdirAll(filepath.Dir(socket), 0o755); err != nil {
		return nil, nil, fmt.Errorf("make the simulator's folder: %w", err)
	}
	lock := flock.New(socket + ".lock")
	if locked, err := lock.TryLock(); err != nil {
		return nil, nil, fmt.Errorf("lock %s: %w", lock.Path(), err)
	} else if !locked {
		return nil, nil, fmt.Errorf("a simulator is already running at %s", socket)
	}
	if info, err := os.Lstat(socket); err == nil && info.Mode().Type() == fs.ModeSocket {
		_ = os.Remove(socket) // Listen reports it if it is still there
	}
	listener, err := simsocket.Listen(socket)
	if err != nil {
		return nil, nil, errors.Join(err, lock.Unlock())
	}
	return listener, lock.Unlock, nil
}

// Close stops the simulator and waits for all that it started.
func (s *Simulator) Close() { s.stop() }

// Env returns the environment entry that leads a process to this simulator.
func (s *Simulator) Env() string { return simsocket.Env + "=" + s.config.Socket }

// change runs edit under the lock, and wakes all who wait.
func (s *Simulator) change(edit func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	edit()
	s.followChips()
	close(s.changed)
	s.changed = make(chan struct{})
}

// await waits until done, which runs under the lock, is true.
func (s *Simulator) await(ctx context.Context, done func() bool) error {
	for {
		s.mu.Lock()
		finished, changed := done(), s.changed
		s.mu.Unlock()
		if finished {
			return nil
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return ctx.Err()
		case <-s.ctx.Done():
			return net.ErrClosed
		}
	}
}
