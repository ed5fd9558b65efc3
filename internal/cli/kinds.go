package cli

import (
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/npuguard/npuguard/internal/view/history"
)

// kindsFlag adds --kind, and returns what reads it.
func kindsFlag(cmd *cobra.Command) func() ([]history.Kind, error) {
	names := cmd.Flags().StringSlice("kind", nil, "show only these `kinds`, with commas between: "+history.ChoiceNames())
	// It fails only for a flag that is not there.
	_ = cmd.RegisterFlagCompletionFunc("kind", func(_ *cobra.Command, _ []string, begun string) (offers []cobra.Completion, _ cobra.ShellCompDirective) {
		given := begun[:strings.LastIndex(begun, ",")+1]
		for _, c := range history.Choices() {
			if list := given + string(c.Kind); strings.HasPrefix(list, begun) && !slices.Contains(strings.Split(given, ","), string(c.Kind)) {
				offers = append(offers, cobra.CompletionWithDesc(list, c.About))
			}
		}
		return offers, cobra.ShellCompDirectiveNoFileComp | cobra.ShellCompDirectiveKeepOrder
	})
	return func() ([]history.Kind, error) {
		kinds, err := history.ParseKinds(*names)
		if err != nil {
			return nil, fmt.Errorf("--kind: %w", err)
		}
		return kinds, nil
	}
}
