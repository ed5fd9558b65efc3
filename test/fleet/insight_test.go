//go:build bench

package fleet

import (
	"bytes"
	"cmp"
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
	"testing"
	"text/tabwriter"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/npuguard/npuguard/internal/config/policy"
	"github.com/npuguard/npuguard/internal/model/role"
	"github.com/npuguard/npuguard/internal/model/stamp"
	"github.com/npuguard/npuguard/internal/testkit/bustest"
	"github.com/npuguard/npuguard/internal/testkit/fleettest"
	"github.com/npuguard/npuguard/internal/testkit/hubtest"
	"github.com/npuguard/npuguard/test/rig"
)

//nolint:gochecknoglobals // flags
var (
	insightNodes = flag.Int("nodes", 1000, "nodes of the large fleet; the two that show growth have a tenth as many")
	insightDays  = flag.Int("days", 7, "days of history; the longer one is ten times its size")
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
		{"kubectl npuguard status -l kubernetes.io/hostname", 2 * time.Second, false},
		{"kubectl npuguard status -o json", 2 * time.Second, false},
		{"kubectl npuguard status -o yaml", 2 * time.Second, false},
		{pauseAll, time.Minute, false},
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
	longDays, entries, size := tenfold(few, *insightDays)
	t.Run("large", func(t *testing.T) { large = timeInsights(t, *insightNodes, *insightDays, insights()) })
	t.Run("growth", func(t *testing.T) {
		commands := slices.DeleteFunc(insights(), func(c insight) bool { return !c.history })
		t.Run("short", func(t *testing.T) { short = timeInsights(t, few, *insightDays, commands) })
		t.Run("long", func(t *testing.T) { long = timeInsights(t, few, longDays, commands) })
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
	fmt.Fprintf(table, "\n%d nodes\t%d days\t%d days\tgrowth\ttarget\t\n", few, *insightDays, longDays)
	fmt.Fprintf(table, "the history's bytes\t\t\tx%.1f\t\t\nits entries\t\t\tx%.1f\t\t\n", size, entries)
	for _, c := range insights() {
		if a, b := short[c.name], long[c.name]; a.Wall > 0 && b.Wall > 0 {
			fmt.Fprintf(table, "%s\t%.2f s, %.0f MiB\t%.2f s, %.0f MiB\tx%.1f\tx%d\t%s\n", c.name,
				a.Wall.Seconds(), a.PeakMiB, b.Wall.Seconds(), b.PeakMiB, b.Wall.Seconds()/a.Wall.Seconds(), growth, verdict(b.Wall <= growth*a.Wall))
		}
	}
	bustest.Must(t, table.Flush())
}

func insightFleet(nodes, days int) fleettest.Fleet {
	return fleettest.Fleet{
		Seed: *insightSeed, Nodes: nodes, Days: days, Start: time.Now().Add(-time.Duration(days) * fleettest.Day),
		Noise: 100, Strikes: 0.2, Stubborn: 0.1, Bad: 0.02,
	}
}

// tenfold returns the most days whose history is no more than ten times that of the given ones, and how its entries and bytes compare.
// Ten times the days would be more: a checkpoint remembers ten days of faults, so a young node's are smaller.
func tenfold(nodes, days int) (long int, entries, size float64) {
	const sample = 10 // nodes
	f := insightFleet(min(nodes, sample), growth*days)
	sums := make([]struct{ entries, size float64 }, f.Days+1) // of a history of so many days
	for n := range f.All() {
		for _, e := range n.Journal {
			day := &sums[max(1, (stamp.From(e.GetFact().GetStamp()).Wall.Sub(f.From())+fleettest.Day-1)/fleettest.Day)]
			day.entries, day.size = day.entries+1, day.size+float64(proto.Size(e.GetFact()))
		}
	}
	for day := 1; day <= f.Days; day++ {
		sums[day].entries, sums[day].size = sums[day].entries+sums[day-1].entries, sums[day].size+sums[day-1].size
	}
	for long = f.Days; ; long-- {
		if entries, size = sums[long].entries/sums[days].entries, sums[long].size/sums[days].size; max(entries, size) <= growth {
			return long, entries, size
		}
	}
}

func timeInsights(t *testing.T, nodes, days int, commands []insight) timings {
	if len(commands) == 0 {
		return nil
	}
	f := insightFleet(nodes, days)
	h := hubtest.Start(t, hubtest.Options{Binary: bench.Binary, Bulk: true})
	members := f.Load(t, h)
	debug.FreeOSMemory() // so that our collector rests while a command is timed
	flags, config, all := hubtest.Flags(h.Access(role.Observer, "bench")), stockFiles(t), timings{}
	var plugin *insightPlugin
	for _, c := range commands {
		if !c.history && plugin == nil {
			plugin = newInsightPlugin(t, h, members)
		}
		t.Run(strings.Fields(c.name)[0], func(t *testing.T) {
			args := strings.Fields(c.name)
			switch {
			case c.name == pauseAll:
				all[c.name] = plugin.timePause(t, nodes)
			case !c.history:
				all[c.name] = timeCommand(t, func() *exec.Cmd { return plugin.command(t, plugin.server.Kubeconfig, args[2:]...) }, nodes)
			default:
				if args = slices.Concat(args, []string{"--since", fmt.Sprint(days, "d")}, flags); args[0] != "report" {
					args = append(args, "--config-dir", config)
				}
				all[c.name] = timeCommand(t, func() *exec.Cmd { return bench.Command(args...) }, nodes)
			}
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
		counted := regexp.MustCompile(fmt.Sprintf(`\b%d nodes`, nodes)).MatchString(strings.ReplaceAll(out.String(), ",", ""))
		if listed := slices.Contains(cmd.Args, "-o") && strings.Count(out.String(), "sim-") >= nodes; !counted && !listed {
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
