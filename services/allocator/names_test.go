package allocator_test

import (
	"fmt"
	"maps"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	quantity "k8s.io/apimachinery/pkg/api/resource"

	"github.com/npuguard/npuguard/internal/model/product"
	"github.com/npuguard/npuguard/internal/testkit/bustest"
	"github.com/npuguard/npuguard/internal/testkit/kubelettest"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

const acme = "acme.com/npu"

func custom(prefix string) product.Naming {
	return product.Naming{Custom: []product.Custom{{Replaces: "Ascend910", Resource: acme, Prefix: prefix, RankAnnotation: "acme.com/ranks"}}}
}

// awaitOffer waits until kubelet has exactly these resources, each with its healthy devices.
func (n *node) awaitOffer(want string) {
	n.t.Helper()
	n.kubelet.Await(want, func(v kubelettest.View) bool {
		var got []string
		for _, resource := range slices.Sorted(maps.Keys(v.All)) {
			got = append(got, fmt.Sprint(resource, v.Of(resource).Healthy()))
		}
		return strings.Join(got, " ") == want
	})
}

func TestAChipIsNotGivenTwiceAcrossAChangeOfNames(t *testing.T) {
	t.Parallel()
	n := newNode(t, "node").ready()
	want(t, n.admit("first", 1), "0")

	n.naming = custom("acme9")
	n.judge()
	n.awaitOffer("acme.com/npu[acme91 acme92 acme93]")
	n.wantRefusal("acme90 is taken by default/first, which got it as huawei.com/Ascend910", "acme90")
	n.wantRefusal("is not a chip of this node", "Ascend910-1")
	want(t, n.admit("second", 1), "1")

	// Under one resource kubelet does the counting, so a device keeps the name by which a pod has it.
	n.naming = custom("zed-")
	n.judge()
	n.awaitOffer("acme.com/npu[acme91 zed-2 zed-3]")
	want(t, n.admit("third", 1), "2")

	n.stop()
	n.naming = product.Naming{}
	n.judge()
	n.start()
	n.awaitOffer("huawei.com/Ascend910[Ascend910-0 Ascend910-3]")
	want(t, n.fence("r", 0, 1, 2), "0:first 1:second 2:third")
	n.unfence("r")
	n.kubelet.Release(pod("second"))
	n.awaitUsage("0:first 2:third")
	n.awaitOffer("huawei.com/Ascend910[Ascend910-0 Ascend910-1 Ascend910-3]")
}

func TestATakeoverFindsPodsUnderCustomNames(t *testing.T) {
	t.Parallel()
	n := newNode(t, "node")
	n.kubelet.Hold(pod("old"), acme, "acme2")
	n.start()
	n.awaitUsage("")
	n.naming = custom("acme")
	n.judge()
	n.awaitUsage("2:old")
	n.awaitOffer("acme.com/npu[acme0 acme1 acme2 acme3]")
	_, err := os.Stat(filepath.Join(n.kubelet.Dir, "device-plugins", "Ascend910.sock"))
	bustest.Must(t, err)
}

func TestEachKindOfCardHasAResource(t *testing.T) {
	t.Parallel()
	const (
		v, vPro = "huawei.com/Ascend310P-V", "huawei.com/Ascend310P-VPro"
		all     = "huawei.com/Ascend310P[Ascend310P-3] " + v + "[Ascend310P-V-1] " + vPro + "[Ascend310P-VPro-0 Ascend310P-VPro-2]"
	)
	n := newNode(t, "node")
	n.product, n.naming.MixedInsert = pb.Product_PRODUCT_310P, true
	socket := func(name string) string { return filepath.Join(n.kubelet.Dir, "device-plugins", name+".sock") }
	other, err := net.Listen("unix", socket("Ascend310P-IPro"))
	bustest.Must(t, err)
	defer other.Close()
	n.judge()
	n.start()
	n.awaitWaiting("another device plugin serves")
	bustest.Must(t, other.Close())
	n.awaitOffer(all)

	if _, err := n.kubelet.AllocateOf(t.Context(), v, "Ascend310P-VPro-0"); err == nil {
		t.Error("one resource gave out a chip of another")
	}
	resp, err := n.kubelet.AdmitOf(t.Context(), vPro, pod("job"), 2)
	bustest.Must(t, err)
	want(t, resp.GetEnvs()["ASCEND_VISIBLE_DEVICES"], "0,2")
	want(t, n.fence("busy", 2), "2:job")
	n.unfence("busy")
	want(t, n.fence("idle", 1), "free")
	n.awaitOffer(strings.Replace(all, "Ascend310P-V-1", "", 1))
	n.unfence("idle")

	// A resource goes and comes without a break in the others, and nothing is read again for it.
	before, resumed := n.kubelet.View().Registrations, n.resumptions()
	n.chips = 3
	n.judge()
	n.awaitOffer(all[strings.Index(all, v):])
	n.chips = 4
	n.judge()
	n.awaitOffer(all)
	want(t, fmt.Sprint(n.kubelet.View().Registrations-before), "1")
	n.restart()
	n.awaitOffer(all)
	want(t, fmt.Sprint(n.resumptions()-resumed), "0")

	// Another plugin's socket for any kind of card is a break.
	n.stop()
	bustest.Must(t, os.WriteFile(socket("Ascend310P-IPro"), nil, 0o600))
	n.naming.MixedInsert = false
	n.judge()
	n.start()
	n.awaitOffer("huawei.com/Ascend310P[Ascend310P-1 Ascend310P-3]")
	want(t, fmt.Sprint(n.resumptions()-resumed), "1")
}

// resumptions counts the times that the allocator has had the ConfigMap read again.
func (n *node) resumptions() int {
	return len(slices.DeleteFunc(n.Facts("input.usage"), func(f *pb.Fact) bool { return !f.GetUsage().GetResumed() }))
}

func askingFor(resource string) func(*corev1.Pod) {
	return func(p *corev1.Pod) {
		p.Spec.Containers[0].Resources.Limits = corev1.ResourceList{corev1.ResourceName(resource): quantity.MustParse("1")}
	}
}

func testCustomNamesWithVolcano(t *testing.T, m *member) {
	m.cfg.Volcano = true
	m.ready()
	m.bind("before-renaming", 1, m.placed(1, "Ascend910-3"))
	want(t, m.admit("before-renaming", 1), "3")
	m.report("before-renaming", corev1.PodRunning)
	m.awaitAnnotations("before-renaming")

	m.naming = custom("acme")
	m.judge()
	m.awaitOffer("acme.com/npu[acme1 acme2 acme3]")
	m.bind("same-chip", 1, askingFor(acme), m.placed(2), annotated(acme, "acme3"))
	m.wantRefusal("acme3 is taken by default/before-renaming", "acme1")
	m.forceDelete("same-chip")

	m.bind("after-renaming", 1, askingFor(acme), m.placed(3), annotated(acme, "acme2"))
	want(t, m.admit("after-renaming", 1), "2")
	m.report("after-renaming", corev1.PodRunning)
	got := m.awaitAnnotations("after-renaming")
	want(t, got[realChips]+" "+got["huawei.com/kltDev"]+" "+got[rankTable], "acme2 acme1 ")
	if !strings.Contains(got["acme.com/ranks"], `"device_id":"2"`) {
		t.Errorf("the rank annotation is not among %v", got)
	}
}

// Neither the file nor the allocator's state tells of the pod's resource any more.
func testAPodUnderForgottenNames(t *testing.T, m *member) {
	m.bind("forgotten", 1, askingFor(acme), annotated(realChips, "acme1"))
	m.kubelet.Hold(pod("forgotten"), acme, "acme1")
	m.ready().awaitOffer("huawei.com/Ascend910[Ascend910-0 Ascend910-2 Ascend910-3]")
	m.wantRefusal("is taken by default/forgotten", "Ascend910-1")
	want(t, m.fence("r", 1), "1:forgotten")
}
