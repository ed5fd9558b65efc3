// Package worker is the [driver.Driver] that services use.
//
// A C call cannot be cancelled and the library may crash, so every call runs in a
// child process, one at a time. The child starts on first use. One that overruns a
// deadline is killed, and the next call starts another. The child only relays calls:
// what is known of the chips is kept here, and outlives it. A query that has hung or
// crashed is tried in a spare child before the main one is risked on it again.
package worker

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/npuguard/npuguard/internal/driver"
	"github.com/npuguard/npuguard/internal/driver/call"
	"github.com/npuguard/npuguard/internal/statedir"
)

// Kind selects what the child calls.
type Kind string

// The kinds.
const (
	DCMI Kind = "dcmi" // Huawei's libdcmi.so
	Sim  Kind = "sim"  // the simulator
)

// Time allowed for I/O, so on the real clock.
const (
	defaultQueryLimit = 10 * time.Second
	// initLimit allows for the shell commands that the library runs as it starts.
	initLimit = 2 * time.Minute
	// deathLimit is how long a killed child is waited for. One in an uninterruptible call may never go.
	deathLimit = 2 * time.Second
)

// ErrLost means that the child ended during a call or a Watch. Whether a reset call took effect is then unknown.
var ErrLost = errors.New("the driver worker ended")

// Config says which driver to use. Kind and StateDir are required.
type Config struct {
	Kind Kind
	// Library is the path of libdcmi.so, trusted as given. If empty, it is searched for.
	Library string
	// StateDir holds the reset lock, the chips seen since the node started, and by default the simulator's socket.
	StateDir statedir.Dir
	// SimSocket overrides the simulator's socket.
	SimSocket string
	// PCIDir is where the kernel describes PCI devices, /sys/bus/pci/devices by default.
	PCIDir string
	// HCCNTool is the path of hccn_tool, by default the one that the driver installs.
	HCCNTool string
	// ReadOnly writes no file, and refuses Reset, Detach and Rescan.
	ReadOnly bool
	// QueryLimit bounds each query, whatever its context allows. Reset, Detach and
	// Rescan are bounded by their context alone.
	QueryLimit time.Duration
}

// Driver implements [driver.Driver]. It can be used again after Close.
type Driver struct {
	config Config
	// known is the newest survey, or nil. It is read without the turn, so that a query that hangs holds up no event.
	known    atomic.Pointer[survey]
	watching atomic.Bool
	toolRuns atomic.Bool

	// turn is held for each operation, and guards what follows.
	turn  chan struct{}
	holds int  // of WithResetLock
	v2    bool // the family of the last init that succeeded
	// killed is the children that overran a call, by what the call was about. Each is waited for before that is asked again.
	killed map[address]*child

	mu    sync.Mutex // lets Close reach the children during a call; writers of what follows hold the turn too
	child *child
	// suspects is the queries that have hung or crashed, each with its last trial, if any.
	suspects map[call.Request]*trial
}

var _ driver.Driver = (*Driver)(nil)

// New checks the configuration and starts nothing: a missing library or simulator is an error of each call.
func New(config Config) (*Driver, error) {
	switch {
	case config.Kind != DCMI && config.Kind != Sim:
		return nil, fmt.Errorf("%.40q is not a driver: choose %s or %s", config.Kind, DCMI, Sim)
	case config.Kind == Sim && config.Library != "":
		return nil, fmt.Errorf("the %s driver loads no library: leave out --dcmi-library, or choose %s", Sim, DCMI)
	case config.StateDir == "":
		return nil, errors.New("the driver needs a state directory")
	}
	config.PCIDir = cmp.Or(config.PCIDir, "/sys/bus/pci/devices")
	config.HCCNTool = cmp.Or(config.HCCNTool, "/usr/local/Ascend/driver/tools/hccn_tool")
	config.QueryLimit = cmp.Or(config.QueryLimit, defaultQueryLimit)
	return &Driver{config: config, turn: make(chan struct{}, 1), killed: map[address]*child{}, suspects: map[call.Request]*trial{}}, nil
}

// Close kills the child, even in the middle of a call, and waits briefly for it to go.
func (d *Driver) Close() error {
	d.mu.Lock()
	c := d.child
	for _, t := range d.suspects {
		if t != nil {
			t.spare.kill()
		}
	}
	d.mu.Unlock()
	if c == nil {
		return nil
	}
	c.kill()
	return c.awaitDeath(context.Background())
}

// inTurn runs op when no other operation is running.
func inTurn[T any](ctx context.Context, d *Driver, op func() (T, error)) (none T, _ error) {
	select {
	case d.turn <- struct{}{}:
		defer func() { <-d.turn }()
		return op()
	case <-ctx.Done():
		return none, fmt.Errorf("wait for an earlier driver call: %w", context.Cause(ctx))
	}
}

// ready returns a child whose library is initialised.
func (d *Driver) ready(ctx context.Context) (*child, error) {
	if d.child != nil && d.child.alive() {
		return d.child, nil
	}
	if err := context.Cause(ctx); err != nil {
		return nil, err
	}
	if err := d.awaitKilled(ctx, wholeNode()); err != nil {
		return nil, err
	}
	c, err := spawn(ctx, d.config)
	if err != nil {
		return nil, err
	}
	d.mu.Lock()
	d.child = c
	d.mu.Unlock()
	return c, d.initialise(ctx, c)
}

// initialise has the library read the list of cards afresh. On failure the child is
// ended, since its library is then in no known state.
func (d *Driver) initialise(ctx context.Context, c *child) error {
	// A failing dcmiv2_init erases what a good dcmi_init built, so it comes second.
	before := d.v2
	d.v2 = false
	_, err := d.send(ctx, c, call.Init, wholeNode(), 0, initLimit)
	if status := call.OK; errors.As(err, &status) {
		d.v2 = true
		if _, errV2 := d.send(ctx, c, call.Init, wholeNode(), 0, initLimit); !errors.Is(errV2, call.Unsupported) {
			err = errV2
		}
	}
	if err == nil {
		var list call.Result
		list, err = d.send(ctx, c, call.List, wholeNode(), 0, d.config.QueryLimit)
		c.listed = list.Values
	}
	if err != nil {
		d.v2 = before
		c.kill()
		return fmt.Errorf("initialise the driver: %w", err)
	}
	return nil
}

// address is a chip as the library's functions take it. A dcmiv2 chip is given its logic id as both.
type address struct{ card, device int32 }

func wholeNode() address { return address{-1, -1} }

// send makes one call in c. A limit of 0 leaves the deadline to ctx.
func (d *Driver) send(ctx context.Context, c *child, f call.Func, at address, arg int32, limit time.Duration) (call.Result, error) {
	if err := d.awaitKilled(ctx, at); err != nil {
		return call.Result{}, err
	}
	o := order{
		Request:  call.Request{Func: f, V2: d.v2, Card: at.card, Device: at.device, Arg: arg},
		KeepLock: d.holds > 0 || c.detached,
	}
	if !o.KeepLock { // or a spare child would wait for the lock
		if err := d.acquit(ctx, o.Request); err != nil {
			return call.Result{}, fmt.Errorf("%s: %w", f, err)
		}
	}
	limited := ctx
	if limit > 0 {
		var cancel context.CancelFunc
		limited, cancel = context.WithTimeout(ctx, limit)
		defer cancel()
	}
	result, err := c.exchange(limited, o)
	if err != nil && !c.alive() {
		d.killed[at] = c
		if ctx.Err() == nil && at != wholeNode() && !f.Disrupts() {
			d.suspect(o.Request)
		}
	}
	if err == nil && result.Status != call.OK {
		err = result.Status
	}
	if err != nil {
		return call.Result{}, fmt.Errorf("%s: %w", f, err)
	}
	return result, nil
}

// awaitKilled keeps children that will not die from piling up behind one chip.
func (d *Driver) awaitKilled(ctx context.Context, at address) error {
	if c := d.killed[at]; c != nil {
		if err := c.awaitDeath(ctx); err != nil {
			return err
		}
		delete(d.killed, at)
	}
	return nil
}
