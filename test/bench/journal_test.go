//go:build bench

package bench

import (
	"crypto/rand"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/npuguard/npuguard/internal/host/clock"
	"github.com/npuguard/npuguard/internal/model/role"
	"github.com/npuguard/npuguard/internal/testkit/bustest"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
	"github.com/npuguard/npuguard/test/rig"
)

func (n node) starts() (took samples) {
	await := n.watch(n.ConfigMapName())
	for range sized(5, 1) {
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
// A short trial stops far sooner.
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
			if page.GetFirst() > 1 || testing.Short() && events >= 300_000 {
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

// peak returns the most memory that a command had, in MiB. Its output is dropped.
func (n node) peak(args ...string) float64 {
	used, err := rig.Measure(n.Command(args...))
	bustest.Must(n.t, err)
	return used.PeakMiB
}

func (r *run) historyMemory(n node) {
	worst, which := 0.0, ""
	for _, flags := range []string{"--limit 500", "--limit 0", "--limit 0 --json"} {
		if mib := n.peak(strings.Fields("history --since all " + flags)...); mib > worst {
			worst, which = mib, flags
		}
	}
	r.report("memory of any history, on a full journal", "< 100 MiB", worst < 100, "%.0f MiB, with %s", worst, which)
}

func (r *run) firstConfigMap(t *testing.T) {
	n := newNode(t, r.binary)
	start(n)
	r.reportMedian("start to first ConfigMap", n.starts(), 500*time.Millisecond)
}

func (r *run) journal(t *testing.T, others sharing) {
	others.allow()
	n := newNode(t, r.binary)
	start(n)
	events := n.fillJournal()
	r.historyMemory(n)

	<-others.alone
	r.reportMedian("start to first ConfigMap, on a full journal", n.starts(), time.Second)
	var why, history samples
	for range sized(9, 1) {
		why = append(why, n.timed("why", "1"))
	}
	r.reportMedian("why, on a full journal", why, 100*time.Millisecond)
	for range sized(9, 1) {
		history = append(history, n.timed("history", "5", "--since", "all"))
	}
	r.reportMedian("one chip's history, on a full journal", history, time.Second)

	// Replay begins at the oldest checkpoint that is left, so count what follows it.
	first, err := n.Conn(role.Observer).Page(t.Context(), &pb.JournalRequest{Filter: "input.checkpoint", Limit: 1})
	bustest.Must(t, err)
	events -= 500 * int(first.GetEntries()[0].GetSequence())
	rate := float64(events) / n.timed("replay", "--config-dir", n.ConfigDir).Seconds()
	r.report("replay", ">= 200000 events/s", rate >= 200_000, "%.0f events/s, over %d", rate, events)
}
