package nodelink

import (
	"context"
	"time"

	"github.com/npuguard/npuguard/internal/hub"
	"github.com/npuguard/npuguard/internal/model/words"
	"github.com/npuguard/npuguard/internal/view/status"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

// followed is a node as the hub last told of it. It never changes. Its snapshots are the watch's own, so they cost no more memory.
type followed struct {
	status.Member // in English
	node          hub.Node
	at            time.Time
}

// Sight is the fleet in English, and what it was made of.
type Sight struct {
	Fleet status.Fleet

	nodes []*followed
	pause *pb.FleetOrder
	slots map[string][]string
}

// sightOf begins one with what only the hub knows.
func sightOf(ctx context.Context, c *hub.Client) (s Sight, err error) {
	if s.pause, err = c.Paused(ctx); err == nil {
		s.slots, err = c.Slots(ctx)
	}
	return s, err
}

// Part is a fleet of the wanted nodes, and of those that hold a reset slot, in another language.
func (s Sight) Part(l words.Lang, wanted func(node string) bool) status.Fleet {
	var members []status.Member
	for _, n := range s.nodes {
		if wanted(n.Node) {
			members = append(members, summarise(l, n.node, n.at))
		}
	}
	return status.BuildFleet(l, members, s.pause, s.slots, s.Fleet.Time)
}
