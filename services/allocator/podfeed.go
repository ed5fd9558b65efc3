package allocator

import (
	"context"
	"sync"

	corev1 "k8s.io/api/core/v1"

	"github.com/npuguard/npuguard/internal/bus"
	"github.com/npuguard/npuguard/internal/bus/shell"
	"github.com/npuguard/npuguard/internal/host/wakeup"
	"github.com/npuguard/npuguard/internal/kube"
	"github.com/npuguard/npuguard/internal/model/role"
	"github.com/npuguard/npuguard/services/allocator/jobfiles"
)

// maxPodNews bounds the changes that wait for the books. Past it, a new list takes their place.
const maxPodNews = 64

// podNews books one thing that the watch has said, on the loop. It reports whether the pods have changed.
type podNews func(*service) bool

// podFeed is the one watch on the node's pods, and the jobs' files that follow from it. It never waits for the bus,
// as a job's signal to restart must not. What the books have yet to take is queued.
type podFeed struct {
	files        *jobfiles.Keeper // nil if they are off
	fileProblems latest[[]string]
	ownPods      string // set before the first list
	arrived      wakeup.Signal
	relist       wakeup.Signal

	mu    sync.Mutex
	queue []podNews
	gap   bool // changes were dropped, so only a list will do
}

// startPodFeed takes the node's name from the bus's credential if it is given none.
func startPodFeed(sh *shell.Shell, cfg Config, node string) *podFeed {
	f := &podFeed{arrived: wakeup.New(), relist: wakeup.New()}
	if cfg.Kube == nil {
		return f
	}
	if cfg.Volcano && cfg.JobFilesDir != "" && !cfg.DryRun {
		f.files = jobfiles.New(jobfiles.Config{
			Dir: cfg.JobFilesDir, Kube: cfg.Kube, OwnPods: func() string { return f.ownPods }, Clock: sh.Clock,
			Report: func(_ context.Context, problems []string) { f.fileProblems.set(problems) },
		})
		sh.Go(f.files.Run)
	}
	sh.Go(func(ctx context.Context) error {
		if node == "" {
			if err := bus.Retry(ctx, sh.Log, "waiting for the bus to name the node", func() error {
				credential, err := bus.ReadCredential(sh.Dir.Credential(role.Allocator))
				node = credential.Node
				return err
			}); err != nil {
				return err
			}
		}
		f.ownPods = podsOf(node)
		for ctx.Err() == nil {
			watching, stop := context.WithCancel(ctx)
			var watch sync.WaitGroup
			watch.Go(func() { f.watch(watching, sh, cfg.Kube) })
			wakeup.Wait(ctx, f.relist)
			stop()
			watch.Wait()
		}
		return nil
	})
	return f
}

func podsOf(node string) string { return "spec.nodeName=" + node }

// watch has each pod read on the loop, so by the names that the books have then.
func (f *podFeed) watch(ctx context.Context, sh *shell.Shell, api *kube.Client) {
	var failing bool
	api.Pods("").Follow(ctx, sh.Clock, f.ownPods, kube.Follower[*corev1.Pod]{
		Listed: func(all []*corev1.Pod) {
			failing = false
			f.files.SetPods(all)
			f.begin(func(s *service) bool { s.ledger.SetPods(s.readPods(all)); return true })
		},
		Changed: func(object *corev1.Pod, deleted bool) {
			f.files.SetPod(object, deleted)
			f.add(func(s *service) bool {
				if deleted {
					return s.ledger.SetPod(podName(object), nil)
				}
				return s.ledger.SetPod(podName(object), s.readPod(object))
			})
		},
		Failed: func(err error) {
			if !failing {
				sh.Log.Warn("cannot watch this node's pods; the last known ones still count", "cause", err)
			}
			failing = true
			f.files.PodsUnwatched()
			f.add(podsUnwatched)
		},
	})
}

func podsUnwatched(s *service) bool {
	s.ledger.PodsUnwatched()
	return false
}

// begin queues a list, which outdates all before it.
func (f *podFeed) begin(list podNews) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.queue, f.gap = []podNews{list}, false
	f.arrived.Raise()
}

func (f *podFeed) add(news podNews) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.gap {
		return
	}
	if f.gap = len(f.queue) >= maxPodNews; f.gap {
		news = podsUnwatched
		f.relist.Raise()
	}
	f.queue = append(f.queue, news)
	f.arrived.Raise()
}

func (f *podFeed) take() (queue []podNews) {
	f.mu.Lock()
	defer f.mu.Unlock()
	queue, f.queue = f.queue, nil
	return queue
}
