package cluster

import (
	"context"
	"fmt"
	"log/slog"
	"math"
	"sync"
	"sync/atomic"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	coordinationv1 "k8s.io/client-go/kubernetes/typed/coordination/v1"
	"k8s.io/client-go/tools/leaderelection"
	"k8s.io/client-go/tools/leaderelection/resourcelock"

	"github.com/npuguard/npuguard/internal/host/retry"
	"github.com/npuguard/npuguard/internal/host/wakeup"
	"github.com/npuguard/npuguard/internal/model/deviceinfo"
	"github.com/npuguard/npuguard/internal/model/shard"
)

// LeaseName names the Lease of the cluster's cmwriter, or of its first shard, beside the ConfigMaps. It is fixed, so that two installations cannot both lead.
const LeaseName = "npuguard-cmwriter"

// Election is client-go's leaderelection, with the fence that it lacks. It runs on real time. A standby
// takes over when it has seen no renewal for Duration, and a leader stops at two thirds of that.
type Election struct {
	Leases   coordinationv1.LeasesGetter
	Shard    shard.Shard
	Holder   string        // unique to this process
	Duration time.Duration // whole seconds
	Log      *slog.Logger

	until atomic.Pointer[time.Time] // the end of the term, unless it is renewed
}

// Leading reports whether no standby can have taken over yet. A process that was frozen learns it here before its term ends.
func (e *Election) Leading() bool {
	until := e.until.Load()
	return until != nil && time.Now().Before(*until)
}

// Run calls lead for each term that this process wins, until the context ends. The term's context
// ends with the term. If lead returns before that, the Lease is given up, and a standby gets a head start.
func (e *Election) Run(ctx context.Context, lead func(context.Context)) {
	for e.serve(ctx, lead); retry.Pause(ctx, e.Duration/5); {
		e.serve(ctx, lead)
	}
}

func (e *Election) serve(ctx context.Context, lead func(context.Context)) {
	term, end := context.WithCancel(ctx)
	defer end()
	lease := termLock{election: e, lapse: time.AfterFunc(math.MaxInt64, end), LeaseLock: &resourcelock.LeaseLock{
		Client: e.Leases, LeaseMeta: metav1.ObjectMeta{Namespace: deviceinfo.Namespace, Name: e.name()},
		LockConfig: resourcelock.ResourceLockConfig{Identity: e.Holder},
	}}
	defer lease.lapse.Stop()
	// The library frees the Lease when its context ends, which must wait until lead has ended its writes.
	holding, release := context.WithCancel(context.WithoutCancel(ctx))
	won := make(chan struct{})
	var electing sync.WaitGroup
	electing.Go(func() {
		leaderelection.RunOrDie(holding, leaderelection.LeaderElectionConfig{
			Lock: lease, LeaseDuration: e.Duration, RenewDeadline: e.tenure(), ReleaseOnCancel: true,
			RetryPeriod: e.Duration / 30, // short, as after an outage no node's news gets out until someone leads again
			Callbacks:   leaderelection.LeaderCallbacks{OnStartedLeading: func(context.Context) { close(won) }, OnStoppedLeading: end},
		})
	})
	if wakeup.Wait(term, won) {
		e.Log.Info("leading", "lease", e.name(), "holder", e.Holder)
		lead(term)
		e.Log.Info("no longer leading", "lease", e.name())
	}
	release()
	electing.Wait()
	e.until.Store(nil)
}

// name leaves out the number of shards, so that a shard has one leader while that changes.
func (e *Election) name() string {
	if e.Shard.Index == 0 {
		return LeaseName
	}
	return fmt.Sprintf("%s-%d", LeaseName, e.Shard.Index)
}

// tenure is how long a renewal lets the leader go on.
func (e *Election) tenure() time.Duration { return e.Duration * 2 / 3 }

// termLock counts a term from when its last renewal was sent. The library counts from the
// first that fails, so a leader that was frozen would go on beside its successor.
type termLock struct {
	*resourcelock.LeaseLock
	election *Election
	lapse    *time.Timer // ends the term
}

// Update also frees the Lease, which the library would do even when another has taken it unseen.
func (l termLock) Update(ctx context.Context, record resourcelock.LeaderElectionRecord) error {
	freeing, until := record.HolderIdentity == "", time.Now().Add(l.election.tenure())
	if freeing && !l.election.Leading() {
		return errNoLonger
	}
	err := l.LeaseLock.Update(ctx, record)
	if err == nil && !freeing {
		l.election.until.Store(&until)
		l.lapse.Reset(time.Until(until))
	}
	return err
}
