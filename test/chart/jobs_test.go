//go:build chart

package chart

import (
	"slices"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/npuguard/npuguard/internal/kube"
	"github.com/npuguard/npuguard/internal/testkit/bustest"
	"github.com/npuguard/npuguard/services/allocator/jobfiles"
	"github.com/npuguard/npuguard/services/allocator/slownode"
)

const volcano = enough + ",volcano.enabled=true"

func TestOnlyJobFilesGrantTheRightToEveryConfigMap(t *testing.T) {
	for values, on := range map[string]bool{
		enough: false, volcano: true, volcano + ",volcano.jobFiles=false": false, volcano + ",dryRun=true": false,
		volcano + ",volcano.jobFiles=null,hostPaths.jobFiles=null,slowNode=null": true, // as after --reuse-values
	} {
		manifest := mustRender(t, values)
		for _, part := range []string{"name: npuguard-job-files", "path: /user/restore/reset\n", `mountPath: "/user/cluster-info/datatrace-config"`} {
			if strings.Contains(manifest, part) != on {
				t.Errorf("%s: want %q: %t", values, part, on)
			}
		}
		if off := strings.Contains(manifest, `{name: NPUGUARD_JOB_FILES_DIR, value: ""}`); off != (!on && values != enough) {
			t.Errorf("%s: the allocator is told to keep no files: %t", values, off)
		}
	}
}

func TestTheAllocatorMayReadWhatJobsNeed(t *testing.T) {
	c := cluster{t, bench.Kube(t)}
	c.mustHelm("install", "npuguard", chart, "--set", enough+",slowNode=true")
	defer c.mustHelm("uninstall", "npuguard", "--no-hooks")
	pod := c.onNode("allocator", "jobs")
	defer func() {
		bustest.Must(t, c.Client.CoreV1().Pods(namespace).Delete(t.Context(), pod.Name, *metav1.NewDeleteOptions(0)))
	}()
	client, err := kube.Connect(c.kubeconfig(pod))
	bustest.Must(t, err)
	lacks := func(need kube.Access) bool { may, _ := client.May(t.Context(), need); return !may }

	bustest.Eventually(t, "the right to the slow-node ConfigMap", func() bool {
		_, err := client.ConfigMaps(namespace).List(t.Context(), "metadata.name=steptime-dtpgroup")
		return err == nil && !slices.ContainsFunc(slownode.Access(), lacks)
	})
	if !lacks(kube.Access{Verb: "list", Resource: "configmaps", Namespace: namespace}) {
		t.Error("slowNode opens other ConfigMaps")
	}
	c.mustHelm("upgrade", "npuguard", chart, "--set", volcano)
	bustest.Eventually(t, "the right to jobs' ConfigMaps", func() bool { return !slices.ContainsFunc(jobfiles.Access(), lacks) })
}
