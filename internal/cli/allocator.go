package cli

import (
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/spf13/pflag"

	"github.com/npuguard/npuguard/internal/bus/shell"
	"github.com/npuguard/npuguard/internal/cli/option"
	"github.com/npuguard/npuguard/internal/cli/serve"
	"github.com/npuguard/npuguard/internal/driver/worker"
	"github.com/npuguard/npuguard/internal/kube"
	"github.com/npuguard/npuguard/internal/model/role"
	"github.com/npuguard/npuguard/services/allocator"
)

func allocatorService() serve.Service {
	return serve.Service{
		Role:  role.Allocator,
		Port:  11278,
		Short: "Offer the chips to kubelet, and know which pod holds which",
		Long: `The allocator is the node's device plugin. It tells kubelet which chips are healthy, gives them
to pods, and keeps a group from being given out while it is reset. It runs if --kubelet-dir is not empty.

With --allocation=dra it is the node's DRA driver instead, and needs npuguard-cluster beside npuguard.

With --dry-run it only learns which chips are in use, so it can run beside another plugin or driver.`,
		Bind: bindAllocator,
	}
}

func bindAllocator(flags *pflag.FlagSet) serve.Prepare {
	kubeconfig, dryRun, driver := option.Kubeconfig(flags), option.DryRun(flags), option.Driver(flags)
	kubeletDir, blindLimit := option.KubeletDir(flags, kubeconfig), option.BlindLimit(flags)
	jobs, offer := bindJobFlags(flags), option.Offer(flags)
	access := flags.String("chip-access", "auto", "`how` a container gets its chips: env for Ascend Docker Runtime's variables, devices for device nodes, "+
		"or auto for env if --driver is sim, or if $ASCEND_DOCKER_RUNTIME is True and --allocation is not dra")
	devDir := flags.String("dev-dir", "/dev", "`directory` at which the allocator sees the host's /dev")
	cdiDir := cdiDirFlag(flags)
	hostRoot := flags.String("host-root", "/", "with --allocation=dra, the `directory` under which the allocator sees the host's "+
		"/etc/ascend-docker-runtime.d/base.list and the files that it lists")
	return func(opts shell.Options) (serve.Runner, error) {
		cfg := allocator.Config{KubeletDir: kubeletDir(), Volcano: jobs.volcano, DryRun: *dryRun, BlindLimit: *blindLimit}
		cfg.JobFilesDir, cfg.SlowNode, cfg.MixedInsert = jobs.filesDir, jobs.slowNode, offer.Mixed
		cfg.Asked, cfg.SoftShareDir, cfg.DRA = offer.Asked(), offer.SoftDir, offer.DRA()
		cfg.SoftShareRoot, cfg.CDIDir, cfg.HostRoot = jobs.softRoot, *cdiDir, *hostRoot
		if err := offer.CheckWith(cfg.Volcano); err != nil {
			return nil, err
		}
		simulated := driver(opts.Dir).Kind == worker.Sim
		switch {
		case *access != "auto" && *access != "env" && *access != "devices":
			return nil, fmt.Errorf("--chip-access is %.40q: use auto, env or devices", *access)
		case *devDir == "":
			return nil, errors.New("--dev-dir is empty: name the directory that shows the host's /dev")
		case offer.Mixed && *access == "env":
			return nil, errors.New("--mixed-insert (-use310PMixedInsert) always gives device nodes: drop --chip-access=env")
		case cfg.KubeletDir == "":
			return nil, nil
		case *access == "devices", *access == "auto" && (offer.Mixed || !simulated && (cfg.DRA || os.Getenv("ASCEND_DOCKER_RUNTIME") != "True")):
			cfg.DevDir = *devDir
		}
		var err error
		if cfg.Kube, err = kube.Connect(*kubeconfig); err != nil {
			return nil, err
		}
		var chips *worker.Driver
		if cfg.Splits() {
			if chips, err = worker.New(driver(opts.Dir)); err != nil {
				return nil, err
			}
			cfg.Splitter = chips
		}
		return func(ctx context.Context, opts shell.Options) error {
			if cfg.DRA && !cfg.DryRun {
				cluster, err := clusterOf(ctx)
				if err != nil {
					return err
				}
				cfg.NewDRAFront = cluster.DRAFront
			}
			if chips != nil {
				defer chips.Close()
			}
			kube.LogTo(opts.Log)
			return allocator.Run(ctx, opts, cfg)
		}, cfg.Check()
	}
}
