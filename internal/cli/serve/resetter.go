package serve

import (
	"cmp"
	"context"
	"errors"

	"github.com/spf13/pflag"

	"github.com/npuguard/npuguard/internal/bus/shell"
	"github.com/npuguard/npuguard/internal/cli/option"
	"github.com/npuguard/npuguard/internal/driver/worker"
	"github.com/npuguard/npuguard/internal/model/role"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
	"github.com/npuguard/npuguard/services/resetter"
	"github.com/npuguard/npuguard/services/resetter/core"
)

func resetterService() Service {
	return Service{
		Role:  role.Resetter,
		Port:  11275,
		Short: "Reset idle faulty chips, one group at a time and within a budget",
		Long: `The resetter hot-resets a chip that has a fault of a restart level, once the chip and all that
go down with it have been idle for --reset-idle-wait. It runs the hooks around each reset, and
marks for repair a chip that it may not reset.

Resets are off until -hotReset=2. Add --dry-run to see what it would do.`,
		Bind: bindResetter,
	}
}

func bindResetter(flags *pflag.FlagSet) Prepare {
	cfg := core.Defaults()
	flags.DurationVar(&cfg.IdleWait, "reset-idle-wait", cfg.IdleWait, "how long a chip must have been faulty, and its group idle, before a reset")
	flags.DurationVar(&cfg.BootTimeout, "reset-boot-timeout", cfg.BootTimeout, "how long chips may take to boot after a reset (default: by product)")
	flags.IntVar(&cfg.Budget, "reset-budget", cfg.Budget, "the most `resets` of one chip in any --reset-budget-window")
	flags.IntVar(&cfg.NodeBudget, "reset-budget-per-node", cfg.NodeBudget, "the most `resets` on the node in any --reset-budget-window; 0 for no cap")
	flags.DurationVar(&cfg.Window, "reset-budget-window", cfg.Window, "how long a reset counts against the budgets")
	flags.BoolVar(&cfg.Fleet, "reset-fleet-limit", false, "reset only with one of the slots of \"npuguard hub init --reset-limit\", and so never while the hub is away")
	kubeconfig, rebootFile := option.Kubeconfig(flags), option.Sentinel(flags)
	checkDrain := drainFlags(flags, &cfg, kubeconfig)
	mode, dryRun, kubeletDir, driver := option.HotReset(flags), option.DryRun(flags), option.KubeletDir(flags, kubeconfig), option.Driver(flags)
	return func(opts shell.Options) (Runner, error) {
		cfg.Enabled, cfg.DryRun, cfg.Fence = mode.On(), *dryRun, kubeletDir() != ""
		if err := cmp.Or(cfg.Check(), checkDrain(), option.CheckSentinel(*rebootFile)); err != nil {
			return nil, err
		}
		chips, err := worker.New(driver(opts.Dir))
		if err != nil {
			return nil, err
		}
		return func(ctx context.Context, opts shell.Options) error {
			return resetter.Run(ctx, opts, resetter.Config{Config: cfg, Driver: chips, Sentinel: *rebootFile})
		}, nil
	}
}

// drainFlags binds the flags that say how a group is freed. It returns the check that the core cannot make.
func drainFlags(flags *pflag.FlagSet, cfg *core.Config, kubeconfig *string) func() error {
	flags.Var((*option.DrainMode)(&cfg.Drain), "reset-drain", "how to free a group for its reset: idle keeps new pods off it once all of it is free, "+
		"hold keeps them off each chip as it comes free, evict also evicts the pods that stay")
	flags.DurationVar(&cfg.HoldLimit, "reset-hold-limit", cfg.HoldLimit, "after this long, a group that is still in use is offered again and left to a person")
	flags.DurationVar(&cfg.EvictAfter, "reset-evict-after", cfg.EvictAfter, "with --reset-drain=evict, how long a group is held before its pods are evicted")
	return func() error {
		if cfg.Drain == pb.DrainMode_DRAIN_MODE_EVICT && !option.InCluster(*kubeconfig) {
			return errors.New("--reset-drain=evict needs an API server to evict through: give --kubeconfig, or use hold")
		}
		return nil
	}
}
