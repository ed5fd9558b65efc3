// Package costs reads records into a [report.Sum], and writes the result as text or CSV.
package costs

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"
	"google.golang.org/protobuf/proto"

	"github.com/npuguard/npuguard/internal/hub"
	"github.com/npuguard/npuguard/internal/model/report"
	"github.com/npuguard/npuguard/internal/model/role"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

// readers is how many nodes' records are read, and so in memory, at once.
const readers = 4

// Record is one node's, on its bus.
type Record interface {
	Record(context.Context, *pb.RecordRequest) (*pb.RecordResponse, error)
}

// AddLocal adds a node from its own bus. It is told whether the upgrader is at work.
func AddLocal(ctx context.Context, sum *report.Sum, name string, source Record, watched bool) error {
	n, req, id := report.Node{Name: name}, sum.Request(), ""
	for more := true; more; {
		page, err := source.Record(ctx, req)
		if err != nil {
			return fmt.Errorf("read the record: %w", err)
		}
		if id != "" && page.GetRecordId() != id {
			return errors.New("the record was replaced while it was being read")
		}
		id, n.Entries, n.Losses, n.Live = page.GetRecordId(), append(n.Entries, page.GetEntries()...), page.GetLosses(), watched && page.GetBehind() == 0
		if more = page.GetMore() && len(page.GetEntries()) > 0; more {
			req = proto.CloneOf(req)
			req.After = n.Entries[len(n.Entries)-1].GetSerial()
		}
	}
	sum.Add(n)
	return nil
}

// AddMember adds one node from the hub, which may have forgotten it.
func AddMember(ctx context.Context, sum *report.Sum, c *hub.Client, name string) error {
	if err := c.KeepsRecord(ctx); err != nil {
		return err
	}
	member, _, err := c.Node(ctx, name)
	if err != nil {
		return err
	}
	n, err := readMember(ctx, c, member, sum.Request())
	if err == nil {
		sum.Add(n)
	}
	return err
}

// AddFleet adds every node on the hub's list, and those that it has forgotten if they have a part in the period.
// A node whose record cannot be read is lacking.
func AddFleet(ctx context.Context, sum *report.Sum, c *hub.Client) error {
	if err := c.KeepsRecord(ctx); err != nil {
		return err
	}
	forgotten, err := c.Recorded(ctx)
	if err != nil {
		return err
	}
	members, _, err := c.Nodes(ctx, role.Bus) // which has no snapshot, so none is kept
	if err != nil {
		return err
	}
	for _, m := range members {
		delete(forgotten, m.Name)
	}
	for _, name := range slices.Sorted(maps.Keys(forgotten)) {
		members = append(members, hub.Node{Name: name})
	}
	var mu sync.Mutex
	req := sum.Request()
	group, reading := errgroup.WithContext(ctx)
	group.SetLimit(readers)
	failures := 0 // in a row
	for _, m := range members {
		group.Go(func() error {
			n, err := readMember(reading, c, m, req)
			mu.Lock()
			defer mu.Unlock()
			if failures++; err == nil {
				failures = 0
			} else if n.Unknown = err.Error(); failures > readers { // it is the hub that has failed
				return err
			}
			if !forgotten[m.Name] || len(n.Entries) > 0 || err != nil {
				sum.Add(n)
			}
			return nil
		})
	}
	if err := group.Wait(); err != nil {
		return err
	}
	return ctx.Err()
}

func readMember(ctx context.Context, c *hub.Client, m hub.Node, req *pb.RecordRequest) (report.Node, error) {
	all, err := c.WholeRecord(ctx, m.Name, req)
	if err != nil {
		return report.Node{Name: m.Name}, fmt.Errorf("read the record of %s: %w", m.Name, err)
	}
	n := report.Node{
		Name: m.Name, Entries: all.GetEntries(), Losses: all.GetLosses(),
		Live: m.Standing != hub.Silent && all.GetBehind() == 0 && m.Answers()[role.Upgrader] != nil,
	}
	if all.GetBeginsMs() == 0 {
		n.Unknown = "it has sent the hub no record: upgrade its bus, or read that one's log"
	}
	return n, nil
}
