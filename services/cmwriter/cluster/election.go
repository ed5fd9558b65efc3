package cluster

import (
	"context"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	coordinationv1 "k8s.io/client-go/kubernetes/typed/coordination/v1"
	"k8s.io/client-go/tools/leaderelection"
	"k8s.io/client-go/tools/leaderelection/resourcelock"

	"github.com/npuguard/npuguard/internal/host/retry"
	"github.com/npuguard/npuguard/internal/model/deviceinfo"
)

const (
	// LeaseName names the Lease of the cluster's cmwriter, beside the ConfigMaps. It is fixed, so that two installations cannot both lead.
	LeaseName = "npuguard-cmwriter"
	// resignTimeout is all that an absent API server can add to a shutdown.
	resignTimeout = 10 * time.Second
	// failingPause is short, as no node's news gets out until someone leads again.
	failingPause = 500 * time.Millisecond
)

// Election chooses the leader with client-go's leaderelection, which runs on real time. A standby
// takes over when it has seen no renewal for Duration, and a leader stops at two thirds of that.
type Election struct {
	Leases   coordinationv1.LeasesGetter
	Holder   string        // unique to this process
	Duration time.Duration // whole seconds
	Log      *slog.Logger

	renewed atomic.Pointer[time.Time] // when the term's last renewal was sent; nil between terms
}

// Leading reports whether no standby can have taken over yet. A process that was frozen learns it here before its term ends.
func (e *Election) Leading() bool {
	renewed := e.renewed.Load()
	return renewed != nil && time.Since(*renewed) < e.Duration*2/3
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
	lease := &resourcelock.LeaseLock{
		Client: e.Leases, LeaseMeta: metav1.ObjectMeta{Namespace: deviceinfo.Namespace, Name: LeaseName},
		LockConfig: resourcelock.ResourceLockConfig{Identity: e.Holder},
	}
	// A standby's pauses are up to 2.2 periods, so it looks five times in a Duration.
	period, won := e.Duration/11, make(chan struct{})
	var electing sync.WaitGroup
	electing.Go(func() {
		leaderelection.RunOrDie(term, leaderelection.LeaderElectionConfig{
			Lock: termLock{lease, e, end}, LeaseDuration: e.Duration, RenewDeadline: e.Duration*2/3 - period, RetryPeriod: period,
			Callbacks: leaderelection.LeaderCallbacks{OnStartedLeading: func(context.Context) { close(won) }, OnStoppedLeading: end},
		})
	})
	select {
	case <-won:
		e.Log.Info("leading", "lease", LeaseName, "holder", e.Holder)
		lead(term)
	case <-term.Done():
	}
	end()
	if electing.Wait(); e.renewed.Swap(nil) != nil {
		e.resign(ctx, lease)
		e.Log.Info("no longer leading", "lease", LeaseName)
	}
}

// resign frees the Lease. If it fails, a standby waits the Lease out. The library's ReleaseOnCancel would
// free it while writes are still under way, and also when another has taken it unseen.
func (e *Election) resign(ctx context.Context, lease *resourcelock.LeaseLock) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), resignTimeout)
	defer cancel()
	for {
		record, _, err := lease.Get(ctx)
		if err != nil || record.HolderIdentity != e.Holder {
			return
		}
		// A renewal that was cut short may still land.
		if record.HolderIdentity = ""; !apierrors.IsConflict(lease.Update(ctx, *record)) {
			return
		}
	}
}

// termLock is the Lease as the library sees it during one term.
type termLock struct {
	*resourcelock.LeaseLock
	*Election
	end context.CancelFunc
}

// Get outlasts an outage, and ends the term as soon as the Lease is another's, where the library would go on to its deadline.
func (l termLock) Get(ctx context.Context) (*resourcelock.LeaderElectionRecord, []byte, error) {
	for first := true; ; first = false {
		record, raw, err := l.LeaseLock.Get(ctx)
		if err == nil && record.HolderIdentity != l.Holder && l.renewed.Load() != nil {
			l.Log.Warn("lost the Lease", "lease", LeaseName, "holder", record.HolderIdentity)
			l.end()
		}
		if err == nil || apierrors.IsNotFound(err) || !retry.Pause(ctx, failingPause) {
			return record, raw, err
		}
		if first {
			l.Log.Warn("cannot read the Lease; trying again", "lease", LeaseName, "cause", err)
		}
	}
}

func (l termLock) Create(ctx context.Context, record resourcelock.LeaderElectionRecord) error {
	return l.renew(ctx, record, l.LeaseLock.Create)
}

func (l termLock) Update(ctx context.Context, record resourcelock.LeaderElectionRecord) error {
	return l.renew(ctx, record, l.LeaseLock.Update)
}

// renew dates the record anew: the library's time is from before its Get, and a standby tells a renewal by that time.
func (l termLock) renew(ctx context.Context, record resourcelock.LeaderElectionRecord, write func(context.Context, resourcelock.LeaderElectionRecord) error) error {
	record.RenewTime = metav1.Now()
	err := write(ctx, record)
	if err == nil {
		l.renewed.Store(&record.RenewTime.Time)
	}
	return err
}
