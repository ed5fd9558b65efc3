package replay

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/npuguard/npuguard/internal/hub"
	"github.com/npuguard/npuguard/internal/model/fact"
	"github.com/npuguard/npuguard/internal/model/role"
	"github.com/npuguard/npuguard/internal/model/stamp"
	"github.com/npuguard/npuguard/internal/view/history"
	"github.com/npuguard/npuguard/internal/view/nodelink"
	"github.com/npuguard/npuguard/internal/view/term"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

// copied is the hub's copy of one node's journals.
type copied struct {
	name     string
	presence *pb.Presence // nil if the hub has none
	silent   bool
	track    track
	stores   []string // the ids of its journals, as they were met
	numbers  map[string]uint32
	// trimmed are the kinds that have lost their oldest, and have not been met yet. Before the entry whole, one was still to come.
	trimmed []string
	whole   int
}

// FromHub reads the hub's journal of one node, or with node "" of all. Each history begins at
// the last starting point before since, or else at its oldest. Close the source.
//
// The journal is read in one pass, and sorted by node here. To give one node's facts the hub
// goes through everyone's, so a read for each node would grow with the square of the fleet.
func FromHub(ctx context.Context, client *hub.Client, node string, since time.Time, progress func(done float64)) (_ *Source, err error) {
	s := &Source{}
	defer func() {
		if err != nil {
			_ = s.Close()
		}
	}()
	nodes, err := s.copyFrom(ctx, client, node, since, progress)
	if err != nil {
		return nil, fmt.Errorf("read the hub's journal: %w", err)
	}
	plans := make([]plan, len(nodes))
	if err := inParallel(ctx, len(nodes), func(i int) error {
		marks, err := nodes[i].marks(&s.spool)
		plans[i] = nodes[i].plan(marks, since)
		return err
	}); err != nil {
		return nil, err
	}
	for _, p := range plans {
		s.stretches, s.Lacks = append(s.stretches, p.stretches...), append(s.Lacks, p.lacks...)
	}
	s.settle()
	return s, nil
}

func (s *Source) copyFrom(ctx context.Context, client *hub.Client, only string, since time.Time, progress func(float64)) ([]*copied, error) {
	// The presences come first, so that the journal has all that they tell of.
	known, err := listNodes(ctx, client, only)
	if err != nil {
		return nil, err
	}
	trimmed, err := client.Trimmed(ctx, only)
	if err != nil {
		return nil, err
	}
	var after uint64
	if !since.IsZero() {
		if after, err = history.Locate(ctx, nodelink.Hub{Client: client}, since.Add(-checkpointGap)); err != nil {
			return nil, err
		}
	}
	nodes, classes := map[string]*copied{}, classesOfKinds()
	copyOf := func(name string) *copied {
		if nodes[name] == nil {
			name = strings.Clone(name)
			nodes[name] = &copied{name: name, numbers: map[string]uint32{}, trimmed: slices.DeleteFunc(trimmed[name], func(kind string) bool { return classes[kind] == classUnread })}
		}
		return nodes[name]
	}
	for _, n := range known {
		c := copyOf(n.Name)
		c.presence, c.silent = n.Presence, n.Standing == hub.Silent
	}
	if err := client.Scan(ctx, only, after, func(e hub.Forwarded, done float64) error {
		progress(done)
		return copyOf(e.Node).add(&s.spool, e, classes[e.Kind])
	}); err != nil {
		return nil, err
	}
	for _, c := range nodes {
		if err := s.spool.flush(&c.track); err != nil {
			return nil, err
		}
	}
	return slices.Collect(maps.Values(nodes)), nil
}

func listNodes(ctx context.Context, client *hub.Client, only string) ([]hub.Node, error) {
	if only != "" {
		n, _, err := client.Node(ctx, only)
		return []hub.Node{n}, err
	}
	nodes, _, err := client.Nodes(ctx, role.Resetter) // any one service will do, and this one's snapshots are small
	return nodes, err
}

// classesOfKinds is by subject. A kind that this version does not know is an input.
func classesOfKinds() map[string]class {
	classes := map[string]class{}
	for _, k := range fact.Kinds() {
		switch family, _, _ := strings.Cut(k.Subject, "."); {
		case !k.Replayed:
			classes[k.Subject] = classUnread
		case k.Subject == "input.checkpoint":
			classes[k.Subject] = classCheckpoint
		case k.Subject == "input.policy":
			classes[k.Subject] = classPolicy
		case family == "upgrade":
			classes[k.Subject] = classDecision
		}
	}
	return classes
}

func (c *copied) add(to *spool, e hub.Forwarded, kind class) error {
	store, met := c.numbers[e.Store]
	if !met {
		store = uint32(len(c.stores))
		c.numbers[e.Store], c.stores = store, append(c.stores, e.Store)
	}
	if i := slices.Index(c.trimmed, e.Kind); i >= 0 {
		c.trimmed, c.whole = slices.Delete(c.trimmed, i, i+1), c.track.entries
	}
	if kind == classUnread {
		e.Fact = envelope(e.Fact)
	}
	head := place{kind, store, e.Sequence}.encode()
	return to.add(&c.track, head[:], e.Fact)
}

// end returns how far the last stretch reaches: to when the node was last heard from, if it had sent everything then.
func (c *copied) end(last mark, at *pb.Stamp) *pb.Stamp {
	p := c.presence
	if p.GetStoreId() == c.stores[last.store] && p.GetJournalLast() <= max(last.sequence, p.GetJournalForwarded()) &&
		p.GetStamp() != nil && stamp.From(p.GetStamp()).Boot == stamp.From(at).Boot && stamp.From(p.GetStamp()).Uptime > stamp.From(at).Uptime {
		return p.GetStamp()
	}
	return at
}

// tail says why the history does not reach the present, if it does not.
func (c *copied) tail(last mark, end time.Time) string {
	switch p := c.presence; {
	case p == nil:
	case c.silent:
		return "the node is silent, so its history ends at " + term.Dated(end)
	case p.GetJournalLast() > p.GetJournalForwarded() && (p.GetStoreId() != c.stores[last.store] || p.GetJournalLast() > last.sequence):
		return "the hub has yet to get its journal entries after " + term.Dated(end)
	}
	return ""
}
