package client_test

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/npuguard/npuguard/client"
	"github.com/npuguard/npuguard/internal/model/role"
	"github.com/npuguard/npuguard/internal/testkit/bustest"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

func connect(t *testing.T) (*bustest.Node, *client.Client) {
	n := bustest.New(t, "node.example")
	c, err := client.Connect(t.Context(), client.Options{Credential: n.Dir.Credential(role.Observer), Log: n.Log})
	bustest.Must(t, err)
	t.Cleanup(c.Close)
	return n, c
}

type reader struct {
	t    *testing.T
	next func() (client.Message[*pb.ResetStarted], error, bool)
}

func subscribe(t *testing.T, c *client.Client, from client.Position) reader {
	ctx, cancel := context.WithTimeout(t.Context(), bustest.Patience)
	next, stop := iter.Pull2(client.Subscribe[*pb.ResetStarted](ctx, c, from))
	t.Cleanup(func() { cancel(); stop() })
	return reader{t, next}
}

// want reads the starts of these resets, and returns the position after them by way of its text.
func (r reader) want(ids ...string) (after client.Position) {
	r.t.Helper()
	for _, id := range ids {
		msg, err, _ := r.next()
		if got := msg.Body.GetInfo().GetId(); err != nil || got != id {
			r.t.Fatalf("got %q and %v, want %q", got, err, id)
		}
		text, err := msg.Position.MarshalText()
		bustest.Must(r.t, errors.Join(err, after.UnmarshalText(append(text, '\n'))))
	}
	return after
}

func (r reader) wantError(want error) client.Position {
	r.t.Helper()
	msg, err, _ := r.next()
	if !errors.Is(err, want) {
		r.t.Fatalf("got %v and %v, want %v", msg.Fact, err, want)
	}
	return msg.Position
}

func start(n *bustest.Node, ids ...string) {
	for _, id := range ids {
		n.Publish(role.Resetter, started(id))
	}
}

func TestNothingIsMissedAcrossARestartOfTheBusOrBySlowReading(t *testing.T) {
	t.Parallel()
	n, c := connect(t)
	start(n, "before")
	end, err := c.End(t.Context())
	bustest.Must(t, err)
	start(n, "a")
	r := subscribe(t, c, end)
	r.want("a")
	n.StopBus()
	n.StartBus()
	start(n, "b")
	r.want("b")
	var ids []string
	for i := range 700 { // more than the buffers hold
		ids = append(ids, fmt.Sprint(i))
	}
	start(n, ids...)
	r.want(ids...)
}

func TestResumingRepeatsNothing(t *testing.T) {
	t.Parallel()
	n, c := connect(t)
	// A second id stands for a repeat that comes after the server has forgotten the first.
	publish := func(reset, id string, serial uint64) {
		f := started(reset)
		f.Id, f.Epoch, f.Serial = id, "E", serial
		n.Publish(role.Resetter, f)
	}
	publish("a", "1", 1)
	publish("a", "2", 1)
	publish("b", "3", 2)
	n.Publish(role.Resetter, finished("b", pb.Outcome_OUTCOME_FAILED))
	saved := subscribe(t, c, client.Position{}).want("a", "b")
	publish("b", "4", 2)
	publish("c", "5", 3)
	for range 2 {
		subscribe(t, c, saved).want("c")
	}
	if got := history(t, c, client.Query{Filter: "reset.started", Limit: 1}); !slices.Equal(got, []string{"a", "b", "c"}) {
		t.Errorf("the history is %q", got)
	}
}

// history reads all pages, and writes a gap as "gap".
func history(t *testing.T, c *client.Client, q client.Query) (ids []string) {
	for more := true; more; {
		page, err := c.History(t.Context(), q)
		bustest.Must(t, err)
		if page.Gap {
			ids = append(ids, "gap")
		}
		for _, f := range page.Facts {
			ids = append(ids, f.GetResetStarted().GetInfo().GetId())
		}
		q.After, more = page.Next, page.More
	}
	return ids
}

func TestAGapIsToldOnlyToThoseWhoLostSomething(t *testing.T) {
	t.Parallel()
	n, c := connect(t)
	start(n, "a", "b", "c")
	r := subscribe(t, c, client.Position{})
	afterA, afterB := r.want("a"), r.want("b")
	n.Expire(3)
	other, elsewhere := connect(t)
	start(other, "x")
	foreign := subscribe(t, elsewhere, client.Position{}).want("x")

	for _, from := range []client.Position{afterA, foreign} {
		r := subscribe(t, c, from)
		r.wantError(client.ErrGap)
		r.want("c")
		if got := history(t, c, client.Query{After: from}); !slices.Equal(got, []string{"gap", "c"}) {
			t.Errorf("the history is %q", got)
		}
	}
	subscribe(t, c, subscribe(t, c, afterA).wantError(client.ErrGap)).want("c")
	for _, from := range []client.Position{afterB, {}} {
		subscribe(t, c, from).want("c")
		if got := history(t, c, client.Query{After: from}); !slices.Equal(got, []string{"c"}) {
			t.Errorf("the history is %q", got)
		}
	}
}

func TestHistorySinceAndBadQueries(t *testing.T) {
	t.Parallel()
	n, c := connect(t)
	start(n, "a")
	if got := history(t, c, client.Query{Since: time.Now().Add(-time.Hour)}); !slices.Equal(got, []string{"a"}) {
		t.Errorf("the last hour holds %q", got)
	}
	page, err := c.History(t.Context(), client.Query{Since: time.Now().Add(time.Hour)})
	if err != nil || len(page.Facts) > 0 || page.More {
		t.Errorf("the future holds %v (%v)", page, err)
	}
	start(n, "b")
	subscribe(t, c, page.Next).want("b")
	for _, q := range []client.Query{{Limit: -1}, {Limit: 1001}, {Filter: "reset..x"}} {
		if _, err := c.History(t.Context(), q); err == nil {
			t.Errorf("%v was accepted", q)
		}
	}
}

func TestTypesThatAreNoBodyAndMissingState(t *testing.T) {
	t.Parallel()
	n, c := connect(t)
	start(n, "a")
	for msg, err := range client.Subscribe[*pb.Fact](t.Context(), c, client.Position{}) {
		if err != nil || msg.Body.GetId() != "a started" {
			t.Errorf("got %v and %v", msg.Body, err)
		}
		break
	}
	for _, err := range client.Subscribe[*pb.Stamp](t.Context(), c, client.Position{}) {
		if err == nil {
			t.Fatal("a Stamp was taken for a kind of fact")
		}
	}
	if _, err := client.State[proto.Message](t.Context(), c); err == nil {
		t.Error("an interface was taken for a kind of state")
	}
	if _, err := client.State[*pb.UpgraderState](t.Context(), c); !errors.Is(err, client.ErrNoState) {
		t.Errorf("a service that never ran gave %v", err)
	}
	n.Save(role.Upgrader, &pb.Snapshot{Body: &pb.Snapshot_Upgrader{Upgrader: &pb.UpgraderState{}}})
	start(n, "b")
	state, err := client.State[*pb.UpgraderState](t.Context(), c)
	bustest.Must(t, err)
	subscribe(t, c, state.Position).want("b")
}

func TestCloseEndsSubscriptions(t *testing.T) {
	t.Parallel()
	n, c := connect(t)
	start(n, "a")
	r := subscribe(t, c, client.Position{})
	r.want("a")
	n.StopBus()
	if _, err := c.End(t.Context()); !errors.Is(err, client.ErrUnreachable) {
		t.Errorf("with the bus down End gave %v", err)
	}
	c.Close()
	r.wantError(client.ErrClosed)
	subscribe(t, c, client.Position{}).wantError(client.ErrClosed)
	if _, err := c.End(t.Context()); !errors.Is(err, client.ErrClosed) {
		t.Errorf("after Close End gave %v", err)
	}
}

func TestBadCredentialsAndPositionsAreRefused(t *testing.T) {
	t.Parallel()
	n, _ := connect(t)
	garbage := filepath.Join(t.TempDir(), "garbage")
	bustest.Must(t, os.WriteFile(garbage, []byte("hello"), 0o600))
	for _, file := range []string{"", garbage, n.Dir.Credential(role.Plugin)} {
		if _, err := client.Connect(t.Context(), client.Options{Credential: file}); err == nil {
			t.Errorf("%q was accepted", file)
		}
	}
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := client.Connect(ctx, client.Options{Credential: garbage + "-absent"}); !errors.Is(err, os.ErrNotExist) || !errors.Is(err, context.Canceled) {
		t.Errorf("giving up on a missing file gave %v", err)
	}
	for _, text := range []string{"not a position", "EAU", strings.Repeat("A", 1<<20)} {
		if new(client.Position).UnmarshalText([]byte(text)) == nil {
			t.Errorf("%.20q was accepted", text)
		}
	}
}

func TestThePublicPackagesStayLight(t *testing.T) {
	t.Parallel()
	out, err := exec.Command("go", "list", "-deps", "-f", "{{if not .Standard}}{{.ImportPath}} {{.CgoFiles}}{{end}}", ".", "../hook", "../hook/hooktest").Output()
	bustest.Must(t, err)
	for line := range strings.Lines(string(out)) {
		for _, heavy := range []string{"k8s.io", "nats-server", "opentelemetry", ".go]"} {
			if strings.Contains(line, heavy) {
				t.Errorf("they import %s", line)
			}
		}
	}
}
