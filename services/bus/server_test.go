package bus_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/netip"
	"strings"
	"testing"

	"github.com/nats-io/nats.go"

	"github.com/npuguard/npuguard/internal/bus"
	"github.com/npuguard/npuguard/internal/model/role"
	"github.com/npuguard/npuguard/internal/testkit/bustest"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
	busserver "github.com/npuguard/npuguard/services/bus"
)

func plainClient(t *testing.T, n *bustest.Node, r role.Role) *nats.Conn {
	t.Helper()
	cred, err := bus.ReadCredential(n.Dir.Credential(r))
	bustest.Must(t, err)
	nc, err := nats.Connect(cred.URL, nats.UserInfo(cred.User, cred.Password), nats.CustomInboxPrefix(cred.InboxPrefix),
		nats.ErrorHandler(func(*nats.Conn, *nats.Subscription, error) {}))
	bustest.Must(t, err)
	t.Cleanup(nc.Close)
	return nc
}

func blocked(detail string) *pb.Fact {
	return &pb.Fact{Body: &pb.Fact_ResetBlocked{ResetBlocked: &pb.ResetBlocked{Detail: detail}}}
}

func TestPermissions(t *testing.T) {
	t.Parallel()
	n := bustest.New(t, "n")
	for _, c := range []struct {
		role          role.Role
		verb, subject string
		allowed       bool
	}{
		{role.Observer, "sub", "npuguard.v1.*.reset.>", true},
		{role.Observer, "sub", "npuguard.v1.>", true},
		{role.Observer, "sub", "npuguard.v1.n.call.hooks", false},
		{role.Observer, "sub", "_INBOX_resetter.>", false},
		{role.Observer, "pub", "npuguard.journal.n.command.release", false},
		{role.Observer, "pub", "npuguard.v1.n.reset.started", false},
		{role.Observer, "pub", "$JS.API.STREAM.PURGE.JOURNAL", false},
		{role.Operator, "pub", "npuguard.journal.n.command.release", true},
		{role.Operator, "pub", "npuguard.journal.n.fault.observed", false},
		{role.Operator, "pub", "npuguard.v1.n.call.unfence", false},
		{role.Plugin, "sub", "npuguard.v1.n.call.plugin.mine", true},
		{role.Plugin, "sub", "npuguard.v1.n.reset.>", false},
		{role.Plugin, "pub", "npuguard.v1.n.call.journal", false},
		{role.Plugin, "pub", "npuguard.journal.n.reset.hook", false},
		{role.Detector, "pub", "npuguard.state.n.state.upgrader", false},
		{role.Detector, "pub", "npuguard.journal.other.fault.observed", false},
		{role.Detector, "sub", "npuguard.v1.n.call.fence", false},
		{role.Cmwriter, "pub", "npuguard.journal.n.command.forget", false},
	} {
		nc := plainClient(t, n, c.role)
		var err error
		if c.verb == "sub" {
			_, err = nc.SubscribeSync(c.subject)
		} else {
			err = nc.Publish(c.subject, nil)
		}
		bustest.Must(t, errors.Join(err, nc.Flush()))
		if refused := errors.Is(nc.LastError(), nats.ErrPermissionViolation); refused == c.allowed {
			t.Errorf("%s %s %s: allowed %v, want %v", c.role, c.verb, c.subject, !refused, c.allowed)
		}
	}
}

func TestPlainSubscriberSeesEachFactOnceAndNoCalls(t *testing.T) {
	t.Parallel()
	n := bustest.New(t, "rack1.node2")
	nc := plainClient(t, n, role.Observer)
	sub, err := nc.SubscribeSync("npuguard.v1.>")
	bustest.Must(t, errors.Join(err, nc.Flush()))
	const traceparent = "00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01"
	for _, id := range []string{"a", "a", "b"} {
		f := blocked(id)
		f.Id, f.Traceparent = id, traceparent
		n.Publish(role.Resetter, f)
		n.Snapshot(role.Resetter)
	}
	for _, id := range []string{"a", "b"} {
		msg, err := sub.NextMsg(bustest.Patience)
		bustest.Must(t, err)
		got := fmt.Sprintln(msg.Subject, msg.Header.Get(nats.MsgIdHdr), msg.Header.Get(bus.HeaderType), msg.Header.Get("traceparent"))
		if want := fmt.Sprintln("npuguard.v1.rack1_node2.reset.blocked", id, "npuguard.v1.Fact", traceparent); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestCallCannotSteerItsReplyIntoTheJournal(t *testing.T) {
	t.Parallel()
	n := bustest.New(t, "n")
	nc := plainClient(t, n, role.Observer)
	bustest.Must(t, nc.PublishRequest("npuguard.v1.n.call.journal", "npuguard.journal.n.command.release", nil))
	for range 20 {
		_, err := nc.Request("npuguard.v1.n.call.journal", nil, bustest.Patience)
		bustest.Must(t, err)
	}
	if facts := n.Facts(""); len(facts) != 0 {
		t.Errorf("the journal holds %v", facts)
	}
}

func TestSlowReaderMissesNothing(t *testing.T) {
	t.Parallel()
	n := bustest.New(t, "n")
	updates, err := n.Conn(role.Hookrunner).Follow(t.Context(), nil)
	bustest.Must(t, err)
	const count = 1100 // more than a page, and than the reader buffers
	for i := range count {
		n.Publish(role.Resetter, blocked(fmt.Sprint(i)))
	}
	for i := 0; i < count; {
		if e, ok := (<-updates).(bus.Entry); ok {
			if got := e.GetFact().GetResetBlocked().GetDetail(); got != fmt.Sprint(i) {
				t.Fatalf("entry %d is %q", i, got)
			}
			i++
		}
	}
}

func TestAReaderThatIgnoresAKindMissesNoOther(t *testing.T) {
	t.Parallel()
	n := bustest.New(t, "n")
	updates, err := n.Conn(role.Hookrunner).FollowWithout(t.Context(), nil, []string{bus.FaultsKind, bus.OutagesKind})
	bustest.Must(t, err)
	for <-updates != bus.CaughtUp(true) {
		continue
	}
	n.Publish(role.Detector, &pb.Fact{Body: &pb.Fact_Faults{Faults: &pb.FaultsObserved{}}})
	n.Publish(role.Upgrader, &pb.Fact{Body: &pb.Fact_Outages{Outages: &pb.Outages{}}})
	n.Publish(role.Detector, &pb.Fact{Body: &pb.Fact_Blindness{Blindness: &pb.Blindness{}}})
	if e, _ := (<-updates).(bus.Entry); e.GetFact().GetBlindness() == nil || e.GetSequence() != 3 {
		t.Fatalf("got %v first, want the third entry", e)
	}
	const count = 600 // more than the reader buffers
	for i := range count {
		n.Publish(role.Resetter, blocked(fmt.Sprint(i)))
	}
	for i := 0; i <= count; {
		if e, ok := (<-updates).(bus.Entry); ok {
			if got := e.GetFact().GetResetBlocked().GetDetail(); got != fmt.Sprint(i) {
				t.Fatalf("entry %d is %q", i, got)
			}
			if i++; i == 100 { // there is room again, so this one comes live, after a hole
				n.Publish(role.Resetter, blocked(fmt.Sprint(count)))
			}
		}
	}
}

func TestCallErrorsStayText(t *testing.T) {
	t.Parallel()
	n := bustest.New(t, "n")
	if _, err := bus.Reread.Ask(t.Context(), n.Conn(role.Upgrader), &pb.RereadRequest{}); !errors.Is(err, bus.ErrUnreachable) {
		t.Errorf("with no detector: %v", err)
	}
	const text = "bad\r\nInjected: header"
	bustest.Must(t, bus.Reread.Serve(t.Context(), n.Conn(role.Detector), func(context.Context, *pb.RereadRequest) (*pb.RereadResponse, error) {
		return nil, errors.New(text)
	}))
	if _, err := bus.Reread.Ask(t.Context(), n.Conn(role.Upgrader), &pb.RereadRequest{}); !errors.Is(err, bus.RemoteError(text)) {
		t.Errorf("got %q", err)
	}
}

func TestStateOfAnotherNodeIsRefused(t *testing.T) {
	t.Parallel()
	n := bustest.New(t, "old-name")
	n.StopBus()
	cfg := busserver.Config{Dir: n.Dir, Node: "new-name", Listen: netip.MustParseAddrPort("127.0.0.1:0"), Log: slog.New(slog.DiscardHandler)}
	if _, err := busserver.Start(t.Context(), cfg); err == nil || !strings.Contains(err.Error(), `belongs to node "old-name"`) {
		t.Errorf("got %v", err)
	}
}
