package hub_test

import (
	"bufio"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"

	"github.com/npuguard/npuguard/internal/bus"
	"github.com/npuguard/npuguard/internal/model/role"
	"github.com/npuguard/npuguard/internal/testkit/bustest"
	"github.com/npuguard/npuguard/internal/testkit/hubtest"
)

// A leaf drops an answer for which it knows no subscriber, and telling leaves of one costs a look at each of them.
func TestALeafKnowsWhereToAnswerBeforeAnyoneCalls(t *testing.T) {
	t.Parallel()
	h := hubtest.Start(t, hubtest.Options{})
	conn := bareLeaf(t, h.NodeAccess("b"))
	defer func() { _ = conn.Close() }()
	lines := bufio.NewScanner(conn)
	told := func() (interest string) {
		_, err := fmt.Fprint(conn, "PING\r\n")
		bustest.Must(t, err)
		for lines.Scan() && lines.Text() != "PONG" {
			if strings.HasPrefix(lines.Text(), "LS") {
				interest += lines.Text() + "\n"
			}
		}
		bustest.Must(t, lines.Err())
		return interest
	}
	if first := told(); !strings.Contains(first, "LS+ npuguard.reply.*.>\n") {
		t.Errorf("a new leaf is told of no subscriber to its answers, only of:\n%s", first)
	}
	for _, r := range []role.Role{role.Observer, role.Cmwriter} {
		c := h.Client(r)
		if _, err := c.Probe(t.Context(), "b"); !errors.Is(err, bus.ErrUnreachable) {
			t.Errorf("a node that does not listen gave %v", err)
		}
		c.Close()
	}
	if later := told(); later != "" {
		t.Errorf("calls had the leaf told of:\n%s", later)
	}
}

func TestTheFirstReleasesPermissionLetsAClientHearAnswers(t *testing.T) {
	t.Parallel()
	first := &server.Permissions{Subscribe: &server.SubjectPermission{Allow: []string{"npuguard.reply.*.*"}}}
	ns, err := server.NewServer(&server.Options{DontListen: true, NoSigs: true, NoLog: true, Users: []*server.User{{Username: "a", Password: "a", Permissions: first}}})
	bustest.Must(t, err)
	ns.Start()
	t.Cleanup(ns.Shutdown)
	nc, err := nats.Connect("", nats.InProcessServer(ns), nats.UserInfo("a", "a"))
	bustest.Must(t, err)
	defer nc.Close()
	answers, err := nc.SubscribeSync("npuguard.reply.*.>")
	bustest.Must(t, errors.Join(err, nc.Publish("npuguard.reply.b.token", nil)))
	_, err = answers.NextMsg(bustest.Patience)
	bustest.Must(t, err)
}
