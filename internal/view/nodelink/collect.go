package nodelink

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/npuguard/npuguard/internal/bus"
	"github.com/npuguard/npuguard/internal/model/role"
	"github.com/npuguard/npuguard/internal/view/status"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

// collect asks a node's bus for the snapshots, and each service how it is. A service that is
// down is known at once, and one that has not answered within patience counts as frozen.
// It fails only if the bus gives neither the snapshots nor a reason why it has none.
func collect(ctx context.Context, conn *bus.Conn, patience time.Duration) (status.Input, error) {
	in := status.Input{Node: conn.Node(), Snapshots: map[role.Role]*pb.Snapshot{}, Answers: map[role.Role]*pb.StatusResponse{}}
	var mu sync.Mutex
	var all errgroup.Group
	for _, r := range role.Services() {
		all.Go(func() error {
			answer, err := conn.Probe(ctx, r, patience)
			mu.Lock()
			defer mu.Unlock()
			if !errors.Is(err, bus.ErrUnreachable) {
				in.Answers[r] = answer
			}
			return nil
		})
		all.Go(func() error {
			s, err := conn.Snapshot(ctx, r)
			if err != nil {
				return fmt.Errorf("read the state of the %s: %w", r, err)
			}
			mu.Lock()
			defer mu.Unlock()
			in.Snapshots[r] = s
			return nil
		})
	}
	if err := all.Wait(); in.Answers[role.Bus].GetDisk().GetFailure() == "" {
		return in, err
	}
	return in, nil
}
