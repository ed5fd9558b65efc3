package kubectl

import (
	"cmp"
	"context"
	"errors"

	"github.com/spf13/cobra"

	"github.com/npuguard/npuguard/internal/cli/verb"
	"github.com/npuguard/npuguard/internal/view/explain"
	"github.com/npuguard/npuguard/internal/view/status"
	"github.com/npuguard/npuguard/internal/view/term"
)

// statusView is the JSON of "status".
type statusView struct {
	status.Survey
	Problems []gap `json:"problems"`
}

func statusCommand(flags access) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "status [NODE... | -l SELECTOR]",
		Short: "List every chip that is out, with its cause and next step",
		Long: `Status lists the chips that no new pod gets: their node, state, code and its words, for how long,
the job on them and the next step. Below are the totals, the policies in force, and the nodes
that are paused or have bad switches. With -o wide nothing is cut short, and each node has a row.

A node that cannot be shown as it is now gets a line on standard error, and the exit status is 2.`,
		Example: `  kubectl npuguard status
  kubectl npuguard status -l pool=training -o wide
  kubectl npuguard status worker-3 worker-4 -o json`,
	}
	verb.OfferLang(cmd)
	var which choice
	which.offerSelector(cmd)
	cmd.Args = func(cmd *cobra.Command, names []string) error { return which.check(cmd, names, false) }
	bind(cmd, flags, func(ctx context.Context, s *session, names []string) error {
		nodes, err := s.choose(ctx, &which, names)
		if err != nil {
			return err
		}
		views, gaps := split(s.out.Lang, nodes)
		survey := status.BuildSurvey(s.out.Lang, views, s.Now())
		if len(views) > 0 || s.data() {
			err = s.show(statusView{survey, gaps}, func(p *term.Printer) { explain.Survey(p, survey, which.scope(names), s.format == wide) })
		}
		switch s.tellGaps(gaps); {
		case len(views) == 0:
			return errors.New(s.out.T("no node could be shown"))
		case len(gaps) > 0:
			return cmp.Or(err, errPartial)
		}
		return err
	}, wide)
	return cmd
}
