//go:build bench

package fleet

import (
	"fmt"
	"maps"
	"os"
	"regexp"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"text/tabwriter"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"

	"github.com/npuguard/npuguard/internal/host/clock"
	"github.com/npuguard/npuguard/internal/kube"
	"github.com/npuguard/npuguard/internal/model/deviceinfo"
	"github.com/npuguard/npuguard/internal/model/role"
	"github.com/npuguard/npuguard/internal/testkit/bustest"
	"github.com/npuguard/npuguard/internal/testkit/deviceinfotest"
	"github.com/npuguard/npuguard/internal/testkit/hubtest"
	"github.com/npuguard/npuguard/internal/testkit/kubetest"
)

const (
	smallFleet, largeFleet = 100, 1000
	singleFaults           = 41
	presenceEvery          = 10 * time.Second // as a bus sends it
	quietSpell             = 2 * presenceEvery
	benchPatience          = 5 * time.Minute
)

// figures are what one run measured. Memory and processor time are the cmwriter's.
type figures struct {
	start, fault, burst, status time.Duration
	statusError                 error
	quietCPU, totalCPU          time.Duration
	peakMiB, requests           float64
}

func TestBenchFleet(t *testing.T) {
	var small, large figures
	if !t.Run("small", func(t *testing.T) { small = measure(t, smallFleet) }) || !t.Run("large", func(t *testing.T) { large = measure(t, largeFleet) }) {
		return
	}
	load, _ := os.ReadFile("/proc/loadavg")
	fmt.Printf(`
Real:      three hub servers with TLS, the cmwriter, kube-apiserver and etcd, each a process, on loopback.
Simulated: the nodes. Each has its own credential and connection, sends what a bus sends and answers
           probes, with 8 chips and %d codes. None has a bus, services or a disk, so a fault's time
           begins when the node forwards it, and ends when a watch of the API server reports the write.
Machine:   %d cores for all of it; load at the end %s

`, simulatedCodes, runtime.NumCPU(), strings.Fields(string(load))[0])

	table := tabwriter.NewWriter(os.Stdout, 0, 0, 3, ' ', 0)
	fmt.Fprintf(table, "\t%d nodes\t%d nodes\ttarget\t\n", smallFleet, largeFleet)
	row := func(what, unit string, of func(figures) float64, target string, met bool) {
		verdict := map[bool]string{true: "met", false: "MISSED"}[met]
		if !met {
			t.Fail()
		} else if target == "" {
			verdict = ""
		}
		fmt.Fprintf(table, "%s\t%.1f %s\t%.1f %s\t%s\t%s\n", what, of(small), unit, of(large), unit, target, verdict)
	}
	under := func(what, unit string, limit float64, of func(figures) float64) {
		row(what, unit, of, fmt.Sprintf("under %g %s", limit, unit), max(of(small), of(large)) < limit)
	}
	linear := func(what, unit string, of func(figures) float64) {
		const growth = largeFleet / smallFleet
		row(what, unit, of, fmt.Sprintf("x%.1f, at most x%d", of(large)/of(small), growth), of(large) <= growth*of(small))
	}
	ms := func(d time.Duration) float64 { return d.Seconds() * 1000 }
	under("one fault to its ConfigMap, median", "ms", 50, func(f figures) float64 { return ms(f.fault) })
	under("a quarter of the nodes fail at once, 90% written", "ms", 3000, func(f figures) float64 { return ms(f.burst) })
	under("peak resident memory", "MiB", 200, func(f figures) float64 { return f.peakMiB })
	if large.statusError == nil && small.statusError == nil {
		under("status --all", "ms", 1000, func(f figures) float64 { return ms(f.status) })
	} else {
		t.Errorf("status --all could not be timed: %v, %v", small.statusError, large.statusError)
	}
	linear("cost: peak resident memory", "MiB", func(f figures) float64 { return f.peakMiB })
	linear("cost: processor time of the whole run", "ms", func(f figures) float64 { return ms(f.totalCPU) })
	linear("cost: requests for ConfigMaps", "", func(f figures) float64 { return f.requests })
	row("processor time while quiet, a second", "ms", func(f figures) float64 { return ms(f.quietCPU) / quietSpell.Seconds() }, "", true)
	row("first start to every ConfigMap written", "ms", func(f figures) float64 { return ms(f.start) }, "", true)
	bustest.Must(t, table.Flush())
}

func measure(t *testing.T, count int) (f figures) {
	server, h := kubetest.Start(t), hubtest.Start(t, hubtest.Options{Servers: 3, Binary: bench.Binary})
	nodes, seen := joinNodes(t, h, server, count), watchWrites(t, server)
	w := &clusterWriter{user: server.AddUser(t, "bench", kubetest.Admins)}
	w.Cmd = writerCommand(h, w.user.Kubeconfig, "--log-level=warn")
	began := time.Now()
	runUntilCleanup(t, w.Cmd)
	f.start = slices.Max(seen.await(t, nodes, "", began))
	for w.count(t, "nodes", "patch") < count && time.Since(began) < benchPatience {
		time.Sleep(time.Second)
	}

	before := processorTime(t, w.Process.Pid)
	time.Sleep(quietSpell)
	f.quietCPU = processorTime(t, w.Process.Pid) - before

	var delays []time.Duration
	for _, n := range nodes[count-singleFaults:] {
		began = time.Now()
		bustest.Must(t, n.fail(t.Context(), 0))
		delays = append(delays, seen.await(t, []*simulated{n}, "Ascend910-0", began)...)
		time.Sleep(100 * time.Millisecond) // so that each is alone
	}
	f.fault = percentile(delays, 50)

	var failing errgroup.Group
	began = time.Now()
	for _, n := range nodes[:count/4] {
		failing.Go(func() error { return n.fail(t.Context(), 1) })
	}
	bustest.Must(t, failing.Wait())
	f.burst = percentile(seen.await(t, nodes[:count/4], "Ascend910-1", began), 90)
	for w.count(t, "events", "create") < singleFaults+count/4 && time.Since(began) < benchPatience {
		time.Sleep(time.Second)
	}

	f.status, f.statusError = timeStatus(h, count)
	f.totalCPU, f.peakMiB = processorTime(t, w.Process.Pid), peakMiB(t, w.Process.Pid)
	f.requests = float64(w.count(t, "configmaps", "get", "list", "watch", "create", "update"))
	return f
}

// timeStatus gives the median of five runs. The exit status says that nodes need attention, so the output is what counts.
func timeStatus(h *hubtest.Hub, count int) (time.Duration, error) {
	args := append([]string{"status", "--all"}, hubtest.Flags(h.Access(role.Observer, "bench"))...)
	var runs []time.Duration
	for range 5 {
		began := time.Now()
		if out, err := bench.Command(args...).CombinedOutput(); !regexp.MustCompile(fmt.Sprintf(`\b%d nodes`, count)).Match(out) {
			return 0, fmt.Errorf("it does not tell of %d nodes: %w: %.200s", count, err, out)
		}
		runs = append(runs, time.Since(began))
	}
	return percentile(runs, 50), nil
}

func joinNodes(t *testing.T, h *hubtest.Hub, server *kubetest.Server, count int) []*simulated {
	nodes, policy := make([]*simulated, count), simulatedPolicy()
	var joining errgroup.Group
	joining.SetLimit(8)
	for i := range nodes {
		joining.Go(func() error {
			n := newSimulated(t, h, fmt.Sprintf("sim-%04d", i), policy)
			server.AddNode(t, n.Name)
			nodes[i] = n
			go func() {
				for wait := presenceEvery * time.Duration(i) / time.Duration(count); t.Context().Err() == nil; wait = presenceEvery {
					time.Sleep(wait)
					_ = n.Announce(t.Context(), 3*presenceEvery) // the next makes up for one that is lost
				}
			}()
			return n.Announce(t.Context(), 3*presenceEvery)
		})
	}
	bustest.Must(t, joining.Wait())
	return nodes
}

// writeLog has the time at which each ConfigMap was first seen with each list of unhealthy chips.
type writeLog struct {
	mu    sync.Mutex
	first map[[2]string]time.Time
}

func watchWrites(t *testing.T, server *kubetest.Server) *writeLog {
	log := &writeLog{first: map[[2]string]time.Time{}}
	client, err := kube.Connect(server.Kubeconfig)
	bustest.Must(t, err)
	clk, err := clock.Open()
	bustest.Must(t, err)
	note := func(object *corev1.ConfigMap, _ bool) {
		now := time.Now()
		v, err := deviceinfotest.Parse(object.Data)
		log.mu.Lock()
		defer log.mu.Unlock()
		if key := [2]string{object.Name, strings.Join(v.Unhealthy, ",")}; err == nil && log.first[key].IsZero() {
			log.first[key] = now
		}
	}
	// The server ends a watch that falls behind, so this one must be able to go on.
	go client.ConfigMaps(deviceinfo.Namespace).Follow(t.Context(), clk, "", kube.Follower[*corev1.ConfigMap]{
		Listed: func(all []*corev1.ConfigMap) {
			for _, object := range all {
				note(object, false)
			}
		},
		Changed: note, Failed: func(error) {}, // a list follows
	})
	return log
}

func (l *writeLog) await(t *testing.T, nodes []*simulated, unhealthy string, since time.Time) []time.Duration {
	delays := map[string]time.Duration{}
	for ; len(delays) < len(nodes); time.Sleep(20 * time.Millisecond) {
		if time.Since(since) > benchPatience {
			t.Fatalf("only %d of %d ConfigMaps were written", len(delays), len(nodes))
		}
		l.mu.Lock()
		for _, n := range nodes {
			if at, ok := l.first[[2]string{deviceinfo.Name(n.Name), unhealthy}]; ok {
				delays[n.Name] = at.Sub(since)
			}
		}
		l.mu.Unlock()
	}
	return slices.Collect(maps.Values(delays))
}

func percentile(all []time.Duration, p int) time.Duration {
	return slices.Sorted(slices.Values(all))[(len(all)*p+99)/100-1]
}

func processorTime(t *testing.T, pid int) time.Duration {
	const tick, user, system = 10 * time.Millisecond, 13, 14
	fields := strings.Fields(procFile(t, pid, "stat"))
	return time.Duration(number(t, fields[user])+number(t, fields[system])) * tick
}

func peakMiB(t *testing.T, pid int) float64 {
	_, rest, _ := strings.Cut(procFile(t, pid, "status"), "VmHWM:")
	return float64(number(t, strings.Fields(rest)[0])) / 1024
}

func procFile(t *testing.T, pid int, name string) string {
	text, err := os.ReadFile(fmt.Sprintf("/proc/%d/%s", pid, name))
	bustest.Must(t, err)
	return string(text)
}

func number(t *testing.T, text string) int {
	n, err := strconv.Atoi(text)
	bustest.Must(t, err)
	return n
}
