package configmap

import (
	"context"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/npuguard/npuguard/internal/bus/shell"
	"github.com/npuguard/npuguard/internal/model/deviceinfo"
	"github.com/npuguard/npuguard/internal/model/role"
	"github.com/npuguard/npuguard/internal/testkit/deviceinfotest"
	"github.com/npuguard/npuguard/internal/testkit/kubelettest"
	"github.com/npuguard/npuguard/internal/testkit/kubetest"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
	"github.com/npuguard/npuguard/services/allocator"
)

// offering is a node with an allocator and a kubelet.
type offering struct {
	*cluster
	kubelet       *kubelettest.Kubelet
	stopAllocator func()
	since         int // the first of kubelet's views that is of this allocator
}

func withKubelet(test func(*offering)) func(*cluster) {
	return func(c *cluster) { test(&offering{cluster: c, kubelet: kubelettest.New(c.t)}) }
}

func (o *offering) startAll() {
	o.since = len(o.kubelet.History())
	o.stopAllocator = o.Run(func(ctx context.Context, opts shell.Options) error {
		return allocator.Run(ctx, opts, allocator.Config{KubeletDir: o.kubelet.Dir})
	})
	o.startUpgrader()
	o.startWriter()
}

func (o *offering) stopAll() {
	o.stopAllocator()
	o.stopWriter()
	o.stopUpgrader()
	o.kubelet.Await("the plugin to go", func(v kubelettest.View) bool { return v.Devices == nil })
}

// awaitOffered waits until all chips but these are on offer, and checks that those never were since the start.
func (o *offering) awaitOffered(but ...uint32) {
	o.t.Helper()
	o.pass("all but "+list(but...)+" to be offered", func() bool {
		v := o.kubelet.View()
		return len(v.Devices) == 8 && len(v.Healthy()) == 8-len(but)
	})
	for _, v := range o.kubelet.History()[o.since:] {
		if slices.ContainsFunc(but, func(chip uint32) bool { return slices.Contains(v.Healthy(), name(chip)) }) {
			o.t.Errorf("kubelet was offered %v", v.Healthy())
		}
	}
}

// startCutOff starts the node with no API server, and checks that it waits for one.
func (o *offering) startCutOff() {
	o.t.Helper()
	o.link.Set(kubetest.Weather{Down: true})
	o.startAll()
	o.await("the allocator to wait", func() bool {
		return strings.Contains(strings.Join(o.Status(role.Allocator).GetWaitingFor(), " "), "to read the ConfigMap")
	})
	o.await("the upgrader to know", func() bool { return !o.Snapshot(role.Upgrader).GetUpgrader().GetAdopted() })
	equal(o.t, "the devices before the ConfigMap is read", len(o.kubelet.View().Devices), 0)
	o.link.Set(kubetest.Weather{})
}

func testSwitchBack(o *offering) {
	o.startAll()
	o.awaitOffered()
	for i, leavesItsSocket := range []bool{true, false} {
		o.stopAll()
		path := filepath.Join(o.kubelet.Dir, "device-plugins", "Ascend910.sock")
		o.must(os.Remove(path))
		theirs, err := net.ListenUnix("unix", &net.UnixAddr{Name: path, Net: "unix"})
		o.must(err)
		theirs.SetUnlinkOnClose(!leavesItsSocket)
		o.overwrite(incumbents(uint32(5+i), 1000))
		o.must(theirs.Close())
		o.startCutOff()
		o.awaitOffered([]uint32{5, 6}[:i+1]...)
	}
}

func testAbsence(o *offering) {
	o.startAll()
	o.awaitOffered()
	o.isolateByRule(1)
	o.awaitIsolated(1)

	// A restart needs no API server.
	o.stopAll()
	o.link.Set(kubetest.Weather{Down: true})
	o.startAll()
	o.awaitOffered(1)

	// A release that is not written yet is not undone by the ConfigMap, and an edit counts before anything is offered.
	o.Publish(role.Operator, &pb.Fact{Body: &pb.Fact_Command{Command: &pb.Command{Action: &pb.Command_Release_{Release: &pb.Command_Release{Chip: 1}}}}})
	o.await("the release", func() bool { return len(o.isolated()) == 0 })
	o.stopAll()
	o.advance(time.Hour)
	o.edit(list(1, 4))
	o.startCutOff()
	o.awaitOffered(4)
	o.awaitIsolated(4)

	// The same holds on a wiped disk.
	o.stopAll()
	o.edit(list(4, 7))
	o.boot(o.t, o.Name, a2())
	o.startAll()
	o.awaitOffered(4, 7)
}

func testNotUnderstood(o *offering) {
	const reasons = `{"acme-3":[{"upgrade_time":1,"fault_code":"a","fault_level":"ManuallySeparateNPU","upgrade_type":"FaultFrequency"}],"Ascend910-5":[7]}`
	o.overwrite(map[string]string{deviceinfo.KeyIsolated: "acme-3,Ascend910-1,npu-2", deviceinfo.KeyReasons: reasons})
	held := func(want string) {
		o.t.Helper()
		o.awaitView("the list to be "+want, func(v deviceinfotest.View) bool {
			return strings.Join(v.Isolated, ",") == want && len(v.Free) == 0 && len(v.Recovering)+len(v.Unhealthy) == 8
		})
		o.awaitOffered(0, 1, 2, 3, 4, 5, 6, 7)
	}
	const all = "Ascend910-1,acme-3,Ascend910-5:unreadable-reason,npu-2"
	o.startAll()
	held(all)
	equal(o.t, "the chips whose jobs are moved", strings.Join(o.view().Unhealthy, ","), list(1))
	equal(o.t, "the copy of the reasons", o.object().Data["UnreadUpgradeFaultReason"], reasons)
	contains(o.t, "the Event", o.awaitEvents("NPUWithheld", 1)[0].Message, "acme-3", "replace each item")

	o.must(o.configMaps().Delete(o.t.Context(), deviceinfo.Name(o.Name), metav1.DeleteOptions{}))
	held(all)
	o.stopAll()
	o.boot(o.t, o.Name, a2())
	o.startAll()
	held(all)

	o.edit("Ascend910-1,Ascend910-2,ACME-3")
	held("Ascend910-1,Ascend910-2,acme-3")
	o.edit(list(1, 2, 3))
	o.awaitOffered(1, 2, 3)
	o.awaitView("the other chips to be free", func(v deviceinfotest.View) bool { return len(v.Free) == 5 })
	o.awaitIsolated(1, 2, 3)
	equal(o.t, "refusals", len(o.events("EditRefused")), 0)
}

// A dry run follows the cluster's list in what it does not understand too.
func testDryRunNotUnderstood(c *cluster) {
	c.overwrite(map[string]string{deviceinfo.KeyIsolated: "acme-3,acme-4"})
	c.config.DryRun = true
	c.rig.start()
	c.awaitFileView("both items", func(v deviceinfotest.View) bool { return len(v.Isolated) == 2 && len(v.Free) == 0 })
	c.overwrite(map[string]string{deviceinfo.KeyIsolated: "acme-4"})
	c.awaitFileView("one item", func(v deviceinfotest.View) bool { return slices.Equal(v.Isolated, []string{"acme-4"}) })
	c.overwrite(map[string]string{deviceinfo.KeyIsolated: ""})
	c.awaitFileView("free chips", func(v deviceinfotest.View) bool { return len(v.Free) == 8 })
}
