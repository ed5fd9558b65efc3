package cluster

import (
	"context"
	"sync"
	"time"

	"golang.org/x/time/rate"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/kubernetes/scheme"

	"github.com/npuguard/npuguard/internal/host/retry"
	"github.com/npuguard/npuguard/internal/model/deviceinfo"
)

const (
	// nodesPerSecond is about as fast as the one cmwriter of a cluster answers.
	nodesPerSecond = 50
	rewatchAfter   = 500 * time.Millisecond
	// asTheyAre is the version from which a watch begins with each object as it is, and so has missed nothing.
	asTheyAre = "0"
)

// Post sends orders, and hears all their answers through one watch.
type Post struct {
	client   *Client
	patience time.Duration
	pace     *rate.Limiter
	// Close ends the watch. That outlives an interrupt, as a withdrawal is still to be heard of.
	Close func()

	mu      sync.Mutex
	inboxes map[string]chan deviceinfo.Object // by node; each holds only the newest version
}

// Listen opens the watch for these nodes. Patience is how long each has to answer.
func (c *Client) Listen(ctx context.Context, nodes []string, patience time.Duration) (*Post, error) {
	options := metav1.ListOptions{Watch: true, ResourceVersion: asTheyAre, LabelSelector: ours}
	if len(nodes) == 1 {
		options.LabelSelector, options.FieldSelector = "", fields.OneTermEqualSelector("metadata.name", deviceinfo.Name(nodes[0])).String()
	} else {
		// To be sent a fleet's ConfigMaps again would hold up the answers, and the server ends a watch that falls behind.
		var present corev1.ConfigMapList
		if err := configMaps(c.core.Get()).VersionedParams(&metav1.ListOptions{Limit: 1}, scheme.ParameterCodec).Do(ctx).Into(&present); err != nil {
			return nil, plain(err, "list"+inOurs, operator)
		}
		options.ResourceVersion = present.ResourceVersion
	}
	watching, cancel := context.WithCancel(context.WithoutCancel(ctx))
	open := func() (watch.Interface, error) {
		return configMaps(c.core.Get()).VersionedParams(&options, scheme.ParameterCodec).Watch(watching)
	}
	opened := context.AfterFunc(ctx, cancel)
	w, err := open()
	if opened(); err != nil {
		cancel()
		return nil, plain(err, "watch"+inOurs, operator)
	}
	var running sync.WaitGroup
	p := &Post{
		client: c, patience: patience, pace: rate.NewLimiter(nodesPerSecond, nodesPerSecond),
		inboxes: map[string]chan deviceinfo.Object{}, Close: func() { cancel(); running.Wait() },
	}
	running.Go(func() {
		for p.deliver(w, &options.ResourceVersion); retry.Pause(watching, rewatchAfter); {
			if w, err := open(); err == nil { // else the orders run out of patience, and say so
				p.deliver(w, &options.ResourceVersion)
			} else if refused(err) {
				options.ResourceVersion = asTheyAre
			}
		}
	})
	return p, nil
}

// deliver reads a watch to its end, and leaves in from the version at which the next must begin.
func (p *Post) deliver(w watch.Interface, from *string) {
	defer w.Stop()
	for event := range w.ResultChan() {
		cm, ok := event.Object.(*corev1.ConfigMap)
		if !ok { // an error, such as that the version is too old
			*from = asTheyAre
			return
		}
		if *from != asTheyAre { // whose first objects come in no order
			*from = cm.ResourceVersion
		}
		if node, object, ok := objectOf(cm); ok {
			p.hand(node, object)
		}
	}
}

// hand never blocks.
func (p *Post) hand(node string, object deviceinfo.Object) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if inbox := p.inboxes[node]; inbox != nil {
		select {
		case <-inbox:
		default:
		}
		inbox <- object
	}
}

// inbox gets the versions of a node's ConfigMap until it is left.
func (p *Post) inbox(node string) (_ <-chan deviceinfo.Object, leave func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.inboxes[node] = make(chan deviceinfo.Object, 1)
	return p.inboxes[node], func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		delete(p.inboxes, node)
	}
}
