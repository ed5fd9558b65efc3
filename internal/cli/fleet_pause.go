package cli

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/npuguard/npuguard/internal/model/role"
	"github.com/npuguard/npuguard/internal/model/words"
	"github.com/npuguard/npuguard/internal/view/explain"
	"github.com/npuguard/npuguard/internal/view/status"
	"github.com/npuguard/npuguard/internal/view/term"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

// fleetPauseView is the JSON of "pause --all" and "resume --all".
type fleetPauseView struct {
	Pause       *status.Pause `json:"pause,omitempty"` // nil after a resume
	Applied     []string      `json:"applied"`
	Missing     []string      `json:"missing"`     // they did not answer in time
	StillPaused []string      `json:"stillPaused"` // after a resume, by a pause of their own
}

// bindPause is [bindOrder] for a pause or a resume, which may also go to the whole fleet.
func bindPause(cmd *cobra.Command, compose composer) {
	flags := bindOrder(cmd, compose)
	flags.offerAll(cmd, role.Operator, pauseFleet(flags, compose))
}

func pauseFleet(o orderFlags, compose composer) func(context.Context, *fleetSession) error {
	return func(ctx context.Context, s *fleetSession) error {
		c, err := o.signed()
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
			return fmt.Errorf(`the hub did not confirm the order (see "npuguard status --all"): %w`, err)
		}
		view, now, err := s.confirm(ctx, order)
		if err != nil {
			return fmt.Errorf("it is not known which nodes have it, as %w; %w", err, errStored)
		}
		err = s.show(view, func(p *term.Printer) { view.tell(p, now) })
		if len(view.Missing) > 0 {
			return fmt.Errorf("%s did not answer in %s; %w", words.Count(len(view.Missing), "node"), *s.patience, errStored)
		}
		return err
	}
}

func (s *fleetSession) confirm(ctx context.Context, order *pb.FleetOrder) (fleetPauseView, time.Time, error) {
	waiting, cancel := context.WithTimeout(ctx, *s.patience)
	defer cancel()
	_, _, _ = s.client.Confirm(waiting, order) // only the wait: the reading below has the last word, however slow the hub
	view := fleetPauseView{status.PauseFrom(order), []string{}, []string{}, []string{}}
	nodes, now, err := s.client.Nodes(ctx, role.Resetter)
	for _, n := range nodes {
		resetter := n.Snapshots[role.Resetter].GetResetter()
		if resetter.GetFleetOrder() < order.GetSerial() {
			view.Missing = append(view.Missing, n.Name)
			continue
		}
		if view.Applied = append(view.Applied, n.Name); !order.GetPaused() && resetter.GetPause() != nil {
			view.StillPaused = append(view.StillPaused, n.Name)
		}
	}
	return view, now, err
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
		p.Linef(`Still under a pause of their own, until "npuguard resume --node NAME": %s`, explain.Names(v.StillPaused))
	}
}
