package cmwriter

import (
	"cmp"
	"context"
	"errors"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/npuguard/npuguard/internal/bus/shell"
	"github.com/npuguard/npuguard/internal/host/wakeup"
	"github.com/npuguard/npuguard/internal/model/deviceinfo"
	"github.com/npuguard/npuguard/internal/model/stamp"
	"github.com/npuguard/npuguard/internal/model/words"
)

// echoTimeout is how long, in real time, a watch may take to report a change that we know of.
const echoTimeout = 10 * time.Second

// errChanged means that a write was refused because the object is no longer the one that was read.
var errChanged = errors.New("the ConfigMap has changed since it was read")

// Store is where a ConfigMap is kept.
type Store interface {
	// Watch reports each version in order, and nil for none, until the context ends.
	// After a failure it reports again as soon as it can read.
	Watch(ctx context.Context, report func(*corev1.ConfigMap, error))
	// Write replaces the version that the object names, or makes the object if it names none.
	Write(ctx context.Context, object *corev1.ConfigMap) error
}

// mirror is the loop's copy of a ConfigMap. Only the store's reports change it, and never the
// answer to a write, so it cannot go back in time, and an edit cannot be seen twice.
type mirror struct {
	object  *corev1.ConfigMap // nil if there is none; never changed in place
	failure error
	retry   *stamp.Stamp // after a failure, when a hurried read may begin; nil once it has
	reports uint64       // counts the successful ones
	// echo is set while a write has shown the object to be out of date, and the next version has not been reported.
	echo *time.Timer

	store  Store
	reread wakeup.Signal
}

func newMirror(sh *shell.Shell, s Store) *mirror {
	m := &mirror{store: s, reread: wakeup.New()}
	sh.Go(func(ctx context.Context) error {
		Repeat(ctx, m.reread, 0, func(following context.Context) {
			s.Watch(following, func(object *corev1.ConfigMap, err error) {
				_ = sh.Tell(ctx, func(*shell.Step) { m.take(sh, object, err) }) // fails only when the service stops
			})
		})
		return nil
	})
	return m
}

// Repeat runs follow until the context ends, and begins it anew at each signal, but only once it has run for so long.
func Repeat(ctx context.Context, anew <-chan struct{}, least time.Duration, follow func(context.Context)) {
	for ctx.Err() == nil {
		following, stop := context.WithCancel(ctx)
		timer := time.AfterFunc(least, func() {
			defer stop()
			select {
			case <-anew:
			case <-ctx.Done():
			}
		})
		follow(following)
		timer.Stop()
	}
}

func (m *mirror) take(sh *shell.Shell, object *corev1.ConfigMap, err error) {
	switch {
	case errors.As(cmp.Or(err, m.failure), &LoggedError{}):
	case err != nil && m.failure == nil:
		sh.Log.Warn("cannot read the ConfigMap, so it is left alone; every chip stays as it is", "cause", err)
	case err == nil && m.failure != nil:
		sh.Log.Info("can read the ConfigMap again")
	}
	if m.failure, m.retry = err, nil; err != nil {
		m.retry = new(sh.Clock.Now().Add(HurriedPause))
		return
	}
	if m.echo != nil {
		m.echo.Stop()
	}
	m.object, m.echo = object, nil
	m.reports++
}

// outdated says that the store has moved on from a report. A watch that does not say so too is replaced.
func (m *mirror) outdated(report uint64) {
	if report == m.reports {
		m.echo = time.AfterFunc(echoTimeout, func() { m.reread.Raise() })
	}
}

func (m *mirror) current() bool { return m.reports > 0 && m.failure == nil }

func (m *mirror) waitingFor() string {
	if m.failure != nil {
		return "a read of the ConfigMap: " + words.Clip(m.failure.Error(), maxMessage)
	}
	return "a read of the ConfigMap"
}

// content is empty if there is no object.
func (m *mirror) content() deviceinfo.Object {
	if m.object == nil {
		return deviceinfo.Object{}
	}
	return deviceinfo.Object{Data: m.object.Data, Annotations: m.object.Annotations}
}
