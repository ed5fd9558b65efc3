package bus_test

import (
	"context"
	"errors"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/npuguard/npuguard/internal/bus"
	"github.com/npuguard/npuguard/internal/model/fact"
	"github.com/npuguard/npuguard/internal/model/role"
	"github.com/npuguard/npuguard/internal/testkit/bustest"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

// admitted reports whether the server lets the request by. Each refusal is a new error.
func admitted(t *testing.T, nc *nats.Conn, request func() error) bool {
	t.Helper()
	before := nc.LastError()
	bustest.Must(t, errors.Join(request(), nc.Flush()))
	return errors.Is(before, nc.LastError())
}

func TestEachRolePublishesItsOwnKindsAndThoseOfLaterVersions(t *testing.T) {
	t.Parallel()
	n := bustest.New(t, "n")
	for _, r := range role.All() {
		if r == role.Bus {
			continue
		}
		service := slices.Contains(role.Services(), r)
		want := map[string]bool{
			"input.later": service, "fault.later": service, "later.later": false, "command.later": r == role.Operator,
			"state.upgrader": false, "call.fence": false, "call.status.upgrader": false, "presence": false, "command.pause.later": false,
		}
		for _, k := range fact.Kinds() {
			want[k.Subject] = slices.Contains(k.From, r)
		}
		nc := plainClient(t, n, r)
		for subject, allowed := range want {
			if got := admitted(t, nc, func() error { return nc.Publish(bus.Subject(bus.JournalIngest, "n", subject), nil) }); got != allowed {
				t.Errorf("the %s may publish %s: %v", r, subject, got)
			}
		}
	}
}

func TestEachRoleAsksAndAnswersItsOwnCallsAndThoseOfLaterVersions(t *testing.T) {
	t.Parallel()
	n := bustest.New(t, "n")
	for _, r := range role.All() {
		if r == role.Bus {
			continue
		}
		later := bus.Route{Subject: "call.later"}
		if slices.Contains(role.Services(), r) {
			later.AnsweredBy, later.AskedBy = r, role.Services()
		}
		nc := plainClient(t, n, r)
		for _, route := range append(bus.Routes(), later) {
			subject := bus.Subject(bus.Public, "n", strings.ReplaceAll(route.Subject, "*", "any"))
			asks := admitted(t, nc, func() error { return nc.Publish(subject, nil) })
			answers := admitted(t, nc, func() error { _, err := nc.SubscribeSync(subject); return err })
			if asks != slices.Contains(route.AskedBy, r) || answers != (route.AnsweredBy == r) {
				t.Errorf("%s: the %s may ask: %v; answer: %v", route.Subject, r, asks, answers)
			}
		}
	}
}

// So a cmwriter can tell an older bus, which lacks one of its rights, from one that is slow.
func TestAFactThatIsNotGrantedIsDenied(t *testing.T) {
	t.Parallel()
	conn := bustest.New(t, "n").Conn(role.Cmwriter)
	forget := &pb.Fact{Id: "any", Body: &pb.Fact_Command{Command: &pb.Command{Action: &pb.Command_Forget_{Forget: &pb.Command_Forget{}}}}}
	for range 2 {
		bustest.Eventually(t, "the denial", func() bool {
			ctx, cancel := context.WithTimeout(t.Context(), 100*time.Millisecond)
			defer cancel()
			return errors.Is(conn.Publish(ctx, forget), bus.ErrDenied)
		})
	}
}

func TestAServiceOverhearsNoCall(t *testing.T) {
	t.Parallel()
	n := bustest.New(t, "n")
	nc := plainClient(t, n, role.Detector)
	_, err := nc.SubscribeSync("npuguard.v1.>")
	bustest.Must(t, errors.Join(err, nc.Flush()))
	for _, call := range []string{"call.fence", "call.slot", "call.status.allocator"} {
		if _, err := plainClient(t, n, role.Resetter).Request("npuguard.v1.n."+call, nil, bustest.Patience); !errors.Is(err, nats.ErrNoResponders) {
			t.Errorf("%s, which nobody serves: %v", call, err)
		}
	}
}

// A call with no route would be open to every service.
func TestEachCallHasARouteAndIsInTheManual(t *testing.T) {
	t.Parallel()
	names := func(text string) []string {
		return slices.Compact(slices.Sorted(slices.Values(regexp.MustCompile(`\bcall\.[a-z]+`).FindAllString(text, -1))))
	}
	var routed string
	for _, route := range bus.Routes() {
		routed += route.Subject + " "
	}
	for _, path := range []string{"../../internal/bus/routes.go", "../../docs/reference/messages.md"} {
		text, err := os.ReadFile(path)
		bustest.Must(t, err)
		if got, want := names(string(text)), names(routed); !slices.Equal(got, want) {
			t.Errorf("%s has %v, and the routes %v", path, got, want)
		}
	}
}
