package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/spf13/pflag"

	"github.com/npuguard/npuguard/internal/bus/shell"
	"github.com/npuguard/npuguard/internal/cli/option"
	"github.com/npuguard/npuguard/internal/cli/serve"
	"github.com/npuguard/npuguard/internal/host/footprint"
	"github.com/npuguard/npuguard/internal/kube"
	"github.com/npuguard/npuguard/internal/model/deviceinfo"
	"github.com/npuguard/npuguard/internal/model/role"
	"github.com/npuguard/npuguard/internal/model/shard"
	"github.com/npuguard/npuguard/services/cmwriter"
)

func cmwriterService() serve.Service {
	return serve.Service{
		Role:  role.Cmwriter,
		Port:  11277,
		Short: "Write the ConfigMap, the Events and the Node, and read hand edits",
		Long: `The cmwriter keeps kube-system/mindx-dl-deviceinfo-<node> up to date, sends Events, and marks
chips that need repair on the Node. Deleting a name from the ConfigMap's ManuallySeparateNPU
releases that chip, and adding one isolates it.

With no cluster, or with --dry-run, it writes the same object to
<state-dir>/cmwriter/mindx-dl-deviceinfo-<node>.yaml, and Events to the log.

With --cluster it runs at the hub, and does all that for every node whose bus has
--writer=cluster. Run two or more: one holds the Lease kube-system/npuguard-cmwriter, and the
others stand by. With --shard, several such sets share the nodes.`,
		Bind: bindCmwriter, BindAlone: bindEitherCmwriter,
	}
}

func bindCmwriter(flags *pflag.FlagSet) serve.Prepare {
	return nodeCmwriter(option.Kubeconfig(flags), option.DryRun(flags), writerFlag(flags), option.BlindLimit(flags))
}

func nodeCmwriter(kubeconfig *string, dryRun *bool, writer *writerChoice, blindLimit *time.Duration) serve.Prepare {
	return func(shell.Options) (serve.Runner, error) {
		if writer.cluster() && *dryRun {
			return nil, errors.New("--dry-run needs --writer=node: the cluster's cmwriter writes for real")
		}
		if writer.cluster() {
			return nil, nil
		}
		client, err := kube.Connect(*kubeconfig)
		if err != nil {
			return nil, err
		}
		return func(ctx context.Context, opts shell.Options) error {
			kube.LogTo(opts.Log)
			return cmwriter.Run(ctx, opts, cmwriter.Config{Kube: client, DryRun: *dryRun, Pod: os.Getenv("POD_NAME"), BlindLimit: *blindLimit})
		}, nil
	}
}

// writerChoice says which cmwriter a node has.
type writerChoice deviceinfo.Writer

func writerFlag(flags *pflag.FlagSet) *writerChoice {
	choice := writerChoice(deviceinfo.WriterNode)
	flags.Var(&choice, "writer", "whose cmwriter writes this node's ConfigMap: node, or cluster for the one at the hub")
	return &choice
}

func (w *writerChoice) cluster() bool  { return deviceinfo.Writer(*w) == deviceinfo.WriterCluster }
func (w *writerChoice) String() string { return string(*w) }
func (w *writerChoice) Type() string   { return "kind" }

func (w *writerChoice) Set(value string) error {
	if kind := deviceinfo.Writer(value); kind != deviceinfo.WriterNode && kind != deviceinfo.WriterCluster {
		return errors.New("use node or cluster")
	}
	*w = writerChoice(value)
	return nil
}

const (
	leastLease, mostLease = 3 * time.Second, time.Hour
	mostWriteRate         = 10_000
	mostWriteBurst        = 100_000
)

func bindEitherCmwriter(flags *pflag.FlagSet) serve.Prepare {
	kubeconfig, dryRun, access := option.Kubeconfig(flags), option.DryRun(flags), hubFlags(flags)
	ofNode := nodeCmwriter(kubeconfig, dryRun, writerFlag(flags), option.BlindLimit(flags))
	ofCluster := flags.Bool("cluster", false, "be the cmwriter of the whole cluster, at the hub")
	lease := flags.Duration("lease-duration", 15*time.Second, "with --cluster: how long a standby waits for a leader that has gone")
	writeRate := flags.Int("write-rate", 200, "with --cluster: the most `writes` of ConfigMaps a second, once the burst is spent; Events and Nodes share a quarter as many again")
	writeBurst := flags.Int("write-burst", 3000, "with --cluster: how many `writes` of news may go at the API server's own pace after a quiet spell")
	var part shard.Shard
	flags.Var(&part, "shard", "with --cluster: write only for part i of n of the nodes, counted from 0, under a Lease of its own")
	run := func(ctx context.Context, opts shell.Options) error {
		cluster, err := clusterOf(ctx)
		if err != nil {
			return err
		}
		client, err := needKubernetes(*kubeconfig, "--cluster")
		if err != nil {
			return shell.BadStart(err)
		}
		kube.LogTo(opts.Log)
		go footprint.PaceCollector(ctx)
		return cluster.Cmwriter(ctx, opts, client, *access, shard.Terms{Shard: part, Lease: *lease, WriteRate: *writeRate, WriteBurst: *writeBurst})
	}
	return func(opts shell.Options) (serve.Runner, error) {
		switch {
		case !*ofCluster:
			return ofNode(opts)
		case *dryRun:
			return nil, errors.New("--cluster has no dry run: use --dry-run on the nodes, with --writer=node")
		case *lease < leastLease || *lease > mostLease || *lease%time.Second != 0:
			return nil, fmt.Errorf("--lease-duration is %v: use whole seconds, from %v to %v", *lease, leastLease, mostLease)
		case *writeRate < 1 || *writeRate > mostWriteRate:
			return nil, fmt.Errorf("--write-rate is %d: use 1 to %d", *writeRate, mostWriteRate)
		case *writeBurst < 1 || *writeBurst > mostWriteBurst:
			return nil, fmt.Errorf("--write-burst is %d: use 1 to %d", *writeBurst, mostWriteBurst)
		}
		return run, checkAccess(*access, role.Cmwriter, "--cluster")
	}
}
