package main

import (
	"context"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/npuguard/npuguard/hook"
	"github.com/npuguard/npuguard/hook/hooktest"
	"github.com/npuguard/npuguard/hook/nodedriver"
	"github.com/npuguard/npuguard/internal/bus"
	"github.com/npuguard/npuguard/internal/driver/simulator"
	"github.com/npuguard/npuguard/internal/model/role"
	"github.com/npuguard/npuguard/internal/testkit/bustest"
	"github.com/npuguard/npuguard/internal/testkit/leaktest"
	"github.com/npuguard/npuguard/internal/testkit/simtest"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

func TestMain(m *testing.M) {
	nodedriver.RunIfWorker()
	leaktest.Main(m)
}

func receiver(t *testing.T) (server *httptest.Server, posts chan string) {
	posts = make(chan string, 4)
	server = httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		posts <- string(body)
	}))
	t.Cleanup(server.Close)
	return server, posts
}

// This is how your own plugin is tested: with no node.
func TestTheResultIsPosted(t *testing.T) {
	server, posts := receiver(t)
	plugin, call := webhook{url: server.URL + "/?token=secret"}, hooktest.NewCall(t)
	if err := plugin.AfterReset(t.Context(), call.Call, hook.Result{Outcome: hook.Succeeded}); err != nil {
		t.Fatal(err)
	}
	if got := <-posts; got != `{"reset":"test-1","node":"node-1","chip":"Ascend910-1","outcome":"succeeded"}` {
		t.Errorf("it posted %s", got)
	}
	ended, cancel := context.WithCancel(t.Context())
	cancel()
	if err := plugin.PreReset(ended, call.Call); err == nil || strings.Contains(err.Error(), "secret") {
		t.Errorf("a post that failed gave %v", err)
	}
}

func TestItAnswersOnTheBusAndReachesTheDriver(t *testing.T) {
	server, posts := receiver(t)
	n := bustest.New(t, "node-1")
	bustest.Must(t, simtest.Start(t, n.Dir, simulator.Config{}).Raise(3, 0x80E01801))
	ctx, stop := context.WithCancel(t.Context())
	ended := make(chan error, 2)
	go func() {
		ended <- run(ctx, []string{"-url", server.URL, "-state-dir", string(n.Dir), "-dir", t.TempDir(), "-sim"}, func() { ended <- nil })
	}()
	defer stop()
	bustest.Must(t, <-ended)

	resp, err := bus.Plugin("webhook").Ask(ctx, n.Conn(role.Hookrunner), &pb.PluginRequest{
		Hook: pb.Hook_HOOK_PRE_RESET, Node: n.Name, LimitMs: uint32(bustest.Patience.Milliseconds()),
		Info: &pb.Reset{Id: "r1", Chip: 3, Group: []*pb.Chip{{Id: 3, Name: "Ascend910-3"}}},
	})
	if resp.GetOutcome() != pb.HookOutcome_HOOK_OUTCOME_OK {
		t.Fatalf("the answer is %v (%v)", resp, err)
	}
	if got := <-posts; got != `{"reset":"r1","node":"node-1","chip":"Ascend910-3","codes":["80E01801"]}` {
		t.Errorf("it posted %s", got)
	}
	stop()
	bustest.Must(t, <-ended)
}
