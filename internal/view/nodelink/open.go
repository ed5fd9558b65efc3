package nodelink

import (
	"context"
	"errors"
	"fmt"

	"github.com/npuguard/npuguard/internal/host/wakeup"
	"github.com/npuguard/npuguard/internal/hub"
	"github.com/npuguard/npuguard/internal/model/role"
	"github.com/npuguard/npuguard/internal/model/words"
	"github.com/npuguard/npuguard/internal/view/status"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

// readsAtOnce bounds what all readers of single nodes together ask of the hub, and so the pages that are in memory.
const readsAtOnce = 4

// ErrNoSuchNode means that a name is none of the fleet's.
var ErrNoSuchNode = errors.New("the hub knows no such node")

// Open is one node of a fleet, for readers who have shown no credential. It holds nothing that a plugin
// has said, which may quote a secret. It asks only the hub, so no reader can put work on a node.
// It does not embed [Hub], so that no new way to read is open by default.
type Open struct {
	from  Hub
	turns chan struct{}
}

// Open returns the node of that name. A name that is none of the fleet's costs the hub nothing.
func (l *Live) Open(lang words.Lang, name string) (Open, error) {
	if err := hub.CheckName(name); err != nil {
		return Open{}, fmt.Errorf("%w: %w", ErrNoSuchNode, err)
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.client == nil {
		return Open{}, errCatchingUp
	}
	if _, known := l.nodes[name]; !known {
		return Open{}, ErrNoSuchNode
	}
	return Open{Hub{Client: l.client, Name: name, Lang: lang}, l.turns}, nil
}

func inTurn[T any](ctx context.Context, o Open, read func() (T, error)) (none T, _ error) {
	if !wakeup.Send(ctx, o.turns, struct{}{}) {
		return none, ctx.Err()
	}
	defer func() { <-o.turns }()
	return read()
}

// Node returns its name.
func (o Open) Node() string { return o.from.Name }

// Status goes by the node's last presence, as the fleet's list does.
func (o Open) Status(ctx context.Context) (*status.Node, error) {
	return inTurn(ctx, o, func() (*status.Node, error) {
		n, now, err := o.from.Client.Node(ctx, o.from.Name)
		if err != nil {
			return nil, err
		}
		words.HideCause(n.Snapshots[role.Resetter].GetResetter().GetLast())
		return withoutSaid(Describe(o.from.Lang, n, now)), nil
	})
}

// Page is [Hub.Page].
func (o Open) Page(ctx context.Context, req *pb.JournalRequest) (*pb.JournalResponse, error) {
	page, err := inTurn(ctx, o, func() (*pb.JournalResponse, error) { return o.from.Page(ctx, req) })
	for _, e := range page.GetEntries() {
		hidePlugins(e.GetFact())
	}
	return page, err
}

// Record is [Hub.Record].
func (o Open) Record(ctx context.Context, req *pb.RecordRequest) (*pb.RecordResponse, error) {
	page, err := inTurn(ctx, o, func() (*pb.RecordResponse, error) { return o.from.Record(ctx, req) })
	for _, e := range page.GetEntries() {
		hidePlugins(e.GetFact())
	}
	return page, err
}

func hidePlugins(f *pb.Fact) {
	if ran := f.GetHookRan(); ran != nil {
		ran.Output, ran.Error, ran.Events = "", "", nil
	}
	if end := f.GetCheckFinished(); end != nil {
		end.Error = ""
	}
	if result := f.GetCheckChanged().GetResult(); result != nil {
		result.Said = ""
	}
	words.HideCause(f.GetResetFinished())
}
