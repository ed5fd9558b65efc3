package cluster

import (
	"context"
	"errors"
	"log/slog"
	"maps"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"

	"github.com/npuguard/npuguard/internal/host/clock"
	"github.com/npuguard/npuguard/internal/host/wakeup"
	"github.com/npuguard/npuguard/internal/kube"
	"github.com/npuguard/npuguard/internal/model/deviceinfo"
	"github.com/npuguard/npuguard/internal/model/shard"
	"github.com/npuguard/npuguard/services/cmwriter"
	"github.com/npuguard/npuguard/services/cmwriter/core"
)

// relistEvery is the least real time between two lists that were asked for because a watch seemed stuck.
const relistEvery = 30 * time.Second

var errNotListed = errors.New("they have not been listed yet")

// object is a pointer, and nil stands for none.
type object interface {
	comparable
	kube.Object
}

// watch is one watch that serves every node. It keeps each node's newest object, and never waits for a reader.
// It is no informer, which would neither say when it is blind nor list again when asked.
type watch[T object] struct {
	resource kube.Resource[T]
	owner    func(T) string // the node of ours that an object belongs to, or ""
	trim     func(T) T      // as much of an object as is needed
	// same reports whether a reader would make the same of two trimmed versions.
	same       func(a, b T) bool
	relist     wakeup.Signal
	retry      wakeup.Signal
	backingOff atomic.Bool
	// lost, if set, is told of a node whose object is gone, or with "" that any may be. It must not block.
	lost func(node string)

	mu      sync.Mutex
	objects map[string]T // while there is a failure, as they were before it
	failure error
	readers map[string]*reader
}

// reader follows one node's object. A slow one skips versions.
type reader struct {
	wake   func(haste)
	unread bool // under the watch's lock
}

func newWatch[T object](resource kube.Resource[T], owner func(T) string, trim func(T) T, same func(a, b T) bool) *watch[T] {
	return &watch[T]{
		resource: resource, owner: owner, trim: trim, same: same, relist: wakeup.New(), retry: wakeup.New(),
		failure: errNotListed, readers: map[string]*reader{},
	}
}

// watchConfigMaps does not select by label: an object that had lost its label would look deleted, and could not be made again.
func watchConfigMaps(client *kube.Client, mine shard.Shard) *watch[*corev1.ConfigMap] {
	owner := func(object *corev1.ConfigMap) string {
		if node, ours := strings.CutPrefix(object.Name, deviceinfo.Name("")); ours && mine.Has(node) {
			return node
		}
		return ""
	}
	whole := func(object *corev1.ConfigMap) *corev1.ConfigMap { return object }
	return newWatch(client.ConfigMaps(deviceinfo.Namespace), owner, whole, func(_, _ *corev1.ConfigMap) bool { return false })
}

func watchNodes(client *kube.Client, mine shard.Shard) *watch[*corev1.Node] {
	owner := func(object *corev1.Node) string {
		if mine.Has(object.Name) {
			return object.Name
		}
		return ""
	}
	return newWatch(client.Nodes(), owner, core.TrimNode, sameNode)
}

// sameNode passes over kubelet's updates, of which nothing but the version is left.
func sameNode(a, b *corev1.Node) bool {
	return maps.Equal(a.Labels, b.Labels) && maps.Equal(a.Annotations, b.Annotations) && equality.Semantic.DeepEqual(&a.Status, &b.Status)
}

func (w *watch[T]) run(ctx context.Context, clk *clock.Clock, log *slog.Logger) {
	follower := kube.Follower[T]{Listed: w.listed, Changed: w.changed, Trim: w.kept, Failed: func(err error) {
		if before := w.problem(); before == nil || errors.Is(before, errNotListed) {
			log.Warn("cannot read from Kubernetes, so nothing of that kind is written; trying again", "cause", err)
		}
		w.backingOff.Store(true)
		w.failed(err)
	}}
	cmwriter.Repeat(ctx, w.relist, relistEvery, func(ctx context.Context) {
		cmwriter.Repeat(ctx, w.retry, core.HurriedPause, func(ctx context.Context) { w.resource.Follow(ctx, clk, "", follower) })
	})
}

// kept gives nil for another's object, and the copy in hand of a version that is known, so that a second list takes no more memory.
func (w *watch[T]) kept(object T) (kept T) {
	node := w.owner(object)
	if node == "" {
		return kept
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	if old, known := w.objects[node]; known && old.GetResourceVersion() == object.GetResourceVersion() {
		return old
	}
	return w.trim(object)
}

// hurry ends the pause after a failure, and has the reader told of that failure again. However many nodes
// ask, it ends the pause once, or it would cancel the read that follows.
func (w *watch[T]) hurry(r *reader) {
	if w.backingOff.Swap(false) {
		w.retry.Raise()
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	r.tell(soon)
}

func (w *watch[T]) listed(all []T) {
	var none T
	objects := map[string]T{}
	for _, object := range all {
		if object != none {
			objects[w.owner(object)] = object
		}
	}
	w.backingOff.Store(false)
	w.mu.Lock()
	w.objects, w.failure = objects, nil
	w.tellAll()
	w.mu.Unlock()
	if w.lost != nil {
		w.lost("")
	}
}

// failed tells the readers only of the first failure in a row.
func (w *watch[T]) failed(err error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.failure == nil || errors.Is(w.failure, errNotListed) {
		w.tellAll()
	}
	w.failure = err
}

func (w *watch[T]) tellAll() {
	for _, r := range w.readers {
		r.tell(later)
	}
}

// tell needs the watch's lock held. On a nil reader it does nothing.
func (r *reader) tell(h haste) {
	if r != nil {
		r.unread = true
		r.wake(h)
	}
}

func (w *watch[T]) changed(object T, deleted bool) {
	var none T
	if object == none {
		return
	}
	node := w.owner(object)
	w.mu.Lock()
	switch old, known := w.objects[node]; {
	case deleted:
		delete(w.objects, node)
		w.readers[node].tell(soon)
	case !known || !w.same(old, object):
		w.objects[node] = object
		w.readers[node].tell(soon)
	}
	w.mu.Unlock()
	if deleted && w.lost != nil {
		w.lost(node)
	}
}

// problem returns why the objects are not known now.
func (w *watch[T]) problem() error {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.failure
}

// lacks reports whether the node is known to have no object.
func (w *watch[T]) lacks(node string) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	_, has := w.objects[node]
	return !has && w.failure == nil
}

// follow has wake called whenever there is something new to read of a node's object. It must not block.
func (w *watch[T]) follow(node string, wake func(haste)) *reader {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.readers[node] = &reader{wake: wake, unread: true}
	return w.readers[node]
}

func (w *watch[T]) unfollow(node string, r *reader) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.readers[node] == r { // its successor may have begun
		delete(w.readers, node)
	}
}

// read returns nil if there is nothing new.
func (w *watch[T]) read(node string, r *reader) *cmwriter.Reading[T] {
	w.mu.Lock()
	defer w.mu.Unlock()
	if !r.unread || errors.Is(w.failure, errNotListed) {
		return nil
	}
	if r.unread = false; w.failure != nil {
		return &cmwriter.Reading[T]{Err: w.failure}
	}
	return &cmwriter.Reading[T]{Object: w.objects[node]}
}
