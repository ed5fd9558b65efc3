package cmwriter

import (
	"bytes"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/npuguard/npuguard/internal/model/deviceinfo"
	"github.com/npuguard/npuguard/internal/model/words"
	"github.com/npuguard/npuguard/services/cmwriter/core"
)

// component is the incumbent's, by which people's filters select these Events.
const component = "device-plugin"

func plainConfigMap(object *corev1.ConfigMap) *core.ConfigMap {
	if object == nil {
		return nil
	}
	plain := &core.ConfigMap{
		Object: deviceinfo.Object{Data: object.Data, Annotations: object.Annotations}, Version: object.ResourceVersion,
		Labelled: object.Labels[deviceinfo.ConsumerLabel] == "true", Managed: len(object.ManagedFields) > 0,
	}
	for _, value := range object.BinaryData {
		plain.BinaryBytes += len(value)
	}
	for _, entry := range object.ManagedFields {
		if entry.FieldsV1 != nil && bytes.Contains(entry.FieldsV1.GetRawBytes(), []byte(`"f:`+deviceinfo.KeyIsolated+`"`)) {
			plain.Editor = entry.Manager
			break
		}
	}
	return plain
}

// nextConfigMap keeps all else that the stored version has, its resourceVersion too.
func nextConfigMap(node string, stored *corev1.ConfigMap, content deviceinfo.Object) *corev1.ConfigMap {
	object := stored.DeepCopy()
	if object == nil {
		object = &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: deviceinfo.Name(node), Namespace: deviceinfo.Namespace}}
	}
	object.ManagedFields = nil // which tells the server to keep them
	object.Data, object.Annotations = content.Data, content.Annotations
	metav1.SetMetaDataLabel(&object.ObjectMeta, deviceinfo.ConsumerLabel, "true")
	return object
}

// TrimNode cuts a Node down to what the cmwriter reads.
func TrimNode(object *corev1.Node) *corev1.Node {
	return &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: object.Name, ResourceVersion: object.ResourceVersion, Labels: object.Labels, Annotations: object.Annotations},
		Status:     corev1.NodeStatus{Conditions: []corev1.NodeCondition{repairCondition(object)}},
	}
}

func plainNode(object *corev1.Node) *core.Node {
	if object == nil {
		return nil
	}
	c := repairCondition(object)
	return &core.Node{
		Version: object.ResourceVersion, Labels: object.Labels, Annotations: object.Annotations,
		Repair: core.Condition{Status: string(c.Status), Reason: c.Reason, Message: c.Message, Since: c.LastTransitionTime.Time},
	}
}

func repairCondition(object *corev1.Node) corev1.NodeCondition {
	if i := slices.IndexFunc(object.Status.Conditions, func(c corev1.NodeCondition) bool { return c.Type == core.ConditionRepair }); i >= 0 {
		return object.Status.Conditions[i]
	}
	return corev1.NodeCondition{}
}

func eventObject(node, pod string, e core.Event) *corev1.Event {
	// kubectl describe finds a Node's Events by a UID that is its name, as kubelet gives them.
	about := corev1.ObjectReference{Kind: "Node", Name: node, UID: types.UID(node)}
	if pod != "" && e.AboutPod {
		about = corev1.ObjectReference{Kind: "pod", Namespace: deviceinfo.Namespace, Name: pod}
	}
	object := &corev1.Event{
		ObjectMeta:     metav1.ObjectMeta{Name: e.Name, Namespace: deviceinfo.Namespace},
		InvolvedObject: about, Type: corev1.EventTypeNormal, Reason: e.Reason, Action: e.Action, Message: e.Message,
		EventTime: metav1.NewMicroTime(e.Time), Source: corev1.EventSource{Component: component, Host: node},
		ReportingController: component, ReportingInstance: words.Clip(about.Name, core.MaxWord),
	}
	if e.Warning {
		object.Type = corev1.EventTypeWarning
	}
	return object
}
