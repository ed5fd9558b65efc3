package cli

import (
	"errors"
	"fmt"
	"path/filepath"
	"strconv"

	"github.com/google/renameio/v2"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/npuguard/npuguard/internal/hub"
	"github.com/npuguard/npuguard/internal/hub/admin"
	"github.com/npuguard/npuguard/internal/model/role"
)

func keysFlag(flags *pflag.FlagSet) *admin.Keys {
	return (*admin.Keys)(flags.String("keys", "npuguard-hub", "`directory` of the hub's keys and its servers' configuration"))
}

func planFlags(flags *pflag.FlagSet) *admin.Plan {
	plan := &admin.Plan{Ports: admin.DefaultPorts()}
	flags.StringSliceVar(&plan.Servers, "server", nil, "`host` name or address of a server; give 1, 3 or 5")
	flags.StringSliceVar(&plan.Aliases, "alias", nil, "another `host` name by which the servers are reached, such as a load balancer's")
	flags.Uint16Var(&plan.Ports.Client, "client-port", plan.Ports.Client, "`port` for commands, subscribers and the cmwriter")
	flags.Uint16Var(&plan.Ports.Leaf, "leaf-port", plan.Ports.Leaf, "`port` for the nodes' buses")
	flags.Uint16Var(&plan.Ports.Cluster, "cluster-port", plan.Ports.Cluster, "`port` on which the servers reach each other")
	flags.BoolVar(&plan.OwnAddress, "own-address", false, "have each server listen only on its --server, not on every address")
	flags.StringVar(&plan.Mount, "mount", "", "`directory` in which the servers will find their folder (default: where it is written)")
	flags.StringVar(&plan.StoreDir, "store-dir", "/var/lib/npuguard-hub", "`directory` in which the servers keep the streams")
	return plan
}

func hubConfigCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "config",
		Short: "Write the hub's keys and a nats-server configuration for each server",
		Long: `Config fills two folders of --keys. Give "server" to the servers. Keep "secret" safe and
backed up: it signs the credentials.

Run again, it keeps the keys, so that credentials stay valid, and renews the servers' certificate.`,
		Args: cobra.NoArgs,
	}
	keys, plan := keysFlag(cmd.Flags()), planFlags(cmd.Flags())
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if len(plan.Servers) == 0 {
			return errors.New("name the hub's servers with --server")
		}
		if err := keys.Configure(*plan); err != nil {
			return err
		}
		for i, host := range plan.Servers {
			fmt.Fprintf(cmd.OutOrStdout(), "%s\t%s\n", host, keys.ServerConfig(i))
		}
		return nil
	}
	return cmd
}

func identity(args []string) hub.Identity {
	return hub.Identity{Role: role.Role(args[0]), Name: args[1]}
}

func hubIssueCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "issue ROLE NAME",
		Short: "Make a credential, without touching the running hub",
		Long: `Issue writes a standard NATS credentials file. The roles:

  node       one node's bus, which can speak only for the node NAME
  observer   reads everything
  operator   also sends commands, and pauses the fleet
  cmwriter   the cluster's cmwriter
  admin      runs "npuguard hub init"

For all but a node, NAME is a label by which to revoke the credential.`,
		Args: cobra.ExactArgs(2),
	}
	keys := keysFlag(cmd.Flags())
	out := cmd.Flags().String("out", "", "`file` to write, replaced in one step (default: standard output)")
	life := cmd.Flags().Duration("valid-for", 0, "how long the credential works (default: until it is revoked)")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if *life < 0 {
			return fmt.Errorf("--valid-for=%v has passed already", *life)
		}
		to, finish := cmd.OutOrStdout(), func() error { return nil }
		if *out != "" {
			// Opened first: a credential that was issued and lost would count as the newest when the others are revoked.
			file, err := renameio.NewPendingFile(*out, renameio.WithTempDir(filepath.Dir(*out)), renameio.WithPermissions(0o600))
			if err != nil {
				return fmt.Errorf("--out: %w", err)
			}
			defer func() { _ = file.Cleanup() }()
			to, finish = file, file.CloseAtomicallyReplace
		}
		text, err := keys.Issue(identity(args), *life)
		if err != nil {
			return err
		}
		if _, err := to.Write(text); err != nil {
			return err
		}
		return finish()
	}
	return cmd
}

func hubRevokeCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "revoke ROLE NAME",
		Short: "Withdraw the credentials that were issued under a name",
		Long: `Revoke rewrites server/accounts.conf in --keys. Each server drops the credentials, and
the connections that use them, once it has read that file.

To rotate: issue a new credential, put it in place of the old, and revoke with --keep-newest.`,
		Args: cobra.ExactArgs(2),
	}
	keys, keep := keysFlag(cmd.Flags()), cmd.Flags().Bool("keep-newest", false, "spare the credential that was issued last")
	lent := cmd.Flags().Bool("lent", false, "withdraw only what \"hub issuer\" has given, of which there is no record")
	cmd.MarkFlagsMutuallyExclusive("keep-newest", "lent")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		revoke := func() (string, error) {
			if *lent {
				return "all that the issuer has given", keys.RevokeLent(identity(args))
			}
			count, err := keys.Revoke(identity(args), *keep)
			return strconv.Itoa(count), err
		}
		which, err := revoke()
		if errors.Is(err, admin.ErrNotOnRecord) {
			return fmt.Errorf("%w: check the name, or add --lent for those from the issuer", err)
		}
		if err != nil {
			return err
		}
		_, err = fmt.Fprintf(cmd.OutOrStdout(), "Credentials of %s revoked: %s. Give %s to each server; a stock nats-server then needs SIGHUP.\n",
			identity(args), which, filepath.Join(keys.ServerDir(), admin.AccountsFile))
		return err
	}
	return cmd
}
