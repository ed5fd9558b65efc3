// Package hubtest runs a real hub for tests: stock NATS servers with TLS and credentials,
// each on a loopback address of its own.
package hubtest

import (
	"bytes"
	"context"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/npuguard/npuguard/internal/bus"
	"github.com/npuguard/npuguard/internal/hub"
	"github.com/npuguard/npuguard/internal/hub/admin"
	"github.com/npuguard/npuguard/internal/model/role"
	"github.com/npuguard/npuguard/internal/testkit/bustest"
)

// Options describes a hub. The zero value is one server, in this process, with no reset limit.
type Options struct {
	Servers    int
	Binary     string // if set, each server is a process of this npuguard binary, and Kill is SIGKILL
	ResetLimit int
	// Bulk is for a hub that is to be filled at once. Its journal has the default size. It lies in /dev/shm, where a sync costs nothing.
	Bulk bool
	// FullJournal gives the journal the default size, on disk.
	FullJournal bool
}

// Hub is a running hub whose streams exist. It stops when the test ends.
type Hub struct {
	Keys admin.Keys

	t      testing.TB
	opts   Options
	plan   admin.Plan
	stops  []func()    // nil for a server that is down
	pids   map[int]int // of the servers that are processes
	issued atomic.Int64
}

// Start returns once the hub takes writes.
func Start(t testing.TB, opts Options) *Hub {
	t.Helper()
	opts.Servers = max(opts.Servers, 1)
	root := t.TempDir()
	if opts.Bulk {
		var err error
		root, err = os.MkdirTemp("/dev/shm", "npuguard-hub-") //nolint:usetesting // in memory, where no sync slows the loading
		bustest.Must(t, err)
		t.Cleanup(func() { bustest.Must(t, os.RemoveAll(root)) })
	}
	h := &Hub{Keys: admin.Keys(root), t: t, opts: opts, stops: make([]func(), opts.Servers), pids: map[int]int{}}
	// Servers must know each other's addresses before they start, and a free port would not stay free.
	h.plan = admin.Plan{Ports: admin.DefaultPorts(), OwnAddress: true, Aliases: []string{"127.0.0.1"}, StoreDir: filepath.Join(root, "store")}
	network := fmt.Sprintf("127.%d.%d.", 1+rand.IntN(254), rand.IntN(256))
	for i := range opts.Servers {
		h.plan.Servers = append(h.plan.Servers, fmt.Sprint(network, i+1))
	}
	bustest.Must(t, h.Keys.Configure(h.plan))
	t.Cleanup(func() {
		for i := range h.stops {
			h.Kill(i)
		}
	})
	for i := range h.stops {
		h.Restart(i)
	}
	h.Init(opts.ResetLimit)
	return h
}

// Init makes the streams, or sets their reset limit.
func (h *Hub) Init(resetLimit int) {
	h.t.Helper()
	layout := hub.DefaultLayout()
	if layout.Replicas, layout.ResetLimit = h.opts.Servers, resetLimit; !h.opts.Bulk && !h.opts.FullJournal {
		layout.JournalBytes = 256 << 20
	}
	c := h.Client(hub.AdminRole)
	defer c.Close()
	h.Retry("the hub's streams", func(ctx context.Context) error { return c.Init(ctx, layout) })
}

// Retry calls try until it succeeds, as a call to a hub that is electing a leader needs. It fails the test after two minutes.
func (h *Hub) Retry(what string, try func(context.Context) error) {
	h.t.Helper()
	ctx, cancel := context.WithTimeout(h.t.Context(), 2*time.Minute)
	defer cancel()
	var err error
	if bus.Retry(ctx, slog.New(slog.DiscardHandler), what, func() error { err = try(ctx); return err }) != nil {
		h.t.Fatalf("gave up waiting for %s: %v", what, err)
	}
}

// Restart starts the i-th server, which must be down.
func (h *Hub) Restart(i int) {
	h.t.Helper()
	if h.opts.Binary != "" {
		cmd := exec.Command(h.opts.Binary, "hub", "serve", "--config", h.Keys.ServerConfig(i))
		var log bytes.Buffer
		cmd.Stderr, cmd.SysProcAttr = &log, &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
		bustest.Must(h.t, cmd.Start())
		h.pids[i] = cmd.Process.Pid
		h.stops[i] = func() {
			_, _ = cmd.Process.Kill(), cmd.Wait()
			if h.t.Failed() {
				h.t.Logf("the log of server %d of the hub ends:\n%s", i, log.Bytes()[max(log.Len()-4096, 0):])
			}
		}
		return
	}
	ctx, cancel := context.WithCancel(context.Background())
	var serving sync.WaitGroup
	serving.Go(func() {
		if err := admin.Serve(ctx, h.Keys.ServerConfig(i), slog.New(slog.DiscardHandler)); err != nil {
			h.t.Errorf("server %d of the hub: %v", i, err)
		}
	})
	h.stops[i] = func() { cancel(); serving.Wait() }
}

// Kill stops the i-th server. Its disk stays.
func (h *Hub) Kill(i int) {
	if stop := h.stops[i]; stop != nil {
		stop()
		h.stops[i] = nil
		delete(h.pids, i)
	}
}

// Signal sends a signal to the i-th server, which must be a process that runs.
func (h *Hub) Signal(i int, signal syscall.Signal) {
	h.t.Helper()
	pid, runs := h.pids[i]
	if !runs {
		h.t.Fatalf("server %d of the hub is no process", i)
	}
	bustest.Must(h.t, syscall.Kill(pid, signal))
}

// Wipe deletes what the i-th server, which must be down, has stored.
func (h *Hub) Wipe(i int) {
	h.t.Helper()
	bustest.Must(h.t, os.RemoveAll(h.store(i)))
}

// Backup copies what the i-th server has stored, and returns what puts it back. The server must be down for both.
func (h *Hub) Backup(i int) (restore func()) {
	h.t.Helper()
	backup := h.t.TempDir()
	bustest.Must(h.t, os.CopyFS(backup, os.DirFS(h.store(i))))
	return func() {
		h.t.Helper()
		h.Wipe(i)
		bustest.Must(h.t, os.CopyFS(h.store(i), os.DirFS(backup)))
	}
}

func (h *Hub) store(i int) string { return filepath.Join(h.plan.StoreDir, fmt.Sprint("hub-", i)) }

func (h *Hub) addresses(port uint16) (addresses []string) {
	for _, host := range h.plan.Servers {
		addresses = append(addresses, fmt.Sprintf("%s:%d", host, port))
	}
	return addresses
}

func urls(addresses []string) string { return "tls://" + strings.Join(addresses, ",tls://") }

// Issue writes a new credential, and returns its file.
func (h *Hub) Issue(r role.Role, name string) string {
	h.t.Helper()
	text, err := h.Keys.Issue(hub.Identity{Role: r, Name: name}, 0)
	bustest.Must(h.t, err)
	path := filepath.Join(string(h.Keys), fmt.Sprintf("%s-%d.creds", r, h.issued.Add(1)))
	bustest.Must(h.t, os.WriteFile(path, text, 0o600))
	return path
}

// Access returns the way to the client port, with a new credential.
func (h *Hub) Access(r role.Role, name string) hub.Access {
	h.t.Helper()
	return hub.Access{URL: urls(h.addresses(h.plan.Ports.Client)), Credential: h.Issue(r, name), CA: h.Keys.CA()}
}

// NodeAccess returns the way to the leaf port, with a new credential for the node.
func (h *Hub) NodeAccess(node string) hub.Access {
	h.t.Helper()
	return hub.Access{URL: urls(h.addresses(h.plan.Ports.Leaf)), Credential: h.Issue(hub.NodeRole, node), CA: h.Keys.CA()}
}

// Flags returns the command-line flags that say the same as a.
func Flags(a hub.Access) []string {
	return []string{"--hub-url", a.URL, "--hub-credential", a.Credential, "--hub-ca", a.CA}
}

// Client returns a client in the given role, which is closed when the test ends.
func (h *Hub) Client(r role.Role) (c *hub.Client) {
	h.t.Helper()
	access := h.Access(r, "test")
	h.Retry("the hub to listen", func(context.Context) (err error) {
		c, err = hub.Dial(access, slog.New(slog.DiscardHandler))
		return err
	})
	h.t.Cleanup(c.Close)
	return c
}
