package nodelink

import (
	"context"
	"errors"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/singleflight"

	"github.com/npuguard/npuguard/internal/bus"
	"github.com/npuguard/npuguard/internal/hub"
	"github.com/npuguard/npuguard/internal/model/pick"
	"github.com/npuguard/npuguard/internal/model/words"
	"github.com/npuguard/npuguard/internal/view/status"
)

// hubPatience is how long a look waits for the hub. Real time, and well within the ten seconds of a scrape.
const hubPatience = 4 * time.Second

var errCatchingUp = errors.New("the hub has not listed its nodes")

// Live follows the hub, so that a look costs no reading of snapshots. It is safe for concurrent use.
type Live struct {
	ctx     context.Context
	looking singleflight.Group
	turns   chan struct{} // one for each read about a single node that is under way

	mu     sync.Mutex
	client *hub.Client // nil unless nodes is up to date
	nodes  map[string]*followed
}

// FollowFleet connects in the background, and keeps up until the context ends.
func FollowFleet(ctx context.Context, access hub.Access, log *slog.Logger) *Live {
	l := &Live{ctx: ctx, turns: make(chan struct{}, readsAtOnce), nodes: map[string]*followed{}}
	go func() { _ = bus.Retry(ctx, log, "waiting for the hub", func() error { return l.follow(access, log) }) }()
	return l
}

func (l *Live) follow(access hub.Access, log *slog.Logger) error {
	client, err := hub.Dial(access, log)
	if err != nil {
		return err
	}
	defer client.Close()
	ctx, cancel := context.WithCancel(l.ctx)
	defer cancel()
	updates, err := client.Watch(ctx)
	if err != nil {
		return err
	}
	for u := range updates {
		if !l.apply(u, client) {
			return errCatchingUp
		}
	}
	return nil
}

// apply reports whether to go on. After a break all is read anew, as a node may have been forgotten during it.
func (l *Live) apply(u hub.NodeUpdate, client *hub.Client) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	switch {
	case u.Node == nil && !u.CaughtUp:
		l.client, l.nodes = nil, map[string]*followed{}
		return false
	case u.Node == nil:
		l.client = client
	case u.Node.Presence.GetForgotten():
		delete(l.nodes, u.Node.Name)
	default:
		l.nodes[u.Node.Name] = &followed{summarise(words.Lang{}, *u.Node, u.Now), *u.Node, u.Now}
	}
	return true
}

// Look returns the fleet as it is now, which callers share and must not change. While the hub is out of reach it fails.
func (l *Live) Look() (status.Fleet, error) {
	s, err := l.Sight()
	return s.Fleet, err
}

// Sight is [Live.Look] for a reader who may want some nodes in another language.
func (l *Live) Sight() (Sight, error) {
	s, err, _ := l.looking.Do("", func() (any, error) { return l.look() })
	return s.(Sight), err
}

// known returns the nodes, and the client through which they are kept up to date.
func (l *Live) known() ([]*followed, *hub.Client, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.client == nil {
		return nil, nil, errCatchingUp
	}
	return slices.Collect(maps.Values(l.nodes)), l.client, nil
}

func (l *Live) look() (Sight, error) {
	nodes, client, err := l.known()
	if err != nil {
		return Sight{}, err
	}
	ctx, cancel := context.WithTimeout(l.ctx, hubPatience)
	defer cancel()
	s, err := sightOf(ctx, client)
	if err != nil {
		return Sight{}, err
	}
	now, err := client.Now(ctx)
	members := pick.Each(nodes, func(n *followed) status.Member { return n.Member })
	s.nodes, s.Fleet = nodes, status.BuildFleet(words.Lang{}, members, s.pause, s.slots, now)
	return s, err
}
