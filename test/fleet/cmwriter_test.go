package fleet

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/npuguard/npuguard/internal/driver/simulator"
	"github.com/npuguard/npuguard/internal/host/clock"
	"github.com/npuguard/npuguard/internal/model/deviceinfo"
	"github.com/npuguard/npuguard/internal/model/npu"
	"github.com/npuguard/npuguard/internal/model/policyhash"
	"github.com/npuguard/npuguard/internal/model/role"
	"github.com/npuguard/npuguard/internal/model/words"
	"github.com/npuguard/npuguard/internal/testkit/bustest"
	"github.com/npuguard/npuguard/internal/testkit/hubtest"
	"github.com/npuguard/npuguard/internal/testkit/kubetest"
	"github.com/npuguard/npuguard/internal/view/status"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
	"github.com/npuguard/npuguard/services/cmwriter/cluster"
	"github.com/npuguard/npuguard/test/rig"
)

// TestClusterWriter runs its cases in turn, since a cluster has one Lease. Its API server is its own:
// the cases use fixed names, and count requests from the server's start.
func TestClusterWriter(t *testing.T) {
	t.Parallel()
	server := kubetest.Start(t)
	manual, err := os.ReadFile("../../docs/reference/configmap.md")
	bustest.Must(t, err)
	server.Grant(t, writers, kubetest.Permissions(string(manual)))
	t.Run("converges", func(t *testing.T) { testConverges(t, server) })
	t.Run("takes turns", func(t *testing.T) { testTurns(t, server) })
	t.Run("tells pods and lists holds", func(t *testing.T) { testPodsAndHolds(t, server) })
	t.Run("takes orders", func(t *testing.T) { testOrdersFromAfar(t, server) })
	t.Run("lease", func(t *testing.T) { testLease(t, server) })
	t.Run("fences a frozen leader", func(t *testing.T) { testFrozenLeader(t, server) })
	t.Run("writes nothing stale", func(t *testing.T) { testNothingStale(t, server) })
	t.Run("prompt after an outage", func(t *testing.T) { testPromptAfterOutage(t, server) })
	t.Run("lets go of departed nodes", func(t *testing.T) { testDeparted(t, server) })
	t.Run("shards", func(t *testing.T) { testShards(t, server) })
	t.Run("passes on later kinds", func(t *testing.T) { testLaterKinds(t, server) })
}

const writers = "cluster-writers"

// clusterWriter is a process of "npuguard cmwriter --cluster", with a clock and an account of its own.
type clusterWriter struct {
	*exec.Cmd
	clock *clock.Test
	user  *kubetest.User
}

// usualLease is for a standby that must look at the Lease again within a test.
const usualLease = "--lease-duration=15s"

// newClusterWriter gives it a Lease that outlasts the test, if args name no other.
func newClusterWriter(t *testing.T, h *hubtest.Hub, server *kubetest.Server, name string, args ...string) *clusterWriter {
	clk, err := clock.NewTest(filepath.Join(t.TempDir(), "clock"))
	bustest.Must(t, err)
	w := &clusterWriter{clock: clk, user: server.AddUser(t, name, writers)}
	w.Cmd = writerCommand(h, w.user.Kubeconfig, append([]string{"--lease-duration=20m"}, args...)...)
	w.Env = append(w.Env, clk.Env(), "POD_NAME="+name)
	return w
}

func writerCommand(h *hubtest.Hub, kubeconfig string, args ...string) *exec.Cmd {
	return bench.Command(slices.Concat(
		[]string{"cmwriter", "--cluster", "--http-listen=", "--kubeconfig", kubeconfig}, hubtest.Flags(h.Access(role.Cmwriter, "test")), args)...)
}

// runUntilCleanup ends the process as a pod's would be.
func runUntilCleanup(t *testing.T, cmd *exec.Cmd) {
	cmd.Stderr, cmd.SysProcAttr = t.Output(), &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	bustest.Must(t, cmd.Start())
	t.Cleanup(func() {
		if cmd.ProcessState != nil {
			return
		}
		bustest.Must(t, cmd.Process.Signal(syscall.SIGTERM))
		if err := cmd.Wait(); err != nil {
			t.Errorf("the cmwriter ended with %v", err)
		}
	})
}

// count returns how many requests of these verbs the server has received for a resource.
func (w *clusterWriter) count(t *testing.T, resource string, verbs ...string) int {
	return len(slices.DeleteFunc(w.user.Requests(t), func(r kubetest.Request) bool { return r.Resource != resource || !slices.Contains(verbs, r.Verb) }))
}

func leader(t *testing.T, server *kubetest.Server) string {
	lease, err := server.Client.CoordinationV1().Leases(deviceinfo.Namespace).Get(t.Context(), cluster.LeaseName, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return ""
	}
	bustest.Must(t, err)
	if lease.Spec.HolderIdentity == nil {
		return ""
	}
	name, _, _ := strings.Cut(*lease.Spec.HolderIdentity, "_")
	return name
}

// written is a real node of the cluster's cmwriter.
type written struct {
	*rig.Node
	t     *testing.T
	proxy *hubtest.Proxy
}

func newWritten(t *testing.T, h *hubtest.Hub, server *kubetest.Server) *written {
	return newWrittenOf(t, h, server, simulator.Config{})
}

func newWrittenOf(t *testing.T, h *hubtest.Hub, server *kubetest.Server, chips simulator.Config) *written {
	n := &written{Node: bench.NewNode(t, rig.Options{SimDriver: true, Chips: chips}), t: t}
	n.Kube = server // for the test to read; the node needs no way to it
	server.AddNode(t, n.Name)
	access, proxy := h.Proxy(h.NodeAccess(n.Name))
	n.proxy, n.Args = proxy, append(append(n.Args, hubtest.Flags(access)...), "--writer=cluster")
	return n
}

func (n *written) isolateByRule(chip npu.ChipID) {
	for range 3 {
		n.Flap(chip, isolatesAtThree)
	}
}

func (n *written) edit(list string) { editList(n.t, n.Kube, n.Name, list) }

func editList(t *testing.T, server *kubetest.Server, node, list string) {
	patchConfigMap(t, server, node, fmt.Sprintf(`{"data":{%q:%q}}`, deviceinfo.KeyIsolated, list))
}

func patchConfigMap(t *testing.T, server *kubetest.Server, node, patch string) {
	_, err := server.Client.CoreV1().ConfigMaps(deviceinfo.Namespace).Patch(t.Context(), deviceinfo.Name(node), types.MergePatchType, []byte(patch), metav1.PatchOptions{})
	bustest.Must(t, err)
}

// awaitListed waits for a write, by that kind of writer, in which the chips that are listed are the unhealthy ones.
func (n *written) awaitListed(by deviceinfo.Writer, list string) rig.View {
	n.t.Helper()
	return n.AwaitConfigMap(fmt.Sprintf("%q on %s, by the %s", list, n.Name, by), func(v rig.View) bool {
		return v.Object.Annotations[deviceinfo.AnnotationWriter] == string(by) && v.Isolated == list && v.Lists["Unhealthy"] == list
	})
}

func (n *written) commands() (told []string) {
	for _, f := range n.Facts("command.>") {
		if order := f.GetCommand().GetIsolate(); order != nil {
			told = append(told, fmt.Sprint("+", order.GetChip()))
		} else {
			told = append(told, fmt.Sprint("-", f.GetCommand().GetRelease().GetChip()))
		}
	}
	return told
}

func events(t *testing.T, server *kubetest.Server, node, reason string) []corev1.Event {
	list, err := server.Client.CoreV1().Events(deviceinfo.Namespace).List(t.Context(), metav1.ListOptions{FieldSelector: "reason=" + reason + ",involvedObject.name=" + node})
	bustest.Must(t, err)
	return list.Items
}

func testConverges(t *testing.T, server *kubetest.Server) {
	const atHub = deviceinfo.WriterCluster
	h := hubtest.Start(t, hubtest.Options{Servers: 3, Binary: bench.Binary})
	a, b, c := newWritten(t, h, server), newWritten(t, h, server), newWritten(t, h, server)
	_, err := server.Client.CoreV1().ConfigMaps(deviceinfo.Namespace).Create(t.Context(), &corev1.ConfigMap{
		ObjectMeta: metav1.ObjectMeta{Name: c.ConfigMapName()}, Data: map[string]string{deviceinfo.KeyIsolated: "Ascend910-6"},
	}, metav1.CreateOptions{})
	bustest.Must(t, err)
	first, second := newClusterWriter(t, h, server, "first"), newClusterWriter(t, h, server, "second", usualLease)
	runUntilCleanup(t, first.Cmd)
	for _, n := range []*written{a, b, c} {
		n.Launch()
	}
	a.awaitListed(atHub, "")
	b.awaitListed(atHub, "")
	runUntilCleanup(t, second.Cmd)
	bustest.Eventually(t, "the standby to look at the Lease", func() bool { return second.count(t, "leases", "get") > 0 })
	bustest.Eventually(t, "the adopted chip to be written", func() bool { return updateTime(t, server, c.Name) > 0 })
	c.awaitListed(atHub, "Ascend910-6")
	a.isolateByRule(1)
	a.awaitListed(atHub, "Ascend910-1")

	h.Kill(0)
	b.edit("Ascend910-2")
	c.proxy.Cut()
	c.isolateByRule(4)
	c.edit("")
	b.awaitListed(atHub, "Ascend910-2")
	if got := second.count(t, "configmaps", "list", "watch", "create", "update"); got > 0 || leader(t, server) != "first" {
		t.Errorf("the standby made %d requests for ConfigMaps, and %q leads", got, leader(t, server))
	}

	a.edit("")
	bustest.Must(t, first.Process.Kill())
	_ = first.Wait() // it was killed
	b.isolateByRule(5)
	a.isolateByRule(3)
	_, err = server.Client.CoordinationV1().Leases(deviceinfo.Namespace).Patch(t.Context(), cluster.LeaseName, types.MergePatchType,
		[]byte(`{"spec":{"leaseDurationSeconds":1}}`), metav1.PatchOptions{}) // in place of twenty minutes of real time
	bustest.Must(t, err)
	bustest.Eventually(t, "the standby to take over", func() bool { return leader(t, server) == "second" })
	a.awaitListed(atHub, "Ascend910-3")
	b.awaitListed(atHub, "Ascend910-2,Ascend910-5")
	c.proxy.Heal()
	if v := c.awaitListed(atHub, "Ascend910-4"); v.Releases["Ascend910-6"][0].ReleaseType != "Manual" {
		t.Errorf("the edit made during the partition is recorded as %v", v.Releases)
	}

	for n, want := range map[*written]string{a: "-1", b: "+2", c: "-6"} {
		if got := strings.Join(n.commands(), " "); got != want {
			t.Errorf("%s got the commands %q, want %q", n.Name, got, want)
		}
		for reason, kind := range map[string]string{"EventUpgradeFault": "upgrade.escalated", "EventReleaseUpgradeFault": "upgrade.released"} {
			bustest.Eventually(t, "one Event for each "+kind+" of "+n.Name, func() bool { return len(events(t, server, n.Name, reason)) == len(n.Facts(kind)) })
		}
	}
	bustest.Must(t, a.Chips.Raise(7, 0x80E3A201)) // SeparateNPU; the isolation alone would end by itself
	a.AwaitRepairMark(corev1.ConditionTrue)
	judge := a.Snapshot(role.Upgrader).GetUpgrader()
	a.AwaitConfigMap("a digest with the rules, the blocked reset and the policy's hash", func(v rig.View) bool {
		n, err := status.FromConfigMap(words.Lang{}, a.Name, v.Object.Data, v.Object.Annotations, second.clock.Now().Wall, second.clock.Now().Wall)
		return err == nil && n.Chip(7).Blocked != nil && n.Chip(3).Reasons[0].Rule != nil &&
			n.Policy.Hash == policyhash.Of(judge.GetPolicy(), judge.GetSwitchMemory().GetTable())
	})
	a3 := newWrittenOf(t, h, server, simulator.Config{Hardware: simulator.A3})
	a3.Launch()
	testSwitch(t, b)
	testSwitchFaults(t, h, a3)
}

// testSwitch gives a node its own cmwriter, and then the cluster's again, while both kinds have reason to write.
func testSwitch(t *testing.T, n *written) {
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	from := n.awaitListed(deviceinfo.WriterCluster, "Ascend910-2,Ascend910-5").Object
	versions, err := n.Kube.Client.CoreV1().ConfigMaps(deviceinfo.Namespace).Watch(ctx, metav1.ListOptions{
		FieldSelector: "metadata.name=" + from.Name, ResourceVersion: from.ResourceVersion,
	})
	bustest.Must(t, err)
	defer versions.Stop()

	// The bus still says that the writer is the cluster's, as in the middle of a roll-out.
	own := n.Command("cmwriter", "--http-listen=", "--kubeconfig", n.Kube.Kubeconfig)
	runUntilCleanup(t, own)
	n.awaitListed(deviceinfo.WriterNode, "Ascend910-2,Ascend910-5")
	n.isolateByRule(7)
	n.awaitListed(deviceinfo.WriterNode, "Ascend910-2,Ascend910-5,Ascend910-7")
	if sent := slices.DeleteFunc(n.Facts("input.adoption"), func(f *pb.Fact) bool { return f.GetSerial() != 0 }); len(sent) != 1 {
		t.Errorf("the cluster's cmwriter adopted from the node's own: %v", sent)
	}
	bustest.Must(t, own.Process.Kill())
	_ = own.Wait() // it was killed
	n.edit("Ascend910-5,Ascend910-7")
	n.Kill(role.Bus) // so that the hub hears of it before the next presence is due
	last := n.awaitListed(deviceinfo.WriterCluster, "Ascend910-5,Ascend910-7").Object.ResourceVersion

	owners := []string{from.Annotations[deviceinfo.AnnotationWriter]}
	for version := range versions.ResultChan() {
		object, ok := version.Object.(*corev1.ConfigMap)
		if !ok {
			t.Fatalf("the watch gave %v", version)
		}
		if owners = append(owners, object.Annotations[deviceinfo.AnnotationWriter]); object.ResourceVersion == last {
			break
		}
	}
	if got := strings.Join(slices.Compact(owners), " "); got != "cluster node cluster" {
		t.Errorf("the writers were %v", owners)
	}
}

// updateTime gives 0 if no cmwriter has written the node's ConfigMap.
func updateTime(t *testing.T, server *kubetest.Server, node string) int64 {
	object, err := server.Client.CoreV1().ConfigMaps(deviceinfo.Namespace).Get(t.Context(), deviceinfo.Name(node), metav1.GetOptions{})
	if !apierrors.IsNotFound(err) {
		bustest.Must(t, err)
	}
	return deviceinfo.Object{Data: object.Data}.UpdateTime()
}

func announced(t *testing.T, h *hubtest.Hub, server *kubetest.Server, name string) *simulated {
	server.AddNode(t, name)
	n := newSimulated(t, h, name, simulatedPolicy())
	bustest.Must(t, n.Announce(t.Context(), 5*time.Minute))
	return n
}

// With the clock standing still, each quarter of a second that the test lets pass is one turn.
func testTurns(t *testing.T, server *kubetest.Server) {
	const rate, count = 4, 10
	h := hubtest.Start(t, hubtest.Options{})
	var nodes []*simulated
	for i := range count {
		nodes = append(nodes, announced(t, h, server, fmt.Sprint("turns-", i)))
	}
	w := newClusterWriter(t, h, server, "turns", fmt.Sprint("--write-rate=", rate), fmt.Sprint("--write-burst=", rate))
	bustest.Must(t, w.clock.SetRate(0))
	runUntilCleanup(t, w.Cmd)

	// In two seconds the noisy node can take three of twelve turns, which leaves one for each of the others.
	for turns := rate; turns <= 3*rate; turns++ {
		for chip := range uint32(8) {
			bustest.Must(t, nodes[0].fail(t.Context(), chip))
		}
		var writes int
		bustest.Eventually(t, fmt.Sprint("turn ", turns), func() bool {
			writes = w.count(t, "configmaps", "create", "update")
			return writes >= turns || w.count(t, "configmaps", "create") == count
		})
		if writes > turns {
			t.Fatalf("%d turns made %d writes", turns, writes)
		}
		if turns < 3*rate {
			bustest.Must(t, w.clock.Advance(time.Second/rate))
		}
	}
	for _, n := range nodes {
		bustest.Eventually(t, n.Name+" to have had its turn", func() bool { return updateTime(t, server, n.Name) > 0 })
	}
	for _, resource := range []string{"configmaps", "nodes"} {
		if reads := w.count(t, resource, "get", "list", "watch"); reads != 2 {
			t.Errorf("%d reads of %s, want one list and one watch", reads, resource)
		}
	}
	if extras := w.count(t, "events", "create") + w.count(t, "nodes", "patch"); extras > 3 {
		t.Errorf("%d Events and patches in two seconds, at one a second", extras)
	}
}
