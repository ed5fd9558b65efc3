// Package resetter hot-resets idle faulty chips, one group at a time, and has chips checked. The rules are in
// package core; this package feeds it from the bus and carries out its tasks.
package resetter

import (
	"context"

	"github.com/npuguard/npuguard/internal/bus/shell"
	"github.com/npuguard/npuguard/internal/driver"
	"github.com/npuguard/npuguard/internal/host/sentinel"
	"github.com/npuguard/npuguard/internal/host/wakeup"
	"github.com/npuguard/npuguard/internal/model/outage"
	"github.com/npuguard/npuguard/internal/model/role"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
	"github.com/npuguard/npuguard/services/resetter/core"
)

// Config is what the resetter is started with.
type Config struct {
	core.Config
	// Driver is closed whenever it is not needed, and must work again afterwards.
	Driver driver.Driver
	// Sentinel is kept while the node asks for a reboot; empty for none.
	Sentinel sentinel.File
}

// Run runs the resetter until the context ends.
func Run(ctx context.Context, opts shell.Options, cfg Config) error {
	if err := cfg.Check(); err != nil {
		return shell.BadStart(err)
	}
	defer cfg.Driver.Close()
	return shell.Run(ctx, opts, shell.Spec{
		Role:  role.Resetter,
		Watch: []role.Role{role.Upgrader, role.Allocator, role.Hookrunner},
		Restore: func(_ context.Context, sh *shell.Shell, saved *pb.Snapshot) (shell.Service, error) {
			s := &service{
				sh: sh, machine: core.New(cfg.Config, sh.Epoch, saved.GetResetter()),
				hands:   &hands{sh: sh, driver: cfg.Driver, fence: cfg.Fence},
				outages: sh.ResumeOutages(outage.OfResetter(saved.GetResetter())),
				// At most one task is out on each, so the loop never blocks on these.
				work: make(chan core.Task, 1), checks: make(chan core.Task, 1), quiet: wakeup.New(),
			}
			if sh.Damaged {
				s.machine.Damaged()
			}
			if cfg.Sentinel != "" {
				s.keeper = &keeper{file: cfg.Sentinel, log: sh.Log, changed: wakeup.New()}
				sh.Go(s.keeper.run)
			}
			sh.Go(s.labour)
			sh.Go(s.awaitChecks)
			return s, nil
		},
	})
}
