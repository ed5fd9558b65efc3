package cluster

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/npuguard/npuguard/internal/bus"
	"github.com/npuguard/npuguard/internal/hub"
	"github.com/npuguard/npuguard/internal/model/role"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
	"github.com/npuguard/npuguard/services/cmwriter/core"
)

// Publish is called by a round, which then lasts until the node has the fact.
func (m *member) Publish(ctx context.Context, f *pb.Fact) error {
	m.cluster.crew.stepAside(&m.job)
	return m.order(ctx, f)
}

func (m *member) order(ctx context.Context, f *pb.Fact) error {
	if err := m.awaitHeard(ctx); err != nil {
		return err
	}
	m.mu.Lock()
	unwanted := m.unwanted()
	m.mu.Unlock()
	if unwanted {
		return errNotOurs // it is back with a cmwriter of its own, and this loop is about to be stopped
	}
	f.Node, f.Source = m.name, string(role.Cmwriter)
	_, err := m.cluster.hub.Send(ctx, m.name, f)
	return err
}

// probe takes no turn, as no write rests on it.
func (m *member) probe(ctx context.Context) (*pb.Presence, error) {
	if err := m.awaitHeard(ctx); err != nil {
		return nil, err
	}
	return m.cluster.hub.Probe(ctx, m.name)
}

func (m *member) send(ctx context.Context, f *pb.Fact) error {
	err := m.order(ctx, f)
	// A node's error comes as its text alone. The second is the first release's for a command that it lacks.
	if remote, ok := errors.AsType[bus.RemoteError](err); ok &&
		(strings.Contains(string(remote), hub.ErrForbidden.Error()) || strings.Contains(string(remote), "of no kind that this version knows")) {
		return fmt.Errorf("%w: %w", core.ErrForbidden, err)
	}
	return err
}
