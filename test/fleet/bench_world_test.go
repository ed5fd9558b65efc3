//go:build bench

package fleet

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"slices"
	"sync"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/npuguard/npuguard/internal/hub"
	"github.com/npuguard/npuguard/internal/model/role"
	"github.com/npuguard/npuguard/internal/testkit/bustest"
	"github.com/npuguard/npuguard/internal/testkit/hubtest"
	"github.com/npuguard/npuguard/internal/testkit/kubetest"
	"github.com/npuguard/npuguard/test/rig"
)

const (
	hubSize, realNodes, smallestFleet = 3, 3, 100
	// inFlight is enough requests at once to keep the servers busy.
	inFlight = 64
)

// world is one fleet, with all that serves it.
type world struct {
	*report
	t        *testing.T
	server   *kubetest.Server
	kube     kubernetes.Interface // speaks protobuf, as the cmwriter does
	written  *writeLog
	hub      *hubtest.Hub
	observer *hub.Client
	writer   *exec.Cmd
	filledAt time.Time // when it had written every ConfigMap
	real     []*rig.Node
	lesson   lesson
	mimics   []*mimic
	endSetUp func()
	leave    func() // ends the mimics' links

	mu       sync.Mutex
	troubles map[string]int // the mimics' failed attempts, by cause
}

func (w *world) await(what string, holds func() bool) {
	for began := time.Now(); !holds(); time.Sleep(20 * time.Millisecond) {
		if time.Since(began) > *fleetPatience {
			w.tellTroubles()
			w.t.Fatalf("gave up waiting for %s", what)
		}
	}
}

func (w *world) startWriter() {
	w.writer = writerCommand(w.hub, w.server.Kubeconfig, "--log-level=error")
	runUntilCleanup(w.t, w.writer)
}

func (w *world) stopWriter() {
	bustest.Must(w.t, errors.Join(w.writer.Process.Signal(syscall.SIGTERM), w.writer.Wait()))
}

// startServers leaves no cmwriter running, so that the one which is measured starts on the whole fleet.
func (w *world) startServers() {
	w.server = kubetest.Start(w.t)
	config := rest.CopyConfig(w.server.Config)
	config.ContentType, config.QPS = runtime.ContentTypeProtobuf, -1
	w.kube, w.written = kubernetes.NewForConfigOrDie(config), watchWrites(w.t, w.server)
	w.hub = hubtest.Start(w.t, hubtest.Options{Servers: hubSize, Binary: bench.Binary, FullJournal: true, Bulk: *fleetInMemory})
	w.observer = w.hub.Client(role.Observer)
	w.startWriter()
	for range realNodes {
		n := bench.NewNode(w.t, rig.Options{Huawei: true, Args: []string{"--writer=cluster"}})
		n.Args = append(n.Args, hubtest.Flags(w.hub.NodeAccess(n.Name))...)
		_, err := w.kube.CoreV1().Nodes().Create(w.t.Context(), realNode(n.Name), metav1.CreateOptions{})
		bustest.Must(w.t, err)
		// On a test clock every sleeper polls.
		n.Env = slices.DeleteFunc(n.Env, func(entry string) bool { return entry == n.Clock.Env() })
		n.Launch()
		w.real = append(w.real, n)
	}
	for _, n := range w.real {
		w.awaitWrite(n.Name, 0)
	}
	w.learn(w.real[0])
	w.stopWriter()
}

func mimicName(i int) string { return fmt.Sprintf("sim-%05d", i) }

// inParallel calls do with each number below count.
func (w *world) inParallel(count, atOnce int, do func(int) error) {
	group, ctx := errgroup.WithContext(w.t.Context())
	group.SetLimit(atOnce)
	for i := 0; i < count && ctx.Err() == nil; i++ {
		group.Go(func() error { return do(i) })
	}
	bustest.Must(w.t, group.Wait())
}

func (w *world) createNodes() {
	var first *corev1.Node
	w.inParallel(w.size-realNodes, inFlight, func(i int) error {
		node, err := w.kube.CoreV1().Nodes().Create(w.t.Context(), w.lesson.nodeObject(mimicName(i)), metav1.CreateOptions{})
		if i == 0 {
			first = node
		}
		return err
	})
	text, err := json.Marshal(first)
	bustest.Must(w.t, err)
	w.add(figure{what: "a Node, as JSON", unit: "KiB", value: float64(len(text)) / 1024, least: 20})
}

func (w *world) trouble(err error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.troubles[fmt.Sprintf("%.70q", err)]++
}

func (w *world) tellTroubles() {
	w.mu.Lock()
	defer w.mu.Unlock()
	causes := slices.SortedFunc(maps.Keys(w.troubles), func(a, b string) int { return w.troubles[b] - w.troubles[a] })
	for _, cause := range causes[:min(len(causes), 5)] {
		fmt.Printf("    [simulated nodes tried again %d times after %s]\n", w.troubles[cause], cause)
	}
	clear(w.troubles)
}

// links returns what starts a mimic's link, which lasts until leave is called.
func (w *world) links(settled bool) (connect func(*mimic)) {
	ctx, cancel := context.WithCancel(w.t.Context())
	var linked sync.WaitGroup
	w.leave = func() { cancel(); linked.Wait() }
	w.t.Cleanup(w.leave)
	return func(m *mimic) { linked.Go(func() { m.stay(ctx, settled) }) }
}

func (w *world) join() {
	w.mimics, w.troubles = make([]*mimic, w.size-realNodes), map[string]int{}
	defer w.tellTroubles()
	notes, err := os.MkdirTemp("/dev/shm", "npuguard-notes-") // each node would have a disk of its own
	bustest.Must(w.t, err)
	w.t.Cleanup(func() { bustest.Must(w.t, os.RemoveAll(notes)) })
	setUp, end := context.WithCancel(w.t.Context())
	w.endSetUp = end
	shared := &commons{setUp: setUp, lesson: &w.lesson, trouble: w.trouble, notes: notes, open: make(chan struct{}, mostNotesOpen)}
	connect, deadline := w.links(true), time.Now().Add(*fleetPatience)
	w.inParallel(len(w.mimics), 8*inFlight, func(i int) (err error) {
		if w.mimics[i], err = newMimic(w.hub, mimicName(i), shared); err != nil {
			return err
		}
		for connect(w.mimics[i]); !w.mimics[i].caughtUp(); time.Sleep(50 * time.Millisecond) {
			if time.Now().After(deadline) {
				return fmt.Errorf("gave up after about %d nodes had joined", i)
			}
		}
		return nil
	})
}

func (w *world) firstWrites() {
	began := time.Now()
	w.startWriter()
	for _, m := range w.mimics {
		if at := w.awaitWrite(m.name, 0); at.After(w.filledAt) {
			w.filledAt = at
		}
	}
	w.add(figure{what: "the cmwriter's first start, until every ConfigMap is written", unit: "s", value: w.filledAt.Sub(began).Seconds()})
	w.endSetUp()
	time.Sleep(writeGap)
}
