//go:build chart

package chart

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/npuguard/npuguard/internal/model/pick"
	"github.com/npuguard/npuguard/internal/testkit/bustest"
)

const canaries = `
faultConfig:
  configMapName: faults
  byLabel:
    - {name: canary, configMapName: next, selector: {matchLabels: {ring: first, rack: a}}}
    - name: old
      configMapName: lenient
      selector: {matchExpressions: [{key: rack, operator: NotIn, values: [b]}, {key: aged, operator: Exists}]}
`

const twoZones = `
affinity:
  nodeAffinity:
    requiredDuringSchedulingIgnoredDuringExecution:
      nodeSelectorTerms:
        - matchExpressions: [{key: servertype, operator: DoesNotExist}]
        - {}
        - matchExpressions: [{key: aged, operator: Exists}]
`

// everyNode gives each combination of the labels that matter.
func everyNode() []labels.Set {
	nodes := []labels.Set{{"workerselector": "dls-worker-node"}}
	for key, values := range map[string][]string{"ring": {"first", "second"}, "rack": {"a", "b"}, "aged": {""}, "servertype": {"soc"}} {
		for _, node := range nodes {
			for _, value := range values {
				nodes = append(nodes, labels.Merge(node, labels.Set{key: value}))
			}
		}
	}
	return nodes
}

func runsOn(t *testing.T, pod corev1.PodSpec, node labels.Set) bool {
	return slices.ContainsFunc(pod.Affinity.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution.NodeSelectorTerms, func(term corev1.NodeSelectorTerm) bool {
		selector, err := metav1.LabelSelectorAsSelector(&metav1.LabelSelector{
			MatchLabels: pod.NodeSelector,
			MatchExpressions: pick.Each(term.MatchExpressions, func(e corev1.NodeSelectorRequirement) metav1.LabelSelectorRequirement {
				return metav1.LabelSelectorRequirement{Key: e.Key, Operator: metav1.LabelSelectorOperator(e.Operator), Values: e.Values}
			}),
		})
		bustest.Must(t, err)
		return len(term.MatchExpressions) > 0 && selector.Matches(node)
	})
}

func isConfig(v corev1.Volume) bool { return v.Name == "config" }

// configOf names the ConfigMaps whose files the pod gets. Of two files with one name, kubelet gives it the later.
func configOf(pod *corev1.PodSpec) string {
	switch config := pick.First(pod.Volumes, isConfig); {
	case config.ConfigMap != nil:
		return config.ConfigMap.Name
	case config.Projected != nil:
		return strings.Join(pick.Each(config.Projected.Sources, func(s corev1.VolumeProjection) string { return s.ConfigMap.Name }), "+")
	}
	return ""
}

func TestEachNodeHasOneCopyWithItsOwnPolicy(t *testing.T) {
	c := cluster{t, bench.Kube(t)}
	c.mustHelm("install", "npuguard", chart, "--set", enough)
	defer c.mustHelm("uninstall", "npuguard", "--no-hooks")
	for _, values := range []string{canaries, canaries + twoZones} {
		file := filepath.Join(t.TempDir(), "values.yaml")
		bustest.Must(t, os.WriteFile(file, []byte(values), 0o600))
		c.mustHelm("upgrade", "npuguard", chart, "--values", file)
		sets, err := c.Client.AppsV1().DaemonSets(namespace).List(t.Context(), metav1.ListOptions{})
		bustest.Must(t, err)
		for _, node := range everyNode() {
			got := map[string][]string{}
			for _, set := range sets.Items {
				if pod := &set.Spec.Template.Spec; runsOn(t, *pod, node) {
					got[pod.Containers[0].Name] = append(got[pod.Containers[0].Name], configOf(pod))
				}
			}
			var want []string
			switch {
			case got["bus"] == nil:
			case node["ring"] == "first" && node["rack"] == "a":
				want = []string{"faults+next"}
			case node.Has("aged") && node["rack"] != "b":
				want = []string{"faults+lenient"}
			default:
				want = []string{"faults"}
			}
			for _, service := range []string{"upgrader", "detector", "hookrunner"} {
				if !slices.Equal(got[service], want) {
					t.Errorf("on a node with %v, the %s reads %v, want %v", node, service, got[service], want)
				}
			}
		}
		checkCopiesTakeTurns(t, sets.Items)
	}
}

// checkCopiesTakeTurns sees that the copies of a service differ only in where they run and what they read. So they have one
// state and one lock, and one port of the host, which the scheduler gives to one pod at a time.
func checkCopiesTakeTurns(t *testing.T, sets []appsv1.DaemonSet) {
	first := map[string]*corev1.PodSpec{}
	for _, set := range sets {
		pod := set.Spec.Template.Spec.DeepCopy()
		service := pod.Containers[0]
		pod.Affinity, pod.Volumes = nil, slices.DeleteFunc(pod.Volumes, isConfig)
		if other, ok := first[service.Name]; ok && !equality.Semantic.DeepEqual(pod, other) || !pod.HostNetwork || len(service.Ports) == 0 {
			t.Errorf("%s differs from the other copies, or holds no port of the host", set.Name)
		}
		first[service.Name] = pod
		for _, other := range sets {
			if other.Name != set.Name && labels.SelectorFromSet(set.Spec.Selector.MatchLabels).Matches(labels.Set(other.Spec.Template.Labels)) {
				t.Errorf("%s selects the pods of %s", set.Name, other.Name)
			}
		}
	}
}

func TestBadCanariesAreRefused(t *testing.T) {
	entry := func(i int, name string, selector ...string) string {
		fields := append([]string{"name=" + name, "configMapName=next"}, selector...)
		return strings.Join(pick.Each(fields, func(field string) string { return fmt.Sprintf(",faultConfig.byLabel[%d].%s", i, field) }), "")
	}
	const label = "selector.matchLabels.a=b"
	var wide string
	for i := range 5 {
		wide += entry(i, fmt.Sprint("n", i), label, "selector.matchLabels.c=d", "selector.matchLabels.e=f")
	}
	for values, complaint := range map[string]string{
		entry(0, "a"): "selector",
		entry(0, "a", label) + entry(1, "a", label): "twice",
		entry(0, "Canary", label):                   "/name",
		entry(0, "a", "selector.matchExpressions[0].key=a", "selector.matchExpressions[0].operator=In"): "values",
		entry(0, "a", "selector.matchExpressions[0].key=a", "selector.matchExpressions[0].operator=Gt"): "operator",
		wide: "fewer labels",
	} {
		if out, err := render("1.34.0", enough+values); err == nil || !strings.Contains(out, complaint) {
			t.Errorf("%s: want a refusal with %q, got %v: %.300s", values, complaint, err, out)
		}
	}
	mustRender(t, enough+",affinity.nodeAffinity=null"+entry(0, "a", label))
	if mustRender(t, enough) != mustRender(t, enough+",faultConfig.byLabel=null") {
		t.Error("the chart renders otherwise without the value, as after an upgrade with --reuse-values")
	}
}
