package kube

import (
	"context"
	"encoding/json"
	"log/slog"
	"sync/atomic"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/utils/ptr"

	"github.com/npuguard/npuguard/internal/clock"
	"github.com/npuguard/npuguard/internal/stamp"
)

// resignTimeout is all that an absent API server can add to a shutdown, in real time.
const resignTimeout = 10 * time.Second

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
	for failing := false; ctx.Err() == nil; _ = e.Clock.Sleep(ctx, e.Duration/5) {
		won, err := e.claim(ctx)
		if err != nil && !failing && ctx.Err() == nil {
			e.Log.Warn("cannot read or take the Lease; trying again", "lease", e.Name, "cause", err)
		}
		if failing = err != nil; won {
			e.serve(ctx, lead)
		}
	}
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
		lease, err := e.request(ctx, "GET", nil)
		if err != nil || ptr.Deref(lease.Spec.HolderIdentity, "") != e.Holder {
			return
		}
		lease.Spec.HolderIdentity = nil
		// A renewal that was cut short may still land.
		if _, err := e.request(ctx, "PUT", lease); !apierrors.IsConflict(err) {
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
	began, verb := e.Clock.Now(), "PUT"
	lease, err := e.request(ctx, "GET", nil)
	if apierrors.IsNotFound(err) {
		verb, lease, err = "POST", &coordinationv1.Lease{ObjectMeta: metav1.ObjectMeta{Name: e.Name}}, nil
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
	if _, err := e.request(ctx, verb, lease); err != nil {
		return false, err
	}
	e.until.Store(new(began.Add(e.Duration * 2 / 3)))
	return true, nil
}

// request speaks JSON, since the client's scheme knows only core/v1.
func (e *Election) request(ctx context.Context, verb string, lease *coordinationv1.Lease) (*coordinationv1.Lease, error) {
	request := e.Client.rest.Verb(verb).AbsPath("/apis", coordinationv1.SchemeGroupVersion.String()).Namespace(e.Namespace).Resource("leases").
		SetHeader("Content-Type", runtime.ContentTypeJSON).SetHeader("Accept", runtime.ContentTypeJSON).MaxRetries(0).Timeout(requestTimeout)
	if verb != "POST" {
		request.Name(e.Name)
	}
	if lease != nil {
		body, err := json.Marshal(lease)
		if err != nil {
			return nil, err
		}
		request.Body(body)
	}
	result := request.Do(ctx)
	if err := result.Error(); err != nil {
		return nil, err
	}
	data, _ := result.Raw()
	stored := &coordinationv1.Lease{}
	return stored, json.Unmarshal(data, stored)
}
