package e2e

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/npuguard/npuguard/internal/config/configfile"
	"github.com/npuguard/npuguard/internal/driver/simulator"
	"github.com/npuguard/npuguard/internal/testkit/bustest"
	"github.com/npuguard/npuguard/internal/testkit/kubelettest"
	"github.com/npuguard/npuguard/test/rig"
)

func TestA310PNodeGoesFromCustomNamesToMixedInsert(t *testing.T) {
	t.Parallel()
	const vPro = "huawei.com/Ascend310P-VPro"
	kubelet, dev := kubelettest.New(t), t.TempDir()
	bustest.Must(t, os.WriteFile(filepath.Join(dev, "davinci_manager"), nil, 0o600))
	n := bench.NewNode(t, rig.Options{
		Chips: simulator.Config{Hardware: simulator.Ascend310P}, Kube: true, Args: []string{"--kubelet-dir", kubelet.Dir, "--dev-dir", dev},
	})
	offered := func(resource string, healthy ...string) {
		t.Helper()
		kubelet.Await(strings.Join(healthy, ","), func(v kubelettest.View) bool { return slices.Equal(v.Of(resource).Healthy(), healthy) })
	}
	maps := n.Kube.Client.CoreV1().ConfigMaps("kube-system")
	written := func(list, lists string) {
		t.Helper()
		bustest.Eventually(t, "the ConfigMap to list "+list+" and hold "+lists, func() bool {
			bustest.Must(t, n.Clock.Advance(time.Second))
			o, err := maps.Get(t.Context(), n.ConfigMapName(), metav1.GetOptions{})
			return err == nil && o.Data["ManuallySeparateNPU"] == list && strings.Contains(o.Data["DeviceInfoCfg"], lists) &&
				strings.Contains(o.Data["UpgradeFaultReason"], "80e18005")
		})
	}

	// Huawei's plugin has isolated a chip and given out another, under names that look like ranges.
	n.WriteConfig(configfile.NamesName, `[{"ResourceType":"Ascend310P","DevicePublicType":"acme.com/npu","DevicePublicNamePre":"my-310-"}]`)
	_, err := maps.Create(t.Context(), &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: n.ConfigMapName()}, Data: map[string]string{
		"ManuallySeparateNPU": "my-310-1",
		"UpgradeFaultReason":  `{"my-310-1":[{"upgrade_time":4102444800000,"fault_code":"80E18005","fault_level":"ManuallySeparateNPU","upgrade_type":"FaultFrequency"}]}`,
	}}, metav1.CreateOptions{})
	bustest.Must(t, err)
	kubelet.Hold(kubelettest.Pod{Namespace: "default", Name: "old"}, "acme.com/npu", "my-310-0")
	n.Start()
	offered("acme.com/npu", "my-310-0", "my-310-2", "my-310-3")
	operate(t, n, 0, "my-310-2", "isolate", "my-310-2", "--reason", "a loud fan")
	written("my-310-1,my-310-2", `"acme.com/npu":"my-310-3"`)

	// The last good file stays, across a restart too.
	n.Stop()
	n.WriteConfig(configfile.NamesName, `[{"ResourceType":"Ascend310P","DevicePublicType":"no.slash.in.it","DevicePublicNamePre":"other-"}]`)
	n.Args = append(n.Args, "-use310PMixedInsert=true")
	n.Start()
	operate(t, n, 0, "kubelet takes only", "status")
	operate(t, n, 0, "Ascend310P-VPro-3", "status")
	offered(vPro, "Ascend310P-VPro-3")
	written("my-310-1,my-310-2", `"acme.com/npu-Unhealthy":"Ascend310P-IPro-2,Ascend310P-V-1"`)

	n.WriteConfig(configfile.NamesName, `[]`)
	written("Ascend310P-1,Ascend310P-2", `"huawei.com/Ascend310P":""`)
	operate(t, n, 0, "Ascend310P-IPro-2", "release", "Ascend310P-IPro-2")
	offered("huawei.com/Ascend310P-IPro", "Ascend310P-IPro-2")
	resp, err := kubelet.AdmitOf(t.Context(), vPro, kubelettest.Pod{Namespace: "default", Name: "new"}, 1)
	if nodes := resp.GetDevices(); len(nodes) != 2 || nodes[1].GetHostPath() != "/dev/davinci3" || len(resp.GetEnvs()) > 0 {
		t.Errorf("the container got %v, %v", resp, err)
	}
	out, err := n.Command("allocator", "-use310PMixedInsert", "-volcanoType", "--state-dir", t.TempDir()).CombinedOutput()
	if err == nil || !strings.Contains(string(out), "-use310PMixedInsert does not work with -volcanoType") {
		t.Errorf("with Volcano it gave %v: %s", err, out)
	}
}
