package cli

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/npuguard/npuguard/internal/cli/verb"
	"github.com/npuguard/npuguard/internal/hub"
	"github.com/npuguard/npuguard/internal/model/role"
	"github.com/npuguard/npuguard/internal/model/words"
	"github.com/npuguard/npuguard/internal/view/explain"
	"github.com/npuguard/npuguard/internal/view/status"
	"github.com/npuguard/npuguard/internal/view/term"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

// fleetPauseView is the JSON of "pause --all" and "resume --all".
type fleetPauseView struct {
	Pause *status.Pause `json:"pause,omitempty"` // nil after a resume
	hub.Confirmation
}

// bindPause is [bindOrder] for a pause or a resume, which may also go to the whole fleet.
func bindPause(cmd *cobra.Command, compose verb.Composer) {
	flags := bindOrder(cmd, compose)
	flags.offerAll(cmd, role.Operator, func(ctx context.Context, s *fleetSession) error {
		c, err := flags.signed()
		if err == nil {
			_, err = compose(c, nil, nil)
		}
		if err != nil {
			return err
		}
		var order *pb.FleetOrder
		if p := c.GetPause(); p != nil {
			order, err = s.client.Pause(ctx, c.GetWho(), c.GetWhy(), time.Duration(p.GetSeconds())*time.Second)
		} else {
			order, err = s.client.Resume(ctx, c.GetWho(), c.GetWhy())
		}
		if err != nil {
			return fmt.Errorf(`the hub did not confirm the command (see "npuguard status --all"): %w`, err)
		}
		confirmation, now, err := s.client.Confirm(ctx, order, *s.patience)
		if err != nil {
			return fmt.Errorf("it is not known which nodes have it, as %w; %w", err, verb.ErrStored)
		}
		view := fleetPauseView{status.PauseFrom(words.Lang{}, order), confirmation}
		err = s.show(view, func(p *term.Printer) { view.tell(p, now) })
		if len(view.Missing) > 0 {
			return fmt.Errorf("%s did not answer in %s; %w", words.Count(len(view.Missing), "node"), *s.patience, verb.ErrStored)
		}
		return err
	})
}

func (v fleetPauseView) tell(p *term.Printer, now time.Time) {
	where := fmt.Sprintf(" on %d of %s", len(v.Applied), words.Count(len(v.Applied)+len(v.Missing), "node"))
	switch {
	case v.Pause == nil:
		p.Line(term.Good.Text("Ended the fleet's pause"), term.Plain.Text(where+"."))
	case v.Pause.Until.IsZero():
		p.Line(term.Warn.Text("Paused resets"), term.Plain.Text(where+` until "npuguard resume --all".`))
	default:
		p.Line(term.Warn.Text("Paused resets"), term.Plain.Text(where+" until "+term.When(v.Pause.Until, now)+"."))
	}
	if len(v.Missing) > 0 {
		p.Line(term.Bad.Text("No answer"), term.Plain.Text(" from: "+strings.Join(v.Missing, ", ")))
		p.Linef("They go on as before until they are back, and then apply it.")
	}
	if len(v.StillPaused) > 0 {
		p.Linef(`Still under a pause of their own, until "npuguard resume --node NAME": %s`, explain.Names(p.Lang, v.StillPaused))
	}
}
