package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/npuguard/npuguard/internal/testkit/bustest"
	"github.com/npuguard/npuguard/internal/testkit/kubelettest"
	"github.com/npuguard/npuguard/test/rig"
)

func TestAJobIsServedUnderTheIncumbentsFlags(t *testing.T) {
	t.Parallel()
	const chips = "huawei.com/Ascend910"
	dir := t.TempDir()
	obstacle := filepath.Join(dir, "restore")
	bustest.Must(t, os.WriteFile(obstacle, nil, 0o644))
	api := bench.Kube(t).Client.CoreV1()
	for _, object := range []*corev1.ConfigMap{
		{ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: "reset-config-llm", Labels: map[string]string{"reset": "true"}}, Data: map[string]string{"reset.json": "{}"}},
		{ObjectMeta: metav1.ObjectMeta{Namespace: "kube-system", Name: "steptime-dtpgroup"}, Data: map[string]string{"any": `{"data":{"PerfDumpPath":"/perf"}}`}},
	} {
		_, err := api.ConfigMaps(object.Namespace).Create(t.Context(), object, metav1.CreateOptions{})
		bustest.Must(t, err)
		defer func() {
			bustest.Must(t, api.ConfigMaps(object.Namespace).Delete(t.Context(), object.Name, metav1.DeleteOptions{}))
		}()
	}
	n := newOffering(t, rig.Options{Args: []string{"-volcanoType=true", "-enableSlowNode=true", "--job-files-dir", dir}})
	pod, err := api.Pods("default").Create(t.Context(), &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{
			GenerateName: "llm-", Labels: map[string]string{"volcano.sh/job-name": "llm"},
			Annotations: map[string]string{chips: "Ascend910-5", "predicate-time": "1"},
		},
		Spec: corev1.PodSpec{NodeName: n.Name, Containers: []corev1.Container{{
			Name: "main", Image: "job", Resources: corev1.ResourceRequirements{Limits: corev1.ResourceList{chips: resource.MustParse("1")}},
		}}},
	}, metav1.CreateOptions{})
	bustest.Must(t, err)
	resp, err := n.kubelet.Admit(t.Context(), kubelettest.Pod{Namespace: pod.Namespace, Name: pod.Name}, 1)
	if envs := resp.GetEnvs(); envs["ASCEND_VISIBLE_DEVICES"] != "5" || envs["PERF_DUMP_PATH"] != "/perf" {
		t.Errorf("the container got %v, %v", envs, err)
	}

	bustest.Eventually(t, "status to name the folder that cannot be written", func() bool {
		out, _ := n.Command("status").CombinedOutput()
		return strings.Contains(string(out), "default.reset-config-llm")
	})
	bustest.Must(t, os.Remove(obstacle))
	bustest.Eventually(t, "the job's file, and the metric to say so", func() bool {
		bustest.Must(t, n.Clock.Advance(time.Second))
		text, _ := os.ReadFile(filepath.Join(dir, "restore/reset/default.reset-config-llm/reset.json"))
		return string(text) == "{}" && strings.Contains(rig.Get(t, n.URL()+"/metrics"), `npuguard_jobs_served{node="`+n.Name+`"} 1`)
	})
}
