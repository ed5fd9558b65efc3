// Package bustest gives a test a real bus and a test clock, and runs services on them in its own process.
package bustest

import (
	"context"
	"crypto/rand"
	"log/slog"
	"net/netip"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"github.com/npuguard/npuguard/internal/bus"
	"github.com/npuguard/npuguard/internal/bus/shell"
	"github.com/npuguard/npuguard/internal/host/clock"
	"github.com/npuguard/npuguard/internal/host/statedir"
	"github.com/npuguard/npuguard/internal/model/role"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
	busserver "github.com/npuguard/npuguard/services/bus"
)

// Patience is how long a test waits for what should happen at once. It is generous, as machines can be busy.
const Patience = time.Minute

// Node is one node's state directory, bus and clock.
type Node struct {
	Name  string
	Dir   statedir.Dir
	Clock *clock.Test
	Log   *slog.Logger

	t        testing.TB
	stopBus  func()
	mu       sync.Mutex
	conns    map[role.Role]*bus.Conn
	revision uint64
}

// New starts a bus for the named node. All is stopped when the test ends.
func New(t testing.TB, name string) *Node {
	t.Helper()
	root := t.TempDir()
	clk, err := clock.NewTest(filepath.Join(root, "clock"))
	Must(t, err)
	n := Attach(t, name, statedir.Dir(filepath.Join(root, "state")), clk)
	n.StartBus()
	t.Cleanup(n.StopBus)
	return n
}

// Attach returns a Node for a bus that is run by other means, such as a real process.
func Attach(t testing.TB, name string, dir statedir.Dir, clk *clock.Test) *Node {
	n := &Node{Name: name, Dir: dir, Clock: clk, t: t, conns: map[role.Role]*bus.Conn{}}
	n.Log = slog.New(slog.NewTextHandler(t.Output(), nil))
	return n
}

// StartBus starts the bus again after [Node.StopBus].
func (n *Node) StartBus() {
	n.t.Helper()
	ctx, cancel := context.WithCancel(context.Background())
	s, err := busserver.Start(ctx, busserver.Config{Dir: n.Dir, Node: n.Name, Listen: netip.MustParseAddrPort("127.0.0.1:0"), Log: n.Log})
	n.stopBus = sync.OnceFunc(func() {
		cancel()
		Must(n.t, s.Wait())
	})
	Must(n.t, err)
}

// StopBus stops the bus.
func (n *Node) StopBus() { n.stopBus() }

// Options returns what a service needs to run on this node.
func (n *Node) Options() shell.Options {
	return shell.Options{Dir: n.Dir, Clock: n.Clock.Clock, Log: n.Log}
}

// Run runs a service until stop is called or the test ends. The test fails if the service does.
func (n *Node) Run(run func(context.Context, shell.Options) error) (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() {
		if err := run(ctx, n.Options()); err != nil {
			n.t.Errorf("the service failed: %v", err)
		}
	})
	stop = func() { cancel(); running.Wait() }
	n.t.Cleanup(stop)
	return stop
}

// Conn returns the test's own connection as r.
func (n *Node) Conn(r role.Role) *bus.Conn {
	n.t.Helper()
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.conns[r] == nil {
		ctx, cancel := context.WithTimeout(n.t.Context(), Patience)
		defer cancel()
		conn, err := bus.Await(ctx, n.Dir.Credential(r), slog.New(slog.DiscardHandler))
		Must(n.t, err)
		n.t.Cleanup(conn.Close)
		n.conns[r] = conn
	}
	return n.conns[r]
}

// Publish appends a fact as r, and returns its id. It fills in the id and the stamp if they are absent.
func (n *Node) Publish(r role.Role, f *pb.Fact) string {
	n.t.Helper()
	if f.Id == "" {
		f.Id = rand.Text()
	}
	if f.Stamp == nil {
		f.Stamp = n.Clock.Now().Proto()
	}
	n.retry(func(ctx context.Context) error { return n.Conn(r).Publish(ctx, f) })
	return f.Id
}

// Save stores a snapshot in the name of r. Unless it has a position, it claims to reflect the whole journal.
func (n *Node) Save(r role.Role, s *pb.Snapshot) {
	n.t.Helper()
	if s.Position == nil {
		page := n.page(&pb.JournalRequest{Limit: 1})
		s.Position = &pb.Position{StoreId: page.GetStoreId(), Sequence: page.GetLast()}
	}
	if s.Epoch == "" {
		s.Epoch = "TEST"
	}
	n.mu.Lock()
	n.revision++
	s.Revision, s.Stamp = n.revision, n.Clock.Now().Proto()
	n.mu.Unlock()
	n.retry(func(ctx context.Context) error { return n.Conn(r).Save(ctx, s) })
}

// Snapshot returns r's newest snapshot, or nil.
func (n *Node) Snapshot(r role.Role) (s *pb.Snapshot) {
	n.t.Helper()
	n.retry(func(ctx context.Context) (err error) {
		s, err = n.Conn(role.Observer).Snapshot(ctx, r)
		return err
	})
	return s
}

// Facts returns the journal's facts whose subject after the node matches the filter, such as "reset.>".
func (n *Node) Facts(filter string) (facts []*pb.Fact) {
	n.t.Helper()
	for req := (&pb.JournalRequest{Filter: filter}); ; {
		entries := n.page(req).GetEntries()
		if len(entries) == 0 {
			return facts
		}
		for _, e := range entries {
			facts, req.After = append(facts, e.GetFact()), e.GetSequence()
		}
	}
}

// AwaitFacts waits until at least count facts match the filter, and returns all that do.
func (n *Node) AwaitFacts(filter string, count int) (facts []*pb.Fact) {
	n.t.Helper()
	Eventually(n.t, "facts on "+filter, func() bool {
		facts = n.Facts(filter)
		return len(facts) >= count
	})
	return facts
}

// AwaitReady waits until each service says that it is ready.
func (n *Node) AwaitReady(services ...role.Role) {
	n.t.Helper()
	for _, r := range services {
		Eventually(n.t, "the "+string(r)+" to be ready", func() bool {
			status := n.Status(r)
			return status != nil && len(status.GetWaitingFor()) == 0
		})
	}
}

// Status returns what the service says of itself, or nil if it does not answer.
func (n *Node) Status(r role.Role) *pb.StatusResponse {
	status, _ := n.Conn(role.Observer).Probe(n.t.Context(), r, 2*time.Second)
	return status
}

func (n *Node) page(req *pb.JournalRequest) (page *pb.JournalResponse) {
	n.t.Helper()
	n.retry(func(ctx context.Context) (err error) {
		page, err = n.Conn(role.Observer).Page(ctx, req)
		return err
	})
	return page
}

// retry rides out a bus that is restarting.
func (n *Node) retry(try func(context.Context) error) {
	n.t.Helper()
	ctx, cancel := context.WithTimeout(n.t.Context(), Patience)
	defer cancel()
	Must(n.t, bus.Retry(ctx, n.Log, "the test is waiting for the bus", func() error { return try(ctx) }))
}

// Eventually waits until the condition holds, and fails the test after [Patience].
func Eventually(t testing.TB, what string, holds func() bool) {
	t.Helper()
	for began := time.Now(); !holds(); time.Sleep(15 * time.Millisecond) {
		if time.Since(began) > Patience {
			t.Fatalf("gave up waiting for %s", what)
		}
	}
}

// Must fails the test on an error.
func Must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
