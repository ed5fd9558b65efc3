package fleet

import (
	"bytes"
	"context"
	"io"
	"log/slog"
	"path/filepath"
	"regexp"
	"runtime/pprof"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/npuguard/npuguard/internal/bus/shell"
	"github.com/npuguard/npuguard/internal/host/clock"
	"github.com/npuguard/npuguard/internal/hub"
	"github.com/npuguard/npuguard/internal/kube"
	"github.com/npuguard/npuguard/internal/model/role"
	"github.com/npuguard/npuguard/internal/model/shard"
	"github.com/npuguard/npuguard/internal/testkit/bustest"
	"github.com/npuguard/npuguard/internal/testkit/hubtest"
	"github.com/npuguard/npuguard/internal/testkit/kubetest"
	"github.com/npuguard/npuguard/services/cmwriter/cluster"
)

// testDeparted runs the cmwriter in this process, so that its goroutines can be counted.
func testDeparted(t *testing.T, server *kubetest.Server) {
	h := hubtest.Start(t, hubtest.Options{})
	away, forgotten, deleted := announced(t, h, server, "away"), announced(t, h, server, "forgotten"), announced(t, h, server, "deleted")
	client, err := kube.Connect(server.Kubeconfig)
	bustest.Must(t, err)
	clk, err := clock.NewTest(filepath.Join(t.TempDir(), "clock"))
	bustest.Must(t, err)
	ctx, stop := context.WithCancel(t.Context())
	ended, log := make(chan error), &keptLog{}
	opts, access := shell.Options{Clock: clk.Clock, Log: slog.New(slog.NewTextHandler(io.MultiWriter(t.Output(), log), nil))}, h.Access(role.Cmwriter, "test")
	go func() {
		ended <- cluster.Run(ctx, opts, client, access, shard.Terms{Lease: 20 * time.Minute, WriteRate: 100, WriteBurst: 100})
	}()
	defer func() { stop(); bustest.Must(t, <-ended) }()
	awaitLogged := func(text string, n *simulated) {
		t.Helper()
		bustest.Eventually(t, n.Name+": "+text, func() bool { return log.has(text, n.Name) })
	}
	const left = "has left the fleet"

	for _, n := range []*simulated{away, forgotten, deleted} {
		bustest.Eventually(t, "the first write for "+n.Name, func() bool { return updateTime(t, server, n.Name) > 0 })
		bustest.Must(t, n.Announce(ctx, 0))
	}
	bustest.Eventually(t, "three silences", func() bool {
		bustest.Must(t, clk.Advance(time.Second))
		return log.has("is silent", away.Name) && log.has("is silent", forgotten.Name) && log.has("is silent", deleted.Name)
	})
	bustest.Eventually(t, "no goroutine to be left for any node", func() bool {
		bustest.Must(t, clk.Advance(time.Minute)) // so that heartbeats are due, and wait for their nodes
		var stacks bytes.Buffer
		bustest.Must(t, pprof.Lookup("goroutine").WriteTo(&stacks, 2))
		return !regexp.MustCompile(`cluster\.\(\*(member|loop|crew)\)`).Match(stacks.Bytes())
	})
	bustest.Must(t, h.Client(hub.AdminRole).Forget(ctx, forgotten.Name))
	awaitLogged(left, forgotten)
	bustest.Must(t, server.Client.CoreV1().Nodes().Delete(ctx, deleted.Name, metav1.DeleteOptions{}))
	awaitLogged(left, deleted)
	if log.has(left, away.Name) {
		t.Error("a node that is only silent was let go")
	}

	// Both come back, and are written for by the same leader.
	server.AddNode(t, deleted.Name)
	for _, n := range []*simulated{forgotten, deleted} {
		bustest.Must(t, n.fail(ctx, 3))
		bustest.Must(t, n.Announce(ctx, 5*time.Minute))
		awaitUnhealthy(t, server, n.Name, "Ascend910-3")
	}
}

// keptLog takes one line with each write.
type keptLog struct {
	mu    sync.Mutex
	lines []string
}

func (l *keptLog) Write(line []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.lines = append(l.lines, string(line))
	return len(line), nil
}

func (l *keptLog) has(text, node string) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.ContainsFunc(l.lines, func(line string) bool { return strings.Contains(line, text) && strings.Contains(line, "node="+node) })
}
