package uplink_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"path/filepath"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"golang.org/x/sync/errgroup"

	"github.com/npuguard/npuguard/internal/bus"
	"github.com/npuguard/npuguard/internal/hub"
	"github.com/npuguard/npuguard/internal/model/role"
	"github.com/npuguard/npuguard/internal/testkit/bustest"
	"github.com/npuguard/npuguard/internal/testkit/hubtest"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
	"github.com/npuguard/npuguard/services/bus/uplink"
)

// drain is one life of a bus whose journal has so many facts.
func drain(ctx context.Context, file, node string, facts uint64, u *hub.Uplink) error {
	page := func(_ context.Context, req *pb.JournalRequest) (*pb.JournalResponse, error) {
		resp := &pb.JournalResponse{StoreId: "store", First: 1, Last: facts}
		for i := req.GetAfter() + 1; i <= min(req.GetAfter()+uint64(req.GetLimit()), facts); i++ {
			f := &pb.Fact{Id: fmt.Sprint(i), Node: node, Body: &pb.Fact_Faults{Faults: &pb.FaultsObserved{}}}
			resp.Entries = append(resp.Entries, &pb.JournalEntry{Sequence: i, Fact: f})
		}
		return resp, nil
	}
	c, err := uplink.OpenCopier(file, page, u, slog.New(slog.DiscardHandler))
	if err != nil {
		return err
	}
	defer c.Close()
	return c.Drain(ctx, nil)
}

// checkJournal reads the hub's, which must have each node's facts once and in order.
func checkJournal(t *testing.T, h *hubtest.Hub, nodes int, facts uint64) {
	t.Helper()
	c := h.Client(role.Observer)
	h.Retry("the hub's journal", func(ctx context.Context) error {
		has := map[string]uint64{}
		for after, last := uint64(0), uint64(1); after < last; {
			page, err := c.Page(ctx, "", &pb.JournalRequest{After: after})
			if err != nil {
				return err
			}
			if last = page.GetLast(); last != uint64(nodes)*facts {
				t.Fatalf("the hub has %d facts, not %d of each of %d nodes", last, facts, nodes)
			}
			for _, e := range page.GetEntries() {
				f := e.GetFact()
				if has[f.GetNode()]++; f.GetId() != fmt.Sprint(has[f.GetNode()]) {
					t.Fatalf("fact %d of %s at the hub is its fact %s", has[f.GetNode()], f.GetNode(), f.GetId())
				}
				after = e.GetSequence()
			}
		}
		return nil
	})
}

// journalLeader returns the number of the server that takes the journal's writes.
func journalLeader(t *testing.T, h *hubtest.Hub) (leader int) {
	t.Helper()
	nc, _, err := h.Access(role.Observer, "o").Connect(slog.New(slog.DiscardHandler))
	bustest.Must(t, err)
	defer nc.Close()
	js, err := jetstream.NewWithAPIPrefix(nc, "npuguard.api")
	bustest.Must(t, err)
	h.Retry("a leader", func(ctx context.Context) error {
		journal, err := js.Stream(ctx, "NPUGUARD_JOURNAL")
		if err == nil {
			_, err = fmt.Sscanf(journal.CachedInfo().Cluster.Leader, "hub-%d", &leader)
		}
		return err
	})
	return leader
}

// relay returns a connection whose writes to the journal go to carry, one by one.
func relay(t *testing.T, carry nats.MsgHandler) *nats.Conn {
	t.Helper()
	ns, err := server.NewServer(&server.Options{DontListen: true, NoSigs: true, NoLog: true})
	bustest.Must(t, err)
	ns.Start()
	t.Cleanup(func() { ns.Shutdown(); ns.WaitForShutdown() })
	nc, err := nats.Connect("", nats.InProcessServer(ns))
	bustest.Must(t, err)
	t.Cleanup(nc.Close)
	_, err = nc.Subscribe(bus.JournalIngest+".>", carry)
	bustest.Must(t, err)
	return nc
}

func TestWindowsArriveOnceAndInOrderWhateverBreaks(t *testing.T) {
	t.Parallel()
	const facts = 600
	h := hubtest.Start(t, hubtest.Options{Servers: 3, Bulk: true})
	toHub, random := h.SimNode("n").Conn, rand.New(rand.NewPCG(1, 2))
	var (
		mu     sync.Mutex
		kill   context.CancelFunc
		late   []*nats.Msg
		met    = map[string]int{}
		leader = journalLeader(t, h)
	)
	nc := relay(t, func(msg *nats.Msg) {
		mu.Lock()
		defer mu.Unlock()
		out := &nats.Msg{Subject: msg.Subject, Header: msg.Header, Data: msg.Data}
		fate := "carried"
		switch ends := msg.Header.Get("Nats-Batch-Commit") != ""; {
		case msg.Reply == "" && met["the leader stops"] == 0 && met["carried"] > 200:
			fate = "the leader stops"
		case msg.Reply == "" && random.IntN(100) == 0:
			fate = "dropped in mid-window" // as by a stream whose queue is full
		case ends && random.IntN(2) == 0:
			fate = []string{"answer lost", "killed before the answer", "killed before the end", "late"}[met["ends"]%4]
			met["ends"]++
		}
		met[fate]++
		answer := &nats.Msg{Data: []byte("broken off")}
		switch fate {
		case "the leader stops":
			h.Kill(leader)
		case "dropped in mid-window":
			return
		case "killed before the end":
			kill()
			return
		case "late":
			late = append(late, out)
			_ = msg.RespondMsg(answer)
			return
		}
		if msg.Reply == "" {
			_ = toHub.PublishMsg(out) // a failure is one more dropped message
			return
		}
		reply, err := toHub.RequestMsg(out, time.Second)
		if fate == "killed before the answer" {
			kill()
		} else if err == nil && fate != "answer lost" {
			answer.Data = reply.Data
		}
		_ = msg.RespondMsg(answer)
		for _, out := range late {
			_ = toHub.PublishMsg(out)
		}
		late = nil
	})

	file := filepath.Join(t.TempDir(), "forwarded")
	h.Retry("a life that sends the rest", func(ctx context.Context) error {
		life, cancel := context.WithCancel(ctx)
		defer cancel()
		mu.Lock()
		kill = cancel
		mu.Unlock()
		return drain(life, file, "n", facts, hub.NewUplink(nc, "n"))
	})
	checkJournal(t, h, 1, facts)
	mu.Lock()
	defer mu.Unlock()
	if met["ends"] < 4 || met["dropped in mid-window"] == 0 || met["the leader stops"] == 0 {
		t.Errorf("some faults never came: %v", met)
	}
}

// More nodes open a window than a stream has places for, and none sends the rest until all have their answer.
func TestNodesThatAreRefusedAWindowLoseNothing(t *testing.T) {
	t.Parallel()
	const nodes, facts = 60, 25
	h, dir := hubtest.Start(t, hubtest.Options{Bulk: true}), t.TempDir()
	var opened sync.WaitGroup
	opened.Add(nodes)
	var all errgroup.Group
	var refused atomic.Int64
	for i := range nodes {
		name := fmt.Sprint("node-", i)
		toHub, first := h.SimNode(name).Conn, true
		nc := relay(t, func(msg *nats.Msg) {
			out := &nats.Msg{Subject: msg.Subject, Header: msg.Header, Data: msg.Data}
			if msg.Reply == "" {
				_ = toHub.PublishMsg(out)
				return
			}
			reply, err := toHub.RequestMsg(out, time.Minute)
			if err != nil {
				return
			}
			if first && msg.Header.Get("Nats-Batch-Sequence") == "1" {
				if first = false; len(reply.Data) > 0 {
					refused.Add(1)
				}
				opened.Done()
				opened.Wait()
			}
			_ = msg.Respond(reply.Data)
		})
		all.Go(func() error {
			return drain(t.Context(), filepath.Join(dir, name), name, facts, hub.NewUplink(nc, name))
		})
	}
	bustest.Must(t, all.Wait())
	if checkJournal(t, h, nodes, facts); refused.Load() == 0 {
		t.Error("the hub refused no window")
	}
}

func TestAStreamThatDropsWritesOrTakesNoWindowsGetsEveryFact(t *testing.T) {
	t.Parallel()
	const nodes, facts = 4, 120
	for name, windows := range map[string]bool{"its queue is full": true, "it is of the first release": false} {
		ns, err := server.NewServer(&server.Options{DontListen: true, NoSigs: true, NoLog: true, JetStream: true, StoreDir: t.TempDir(), StreamMaxBufferedMsgs: 8})
		bustest.Must(t, err)
		ns.Start()
		t.Cleanup(func() { ns.Shutdown(); ns.WaitForShutdown() })
		nc, err := nats.Connect("", nats.InProcessServer(ns))
		bustest.Must(t, err)
		t.Cleanup(nc.Close)
		js, err := jetstream.New(nc)
		bustest.Must(t, err)
		stream, err := js.CreateStream(t.Context(), jetstream.StreamConfig{
			Name: "JOURNAL", Subjects: []string{bus.JournalIngest + ".>"}, Storage: jetstream.MemoryStorage, AllowAtomicPublish: windows,
		})
		bustest.Must(t, err)
		var all errgroup.Group
		for i := range nodes {
			node, file := fmt.Sprint("node-", i), filepath.Join(t.TempDir(), "forwarded")
			all.Go(func() error { return drain(t.Context(), file, node, facts, hub.NewUplink(nc, node)) })
		}
		bustest.Must(t, all.Wait())
		has := map[string]int{}
		for sequence := range uint64(nodes * facts) {
			msg, err := stream.GetMsg(t.Context(), sequence+1)
			bustest.Must(t, err)
			f, err := bus.Decode[*pb.Fact](msg.Data)
			if has[f.GetNode()]++; err != nil || f.GetId() != fmt.Sprint(has[f.GetNode()]) {
				t.Fatalf("where %s, fact %d of %s is its fact %s: %v", name, has[f.GetNode()], f.GetNode(), f.GetId(), err)
			}
		}
		if _, err := stream.GetMsg(t.Context(), nodes*facts+1); !errors.Is(err, jetstream.ErrMsgNotFound) {
			t.Errorf("where %s, a fact is there twice: %v", name, err)
		}
	}
}
