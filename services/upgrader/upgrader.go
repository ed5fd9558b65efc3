// Package upgrader is the service that turns faults and policy into chip health.
// The decisions are made in its core; this package feeds that from the bus.
package upgrader

import (
	"cmp"
	"context"

	"github.com/npuguard/npuguard/internal/bus/shell"
	"github.com/npuguard/npuguard/internal/model/role"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
	"github.com/npuguard/npuguard/services/upgrader/core"
)

// Config is what the upgrader needs beyond the shell.
type Config struct {
	ConfigDir        string
	DuoFailsTogether bool
	Starter          bool // add the starter policy to the rules
}

// Run runs the upgrader until the context ends.
func Run(ctx context.Context, opts shell.Options, cfg Config) error {
	return shell.Run(ctx, opts, shell.Spec{
		Role: role.Upgrader, Watch: []role.Role{role.Hookrunner},
		Restore: func(_ context.Context, sh *shell.Shell, saved *pb.Snapshot) (shell.Service, error) {
			state := saved.GetUpgrader()
			s := &service{
				sh: sh, core: core.Restore(state), reader: reader{sh: sh, everything: true, timeout: firstRereadTimeout},
				rebuilding: sh.Damaged, checkpoint: state.GetCheckpoint(), checkpointSequence: state.GetCheckpointSequence(),
				glossary: restoreGlossary(state.GetGlossary()), configDir: cfg.ConfigDir,
			}
			s.outages.restarted = state != nil || sh.Damaged
			memory := state.GetMemory()
			s.followSwitches(cmp.Or(memory.GetInventory().GetProduct(), memory.GetHardware().GetProduct()), state)
			for _, f := range saved.GetOutbox() {
				if f.GetPolicy() != nil {
					s.offered = f.GetPolicy()
				}
			}
			sh.Go(func(ctx context.Context) error { return s.watchPolicy(ctx, cfg) })
			return s, nil
		},
	})
}
