package kube

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/npuguard/npuguard/internal/host/clock"
	"github.com/npuguard/npuguard/internal/host/retry"
)

const (
	// The wait before a watch is opened again doubles between these two while reads fail.
	leastPause = 1250 * time.Millisecond
	mostPause  = 10 * time.Second
	// jitter is the share by which a wait is off. It spreads a cluster's nodes out after they all lost one API server.
	jitter = 0.2
	// The server ends a watch after between one and two of these, so that a dead one is not trusted for ever.
	watchLife = 30 * time.Minute
	// pageSize is in objects. A real Node has about 20 KiB.
	pageSize = 250
)

// Follower is told of a set of objects, in the server's order and on one goroutine.
type Follower[T Object] struct {
	Listed  func(all []T)                // the whole set, at first and whenever changes were missed
	Changed func(object T, deleted bool) // one change since
	Failed  func(error)                  // a read failed, so what is known may be stale until the next Listed
	Trim    func(T) T                    // if set, cuts each object down as soon as it is read
}

func (f Follower[T]) kept(object T) T {
	if f.Trim == nil {
		return object
	}
	return f.Trim(object)
}

// Follow keeps f told of the objects that match a field selector until the context ends. It lists
// them once and then holds one watch. It keeps no copy, and says when it is blind. client-go's Reflector,
// on which informers rest, and its RetryWatcher do not: they retry a refused connection in silence.
func (r Resource[T]) Follow(ctx context.Context, clk *clock.Clock, fieldSelector string, f Follower[T]) {
	var version string
	pauses := retry.Doubling(leastPause, mostPause)
	pauses.RandomizationFactor = jitter
	for {
		began := clk.Now()
		var err error
		if version == "" {
			version, err = r.list(ctx, fieldSelector, f)
		}
		if err == nil {
			version, err = r.watch(ctx, fieldSelector, version, f)
		}
		if ctx.Err() != nil {
			return
		}
		if clk.Now().Sub(began) > mostPause {
			pauses.Reset()
		}
		if err != nil {
			version = ""
			if !apierrors.IsResourceExpired(err) && !apierrors.IsGone(err) {
				f.Failed(err)
			}
		}
		if clk.Sleep(ctx, pauses.NextBackOff()) != nil {
			return
		}
	}
}

// List returns the objects that match a field selector. It asks for the newest state,
// never for what one API server happens to have cached.
func (r Resource[T]) List(ctx context.Context, fieldSelector string) (all []T, err error) {
	_, err = r.list(ctx, fieldSelector, Follower[T]{Listed: func(listed []T) { all = listed }})
	return all, err
}

// FollowOne is [Resource.Follow] for the object with a name. It reports each version, nil while
// there is no such object, or the error of a read.
func (r Resource[T]) FollowOne(ctx context.Context, clk *clock.Clock, name string, report func(T, error)) {
	var none T
	r.Follow(ctx, clk, fields.OneTermEqualSelector("metadata.name", name).String(), Follower[T]{
		Listed: func(all []T) { report(append(all, none)[0], nil) },
		Changed: func(object T, deleted bool) {
			if deleted {
				object = none
			}
			report(object, nil)
		},
		Failed: func(err error) { report(none, err) },
	})
}

// list reads page by page, so that neither the time nor the memory of one request grows with the cluster.
// All pages are of one version. If the server has let go of that before the last, the error is "expired".
func (r Resource[T]) list(ctx context.Context, fieldSelector string, f Follower[T]) (version string, err error) {
	var all []T
	for options := (&metav1.ListOptions{FieldSelector: fieldSelector, Limit: pageSize}); ; {
		list := r.newList()
		if err := r.request("GET").VersionedParams(options, r.client.parameters).Timeout(requestTimeout).Do(ctx).Into(list); err != nil {
			return "", err
		}
		// With a copy of each, an object that is kept does not hold on to its page.
		if err := meta.EachListItemWithAlloc(list, func(item runtime.Object) error {
			object, err := as[T](item)
			if err == nil {
				all = append(all, f.kept(object))
			}
			return err
		}); err != nil {
			return "", err
		}
		page, err := meta.ListAccessor(list)
		if err != nil {
			return "", err
		}
		if options.Continue = page.GetContinue(); options.Continue == "" {
			f.Listed(all)
			return page.GetResourceVersion(), nil
		}
	}
}

// watch returns the version from which the next watch should go on.
func (r Resource[T]) watch(ctx context.Context, fieldSelector, version string, f Follower[T]) (string, error) {
	life := watchLife + rand.N(watchLife)
	ctx, cancel := context.WithTimeout(ctx, life+requestTimeout)
	defer cancel()
	options := &metav1.ListOptions{
		FieldSelector: fieldSelector, ResourceVersion: version,
		Watch: true, AllowWatchBookmarks: true, TimeoutSeconds: new(int64(life.Seconds())),
	}
	opened, from := time.Now(), version
	stream, err := r.request("GET").VersionedParams(options, r.client.parameters).Watch(ctx)
	if err != nil {
		return "", err
	}
	defer stream.Stop()
	for event := range stream.ResultChan() {
		if event.Type == watch.Error {
			return "", apierrors.FromObject(event.Object)
		}
		object, err := as[T](event.Object)
		if err != nil {
			return "", err
		}
		version = object.GetResourceVersion()
		if event.Type != watch.Bookmark {
			f.Changed(f.kept(object), event.Type == watch.Deleted)
		}
	}
	// client-go reports a connection that is cut while the watch opens as a watch with no events.
	if version == from && time.Since(opened) < time.Second {
		return "", errors.New("the watch ended as soon as it began")
	}
	return version, nil
}

func as[T runtime.Object](answer runtime.Object) (T, error) {
	object, ok := answer.(T)
	if !ok {
		return object, fmt.Errorf("the API server sent a %T for a %T", answer, object)
	}
	return object, nil
}
