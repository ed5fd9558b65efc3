package kubectl

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/spf13/cobra"

	"github.com/npuguard/npuguard/internal/cli/verb"
	"github.com/npuguard/npuguard/internal/kubectl/cluster"
	"github.com/npuguard/npuguard/internal/model/orders"
	"github.com/npuguard/npuguard/internal/model/pick"
	"github.com/npuguard/npuguard/internal/model/words"
	"github.com/npuguard/npuguard/internal/view/explain"
	"github.com/npuguard/npuguard/internal/view/status"
	"github.com/npuguard/npuguard/internal/view/term"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

// outcome is one order, and what became of it. Its JSON form is public.
type outcome struct {
	Node string `json:"node"`
	Chip string `json:"chip,omitempty"`
	cluster.Result

	command *pb.Command // nil if there is nothing to send
}

// task is all that is ordered of one node.
type task struct {
	node
	outcomes []outcome
	after    *status.Node // once it has answered; nil if that cannot be read
	progress cluster.Progress
}

// sender is a session that gives orders.
type sender struct {
	*session
	signed   *pb.Command // lacks only its action
	patience time.Duration
	post     *cluster.Post // opened for the first order
	all      []outcome
}

// ordersView is the JSON of every command that gives orders.
type ordersView struct {
	Who    string    `json:"who"`
	Why    string    `json:"why,omitempty"`
	Orders []outcome `json:"orders"`
}

// bindOrders is [bind] for a command that changes something.
func bindOrders(cmd *cobra.Command, flags access, work func(ctx context.Context, s *sender, args []string) error) {
	cmd.Long += `

It waits for the node's answer. The exit status is 1 if a command was refused or not sent, and 3 if
one was not answered, and so may still be carried out within a minute of being sent.`
	reason := verb.Reason(cmd)
	patience := cmd.Flags().Duration("timeout", 30*time.Second, "how long a node may take to answer before its command is withdrawn")
	bind(cmd, flags, func(ctx context.Context, base *session, args []string) error {
		if *patience <= 0 {
			return errors.New("--timeout must be above 0, such as 30s")
		}
		who, err := base.Who(ctx)
		if err != nil {
			return err
		}
		signed, ok := verb.Sign(who, *reason)
		if !ok {
			return fmt.Errorf("--reason and your name may each have at most %d bytes: link to the ticket for the rest", verb.MaxWords)
		}
		s := &sender{session: base, signed: signed, patience: *patience}
		if err = work(ctx, s, args); s.post != nil {
			s.post.Close()
		}
		if s.data() && len(s.all) > 0 {
			return errors.Join(err, s.show(ordersView{signed.GetWho(), signed.GetWhy(), s.all}, nil))
		}
		return err
	})
}

// add puts an order on the task, which is sent unless it is futile.
func (t *task) add(c *pb.Command, chip, futile string) {
	o := outcome{Node: t.name, Chip: chip}
	switch {
	case t.deaf != nil:
		o.Result = cluster.Result{Outcome: cluster.Unsent, Detail: t.deaf.Error()}
	case futile != "":
		o.Result = cluster.Result{Outcome: orders.Refused, Detail: futile}
	default:
		o.command = c
	}
	t.outcomes = append(t.outcomes, o)
}

func (t *task) commands() []*pb.Command {
	return slices.DeleteFunc(pick.Each(t.outcomes, func(o outcome) *pb.Command { return o.command }), func(c *pb.Command) bool { return c == nil })
}

// send gives all the nodes their orders at once, and fills in the outcomes. With an error nothing was sent.
func (s *sender) send(ctx context.Context, tasks ...*task) (err error) {
	busy := pick.All(tasks, func(t *task) bool { return len(t.commands()) > 0 })
	if len(busy) > 0 && s.post == nil {
		if s.post, err = s.Listen(ctx, pick.Each(busy, func(t *task) string { return t.name }), s.patience); err != nil {
			return fmt.Errorf("nothing was sent: %w", err)
		}
	}
	var all sync.WaitGroup
	for _, t := range busy {
		all.Go(func() {
			results, last := s.post.Send(ctx, t.name, t.desk, t.commands(), t.progress)
			for i, o := range t.outcomes {
				if o.command != nil {
					t.outcomes[i].Result, results = results[0], results[1:]
				}
			}
			t.after = s.describe(t.name, last, s.Now()).view
		})
	}
	all.Wait()
	for _, t := range tasks {
		s.all = append(s.all, t.outcomes...)
	}
	return nil
}

// err is nil only for an order that was carried out.
func (o outcome) err() error {
	switch o.Outcome {
	case orders.Done:
		return nil
	case orders.Refused, orders.Expired:
		return errors.New("nothing changed: " + o.Detail)
	case cluster.Unsent:
		return errors.New("nothing was sent: " + o.Detail)
	case cluster.Unanswered:
		return fmt.Errorf("%s until %s: %w", o.Detail, term.Local(o.Until), errOpen)
	case orders.Unknown, orders.Started, orders.Waiting:
		return fmt.Errorf("%s: %w", o.Detail, errOpen)
	case orders.Failed:
	}
	return errors.New(o.Detail)
}

// sumUp tells of the orders that were not carried out. Of several, those that fared alike share a line.
func (s *sender) sumUp(list []outcome) error {
	var (
		roll         explain.Roll
		failed, open int
		until        time.Time
	)
	if len(list) == 1 && list[0].err() != nil {
		return fmt.Errorf("%s: %w", list[0].Node, list[0].err())
	}
	for _, o := range list {
		if o.Until.After(until) {
			until = o.Until
		}
	}
	for _, o := range list {
		o.Until = until
		err := o.err()
		if err == nil {
			continue
		}
		if errors.Is(err, errOpen) {
			open++
		} else {
			failed++
		}
		roll.Add(term.Bad.Text(strings.TrimSuffix(err.Error(), ": "+errOpen.Error())), strings.TrimSpace(o.Node+" "+o.Chip))
	}
	switch roll.Show(s.notes); {
	case open > 0:
		return fmt.Errorf("of %s, %d not done and %d in doubt: %w", words.Count(len(list), "command"), failed, open, errOpen)
	case failed > 0:
		return fmt.Errorf("not done for %d of %d", failed, len(list))
	}
	return nil
}

// orderOne sends a task that is for one node, and says what it changed as npuguard would.
func (s *sender) orderOne(ctx context.Context, t *task) error {
	if err := s.send(ctx, t); err != nil {
		return err
	}
	for _, o := range t.outcomes {
		switch {
		case o.Outcome != orders.Done:
		case t.view == nil || t.after == nil:
			s.out.Linef("%s: done.", strings.TrimSpace(o.Node+" "+o.Chip))
		default:
			explain.Applied(s.out, o.command, t.view, t.after)
		}
	}
	if latest := cmp.Or(t.after, t.view); latest != nil {
		explain.Notices(s.notes, latest)
	}
	return s.sumUp(t.outcomes)
}
