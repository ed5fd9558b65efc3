package cmwriter

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/resourceversion"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/npuguard/npuguard/internal/bus/shell"
	"github.com/npuguard/npuguard/internal/model/deviceinfo"
	"github.com/npuguard/npuguard/internal/model/stamp"
	"github.com/npuguard/npuguard/internal/model/words"
)

const (
	conditionRepair corev1.NodeConditionType = "NPUNeedsRepair"
	// maxConditionMessage has room for a cause for each chip of the largest node.
	maxConditionMessage = 8 << 10
)

var errNoNode = errors.New("the cluster has no Node named")

// NodeStore is the way to one Node.
type NodeStore interface {
	// Watch is as that of [Store].
	Watch(ctx context.Context, report func(*corev1.Node, error))
	// Patch returns the Node as it then is.
	Patch(ctx context.Context, body []byte) (*corev1.Node, error)
}

// nodeObject is the cache of the Node, and the progress of its patches.
type nodeObject struct {
	pace
	store   NodeStore
	cached  *corev1.Node // nil until it is read, and while there is none
	problem error
	settled bool // nothing has changed since the Node was last found as it should be

	// A patch that the server accepts and a webhook undoes is not repeated until the Node changes.
	lastPatch   nodePatch
	lastVersion string
}

// mayNotExist is false for a Node that cannot be read: the chips are offered all the same.
func (o *nodeObject) mayNotExist() bool {
	return o != nil && o.cached == nil && (o.problem == nil || errors.Is(o.problem, errNoNode))
}

// waitingFor says what keeps the Node from being as it should be. Volcano uses no chip of a node that lacks our annotations.
func (o *nodeObject) waitingFor() []string {
	switch {
	case o == nil:
	case o.problem != nil:
		return []string{"a read of the Node: " + words.Clip(o.problem.Error(), maxMessage)}
	case o.cached == nil:
		return []string{"a read of the Node"}
	case o.failure != nil && !o.settled:
		return []string{"a patch of the Node: " + words.Clip(o.failure.Error(), maxMessage)}
	}
	return nil
}

// take keeps the newer version, as the answer to a patch and the watch's report of it come in either order.
func (o *nodeObject) take(object *corev1.Node) {
	if object != nil && o.cached != nil {
		if order, err := resourceversion.CompareResourceVersion(object.ResourceVersion, o.cached.ResourceVersion); err == nil && order < 0 {
			return
		}
	}
	o.cached, o.settled = object, false
}

// nodePatch is what must change on the Node.
type nodePatch struct {
	labels, annotations map[string]string
	condition           corev1.NodeCondition // without times; the zero value for no change
}

func (p nodePatch) equal(other nodePatch) bool {
	return maps.Equal(p.labels, other.labels) && maps.Equal(p.annotations, other.annotations) && p.condition == other.condition
}

func followNode(sh *shell.Shell, name string, s NodeStore) *nodeObject {
	o := &nodeObject{store: s}
	sh.Go(func(ctx context.Context) error {
		s.Watch(ctx, func(object *corev1.Node, err error) {
			_ = sh.Tell(ctx, func(*shell.Step) { // fails only when the service stops
				if object == nil && err == nil {
					err = fmt.Errorf("%w %q: is --node-name right?", errNoNode, name)
				}
				if err != nil && o.problem == nil && !errors.As(err, &LoggedError{}) {
					sh.Log.Warn("cannot read the Node, so its labels and repair marks wait", "cause", err)
				}
				o.problem = err
				o.take(object)
			})
		})
		return nil
	})
	return o
}

func (s *service) patchNode(step *shell.Step) {
	o := s.object
	if o == nil || o.cached == nil || o.settled || !o.ready(step) {
		return
	}
	patch := s.nodePatch(o.cached)
	if patch.equal(nodePatch{}) || (o.cached.ResourceVersion == o.lastVersion && patch.equal(o.lastPatch)) {
		o.settled = true
		return
	}
	body, err := patch.encode(repairCondition(o.cached), step.Now())
	var patched *corev1.Node
	o.busy = true
	s.request(step, func(ctx context.Context) error {
		if err == nil {
			patched, err = o.store.Patch(ctx, body)
		}
		return err
	}, func(step *shell.Step, err error) {
		if err == nil && o.cached != nil {
			o.lastPatch, o.lastVersion = patch, patched.ResourceVersion
			o.take(patched)
		}
		o.done(step, spacing, err, s.sh.Log, "patch the Node")
	})
}

func (s *service) nodePatch(object *corev1.Node) (patch nodePatch) {
	if inventory := s.health().GetInventory(); len(inventory.GetChips()) > 0 {
		patch.labels = lacking(object.Labels, deviceinfo.NodeLabels(inventory, object.Labels))
		// One odd string from the driver would have the whole patch refused, repair mark and all.
		maps.DeleteFunc(patch.labels, func(_, value string) bool { return len(validation.IsValidLabelValue(value)) > 0 })
		patch.annotations = lacking(object.Annotations, deviceinfo.NodeAnnotations(inventory))
	}
	if s.resetter == nil {
		return patch
	}
	marks := deviceinfo.Marked(s.resetter)
	if old, present := object.Annotations[deviceinfo.AnnotationResetInfo]; present || len(marks) > 0 {
		if info := deviceinfo.RenderResetInfo(old, s.health(), marks); info != old {
			patch.annotations = overlay(patch.annotations, map[string]string{deviceinfo.AnnotationResetInfo: info})
		}
	}
	want := corev1.NodeCondition{Type: conditionRepair, Status: corev1.ConditionFalse, Reason: "NoChipMarked", Message: "no chip needs repair"}
	var causes []string
	if inventory := s.health().GetInventory(); inventory.GetMissingOverdue() {
		want.Reason, causes = "ChipsMissing", []string{describeMissing(inventory)}
	}
	for _, mark := range s.resetter.GetRepairs() {
		want.Reason, causes = "ChipMarked", append(causes, s.describeMark(mark))
	}
	if len(causes) > 0 {
		want.Status, want.Message = corev1.ConditionTrue, words.Clip(strings.Join(causes, "; "), maxConditionMessage)
	}
	if have := repairCondition(object); have.Status != want.Status || have.Reason != want.Reason || have.Message != want.Message {
		patch.condition = want
	}
	return patch
}

func repairCondition(object *corev1.Node) corev1.NodeCondition {
	if i := slices.IndexFunc(object.Status.Conditions, func(c corev1.NodeCondition) bool { return c.Type == conditionRepair }); i >= 0 {
		return object.Status.Conditions[i]
	}
	return corev1.NodeCondition{}
}

// encode does not marshal a Node, whose zero fields would erase what kubelet reports.
func (p nodePatch) encode(old corev1.NodeCondition, now stamp.Stamp) ([]byte, error) {
	var body struct {
		Metadata struct {
			Labels      map[string]string `json:"labels,omitempty"`
			Annotations map[string]string `json:"annotations,omitempty"`
		} `json:"metadata"`
		Status struct {
			Conditions []corev1.NodeCondition `json:"conditions,omitempty"`
		} `json:"status"`
	}
	body.Metadata.Labels, body.Metadata.Annotations = p.labels, p.annotations
	if c := p.condition; c.Type != "" {
		c.LastHeartbeatTime, c.LastTransitionTime = metav1.NewTime(now.Wall), metav1.NewTime(now.Wall)
		if c.Status == old.Status {
			c.LastTransitionTime = old.LastTransitionTime
		}
		body.Status.Conditions = []corev1.NodeCondition{c}
	}
	return json.Marshal(body)
}
