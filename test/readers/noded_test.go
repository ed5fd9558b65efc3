package readers

import (
	"fmt"
	"os"
	"regexp"
	"strings"
	"testing"

	"sigs.k8s.io/yaml"

	"github.com/npuguard/npuguard/internal/model/role"
	"github.com/npuguard/npuguard/internal/testkit/bustest"
)

// nodeD reads nothing of ours, and shares the host's ports with us.
func nodeD() []demand {
	return []demand{
		{"its ports are free", only(a2), needsPorts}, // they are the same on every product
		{"a super pod to ping", only(a3, a5), needsSuperPod},
	}
}

func needsPorts(t *testing.T, _ *record) {
	free := func(owner, port string) {
		if port == "11255" || port == "11257" { // the second is the RDMA plugin's
			t.Errorf("%s takes port %s", owner, port)
		}
	}
	text, err := os.ReadFile("../../deploy/chart/values.yaml")
	bustest.Must(t, err)
	var values map[string]any
	bustest.Must(t, yaml.Unmarshal(text, &values))
	var ports int
	var visit func(path string, value any)
	visit = func(path string, value any) {
		if inner, nested := value.(map[string]any); nested {
			for key, value := range inner {
				visit(path+"."+key, value)
			}
		} else if strings.HasSuffix(strings.ToLower(path), "port") {
			ports++
			free("the chart's "+path, fmt.Sprint(value))
		}
	}
	if visit("values", values); ports < len(role.Services()) {
		t.Errorf("only %d ports were found in the chart", ports)
	}
	for _, command := range append(role.Services(), "run") {
		help, err := bench.Command(string(command), "--help").Output()
		defaults := regexp.MustCompile(`default "?[\d.]*:(\d+)`).FindAllSubmatch(help, -1)
		if err != nil || len(defaults) == 0 {
			t.Errorf("the help of %s names no port: %v", command, err)
		}
		for _, m := range defaults {
			free("npuguard "+string(command), string(m[1]))
		}
	}
}

// needsSuperPod makes the node's part of what ClusterD gives NodeD: the chips to ping, each by its id in the super pod.
func needsSuperPod(t *testing.T, r *record) {
	for _, m := range r.moments {
		targets := map[uint32]bool{}
		for _, d := range baseDevices(t, m.node) {
			if d.SuperDeviceID != nil {
				targets[*d.SuperDeviceID] = true
			}
		}
		info, says := r.versions[m.version].info(t), m.node.Annotations
		if len(targets) != r.chips || says["superPodID"] != fmt.Sprint(info.SuperPodID) || says["serverIndex"] != fmt.Sprint(info.ServerIndex) {
			t.Errorf("with %s there are %d chips to ping, the Node has %v, and the ConfigMap %+v", m.name, len(targets), says, info)
		}
	}
}
