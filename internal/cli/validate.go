package cli

import (
	"errors"
	"slices"

	"github.com/spf13/cobra"

	"github.com/npuguard/npuguard/internal/cli/validate"
	"github.com/npuguard/npuguard/internal/model/pick"
)

var errInvalidConfig = errors.New("the configuration has errors")

func validateCommand() *cobra.Command {
	var asJSON, starter bool
	var hooksDir string
	cmd := &cobra.Command{
		Use:     "validate <file or directory>...",
		GroupID: groupTools,
		Short:   "Check configuration files and print the rules in effect",
		Long: `Check configuration files and print the rules in effect. No service need be running.

Each argument is a configuration directory, one of its files or a NIC map under any name,
or the YAML or JSON of a ConfigMap such as mindx-dl-fault-config. "-" reads standard input.
Problems go to standard error as file:line:column. The exit status is 1 if any is an error.

With --starter it prints your rules file, ready to save. Each frequency rule gains what it lacks
of a release after a quiet day, a week's probation, and a wait that doubles with each relapse.`,
		Example: `  npuguard validate /etc/npuguard
  npuguard validate faultCustomization.json --json
  npuguard validate --starter faultCustomization.json > starter.json
  kubectl -n kube-system get configmap mindx-dl-fault-config -o yaml | npuguard validate -`,
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) == 0 {
				return errors.New("name a file or directory, as in: npuguard validate /etc/npuguard")
			}
			if starter && (len(args) > 1 || asJSON) {
				return errors.New("--starter prints one rules file: name one file or directory, and leave out --json")
			}
			results := pick.Each(args, func(arg string) validate.Result {
				return validate.Argument(cmd.Context(), arg, hooksDir, cmd.InOrStdin())
			})
			var err error
			switch {
			case starter:
				err = validate.PrintStarter(cmd.OutOrStdout(), cmd.ErrOrStderr(), results[0])
			case asJSON:
				err = validate.PrintJSON(cmd.OutOrStdout(), results)
			default:
				err = validate.Print(cmd.OutOrStdout(), cmd.ErrOrStderr(), results)
			}
			if err == nil && slices.ContainsFunc(results, validate.Result.Failed) {
				return errInvalidConfig
			}
			return err
		},
	}
	cmd.Flags().BoolVar(&asJSON, "json", false, "print JSON, with every code and problem, in place of tables")
	cmd.Flags().BoolVar(&starter, "starter", false, "print the rules file with a quiet time, probation and back-off added")
	cmd.Flags().StringVar(&hooksDir, "hooks-dir", "", "`directory` of the executable plugins to check (default hooks, beside the plugin file)")
	return cmd
}
