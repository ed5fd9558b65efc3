//go:build bench

package bench

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/npuguard/npuguard/test/rig"
)

// usage is what one process has, and has used so far.
type usage struct {
	name       string
	pss, heap  float64 // MiB: the proportional set size, and its anonymous part
	cpu        time.Duration
	timeslices int64
}

func readUsage(pid int) (u usage) {
	cmdline, _ := os.ReadFile(fmt.Sprintf("/proc/%d/cmdline", pid))
	if args := strings.Split(string(cmdline), "\x00"); len(args) > 1 {
		u.name = args[1]
	}
	rollup, _ := os.ReadFile(fmt.Sprintf("/proc/%d/smaps_rollup", pid))
	for line := range strings.Lines(string(rollup)) {
		var key string
		var kib float64
		switch _, _ = fmt.Sscan(line, &key, &kib); key { // the first line has no number
		case "Pss:":
			u.pss = kib / 1024
		case "Pss_Anon:":
			u.heap = kib / 1024
		}
	}
	threads, _ := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/schedstat", pid))
	for _, thread := range threads {
		var nanos, waited, timeslices int64
		text, _ := os.ReadFile(thread)
		_, _ = fmt.Sscan(string(text), &nanos, &waited, &timeslices) // a thread may have ended
		u.cpu, u.timeslices = u.cpu+time.Duration(nanos), u.timeslices+timeslices
	}
	return u
}

// pss returns the node's proportional set size in MiB.
func (n node) pss() (mib float64) {
	for _, pid := range n.Processes() {
		mib += readUsage(pid).pss
	}
	return mib
}

func (n node) cpu() (total time.Duration) {
	for _, pid := range n.Processes() {
		total += readUsage(pid).cpu
	}
	return total
}

func TestIdleCost(t *testing.T) {
	const span = 4 * time.Minute // long enough to hold every periodic task but the heartbeat
	n := newNode(t)
	n.start()
	time.Sleep(10 * time.Second)
	before := map[int]usage{}
	for _, pid := range n.Processes() {
		before[pid] = readUsage(pid)
	}
	time.Sleep(span)
	var total, mib float64
	for _, pid := range n.Processes() {
		u := readUsage(pid)
		share := 100 * float64(u.cpu-before[pid].cpu) / float64(span)
		total, mib = total+share, mib+u.pss
		fmt.Printf("       %-14s %5.1f MiB (%4.1f its own), %.3f%% of a core, %5.1f thread wake-ups a second\n",
			u.name, u.pss, u.heap, share, float64(u.timeslices-before[pid].timeslices)/span.Seconds())
	}
	report("idle", "<= 100 MiB, <= 0.3%", mib <= 100 && total <= 0.3, "%.0f MiB PSS, %.2f%% of a core, %d processes", mib, total, len(n.Processes()))

	const scrapes = 100
	url, idle := n.URL()+"/metrics", n.cpu()
	for range scrapes {
		rig.Get(t, url)
	}
	fmt.Printf("       a scrape takes %v of CPU; after %d in a row the node has %.0f MiB PSS\n", ((n.cpu() - idle) / scrapes).Round(100*time.Microsecond), scrapes, n.pss())
}
