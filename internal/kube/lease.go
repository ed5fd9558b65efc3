package kube

import (
	"context"
	"log/slog"
	"sync/atomic"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"k8s.io/utils/ptr"

	"github.com/npuguard/npuguard/internal/host/clock"
	"github.com/npuguard/npuguard/internal/model/stamp"
)

// resignTimeout is all that an absent API server can add to a shutdown, in real time.
const resignTimeout = 10 * time.Second

// failingPause is the longest pause between two claims that fail.
const failingPause = 500 * time.Millisecond

// Election chooses one leader by a Lease. It follows the protocol of client-go's leaderelection,
// which cannot be imported without the whole clientset. No two clocks are ever compared: a standby
// takes over when it has seen no renewal for Duration, and a leader stops at two thirds of that.
type Election struct {
	Client          *Client
	Namespace, Name string
	Holder          string        // unique to this process
	Duration        time.Duration // whole seconds
	Clock           *clock.Clock
	Log             *slog.Logger

	seen   string // the version of the Lease that was last read,
	seenAt stamp.Stamp
	until  atomic.Pointer[stamp.Stamp]
}

// Leading reports whether no standby can have taken over yet. A process that was frozen learns it here before its context ends.
func (e *Election) Leading() bool {
	until := e.until.Load()
	return until != nil && e.Clock.Now().Until(*until) > 0
}

// Run calls lead for each term that this process wins, until the context ends. The term's context
// ends with the term. If lead returns before that, the Lease is given up.
func (e *Election) Run(ctx context.Context, lead func(context.Context)) {
	for failing := false; ctx.Err() == nil; _ = e.Clock.Sleep(ctx, e.pause(failing)) {
		won, err := e.claim(ctx)
		if err != nil && !failing && ctx.Err() == nil {
			e.Log.Warn("cannot read or take the Lease; trying again", "lease", e.Name, "cause", err)
		}
		if failing = err != nil; won {
			e.serve(ctx, lead)
		}
	}
}

// pause is short while the API server is away, as no node's news gets out until someone leads again.
func (e *Election) pause(failing bool) time.Duration {
	if failing {
		return min(e.Duration/5, failingPause)
	}
	return e.Duration / 5
}

func (e *Election) serve(ctx context.Context, lead func(context.Context)) {
	e.Log.Info("leading", "lease", e.Name, "holder", e.Holder)
	term, end := context.WithCancel(ctx)
	renewing := make(chan struct{})
	go func() {
		defer close(renewing)
		defer end()
		e.renew(term)
	}()
	lead(term)
	end()
	<-renewing
	e.until.Store(nil)
	e.resign(ctx)
	e.Log.Info("no longer leading", "lease", e.Name)
}

// resign frees the Lease. If it fails, a standby waits the Lease out.
func (e *Election) resign(ctx context.Context) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), resignTimeout)
	defer cancel()
	for {
		lease, err := e.read(ctx)
		if err != nil || ptr.Deref(lease.Spec.HolderIdentity, "") != e.Holder {
			return
		}
		lease.Spec.HolderIdentity = nil
		// A renewal that was cut short may still land.
		if !apierrors.IsConflict(e.write(ctx, lease)) {
			return
		}
	}
}

// renew returns when the term is over.
func (e *Election) renew(term context.Context) {
	for {
		attempt, cancel := e.Clock.WithDeadline(term, *e.until.Load())
		won, err := false, e.Clock.Sleep(attempt, e.Duration/5)
		if err == nil {
			won, err = e.claim(attempt)
		}
		cancel()
		if term.Err() != nil {
			return
		}
		if !e.Leading() || (!won && err == nil) {
			e.Log.Warn("lost the Lease", "lease", e.Name, "cause", err)
			return
		}
	}
}

// claim takes or renews the Lease, unless another holds it.
func (e *Election) claim(ctx context.Context) (won bool, err error) {
	began := e.Clock.Now()
	lease, err := e.read(ctx)
	if apierrors.IsNotFound(err) {
		lease, err = &coordinationv1.Lease{ObjectMeta: metav1.ObjectMeta{Name: e.Name}}, nil
	}
	if err != nil {
		return false, err
	}
	if lease.ResourceVersion != e.seen {
		e.seen, e.seenAt = lease.ResourceVersion, e.Clock.Now()
	}
	spec, now := &lease.Spec, metav1.NewMicroTime(began.Wall)
	if holder := ptr.Deref(spec.HolderIdentity, ""); holder != e.Holder {
		if holder != "" && began.Sub(e.seenAt) < time.Duration(ptr.Deref(spec.LeaseDurationSeconds, 0))*time.Second {
			return false, nil
		}
		spec.HolderIdentity, spec.AcquireTime, spec.LeaseTransitions = &e.Holder, &now, new(ptr.Deref(spec.LeaseTransitions, -1)+1)
	}
	spec.RenewTime, spec.LeaseDurationSeconds = &now, new(int32(e.Duration/time.Second))
	if err := e.write(ctx, lease); err != nil {
		return false, err
	}
	e.until.Store(new(began.Add(e.Duration * 2 / 3)))
	return true, nil
}

func (e *Election) leases(verb string) *rest.Request {
	return e.Client.rest.Verb(verb).AbsPath("/apis", coordinationv1.SchemeGroupVersion.String()).Namespace(e.Namespace).Resource("leases")
}

func (e *Election) read(ctx context.Context) (*coordinationv1.Lease, error) {
	lease := &coordinationv1.Lease{}
	return lease, exchangeJSON(ctx, e.leases("GET").Name(e.Name), nil, lease)
}

// write creates a Lease that has no version, and otherwise replaces that version.
func (e *Election) write(ctx context.Context, lease *coordinationv1.Lease) error {
	request := e.leases("PUT").Name(e.Name)
	if lease.ResourceVersion == "" {
		request = e.leases("POST")
	}
	return exchangeJSON(ctx, request, lease, &struct{}{})
}
