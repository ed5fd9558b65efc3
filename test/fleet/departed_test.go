package fleet

import (
	"bytes"
	"context"
	"log/slog"
	"path/filepath"
	"runtime/pprof"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/npuguard/npuguard/internal/bus/shell"
	"github.com/npuguard/npuguard/internal/host/clock"
	"github.com/npuguard/npuguard/internal/hub"
	"github.com/npuguard/npuguard/internal/kube"
	"github.com/npuguard/npuguard/internal/model/deviceinfo"
	"github.com/npuguard/npuguard/internal/model/role"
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
	ended := make(chan error)
	opts, access := shell.Options{Clock: clk.Clock, Log: slog.New(slog.NewTextHandler(t.Output(), nil))}, h.Access(role.Cmwriter, "test")
	go func() { ended <- cluster.Run(ctx, opts, client, access, 20*time.Minute, 100) }()
	defer func() { stop(); bustest.Must(t, <-ended) }()
	awaitRunning := func(what, function string, want int) {
		t.Helper()
		bustest.Eventually(t, what, func() bool {
			var stacks bytes.Buffer
			bustest.Must(t, pprof.Lookup("goroutine").WriteTo(&stacks, 2))
			return bytes.Count(stacks.Bytes(), []byte(function+"(")) == want
		})
	}
	awaitLoops := func(what string, want int) { t.Helper(); awaitRunning(what, "shell.RunLinked", want) }

	for _, n := range []*simulated{away, forgotten, deleted} {
		bustest.Eventually(t, "the first write for "+n.Name, func() bool { return updateTime(t, server, n.Name) > 0 })
		bustest.Must(t, n.Announce(ctx, 0))
	}
	awaitRunning("three silences", "reportSilence", 3)
	awaitLoops("a loop for each node", 3)
	bustest.Must(t, h.Client(hub.AdminRole).Forget(ctx, forgotten.Name))
	awaitLoops("the forgotten node's loop to end", 2)
	bustest.Must(t, server.Client.CoreV1().Nodes().Delete(ctx, deleted.Name, metav1.DeleteOptions{}))
	awaitLoops("the deleted node's loop to end", 1)
	awaitRunning("one silence to be left", "reportSilence", 1)

	// Both come back, and are written for by the same leader.
	server.AddNode(t, deleted.Name)
	for _, n := range []*simulated{forgotten, deleted} {
		bustest.Must(t, n.fail(ctx, 3))
		bustest.Must(t, n.Announce(ctx, 5*time.Minute))
		bustest.Eventually(t, "the fault of "+n.Name+" to be written", func() bool {
			object, err := server.Client.CoreV1().ConfigMaps(deviceinfo.Namespace).Get(ctx, deviceinfo.Name(n.Name), metav1.GetOptions{})
			bustest.Must(t, err)
			return bytes.Contains([]byte(object.Data["DeviceInfoCfg"]), []byte(`-Unhealthy":"Ascend910-3"`))
		})
	}
	awaitLoops("a loop for each node again", 3)
}
