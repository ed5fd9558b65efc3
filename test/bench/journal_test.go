//go:build bench

package bench

import (
	"crypto/rand"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/npuguard/npuguard/internal/bustest"
	"github.com/npuguard/npuguard/internal/clock"
	"github.com/npuguard/npuguard/internal/role"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

var pssLine = regexp.MustCompile(`(?m)^Pss: +(\d+) kB`)

// pss returns the node's proportional set size in MiB.
func (n node) pss() (mib float64) {
	for _, pid := range n.Processes() {
		text, _ := os.ReadFile(fmt.Sprintf("/proc/%d/smaps_rollup", pid))
		if m := pssLine.FindSubmatch(text); m != nil {
			kib, _ := strconv.ParseFloat(string(m[1]), 64)
			mib += kib / 1024
		}
	}
	return mib
}

// cpu returns the time that the node's threads have run.
func (n node) cpu() (total time.Duration) {
	for _, pid := range n.Processes() {
		threads, _ := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/schedstat", pid))
		for _, thread := range threads {
			text, _ := os.ReadFile(thread)
			first, _, _ := strings.Cut(string(text), " ")
			nanos, _ := strconv.ParseInt(first, 10, 64)
			total += time.Duration(nanos)
		}
	}
	return total
}

func TestIdleCost(t *testing.T) {
	const span = time.Minute
	n := newNode(t)
	n.start()
	time.Sleep(10 * time.Second)
	before := n.cpu()
	time.Sleep(span)
	share, mib := 100*float64(n.cpu()-before)/float64(span), n.pss()
	report("idle", "<= 100 MiB, <= 0.3%", mib <= 100 && share <= 0.3, "%.0f MiB PSS, %.2f%% of a core, %d processes", mib, share, len(n.Processes()))
}

func TestBurst(t *testing.T) {
	burst := func(count int) (took time.Duration, peak float64) {
		n := newNode(t)
		n.start()
		defer n.Stop()
		began, counted, req := time.Now(), 0, &pb.JournalRequest{Filter: "fault.>"}
		bustest.Must(t, n.Chips.Burst(1, harmless, count))
		bustest.Eventually(t, "every event to be counted", func() bool {
			page, err := n.Conn(role.Observer).Page(t.Context(), req)
			bustest.Must(t, err)
			for _, e := range page.GetEntries() {
				for _, event := range e.GetFact().GetFaults().GetEvents() {
					counted += 1 + int(event.GetRepeats())
				}
				req.After = e.GetSequence()
			}
			peak = max(peak, n.pss())
			return counted == count && n.Snapshot(role.Upgrader).GetPosition().GetSequence() >= req.GetAfter()
		})
		return time.Since(began).Round(time.Millisecond), peak
	}
	small, mib := burst(10_000)
	report("10,000 events at once", "<= 2s, <= 160 MiB", small <= 2*time.Second && mib <= 160, "all counted in %v, peak %.0f MiB PSS", small, mib)
	large, mib := burst(100_000)
	report("100,000 events at once", "<= 10 times as long", large <= 10*small, "all counted in %v, peak %.0f MiB PSS", large, mib)
}

func (n node) starts() (took samples) {
	await := n.watch(n.ConfigMapName())
	for range 5 {
		n.Stop()
		configMaps := n.Kube.Client.CoreV1().ConfigMaps(metav1.NamespaceSystem)
		old, err := configMaps.Get(n.t.Context(), n.ConfigMapName(), metav1.GetOptions{})
		bustest.Must(n.t, err)
		bustest.Must(n.t, configMaps.Delete(n.t.Context(), old.Name, metav1.DeleteOptions{}))
		time.Sleep(quiet)
		began := time.Now()
		n.Launch()
		took = append(took, await(func(cm *corev1.ConfigMap) bool { return cm.CreationTimestamp.After(old.CreationTimestamp.Time) }).Sub(began))
		n.AwaitReady(role.Upgrader, role.Resetter, role.Allocator)
	}
	return took
}

// fillJournal appends batches of events until the oldest entry has been pushed out, and returns how many events that took.
func (n node) fillJournal() (events int) {
	machine, err := clock.Open()
	bustest.Must(n.t, err)
	for {
		seen := &pb.FaultsObserved{}
		for i := range uint32(500) {
			seen.Events = append(seen.Events, &pb.FaultEvent{
				Chip: i % 8, Code: uint64(harmless), Assertion: pb.Assertion_ASSERTION_NOTICE, Stamp: machine.Now().Proto(),
			})
		}
		n.Publish(role.Detector, &pb.Fact{Id: rand.Text(), Stamp: machine.Now().Proto(), Body: &pb.Fact_Faults{Faults: seen}})
		if events += len(seen.Events); events%50_000 == 0 {
			page, err := n.Conn(role.Observer).Page(n.t.Context(), &pb.JournalRequest{Limit: 1})
			bustest.Must(n.t, err)
			bustest.Eventually(n.t, "the upgrader to keep up", func() bool { return n.Snapshot(role.Upgrader).GetPosition().GetSequence() >= page.GetLast() })
			if page.GetFirst() > 1 {
				return events
			}
		}
	}
}

func (n node) timed(args ...string) time.Duration {
	began := time.Now()
	if out, err := n.Command(args...).CombinedOutput(); err != nil {
		n.t.Fatalf("%v: %v\n%s", args, err, out)
	}
	return time.Since(began)
}

func TestStartAndFullJournal(t *testing.T) {
	n := newNode(t)
	n.start()
	reportMedian("start to first ConfigMap", n.starts(), 500*time.Millisecond)
	events := n.fillJournal()
	reportMedian("the same, on a full journal", n.starts(), time.Second)
	var why samples
	for range 9 {
		why = append(why, n.timed("why", "1"))
	}
	reportMedian("why, on a full journal", why, 100*time.Millisecond)

	// Replay begins at the oldest checkpoint that is left, so count what follows it.
	first, err := n.Conn(role.Observer).Page(t.Context(), &pb.JournalRequest{Filter: "input.checkpoint", Limit: 1})
	bustest.Must(t, err)
	events -= 500 * int(first.GetEntries()[0].GetSequence())
	rate := float64(events) / n.timed("replay", "--config-dir", n.ConfigDir).Seconds()
	report("replay", ">= 200000 events/s", rate >= 200_000, "%.0f events/s, over %d", rate, events)
}
