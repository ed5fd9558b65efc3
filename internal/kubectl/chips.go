package kubectl

import (
	"context"

	"github.com/spf13/cobra"
	"google.golang.org/protobuf/proto"

	"github.com/npuguard/npuguard/internal/cli/verb"
	"github.com/npuguard/npuguard/internal/view/status"
)

func isolateCommand(flags access) *cobra.Command {
	cmd := &cobra.Command{
		Use:     "isolate NODE CHIP...",
		Example: `  kubectl npuguard isolate worker-3 5 --reason "wrong results, ticket 4711"`,
		Args:    nodeAndChips(true),
	}
	compose := verb.Isolate(cmd)
	bindOrders(cmd, flags, func(ctx context.Context, s *sender, args []string) error {
		return s.eachChip(ctx, args[0], args[1:], compose)
	})
	return cmd
}

func maintainCommand(flags access) *cobra.Command {
	cmd := &cobra.Command{
		Use: "maintain NODE [CHIP...]",
		Example: `  kubectl npuguard maintain worker-3 0-3 --for 2h --reason "new cables"
  kubectl npuguard maintain worker-3 --end`,
		Args: nodeAndChips(false),
	}
	read := verb.Maintain(cmd)
	bindOrders(cmd, flags, func(ctx context.Context, s *sender, args []string) error {
		compose, err := read(args[1:])
		if err != nil {
			return err
		}
		return s.eachChip(ctx, args[0], nil, compose)
	})
	return cmd
}

// eachChip gives one order for each chip, or with no list one for the node. It sends none until all are composed.
func (s *sender) eachChip(ctx context.Context, name string, lists []string, compose verb.Composer) error {
	n, err := s.one(ctx, name)
	if err != nil {
		return err
	}
	chips := []*status.Chip{{}}
	if len(lists) > 0 {
		if chips, err = verb.FindChips(n.view, lists); err != nil {
			return err
		}
	}
	t := &task{node: n}
	for _, chip := range chips {
		c := proto.CloneOf(s.signed)
		futile, err := compose(c, n.view, chip)
		if err != nil {
			return err
		}
		if c.GetRelease() != nil && n.view.Digest.Lacks != "" {
			futile = "" // the reason may be among what the digest had no room for
		}
		t.add(c, chip.Name, futile)
	}
	return s.orderOne(ctx, t)
}
