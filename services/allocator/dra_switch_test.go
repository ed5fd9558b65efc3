package allocator_test

import (
	"fmt"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/npuguard/npuguard/internal/model/role"
	"github.com/npuguard/npuguard/internal/testkit/bustest"
	"github.com/npuguard/npuguard/internal/testkit/kubelettest"
)

func testFromThePluginToDRA(t *testing.T, d *draNode) {
	count := func(chips int) {
		patch := fmt.Appendf(nil, `{"status":{"allocatable":{%q:"%d"}}}`, resource, chips)
		_, err := d.server.Client.CoreV1().Nodes().Patch(t.Context(), d.Name, types.MergePatchType, patch, metav1.PatchOptions{}, "status")
		bustest.Must(t, err)
	}
	d.cfg.DRA = false
	d.ready()
	count(4)
	d.bind("old", 1)
	want(t, d.admit("old", 1), "0")
	d.awaitUsage("0:old")
	d.stop()

	d.cfg.DRA = true
	d.start()
	d.awaitWaiting("the Node still offers " + resource)
	want(t, offered(d.slices()...), "")
	count(0)
	d.AwaitReady(role.Allocator)
	d.awaitSlice("0:taken 1 2 3")
	want(t, fmt.Sprint(d.resumptions()), "2")
	claim := d.claim("new", 0)
	d.wantUnprepared(claim, "taken by default/old, which got it from a device plugin")
	d.kubelet.Release(pod("old"))
	d.forceDelete("old")
	d.awaitSlice("0 1 2 3")
	d.prepare(claim)
}

func testFromDRAToThePlugin(t *testing.T, d *draNode) {
	d.serve()
	claim := d.launch("left", 0)
	d.halt()
	d.cfg.DRA = false
	d.start()
	d.awaitWaiting("kubelet takes 30 s to delete the slices")
	d.stop()
	d.start()
	d.awaitPlugin()
	d.kubelet.AwaitHealthy(names(1, 2, 3)...)
	d.wantRefusal("taken by the ResourceClaim default/left", "Ascend910-0")
	want(t, d.fence("r", 0), "0:left")
	d.unfence("r")

	d.manager.AwaitDriver(true)
	d.wantUnprepared(d.claim("too-late", 1), "prepares no claim")
	d.kubelet.Release(pod("left"))
	bustest.Must(t, d.manager.Unprepare(t.Context(), claim))
	d.kubelet.AwaitHealthy(names(0, 1, 2, 3)...)
	d.manager.AwaitDriver(false)
}

func testNoChipIsOfferedBesideARival(t *testing.T, d *draNode) {
	const plugin, driver = "device-plugins/Ascend910.sock", "plugins_registry/npu.huawei.com-reg.sock"
	d.serve()
	d.awaitSlice("0 1 2 3")
	stop := d.rival(plugin)
	d.awaitWaiting("another device plugin serves")
	d.awaitSlice("")
	want(t, d.fence("r", 0), "unknown")
	stop()
	d.awaitSlice("0:reset 1 2 3")
	want(t, fmt.Sprint(d.resumptions()), "2")

	stop = d.rival(driver)
	d.awaitWaiting("another DRA driver serves")
	stop()
	d.AwaitReady(role.Allocator)
	want(t, fmt.Sprint(d.resumptions()), "3")

	d.halt()
	d.cfg.DRA = false
	d.start()
	d.awaitPlugin()
	stop = d.rival(driver)
	d.awaitWaiting("another DRA driver serves")
	d.kubelet.Await("the plugin to go", func(v kubelettest.View) bool { return v.Devices == nil })
	stop()
	d.awaitPlugin()
}

func testADryRunBesideADriver(t *testing.T, d *draNode) {
	d.cfg.DryRun, d.cfg.NewDRAFront = true, nil
	d.serve(1)
	claim := d.claim("shadowed", 2)
	d.bindClaimant("shadowed", claim)
	d.kubelet.HoldClaim(pod("shadowed"), claim)
	d.report("shadowed", corev1.PodRunning)
	d.awaitUsage("2:shadowed")
	d.kubelet.Release(pod("shadowed"))
	d.report("shadowed", corev1.PodSucceeded)
	d.awaitUsage("")
	d.manager.AwaitDriver(false)
	want(t, offered(d.slices()...), "")
}
