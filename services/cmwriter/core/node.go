package core

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/resourceversion"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/npuguard/npuguard/internal/model/deviceinfo"
	"github.com/npuguard/npuguard/internal/model/pick"
	"github.com/npuguard/npuguard/internal/model/stamp"
)

var errNoNode = errors.New("the cluster has no Node named")

// TrimNode cuts a Node down to what a machine reads.
func TrimNode(object *corev1.Node) *corev1.Node {
	return &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{
			Name: object.Name, ResourceVersion: object.ResourceVersion,
			Labels: only(object.Labels, deviceinfo.OurLabel), Annotations: only(object.Annotations, deviceinfo.OurAnnotation),
		},
		Status: corev1.NodeStatus{
			Conditions: pick.All(object.Status.Conditions, ourCondition),
			NodeInfo:   corev1.NodeSystemInfo{BootID: object.Status.NodeInfo.BootID},
			Addresses:  pick.All(object.Status.Addresses, internal),
			Capacity:   onlyFormer(object.Status.Capacity), Allocatable: onlyFormer(object.Status.Allocatable),
		},
	}
}

// only makes a new map, as one that is emptied keeps its size.
func only(all map[string]string, wanted func(key string) bool) map[string]string {
	kept := map[string]string{}
	for key, value := range all {
		if wanted(key) {
			kept[key] = value
		}
	}
	return kept
}

func internal(a corev1.NodeAddress) bool { return a.Type == corev1.NodeInternalIP }

// nodePatch is what must change on the Node. It names nothing else, as a zero field would erase what kubelet reports.
type nodePatch struct {
	Metadata struct {
		Labels      entries `json:"labels,omitempty"`
		Annotations entries `json:"annotations,omitempty"`
	} `json:"metadata"`
	Status struct {
		Conditions  []corev1.NodeCondition `json:"conditions,omitempty"`
		Capacity    entries                `json:"capacity,omitempty"`
		Allocatable entries                `json:"allocatable,omitempty"`
	} `json:"status"`
}

// entries are labels, annotations or resources in a patch, where nil deletes one.
type entries map[string]*string

func (e entries) set(values map[string]string) {
	for key, value := range values {
		e[key] = &value
	}
}

func deleting(present map[string]string, unwanted func(key string) bool) entries {
	e := entries{}
	for key := range present {
		if unwanted(key) {
			e[key] = nil
		}
	}
	return e
}

func (p nodePatch) encode() string {
	text, _ := json.Marshal(p) // nothing in it can fail
	return string(text)
}

// nodeCache is our copy of the Node, and the progress of its patches.
type nodeCache struct {
	pace
	object  *corev1.Node // nil until it is read, and while there is none
	problem error
	settled bool // nothing has changed since the Node was last found as it should be
	needs   []need

	droppedFormer bool // a patch has removed [formerResource] since the start

	// A patch that the server accepts and a webhook undoes is not repeated until the Node changes.
	lastPatch, lastVersion string
}

// ReadNode takes the next version of the Node, nil for none, or why it cannot be read.
func (m *Machine) ReadNode(_ stamp.Stamp, object *corev1.Node, err error) {
	shared := err != nil && m.afar() // all nodes share the watch, which speaks for them
	if object == nil && err == nil {
		err = fmt.Errorf("%w %q: is --node-name right?", errNoNode, m.cfg.Node)
	}
	if err != nil && m.node.problem == nil && !shared {
		m.warn("cannot read the Node, so its labels and repair marks wait", "cause", err)
	}
	m.node.problem = err
	m.takeNode(object)
}

// takeNode keeps the newer version, as the answer to a patch and the watch's report of it come in either order.
func (m *Machine) takeNode(object *corev1.Node) {
	if object != nil && m.node.object != nil {
		if order, err := resourceversion.CompareResourceVersion(object.ResourceVersion, m.node.object.ResourceVersion); err == nil && order < 0 {
			return
		}
	}
	m.node.object, m.node.settled = object, false
}

// mayNotExist is false for a Node that cannot be read: the chips are offered all the same.
func (n *nodeCache) mayNotExist() bool {
	return n.object == nil && (n.problem == nil || errors.Is(n.problem, errNoNode))
}

// nodeWaitsFor says what keeps the Node from being as it should be. Volcano uses no chip of a node that lacks our annotations.
func (m *Machine) nodeWaitsFor() []string {
	switch n := &m.node; {
	case !m.cfg.HasNode:
	case n.object == nil:
		return waitFor("a read of the Node", n.problem)
	case n.failure != nil && !n.settled:
		return waitFor("a patch of the Node", n.failure)
	}
	return nil
}

func (m *Machine) patchNode() {
	n := &m.node
	if n.object == nil || n.settled || !m.ready(&n.pace) {
		return
	}
	patch := m.nodePatch(n.object)
	timeless := patch.encode()
	if timeless == (nodePatch{}).encode() || (n.object.ResourceVersion == n.lastVersion && timeless == n.lastPatch) {
		n.settled = true
		return
	}
	for i := range patch.Status.Conditions {
		c := &patch.Status.Conditions[i]
		old, now := conditionOf(n.object, c.Type), metav1.NewTime(m.now.Wall)
		if c.LastHeartbeatTime, c.LastTransitionTime = now, now; c.Status == old.Status {
			c.LastTransitionTime = old.LastTransitionTime
		}
	}
	n.busy = true
	m.ask(Request{Kind: PatchNode, Patch: []byte(patch.encode())}, func(a Answer) {
		if a.Err == nil && n.object != nil {
			n.lastPatch, n.lastVersion = timeless, a.Node.ResourceVersion
			n.droppedFormer = n.droppedFormer || patch.Status.Capacity != nil
			m.takeNode(TrimNode(a.Node))
		}
		m.done(&n.pace, a.Err)
	})
}

// nodePatch leaves out the conditions' times.
func (m *Machine) nodePatch(object *corev1.Node) (patch nodePatch) {
	meta, inventory := &patch.Metadata, m.health.GetInventory()
	meta.Labels, meta.Annotations = deleting(object.Labels, deviceinfo.LeftoverLabel), deleting(object.Annotations, deviceinfo.LeftoverAnnotation)
	if len(inventory.GetChips()) > 0 {
		labels := lacking(object.Labels, deviceinfo.NodeLabels(inventory, object.Labels))
		// One odd string from the driver would have the whole patch refused, repair mark and all.
		maps.DeleteFunc(labels, func(_, value string) bool { return len(validation.IsValidLabelValue(value)) > 0 })
		meta.Labels.set(labels)
		meta.Annotations.set(lacking(object.Annotations, deviceinfo.NodeAnnotations(inventory, pick.First(object.Status.Addresses, internal).Address)))
		m.node.dropFormer(&patch, object.Status, inventory)
	}
	if m.resetter == nil {
		return patch
	}
	marks := deviceinfo.Marked(m.resetter)
	if old, present := object.Annotations[deviceinfo.AnnotationResetInfo]; present || len(marks) > 0 {
		if info := deviceinfo.RenderResetInfo(old, m.health, marks); info != old {
			meta.Annotations[deviceinfo.AnnotationResetInfo] = &info
		}
	}
	patch.Status.Conditions = m.conditions(object)
	return patch
}
