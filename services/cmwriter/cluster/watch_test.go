package cluster

import (
	"strconv"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/npuguard/npuguard/internal/kube"
	"github.com/npuguard/npuguard/internal/model/deviceinfo"
	"github.com/npuguard/npuguard/services/cmwriter/core"
)

func TestNodeWakesItsLoopOnlyForWhatThatReads(t *testing.T) {
	var unused kube.Resource[*corev1.Node]
	w := newWatch(unused, func(n *corev1.Node) string { return n.Name }, core.TrimNode, sameNode)
	node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: "a", Labels: map[string]string{}, Annotations: map[string]string{}}}
	w.listed([]*corev1.Node{w.kept(node)})
	var woken bool
	r := w.follow("a", func(haste) { woken = true })
	w.read("a", r)
	for version, step := range []struct {
		what   string
		change func()
		wakes  bool
	}{
		{"kubelet's heartbeat", func() { node.Status.Conditions = []corev1.NodeCondition{{Type: corev1.NodeReady}} }, false},
		{"another's label", func() { node.Labels["zone"] = "b" }, false},
		{"another's annotation", func() { node.Annotations["note"] = "b" }, false},
		{"our label", func() { node.Labels[deviceinfo.LabelChipName] = "910B" }, true},
		{"its removal", func() { delete(node.Labels, deviceinfo.LabelChipName) }, true},
		{"our annotation", func() { node.Annotations[deviceinfo.AnnotationResetInfo] = "{}" }, true},
		{"a boot", func() { node.Status.NodeInfo.BootID = "next" }, true},
		{"an address", func() { node.Status.Addresses = []corev1.NodeAddress{{Type: corev1.NodeInternalIP}} }, true},
	} {
		step.change()
		node.ResourceVersion, woken = strconv.Itoa(version+1), false
		w.changed(w.kept(node), false)
		if read := w.read("a", r); woken != step.wakes || (read != nil) != step.wakes {
			t.Errorf("%s: woken is %v, and the loop reads %v", step.what, woken, read)
		}
	}
}
