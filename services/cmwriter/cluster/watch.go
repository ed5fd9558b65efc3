package cluster

import (
	"context"
	"errors"
	"log/slog"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/npuguard/npuguard/internal/host/clock"
	"github.com/npuguard/npuguard/internal/host/wakeup"
	"github.com/npuguard/npuguard/internal/kube"
	"github.com/npuguard/npuguard/internal/model/deviceinfo"
	"github.com/npuguard/npuguard/services/cmwriter"
	"github.com/npuguard/npuguard/services/cmwriter/core"
)

// relistEvery is the least real time between two lists that were asked for because a watch seemed stuck.
const relistEvery = 30 * time.Second

var errNotListed = errors.New("they have not been listed yet")

// watch is one watch that serves every node. It keeps each node's newest object, and never waits for a reader.
// It is no informer, which would neither say when it is blind nor list again when asked.
type watch[T kube.Object] struct {
	resource   kube.Resource[T]
	owner      func(T) string // the node that an object belongs to, or ""
	trim       func(T) T      // as much of an object as is needed
	relist     wakeup.Signal
	shrunk     wakeup.Signal // raised when an object may have gone
	retry      wakeup.Signal
	backingOff atomic.Bool

	mu      sync.Mutex
	objects map[string]T
	failure error
	readers map[string]wakeup.Signal
}

func newWatch[T kube.Object](resource kube.Resource[T], owner func(T) string, trim func(T) T) *watch[T] {
	return &watch[T]{
		resource: resource, owner: owner, trim: trim, relist: wakeup.New(), shrunk: wakeup.New(), retry: wakeup.New(),
		failure: errNotListed, readers: map[string]wakeup.Signal{},
	}
}

// watchConfigMaps does not select by label: an object that had lost its label would look deleted, and could not be made again.
func watchConfigMaps(client *kube.Client) *watch[*corev1.ConfigMap] {
	owner := func(object *corev1.ConfigMap) string {
		if node, ours := strings.CutPrefix(object.Name, deviceinfo.Name("")); ours {
			return node
		}
		return ""
	}
	return newWatch(client.ConfigMaps(deviceinfo.Namespace), owner, func(object *corev1.ConfigMap) *corev1.ConfigMap {
		if owner(object) == "" {
			return &corev1.ConfigMap{}
		}
		return object
	})
}

func watchNodes(client *kube.Client) *watch[*corev1.Node] {
	return newWatch(client.Nodes(), (*corev1.Node).GetName, core.TrimNode)
}

func (w *watch[T]) run(ctx context.Context, clk *clock.Clock, log *slog.Logger) {
	follower := kube.Follower[T]{Listed: w.listed, Changed: w.changed, Trim: w.trim, Failed: func(err error) {
		if _, before := w.get(""); before == nil || errors.Is(before, errNotListed) {
			log.Warn("cannot read from Kubernetes, so nothing of that kind is written; trying again", "cause", err)
		}
		w.backingOff.Store(true)
		w.replace(nil, err)
	}}
	cmwriter.Repeat(ctx, w.relist, relistEvery, func(ctx context.Context) {
		cmwriter.Repeat(ctx, w.retry, core.HurriedPause, func(ctx context.Context) { w.resource.Follow(ctx, clk, "", follower) })
	})
}

// hurry ends the pause after a failure. However many nodes ask, it does so once, or it would cancel the read that follows.
func (w *watch[T]) hurry() {
	if w.backingOff.Swap(false) {
		w.retry.Raise()
	}
}

func (w *watch[T]) listed(all []T) {
	objects := map[string]T{}
	for _, object := range all {
		if node := w.owner(object); node != "" {
			objects[node] = object
		}
	}
	w.backingOff.Store(false)
	w.replace(objects, nil)
	w.shrunk.Raise()
}

func (w *watch[T]) replace(objects map[string]T, failure error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.objects, w.failure = objects, failure
	for _, reader := range w.readers {
		reader.Raise()
	}
}

func (w *watch[T]) changed(object T, deleted bool) {
	node := w.owner(object)
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.objects[node] = object; deleted || node == "" {
		delete(w.objects, node)
		w.shrunk.Raise()
	}
	w.readers[node].Raise()
}

// get returns nil if the node has no object.
func (w *watch[T]) get(node string) (T, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.objects[node], w.failure
}

// lacks reports whether the node is known to have no object.
func (w *watch[T]) lacks(node string) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	_, has := w.objects[node]
	return !has && w.failure == nil
}

// follow reports a node's object until the context ends. A slow reader skips versions. With afresh, it begins with a new list.
func (w *watch[T]) follow(ctx context.Context, node string, afresh bool, report func(T, error)) {
	changed := wakeup.New()
	w.mu.Lock()
	w.readers[node] = changed
	w.mu.Unlock()
	defer func() {
		w.mu.Lock()
		defer w.mu.Unlock()
		if w.readers[node] == changed { // its successor may have begun
			delete(w.readers, node)
		}
	}()
	if afresh {
		w.relist.Raise()
	} else {
		changed.Raise()
	}
	for wakeup.Wait(ctx, changed) {
		if object, err := w.get(node); !errors.Is(err, errNotListed) {
			report(object, err)
		}
	}
}
