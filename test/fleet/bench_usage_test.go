//go:build bench

package fleet

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"
)

// The parties whose use of the machine is told, each named by words of its command line.
const (
	hubServers    = "hub serve"
	clusterWrites = "cmwriter"
	fleetPage     = "hub web"
	thisProcess   = "simulated nodes"
)

// parties returns the party of this process and of each child that belongs to one, by pid.
func parties() map[string]string {
	found := map[string]string{strconv.Itoa(os.Getpid()): thisProcess}
	lists, _ := filepath.Glob("/proc/self/task/*/children")
	for _, list := range lists {
		pids, _ := os.ReadFile(list) // a thread may have ended
		for pid := range strings.FieldsSeq(string(pids)) {
			program, args, _ := strings.Cut(procFile(pid, "cmdline"), "\x00")
			for _, party := range []string{hubServers, clusterWrites, fleetPage, "kube-apiserver", "etcd"} {
				if filepath.Base(program) == party || strings.HasPrefix(strings.ReplaceAll(args, "\x00", " "), party) {
					found[pid] = party
				}
			}
		}
	}
	return found
}

// procFile is empty for a process that has ended.
func procFile(pid, name string) string {
	text, _ := os.ReadFile(filepath.Join("/proc", pid, name))
	return string(text)
}

func field(text string, i int) float64 {
	if fields := strings.Fields(text); i < len(fields) {
		n, _ := strconv.ParseFloat(fields[i], 64) // the kernel wrote it
		return n
	}
	return 0
}

// processorTimes are by pid.
type processorTimes map[string]time.Duration

func readProcessorTimes() processorTimes {
	const tick, user, system = 10 * time.Millisecond, 11, 12 // fields after the name
	times := processorTimes{}
	for pid := range parties() {
		_, stat, _ := strings.Cut(procFile(pid, "stat"), ") ")
		times[pid] = time.Duration(field(stat, user)+field(stat, system)) * tick
	}
	return times
}

// spent returns what each party has used since the reading.
func (before processorTimes) spent() map[string]time.Duration {
	now, spent := readProcessorTimes(), map[string]time.Duration{}
	for pid, party := range parties() {
		spent[party] += now[pid] - before[pid]
	}
	return spent
}

// phase runs a part of the benchmark, and says where its time went.
func (w *world) phase(name string, run func()) {
	began, before := time.Now(), readProcessorTimes()
	defer func() {
		var shares []string
		spent := before.spent()
		for _, party := range slices.Sorted(maps.Keys(spent)) {
			shares = append(shares, fmt.Sprintf("%s %.1f", party, spent[party].Seconds()))
		}
		fmt.Printf("    [%s: %.1f s. CPU seconds: %s]\n", name, time.Since(began).Seconds(), strings.Join(shares, ", "))
	}()
	run()
}

// peakMiB adds up the highest resident memory that each of the party's processes has had.
func (w *world) peakMiB(party string) (sum float64) {
	for pid, its := range parties() {
		if _, rest, _ := strings.Cut(procFile(pid, "status"), "VmHWM:"); its == party {
			sum += field(rest, 0) / 1024
		}
	}
	if sum == 0 {
		w.t.Errorf("%s no longer runs", party)
	}
	return sum
}

func (w *world) memory(when string) {
	w.add(figure{what: when + "the cmwriter's peak memory", unit: "MiB", value: w.peakMiB(clusterWrites), most: 600, linear: true})
	w.add(figure{what: when + "the peak memory of the hub's servers together", unit: "MiB", value: w.peakMiB(hubServers), most: 3 << 10, linear: true})
}
