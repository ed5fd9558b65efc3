package allocator_test

import (
	"fmt"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	resourceapi "k8s.io/api/resource/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"tags.cncf.io/container-device-interface/pkg/cdi"

	"github.com/npuguard/npuguard/internal/kube"
	"github.com/npuguard/npuguard/internal/model/pick"
	"github.com/npuguard/npuguard/internal/model/role"
	"github.com/npuguard/npuguard/internal/testkit/bustest"
	"github.com/npuguard/npuguard/internal/testkit/kubelettest"
	"github.com/npuguard/npuguard/internal/testkit/kubetest"
	"github.com/npuguard/npuguard/services/allocator/dra"
)

// draNode is a member with --allocation=dra, whose user has only the rights that the manual lists.
type draNode struct {
	*member
	manager *kubelettest.DRA
}

func TestDRA(t *testing.T) {
	t.Parallel()
	server := kubetest.Start(t, kubetest.TaintsOn)
	page, err := os.ReadFile("../../docs/reference/dra.md")
	bustest.Must(t, err)
	server.Grant(t, "drivers", kubetest.Permissions(string(page)))
	together := func(title string, tests map[string]func(*testing.T, *draNode)) {
		t.Run(title, func(t *testing.T) {
			for name, test := range tests {
				t.Run(name, func(t *testing.T) {
					t.Parallel()
					test(t, newDRANode(t, server, name))
				})
			}
		})
	}
	together("taints", map[string]func(*testing.T, *draNode){
		"attributes": testTheSliceDescribesTheChips, "causes": testATaintNamesItsCause, "quiet": testAQuietDriverWritesNothing,
		"large": testManyChipsTakeSeveralSlices, "health": testHealthIsReported, "outage": testTheSliceCatchesUpAfterAnOutage,
		"prepare": testAPreparedClaimHoldsItsChips, "edits": testWhatAClaimsContainerGets, "admin": testAdminAccess, "lapse": testAClaimLapsesWithItsPods,
		"reboot": testClaimsAcrossAReboot, "huawei": testTakingOverFromHuaweisDriver, "evict": testEvictionOfAClaimsPods, "race": testPrepareRacesTheFence,
		"refused": testHuaweisDriverPreparesARefusedClaim, "to-dra": testFromThePluginToDRA, "to-plugin": testFromDRAToThePlugin, "rivals": testNoChipIsOfferedBesideARival, "shadow": testADryRunBesideADriver,
	})
	t.Run("gate", func(t *testing.T) { testTheGateIsSwitchedOff(t, newDRANode(t, server, "gate")) })
	together("no taints", map[string]func(*testing.T, *draNode){"dropped": testABadChipNeverStandsUntainted})
}

func newDRANode(t *testing.T, server *kubetest.Server, name string) *draNode {
	m := &member{node: newNode(t, name), server: server, user: server.AddUser(t, name, "drivers")}
	server.AddNode(t, name)
	m.link = m.user.NewLink(t)
	var err error
	m.cfg.Kube, err = kube.Connect(m.link.Kubeconfig)
	bustest.Must(t, err)
	m.cfg.DRA, m.cfg.NewDRAFront, m.cfg.CDIDir, m.cfg.HostRoot = true, dra.New, filepath.Join(t.TempDir(), "cdi"), t.TempDir()
	return &draNode{m, m.kubelet.ServeDRA()}
}

// serve starts the allocator on a verdict.
func (d *draNode) serve(unhealthy ...uint32) {
	d.t.Helper()
	d.judge(unhealthy...)
	d.resume()
}

func (d *draNode) resume() {
	d.t.Helper()
	d.start()
	d.AwaitReady(role.Allocator)
}

func (d *draNode) halt() {
	d.t.Helper()
	d.stop()
	d.manager.AwaitDriver(false)
}

// offered is each device's number, with the cause in its taint.
func offered(all ...resourceapi.ResourceSlice) string {
	var words []string
	for _, slice := range all {
		for _, device := range slice.Spec.Devices {
			word := strings.TrimPrefix(device.Name, "ascend910-")
			for _, taint := range device.Taints {
				word += ":" + taint.Value
			}
			words = append(words, word)
		}
	}
	return strings.Join(words, " ")
}

func (d *draNode) slices() []resourceapi.ResourceSlice { return d.server.Slices(d.t, d.Name) }

func (d *draNode) awaitSlice(want string) {
	d.t.Helper()
	bustest.Eventually(d.t, fmt.Sprintf("the slices to offer %q", want), func() bool { return offered(d.slices()...) == want })
}

func (d *draNode) wipeSlices() {
	bustest.Must(d.t, d.server.Client.ResourceV1().ResourceSlices().DeleteCollection(d.t.Context(), metav1.DeleteOptions{}, d.ownSlices()))
}

func (d *draNode) ownSlices() metav1.ListOptions {
	return metav1.ListOptions{FieldSelector: "spec.nodeName=" + d.Name}
}

// claim allocates one. Its name must be unique among the tests.
func (d *draNode) claim(name string, chips ...uint32) *resourceapi.ResourceClaim {
	return d.server.AllocateClaim(d.t, d.Name, name, pick.Each(chips, func(id uint32) string { return fmt.Sprint("ascend910-", id) })...)
}

// bindClaimant makes a pod that uses the claim.
func (d *draNode) bindClaimant(name string, claim *resourceapi.ResourceClaim) {
	d.bind(name, 0, func(p *corev1.Pod) {
		p.Spec.Containers[0].Resources = corev1.ResourceRequirements{Claims: []corev1.ResourceClaim{{Name: "npu"}}}
		p.Spec.ResourceClaims = []corev1.PodResourceClaim{{Name: "npu", ResourceClaimName: &claim.Name}}
	})
}

// launch starts a pod with a claim of the same name.
func (d *draNode) launch(name string, chips ...uint32) *resourceapi.ResourceClaim {
	d.t.Helper()
	claim := d.claim(name, chips...)
	d.bindClaimant(name, claim)
	d.prepare(claim)
	d.kubelet.HoldClaim(pod(name), claim)
	d.report(name, corev1.PodRunning)
	return claim
}

func (d *draNode) prepare(claim *resourceapi.ResourceClaim) []string {
	d.t.Helper()
	ids, err := d.manager.Prepare(d.t.Context(), claim)
	bustest.Must(d.t, err)
	return ids
}

func (d *draNode) wantUnprepared(claim *resourceapi.ResourceClaim, why string) {
	d.t.Helper()
	if ids, err := d.manager.Prepare(d.t.Context(), claim); err == nil || !strings.Contains(err.Error(), why) {
		d.t.Fatalf("preparing %s gave %v, %v; want a refusal with %q", claim.Name, ids, err, why)
	}
}

// cdiDevices reads the files as a container runtime does.
func (d *draNode) cdiDevices() *cdi.Cache {
	d.t.Helper()
	cache, err := cdi.NewCache(cdi.WithAutoRefresh(false), cdi.WithSpecDirs(d.cfg.CDIDir))
	bustest.Must(d.t, err)
	return cache
}

func (d *draNode) awaitCDI(ids ...string) {
	d.t.Helper()
	bustest.Eventually(d.t, fmt.Sprint("the CDI devices to be ", ids), func() bool {
		return slices.Equal(d.cdiDevices().ListDevices(), slices.Sorted(slices.Values(ids)))
	})
}

// rival listens on a socket in kubelet's directory, and returns what ends that and leaves the file.
func (d *draNode) rival(name string) (stop func()) {
	d.t.Helper()
	time.Sleep(10 * time.Millisecond) // files are dated by a coarse clock
	path := filepath.Join(d.kubelet.Dir, name)
	bustest.Must(d.t, os.RemoveAll(path))
	listener, err := net.ListenUnix("unix", &net.UnixAddr{Name: path, Net: "unix"})
	bustest.Must(d.t, err)
	listener.SetUnlinkOnClose(false)
	stop = func() { _ = listener.Close() }
	d.t.Cleanup(stop)
	return stop
}

// awaitPlugin lets the time pass for which the slices may stand.
func (d *draNode) awaitPlugin() {
	d.t.Helper()
	d.awaitWaiting("kubelet takes 30 s to delete the slices")
	if v := d.kubelet.View(); v.Devices != nil {
		d.t.Fatalf("the plugin offers %v beside the slices", v.Healthy())
	}
	d.advance(time.Minute)
	d.awaitReady()
}
