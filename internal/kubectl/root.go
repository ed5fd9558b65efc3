// Package kubectl is the command line of "kubectl npuguard". It reads nodes' ConfigMaps and leaves orders in them, and decides nothing.
package kubectl

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"
	"k8s.io/cli-runtime/pkg/genericclioptions"
	"k8s.io/cli-runtime/pkg/genericiooptions"

	"github.com/npuguard/npuguard/internal/cli/verb"
	"github.com/npuguard/npuguard/internal/host/version"
	"github.com/npuguard/npuguard/internal/model/deviceinfo"
	"github.com/npuguard/npuguard/internal/model/words"
)

// The exit statuses, besides 0.
const (
	exitFailed  = 1
	exitPartial = 2
	exitOpen    = verb.ExitStored
)

// The errors that have a status of their own.
var (
	errPartial = errors.New("what is shown is not complete")
	errOpen    = errors.New(`see "kubectl npuguard status" before you send it again`)
)

// Run runs the plugin with the given arguments, and returns its exit status.
func Run(ctx context.Context, args []string, streams genericiooptions.IOStreams) int {
	root := newRoot()
	root.SetArgs(append([]string{}, args...)) // cobra takes nil for os.Args
	root.SetIn(streams.In)
	root.SetOut(streams.Out)
	root.SetErr(streams.ErrOut)
	err := root.ExecuteContext(ctx)
	switch {
	case err == nil:
		return 0
	case errors.Is(err, errPartial): // each gap has had its own line
		return exitPartial
	}
	fmt.Fprintln(streams.ErrOut, "error:", words.Safe(strings.Join(strings.Fields(err.Error()), " ")))
	if errors.Is(err, errOpen) {
		return exitOpen
	}
	return exitFailed
}

func newRoot() *cobra.Command {
	root := &cobra.Command{
		Use:         "kubectl-npuguard",
		Annotations: map[string]string{cobra.CommandDisplayNameAnnotation: "kubectl npuguard"},
		Short:       "Look after the Huawei Ascend NPUs of a cluster",
		Long: `Show which Ascend chips are out and why, and act on them, under your own name.

It reads each node's ConfigMap in kube-system, and leaves its commands there. To read you need
the role npuguard-viewer, and to act npuguard-operator.

Exit status: 0 done; 1 failed or refused; 2 shown in part; 3 a command may still be carried out.`,
		SilenceUsage:      true,
		SilenceErrors:     true,
		CompletionOptions: cobra.CompletionOptions{DisableDefaultCmd: true},
	}
	root.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error {
		return fmt.Errorf(`%w (see "%s --help")`, err, cmd.CommandPath())
	})
	config := genericclioptions.NewConfigFlags(false)
	config.CacheDir = nil // nothing is discovered
	config.AddFlags(root.PersistentFlags())
	root.PersistentFlags().Lookup("namespace").Usage = "has no effect: the ConfigMaps are always in " + deviceinfo.Namespace
	root.AddCommand(
		statusCommand(config), whyCommand(config), releaseCommand(config), isolateCommand(config), maintainCommand(config),
		resetCommand(config), pauseCommand(config), resumeCommand(config), versionCommand(),
	)
	return root
}

func versionCommand() *cobra.Command {
	return &cobra.Command{
		Use: "version", Short: "Print the plugin's version", Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			_, err := fmt.Fprintln(cmd.OutOrStdout(), "kubectl-npuguard", version.String())
			return err
		},
	}
}
