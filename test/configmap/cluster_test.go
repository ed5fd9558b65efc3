package configmap

import (
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	typedv1 "k8s.io/client-go/kubernetes/typed/core/v1"

	"github.com/npuguard/npuguard/internal/kube"
	"github.com/npuguard/npuguard/internal/model/deviceinfo"
	"github.com/npuguard/npuguard/internal/testkit/deviceinfotest"
	"github.com/npuguard/npuguard/internal/testkit/kubetest"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

// TestCluster runs all that needs the API server, each case on a node of its own.
func TestCluster(t *testing.T) {
	server := kubetest.Start(t)
	// What the manual says that a node's cmwriter needs, and no more: the Lease is for the cluster's.
	server.Grant(t, writers, slices.DeleteFunc(kubetest.Permissions(manual(t)), func(r rbacv1.PolicyRule) bool { return r.APIGroups[0] != "" }))
	long := map[string]func(*cluster){
		"racing edits":                racingEdits(kubetest.Weather{}),
		"racing edits on a slow link": racingEdits(kubetest.Weather{Delay: 15 * time.Millisecond, WatchDelay: 5 * time.Millisecond}),
		"stuck watch":                 testStuckWatch,
	}
	short := map[string]func(*cluster){
		"quiet": testQuiet, "storm": testStorm, "update time": testUpdateTime, "foreign entries": testForeignEntries,
		"short fault": testShortFault, "deleted": testDeleted, "outage": testOutage, "refused read": testRefusedRead,
		"failed writes": testFailedWritesAreCounted, "digest": testDigest,
		"edits": testEdits, "refused edit": testRefusedEdit, "edit while down": testEditWhileDown, "undone edits": testUndoneEdits,
		"edit waits for the upgrader": testEditWaits, "unwritten isolation": testUnwrittenIsolation, "lost answers": testLostAnswers,
		"wiped disk": testWipedDisk, "old backup": testOldBackup, "back from the incumbent": testBackFromIncumbent, "dry run": testDryRun,
		"event classes": testEventClasses, "events in an outage": testEventsInOutage, "reset and problem events": testOtherEvents,
		"repair mark": testRepairMark, "patch from the manual": testManualsPatch, "open editor": testOpenEditor,
		"no heartbeat without the upgrader": testDeadUpgrader, "lost state of the cmwriter": testOvertaken,
		"open editor deletes the key": testOpenEditorDeletesTheKey, "seen edits": testSeenEdits, "spoiled check code": testSpoiledCheckCode,
		"prompt after an outage": testPromptAfterOutage, "wrong node name": testWrongNodeName, "full": testFullConfigMap,
		"switch back": withKubelet(testSwitchBack), "absence": withKubelet(testAbsence), "not understood": withKubelet(testNotUnderstood),
		"pod events": testPodEvents, "old rights": withOldRights(server), "hold": withKubelet(testHold),
		"not understood in a dry run": testDryRunNotUnderstood, "bad news passes an adoption": testBadNewsPassesAnAdoption,
	}
	addExamples(t, short)
	// The cases mostly wait, so more of them run at once than t.Parallel would allow on a small machine.
	var running sync.WaitGroup
	for _, cases := range []map[string]func(*cluster){long, short} {
		slots := make(chan struct{}, 4)
		for title, test := range cases {
			running.Go(func() {
				slots <- struct{}{}
				defer func() { <-slots }()
				t.Run(title, func(t *testing.T) { test(newCluster(t, server, strings.ReplaceAll(title, " ", "-"))) })
			})
		}
	}
	running.Wait()
}

const writers = "cmwriters"

func newCluster(t *testing.T, server *kubetest.Server, node string) *cluster {
	server.AddNode(t, node)
	user := server.AddUser(t, node, writers)
	c := &cluster{api: server.Client.CoreV1(), user: user, link: user.NewLink(t)}
	c.boot(t, node, a2())
	return c
}

// cluster is a node whose cmwriter reaches the API server through a link that the test controls.
type cluster struct {
	*rig
	api  typedv1.CoreV1Interface
	user *kubetest.User
	link *kubetest.Link
}

// boot gives the node an empty disk.
func (c *cluster) boot(t *testing.T, node string, inventory *pb.Inventory) {
	c.rig = newRig(t, node, inventory)
	var err error
	c.config.Kube, err = kube.Connect(c.link.Kubeconfig)
	c.must(err)
}

// start returns when the ConfigMap has been written, and the next write is allowed.
func (c *cluster) start() {
	c.t.Helper()
	c.rig.start()
	c.awaitRecorded()
	c.advance(time.Second)
}

// awaitRecorded waits until the cmwriter knows that its last write succeeded, from when it counts its waits.
func (c *cluster) awaitRecorded() {
	c.t.Helper()
	c.await("the write to be recorded", func() bool {
		s := c.state()
		return s.GetWritten() != nil && s.GetWritten().GetBootNanos() == s.GetAttempted().GetBootNanos()
	})
}

func (c *cluster) configMaps() typedv1.ConfigMapInterface {
	return c.api.ConfigMaps(deviceinfo.Namespace)
}

// object returns an empty one if there is none.
func (c *cluster) object() *corev1.ConfigMap {
	c.t.Helper()
	object, err := c.configMaps().Get(c.t.Context(), deviceinfo.Name(c.Name), metav1.GetOptions{})
	if !apierrors.IsNotFound(err) {
		c.must(err)
	}
	return object
}

func (c *cluster) view() deviceinfotest.View {
	c.t.Helper()
	v, err := deviceinfotest.Parse(c.object().Data)
	c.must(err)
	return v
}

// awaitView lets time pass until there is a ConfigMap of ours, with a right CheckCode, for which the condition holds.
func (c *cluster) awaitView(what string, holds func(deviceinfotest.View) bool) (v deviceinfotest.View) {
	c.t.Helper()
	c.pass(what, func() bool {
		object := c.object()
		var err error
		v, err = deviceinfotest.Parse(object.Data)
		return err == nil && object.Annotations[deviceinfo.AnnotationIsolations] != "" && holds(v)
	})
	return v
}

// awaitIsolated waits for a write of ours in which these chips, and no others, are listed and unhealthy.
func (c *cluster) awaitIsolated(chips ...uint32) deviceinfotest.View {
	c.t.Helper()
	want := list(chips...)
	return c.awaitView("the ConfigMap to list "+want, func(v deviceinfotest.View) bool {
		return strings.Join(v.Isolated, ",") == want && strings.Join(v.Unhealthy, ",") == want
	})
}

// change edits the ConfigMap as kubectl replace does, with its resourceVersion.
func (c *cluster) change(edit func(*corev1.ConfigMap)) {
	c.t.Helper()
	for {
		object := c.object()
		edit(object)
		if _, err := c.configMaps().Update(c.t.Context(), object, metav1.UpdateOptions{FieldManager: "kubectl-replace"}); !apierrors.IsConflict(err) {
			c.must(err)
			return
		}
	}
}

func (c *cluster) edit(list string) {
	c.t.Helper()
	c.change(func(object *corev1.ConfigMap) { object.Data[deviceinfo.KeyIsolated] = list })
}

// overwrite writes the ConfigMap as the incumbent does: whole, and with no annotation.
func (c *cluster) overwrite(data map[string]string) {
	c.t.Helper()
	object := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: deviceinfo.Name(c.Name)}, Data: data}
	_, err := c.configMaps().Update(c.t.Context(), object, metav1.UpdateOptions{})
	if apierrors.IsNotFound(err) {
		_, err = c.configMaps().Create(c.t.Context(), object, metav1.CreateOptions{})
	}
	c.must(err)
}

// requests returns when the server received the cmwriter's reads and writes of a resource.
func (c *cluster) requests(resource string) (reads, writes []time.Time) {
	for _, r := range c.user.Requests(c.t) {
		switch {
		case r.Resource != resource:
		case r.Verb == "get" || r.Verb == "list" || r.Verb == "watch":
			reads = append(reads, r.At)
		default:
			writes = append(writes, r.At)
		}
	}
	return reads, writes
}

func (c *cluster) events(reason string) []corev1.Event {
	c.t.Helper()
	events, err := c.api.Events(deviceinfo.Namespace).List(c.t.Context(), metav1.ListOptions{FieldSelector: "reason=" + reason})
	c.must(err)
	return slices.DeleteFunc(events.Items, func(e corev1.Event) bool { return e.Source.Host != c.Name })
}

func (c *cluster) awaitEvents(reason string, count int) (events []corev1.Event) {
	c.t.Helper()
	c.pass("Events of reason "+reason, func() bool {
		events = c.events(reason)
		return len(events) >= count
	})
	return events
}

func (c *cluster) node() *corev1.Node {
	c.t.Helper()
	node, err := c.api.Nodes().Get(c.t.Context(), c.Name, metav1.GetOptions{})
	c.must(err)
	return node
}

func contains(t *testing.T, what, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%s lacks %q: %s", what, part, text)
		}
	}
}
