package fleet

import (
	"context"
	"log/slog"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	coordinationv1 "k8s.io/client-go/kubernetes/typed/coordination/v1"

	"github.com/npuguard/npuguard/internal/host/supervisor"
	"github.com/npuguard/npuguard/internal/kube"
	"github.com/npuguard/npuguard/internal/model/deviceinfo"
	"github.com/npuguard/npuguard/internal/model/role"
	"github.com/npuguard/npuguard/internal/testkit/bustest"
	"github.com/npuguard/npuguard/internal/testkit/hubtest"
	"github.com/npuguard/npuguard/internal/testkit/kubetest"
	"github.com/npuguard/npuguard/internal/testkit/scripttest"
	"github.com/npuguard/npuguard/services/cmwriter/cluster"
)

// shortLease is the least that the flag allows. The election runs on real time.
const shortLease = 3 * time.Second

// candidate runs for the Lease over a link that can be cut.
type candidate struct {
	*cluster.Election
	link   *kubetest.Link
	inTerm atomic.Bool
	blind  atomic.Bool // whether its reads of the Lease fail for as long as it leads
	stop   func()
}

type blinkers struct {
	http.RoundTripper
	*candidate
}

func (b blinkers) RoundTrip(r *http.Request) (*http.Response, error) {
	if r.Method == http.MethodGet && b.blind.Load() && b.Leading() {
		return nil, os.ErrDeadlineExceeded
	}
	return b.RoundTripper.RoundTrip(r)
}

func newCandidate(t *testing.T, server *kubetest.Server, name string) *candidate {
	c := &candidate{link: server.AddUser(t, name, writers).NewLink(t)}
	client, err := kube.Connect(c.link.Kubeconfig)
	bustest.Must(t, err)
	config := client.Config()
	config.Wrap(func(next http.RoundTripper) http.RoundTripper { return blinkers{next, c} })
	leases, err := coordinationv1.NewForConfig(config)
	bustest.Must(t, err)
	c.Election = &cluster.Election{Leases: leases, Holder: name, Duration: shortLease, Log: slog.New(slog.NewTextHandler(t.Output(), nil))}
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
	a := newCandidate(t, server, "a")
	bustest.Eventually(t, "the first to lead", a.inTerm.Load)
	a.link.Set(kubetest.Weather{Down: true})
	cut := time.Now()
	b := newCandidate(t, server, "b")
	bustest.Eventually(t, "the standby to take over", func() bool {
		if b.Leading() && a.Leading() {
			t.Fatal("both lead")
		}
		return b.inTerm.Load()
	})
	if waited := time.Since(cut); waited < a.Duration {
		t.Errorf("the standby took over after %v", waited)
	}
	bustest.Eventually(t, "the term of the one that was cut off to end", func() bool { return !a.inTerm.Load() })

	b.stop()
	if holder := leader(t, server); holder != "" {
		t.Errorf("%q holds the Lease after the leader has stopped", holder)
	}
	a.link.Set(kubetest.Weather{})
	bustest.Eventually(t, "the first to lead again", a.Leading)

	// One that has been overtaken unseen does not free its successor's Lease on its way out.
	a.blind.Store(true)
	leases := server.Client.CoordinationV1().Leases(deviceinfo.Namespace)
	_, err := leases.Patch(t.Context(), cluster.LeaseName, types.MergePatchType, []byte(`{"spec":{"holderIdentity":"c","leaseDurationSeconds":3600}}`), metav1.PatchOptions{})
	bustest.Must(t, err)
	bustest.Eventually(t, "the term to lapse", func() bool { return !a.Leading() && !a.inTerm.Load() })
	a.stop()
	if holder := leader(t, server); holder != "c" {
		t.Errorf("%q holds the Lease after the one that had lost it has stopped", holder)
	}
	bustest.Must(t, leases.Delete(t.Context(), cluster.LeaseName, metav1.DeleteOptions{}))
}

// The leader thaws with news that it has not written, and with a term that it has not yet seen end.
func testFrozenLeader(t *testing.T, server *kubetest.Server) {
	h := hubtest.Start(t, hubtest.Options{})
	n := announced(t, h, server, "frozen")
	frozen := newClusterWriter(t, h, server, "frozen", "--lease-duration="+shortLease.String())
	runUntilCleanup(t, frozen.Cmd)
	var before int64
	bustest.Eventually(t, "the first write", func() bool { before = updateTime(t, server, n.Name); return before > 0 })
	bustest.Eventually(t, "the Node to be patched", func() bool { return repairMark(t, server, n.Name) == corev1.ConditionFalse })
	bustest.Must(t, frozen.Process.Signal(syscall.SIGSTOP))
	defer func() { _ = frozen.Process.Signal(syscall.SIGCONT) }() // or it could not be ended
	bustest.Must(t, n.fail(t.Context(), 3))
	runUntilCleanup(t, newClusterWriter(t, h, server, "successor", usualLease).Cmd)
	bustest.Eventually(t, "the successor's write", func() bool { return updateTime(t, server, n.Name) > before })

	writes := func() int {
		return frozen.count(t, "configmaps", "create", "update") + frozen.count(t, "events", "create") + frozen.count(t, "nodes", "patch")
	}
	wrote, looked := writes(), frozen.count(t, "leases", "get")
	bustest.Must(t, frozen.Process.Signal(syscall.SIGCONT))
	// At most once to renew and once to resign, and then as a standby.
	bustest.Eventually(t, "the thawed one to stand by", func() bool { return frozen.count(t, "leases", "get") > looked+2 })
	if more := writes() - wrote; more > 0 || leader(t, server) != "successor" {
		t.Errorf("the thawed one made %d writes, and %q leads", more, leader(t, server))
	}
}

func TestTheClustersCommandsNameTheBinaryThatIsMissing(t *testing.T) {
	t.Parallel()
	text, err := os.ReadFile(bench.Binary)
	bustest.Must(t, err)
	alone := filepath.Join(t.TempDir(), "npuguard")
	scripttest.WriteFile(t, alone, text)
	h := hubtest.Start(t, hubtest.Options{})
	refuses := func(path string, args ...string) {
		t.Helper()
		ctx, cancel := context.WithTimeout(t.Context(), bustest.Patience)
		defer cancel()
		cmd := exec.CommandContext(ctx, path, args...)
		cmd.Env = bench.Command().Env
		out, err := cmd.CombinedOutput()
		if cmd.ProcessState.ExitCode() != supervisor.ExitBadStart || strings.Count(string(out), "\n") != 1 || !strings.Contains(string(out), alone+"-cluster") {
			t.Errorf("%s %v gave %v: %s", path, args, err, out)
		}
	}
	writer := append([]string{"cmwriter", "--cluster"}, hubtest.Flags(h.Access(role.Cmwriter, "n"))...)
	refuses(alone, writer...)
	refuses(alone, "hub", "setup", "--namespace=n", "--mount=/m")
	refuses(alone, "hub", "issuer", "--namespace=n", "--grant=a=node")

	// It is looked for beside the file, not beside a link to that, and a link to npuguard does not pass for it.
	link := filepath.Join(t.TempDir(), "npuguard")
	bustest.Must(t, os.Symlink(alone, link))
	refuses(link, writer...)
	bustest.Must(t, os.Symlink(alone, alone+"-cluster"))
	refuses(alone, writer...)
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
		"--write-burst is 0":          {"cmwriter", "--cluster", "--write-burst=0"},
		"with i below n":              {"cmwriter", "--cluster", "--shard=2/2"},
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
