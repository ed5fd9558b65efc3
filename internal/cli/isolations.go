package cli

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/npuguard/npuguard/internal/cli/verb"
	"github.com/npuguard/npuguard/internal/hub"
	"github.com/npuguard/npuguard/internal/model/role"
	"github.com/npuguard/npuguard/internal/model/words"
	"github.com/npuguard/npuguard/internal/view/explain"
	"github.com/npuguard/npuguard/internal/view/nodelink"
	"github.com/npuguard/npuguard/internal/view/term"
)

// isolationsView is the JSON of "isolations resume" and "isolations go-ahead".
type isolationsView struct {
	WentAhead bool     `json:"wentAhead"`
	Who       string   `json:"who"`
	Why       string   `json:"why,omitempty"`
	Chips     int      `json:"chips"`   // that the hub knew to be held back
	Missing   []string `json:"missing"` // the nodes that have not applied the order
}

func isolationsCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "isolations",
		Short: "Decide on the isolations that the fleet's limit holds back",
		Long: `Once rules have taken more chips out within 5 minutes than "npuguard hub init --isolation-limit" allows,
they take no more until a person decides. "npuguard status --all" shows what is held back.
After either decision rules isolate again, and the count begins at zero.`,
		GroupID: groupOperate,
		Args:    cobra.NoArgs,
		RunE:    func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	cmd.AddCommand(endBrakeCommand(false, &cobra.Command{
		Use:     "resume",
		Short:   "Drop the held-back isolations, and let rules isolate again",
		Long:    `Resume is for a bad rule or driver, once it is mended. The faults behind what it drops never count again.`,
		Example: `  npuguard isolations resume --reason "the rule was wrong, and is gone"`,
	}), endBrakeCommand(true, &cobra.Command{
		Use:     "go-ahead",
		Short:   "Carry out the held-back isolations, and let rules isolate again",
		Long:    `Go-ahead is for chips that really are bad. The jobs on them may be lost.`,
		Example: `  npuguard isolations go-ahead --reason "a batch of bad memory"`,
	}))
	return cmd
}

func endBrakeCommand(goAhead bool, cmd *cobra.Command) *cobra.Command {
	cmd.Args = cobra.NoArgs
	cmd.Long += `

It goes to the whole fleet, and needs an operator's credential for the hub. The exit status is 3 if
some nodes have not answered within --timeout. They apply the command when they are back.`
	flags := orderFlags{
		nodeFlags: nodeFlags{
			patience: cmd.Flags().Duration("timeout", 5*time.Second, "how long to wait for the nodes"),
			json:     cmd.Flags().Bool("json", false, "print JSON"),
		},
		why: cmd.Flags().String("reason", "", "why, as `text` for the record"),
		who: cmd.Flags().String("who", "", "your `name`, for the record (default the user, or the one behind sudo)"),
	}
	access := hubFlags(cmd.Flags())
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		signed, err := flags.signed()
		if err != nil {
			return err
		}
		if *flags.patience <= 0 {
			return errNoPatience
		}
		s := &fleetSession{console: flags.console(cmd)}
		if s.client, err = dialHub(*access, role.Operator); err != nil {
			return err
		}
		defer s.client.Close()
		return errors.Join(s.endBrake(cmd.Context(), isolationsView{WentAhead: goAhead, Who: signed.GetWho(), Why: signed.GetWhy()}), s.out.Err())
	}
	return cmd
}

func (s *fleetSession) endBrake(ctx context.Context, v isolationsView) error {
	nodes, now, err := s.client.Nodes(ctx, role.Upgrader)
	if err != nil {
		return err
	}
	braked := false
	for _, n := range nodes {
		if b := nodelink.Describe(words.Lang{}, n, now).Brake; b != nil {
			braked, v.Chips = true, v.Chips+b.Chips
		}
	}
	if !braked {
		return errors.New("nothing changed: the fleet's limit holds no isolations back")
	}
	order, err := s.client.EndBrake(ctx, v.Who, v.Why, v.WentAhead)
	if err != nil {
		return fmt.Errorf(`the hub did not confirm the command (see "npuguard status --all"): %w`, err)
	}
	v.Missing, err = s.client.Lacking(ctx, role.Upgrader, *s.patience, func(n hub.Node) bool {
		b := n.Snapshots[role.Upgrader].GetUpgrader().GetBrake()
		// One that has gone silent may have heard of the brake since it last saved.
		return !b.GetLimited() || b.GetRound() >= order.GetSerial()
	})
	if err != nil {
		return fmt.Errorf("it is not known which nodes have it, as %w; %w", err, verb.ErrStored)
	}
	err = s.show(v, v.tell)
	if len(v.Missing) > 0 {
		return fmt.Errorf("%s did not answer in %s; %w", words.Count(len(v.Missing), "node"), *s.patience, verb.ErrStored)
	}
	return err
}

func (v isolationsView) tell(p *term.Printer) {
	what := "Dropped"
	if v.WentAhead {
		what = "Carried out"
	}
	p.Line(term.Good.Textf("%s the held-back isolations of %s", what, words.Count(v.Chips, "chip")), term.Plain.Text(". Rules isolate again."))
	if len(v.Missing) > 0 {
		p.Line(term.Bad.Text("No answer"), term.Plain.Text(" from: "+explain.Names(p.Lang, v.Missing)))
		p.Linef("They go on as before until they are back, and then apply it.")
	}
}
