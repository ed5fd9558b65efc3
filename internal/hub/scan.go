package hub

import (
	"cmp"
	"context"
	"strconv"

	"github.com/nats-io/nats.go/jetstream"
	"golang.org/x/sync/errgroup"

	"github.com/npuguard/npuguard/internal/bus"
	"github.com/npuguard/npuguard/internal/host/wakeup"
)

// Forwarded is an entry of the fleet's journal as its node sent it. The fact is not decoded, so only Node and Kind are vouched for.
type Forwarded struct {
	Node, Kind string
	// Store and Sequence say where it lies in the node's own journal.
	Store    string
	Sequence uint64
	Fact     []byte
}

// Scan visits one node's entries, or with node "" the fleet's, from after the hub's sequence to the journal's present end.
// Done is the part that is read, from 0 to 1. The next page is fetched while one is visited.
func (c *Client) Scan(ctx context.Context, node string, after uint64, visit func(e Forwarded, done float64) error) error {
	info, err := c.info(ctx, journalStream)
	if err != nil {
		return err
	}
	after = max(after+1, info.State.FirstSeq) - 1
	pages := make(chan bus.Stored, bus.PageEntries)
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error {
		defer close(pages)
		send := func(s bus.Stored) { wakeup.Send(ctx, pages, s) }
		if node == "" {
			return c.readTo(ctx, info, new(after), send)
		}
		for b := (bus.Batch{From: after + 1, Entries: bus.PageEntries, Subject: bus.Subject(bus.JournalIngest, node, ">")}); b.From <= info.State.LastSeq; {
			page, err := c.read(ctx, journalStream, b)
			if err != nil || len(page) == 0 {
				return err
			}
			for _, s := range page {
				send(s)
				b.From = s.Sequence + 1
			}
		}
		return nil
	})
	group.Go(func() error {
		for s := range pages {
			e := Forwarded{Store: s.Header.Get(headerStore), Fact: s.Data}
			e.Node, e.Kind = bus.Split(s.Origin)
			e.Sequence, _ = strconv.ParseUint(s.Header.Get(headerSequence), 10, 64)
			if err := visit(e, min(1, float64(s.Sequence-after)/float64(info.State.LastSeq-after))); err != nil {
				return err
			}
		}
		return ctx.Err()
	})
	return group.Wait()
}

// Trimmed returns, by node, the kinds of fact that have filled their room in the journal, and so have lost their oldest.
// Node "" stands for all.
func (c *Client) Trimmed(ctx context.Context, node string) (map[string][]string, error) {
	info, err := c.info(ctx, journalStream, jetstream.WithSubjectFilter(bus.Subject(bus.JournalIngest, cmp.Or(node, "*"), ">")))
	if err != nil {
		return nil, err
	}
	full := map[string][]string{}
	for subject, entries := range info.State.Subjects {
		if room := info.Config.MaxMsgsPerSubject; room > 0 && entries >= uint64(room) {
			node, kind := bus.Split(subject)
			full[node] = append(full[node], kind)
		}
	}
	return full, nil
}
