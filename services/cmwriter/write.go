package cmwriter

import (
	"context"
	"errors"
	"maps"
	"strconv"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/npuguard/npuguard/internal/clip"
	"github.com/npuguard/npuguard/internal/deviceinfo"
	"github.com/npuguard/npuguard/internal/shell"
	"github.com/npuguard/npuguard/internal/span"
	"github.com/npuguard/npuguard/internal/stamp"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

const (
	heartbeat = 5 * time.Minute
	// resetAftermath is how long after a reset's end a change of health still counts as its result.
	resetAftermath = 10 * time.Second
)

// writer is the progress of the ConfigMap's writes.
type writer struct {
	pace
	synced bool // whether the ConfigMap has been up to date since the start
}

func (n *node) writingWaitsFor() []string {
	switch w := &n.writer; {
	case n.gate.failure != nil:
		return []string{"the health to be confirmed: " + clip.Text(n.gate.failure.Error(), maxMessage)}
	case w.failure != nil:
		return []string{"a write of the ConfigMap: " + clip.Text(w.failure.Error(), maxMessage)}
	case !w.synced:
		return []string{"the first write of the ConfigMap"}
	}
	return nil
}

// write begins a write if the ConfigMap is out of date or the heartbeat is due, and one is allowed.
func (n *node) write(step *shell.Step) {
	w := &n.writer
	if len(n.state.Orders) > 0 || n.target.echo != nil || !w.ready(step) || !reached(step, stamp.From(n.state.Attempted).Add(spacing)) {
		return
	}
	health, episode := n.withShortFaults(step)
	live := n.target.content()
	current := n.target.object != nil && upToDate(n.target.object, n.render(health, live.Written()))
	if current {
		w.synced, w.failure = true, nil
		n.shown(step, episode)
		n.skipOldReset(step)
		if !reached(step, stamp.From(n.state.Written).Add(heartbeat)) {
			n.gate.failure = nil
			return
		}
	}
	if (current || n.kind == deviceinfo.WriterCluster) && !n.cleared(step) {
		return
	}

	// The time is on disk before it is used, so no restart and no step of the wall clock can repeat it.
	began := step.Now()
	updateTime := max(began.Wall.Unix(), n.state.UpdateTime+1, live.UpdateTime()+1)
	n.state.UpdateTime, n.state.Attempted, w.busy = updateTime, began.Proto(), true
	step.Changed()
	object := n.merge(n.render(health, updateTime))
	report, resets, until := n.target.reports, n.resetter, n.gate.until
	n.request(step, func(ctx context.Context) error {
		// The step has been saved since the node answered, and that lasts as long as the hub is away.
		if n.kind == deviceinfo.WriterCluster && n.sh.Clock.Now().Until(until) == 0 {
			return errLapsed
		}
		return n.target.store.write(ctx, object)
	}, func(step *shell.Step, err error) {
		now := step.Now()
		n.state.Attempted = now.Proto()
		step.Changed()
		if err == nil {
			n.state.Written, w.synced = now.Proto(), true
			n.shown(step, episode)
			n.traceResets(step, resets, began, updateTime)
		}
		if err == nil || errors.Is(err, errChanged) {
			n.target.outdated(report)
			err = nil
		} else {
			n.state.FailedWrites++
		}
		w.done(step, spacing, err, n.sh.Log, "write the ConfigMap")
	})
}

func (n *node) render(health *pb.Health, updateTime int64) deviceinfo.Object {
	object := deviceinfo.Render(health, n.resetter.GetResetting(), updateTime)
	object.Annotations[deviceinfo.AnnotationWriter] = string(n.kind)
	return object
}

func upToDate(object *corev1.ConfigMap, want deviceinfo.Object) bool {
	return object.Labels[deviceinfo.ConsumerLabel] == "true" &&
		len(lacking(object.Data, want.Data)) == 0 && len(lacking(object.Annotations, want.Annotations)) == 0
}

// lacking returns the entries of want that have does not hold.
func lacking(have, want map[string]string) map[string]string {
	lacks := map[string]string{}
	for key, value := range want {
		if got, ok := have[key]; !ok || got != value {
			lacks[key] = value
		}
	}
	return lacks
}

// merge lays our entries over the mirrored object, which keeps those of others and its resourceVersion.
func (n *node) merge(ours deviceinfo.Object) *corev1.ConfigMap {
	object := n.target.object.DeepCopy()
	if object == nil {
		object = &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: deviceinfo.Name(n.name), Namespace: deviceinfo.Namespace}}
	}
	object.Labels = overlay(object.Labels, map[string]string{deviceinfo.ConsumerLabel: "true"})
	object.Annotations = overlay(object.Annotations, ours.Annotations)
	object.Data = overlay(object.Data, ours.Data)
	return object
}

func overlay(base, top map[string]string) map[string]string {
	if base == nil {
		return top
	}
	maps.Copy(base, top)
	return base
}

// traceResets gives a write a span in the reset that was under way, and in one whose end it is the first to report.
func (n *node) traceResets(step *shell.Step, resets *pb.ResetterState, began stamp.Stamp, updateTime int64) {
	trace := func(reset *pb.Reset, phase string) {
		parent, name := span.Context(reset.GetTraceparent()), strconv.FormatInt(updateTime, 10)
		if parent.Valid() {
			step.Trace(span.Span{
				Context: parent.Child("write " + name), Parent: parent, Name: "write ConfigMap", Start: began.Wall, End: step.Now().Wall,
				Attributes: map[string]string{"configmap": deviceinfo.Name(n.name), "update_time": name, "reset.id": reset.GetId(), "reset.phase": phase},
			})
		}
	}
	trace(resets.GetCurrent(), "under way")
	if last := resets.GetLast().GetInfo(); last != nil && last.GetId() != n.state.ReportedReset {
		n.state.ReportedReset = last.GetId()
		trace(last, "finished")
	}
}

// skipOldReset keeps a later, unrelated write out of the trace of a reset that changed nothing.
func (n *node) skipOldReset(step *shell.Step) {
	last := n.resetter.GetLast()
	if id := last.GetInfo().GetId(); last != nil && id != n.state.ReportedReset {
		left := min(time.UnixMilli(last.GetFinishedMs()).Add(resetAftermath).Sub(step.Now().Wall), resetAftermath)
		if reached(step, step.Now().Add(left)) {
			n.state.ReportedReset = id
			step.Changed()
		}
	}
}
