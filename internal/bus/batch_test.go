package bus_test

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"pgregory.net/rapid"

	"github.com/npuguard/npuguard/internal/bus"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

func TestAFilterIsRefusedWhereTheServerWouldRefuseIt(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		filter := rapid.StringOfN(rapid.RuneFrom([]rune("ab..>* \n")), 1, 6, -1).Draw(t, "filter")
		if _, err := bus.PageBatch("a.b", &pb.JournalRequest{Filter: filter}); (err == nil) != server.IsValidSubject(filter) {
			t.Fatalf("%q: %v", filter, err)
		}
	})
}

func TestAPartOfABatchDoesNotPassForTheWhole(t *testing.T) {
	ns, err := server.NewServer(&server.Options{DontListen: true, NoSigs: true, NoLog: true})
	if err != nil {
		t.Fatal(err)
	}
	ns.Start()
	defer ns.WaitForShutdown()
	defer ns.Shutdown()
	nc, err := nats.Connect("", nats.InProcessServer(ns), nats.Timeout(time.Minute))
	if err != nil {
		t.Fatal(err)
	}
	defer nc.Close()
	if _, err := nc.Subscribe("get", func(msg *nats.Msg) {
		_ = msg.RespondMsg(&nats.Msg{Header: nats.Header{nats.JSSequence: {"1"}}})
	}); err != nil {
		t.Fatal(err)
	}
	ctx, cancel := context.WithTimeout(t.Context(), 100*time.Millisecond)
	defer cancel()
	if page, err := (bus.Batch{From: 1, Entries: 2}).Read(ctx, nc, "get"); page != nil || !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("a batch with no end was read as %d messages, %v", len(page), err)
	}
}
