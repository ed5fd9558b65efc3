// Package cli is npuguard's command line.
package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"

	"github.com/spf13/cobra"

	"github.com/npuguard/npuguard/internal/bus/shell"
	"github.com/npuguard/npuguard/internal/cli/option"
	"github.com/npuguard/npuguard/internal/cli/serve"
	"github.com/npuguard/npuguard/internal/cli/verb"
	"github.com/npuguard/npuguard/internal/driver/worker"
	"github.com/npuguard/npuguard/internal/host/telemetry"
)

// The headings of the help.
const (
	groupNode    = "node"
	groupOperate = "operate"
	groupTools   = "tools"
)

// Main runs npuguard with the given arguments, and returns its exit status. The node's binary has no cluster.
func Main(args []string, cluster *Cluster) int {
	status, err := serve.Main(func(ctx context.Context) error { return execute(context.WithValue(ctx, clusterKey{}, cluster), args) })
	if errors.Is(err, verb.ErrStored) {
		return verb.ExitStored
	}
	return status
}

func execute(ctx context.Context, typed []string) error {
	if err := telemetry.BracketEndpoints(); err != nil {
		return err
	}
	root := rootFor(typed)
	args, warnings, err := modernArgs(root, os.Args[0], typed)
	if err != nil {
		return shell.BadStart(err)
	}
	for _, warning := range warnings {
		fmt.Fprintln(os.Stderr, "npuguard: warning:", warning)
	}
	root.SetArgs(args)
	if err = root.ExecuteContext(ctx); errors.Is(err, errHandOver) {
		return handOver(ctx, args)
	}
	return option.AsTyped(err, typed)
}

// rootFor leaves the other commands out of a process that stays, where their flags and help would take memory for good.
func rootFor(typed []string) *cobra.Command {
	if len(typed) == 0 {
		return newRoot()
	}
	root, first := bareRoot(), typed[0]
	switch i := slices.IndexFunc(services(), func(s serve.Service) bool { return string(s.Role) == first }); {
	case i >= 0:
		root.AddCommand(preferLean(services()[i]).Command())
	case first == "run":
		root.AddCommand(runCommand())
	case first == worker.Subcommand:
		root.AddCommand(serve.DriverWorker())
	default:
		return newRoot()
	}
	return root
}

func bareRoot() *cobra.Command {
	root := serve.Root()
	root.Short = "Look after the Huawei Ascend NPUs of a node"
	root.Long = `npuguard isolates Ascend chips that keep failing, releases them once they have been
quiet, and hot-resets idle faulty chips under a strict budget.

Start with "npuguard demo", which needs no hardware. On a real node use "npuguard run".
Every flag can also be set in the environment: --state-dir is NPUGUARD_STATE_DIR.`
	root.AddGroup(
		&cobra.Group{ID: groupNode, Title: "Run a node:"},
		&cobra.Group{ID: groupOperate, Title: "Look at a running node, and act on it:"},
		&cobra.Group{ID: groupTools, Title: "Tools:"},
		&cobra.Group{ID: serve.Group, Title: "Run one service, as \"run\" does:"},
	)
	return root
}

func newRoot() *cobra.Command {
	root := bareRoot()
	root.AddCommand(demoCommand(), runCommand())
	root.AddCommand(statusCommand(), whyCommand(), historyCommand(), reportCommand(), watchCommand(), replayCommand(), tuneCommand(), pageKeyCommand())
	root.AddCommand(releaseCommand(), isolateCommand(), resetCommand(), checkCommand(), forgetCommand(), dismissCommand(), maintainCommand(), pauseCommand(), resumeCommand())
	root.AddCommand(isolationsCommand(), bundleCommand())
	root.AddCommand(explainCommand(), validateCommand())
	root.AddCommand(doctorCommand())
	root.AddCommand(hubCommand())
	root.AddCommand(simCommand(), serve.DriverWorker())
	for _, s := range services() {
		root.AddCommand(s.Command())
	}
	return root
}
