package cli

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"

	"github.com/spf13/cobra"

	"github.com/npuguard/npuguard/internal/cli/option"
	"github.com/npuguard/npuguard/internal/hub"
	"github.com/npuguard/npuguard/internal/model/role"
)

// hubTarget says which nodes a command is to reach through the hub. With neither it talks to the local bus.
type hubTarget struct {
	access *hub.Access // nil if the command cannot use the hub
	node   string
	all    bool
}

// offerNode adds --node and the way to the hub.
func (f nodeFlags) offerNode(cmd *cobra.Command) {
	f.target.access = hubFlags(cmd.Flags())
	cmd.Flags().StringVar(&f.target.node, "node", "", "go through the hub to the node of this `name`")
}

// fleetSession is one command's connection to the hub, for every node.
type fleetSession struct {
	console
	client *hub.Client
}

// offerAll adds --all, with which work takes the place of the RunE that cmd has now.
func (f nodeFlags) offerAll(cmd *cobra.Command, r role.Role, work func(context.Context, *fleetSession) error) {
	cmd.Flags().BoolVar(&f.target.all, "all", false, "go through the hub to every node")
	one := cmd.RunE
	cmd.RunE = func(cmd *cobra.Command, args []string) (err error) {
		switch {
		case !f.target.all:
			return one(cmd, args)
		case cmd.Flags().Changed("node"):
			return errors.New("give --node or --all, not both")
		case len(args) > 0:
			return errors.New("a chip is on one node: name that with --node, in place of --all")
		case *f.patience <= 0:
			return errNoPatience
		}
		s := &fleetSession{console: f.console(cmd)}
		if err = s.chooseLang(); err != nil {
			return err
		}
		if s.client, err = dialHub(*f.target.access, r); err != nil {
			return err
		}
		defer s.client.Close()
		return errors.Join(work(cmd.Context(), s), s.out.Err())
	}
}

// remote reports whether the command is for one node at the hub. It refuses flags that would have it act here by mistake.
func (t *hubTarget) remote(cmd *cobra.Command) (bool, error) {
	switch {
	case t.access == nil:
		return false, nil
	case cmd.Flags().Changed("node"):
		if err := hub.CheckName(t.node); err != nil {
			return false, fmt.Errorf("--node: %w", err)
		}
		return true, nil
	case t.access.URL != os.Getenv(option.Variable("hub-url")): // a node's own environment may name its hub
		return false, errors.New("at the hub, say which node: add --node NAME, or --all where the command has it")
	}
	return false, nil
}

// dialHub refuses at once a credential that could not give the operator's orders, if r is the operator.
func dialHub(a hub.Access, r role.Role) (*hub.Client, error) {
	c, err := hub.Dial(a, slog.New(slog.DiscardHandler))
	if err == nil && r == role.Operator && c.Identity().Role != r {
		c.Close()
		return nil, fmt.Errorf("%w with the credential of %s: use an operator's", hub.ErrForbidden, c.Identity())
	}
	return c, err
}
