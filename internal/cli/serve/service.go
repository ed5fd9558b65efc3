// Package serve has what a program needs to run services from its command line, and the services that npuguard-lean runs.
package serve

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/npuguard/npuguard/internal/bus/shell"
	"github.com/npuguard/npuguard/internal/cli/option"
	"github.com/npuguard/npuguard/internal/driver/simsocket"
	"github.com/npuguard/npuguard/internal/host/clock"
	"github.com/npuguard/npuguard/internal/host/footprint"
	"github.com/npuguard/npuguard/internal/host/statedir"
	"github.com/npuguard/npuguard/internal/model/role"
)

// Group is the heading under which the help lists the services.
const Group = "services"

// Service is one service's place on the command line. It serves both the service's own subcommand and "run".
type Service struct {
	Role        role.Role
	Port        int // of its probes when it runs alone, so that the services of one host do not collide
	Short, Long string
	// Bind adds the service's own flags.
	Bind func(*pflag.FlagSet) Prepare
	// BindAlone, if set, serves the subcommand in place of Bind, for flags that "run" must not have.
	BindAlone func(*pflag.FlagSet) Prepare
}

// Prepare checks the parsed flags, without touching the state directory. It returns what runs the service, or nil if it is not needed.
type Prepare func(shell.Options) (Runner, error)

// Runner runs a service until the context ends.
type Runner func(context.Context, shell.Options) error

// Command returns the service's subcommand.
func (s Service) Command() *cobra.Command {
	cmd := &cobra.Command{Use: string(s.Role), Short: s.Short, Long: s.Long, GroupID: Group, Args: cobra.NoArgs}
	options := CommonFlags(cmd.Flags(), s.Port)
	if s.BindAlone != nil {
		s.Bind = s.BindAlone
	}
	prepare := s.Bind(cmd.Flags())
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		opts, err := options()
		if err != nil {
			return shell.BadStart(err)
		}
		opts.Log = opts.Log.With("service", s.Role)
		run, err := prepare(opts)
		if err == nil && run == nil {
			err = fmt.Errorf("with these flags the %s has nothing to do (see \"%s --help\")", s.Role, cmd.CommandPath())
		}
		if err != nil {
			return shell.BadStart(err)
		}
		if cluster, _ := cmd.Flags().GetBool("cluster"); !cluster { // a cluster's cmwriter does the work of many nodes
			footprint.Shrink()
		}
		return run(cmd.Context(), opts)
	}
	return cmd
}

// CommonFlags adds the flags of every service, and returns what reads them once they are parsed.
func CommonFlags(flags *pflag.FlagSet, port int) func() (shell.Options, error) {
	node := option.NodeName(flags)
	dir := option.StateDir(flags)
	listen := flags.String("http-listen", fmt.Sprintf("127.0.0.1:%d", port), "`address` for /healthz and /readyz, and in run and bus for /metrics and the page; port 0 picks a free one, and empty serves none")
	logger := option.Log(flags)
	return func() (opts shell.Options, err error) {
		opts = shell.Options{Dir: *dir, Node: *node, HTTPListen: *listen}
		if opts.Dir == "" {
			return opts, errors.New("--state-dir is empty: name a directory that outlives restarts")
		}
		if opts.Log, err = logger(); err != nil {
			return opts, err
		}
		opts.Clock, err = NodeClock(opts.Dir)
		return opts, err
	}
}

// NodeClock is the clock of the node whose state is in dir.
func NodeClock(dir statedir.Dir) (*clock.Clock, error) {
	return clock.OpenWith(simsocket.BootFile(simsocket.Path(string(dir))))
}
