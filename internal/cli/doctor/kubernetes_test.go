package doctor_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"google.golang.org/grpc"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/client-go/tools/clientcmd/api"

	"github.com/npuguard/npuguard/internal/cli/doctor"
	"github.com/npuguard/npuguard/internal/driver/simulator"
	"github.com/npuguard/npuguard/internal/model/role"
	"github.com/npuguard/npuguard/internal/testkit/bustest"
	"github.com/npuguard/npuguard/internal/testkit/kubelettest"
	"github.com/npuguard/npuguard/internal/testkit/kubetest"
)

func TestAPIPermissions(t *testing.T) {
	t.Parallel()
	server := kubetest.Start(t)
	user := server.AddUser(t, "npuguard")
	p := newPatient(t, simulator.Ascend310B)
	p.Kubeconfig = user.Kubeconfig
	server.AddNode(t, p.Node)
	p.examine("failed api-permissions: create events, list nodes", "skipped node-name: may not")

	meta, rbac := metav1.ObjectMeta{Name: "npuguard"}, server.Client.RbacV1()
	_, roleErr := rbac.ClusterRoles().Create(t.Context(), &rbacv1.ClusterRole{ObjectMeta: meta, Rules: []rbacv1.PolicyRule{
		{APIGroups: []string{""}, Resources: []string{"configmaps", "events"}, Verbs: []string{"create"}},
		{APIGroups: []string{""}, Resources: []string{"configmaps"}, ResourceNames: []string{"mindx-dl-deviceinfo-node-1"}, Verbs: []string{"list", "watch", "update"}},
		{APIGroups: []string{""}, Resources: []string{"nodes"}, Verbs: []string{"list", "watch"}},
		{APIGroups: []string{""}, Resources: []string{"nodes/status"}, Verbs: []string{"patch"}},
	}}, metav1.CreateOptions{})
	_, bindErr := rbac.ClusterRoleBindings().Create(t.Context(), &rbacv1.ClusterRoleBinding{
		ObjectMeta: meta, RoleRef: rbacv1.RoleRef{Kind: "ClusterRole", Name: meta.Name},
		Subjects: []rbacv1.Subject{{Kind: rbacv1.UserKind, Name: user.Name}},
	}, metav1.CreateOptions{})
	p.must(roleErr, bindErr)
	bustest.Eventually(t, "the grant to apply", func() bool { return !doctor.Run(t.Context(), p.Config).Failed() })
	p.examine("ok api-permissions: granted", "ok node-name: node-1")

	p.KubeletDir = kubelettest.New(t).Dir
	p.examine("failed api-permissions: may not get nodes, list pods, watch pods, patch pods grant")
	p.Evicts = true
	p.examine("failed api-permissions: patch pods, create pods/eviction, list poddisruptionbudgets grant")

	const unchanged = "failed api-permissions: get nodes"
	p.JobFilesDir, p.SlowNode = t.TempDir(), true
	p.examine(unchanged, "ok job-folders: restore/reset", "warning job-configmaps: may not list configmaps, watch configmaps grant", "warning slow-node: in kube-system")
	p.write(filepath.Join(p.JobFilesDir, "restore"), "no directory")
	p.Kubeconfig = server.Kubeconfig
	p.examine("warning job-folders: restore/reset", "ok job-configmaps: may read", "ok slow-node: may read")
	p.JobFilesDir, p.SlowNode, p.SoftShareDir, p.SoftShareRoot = "", false, "/share", t.TempDir()
	p.examine("ok quota-folders: etc/enpu")
	p.write(filepath.Join(p.SoftShareRoot, "share"), "no directory")
	p.examine("failed quota-folders: share")
	p.SoftShareDir, p.DRA, p.CDIDir = "", true, t.TempDir()
	p.must(os.MkdirAll(filepath.Join(p.KubeletDir, "plugins_registry"), 0o755))
	p.examine("ok dra-api: serves resource.k8s.io/v1", "ok api-permissions: granted")
	p.Kubeconfig = user.Kubeconfig
	p.examine("failed api-permissions: get resourceclaims, list resourceslices")
	p.DRA = false

	// Where each service has its own account, none is blamed for lacking another's rights.
	p.Service = role.Cmwriter
	p.examine("ok api-permissions: all 8", "skipped driver: where the detector runs", "skipped kubelet: allocator", "ok state-dir: state/cmwriter")
	p.Service, p.DryRun = role.Allocator, true
	p.examine("failed api-permissions: may not list pods, watch pods grant", "skipped kubelet-device-plugins: dry run", "skipped policy: upgrader")
	p.Service, p.DryRun = role.Detector, false
	p.examine("skipped api-permissions: cmwriter", "ok library: libdcmi.so")
	p.Service = ""

	for _, r := range user.Requests(t) {
		reads, discovery := r.Verb == "list" || r.Verb == "get", r.Resource == ""
		if r.Resource != "selfsubjectaccessreviews" && (r.Resource != "nodes" && !discovery || !reads) {
			t.Errorf("the doctor sent %+v", r)
		}
	}

	stray := newPatient(t, simulator.Ascend310B)
	stray.Kubeconfig, stray.Node = server.Kubeconfig, "node-1.example"
	stray.examine("failed node-name: set --node-name")

	link := user.NewLink(t)
	link.Set(kubetest.Weather{Down: true})
	p.Kubeconfig = link.Kubeconfig
	p.examine("failed api-permissions: can reach it")

	const secret = "not-a-real-token"
	file, err := clientcmd.LoadFromFile(user.Kubeconfig)
	p.must(err)
	for name := range file.AuthInfos {
		file.AuthInfos[name] = &api.AuthInfo{Token: secret}
	}
	p.Kubeconfig = filepath.Join(t.TempDir(), "kubeconfig")
	p.must(clientcmd.WriteToFile(*file, p.Kubeconfig))
	if report := p.examine("failed api-permissions: renew"); strings.Contains(report, secret) {
		t.Errorf("the report holds the token:\n%s", report)
	}
}

func TestKubeletMustListItsPods(t *testing.T) {
	t.Parallel()
	p, kubelet := newPatient(t, simulator.Ascend310B), kubelettest.New(t)
	kubelet.Hold(kubelettest.Pod{Namespace: "default", Name: "job"}, "huawei.com/Ascend310", "Ascend310-0")
	p.KubeletDir = kubelet.Dir
	p.examine("ok kubelet-pod-resources: lists 1 pods")
	if kubelet.View().Registrations > 0 {
		t.Error("the doctor registered a plugin")
	}

	p.KubeletDir = p.kubeletDir()
	p.listen("device-plugins")
	old, socket := grpc.NewServer(), p.listen("pod-resources")
	go func() { _ = old.Serve(socket) }()
	defer old.Stop()
	p.examine("failed kubelet-pod-resources: upgrade Kubernetes")
}

func TestReportQuotesNoKubeconfig(t *testing.T) {
	const secret = "hunter2"
	p := newPatient(t, simulator.Ascend310B)
	p.Kubeconfig = filepath.Join(t.TempDir(), "kubeconfig")
	for _, text := range []string{
		"users:\n- name: a\n  user:\n    token: *" + secret,
		"clusters:\n- name: a\n  cluster: {server: 'https://127.0.0.1:1', proxy-url: 'ftp://me:" + secret + "@127.0.0.1:1'}\n" +
			"contexts:\n- {name: a, context: {cluster: a}}\ncurrent-context: a",
		"users:\n- {name: a, user: {token: " + secret + "}}\n- {name: a, user: {token: " + secret + "}}",
	} {
		p.write(p.Kubeconfig, text)
		if report := p.examine("failed api-permissions: correct --kubeconfig"); strings.Contains(report, secret) {
			t.Errorf("the report holds the secret of %q", text)
		}
	}
}
