//go:build bench

package fleet

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"
	"syscall"
	"testing"
	"text/tabwriter"
	"time"

	"golang.org/x/sync/errgroup"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/npuguard/npuguard/internal/config/policy"
	"github.com/npuguard/npuguard/internal/model/deviceinfo"
	"github.com/npuguard/npuguard/internal/model/role"
	"github.com/npuguard/npuguard/internal/testkit/bustest"
	"github.com/npuguard/npuguard/internal/testkit/fleettest"
	"github.com/npuguard/npuguard/internal/testkit/hubtest"
	"github.com/npuguard/npuguard/internal/testkit/kubetest"
	"github.com/npuguard/npuguard/test/rig"
)

//nolint:gochecknoglobals // flags
var (
	insightNodes = flag.Int("nodes", 1000, "nodes of the large fleet; the two that show growth have a tenth as many")
	insightDays  = flag.Int("days", 7, "days of history; the longer one has ten times as many")
	insightOnly  = flag.String("only", "", "time only the commands that match this `regexp`")
	insightSeed  = flag.Uint64("seed", 1, "of the fleets")
)

const (
	growth      = 10
	memoryLimit = 300 // MiB
	// A command is run so many times, but not again once it has had that long in all.
	mostRuns, enoughTime = 5, 8 * time.Second
)

// insight is a command that reads a whole fleet.
type insight struct {
	name    string
	limit   time.Duration // 0 if it has no target
	history bool          // it reads the hub, and so takes longer for a longer past
}

func insights() []insight {
	return slices.DeleteFunc([]insight{
		{"kubectl npuguard status", 2 * time.Second, false},
		{"report --all", 10 * time.Second, true},
		{"tune --all", time.Minute, true},
		{"replay --all", 0, true},
	}, func(c insight) bool { return !regexp.MustCompile(*insightOnly).MatchString(c.name) })
}

// timings are by the name of the command.
type timings map[string]rig.Usage

func TestBenchInsight(t *testing.T) {
	var large, short, long timings
	few := max(*insightNodes/growth, 1)
	t.Run("large", func(t *testing.T) { large = timeInsights(t, *insightNodes, *insightDays, insights()) })
	t.Run("growth", func(t *testing.T) {
		commands := slices.DeleteFunc(insights(), func(c insight) bool { return !c.history })
		t.Run("short", func(t *testing.T) { short = timeInsights(t, few, *insightDays, commands) })
		t.Run("long", func(t *testing.T) { long = timeInsights(t, few, growth**insightDays, commands) })
	})
	load, _ := os.ReadFile("/proc/loadavg")
	fmt.Printf(`
Real:      the commands, one hub server with TLS, kube-apiserver and etcd, each a process, on loopback.
Simulated: the nodes, whose past comes from the upgrader's core, with 100 faults a node a day.
Machine:   %d cores for all of it; load at the end %s

`, runtime.NumCPU(), strings.Fields(string(load))[0])

	table := tabwriter.NewWriter(os.Stdout, 0, 0, 3, ' ', 0)
	verdict := func(met bool) string {
		if !met {
			t.Fail()
		}
		return map[bool]string{true: "met", false: "MISSED"}[met]
	}
	fmt.Fprintf(table, "%d nodes, %d days\ttime\tits CPU\tpeak memory\ttarget\t\n", *insightNodes, *insightDays)
	for _, c := range insights() {
		if u, ran := large[c.name]; ran {
			target := "\t"
			if c.limit > 0 {
				target = fmt.Sprintf("%g s, %d MiB\t%s", c.limit.Seconds(), memoryLimit, verdict(u.Wall <= c.limit && u.PeakMiB < memoryLimit))
			}
			fmt.Fprintf(table, "%s\t%.2f s\t%.2f s\t%.0f MiB\t%s\n", c.name, u.Wall.Seconds(), u.CPU.Seconds(), u.PeakMiB, target)
		}
	}
	fmt.Fprintf(table, "\n%d nodes\t%d days\t%d days\tgrowth\ttarget\t\n", few, *insightDays, growth**insightDays)
	for _, c := range insights() {
		if a, b := short[c.name], long[c.name]; a.Wall > 0 && b.Wall > 0 {
			fmt.Fprintf(table, "%s\t%.2f s, %.0f MiB\t%.2f s, %.0f MiB\tx%.1f\tx%d\t%s\n", c.name,
				a.Wall.Seconds(), a.PeakMiB, b.Wall.Seconds(), b.PeakMiB, b.Wall.Seconds()/a.Wall.Seconds(), growth, verdict(b.Wall <= growth*a.Wall))
		}
	}
	bustest.Must(t, table.Flush())
}

func timeInsights(t *testing.T, nodes, days int, commands []insight) timings {
	if len(commands) == 0 {
		return nil
	}
	f := fleettest.Fleet{
		Seed: *insightSeed, Nodes: nodes, Days: days, Start: time.Now().Add(-time.Duration(days) * fleettest.Day),
		Noise: 100, Strikes: 0.2, Stubborn: 0.1, Bad: 0.02,
	}
	h := hubtest.Start(t, hubtest.Options{Binary: bench.Binary, Bulk: true})
	members := f.Load(t, h)
	debug.FreeOSMemory() // so that our collector rests while a command is timed
	flags, config, all := hubtest.Flags(h.Access(role.Observer, "bench")), stockFiles(t), timings{}
	for _, c := range commands {
		t.Run(strings.Fields(c.name)[0], func(t *testing.T) {
			args := slices.Concat(strings.Fields(c.name), []string{"--since", fmt.Sprint(days, "d")}, flags)
			command := func() *exec.Cmd { return bench.Command(args...) }
			switch args[0] {
			case "kubectl":
				command = pluginStatus(t, h, members)
			case "tune", "replay":
				args = append(args, "--config-dir", config)
			}
			all[c.name] = timeCommand(t, command, nodes)
		})
	}
	return all
}

func stockFiles(t *testing.T) (dir string) {
	files, err := policy.Files(fleettest.Stock())
	bustest.Must(t, err)
	dir = t.TempDir()
	for name, text := range files {
		bustest.Must(t, os.WriteFile(filepath.Join(dir, name), text, 0o644))
	}
	return dir
}

// timeCommand gives the run of median time, with the highest peak of all. The exit status may say that chips need attention,
// so the output is what counts.
func timeCommand(t *testing.T, command func() *exec.Cmd, nodes int) rig.Usage {
	var runs []rig.Usage
	var peak float64
	for began := time.Now(); len(runs) < mostRuns && time.Since(began) < enoughTime; {
		var out bytes.Buffer
		cmd := command()
		cmd.Stdout, cmd.Stderr = &out, &out
		used, err := rig.Measure(cmd)
		if !regexp.MustCompile(fmt.Sprintf(`\b%d nodes`, nodes)).MatchString(strings.ReplaceAll(out.String(), ",", "")) {
			t.Fatalf("it does not tell of %d nodes: %v\n%.2000s", nodes, err, &out)
		}
		if runs, peak = append(runs, used), max(peak, used.PeakMiB); len(runs) == 1 {
			t.Logf("it printed %d bytes:\n%.400s", out.Len(), &out)
		}
	}
	slices.SortFunc(runs, func(a, b rig.Usage) int { return cmp.Compare(a.Wall, b.Wall) })
	median := runs[len(runs)/2]
	median.PeakMiB = peak
	return median
}

// pluginStatus fills an API server with the fleet's Nodes, has the cluster's cmwriter write their ConfigMaps, and stops it.
func pluginStatus(t *testing.T, h *hubtest.Hub, members []*fleettest.Member) func() *exec.Cmd {
	plugin := filepath.Join(t.TempDir(), "kubectl-npuguard")
	build := exec.Command("go", "build", "-o", plugin, "../../cmd/kubectl-npuguard")
	build.Stderr = t.Output()
	bustest.Must(t, build.Run())

	server := kubetest.Start(t)
	nodes := server.Client.CoreV1().Nodes()
	var adding errgroup.Group
	adding.SetLimit(8)
	for _, m := range members {
		adding.Go(func() error {
			_, err := nodes.Create(t.Context(), realNode(m.Name), metav1.CreateOptions{})
			return err
		})
	}
	bustest.Must(t, adding.Wait())

	w := &clusterWriter{user: server.AddUser(t, "writer", kubetest.Admins)}
	w.Cmd = writerCommand(h, w.user.Kubeconfig, "--log-level=error")
	runUntilCleanup(t, w.Cmd)
	for began := time.Now(); w.count(t, "configmaps", "create") < len(members) || w.count(t, "nodes", "patch") < len(members); time.Sleep(time.Second) {
		if time.Since(began) > *fleetPatience {
			t.Fatalf("only %d ConfigMaps were written", w.count(t, "configmaps", "create"))
		}
	}
	for sent := -1; sent != w.count(t, "configmaps", "update"); time.Sleep(time.Second) { // until it rests
		sent = w.count(t, "configmaps", "update")
	}
	bustest.Must(t, errors.Join(w.Process.Signal(syscall.SIGTERM), w.Wait()))

	node, err1 := nodes.Get(t.Context(), members[0].Name, metav1.GetOptions{})
	object, err2 := server.Client.CoreV1().ConfigMaps(deviceinfo.Namespace).Get(t.Context(), deviceinfo.Name(members[0].Name), metav1.GetOptions{})
	nodeText, err3 := json.Marshal(node)
	objectText, err4 := json.Marshal(object)
	bustest.Must(t, errors.Join(err1, err2, err3, err4))
	t.Logf("as JSON, a Node has %d bytes and its ConfigMap %d", len(nodeText), len(objectText))

	return func() *exec.Cmd {
		cmd := exec.Command(plugin, "status", "--kubeconfig", server.Kubeconfig)
		cmd.Env = append(bench.Command().Env, "HOME="+t.TempDir()) // for kubectl's cache
		return cmd
	}
}
