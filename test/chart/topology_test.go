//go:build chart

package chart

import (
	"slices"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"

	"github.com/npuguard/npuguard/internal/config/topofiles"
	"github.com/npuguard/npuguard/internal/model/pick"
	"github.com/npuguard/npuguard/internal/testkit/bustest"
)

func TestTheDetectorIsGivenTheFoldersOfTopology(t *testing.T) {
	for values, want := range map[string][2]string{
		"": {"/proc/1/root" + topofiles.NICMapPath, ""},
		",hostPaths.nicMap=,hostPaths.rasNetRoot=/share":                 {"", "/share/cluster"},
		",hostPaths.nicMap=/etc,hostPaths.rasNetRoot=/share,dryRun=true": {"/proc/1/root/etc/npu-nic-mapping.json", ""},
	} {
		var set appsv1.DaemonSet
		for text := range strings.SplitSeq(mustRender(t, enough+values), "\n---\n") {
			if strings.Contains(text, "templates/detector.yaml") {
				bustest.Must(t, yaml.Unmarshal([]byte(text), &set))
			}
		}
		pod := set.Spec.Template.Spec
		// A folder that kubelet must make keeps the pod from starting on a read-only root.
		if slices.ContainsFunc(pod.Volumes, func(v corev1.Volume) bool { return v.HostPath != nil && strings.HasPrefix(v.HostPath.Path, "/user") }) || !pod.HostPID {
			t.Errorf("with %q the detector has a mount under /user, or no way to the host's root", values)
		}
		nicMap := pick.First(pod.Containers[0].Env, func(v corev1.EnvVar) bool { return v.Name == "NPUGUARD_NIC_MAP" }).Value
		copies := slices.Contains(pod.Containers[0].Args, "--ras-net-root-path=/ras-net")
		if got := [2]string{nicMap, onHost(set, "/ras-net/cluster")}; got != want || copies != (want[1] != "") {
			t.Errorf("with %q the detector has %q, and copies: %v", values, got, copies)
		}
	}
}
