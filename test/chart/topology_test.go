//go:build chart

package chart

import (
	"slices"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	"sigs.k8s.io/yaml"

	"github.com/npuguard/npuguard/internal/config/topofiles"
	"github.com/npuguard/npuguard/internal/testkit/bustest"
)

func TestTheDetectorIsGivenTheFoldersOfTopology(t *testing.T) {
	for values, want := range map[string][2]string{
		"": {topofiles.NICMapPath, ""},
		",hostPaths.nicMap=,hostPaths.rasNetRoot=/share":                 {"", "/share/cluster"},
		",hostPaths.nicMap=/etc,hostPaths.rasNetRoot=/share,dryRun=true": {"/etc/npu-nic-mapping.json", ""},
	} {
		var set appsv1.DaemonSet
		for text := range strings.SplitSeq(mustRender(t, enough+values), "\n---\n") {
			if strings.Contains(text, "templates/detector.yaml") {
				bustest.Must(t, yaml.Unmarshal([]byte(text), &set))
			}
		}
		copies := slices.Contains(set.Spec.Template.Spec.Containers[0].Args, "--ras-net-root-path=/ras-net")
		if got := [2]string{onHost(set, topofiles.NICMapPath), onHost(set, "/ras-net/cluster")}; got != want || copies != (want[1] != "") {
			t.Errorf("with %q the detector has %q, and copies: %v", values, got, copies)
		}
	}
}
