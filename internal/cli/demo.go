package cli

import (
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/npuguard/npuguard/internal/cli/demo"
)

func demoCommand() *cobra.Command {
	var cfg demo.Config
	cmd := &cobra.Command{
		Use:   "demo",
		Short: "Watch a simulated node isolate, release and reset chips",
		Long: `Demo runs the real services on simulated chips, with short windows. It needs no hardware,
no cluster and no root, and leaves nothing behind.`,
		Example: `  npuguard demo
  npuguard demo --config-dir /etc/npuguard --stay`,
		GroupID: groupNode,
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			cfg.Out = cmd.OutOrStdout()
			// A closed terminal or pipe must end it as tidily as Ctrl-C does.
			ctx, stop := signal.NotifyContext(cmd.Context(), syscall.SIGHUP)
			defer stop()
			signal.Ignore(syscall.SIGPIPE)
			return demo.Run(ctx, cfg)
		},
	}
	cmd.Flags().StringVar(&cfg.ConfigDir, "config-dir", "", "`directory` of real configuration files (default: the demo's own)")
	cmd.Flags().BoolVar(&cfg.Stay, "stay", false, "keep the node running afterwards, to be played with")
	return cmd
}
