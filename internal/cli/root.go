// Package cli is npuguard's command line.
package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/npuguard/npuguard/internal/bus/shell"
	"github.com/npuguard/npuguard/internal/cli/verb"
	"github.com/npuguard/npuguard/internal/host/statedir"
	"github.com/npuguard/npuguard/internal/host/supervisor"
	"github.com/npuguard/npuguard/internal/host/telemetry"
	"github.com/npuguard/npuguard/internal/host/version"
	"github.com/npuguard/npuguard/internal/model/words"
)

// The headings of the help.
const (
	groupNode     = "node"
	groupOperate  = "operate"
	groupTools    = "tools"
	groupServices = "services"
)

// Main runs npuguard with the given arguments, and returns its exit status. The node's binary has no cluster.
func Main(args []string, cluster *Cluster) int {
	ctx, stop := signal.NotifyContext(context.WithValue(context.Background(), clusterKey{}, cluster), os.Interrupt, syscall.SIGTERM)
	defer stop()
	err := execute(ctx, args)
	if err == nil {
		return 0
	}
	if errors.Is(err, supervisor.ErrBadStart) {
		return supervisor.ExitBadStart // the service has printed the one line that says why
	}
	fmt.Fprintln(os.Stderr, "npuguard:", words.Safe(strings.Join(strings.Fields(err.Error()), " ")))
	if errors.Is(err, verb.ErrStored) {
		return verb.ExitStored
	}
	// The holder of a lock may be on its way out, and a full disk may be cleared, so starting again can help.
	passing := errors.Is(err, statedir.ErrLocked) || errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT)
	if errors.As(err, &shell.StartError{}) && !passing {
		return supervisor.ExitBadStart
	}
	return 1
}

func execute(ctx context.Context, typed []string) error {
	if err := telemetry.BracketEndpoints(); err != nil {
		return err
	}
	root := newRoot()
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
	return asTyped(err, typed)
}

func newRoot() *cobra.Command {
	root := &cobra.Command{
		Use:   "npuguard",
		Short: "Look after the Huawei Ascend NPUs of a node",
		Long: `npuguard isolates Ascend chips that keep failing, releases them once they have been
quiet, and hot-resets idle faulty chips under a strict budget.

Start with "npuguard demo", which needs no hardware. On a real node use "npuguard run".
Every flag can also be set in the environment: --state-dir is NPUGUARD_STATE_DIR.`,
		Version:           version.String(),
		SilenceUsage:      true,
		SilenceErrors:     true,
		PersistentPreRunE: func(cmd *cobra.Command, _ []string) error { return shell.BadStart(applyEnvironment(cmd.Flags())) },
	}
	root.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error {
		return shell.BadStart(fmt.Errorf("%w (see \"%s --help\")", err, cmd.CommandPath()))
	})
	root.AddGroup(
		&cobra.Group{ID: groupNode, Title: "Run a node:"},
		&cobra.Group{ID: groupOperate, Title: "Look at a running node, and act on it:"},
		&cobra.Group{ID: groupTools, Title: "Tools:"},
		&cobra.Group{ID: groupServices, Title: "Run one service, as \"run\" does:"},
	)
	root.AddCommand(demoCommand(), runCommand())
	root.AddCommand(statusCommand(), whyCommand(), historyCommand(), reportCommand(), watchCommand(), replayCommand(), tuneCommand(), pageKeyCommand())
	root.AddCommand(releaseCommand(), isolateCommand(), resetCommand(), checkCommand(), forgetCommand(), dismissCommand(), maintainCommand(), pauseCommand(), resumeCommand())
	root.AddCommand(isolationsCommand(), bundleCommand())
	root.AddCommand(explainCommand(), validateCommand())
	root.AddCommand(doctorCommand())
	root.AddCommand(hubCommand())
	root.AddCommand(simCommand(), driverWorkerCommand())
	for _, s := range services() {
		root.AddCommand(s.command())
	}
	return root
}
