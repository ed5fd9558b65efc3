package cmwriter

import (
	"context"
	"errors"
	"maps"
	"strconv"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/npuguard/npuguard/internal/bus/shell"
	"github.com/npuguard/npuguard/internal/model/deviceinfo"
	"github.com/npuguard/npuguard/internal/model/npu"
	"github.com/npuguard/npuguard/internal/model/stamp"
	"github.com/npuguard/npuguard/internal/model/tracespan"
	"github.com/npuguard/npuguard/internal/model/words"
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

func (s *service) writingWaitsFor() []string {
	switch w := &s.writer; {
	case s.gate.failure != nil:
		return []string{"the health to be confirmed: " + words.Clip(s.gate.failure.Error(), maxMessage)}
	case w.failure != nil:
		return []string{"a write of the ConfigMap: " + words.Clip(w.failure.Error(), maxMessage)}
	case !w.synced:
		return []string{"the first write of the ConfigMap"}
	}
	return nil
}

// write begins a write if the ConfigMap is out of date or the heartbeat is due, and one is allowed.
func (s *service) write(step *shell.Step) {
	w := &s.writer
	// An edit waits in the object until it is applied. While that cannot happen, bad news is written around it.
	aroundEdit := len(s.state.Orders) > 0
	if aroundEdit && (s.sentry == nil || !s.sentry.Troubled() || s.target.object == nil) {
		return
	}
	if s.target.echo != nil || !w.ready(step) || !reached(step, stamp.From(s.state.Attempted).Add(spacing)) {
		return
	}
	health, episode := s.withShortFaults(step)
	live, withheld := s.target.content(), s.withheld(step)
	render, written := s.render, live.Written()
	if aroundEdit {
		render, written = s.renderLists, live.UpdateTime()
	}
	current := s.target.object != nil && !s.state.MustRepeat && upToDate(s.target.object, render(health, withheld, written))
	if current {
		w.synced, w.failure = true, nil
		s.shown(step, episode)
		s.skipOldReset(step)
		if !reached(step, stamp.From(s.state.Written).Add(heartbeat)) {
			s.gate.failure = nil
			return
		}
	}
	if (current || s.kind == deviceinfo.WriterCluster) && !s.cleared(step) {
		return
	}

	// The time is on disk before it is used, so no restart and no step of the wall clock can repeat it.
	began := step.Now()
	updateTime := max(began.Wall.Unix(), s.state.UpdateTime+1, live.UpdateTime()+1)
	s.state.UpdateTime, s.state.Attempted, w.busy = updateTime, began.Proto(), true
	object := s.merge(render(health, withheld, updateTime))
	mends := s.target.object != nil && live.Spoiled() && !(deviceinfo.Object{Data: object.Data}).Spoiled()
	s.state.MustRepeat = s.state.MustRepeat || mends
	step.Changed()
	report, resets, until := s.target.reports, s.resetter, s.gate.until
	s.request(step, func(ctx context.Context) error {
		// The step has been saved since the node answered, and that lasts as long as the hub is away.
		if s.kind == deviceinfo.WriterCluster && s.sh.Clock.Now().Until(until) == 0 {
			return errLapsed
		}
		return s.target.store.Write(ctx, object)
	}, func(step *shell.Step, err error) {
		now := step.Now()
		s.state.Attempted = now.Proto()
		step.Changed()
		if err == nil {
			s.state.Written, s.state.MustRepeat, w.synced = now.Proto(), mends, true
			s.shown(step, episode)
			s.traceResets(step, resets, began, updateTime)
		}
		if err == nil || errors.Is(err, errChanged) {
			s.target.outdated(report)
			err = nil
		} else {
			s.state.FailedWrites++
		}
		w.done(step, spacing, err, s.sh.Log, "write the ConfigMap")
	})
}

func (s *service) render(health *pb.Health, withheld []uint32, updateTime int64) deviceinfo.Object {
	object := deviceinfo.RenderWithin(s.room(), health, withheld, updateTime)
	object.Follow(s.target.content(), health)
	object.KeepResets(s.target.content(), s.resetter.GetLedger())
	object.Annotations[deviceinfo.AnnotationWriter] = string(s.kind)
	return object
}

// room is how many bytes of the ConfigMap are ours.
func (s *service) room() int {
	binary := 0
	if s.target.object != nil {
		for _, value := range s.target.object.BinaryData {
			binary += len(value)
		}
	}
	return s.target.content().Room(binary)
}

// renderLists gives only what schedulers read, and nothing by which an edit is told.
func (s *service) renderLists(health *pb.Health, withheld []uint32, updateTime int64) deviceinfo.Object {
	// A name that was added is bad news already. One that was deleted stays out until that is applied.
	listed, _ := s.target.content().Listed(health) // a list that is refused adds nothing
	for _, chip := range health.GetChips() {
		chip.Unhealthy = chip.Unhealthy || listed[npu.ChipID(chip.GetChip().GetId())]
	}
	lists := s.render(health, withheld, updateTime).Data[deviceinfo.KeyDeviceInfo]
	return deviceinfo.Object{Data: map[string]string{deviceinfo.KeyDeviceInfo: lists}}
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
func (s *service) merge(ours deviceinfo.Object) *corev1.ConfigMap {
	object := s.target.object.DeepCopy()
	if object == nil {
		object = &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: deviceinfo.Name(s.name), Namespace: deviceinfo.Namespace}}
	}
	object.ManagedFields = nil // which tells the server to keep them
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
func (s *service) traceResets(step *shell.Step, resets *pb.ResetterState, began stamp.Stamp, updateTime int64) {
	trace := func(reset *pb.Reset, phase string) {
		parent, name := tracespan.Context(reset.GetTraceparent()), strconv.FormatInt(updateTime, 10)
		if parent.Valid() {
			step.Trace(tracespan.Span{
				Context: parent.Child("write " + name), Parent: parent, Name: "write ConfigMap", Start: began.Wall, End: step.Now().Wall,
				Attributes: map[string]string{"configmap": deviceinfo.Name(s.name), "update_time": name, "reset.id": reset.GetId(), "reset.phase": phase},
			})
		}
	}
	trace(resets.GetCurrent(), "under way")
	if last := resets.GetLast().GetInfo(); last != nil && last.GetId() != s.state.ReportedReset {
		s.state.ReportedReset = last.GetId()
		trace(last, "finished")
	}
}

// skipOldReset keeps a later, unrelated write out of the trace of a reset that changed nothing.
func (s *service) skipOldReset(step *shell.Step) {
	last := s.resetter.GetLast()
	if id := last.GetInfo().GetId(); last != nil && id != s.state.ReportedReset {
		left := min(time.UnixMilli(last.GetFinishedMs()).Add(resetAftermath).Sub(step.Now().Wall), resetAftermath)
		if reached(step, step.Now().Add(left)) {
			s.state.ReportedReset = id
			step.Changed()
		}
	}
}
