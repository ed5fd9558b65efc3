package serve

import (
	"context"

	"github.com/spf13/pflag"

	"github.com/npuguard/npuguard/internal/bus/shell"
	"github.com/npuguard/npuguard/internal/cli/option"
	"github.com/npuguard/npuguard/internal/config/policy"
	"github.com/npuguard/npuguard/internal/model/role"
	"github.com/npuguard/npuguard/services/upgrader"
)

func upgraderService() Service {
	return Service{
		Role:  role.Upgrader,
		Port:  11274,
		Short: "Turn faults into chip health, isolations and releases",
		Long: `The upgrader gives each fault its level from faultCode.json, escalates a chip by the rules
of faultCustomization.json, and releases it once it has been quiet. It reads both files
again when they change. A bad file leaves the last good one in force.`,
		Bind: bindUpgrader,
	}
}

func bindUpgrader(flags *pflag.FlagSet) Prepare {
	configDir, mode := option.ConfigDir(flags), option.HotReset(flags)
	starter := option.Starter(flags)
	return func(opts shell.Options) (Runner, error) {
		// If no bus has ever run here, there is no last good table to fall back on.
		if !opts.Dir.Used(role.Upgrader) {
			if err := policy.Usable(*configDir, policy.Load(*configDir, nil)); err != nil {
				return nil, err
			}
		}
		cfg := upgrader.Config{ConfigDir: *configDir, DuoFailsTogether: *mode == "0", Starter: *starter}
		return func(ctx context.Context, opts shell.Options) error { return upgrader.Run(ctx, opts, cfg) }, nil
	}
}
