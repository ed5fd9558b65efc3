package bus_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/netip"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"

	"github.com/npuguard/npuguard/internal/bus"
	"github.com/npuguard/npuguard/internal/host/clock"
	"github.com/npuguard/npuguard/internal/host/statedir"
	"github.com/npuguard/npuguard/internal/hub"
	"github.com/npuguard/npuguard/internal/hub/admin"
	"github.com/npuguard/npuguard/internal/model/role"
	"github.com/npuguard/npuguard/internal/testkit/bustest"
	"github.com/npuguard/npuguard/internal/testkit/hubtest"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
	busserver "github.com/npuguard/npuguard/services/bus"
)

func TestAWayToTheHubThatCannotWorkIsRefused(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	keys := admin.Keys(dir)
	bustest.Must(t, keys.Configure(admin.Plan{Servers: []string{"127.0.0.1"}, Ports: admin.DefaultPorts(), StoreDir: dir}))
	issue := func(r role.Role, name string) string {
		text, err := keys.Issue(hub.Identity{Role: r, Name: name}, 0)
		bustest.Must(t, err)
		path := filepath.Join(dir, string(r)+name)
		bustest.Must(t, os.WriteFile(path, text, 0o600))
		return path
	}
	const url = "tls://127.0.0.1:7422"
	own := issue(hub.NodeRole, "n")
	for access, want := range map[hub.Access]string{
		{}: "",
		{URL: url, Credential: own, CA: keys.CA()}:           "",
		{URL: url, Credential: filepath.Join(dir, "coming")}: "",
		{URL: url}: "needs both",
		{URL: "nats://127.0.0.1:7422", Credential: own}:   "write tls://",
		{URL: url, Credential: own, CA: own}:              "no PEM certificate",
		{URL: url, Credential: keys.CA()}:                 "not a credential",
		{URL: url, Credential: issue(hub.NodeRole, "m")}:  "node/m, not of node/n",
		{URL: url, Credential: issue(role.Operator, "n")}: "operator/n, not of node/n",
	} {
		if err := busserver.CheckHub(access, "n"); (err == nil) != (want == "") || err != nil && !strings.Contains(err.Error(), want) {
			t.Errorf("%v gave %v, not %q", access, err, want)
		}
	}
}

func TestNoSlotIsTakenAheadOfTheFleetsPause(t *testing.T) {
	t.Parallel()
	h, root := hubtest.Start(t, hubtest.Options{ResetLimit: 1}), t.TempDir()
	operator := h.Client(role.Operator)
	pause, err := operator.Pause(t.Context(), "on-call", "", 0)
	bustest.Must(t, err)

	clk, err := clock.NewTest(filepath.Join(root, "clock"))
	bustest.Must(t, err)
	n := bustest.Attach(t, "n", statedir.Dir(filepath.Join(root, "state")), clk)
	s, err := busserver.Start(t.Context(), busserver.Config{
		Dir: n.Dir, Node: n.Name, Listen: netip.MustParseAddrPort("127.0.0.1:0"), Log: n.Log, Clock: clk.Clock, Hub: h.NodeAccess(n.Name),
	})
	bustest.Must(t, err)
	t.Cleanup(func() { bustest.Must(t, s.Wait()) })
	ask := func(ctx context.Context) (*pb.SlotResponse, error) {
		return bus.Slot.Ask(ctx, n.Conn(role.Resetter), &pb.SlotRequest{Seconds: 60})
	}

	// The pause is in the journal, and no resetter has read it.
	n.AwaitFacts("command.pause", 1)
	if slot, err := ask(t.Context()); err == nil {
		t.Fatalf("a resetter that has not had the pause was told %v", slot)
	}
	n.Save(role.Resetter, &pb.Snapshot{Body: &pb.Snapshot_Resetter{Resetter: &pb.ResetterState{FleetOrder: pause.GetSerial()}}})
	bustest.Eventually(t, "a slot once the order is applied", func() bool {
		slot, _ := ask(t.Context())
		return slot.GetGranted()
	})
}

// A machine that was given another's name, with a credential of its own, must not take that one's place.
func TestANodeIsNotPushedOffTheHubByANamesake(t *testing.T) {
	t.Parallel()
	h, root := hubtest.Start(t, hubtest.Options{}), t.TempDir()
	clk, err := clock.NewTest(filepath.Join(root, "clock"))
	bustest.Must(t, err)
	s, err := busserver.Start(t.Context(), busserver.Config{
		Dir: statedir.Dir(filepath.Join(root, "state")), Node: "n", Listen: netip.MustParseAddrPort("127.0.0.1:0"),
		Log: slog.New(slog.DiscardHandler), Clock: clk.Clock, Hub: h.NodeAccess("n"),
	})
	bustest.Must(t, err)
	t.Cleanup(func() { bustest.Must(t, s.Wait()) })
	observer := h.Client(role.Observer)
	probe := func() error { _, err := observer.Probe(t.Context(), "n"); return err }
	bustest.Eventually(t, "the node to join", func() bool { return probe() == nil })

	other := h.NodeAccess("other")
	urls, err1 := other.URLs()
	secure, err2 := other.TLS()
	bustest.Must(t, errors.Join(err1, err2))
	namesake, err := server.NewServer(&server.Options{
		ServerName: "n", DontListen: true, NoSigs: true, NoLog: true, Accounts: []*server.Account{server.NewAccount("HUB")},
		LeafNode: server.LeafNodeOpts{Remotes: []*server.RemoteLeafOpts{{
			LocalAccount: "HUB", URLs: urls, Credentials: other.Credential, TLS: true, TLSConfig: secure, TLSTimeout: 30,
		}}},
	})
	bustest.Must(t, err)
	namesake.Start()
	defer namesake.WaitForShutdown()
	defer namesake.Shutdown()
	bustest.Eventually(t, "the namesake to join", func() bool {
		leafs, err := namesake.Leafz(nil)
		return err == nil && len(leafs.Leafs) == 1 && leafs.Leafs[0].NumSubs > 0
	})
	if err := probe(); err != nil {
		t.Errorf("the node has lost its link: %v", err)
	}
}

func TestTheStateGoesAheadOfTheBacklogAndIsNotSentTwice(t *testing.T) {
	t.Parallel()
	const backlog = 30
	h, root := hubtest.Start(t, hubtest.Options{}), t.TempDir()
	access, link := h.Proxy(h.NodeAccess("n"))
	observer, _, err := h.Access(role.Observer, "o").Connect(slog.New(slog.DiscardHandler))
	bustest.Must(t, err)
	defer observer.Close()
	arrivals, err := observer.SubscribeSync(bus.Subject(bus.Public, "n", ">"))
	bustest.Must(t, errors.Join(err, observer.Flush()))
	next := func() (kind string, at time.Time) {
		for {
			msg, err := arrivals.NextMsg(time.Minute)
			bustest.Must(t, err)
			if _, kind = bus.Split(msg.Subject); kind != "presence" {
				return kind, bus.AsStored(msg).At
			}
		}
	}

	clk, err := clock.NewTest(filepath.Join(root, "clock"))
	bustest.Must(t, err)
	n := bustest.Attach(t, "n", statedir.Dir(filepath.Join(root, "state")), clk)
	s, err := busserver.Start(t.Context(), busserver.Config{
		Dir: n.Dir, Node: n.Name, Listen: netip.MustParseAddrPort("127.0.0.1:0"), Log: n.Log, Clock: clk.Clock, Hub: access,
	})
	bustest.Must(t, err)
	t.Cleanup(func() { bustest.Must(t, s.Wait()) })
	n.Save(role.Hookrunner, &pb.Snapshot{})
	for kind := ""; kind != bus.StateKind(role.Hookrunner); {
		kind, _ = next()
	}
	// The hub has the snapshot before the node has the answer, so a second one shows that the first is settled.
	n.Save(role.Allocator, &pb.Snapshot{})
	for kind := ""; kind != bus.StateKind(role.Allocator); {
		kind, _ = next()
	}

	link.Cut()
	for i := range backlog {
		bustest.Must(t, n.Conn(role.Detector).Publish(t.Context(), &pb.Fact{Id: fmt.Sprint(i), Body: &pb.Fact_Faults{Faults: &pb.FaultsObserved{}}}))
	}
	n.Save(role.Detector, &pb.Snapshot{})
	link.Heal()
	var stateAt, backlogAt time.Time
	for facts := 0; facts < backlog || stateAt.IsZero(); {
		switch kind, at := next(); {
		case kind == bus.StateKind(role.Detector):
			stateAt = at
		case kind == bus.StateKind(role.Hookrunner):
			t.Error("a snapshot that the hub has was sent again")
		case strings.HasPrefix(kind, "fault"):
			if facts++; facts == 1 {
				backlogAt = at
			}
		}
	}
	if backlogAt.Before(stateAt) {
		t.Errorf("the backlog began at %v, and the snapshot came at %v", backlogAt, stateAt)
	}
}
