// Package rig runs the built npuguard binary for whole-system tests: real processes, the
// real driver binding on a simulated libdcmi.so, and a real API server if asked for.
package rig

import (
	"cmp"
	"flag"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/npuguard/npuguard/examples/config"
	"github.com/npuguard/npuguard/internal/cli/demo/tracesink"
	"github.com/npuguard/npuguard/internal/config/configfile"
	"github.com/npuguard/npuguard/internal/driver/simulator"
	"github.com/npuguard/npuguard/internal/host/clock"
	"github.com/npuguard/npuguard/internal/host/statedir"
	"github.com/npuguard/npuguard/internal/testkit/bustest"
	"github.com/npuguard/npuguard/internal/testkit/kubetest"
	"github.com/npuguard/npuguard/internal/testkit/leaktest"
	"github.com/npuguard/npuguard/internal/testkit/scripttest"
	"github.com/npuguard/npuguard/internal/testkit/simlib"
	"github.com/npuguard/npuguard/internal/testkit/simtest"
)

// Rig is what the tests of one package share.
type Rig struct {
	Binary  string
	Cluster bool // whether the tests need npuguard-cluster beside it

	kube    func() (*kubetest.Server, error)
	started *kubetest.Server
	nodes   atomic.Int32
}

// Main builds the binary, runs the tests and cleans up. Call it from TestMain.
func (r *Rig) Main(m *testing.M) int {
	// These tests mostly wait, so more of them fit than there are cores. The command line still wins.
	if err := flag.Set("test.parallel", "6"); err != nil {
		panic(err)
	}
	races, err := watchRaces()
	if err == nil {
		r.Binary, err = build(r.Cluster)
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		return 1
	}
	r.kube = sync.OnceValues(func() (server *kubetest.Server, err error) {
		r.started, err = kubetest.Launch()
		return r.started, err
	})
	status := m.Run()
	if r.started != nil {
		r.started.Stop()
	}
	if err := races(); err != nil {
		fmt.Fprintln(os.Stderr, err)
		return 1
	}
	return leaktest.Check(status)
}

// Kube returns the package's API server, which is started on first use.
func (r *Rig) Kube(t testing.TB) *kubetest.Server {
	t.Helper()
	server, err := r.kube()
	bustest.Must(t, err)
	return server
}

// Command prepares a run of the binary that the caller's environment cannot lead to a real cluster or collector, or out of English.
func (r *Rig) Command(args ...string) *exec.Cmd {
	cmd := exec.Command(r.Binary, args...)
	cmd.Env = slices.DeleteFunc(os.Environ(), func(entry string) bool {
		return slices.ContainsFunc([]string{"KUBE", "NPUGUARD_", "OTEL_", "NODE_NAME=", "LANG=", "LC_"}, func(prefix string) bool { return strings.HasPrefix(entry, prefix) })
	})
	return cmd
}

// Options describes a node. The zero value is a standalone A2 server with our example files, and resets off.
type Options struct {
	Chips     simulator.Config
	SimDriver bool // --driver sim, in place of the binding
	Kube      bool // write to the API server
	Huawei    bool // use Huawei's own table and rules, if NPUGUARD_REFERENCE_DIR has them
	Resets    bool // on, after one second of idleness
	Args      []string
	StateDir  string // in place of a temporary one
	Binary    string // in place of the rig's
}

// Node is one node under "npuguard run".
type Node struct {
	*bustest.Node
	Chips     *simtest.Node
	Traces    *tracesink.Sink
	Kube      *kubetest.Server // nil when standalone
	ConfigDir string
	HooksDir  string
	Args      []string // of "npuguard run"; a change applies from the next Start
	Env       []string

	rig     *Rig
	binary  string
	t       testing.TB
	logFile string
	run     *exec.Cmd
	exited  chan struct{}
	orphans []*os.Process // services of a supervisor that was killed
}

// NewNode prepares a node. Call [Node.Start] once its files are as the test wants them.
func (r *Rig) NewNode(t testing.TB, opts Options) *Node {
	t.Helper()
	root := t.TempDir()
	clk, err := clock.NewTest(filepath.Join(root, "clock"))
	bustest.Must(t, err)
	dir := statedir.Dir(cmp.Or(opts.StateDir, filepath.Join(root, "state")))
	opts.Chips.Clock = clk.Clock
	n := &Node{
		Node:  bustest.Attach(t, fmt.Sprintf("node-%d.rack", r.nodes.Add(1)), dir, clk),
		Chips: simtest.Start(t, dir, opts.Chips), rig: r, t: t, binary: cmp.Or(opts.Binary, r.Binary),
		ConfigDir: filepath.Join(root, "config"), HooksDir: filepath.Join(root, "hooks"),
		logFile: filepath.Join(t.TempDir(), "log"), // beside the configuration, each line would wake those who watch that
	}
	n.Traces, err = tracesink.Start()
	bustest.Must(t, err)
	t.Cleanup(n.Traces.Close)
	n.Env = append(n.Traces.Env(), clk.Env(), n.Chips.Env())

	bustest.Must(t, os.Mkdir(n.HooksDir, 0o755))
	bustest.Must(t, os.Mkdir(n.ConfigDir, 0o755))
	var files fs.FS = config.Files
	if reference := os.Getenv("NPUGUARD_REFERENCE_DIR"); opts.Huawei && reference != "" {
		files = os.DirFS(filepath.Join(reference, "data", "master"))
	}
	for _, name := range []string{configfile.TableName, configfile.RulesName, configfile.SwitchName} {
		text, err := fs.ReadFile(files, name)
		bustest.Must(t, err)
		n.WriteConfig(name, string(text))
	}

	n.Args = []string{
		"--node-name", n.Name, "--state-dir", string(dir), "--config-dir", n.ConfigDir, "--hooks-dir", n.HooksDir,
		"--bus-listen", "127.0.0.1:0", "--http-listen", "127.0.0.1:0", "--kubelet-dir=",
	}
	if opts.SimDriver {
		n.Args = append(n.Args, "--driver", "sim")
	} else {
		variant := map[bool]simlib.Variant{true: simlib.Old}[opts.Chips.OldDriver]
		n.Args = append(n.Args, "--driver", "dcmi", "--dcmi-library", simlib.Build(t, cmp.Or(variant, simlib.Current)))
		n.Env = append(n.Env, "NPUGUARD_LINGQU_LIBRARY="+simlib.BuildLingqu(t)) // not a flag, which the last release would refuse
	}
	if opts.Kube {
		n.Kube = r.Kube(t)
		n.Kube.AddNode(t, n.Name)
		n.Args = append(n.Args, "--kubeconfig", n.Kube.Kubeconfig)
	}
	if opts.Resets {
		n.Args = append(n.Args, "-hotReset=2", "--reset-idle-wait=1s")
	}
	n.Args = append(n.Args, opts.Args...)
	t.Cleanup(func() {
		n.Stop()
		for _, p := range n.orphans { // they write to the state directory until they have gone
			bustest.Eventually(t, "a service to end after its supervisor", func() bool { return !alive(p.Pid) })
		}
		if t.Failed() {
			t.Logf("the log of %s:\n%s", n.Name, n.Log())
		}
	})
	return n
}

// WriteConfig replaces a configuration file in one step.
func (n *Node) WriteConfig(name, text string) {
	n.t.Helper()
	path := filepath.Join(n.ConfigDir, name)
	bustest.Must(n.t, os.WriteFile(path+".new", []byte(text), 0o644))
	bustest.Must(n.t, os.Rename(path+".new", path))
}

// WriteHook installs an executable plugin whose body is the given shell script.
func (n *Node) WriteHook(name, script string) {
	n.t.Helper()
	scripttest.Write(n.t, filepath.Join(n.HooksDir, name), script)
}

// Log returns all that the node's processes have logged.
func (n *Node) Log() string {
	text, _ := os.ReadFile(n.logFile)
	return string(text)
}
