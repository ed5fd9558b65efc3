// Package detector is the service that says what the driver reports, and no more.
//
// One tracker holds all that is known. The subscription and the poller feed it without
// ever waiting for the bus, and the publisher empties it as fast as the bus allows.
package detector

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"time"

	"github.com/npuguard/npuguard/internal/bus"
	"github.com/npuguard/npuguard/internal/bus/shell"
	"github.com/npuguard/npuguard/internal/config/configfile"
	"github.com/npuguard/npuguard/internal/driver"
	"github.com/npuguard/npuguard/internal/host/wakeup"
	"github.com/npuguard/npuguard/internal/model/hang"
	"github.com/npuguard/npuguard/internal/model/npu"
	"github.com/npuguard/npuguard/internal/model/role"
	"github.com/npuguard/npuguard/internal/model/topology"
	"github.com/npuguard/npuguard/internal/model/unit"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
	"github.com/npuguard/npuguard/services/detector/core"
)

// The default of [Config.Poll], and its range.
const (
	DefaultPoll      = 5 * time.Second
	minPoll, maxPoll = 100 * time.Millisecond, 10 * time.Minute
)

// Driver is the part of the driver that the detector uses, all of it read-only.
// Each method is as in [driver.Driver], and must give up by itself on a call that hangs.
type Driver interface {
	Activity
	Inventory(ctx context.Context) (*pb.Inventory, error)
	// Refresh gives the inventory with the chips' addresses and vNPUs read again, at little cost.
	Refresh(ctx context.Context) (*pb.Inventory, error)
	Watch(ctx context.Context, ready func(), handle func(driver.Event)) error
	Health(ctx context.Context, chip npu.ChipID) (driver.Health, error)
	Codes(ctx context.Context, chip npu.ChipID) ([]npu.Code, error)
	// PortUp reports whether the chip's RoCE port has a link.
	PortUp(ctx context.Context, chip npu.ChipID) (bool, error)
	// LinkUp gives the result of the chip's network probe.
	LinkUp(ctx context.Context, chip npu.ChipID) (bool, error)
	// Ports reports which ports of an A5 chip are down.
	Ports(ctx context.Context, chip npu.ChipID) (driver.Ports, error)
	// Fabric asks an A5 node's chips where they are in the network.
	Fabric(ctx context.Context) topology.Fabric
	// Part gives the chip's identifiers. With an error, it still gives any that it could read.
	Part(ctx context.Context, chip npu.ChipID) (*pb.Part, error)
	// Wear gives the chip's memory errors, or nil and an error.
	Wear(ctx context.Context, chip npu.ChipID) (*pb.Wear, error)
}

// Config is the detector's own settings.
type Config struct {
	Driver Driver
	// Switches is called only on an A3 node. With nil its switches stay unknown.
	Switches driver.Switches
	// Dies is how the multi-die policy of an A3 is kept at SingleDie. If nil, as in a dry run, it is left alone.
	Dies      DiePolicy
	SingleDie bool
	// ConfigDir holds the operator's files. None of the detector's needs to be there.
	ConfigDir string
	// MixedInsert gives each kind of 310P card a resource of its own.
	MixedInsert bool
	// Asked is how the chips are to be divided.
	Asked unit.Asked
	// Poll is the time between two looks at a chip; 0 means [DefaultPoll].
	Poll time.Duration
	// AnswerLimit is how long a look may take, in real time, before its chip is blind; 0 means 10 s.
	AnswerLimit time.Duration
	// LinkProbe takes a failing network probe for a link that is down. The probe
	// fails on a sound link too unless it was given an address to reach.
	LinkProbe bool
	Topology  Topology
}

// CheckPoll refuses a [Config.Poll] that is out of range.
func CheckPoll(poll time.Duration) error {
	if poll < minPoll || poll > maxPoll {
		return fmt.Errorf("%v is out of range: poll at an interval from %v to %v", poll, minPoll, maxPoll)
	}
	return nil
}

// Run runs the detector until the context ends. No failure of the driver stops it.
func Run(ctx context.Context, opts shell.Options, cfg Config) error {
	cfg.Poll, cfg.AnswerLimit = cmp.Or(cfg.Poll, DefaultPoll), cmp.Or(cfg.AnswerLimit, defaultAnswerLimit)
	if err := CheckPoll(cfg.Poll); err != nil {
		return shell.BadStart(err)
	}
	restore := func(ctx context.Context, sh *shell.Shell, saved *pb.Snapshot) (shell.Service, error) {
		batch, state := resumeBatch(sh, saved)
		s := &service{
			sh: sh, cfg: cfg, saved: saved.GetDetector(), batch: batch,
			tracker: core.New(core.Config{Poll: cfg.Poll, Asked: cfg.Asked, SingleDie: cfg.SingleDie, Seed: sh.Epoch + rand.Text(), Began: sh.Clock.Now()}, state),
			news:    wakeup.New(), tasks: wakeup.New(), requests: map[npu.ChipID][]request{}, started: make(chan struct{}),
		}
		s.track(func(*core.Tracker) { s.followSwitches(s.saved.GetInventory().GetProduct(), s.saved.GetSwitches()) })
		s.watchHangs(hang.Defaults()) // for a file that has never been good
		s.followConfig(configfile.HangName, s.takeHangConfig)
		s.followNames()
		sh.Go(func(ctx context.Context) error { return s.watchFiles(ctx, s.files...) })
		sh.Go(s.poll)
		sh.Go(s.publish)
		return s, errors.Join(bus.Reread.Serve(ctx, sh.Bus, s.reread), bus.Active.Serve(ctx, sh.Bus, s.active))
	}
	return shell.Run(ctx, opts, shell.Spec{
		Role: role.Detector, Watch: []role.Role{role.Resetter, role.Allocator}, Ignores: []string{bus.FaultsKind, bus.OutagesKind}, Restore: restore,
	})
}
