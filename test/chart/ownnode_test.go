//go:build chart

package chart

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/npuguard/npuguard/internal/model/deviceinfo"
	"github.com/npuguard/npuguard/internal/testkit/bustest"
	"github.com/npuguard/npuguard/internal/testkit/kubetest"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
	"github.com/npuguard/npuguard/test/rig"
)

func TestWhatEachVersionOfKubernetesGets(t *testing.T) {
	const policy = "policyName: npuguard-own-node\n"
	for _, c := range []struct {
		version, values, complaint string
		held                       bool
	}{
		{version: "1.19.16", values: enough, complaint: "kubeVersion: >=1.20"},
		{version: "1.20.0", values: enough},
		{version: "v1.29.9-eks-4f4795d", values: enough},
		{version: "1.29.9", values: fleetOn, complaint: "needs Kubernetes 1.30"},
		{version: "v1.30.0-eks-4f4795d", values: fleetOn, held: true},
		{version: "1.30.0", values: enough, held: true},
		{version: "1.30.0", values: enough + ",ownNodeOnly=null", held: true}, // as after --reuse-values
		{version: "1.30.0", values: enough + ",ownNodeOnly=false"},
	} {
		out, err := render(c.version, c.values)
		if (err == nil) != (c.complaint == "") || !strings.Contains(out, c.complaint) || strings.Contains(out, policy) != c.held {
			t.Errorf("%+v: got %v: %.300s", c, err, out)
		}
	}
}

func TestAnInstallWarnsOnlyOfWhatIsUnsafe(t *testing.T) {
	c := cluster{t, bench.Kube(t)}
	for values, want := range map[string]string{
		enough:                        "",
		enough + ",ownNodeOnly=false": "Set ownNodeOnly=true",
		enough + ",services.resetter.httpPort=11255": "services.resetter.httpPort is 11255", // as after --reuse-values
	} {
		_, notes, _ := strings.Cut(c.mustHelm("install", "npuguard", chart, "--dry-run=server", "--set", values), "\nNOTES:")
		if strings.Contains(notes, "WARNING") != (want != "") || !strings.Contains(notes, want) {
			t.Errorf("%s: want a warning with %q, got %s", values, want, notes)
		}
	}
}

// writer makes each write of the chart's accounts, as a dry run, which passes through admission all the same.
type writer struct {
	cluster
	api kubernetes.Interface
}

func (c cluster) as(token string) writer {
	c.Helper()
	config := rest.AnonymousClientConfig(c.Config)
	config.BearerToken = token
	api, err := kubernetes.NewForConfig(config)
	bustest.Must(c, err)
	return writer{c, api}
}

func dryRun() []string { return []string{metav1.DryRunAll} }

const annotation = `{"metadata": {"annotations": {"any": "text"}}}`

func configMap(name string) *corev1.ConfigMap {
	return &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: name}, Data: map[string]string{"any": "text"}}
}

func (w writer) createConfigMap(name string) error {
	_, err := w.api.CoreV1().ConfigMaps(namespace).Create(w.Context(), configMap(name), metav1.CreateOptions{DryRun: dryRun()})
	return err
}

func (w writer) updateConfigMap(name string) error {
	_, err := w.api.CoreV1().ConfigMaps(namespace).Update(w.Context(), configMap(name), metav1.UpdateOptions{DryRun: dryRun()})
	return err
}

func label(key, jsonValue string) string {
	return fmt.Sprintf(`{"metadata": {"labels": {%q: %s}}}`, key, jsonValue)
}

func (w writer) patchNode(name, patch string) error {
	_, err := w.api.CoreV1().Nodes().Patch(w.Context(), name, types.StrategicMergePatchType, []byte(patch), metav1.PatchOptions{DryRun: dryRun()}, "status")
	return err
}

func (w writer) patchPod(pod *corev1.Pod, patch string) error {
	_, err := w.api.CoreV1().Pods(namespace).Patch(w.Context(), pod.Name, types.StrategicMergePatchType, []byte(patch), metav1.PatchOptions{DryRun: dryRun()})
	return err
}

func (w writer) sendEvent(from, kind, about string) error {
	_, err := w.api.CoreV1().Events(namespace).Create(w.Context(), &corev1.Event{
		ObjectMeta: metav1.ObjectMeta{Name: "any"}, Source: corev1.EventSource{Host: from},
		InvolvedObject: corev1.ObjectReference{Kind: kind, Name: about, Namespace: namespace},
	}, metav1.CreateOptions{DryRun: dryRun()})
	return err
}

func (w writer) tellJob(from, kind, reason string) error {
	_, err := w.api.CoreV1().Events("default").Create(w.Context(), &corev1.Event{
		ObjectMeta: metav1.ObjectMeta{Name: "any"}, Source: corev1.EventSource{Host: from}, Reason: reason,
		InvolvedObject: corev1.ObjectReference{Kind: kind, Name: "job", Namespace: "default"},
	}, metav1.CreateOptions{DryRun: dryRun()})
	return err
}

// byPolicy tells the policy's own refusals from those of RBAC, and from an expression that fails.
func byPolicy(err error) bool {
	return apierrors.IsForbidden(err) && strings.Contains(err.Error(), "its own node")
}

func (c cluster) expect(allowed, refused []error) {
	c.Helper()
	for i, err := range allowed {
		if err != nil {
			c.Errorf("write %d of those allowed: %v", i, err)
		}
	}
	for i, err := range refused {
		if !byPolicy(err) {
			c.Errorf("write %d of those to be refused: %v", i, err)
		}
	}
}

func TestEachNodeWritesOnlyItsOwnObjects(t *testing.T) {
	c := cluster{t, kubetest.Start(t)} // its own, as it leaves Nodes and pods behind
	c.mustHelm("install", "npuguard", chart, "--set", enough)
	// One name ends in the other.
	const own, other = "a", "rack-a"
	ownMap, otherMap := deviceinfo.Name(own), deviceinfo.Name(other)
	for _, node := range []string{own, other, "control"} {
		c.AddNode(t, node)
	}
	writerPod, allocatorPod, otherPod, pending := c.onNode("cmwriter", own), c.onNode("allocator", own), c.onNode("allocator", other), c.pod("pending", "", corev1.PodTemplateSpec{
		Spec: corev1.PodSpec{Containers: []corev1.Container{{Name: "any", Image: "any"}}},
	})
	cmwriter, allocator := c.as(c.token(writerPod)), c.as(c.token(allocatorPod))
	loose, err := c.Client.CoreV1().ServiceAccounts(namespace).CreateToken(t.Context(), "npuguard-cmwriter", &authenticationv1.TokenRequest{}, metav1.CreateOptions{})
	bustest.Must(t, err)
	unbound := c.as(loose.Status.Token)

	bustest.Eventually(t, "the policy to take hold", func() bool { return byPolicy(cmwriter.createConfigMap(otherMap)) })
	c.expect([]error{cmwriter.createConfigMap(ownMap)}, []error{unbound.createConfigMap(ownMap), unbound.createConfigMap(deviceinfo.Name("") + "b")})
	for _, name := range []string{ownMap, otherMap, "coredns"} {
		_, err := c.Client.CoreV1().ConfigMaps(namespace).Create(t.Context(), configMap(name), metav1.CreateOptions{})
		bustest.Must(t, err)
	}
	c.expect([]error{
		cmwriter.updateConfigMap(ownMap), cmwriter.patchNode(own, annotation), allocator.patchPod(writerPod, annotation),
		cmwriter.sendEvent(own, "Node", own), cmwriter.sendEvent(own, "pod", writerPod.Name),
	}, []error{
		cmwriter.updateConfigMap(otherMap), cmwriter.updateConfigMap("coredns"), cmwriter.patchNode(other, annotation),
		allocator.patchPod(otherPod, annotation), allocator.patchPod(pending, annotation),
		cmwriter.sendEvent(own, "Node", other), cmwriter.sendEvent(other, "pod", otherPod.Name), cmwriter.sendEvent("", "Node", own),
		unbound.updateConfigMap(ownMap), unbound.patchNode(own, annotation), unbound.sendEvent("", "pod", writerPod.Name),
	})
	c.expect([]error{cmwriter.tellJob(own, "Pod", "NPUFault"), cmwriter.tellJob(own, "Pod", "NPUResetWaiting")},
		[]error{cmwriter.tellJob(other, "Pod", "NPUFault"), cmwriter.tellJob(own, "Pod", "Killing"), cmwriter.tellJob(own, "Service", "NPUFault")})
	c.checkLabelsThatOthersTrust(cmwriter, allocator, writerPod)
	c.checkEvictionsStayOnTheNode(allocatorPod, otherPod, pending)
	c.checkEveryWriteIsJudged()
	c.checkSlicesStayOnTheNode(allocator, cmwriter, own, other)
	c.checkARealWriterGetsThrough()

	for _, values := range []string{fleetOn + ",fleet.cmwriter=node", fleetOn} {
		c.mustHelm("upgrade", "npuguard", chart, "--no-hooks", "--set", values)
	}
	forAll := c.as(c.token(c.deployed("cluster-cmwriter")))
	bustest.Eventually(t, "the fleet's policy to take hold", func() bool { return forAll.updateConfigMap(otherMap) == nil })
	c.expect([]error{forAll.patchNode(other, annotation), forAll.sendEvent(other, "Node", other), allocator.patchPod(writerPod, annotation)},
		[]error{forAll.updateConfigMap("coredns"), allocator.patchPod(c.deployed("issuer"), annotation)})
	c.expect([]error{forAll.tellJob(other, "Pod", "NPUFault")}, []error{forAll.tellJob(other, "Pod", "Killing")})
}

// checkLabelsThatOthersTrust tries, on a node's own objects, what NodeRestriction denies to its kubelet.
func (c cluster) checkLabelsThatOthersTrust(cmwriter, allocator writer, pod *corev1.Pod) {
	const given, owner = "node-restriction.kubernetes.io/tenant", `{"metadata": {"ownerReferences": [{"apiVersion": "v1", "kind": "Node", "name": "gone", "uid": "1"}]}}`
	node := pod.Spec.NodeName
	set := func(key, jsonValue string) error { return cmwriter.patchNode(node, label(key, jsonValue)) }
	c.expect(nil, []error{set(given, `"a"`)})
	_, err := c.Client.CoreV1().Nodes().Patch(c.Context(), node, types.StrategicMergePatchType, []byte(label(given, `"a"`)), metav1.PatchOptions{})
	bustest.Must(c, err)

	allowed := []error{set(given, `"a"`), set("example.com/kubernetes.io", `"a"`), set("not-k8s.io/any", `"a"`)}
	for _, product := range pb.Product_value {
		inventory := &pb.Inventory{
			Product: pb.Product(product), ChipModel: "a", DriverVersion: "1", DriverType: "a", NamePrefix: "a",
			AiCores: 1, HasNetwork: true, MemoryMib: 1 << 10, BoardId: 0x28, RackId: new(int32(1)),
		}
		for key := range deviceinfo.NodeLabels(inventory, nil) {
			allowed = append(allowed, set(key, `"a"`))
		}
	}
	c.expect(allowed, []error{
		set(given, `"b"`), set(given, "null"), set("a.node-restriction.kubernetes.io/any", `""`),
		set("node-role.kubernetes.io/control-plane", `""`), set("k8s.io/any", `"a"`), cmwriter.patchNode(node, owner),
		allocator.patchPod(pod, label("k8s-app", `"kube-dns"`)),
	})
}

// checkEveryWriteIsJudged keeps a right that is added later from escaping the policy.
func (c cluster) checkEveryWriteIsJudged() {
	policy, err := c.Client.AdmissionregistrationV1().ValidatingAdmissionPolicies().Get(c.Context(), "npuguard-own-node", metav1.GetOptions{})
	bustest.Must(c, err)
	ours := metav1.ListOptions{LabelSelector: "app.kubernetes.io/name=npuguard"}
	roles, err := c.Client.RbacV1().Roles("").List(c.Context(), ours)
	bustest.Must(c, err)
	clusterRoles, err := c.Client.RbacV1().ClusterRoles().List(c.Context(), ours)
	bustest.Must(c, err)
	rules := roles.Items[0].Rules
	for _, r := range roles.Items[1:] {
		rules = append(rules, r.Rules...)
	}
	for _, r := range clusterRoles.Items {
		rules = append(rules, r.Rules...)
	}
	var judged []string
	for _, rule := range policy.Spec.MatchConstraints.ResourceRules {
		judged = append(judged, rule.Resources...)
	}
	for _, rule := range rules {
		writes := slices.ContainsFunc(rule.Verbs, func(verb string) bool { return !slices.Contains([]string{"get", "list", "watch"}, verb) })
		for _, resource := range rule.Resources {
			if writes && !slices.Contains(judged, resource) {
				c.Errorf("a node may %v the %s of every node", rule.Verbs, resource)
			}
		}
	}
}

// checkARealWriterGetsThrough runs a node whose only way to Kubernetes is the token of its cmwriter's pod.
func (c cluster) checkARealWriterGetsThrough() {
	n := bench.NewNode(c.T, rig.Options{SimDriver: true})
	c.AddNode(c.T, n.Name)
	pod := c.onNode("cmwriter", n.Name)
	n.Kube, n.Args, n.Env = c.Server, append(n.Args, "--kubeconfig", c.kubeconfig(pod), "--kubelet-dir="), append(n.Env, "POD_NAME="+pod.Name)
	n.Start()
	for range 3 {
		n.Flap(1, 0x80E18005)
	}
	n.AwaitConfigMap("the isolation", func(v rig.View) bool { return v.Isolated == "Ascend910-1" })
	for _, about := range []string{n.Name, pod.Name} {
		bustest.Eventually(c, "an Event about "+about, func() bool {
			events, err := c.Client.CoreV1().Events(namespace).List(c.Context(), metav1.ListOptions{FieldSelector: "involvedObject.name=" + about})
			return err == nil && len(events.Items) > 0
		})
	}
	bustest.Eventually(c, "the Node's condition", func() bool {
		node, err := c.Client.CoreV1().Nodes().Get(c.Context(), n.Name, metav1.GetOptions{})
		return err == nil && strings.Contains(fmt.Sprint(node.Status.Conditions), "NPUNeedsRepair")
	})
	if n.Stop(); strings.Contains(n.Log(), "its own node") {
		c.Errorf("the policy refused a write:\n%s", n.Log())
	}
}
