package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/npuguard/npuguard/internal/bus"
	"github.com/npuguard/npuguard/internal/cli/verb"
	"github.com/npuguard/npuguard/internal/model/npu"
	"github.com/npuguard/npuguard/internal/model/role"
	"github.com/npuguard/npuguard/internal/model/words"
	"github.com/npuguard/npuguard/internal/view/explain"
	"github.com/npuguard/npuguard/internal/view/nodelink"
	"github.com/npuguard/npuguard/internal/view/status"
	"github.com/npuguard/npuguard/internal/view/term"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

const (
	// renewEvery is on the node's clock. The resetter drops an order after a minute without word.
	renewEvery = 10 * time.Second

	// The rest is real time, as it bounds I/O.
	lookInReset = 250 * time.Millisecond
	lookInWait  = time.Second
	// longestSilence is how long the command waits for a resetter that does not answer, or does not show the order.
	longestSilence = 2 * time.Minute
	withdrawLimit  = 5 * time.Second
)

// resetView is the JSON of "reset", for one group.
type resetView struct {
	Node   string `json:"node"`
	DryRun bool   `json:"dryRun"`
	nodelink.Result
	Who     string        `json:"who"`
	Why     string        `json:"why,omitempty"`
	Chip    *status.Chip  `json:"chip,omitempty"`    // afterwards
	Blocked *status.Block `json:"blocked,omitempty"` // what stood in the way of an order that was refused
	Reset   *status.Reset `json:"reset,omitempty"`   // if it started
}

// attendant stays with one order, from its sending to its end.
type attendant struct {
	*session
	view  resetView
	words *term.Printer // keeps out of the JSON
	steps int           // how many have been told
	told  string        // what the order was last said to wait for
	heard time.Time     // when a running resetter last showed the order
}

// reset gives one order, and returns nil only if its reset succeeded.
func (s *session) reset(ctx context.Context, c *pb.Command) error {
	following, cancel := context.WithCancel(context.WithoutCancel(ctx)) // after Ctrl-C the withdrawal is still to be heard of
	defer cancel()
	// From before the order, so that its end cannot be missed.
	end, err := s.source.Page(ctx, &pb.JournalRequest{Limit: 1})
	var updates <-chan bus.Update
	if err == nil {
		updates, err = s.source.Follow(following, &pb.Position{StoreId: end.GetStoreId(), Sequence: end.GetLast()})
	}
	if err == nil {
		c.GetReset_().Given, err = s.source.Now(ctx)
	}
	if err != nil {
		return fmt.Errorf("nothing was sent: %w", err)
	}
	a := &attendant{session: s, view: resetView{Who: c.GetWho(), Why: c.GetWhy()}, words: s.out, heard: time.Now()}
	if *s.json {
		a.words = s.notes
	}
	switch a.view.Result, err = s.source.Send(ctx, c); {
	case err != nil:
		a.withdraw(ctx, updates, err.Error())
	case a.view.Outcome == nodelink.Stored:
		a.withdraw(ctx, updates, a.view.Detail)
	case a.view.Outcome == nodelink.Applied:
		a.attend(ctx, updates)
	}
	return a.conclude(context.WithoutCancel(ctx), npu.ChipID(c.GetReset_().GetChip()))
}

func (a *attendant) over() bool {
	return a.view.Outcome == nodelink.Refused || a.view.Reset != nil && a.view.Reset.Ended()
}

func (a *attendant) attend(ctx context.Context, updates <-chan bus.Update) {
	renewing, stop := context.WithCancel(ctx)
	defer stop()
	go a.renew(renewing, a.view.ID)
	look := time.NewTimer(lookInReset)
	defer look.Stop()
	for !a.over() {
		select {
		case u := <-updates:
			a.read(u)
		case <-look.C:
			if a.look(ctx); a.view.Reset == nil {
				look.Reset(lookInWait)
			} else {
				look.Reset(lookInReset)
			}
		case <-ctx.Done():
			a.withdraw(ctx, updates, "the command was interrupted")
			return
		}
		if a.view.Reset != nil {
			stop()
		}
		if !a.over() && time.Since(a.heard) > longestSilence {
			stop()
			a.withdraw(ctx, updates, "the resetter has said nothing of the command for "+words.Duration(longestSilence))
			return
		}
	}
}

// renew tells the resetter that somebody still waits. What fails is made up for by the next try.
func (s *session) renew(ctx context.Context, id string) {
	for s.clock.Sleep(ctx, renewEvery) == nil {
		try, cancel := context.WithTimeout(ctx, renewEvery)
		if now, err := s.source.Now(try); err == nil {
			_ = s.source.Post(try, renewal(id, now))
		}
		cancel()
	}
}

func renewal(id string, now *pb.Stamp) *pb.Command {
	return &pb.Command{Action: &pb.Command_Renew_{Renew: &pb.Command_Renew{OrderId: id, Given: now}}}
}

// withdraw takes the order back, and waits a moment to learn whether that came in time.
func (a *attendant) withdraw(ctx context.Context, updates <-chan bus.Update, why string) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), withdrawLimit)
	defer cancel()
	unsent := a.source.Post(ctx, renewal(a.view.ID, nil))
	for !a.over() && a.view.Reset == nil && ctx.Err() == nil {
		select {
		case u := <-updates:
			a.read(u)
		case <-ctx.Done():
		}
	}
	switch {
	case a.over():
	case a.view.Reset != nil:
		a.view.Outcome, a.view.Detail = nodelink.Applied, why+`, but the reset has started and goes on: see "`+a.node.Command("status")+`"`
	case unsent != nil:
		a.view.Outcome, a.view.Detail = nodelink.Failed, why+`; the command could not be withdrawn, and ends by itself within a minute: see "`+a.node.Command("history")+`"`
	default:
		a.view.Outcome, a.view.Detail = nodelink.Failed, why+`; the command is withdrawn, which the resetter has yet to confirm: see "`+a.node.Command("history")+`"`
	}
}

// read takes news from the journal.
func (a *attendant) read(u bus.Update) {
	entry, _ := u.(bus.Entry)
	switch body := entry.GetFact().GetBody().(type) {
	case *pb.Fact_ResetStarted:
		a.progress(new(status.ResetFrom(words.Lang{}, body.ResetStarted.GetInfo())), nil)
	case *pb.Fact_ResetFinished:
		r := status.FinishedFrom(words.Lang{}, body.ResetFinished)
		a.progress(&r, r.Steps)
	case *pb.Fact_OrderDropped:
		if o := status.OpenOrderFrom(words.Lang{}, body.OrderDropped.GetOpen()); o.ID == a.view.ID {
			a.view.Outcome, a.view.Detail, a.view.Blocked = nodelink.Refused, body.OrderDropped.GetDetail(), o.Blocked
		}
	}
}

// look takes news from the node's state, which alone has the steps and what an order waits for.
func (a *attendant) look(ctx context.Context) {
	n, err := a.source.Status(ctx)
	if err != nil || n.Silent() {
		return
	}
	if r := n.Service(role.Resetter); r.Stopped() {
		if a.told != string(r.State) {
			a.told = string(r.State)
			a.words.Line(term.Warn.Textf("the resetter is %s; waiting for it", r.State))
		}
		return
	}
	a.progress(n.Resets.Current, n.Resets.Steps)
	if last := n.Resets.Last; last != nil {
		a.progress(last, last.Steps)
	}
	if i := slices.IndexFunc(n.Resets.Orders, func(o status.OpenOrder) bool { return o.ID == a.view.ID }); i >= 0 && a.view.Reset == nil {
		a.heard = time.Now()
		if o := n.Resets.Orders[i]; o.Blocked != nil && o.Blocked.Detail != a.told {
			a.told = o.Blocked.Detail
			a.words.Linef("Waiting until %s at most: %s", term.When(o.Until, n.Time), o.Blocked.Detail)
		}
	}
}

// progress tells what is new of a reset, if it is the order's.
func (a *attendant) progress(r *status.Reset, steps []status.Step) {
	if !r.Fulfils(a.view.ID) {
		return
	}
	if a.view.Reset == nil {
		explain.ResetBegun(a.words, a.node, r)
	}
	a.view.Outcome, a.view.Detail, a.view.Reset, a.heard = nodelink.Applied, "", r, time.Now()
	for ; a.steps < len(steps); a.steps++ {
		explain.ResetStep(a.words, steps[a.steps])
	}
}

func (a *attendant) conclude(ctx context.Context, chip npu.ChipID) (err error) {
	ctx, cancel := context.WithTimeout(ctx, withdrawLimit+*a.patience)
	defer cancel()
	v, after := &a.view, a.node
	if n, err := a.source.Status(ctx); err == nil { // the result stands without it
		after, v.Chip = n, n.Chip(chip)
	}
	if v.Node, v.DryRun = after.Node, after.DryRun; v.Reset != nil {
		explain.ResetEnded(a.words, after, v.Reset)
	}
	if *a.json {
		err = a.printJSON(v)
	}
	switch {
	case v.Outcome == nodelink.Refused:
		return errors.New("nothing was reset: " + v.Detail + verb.Remedy(after, v.Blocked, v.Detail))
	case !a.over():
		return errors.New(v.Detail)
	case v.Reset.Outcome.Value != pb.Outcome_OUTCOME_SUCCEEDED:
		return errors.New(words.Because("the reset "+v.Reset.Outcome.Words(), v.Reset.Error))
	}
	return err
}
