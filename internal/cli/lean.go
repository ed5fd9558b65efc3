package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"

	"github.com/spf13/pflag"

	"github.com/npuguard/npuguard/internal/bus/shell"
	"github.com/npuguard/npuguard/internal/cli/serve"
	"github.com/npuguard/npuguard/internal/host/sibling"
)

// envChosen tells a service that the program which it runs in was chosen for it.
const envChosen = "NPUGUARD_PROGRAM_CHOSEN"

func isLean(name string) bool {
	return slices.ContainsFunc(serve.Lean(), func(s serve.Service) bool { return string(s.Role) == name })
}

// openLean returns nil if npuguard must run the lean services itself. They do the same there, at a higher cost.
func openLean(ctx context.Context) *sibling.Program {
	program, err := sibling.Open(ctx, "npuguard-lean")
	if err != nil && !errors.Is(err, os.ErrNotExist) && ctx.Err() == nil {
		fmt.Fprintln(os.Stderr, "npuguard: warning: going on without", err)
	}
	return program
}

// preferLean makes a lean service that is started alone turn into npuguard-lean, once its flags are found good.
func preferLean(s serve.Service) serve.Service {
	// A child of "run" would lose, in an exec, the signal that ends it with the supervisor.
	if !isLean(string(s.Role)) || os.Getenv(envChosen) != "" {
		return s
	}
	bind := s.Bind
	s.Bind = func(flags *pflag.FlagSet) serve.Prepare {
		prepare := bind(flags)
		return func(opts shell.Options) (serve.Runner, error) {
			run, err := prepare(opts)
			return func(ctx context.Context, opts shell.Options) error {
				program := openLean(ctx)
				if program == nil {
					return run(ctx, opts)
				}
				defer program.Close()
				// Were it npuguard under another name, it would else turn into itself for ever.
				if err := os.Setenv(envChosen, "1"); err != nil {
					return err
				}
				args := []string{os.Args[0], string(s.Role)}
				flags.Visit(func(f *pflag.Flag) { args = append(args, "--"+f.Name+"="+f.Value.String()) })
				return become(ctx, program.Path, args)
			}, err
		}
	}
	return s
}
