package serve

import (
	"cmp"
	"context"
	"fmt"
	"os"

	"github.com/spf13/pflag"

	"github.com/npuguard/npuguard/internal/bus/shell"
	"github.com/npuguard/npuguard/internal/cli/option"
	"github.com/npuguard/npuguard/internal/driver/worker"
	"github.com/npuguard/npuguard/internal/host/nic"
	"github.com/npuguard/npuguard/internal/model/role"
	"github.com/npuguard/npuguard/services/detector"
)

func detectorService() Service {
	return Service{
		Role:  role.Detector,
		Port:  11273,
		Short: "Say what the driver reports: chips, faults and what cannot be seen",
		Long: `The detector subscribes to the driver's fault events, polls each chip in case one was lost,
and writes both to the journal. It judges nothing. If the driver is missing or fails, the
detector stays up, says what it cannot see, and carries on when the driver is back.`,
		Bind: bindDetector,
	}
}

func bindDetector(flags *pflag.FlagSet) Prepare {
	driver, configDir := option.Driver(flags), option.ConfigDir(flags)
	lingqu, singleDie := option.A3(flags)
	dryRun, offer := option.DryRun(flags), option.Offer(flags)
	poll := flags.Duration("poll-interval", detector.DefaultPoll, "`time` between two polls of a chip")
	probe := flags.Bool("link-probe", false, "take a failing RoCE probe for a link that is down; give each chip a probe address with hccn_tool first")
	nicMap, topologyDir := option.Topology(flags)
	copyRoot := flags.String("ras-net-root-path", "", "on A5, copy the topology file under this `directory` for network diagnosis (default $RAS_NET_ROOT_PATH)")
	return func(opts shell.Options) (Runner, error) {
		network := detector.Topology{NICMap: *nicMap, NICs: nic.Addresses, Dir: *topologyDir}
		if err := detector.CheckPoll(*poll); err != nil {
			return nil, fmt.Errorf("--poll-interval: %w", err)
		}
		if err := offer.Check(); err != nil {
			return nil, err
		}
		access := driver(opts.Dir)
		access.LingquLibrary = *lingqu
		chips, err := worker.New(access)
		if err != nil {
			return nil, err
		}
		var dies detector.DiePolicy
		if !*dryRun {
			dies, network.CopyRoot = chips, cmp.Or(*copyRoot, os.Getenv("RAS_NET_ROOT_PATH"))
		}
		return func(ctx context.Context, opts shell.Options) error {
			defer chips.Close()
			return detector.Run(ctx, opts, detector.Config{Driver: chips, Switches: chips, Dies: dies, SingleDie: *singleDie, ConfigDir: *configDir, MixedInsert: offer.Mixed, Asked: offer.Asked(), Poll: *poll, LinkProbe: *probe, Topology: network})
		}, nil
	}
}
