package dra

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"time"

	resourceapi "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/util/resourceversion"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/kubernetes"
	resourceclient "k8s.io/client-go/kubernetes/typed/resource/v1"

	"github.com/npuguard/npuguard/internal/host/retry"
	"github.com/npuguard/npuguard/services/allocator/claims"
)

// All in real time.
const (
	// The wait before the slices are listed again doubles between these two.
	leastPause, mostPause = 50 * time.Millisecond, 5 * time.Second
	// The server ends a watch after between one and two of these, so that a dead one is not trusted for ever.
	watchLife = 30 * time.Minute
)

// publisher keeps the node's slices. The library's controller will not do: it learns that taints are dropped only
// by storing a bad chip without one, and it takes 30 s to make again the slices that kubelet deletes at its start.
type publisher struct {
	claims.Setting
	api resourceclient.ResourceSliceInterface

	have      map[string]*resourceapi.ResourceSlice // as last read or written, by name
	taints    map[uint32]resourceapi.DeviceTaint    // of each chip that is out
	dropped   bool                                  // the cluster drops taints
	probed    bool                                  // that has been asked since the watch began
	accepted  bool                                  // kubelet has registered the driver, so slices may be made
	withdrawn bool
}

func newPublisher(s claims.Setting, client kubernetes.Interface) *publisher {
	return &publisher{Setting: s, api: client.ResourceV1().ResourceSlices()}
}

func (p *publisher) own() metav1.ListOptions {
	return metav1.ListOptions{FieldSelector: fields.Set{
		resourceapi.ResourceSliceSelectorDriver: claims.Driver, resourceapi.ResourceSliceSelectorNodeName: p.Node,
	}.String()}
}

func (p *publisher) list(ctx context.Context) (version string, err error) {
	ctx, cancel := context.WithTimeout(ctx, requestLimit)
	defer cancel()
	list, err := p.api.List(ctx, p.own())
	if apierrors.IsNotFound(err) {
		return "", errors.New("the cluster does not serve resource.k8s.io/v1: --allocation=dra needs Kubernetes 1.34 or later")
	} else if err != nil {
		return "", fmt.Errorf("list the ResourceSlices: %w", err)
	}
	p.have = map[string]*resourceapi.ResourceSlice{}
	for i := range list.Items {
		p.have[list.Items[i].Name] = &list.Items[i]
	}
	return list.ResourceVersion, nil
}

func (p *publisher) withdraw(ctx context.Context) error {
	if p.withdrawn {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, requestLimit)
	defer cancel()
	_, err := p.list(ctx)
	if err == nil {
		err = p.keepOnly(ctx, nil)
	}
	p.withdrawn = err == nil
	return err
}

// run corrects the slices that exist at once, and makes none until kubelet has accepted the driver.
func (p *publisher) run(ctx context.Context, accepted <-chan struct{}) {
	p.accepted, p.withdrawn = false, false
	for pauses := retry.Doubling(leastPause, mostPause); ; {
		began := time.Now()
		err := p.follow(ctx, accepted)
		if time.Since(began) > mostPause {
			pauses.Reset()
		}
		// The watch had yet to show another's write. That is no problem, and the next list mends it.
		if raced := apierrors.IsConflict(err) || apierrors.IsResourceExpired(err); err != nil && !raced && ctx.Err() == nil {
			p.Books.Published(ctx, claims.Publication{TaintsDropped: p.dropped, Problem: err.Error()})
		}
		if !retry.Pause(ctx, pauses.NextBackOff()) {
			return
		}
	}
}

// follow lasts as long as one watch. A gate changes only when the API server restarts, which ends the watch.
func (p *publisher) follow(ctx context.Context, accepted <-chan struct{}) error {
	life := watchLife + rand.N(watchLife)
	ctx, cancel := context.WithTimeout(ctx, life+requestLimit)
	defer cancel()
	options := p.own()
	var err error
	if options.ResourceVersion, err = p.list(ctx); err != nil {
		return err
	}
	options.TimeoutSeconds, p.probed = new(int64(life.Seconds())), false
	stream, err := p.api.Watch(ctx, options)
	if err != nil {
		return fmt.Errorf("watch the ResourceSlices: %w", err)
	}
	defer stream.Stop()
	for {
		o, changed := p.Books.ClaimOffer()
		if err := p.publish(ctx, o); err != nil {
			return err
		}
		p.Books.Published(ctx, claims.Publication{Chips: o.Chips, TaintsDropped: p.dropped})
		for due := false; !due; {
			select {
			case <-changed:
				due = true
			case <-accepted:
				p.accepted, due = true, true
			case event, open := <-stream.ResultChan():
				slice, ok := event.Object.(*resourceapi.ResourceSlice)
				if !open {
					return nil
				} else if !ok {
					return fmt.Errorf("watch the ResourceSlices: %w", apierrors.FromObject(event.Object))
				}
				due = p.note(slice, event.Type == watch.Deleted)
			}
		}
	}
}

// note takes a change from the watch, and reports whether it is news. The echo of our own write is none.
func (p *publisher) note(slice *resourceapi.ResourceSlice, deleted bool) (news bool) {
	if known := p.have[slice.Name]; known != nil {
		if order, err := resourceversion.CompareResourceVersion(slice.ResourceVersion, known.ResourceVersion); err == nil && order <= 0 {
			return false
		}
	}
	if p.have[slice.Name] = slice; deleted {
		delete(p.have, slice.Name)
	}
	return true
}

func (p *publisher) publish(ctx context.Context, o claims.Offer) error {
	ctx, cancel := context.WithTimeout(ctx, requestLimit)
	defer cancel()
	if p.stamp(o); len(p.taints) > 0 && (!p.probed || len(p.outdated(p.wanted(o))) > 0) {
		p.probe(ctx)
	}
	err := p.write(ctx, p.wanted(o))
	if errors.Is(err, errDropped) { // another API server than the one that was probed
		p.dropped = true
		err = p.write(ctx, p.wanted(o))
	}
	return err
}

// wanted returns the slices by name. They share a generation, which moves on when the set of slices changes.
func (p *publisher) wanted(o claims.Offer) map[string]resourceapi.ResourceSliceSpec {
	taints := p.taints
	if p.dropped {
		taints = nil
	}
	specs, generation := sliceSpecs(p.Node, o, taints), int64(1)
	for _, slice := range p.have {
		pool := slice.Spec.Pool
		if pool.ResourceSliceCount != int64(len(specs)) {
			pool.Generation++
		}
		generation = max(generation, pool.Generation)
	}
	all := map[string]resourceapi.ResourceSliceSpec{}
	for i, spec := range specs {
		spec.Pool.Generation = generation
		all[sliceName(p.Node, i)] = spec
	}
	return all
}

func (p *publisher) outdated(wanted map[string]resourceapi.ResourceSliceSpec) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(wanted)), func(name string) bool {
		if slice := p.have[name]; slice != nil {
			return equality.Semantic.DeepEqual(slice.Spec, wanted[name])
		}
		return !p.accepted
	})
}

func (p *publisher) write(ctx context.Context, wanted map[string]resourceapi.ResourceSliceSpec) error {
	// Any other is Huawei's, which shows every chip as sound.
	if err := p.keepOnly(ctx, wanted); err != nil {
		return err
	}
	for _, name := range p.outdated(wanted) {
		stored, err := p.store(ctx, name, wanted[name])
		if err != nil {
			return fmt.Errorf("write the ResourceSlice %s: %w", name, err)
		}
		if p.have[name] = stored; tainted(wanted[name]) && !tainted(stored.Spec) {
			return errDropped
		}
	}
	return nil
}

func (p *publisher) store(ctx context.Context, name string, spec resourceapi.ResourceSliceSpec) (*resourceapi.ResourceSlice, error) {
	if old := p.have[name]; old != nil {
		return p.api.Update(ctx, &resourceapi.ResourceSlice{ObjectMeta: old.ObjectMeta, Spec: spec}, metav1.UpdateOptions{})
	}
	node, err := p.Kube.Nodes().Get(ctx, p.Node)
	if err != nil {
		return nil, err
	}
	owner := metav1.OwnerReference{APIVersion: "v1", Kind: "Node", Name: node.Name, UID: node.UID, Controller: new(true)}
	meta := metav1.ObjectMeta{Name: name, OwnerReferences: []metav1.OwnerReference{owner}}
	return p.api.Create(ctx, &resourceapi.ResourceSlice{ObjectMeta: meta, Spec: spec}, metav1.CreateOptions{})
}

func (p *publisher) keepOnly(ctx context.Context, wanted map[string]resourceapi.ResourceSliceSpec) error {
	for name := range p.have {
		if _, kept := wanted[name]; kept {
			continue
		}
		if err := p.api.Delete(ctx, name, metav1.DeleteOptions{}); err != nil && !apierrors.IsNotFound(err) {
			return fmt.Errorf("delete the ResourceSlice %s: %w", name, err)
		}
		delete(p.have, name)
	}
	return nil
}
