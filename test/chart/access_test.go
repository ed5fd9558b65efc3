//go:build chart

package chart

import (
	"fmt"
	"strings"
	"testing"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"

	"github.com/npuguard/npuguard/internal/model/deviceinfo"
	"github.com/npuguard/npuguard/internal/model/orders"
	"github.com/npuguard/npuguard/internal/testkit/bustest"
	"github.com/npuguard/npuguard/internal/testkit/kubetest"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

const onCall = ",access.operators[0].kind=Group,access.operators[0].name=on-call"

func TestTheOperatorRoleComesOnlyWithItsPolicy(t *testing.T) {
	for _, c := range []struct {
		version, values, complaint string
		operator                   bool
	}{
		{version: "1.30.0", values: enough, operator: true},
		{version: "1.30.0", values: enough + ",access=null,ownNodeOnly=false", operator: true}, // as after --reuse-values
		{version: "1.30.0", values: enough + ",dryRun=true" + onCall},
		{version: "1.29.9", values: enough},
		{version: "1.29.9", values: enough + onCall, complaint: "needs Kubernetes 1.30"},
		{version: "1.30.0", values: enough + ",access.operators={alice}", complaint: "/access/operators"},
	} {
		out, err := render(c.version, c.values)
		has := func(text string) bool { return strings.Contains(out, text) }
		if (err == nil) != (c.complaint == "") || !has(c.complaint) || has(`"patch","order"`) != c.operator || has("policyName: npuguard-orders") != c.operator ||
			has("name: npuguard-viewer}") || has("name: npuguard-operator}") {
			t.Errorf("%+v: got %v: %.300s", c, err, out)
		}
	}
}

func TestAnOperatorChangesOnlyTheirOwnOrders(t *testing.T) {
	c := cluster{t, kubetest.Start(t)} // its own, as it leaves ConfigMaps behind
	c.mustHelm("install", "npuguard", chart, "--set", enough+onCall+",access.viewers[0].kind=User,access.viewers[0].name=vera")
	ours := deviceinfo.Name("a")
	for _, at := range [][2]string{{namespace, ours}, {namespace, "coredns"}, {"default", ours}} {
		_, err := c.Client.CoreV1().ConfigMaps(at[0]).Create(t.Context(), configMap(at[1]), metav1.CreateOptions{})
		bustest.Must(t, err)
	}
	user := func(name string, groups ...string) writer {
		api, err := kubernetes.NewForConfig(c.AddUser(t, name, groups...).Config)
		bustest.Must(t, err)
		return writer{c, api}
	}
	alice, bob, vera, nobody, admin := user("alice", "on-call"), user("bob", "on-call"), user("vera"), user("nobody"), user("admin", "on-call", kubetest.Admins)
	patchIn := func(w writer, namespace, name, patch string) error {
		_, err := w.api.CoreV1().ConfigMaps(namespace).Patch(t.Context(), name, types.MergePatchType, []byte(patch), metav1.PatchOptions{})
		return err
	}
	patch := func(w writer, patch string) error { return patchIn(w, namespace, ours, patch) }
	place := func(who, why string, ids ...string) string {
		var all []orders.Order
		for _, id := range ids {
			all = append(all, orders.Order{ID: id, Given: time.Now(), Command: &pb.Command{Who: who, Why: why}})
		}
		return string(orders.Place(all...))
	}
	list := func(w writer) (configMaps, nodes error) {
		_, configMaps = w.api.CoreV1().ConfigMaps(namespace).List(t.Context(), metav1.ListOptions{})
		_, nodes = w.api.CoreV1().Nodes().List(t.Context(), metav1.ListOptions{})
		return configMaps, nodes
	}
	denied := func(err error, why string) bool {
		return apierrors.IsForbidden(err) && strings.Contains(err.Error(), why)
	}
	bustest.Eventually(t, "the role and the policy to take hold", func() bool { return denied(patch(alice, place("bob", "", "probe")), "own name") })
	bustest.Must(t, patch(admin, string(orders.Withdraw("probe"))))

	for _, w := range []writer{alice, vera} {
		configMaps, nodes := list(w)
		c.expect([]error{configMaps, nodes}, nil)
	}
	c.expect([]error{
		patch(alice, place("alice", "", "first", "second")), patch(alice, place("alice", "renewed", "first")), patch(bob, place("bob", "", "bobs")),
		patch(alice, string(orders.Withdraw("second", "never-given"))), patch(admin, `{"data":{"any":"other"}}`), patchIn(admin, namespace, "coredns", annotation),
	}, nil)

	var many []string
	for i := range 2 * orders.MaxOpen {
		many = append(many, fmt.Sprint("many-", i))
	}
	configMaps, nodes := list(nobody)
	for why, refused := range map[string][]error{
		"only the nodes'": {patchIn(alice, namespace, "coredns", place("alice", "", "third"))},
		"nothing but orders": {
			patch(alice, `{"data":{"ManuallySeparateNPU":"alice\n"}}`), patch(alice, `{"data":{"any":null}}`), patch(alice, `{"data":null}`),
			patch(alice, annotation), patch(alice, label("any", `"text"`)), patch(alice, `{"immutable":true}`), patch(alice, `{"binaryData":{"order.x":"AA=="}}`),
			patch(alice, `{"metadata":{"finalizers":["example.com/stay"]}}`), patch(alice, `{"metadata":{"generateName":"other"}}`),
			patch(alice, `{"metadata":{"ownerReferences":[{"apiVersion":"v1","kind":"Pod","name":"gone","uid":"gone"}]}}`),
		},
		"own name": {
			patch(alice, place("bob", "", "third")), patch(alice, place("alice2", "", "third")),
			patch(alice, place("alice", "", "bobs")), patch(alice, string(orders.Withdraw("bobs"))),
		},
		"at most 64": {patch(alice, place("alice", strings.Repeat("é", orders.MaxBytes/2), "third")), patch(alice, place("alice", "", many...))},
		"cannot": { // by RBAC
			patch(vera, place("vera", "", "third")), patchIn(alice, "default", ours, place("alice", "", "third")), configMaps, nodes,
			alice.updateConfigMap(ours), alice.createConfigMap(deviceinfo.Name("b")), alice.patchNode("a", annotation),
			alice.api.CoreV1().ConfigMaps(namespace).Delete(t.Context(), ours, metav1.DeleteOptions{}),
		},
	} {
		for i, err := range refused {
			if !denied(err, why) {
				t.Errorf("request %d of those to be refused with %q: %v", i, why, err)
			}
		}
	}
}
