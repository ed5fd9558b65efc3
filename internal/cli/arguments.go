package cli

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/npuguard/npuguard/internal/cli/option"
	"github.com/npuguard/npuguard/internal/cli/verb"
	"github.com/npuguard/npuguard/internal/model/npu"
	"github.com/npuguard/npuguard/internal/model/role"
	"github.com/npuguard/npuguard/internal/view/status"
)

// chipArgument makes the command take chips, lists and ranges of them, and completes their names.
func chipArgument(cmd *cobra.Command, f nodeFlags, required bool, offer func(status.Chip) bool) {
	cmd.Args = func(cmd *cobra.Command, args []string) error {
		if len(args) == 0 && required {
			return fmt.Errorf(`name a chip, as in "%s 5"; "npuguard status" lists them`, cmd.CommandPath())
		}
		return verb.CheckChips(cmd, args, required)
	}
	cmd.ValidArgsFunction = func(cmd *cobra.Command, args []string, begun string) (names []cobra.Completion, _ cobra.ShellCompDirective) {
		if option.ApplyEnvironment(cmd.Flags()) != nil {
			return nil, cobra.ShellCompDirectiveNoFileComp
		}
		given := begun[:strings.LastIndex(begun, ",")+1]
		named, _ := npu.SplitChips(strings.Fields(strings.ReplaceAll(strings.Join(args, " ")+" "+given, ",", " "))...) // a bad list names none
		begun = begun[len(given):]
		plainName := regexp.MustCompile(`^[\w-]+$`)
		// A node that cannot be reached has no names to offer.
		_ = f.run(cmd, role.Observer, func(_ context.Context, s *session) error {
			for _, c := range s.node.Chips {
				name := c.Name
				// The name of a chip that the driver never listed is a ConfigMap's, and the shell is no place for that.
				if !strings.HasPrefix(name, begun) || !plainName.MatchString(name) {
					name = fmt.Sprint(c.ID)
				}
				again := slices.Contains(named, c.Name) || slices.Contains(named, fmt.Sprint(c.ID))
				if strings.HasPrefix(name, begun) && !again && (offer == nil || offer(c)) {
					names = append(names, cobra.CompletionWithDesc(given+name, string(c.State)))
				}
			}
			return nil
		})
		return names, cobra.ShellCompDirectiveNoFileComp | cobra.ShellCompDirectiveKeepOrder
	}
}
