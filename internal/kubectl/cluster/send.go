package cluster

import (
	"context"
	"crypto/rand"
	"errors"
	"net/http"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"

	"github.com/npuguard/npuguard/internal/model/deviceinfo"
	"github.com/npuguard/npuguard/internal/model/orders"
	"github.com/npuguard/npuguard/internal/model/pick"
	"github.com/npuguard/npuguard/internal/model/words"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

const (
	// batch leaves half of a node's room for other people's orders.
	batch = orders.MaxOpen / 2
	// longestSilence is two of the heartbeats that a quiet node writes, and a little more.
	longestSilence = 11 * time.Minute
	withdrawLimit  = 10 * time.Second
	// lastLook is for the answer to an order that the node read just before it was withdrawn. A node writes once a second.
	lastLook = 2 * time.Second
)

// Two outcomes that no node gives.
const (
	Unsent     orders.Outcome = "unsent"     // it never reached the ConfigMap
	Unanswered orders.Outcome = "unanswered" // we gave up on it
)

// Result is what became of an order. Its JSON form is public.
type Result struct {
	ID      string         `json:"id,omitempty"`
	Outcome orders.Outcome `json:"outcome"`
	Detail  string         `json:"detail,omitempty"`
	// Until is when an order that is [Unanswered] can no longer be carried out.
	Until time.Time `json:"until,omitzero"`
}

// Progress is told each new answer that is not the last.
type Progress func(orders.Answer)

// Send gives one node its commands, and returns the result of each, and the ConfigMap as last seen. Calls for different nodes may overlap.
func (p *Post) Send(ctx context.Context, node string, desk orders.Desk, commands []*pb.Command, progress Progress) (results []Result, last deviceinfo.Object) {
	inbox, leave := p.inbox(node)
	defer leave()
	e := &errand{Post: p, node: node, inbox: inbox, progress: progress}
	for part := range slices.Chunk(commands, batch) {
		var err error
		if slices.ContainsFunc(results, func(r Result) bool { return r.Outcome == Unanswered }) {
			err = errors.New("the node did not answer the commands before it")
		} else if p.pace.Wait(ctx) != nil {
			err = errors.New("the command was interrupted")
		} else {
			err = e.run(ctx, desk, part)
		}
		if err != nil {
			e.results = slices.Repeat([]Result{{Outcome: Unsent, Detail: err.Error()}}, len(part))
		}
		results = append(results, e.results...)
	}
	return results, e.last
}

// errand stays with orders that are placed together, from then to their end.
type errand struct {
	*Post
	node     string
	inbox    <-chan deviceinfo.Object
	progress Progress
	last     deviceinfo.Object

	orders  []orders.Order
	results []Result // by the same index; one has no outcome until it is answered
}

// run returns an error only if no order was placed.
func (e *errand) run(ctx context.Context, desk orders.Desk, commands []*pb.Command) error {
	e.orders, e.results = nil, nil
	for _, c := range commands {
		o, err := desk.Order(rand.Text(), e.client.Now(), c)
		if err != nil {
			return err
		}
		e.orders, e.results = append(e.orders, o), append(e.results, Result{ID: o.ID})
	}
	var why string
	switch err := e.patch(ctx, e.patience, orders.Place(e.orders...)); {
	case err == nil:
		why = e.await(ctx)
	case refused(err):
		return e.refusal(ctx, err)
	default:
		why = "the API server did not confirm the command (" + err.Error() + ")"
	}
	if why != "" {
		e.giveUp(context.WithoutCancel(ctx), why)
	}
	return nil
}

func (e *errand) patch(ctx context.Context, limit time.Duration, patch []byte) error {
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	return configMaps(e.client.core.Patch(types.MergePatchType)).Name(deviceinfo.Name(e.node)).Param("fieldManager", program).Body(patch).Do(ctx).Error()
}

// refused reports whether the API server has said that it stored nothing.
func refused(err error) bool {
	var said apierrors.APIStatus
	return errors.As(err, &said) && said.Status().Code >= http.StatusBadRequest && said.Status().Code < http.StatusInternalServerError
}

// refusal tells a missing right from an admission policy's denial, whose own words are the better ones.
func (e *errand) refusal(ctx context.Context, err error) error {
	if apierrors.IsForbidden(err) && e.client.mayPatch(ctx, e.node) {
		return err
	}
	return plain(err, "patch"+inOurs+", where commands go", operator)
}

// await returns why it has stopped waiting before every order had its last answer.
func (e *errand) await(ctx context.Context) (why string) {
	silence, renew := time.NewTimer(e.patience), time.NewTicker(orders.RenewEvery)
	defer silence.Stop()
	defer renew.Stop()
	why = "the node did not answer in " + words.Duration(e.patience)
	for !e.over() {
		select {
		case object := <-e.inbox:
			written := object.Written() != e.last.Written()
			if e.read(object); written && !slices.ContainsFunc(e.results, func(r Result) bool { return r.Outcome == "" }) {
				why = "the node has written nothing for " + words.Duration(longestSilence)
				silence.Reset(longestSilence)
			}
		case <-renew.C:
			e.renew(ctx)
		case <-silence.C:
			return why
		case <-ctx.Done():
			return "the command was interrupted"
		}
	}
	return ""
}

// open reports whether the order may yet be carried out, and has not begun.
func (r Result) open() bool { return r.Outcome == "" || r.Outcome == orders.Waiting }

func (e *errand) over() bool {
	return !slices.ContainsFunc(e.results, func(r Result) bool { return r.open() || r.Outcome == orders.Started })
}

func (e *errand) read(object deviceinfo.Object) {
	e.last = object
	for i, was := range e.results {
		a, ok := orders.AnswerTo(object, was.ID)
		// A watch that was opened again may begin in the past.
		behind := !was.open() && (was.Outcome != orders.Started || a.Outcome == orders.Waiting)
		if !ok || behind || a.Outcome == was.Outcome && a.Detail == was.Detail {
			continue
		}
		if e.results[i] = (Result{ID: a.ID, Outcome: a.Outcome, Detail: a.Detail}); !a.Outcome.Final() && e.progress != nil {
			e.progress(a)
		}
	}
}

// renew tells the node that somebody still waits for a reset. What fails is made up for by the next try.
func (e *errand) renew(ctx context.Context) {
	for i, r := range e.results {
		if r.Outcome == orders.Waiting {
			e.orders[i].Given = e.client.Now()
			_ = e.patch(ctx, orders.RenewEvery, orders.Place(e.orders[i]))
		}
	}
}

// giveUp takes back what has not begun. The node may have read it by then, so only its answer, or the end of the order's life, settles it.
func (e *errand) giveUp(ctx context.Context, why string) {
	fate := "; the command is withdrawn, but if the node had read it, it may still be carried out"
	if open := pick.Each(pick.All(e.results, Result.open), func(r Result) string { return r.ID }); len(open) > 0 {
		if err := e.patch(ctx, withdrawLimit, orders.Withdraw(open...)); err != nil {
			fate = "; the command could not be withdrawn, and may still be carried out"
		}
	}
	looking, cancel := context.WithTimeout(ctx, lastLook)
	defer cancel()
	for looking.Err() == nil && slices.ContainsFunc(e.results, Result.open) {
		select {
		case object := <-e.inbox:
			e.read(object)
		case <-looking.Done():
		}
	}
	for i, r := range e.results {
		if r.open() {
			e.results[i] = Result{ID: r.ID, Outcome: Unanswered, Detail: why + fate, Until: e.orders[i].Given.Add(orders.Life).Truncate(time.Second)}
		} else if r.Outcome == orders.Started {
			e.results[i].Detail = why + ", but the reset has started and goes on"
		}
	}
}
