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
	nodes  map[string]status.Member
}

// FollowFleet connects in the background, and keeps up until the context ends.
func FollowFleet(ctx context.Context, access hub.Access, log *slog.Logger) *Live {
	l := &Live{ctx: ctx, turns: make(chan struct{}, readsAtOnce), nodes: map[string]status.Member{}}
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
		l.client, l.nodes = nil, map[string]status.Member{}
		return false
	case u.Node == nil:
		l.client = client
	case u.Node.Presence.GetForgotten():
		delete(l.nodes, u.Node.Name)
	default:
		l.nodes[u.Node.Name] = summarise(words.Lang{}, *u.Node, u.Now)
	}
	return true
}

// Look returns the fleet as it is now, which callers share and must not change. While the hub is out of reach it fails.
func (l *Live) Look() (status.Fleet, error) {
	f, err, _ := l.looking.Do("", func() (any, error) { return l.look() })
	return f.(status.Fleet), err
}

// known returns the nodes, and the client through which they are kept up to date.
func (l *Live) known() ([]status.Member, *hub.Client, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.client == nil {
		return nil, nil, errCatchingUp
	}
	return slices.Collect(maps.Values(l.nodes)), l.client, nil
}

func (l *Live) look() (status.Fleet, error) {
	nodes, client, err := l.known()
	if err != nil {
		return status.Fleet{}, err
	}
	ctx, cancel := context.WithTimeout(l.ctx, hubPatience)
	defer cancel()
	return sumUp(ctx, client, words.Lang{}, func() ([]status.Member, time.Time, error) {
		now, err := client.Now(ctx)
		return nodes, now, err
	})
}
