package serve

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
	"github.com/npuguard/npuguard/internal/cli/option"
	"github.com/npuguard/npuguard/internal/host/statedir"
	"github.com/npuguard/npuguard/internal/host/supervisor"
	"github.com/npuguard/npuguard/internal/host/version"
	"github.com/npuguard/npuguard/internal/model/words"
)

// Main calls execute with a context that a signal ends. It prints any error as one line, and returns the exit status.
func Main(execute func(context.Context) error) (status int, err error) {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	if err = execute(ctx); err == nil {
		return 0, nil
	}
	if errors.Is(err, supervisor.ErrBadStart) {
		return supervisor.ExitBadStart, err // the service has printed the one line that says why
	}
	fmt.Fprintln(os.Stderr, "npuguard:", words.Safe(strings.Join(strings.Fields(err.Error()), " ")))
	// The holder of a lock may be on its way out, and a full disk may be cleared, so starting again can help.
	passing := errors.Is(err, statedir.ErrLocked) || errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT)
	if errors.As(err, &shell.StartError{}) && !passing {
		return supervisor.ExitBadStart, err
	}
	return 1, err
}

// Root returns a root command whose subcommands also take their flags from the environment.
func Root() *cobra.Command {
	root := &cobra.Command{
		Use:           "npuguard",
		Version:       version.String(),
		SilenceUsage:  true,
		SilenceErrors: true,
		PersistentPreRunE: func(cmd *cobra.Command, _ []string) error {
			return shell.BadStart(option.ApplyEnvironment(cmd.Flags()))
		},
	}
	root.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error {
		return shell.BadStart(fmt.Errorf("%w (see \"%s --help\")", err, cmd.CommandPath()))
	})
	return root
}
