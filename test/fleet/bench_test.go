//go:build bench

package fleet

import (
	"flag"
	"fmt"
	"os"
	"regexp"
	"runtime"
	"runtime/debug"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/npuguard/npuguard/internal/testkit/bustest"
)

//nolint:gochecknoglobals // flags
var (
	fleetSizes    = flag.String("sizes", "1000,10000", "the fleets' numbers of nodes, smallest first")
	fleetRows     = flag.String("rows", "", "measure only the rows that match this `regexp`: quiet, fault, burst, status, page, return")
	fleetBacklog  = flag.Int("backlog", 12, "facts that a simulated node has after an hour without the hub")
	fleetInMemory = flag.Bool("shm", false, "keep the hub's streams in /dev/shm, where a sync costs nothing")
	fleetPatience = flag.Duration("patience", 5*time.Minute, "the longest wait for any one thing")
)

func TestBenchFleet(t *testing.T) {
	debug.SetGCPercent(400) // the simulated nodes share the cores with what is measured
	fmt.Printf(`Real:      three hub servers with TLS, the cmwriter, kube-apiserver, etcd and %d nodes, all on loopback.
Simulated: the other nodes. Each has a leaf link of its own, and sends what a real node was seen to have.
Machine:   %d cores for all of it.
`, realNodes, runtime.NumCPU())
	var all []*report
	for word := range strings.SplitSeq(*fleetSizes, ",") {
		size, err := strconv.Atoi(word)
		if err != nil || size < smallestFleet {
			t.Fatalf("-sizes has %q: give numbers from %d", word, smallestFleet)
		}
		r := &report{size: size}
		all = append(all, r)
		t.Run(word, func(t *testing.T) { measure(t, r) })
		debug.FreeOSMemory()
	}
	summarize(t, all)
	load, _ := os.ReadFile("/proc/loadavg")
	fmt.Println("\nLoad at the end:", strings.Fields(string(load))[0])
}

func measure(t *testing.T, r *report) {
	wanted, err := regexp.Compile(*fleetRows)
	bustest.Must(t, err)
	fmt.Printf("\n%d nodes\n", r.size)
	w := &world{t: t, report: r}
	w.phase("start the servers and the real nodes", w.startServers)
	w.phase("create the Nodes", w.createNodes)
	w.phase("join the hub", w.join)
	w.phase("first ConfigMaps", w.firstWrites)
	func() {
		defer w.memory("") // a row that gives up ends the fleet, so the heaviest come last
		for _, row := range []struct {
			name    string
			measure func()
		}{{"quiet", w.quiet}, {"fault", w.faults}, {"status", w.status}, {"page", w.page}, {"burst", w.burst}} {
			if wanted.MatchString(row.name) {
				w.phase(row.name, row.measure)
			}
		}
	}()
	if wanted.MatchString("return") {
		w.phase("cut off", w.cutOff)
		defer w.memory("return: ")
		w.phase("return", w.comeBack)
		w.phase("check the journal", w.checkJournal)
	}
}
