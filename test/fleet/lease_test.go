package fleet

import (
	"context"
	"log/slog"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/npuguard/npuguard/internal/host/clock"
	"github.com/npuguard/npuguard/internal/kube"
	"github.com/npuguard/npuguard/internal/model/deviceinfo"
	"github.com/npuguard/npuguard/internal/model/role"
	"github.com/npuguard/npuguard/internal/testkit/bustest"
	"github.com/npuguard/npuguard/internal/testkit/hubtest"
	"github.com/npuguard/npuguard/internal/testkit/kubetest"
)

// candidate runs for a Lease over a link that can be cut.
type candidate struct {
	*kube.Election
	link   *kubetest.Link
	inTerm atomic.Bool
	stop   func()
}

func newCandidate(t *testing.T, server *kubetest.Server, clk *clock.Clock, name string) *candidate {
	c := &candidate{link: server.AddUser(t, name, writers).NewLink(t)}
	client, err := kube.Connect(c.link.Kubeconfig)
	bustest.Must(t, err)
	c.Election = &kube.Election{
		Client: client, Namespace: deviceinfo.Namespace, Name: "contested", Holder: name, Duration: 15 * time.Second,
		Clock: clk, Log: slog.New(slog.NewTextHandler(t.Output(), nil)),
	}
	ctx, cancel := context.WithCancel(t.Context())
	var running sync.WaitGroup
	running.Go(func() {
		c.Run(ctx, func(term context.Context) {
			c.inTerm.Store(true)
			<-term.Done()
			c.inTerm.Store(false)
		})
	})
	c.stop = func() { cancel(); running.Wait() }
	t.Cleanup(c.stop)
	return c
}

func testLease(t *testing.T, server *kubetest.Server) {
	clk, err := clock.NewTest(filepath.Join(t.TempDir(), "clock"))
	bustest.Must(t, err)
	bustest.Must(t, clk.SetRate(0))
	a := newCandidate(t, server, clk.Clock, "a")
	bustest.Eventually(t, "the first to lead", a.inTerm.Load)
	b := newCandidate(t, server, clk.Clock, "b")

	a.link.Set(kubetest.Weather{Down: true})
	cut := clk.Now()
	bustest.Eventually(t, "the standby to take over", func() bool {
		if b.Leading() && a.Leading() {
			t.Fatal("both lead")
		}
		if b.inTerm.Load() {
			return true
		}
		bustest.Must(t, clk.Advance(500*time.Millisecond))
		return false
	})
	if waited := clk.Now().Sub(cut); waited < a.Duration {
		t.Errorf("the standby took over after %v", waited)
	}
	bustest.Eventually(t, "the term of the one that was cut off to end", func() bool { return !a.inTerm.Load() })

	// One that stops gives the Lease up, so the next leads with the clock standing still.
	a.stop()
	b.stop()
	bustest.Eventually(t, "a newcomer to lead", newCandidate(t, server, clk.Clock, "c").inTerm.Load)
}

func TestWriterFlagsThatCannotWorkAreRefused(t *testing.T) {
	t.Parallel()
	h := hubtest.Start(t, hubtest.Options{})
	with := func(r role.Role, args ...string) []string { return append(args, hubtest.Flags(h.Access(r, "n"))...) }
	for want, args := range map[string][]string{
		"needs --hub-url, or nobody":  {"bus", "--writer=cluster"},
		"use node or cluster":         {"run", "--writer=hub"},
		"--dry-run needs --writer":    {"cmwriter", "--writer=cluster", "--dry-run"},
		"unknown flag: --cluster":     {"run", "--cluster"},
		"--cluster needs --hub-url":   {"cmwriter", "--cluster"},
		"--cluster has no dry run":    {"cmwriter", "--cluster", "--dry-run"},
		"--write-rate is 0":           {"cmwriter", "--cluster", "--write-rate=0"},
		"--lease-duration is 1s":      {"cmwriter", "--cluster", "--lease-duration=1s"},
		"one for the role cmwriter":   with(role.Observer, "cmwriter", "--cluster"),
		"--cluster needs Kubernetes:": with(role.Cmwriter, "cmwriter", "--cluster"),
	} {
		out, err := bench.Command(append(args, "--state-dir", t.TempDir(), "--http-listen=")...).CombinedOutput()
		if err == nil || !strings.Contains(string(out), want) {
			t.Errorf("%v gave %v: %s", args, err, out)
		}
	}
}
