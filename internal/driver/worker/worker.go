// Package worker is the [driver.Driver] that services use.
//
// A C call cannot be cancelled and the library may crash, so calls run in child processes,
// which only relay them: what is known of the chips is kept here, and outlives them.
//
// The main child starts on first use, and takes one call at a time. A query that is slow keeps
// that child until its deadline, while a new main child serves the other chips. Events come
// through a child that is asked about no chip, so that no hang or crash of a query loses one.
// The switches of an A3 node have a library, and so children, of their own.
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
	"github.com/npuguard/npuguard/internal/driver/openfiles"
	"github.com/npuguard/npuguard/internal/host/statedir"
	"github.com/npuguard/npuguard/internal/host/wakeup"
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
	// patienceShare is the part of the query limit that is the default patience.
	patienceShare = 20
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
	// LingquLibrary is the same for liblingqu-dcmi.so.
	LingquLibrary string
	// StateDir holds the reset lock, the chips seen since the node started, and by default the simulator's socket.
	StateDir statedir.Dir
	// SimSocket overrides the simulator's socket.
	SimSocket string
	// PCIDir is where the kernel describes PCI devices, /sys/bus/pci/devices by default.
	PCIDir string
	// NUMADir is where it describes NUMA nodes, /sys/devices/system/node by default.
	NUMADir string
	// ProcDir and DevDir are where the kernel lists processes and devices, /proc and /dev by default.
	ProcDir, DevDir string
	// HCCNTool is the path of hccn_tool, by default the one that the driver installs.
	HCCNTool string
	// ReadOnly writes no file, and refuses Reset, Detach, Rescan and SetSingleDie.
	ReadOnly bool
	// QueryLimit bounds each query, whatever its context allows. Reset, Detach and
	// Rescan are bounded by their context alone.
	QueryLimit time.Duration
	// Patience is how long one query may keep the others waiting.
	Patience time.Duration
}

// Driver implements [driver.Driver]. It can be used again after Close.
type Driver struct {
	config Config
	files  openfiles.Finder
	// known is the newest survey, or nil.
	known     atomic.Pointer[survey]
	surveying chan struct{} // held for each survey
	watching  atomic.Bool
	listener  atomic.Pointer[child] // of the subscription that stands
	tools     sync.Map              // the chips for which hccn_tool runs

	// switchLists takes each list of the switches' faults to the WatchSwitches that runs.
	switchLists atomic.Pointer[chan []call.SwitchEvent]

	// turn is held to use the main child, and to change the two fields that follow.
	turn  chan struct{}
	child atomic.Pointer[child]
	holds atomic.Int32 // of WithResetLock

	mu       sync.Mutex
	children []*child // all that may be alive
	// suspects says which queries were slow, or crashed, when last made.
	suspects map[subject]bool
}

var _ driver.Driver = (*Driver)(nil)

// New checks the configuration and starts nothing: a missing library or simulator is an error of each call.
func New(config Config) (*Driver, error) {
	switch {
	case config.Kind != DCMI && config.Kind != Sim:
		return nil, fmt.Errorf("%.40q is not a driver: choose %s or %s", config.Kind, DCMI, Sim)
	case config.Kind == Sim && config.Library != "":
		return nil, fmt.Errorf("the %s driver loads no library: leave out --dcmi-library, or choose %s", Sim, DCMI)
	case config.Kind == Sim && config.LingquLibrary != "":
		return nil, fmt.Errorf("the %s driver loads no library: leave out --lingqu-library, or choose %s", Sim, DCMI)
	case config.StateDir == "":
		return nil, errors.New("the driver needs a state directory")
	}
	config.PCIDir = cmp.Or(config.PCIDir, "/sys/bus/pci/devices")
	config.NUMADir = cmp.Or(config.NUMADir, "/sys/devices/system/node")
	config.HCCNTool = cmp.Or(config.HCCNTool, "/usr/local/Ascend/driver/tools/hccn_tool")
	config.QueryLimit = cmp.Or(config.QueryLimit, defaultQueryLimit)
	config.Patience = cmp.Or(config.Patience, config.QueryLimit/patienceShare)
	config.DevDir = cmp.Or(config.DevDir, "/dev")
	return &Driver{
		config: config, files: openfiles.Finder{Proc: cmp.Or(config.ProcDir, "/proc"), Dev: config.DevDir},
		surveying: make(chan struct{}, 1), turn: make(chan struct{}, 1), suspects: map[subject]bool{},
	}, nil
}

// Close kills the children, even in the middle of a call, and waits briefly for them to go.
func (d *Driver) Close() error {
	children := d.living()
	for _, c := range children {
		c.kill()
	}
	for _, c := range children {
		if err := c.awaitDeath(context.Background()); err != nil {
			return err
		}
	}
	return nil
}

// take waits for a lock that is a channel with room for one.
func take(ctx context.Context, lock chan<- struct{}) error {
	if !wakeup.Send(ctx, lock, struct{}{}) {
		return fmt.Errorf("wait for an earlier driver call: %w", context.Cause(ctx))
	}
	return nil
}
