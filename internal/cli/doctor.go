package cli

import (
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/npuguard/npuguard/internal/cli/doctor"
	"github.com/npuguard/npuguard/internal/cli/option"
	"github.com/npuguard/npuguard/internal/driver/worker"
	"github.com/npuguard/npuguard/internal/model/role"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

var errUnwell = errors.New("some checks failed")

func doctorCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "doctor",
		GroupID: groupTools,
		Short:   "Check that npuguard can work on this node, and say how to fix what fails",
		Long: `Run this first on real hardware, with the flags that you will give to "npuguard run". It checks
the driver's library, privileges, the inventory, reset groups, each driver call, the configuration,
kubelet's sockets and the API permissions. It changes nothing, so it is safe beside running jobs.

What only resets need is a warning, or with --hot-reset a failure. The exit status is 1 if any check fails.

Where each service has its own container and account, --service keeps to what that one needs.
The Helm chart sets it in each pod.`,
		Example: `  npuguard doctor --hot-reset 2
  npuguard doctor --json > report.json`,
		Args: cobra.NoArgs,
	}
	flags := cmd.Flags()
	asJSON := flags.Bool("json", false, "print JSON, with each chip's answers and no secrets, to attach to a bug report")
	node := option.NodeName(flags)
	stateDir, configDir, driver := option.StateDir(flags), option.ConfigDir(flags), option.Driver(flags)
	hooksDir, resets, kubeconfig := option.HooksDir(flags), option.HotReset(flags), option.Kubeconfig(flags)
	kubeletDir := option.KubeletDir(flags, kubeconfig)
	rebootFile, jobs := option.Sentinel(flags), bindJobFlags(flags)
	nicMap, topologyDir := option.Topology(flags)
	lingqu, singleDie := option.A3(flags)
	offer, cdiDir := option.Offer(flags), cdiDirFlag(flags)
	service := flags.String("service", "", "check only what the service of this `name` needs (default all)")
	dryRun := flags.Bool("dry-run", false, "check only the rights and sockets that a dry run needs")
	drain := option.DrainMode(pb.DrainMode_DRAIN_MODE_IDLE)
	flags.Var(&drain, "reset-drain", "idle, hold or evict; with evict, the right to evict pods is checked too")
	cmd.RunE = func(cmd *cobra.Command, _ []string) (err error) {
		config := doctor.Config{
			Driver: driver(*stateDir), Process: doctor.ThisProcess(), ConfigDir: *configDir, HooksDir: *hooksDir,
			KubeletDir: kubeletDir(), Kubeconfig: *kubeconfig, Resets: resets.On(),
			DryRun: *dryRun, Service: role.Role(*service), Sentinel: *rebootFile, NICMap: *nicMap, TopologyDir: *topologyDir,
			Evicts: pb.DrainMode(drain) == pb.DrainMode_DRAIN_MODE_EVICT,
		}
		config.Asked, config.DRA, config.CDIDir = offer.Asked(), offer.DRA(), *cdiDir
		config.SoftShareDir, config.SoftShareRoot = offer.SoftDir, jobs.softRoot
		if config.SlowNode = jobs.slowNode; jobs.volcano {
			config.JobFilesDir = jobs.filesDir
		}
		config.Driver.LingquLibrary, config.SingleDie, config.MixedInsert = *lingqu, *singleDie, offer.Mixed
		if *service != "" && !slices.Contains(role.Services(), config.Service) {
			return fmt.Errorf("--service is %.40q: name one of %v", *service, role.Services())
		}
		if err := offer.Check(); err != nil {
			return err
		}
		if config.Node, err = nodeName(*node); err != nil {
			return err
		}
		if _, err := worker.New(config.Driver); err != nil {
			return err
		}
		report := doctor.Run(cmd.Context(), config)
		if err := cmd.Context().Err(); err != nil {
			return err // the checks that were cut short would read as failures
		}
		write := report.WriteText
		if *asJSON {
			write = report.WriteJSON
		}
		if err = write(cmd.OutOrStdout()); err == nil && report.Failed() {
			return errUnwell
		}
		return err
	}
	return cmd
}

func cdiDirFlag(flags *pflag.FlagSet) *string {
	return flags.String("cdi-dir", "/var/run/cdi", "with --allocation=dra, the `directory` in which the container runtime reads CDI files")
}
