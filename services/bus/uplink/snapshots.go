package uplink

import (
	"context"
	"errors"
	"math/rand/v2"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/npuguard/npuguard/internal/bus"
	"github.com/npuguard/npuguard/internal/model/role"
)

// keepFor is how long, at most, a snapshot that does not change goes without being sent. Sending it mends
// a replica of the hub's, which a check does not reach, as only the leader answers that. Real time.
const keepFor = time.Hour

// version names a snapshot. The zero value is none.
type version struct {
	epoch    string
	revision uint64
}

// sentSnapshot is the last of a service's snapshots that was sent.
type sentSnapshot struct {
	version
	atHub   uint64 // its sequence
	staleAt time.Time
}

func (f *forwarder) saved(r role.Role) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.changed[r] = true
	if r == role.Upgrader || r == role.Resetter {
		f.deciderSaves.Add(1)
	}
	if f.saves.Raise(); r == role.Upgrader {
		f.parts.Raise()
	}
}

// sendSnapshots sends those that have changed, side by side. With check it also sends any that the hub lacks.
func (m *mirror) sendSnapshots(ctx context.Context, check bool) error {
	m.mu.Lock()
	changed := m.changed
	m.changed = map[role.Role]bool{}
	m.mu.Unlock()
	var all errgroup.Group
	for r, sent := range m.sent {
		if check || changed[r] {
			all.Go(func() error { return m.sendSnapshot(ctx, r, sent, check) })
		}
	}
	return all.Wait()
}

func (f *forwarder) sendSnapshot(ctx context.Context, r role.Role, sent *sentSnapshot, check bool) error {
	s, err := f.Bus.Snapshot(ctx, r)
	if err != nil {
		return err
	}
	if s == nil {
		*sent = sentSnapshot{}
		return nil
	}
	newest := version{s.GetEpoch(), s.GetRevision()}
	if newest == sent.version && time.Now().Before(sent.staleAt) {
		if !check {
			return nil
		}
		if atHub, err := f.Uplink.SavedAt(ctx, r); err != nil || atHub == sent.atHub {
			return err
		}
	}
	atHub, err := f.Uplink.Save(ctx, s)
	if errors.Is(err, bus.ErrUnsendable) {
		f.Log.Error("the hub will show this node as behind", "cause", err)
	} else if err != nil {
		return err
	}
	*sent = sentSnapshot{newest, atHub, time.Now().Add(keepFor - checkEvery - rand.N(keepFor/4))}
	return nil
}
