package fleet

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"log/slog"
	"slices"
	"testing"

	"github.com/nats-io/nats.go"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"

	"github.com/npuguard/npuguard/client"
	"github.com/npuguard/npuguard/internal/bus"
	"github.com/npuguard/npuguard/internal/model/deviceinfo"
	"github.com/npuguard/npuguard/internal/model/role"
	"github.com/npuguard/npuguard/internal/testkit/bustest"
	"github.com/npuguard/npuguard/internal/testkit/hubtest"
	"github.com/npuguard/npuguard/internal/testkit/kubetest"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

// later gives a message a case of its oneof that only a later version has.
func later[M proto.Message](m M) M {
	m.ProtoReflect().SetUnknown(protowire.AppendString(protowire.AppendTag(nil, 1000, protowire.BytesType), "\x08\x03"))
	return m
}

// testLaterKinds plays a service and an operator that are newer than all the rest.
func testLaterKinds(t *testing.T, server *kubetest.Server) {
	ctx, cancel := context.WithTimeout(t.Context(), 3*bustest.Patience)
	defer cancel()
	h := hubtest.Start(t, hubtest.Options{})
	n, operator := newWritten(t, h, server), h.Client(role.Operator)
	runUntilCleanup(t, newClusterWriter(t, h, server, "older").Cmd)
	n.Launch()
	n.awaitListed(deviceinfo.WriterCluster, "")
	n.isolateByRule(0)
	n.awaitListed(deviceinfo.WriterCluster, "Ascend910-0")
	pause := &pb.Command{Action: &pb.Command_Pause_{Pause: &pb.Command_Pause{}}}
	n.Publish(role.Operator, &pb.Fact{Body: &pb.Fact_Command{Command: pause}})

	reader, err := client.Connect(ctx, client.Options{Credential: n.Dir.Credential(role.Observer)})
	bustest.Must(t, err)
	defer reader.Close()
	from, err := reader.End(ctx)
	bustest.Must(t, err)
	fleet, err := operator.Follow(ctx, "", nil)
	bustest.Must(t, err)
	atHub, _, err := h.Access(role.Operator, "newer").Connect(slog.New(slog.DiscardHandler))
	bustest.Must(t, err)
	defer atHub.Close()
	republished, err := atHub.SubscribeSync(bus.Subject(bus.Public, n.Name, "*.later"))
	bustest.Must(t, errors.Join(err, atHub.Flush()))

	order := &pb.Fact{Id: "order", Body: &pb.Fact_Command{Command: later(&pb.Command{Who: "on-call"})}}
	bustest.Must(t, relay(ctx, atHub, n.Name, "command.later", order))
	for _, subject := range []string{"command.resume", "fault.later", ""} {
		if err := relay(ctx, atHub, n.Name, subject, order); !errors.As(err, new(bus.RemoteError)) {
			t.Errorf("the order as %q: %v", subject, err)
		}
	}
	subjects, sent := []string{"command.later", "input.later", "upgrade.later"}, n.Facts("command.later")
	if len(sent) != 1 || !proto.Equal(sent[0].GetCommand(), order.GetCommand()) {
		t.Fatalf("the order was stored as %v", sent)
	}
	// The allocator does not run here, so its name is free.
	cred, err := bus.ReadCredential(n.Dir.Credential(role.Allocator))
	bustest.Must(t, err)
	service, err := nats.Connect(cred.URL, nats.UserInfo(cred.User, cred.Password), nats.CustomInboxPrefix(cred.InboxPrefix))
	bustest.Must(t, err)
	defer service.Close()
	publish := func(subject string, f *pb.Fact) {
		_, err := bus.Store(ctx, service, bus.Subject(bus.JournalIngest, n.Name, subject), f, nil)
		bustest.Must(t, err)
	}
	for i, subject := range subjects[1:] {
		f := later(&pb.Fact{Id: subject, Node: n.Name, Source: cred.User, Epoch: "E", Serial: uint64(i + 1)})
		publish(subject, f)
		publish(subject, f) // with no id in its header, as if the server had forgotten it
		sent = append(sent, f)
	}

	// Nothing follows the last of them, so a reader that has it did not just fill a hole.
	last := &pb.Position_Seen{Source: cred.User, Epoch: "E", Serial: 2}
	_, err = bus.Status(role.Upgrader).Ask(ctx, n.Conn(role.Observer), &pb.StatusRequest{Settled: true, After: last})
	bustest.Must(t, err)
	for i, f := range sent {
		msg, err := republished.NextMsgWithContext(ctx)
		bustest.Must(t, err)
		if want, _ := proto.Marshal(f); msg.Subject != bus.Subject(bus.Public, n.Name, subjects[i]) || !bytes.Equal(msg.Data, want) {
			t.Errorf("the hub republished %s as %s: %x", subjects[i], msg.Subject, msg.Data)
		}
	}

	// The cmwriter goes on after them, and so shows that each reader has had all that it will get.
	n.isolateByRule(1)
	n.awaitListed(deviceinfo.WriterCluster, "Ascend910-0,Ascend910-1")
	bustest.Eventually(t, "an Event for each isolation", func() bool {
		return len(events(t, server, n.Name, "EventUpgradeFault")) == len(n.Facts("upgrade.escalated"))
	})
	check := func(who string, entries []*pb.JournalEntry) {
		entries = slices.DeleteFunc(entries, func(e *pb.JournalEntry) bool { return !slices.Contains(subjects, e.GetSubject()) })
		if !slices.EqualFunc(entries, sent, func(e *pb.JournalEntry, f *pb.Fact) bool {
			return proto.Equal(e.GetFact(), f) && e.GetSubject() == subjects[slices.Index(sent, f)]
		}) {
			t.Errorf("%s has %v", who, entries)
		}
	}
	var read, followed []*pb.JournalEntry
	for msg, err := range client.Subscribe[*pb.Fact](ctx, reader, from) {
		bustest.Must(t, err)
		if read = append(read, &pb.JournalEntry{Fact: msg.Fact, Subject: msg.Subject}); msg.Fact.GetEscalated().GetChip() == 1 {
			break
		}
	}
	check("the client", read)
	for u := range fleet {
		if e, ok := u.(bus.Entry); ok {
			if followed = append(followed, e.JournalEntry); e.GetFact().GetEscalated().GetChip() == 1 {
				break
			}
		}
	}
	check("the hub's follower", followed)
	page, err := operator.Page(ctx, n.Name, &pb.JournalRequest{})
	bustest.Must(t, err)
	check("the hub's page", page.GetEntries())

	for _, r := range []role.Role{role.Upgrader, role.Resetter} {
		bustest.Eventually(t, "the "+string(r)+" to refuse the order", func() bool {
			s := n.Snapshot(r)
			return slices.ContainsFunc(slices.Concat(s.GetUpgrader().GetCommands(), s.GetResetter().GetCommands()), func(c *pb.CommandResult) bool {
				return c.GetId() == order.GetId() && c.GetRefusal() != ""
			})
		})
	}
	if n.Snapshot(role.Resetter).GetResetter().GetPause() == nil {
		t.Error("the order passed for a resume")
	}
}

// relay sends an order as the hub's client would in a version that has it under that subject.
func relay(ctx context.Context, nc *nats.Conn, node, subject string, order *pb.Fact) error {
	msg, err := bus.Encode(bus.Subject("npuguard.call", node, "order.operator"), order, "")
	if err != nil {
		return err
	}
	msg.Header.Set("Npuguard-Subject", subject)
	msg.Reply = bus.Subject("npuguard.reply", node, rand.Text())
	sub, err := nc.SubscribeSync(msg.Reply)
	if err := errors.Join(err, nc.PublishMsg(msg)); err != nil {
		return err
	}
	reply, err := sub.NextMsgWithContext(ctx)
	if err != nil {
		return err
	}
	return bus.ReplyError(reply)
}
