package jobfiles

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"pgregory.net/rapid"
)

func TestWhichFoldersAPodClaims(t *testing.T) {
	const job, chips = "volcano.sh/job-name", "huawei.com/Ascend910"
	for name, c := range map[string]struct {
		labels          map[string]string
		resource, mount string
		subPath         string
		phase           corev1.PodPhase
		want            string
	}{
		"the first label":    {labels: map[string]string{"deploy-name": "c", "training.kubeflow.org/job-name": "b"}, resource: chips, want: "b:true b:true"},
		"an empty label":     {labels: map[string]string{job: "", "deploy-name": "c"}, resource: chips},
		"a custom resource":  {labels: map[string]string{job: "a"}, resource: "example.com/chip", want: "a:true a:true"},
		"a 310P":             {labels: map[string]string{job: "a"}, resource: "huawei.com/Ascend310P", want: "a:false a:false"},
		"no chips":           {labels: map[string]string{job: "a"}, want: "a:false a:false"},
		"one that has ended": {labels: map[string]string{job: "a"}, resource: chips, phase: corev1.PodFailed, want: "a:false a:false"},
		"a mount":            {mount: "/user/restore/reset/team.reset-config-a/", want: "a:true"},
		"a subPath":          {mount: "/user/restore/reset", subPath: "team.reset-config-a", want: "a:true"},
		"a foreign mount":    {mount: "/user/cluster-info/datatrace-config/other.data-trace-a", want: "a:false"},
		"a path for a label": {labels: map[string]string{job: "a/../../b"}, resource: chips},
	} {
		pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: "team", Labels: c.labels}, Status: corev1.PodStatus{Phase: c.phase}}
		pod.Spec.Volumes = []corev1.Volume{{}, {Name: "host", VolumeSource: corev1.VolumeSource{HostPath: &corev1.HostPathVolumeSource{Path: c.mount}}}}
		pod.Spec.InitContainers = []corev1.Container{{VolumeMounts: []corev1.VolumeMount{{Name: "host", SubPath: c.subPath}, {SubPath: "team.reset-config-x"}}}}
		if c.resource != "" {
			pod.Annotations = map[string]string{c.resource: "any"}
			pod.Spec.Containers = []corev1.Container{{Resources: corev1.ResourceRequirements{Limits: corev1.ResourceList{corev1.ResourceName(c.resource): {}}}}}
		}
		var got []string
		for _, claim := range claimsOf(pod) {
			got = append(got, fmt.Sprint(claim.job, ":", claim.reads))
		}
		if strings.Join(got, " ") != c.want {
			t.Errorf("%s: got %v, want %s", name, got, c.want)
		}
	}
}

func TestANameIsOneElementOfAPathAndOneJobsAlone(t *testing.T) {
	text := rapid.OneOf(rapid.StringMatching(`[ab./\x00_-]{0,5}`), rapid.StringMatching(`a{1,70}`), rapid.Just("a.reset-config-b"))
	rapid.Check(t, func(t *rapid.T) {
		k := rapid.SampledFrom(kinds()).Draw(t, "kind")
		f, ok := k.folder(text.Draw(t, "namespace"), text.Draw(t, "job"))
		if !ok {
			return
		}
		if back, _ := k.parse(f.name()); back != f || !filepath.IsLocal(f.name()) || strings.ContainsAny(f.name(), "/\x00") || len(f.draft()) > 255 {
			t.Fatalf("%+v is %q, which is read as %+v", f, f.name(), back)
		}
	})
}
