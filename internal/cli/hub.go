package cli

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/npuguard/npuguard/internal/bus"
	"github.com/npuguard/npuguard/internal/bus/shell"
	"github.com/npuguard/npuguard/internal/cli/option"
	"github.com/npuguard/npuguard/internal/host/footprint"
	"github.com/npuguard/npuguard/internal/hub"
	"github.com/npuguard/npuguard/internal/hub/admin"
	"github.com/npuguard/npuguard/internal/model/role"
)

// hubFlags adds the flags that lead to the hub, and returns where their values will be.
func hubFlags(flags *pflag.FlagSet) *hub.Access {
	a := &hub.Access{}
	flags.StringVar(&a.URL, "hub-url", "", "the hub's servers, as `tls://HOST:PORT` with commas between: the leaf port (7422) for a bus, else the client port (4222)")
	flags.StringVar(&a.Credential, "hub-credential", "", "`file` from \"npuguard hub issue\"; read again for each connection")
	flags.StringVar(&a.CA, "hub-ca", "", "`file` of the certificate that signs the hub's (default: the system's)")
	return a
}

// checkAccess refuses, before any connection, hub flags with which a server that needs the role could not work.
func checkAccess(a hub.Access, r role.Role, server string) error {
	if a.URL == "" || a.Credential == "" {
		return fmt.Errorf("%s needs --hub-url and --hub-credential", server)
	}
	if _, err := a.URLs(); err != nil {
		return fmt.Errorf("--hub-url: %w", err)
	}
	if _, err := a.TLS(); err != nil {
		return fmt.Errorf("--hub-ca: %w", err)
	}
	cred, err := hub.ReadCredential(a.Credential)
	if err != nil {
		return fmt.Errorf("--hub-credential: %w", err)
	}
	if cred.Role != r {
		return fmt.Errorf("--hub-credential is that of %s: give %s one for the role %s", cred, server, r)
	}
	return nil
}

func hubCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "hub",
		Short: "Set up the NATS cluster that joins nodes into a fleet",
		Long: `A hub is a stock NATS cluster that each node's bus joins. It gives one subscription, one
status and one pause for the whole fleet. A node works the same without it.`,
		Example: `  npuguard hub config --keys keys --server hub.example.com
  npuguard hub serve --config keys/server/hub-0.conf &
  npuguard hub issue admin setup --keys keys --out admin.creds
  npuguard hub init --hub-url tls://hub.example.com:4222 --hub-credential admin.creds --hub-ca keys/server/ca.crt
  npuguard hub issue node worker-3 --keys keys --out worker-3.creds`,
		GroupID: groupTools,
		Args:    cobra.NoArgs,
		RunE:    func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	cmd.AddCommand(hubConfigCommand(), hubServeCommand(), hubInitCommand(), hubIssueCommand(), hubRevokeCommand(), hubForgetCommand())
	cmd.AddCommand(hubWebCommand(), hubSetupCommand(), hubIssuerCommand(), hubJoinCommand())
	return cmd
}

func hubServeCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "serve",
		Short: "Run one server of the hub",
		Long: `Serve runs the nats-server that is built into npuguard, as "nats-server -c FILE" would.
It also reloads by itself when a credential is revoked or the certificate is renewed.`,
		Args: cobra.NoArgs,
	}
	config, logger := cmd.Flags().String("config", "", "the server's `file` from \"npuguard hub config\""), option.Log(cmd.Flags())
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		log, err := logger()
		if err == nil && *config == "" {
			err = errors.New("--config is missing: name a file such as keys/server/hub-0.conf")
		}
		if err == nil {
			go footprint.PaceCollector(cmd.Context())
			err = admin.Serve(cmd.Context(), *config, log)
		}
		return shell.BadStart(err)
	}
	return cmd
}

func hubInitCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "init",
		Short: "Make the hub's streams, or change their limits",
		Long:  `Init needs an admin's credential. It may be run again at any time: a setting whose flag is not given stays as it is.`,
		Args:  cobra.NoArgs,
	}
	flags, given := cmd.Flags(), hub.DefaultLayout()
	access := hubFlags(flags)
	flags.IntVar(&given.Replicas, "replicas", given.Replicas, "how many `servers` keep each stream: 1, 3 or 5")
	flags.DurationVar(&given.JournalAge, "journal-age", given.JournalAge, "how long the fleet's journal keeps an entry")
	flags.Int64Var(&given.JournalBytes, "journal-bytes", given.JournalBytes, "the most `bytes` of the fleet's journal, on each server")
	flags.IntVar(&given.ResetLimit, "reset-limit", 0, "the most `nodes` with --reset-fleet-limit that reset at once; 0 for no limit")
	flags.Var(&given.IsolationLimit, "isolation-limit", "hold isolations by rule back once more chips than this, on 3 nodes or more, have had one in 5 minutes: a `share` of the fleet's, a number, or off")
	wait := flags.Duration("wait", time.Minute, "how long to go on trying while the hub starts")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if err := given.Check(); err != nil {
			return err
		}
		tries, cancel := context.WithTimeout(cmd.Context(), *wait)
		defer cancel()
		var layout hub.Layout
		var err error
		// The error to report is the last try's, not the time-out that ended the tries.
		_ = bus.Retry(tries, slog.Default(), "waiting for the hub", func() error {
			if layout, err = initHub(cmd.Context(), *access, given, flags); errors.Is(err, bus.ErrUnreachable) {
				return err
			}
			return nil
		})
		if err != nil {
			return err
		}
		limit := "none"
		if layout.ResetLimit > 0 {
			limit = fmt.Sprint(layout.ResetLimit)
		}
		_, err = fmt.Fprintf(cmd.OutOrStdout(), "The hub is ready. Replicas: %d. Journal: %v or %d MiB. Limit on nodes resetting at once: %s. Limit on isolations: %v.\n",
			layout.Replicas, layout.JournalAge, layout.JournalBytes>>20, limit, &layout.IsolationLimit)
		return err
	}
	return cmd
}

func initHub(ctx context.Context, access hub.Access, layout hub.Layout, flags *pflag.FlagSet) (hub.Layout, error) {
	c, err := hub.Dial(access, slog.Default())
	if err != nil {
		return layout, err
	}
	defer c.Close()
	old, err := c.Layout(ctx)
	if err == nil {
		keepUnless(flags.Changed("replicas"), &layout.Replicas, old.Replicas)
		keepUnless(flags.Changed("journal-age"), &layout.JournalAge, old.JournalAge)
		keepUnless(flags.Changed("journal-bytes"), &layout.JournalBytes, old.JournalBytes)
		keepUnless(flags.Changed("reset-limit"), &layout.ResetLimit, old.ResetLimit)
		keepUnless(flags.Changed("isolation-limit"), &layout.IsolationLimit, old.IsolationLimit)
	} else if !errors.Is(err, hub.ErrNoStreams) {
		return layout, err
	}
	return layout, c.Init(ctx, layout)
}

func hubForgetCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "forget NODE",
		Short: "Stop reporting a node that has left the fleet as silent",
		Long: `Forget needs an admin's credential. It frees the node's reset slots. The node's journal entries stay, and it is
listed again if it comes back.`,
		Args: cobra.ExactArgs(1),
	}
	access := hubFlags(cmd.Flags())
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		c, err := hub.Dial(*access, slog.Default())
		if err != nil {
			return err
		}
		defer c.Close()
		return c.Forget(cmd.Context(), args[0])
	}
	return cmd
}

func keepUnless[T any](given bool, setting *T, old T) {
	if !given {
		*setting = old
	}
}
