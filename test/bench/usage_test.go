//go:build bench

package bench

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

// process is what one process has, and has used so far.
type process struct {
	pid             int
	name            string
	pss, anon, file float64       // MiB: the proportional set size, and its parts
	cpu             time.Duration // with that of its children that have ended
	timeslices      int64
}

func readProcess(pid int) process {
	read := func(file string) string {
		text, _ := os.ReadFile(filepath.Join("/proc", fmt.Sprint(pid), file)) // it may have just ended
		return string(text)
	}
	p := process{pid: pid}
	// The first argument is the service, whichever program runs it.
	if args := strings.Split(read("cmdline"), "\x00"); len(args) > 1 {
		p.name = args[1]
	}
	for line := range strings.Lines(read("smaps_rollup")) {
		var key string
		var kib float64
		switch _, _ = fmt.Sscan(line, &key, &kib); key { // the first line has no number
		case "Pss:":
			p.pss = kib / 1024
		case "Pss_Anon:":
			p.anon = kib / 1024
		case "Pss_File:", "Pss_Shmem:": // a file on tmpfs counts as shared memory
			p.file += kib / 1024
		}
	}
	threads, _ := os.ReadDir(fmt.Sprintf("/proc/%d/task", pid))
	for _, thread := range threads {
		var nanos, waited, timeslices int64
		_, _ = fmt.Sscan(read("task/"+thread.Name()+"/schedstat"), &nanos, &waited, &timeslices)
		p.cpu, p.timeslices = p.cpu+time.Duration(nanos), p.timeslices+timeslices
	}
	const cutime, tick = 13, 10 * time.Millisecond // its place after the name; the unit, which /proc fixes
	stat := read("stat")
	if fields := strings.Fields(stat[strings.LastIndexByte(stat, ')')+1:]); len(fields) > cutime+1 {
		var user, system int64
		_, _ = fmt.Sscan(fields[cutime]+" "+fields[cutime+1], &user, &system)
		p.cpu += time.Duration(user+system) * tick
	}
	return p
}

// usage is a reading of all the processes of a node.
type usage struct {
	at        time.Time
	processes []process
}

func (n node) usage() usage {
	u := usage{at: time.Now()}
	for _, pid := range n.Processes() {
		u.processes = append(u.processes, readProcess(pid))
	}
	slices.SortStableFunc(u.processes, func(a, b process) int { return strings.Compare(a.name, b.name) })
	return u
}

func (u usage) total() process {
	sum := process{name: "all"}
	for _, p := range u.processes {
		sum.pss, sum.anon, sum.file = sum.pss+p.pss, sum.anon+p.anon, sum.file+p.file
		sum.cpu, sum.timeslices = sum.cpu+p.cpu, sum.timeslices+p.timeslices
	}
	return sum
}

// share returns the percentage of a core that the node has used since an earlier reading.
func (u usage) share(since usage) float64 {
	return 100 * float64(u.total().cpu-since.total().cpu) / float64(u.at.Sub(since.at))
}

func (p process) memory() string {
	return fmt.Sprintf("       %-14s %5.1f MiB = %5.1f anonymous + %5.1f of files", p.name, p.pss, p.anon, p.file)
}

// print shows each process's memory, and its work since an earlier reading.
func (u usage) print(title string, since usage) {
	text, span := "     "+title+"\n", u.at.Sub(since.at)
	before := map[int]process{0: since.total()}
	for _, p := range since.processes {
		before[p.pid] = p
	}
	for _, p := range append(slices.Clone(u.processes), u.total()) {
		text += fmt.Sprintf("%s, %6.3f%% of a core, %6.1f thread wake-ups a second\n",
			p.memory(), 100*float64(p.cpu-before[p.pid].cpu)/float64(span), float64(p.timeslices-before[p.pid].timeslices)/span.Seconds())
	}
	fmt.Print(text)
}
