package cli

import (
	"context"
	"os"

	"github.com/spf13/pflag"

	"github.com/npuguard/npuguard/internal/kube"
	"github.com/npuguard/npuguard/internal/role"
	"github.com/npuguard/npuguard/internal/shell"
	"github.com/npuguard/npuguard/services/cmwriter"
)

func cmwriterService() service {
	return service{
		role:  role.Cmwriter,
		port:  11257,
		short: "Write the ConfigMap, the Events and the Node, and read hand edits",
		long: `The cmwriter keeps kube-system/mindx-dl-deviceinfo-<node> up to date, sends Events, and marks
chips that need repair on the Node. Deleting a name from the ConfigMap's ManuallySeparateNPU
releases that chip, and adding one isolates it.

With no cluster, or with --dry-run, it writes the same object to
<state-dir>/cmwriter/mindx-dl-deviceinfo-<node>.yaml, and Events to the log.`,
		bind: bindCmwriter,
	}
}

// kubeconfigFlag adds the flag whose value is for [kube.Connect].
func kubeconfigFlag(flags *pflag.FlagSet) *string {
	return flags.String("kubeconfig", "", "`file` that says how to reach Kubernetes (default $KUBECONFIG, else the pod's account, else no cluster)")
}

func bindCmwriter(flags *pflag.FlagSet) prepare {
	kubeconfig, dryRun := kubeconfigFlag(flags), dryRunFlag(flags)
	return func(shell.Options) (runner, error) {
		client, err := kube.Connect(*kubeconfig)
		if err != nil {
			return nil, err
		}
		return func(ctx context.Context, opts shell.Options) error {
			kube.LogTo(opts.Log)
			return cmwriter.Run(ctx, opts, cmwriter.Config{Kube: client, DryRun: *dryRun, Pod: os.Getenv("POD_NAME")})
		}, nil
	}
}
