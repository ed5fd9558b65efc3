//go:build chart

// Package chart tests the chart's values, and its fleet, on a real API server. There is no kubelet: the
// test plays it, and runs the pods' own command lines on loopback, with their service accounts' tokens.
package chart

import (
	"context"
	"crypto/rand"
	"fmt"
	"log/slog"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/jwt/v2"
	authenticationv1 "k8s.io/api/authentication/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	"sigs.k8s.io/yaml"

	"github.com/npuguard/npuguard/internal/hub"
	"github.com/npuguard/npuguard/internal/hub/join"
	"github.com/npuguard/npuguard/internal/model/role"
	"github.com/npuguard/npuguard/internal/testkit/bustest"
	"github.com/npuguard/npuguard/internal/testkit/hubtest"
	"github.com/npuguard/npuguard/internal/testkit/kubetest"
	"github.com/npuguard/npuguard/test/rig"
)

const (
	chart     = "../../deploy/chart"
	namespace = "kube-system"
	enough    = "faultConfig.configMapName=faults"
	fleetOn   = enough + ",fleet.enabled=true"
	usersHub  = fleetOn + ",fleet.hub.url=tls://hub:4222,fleet.hub.leafUrl=tls://hub:7422,fleet.hub.keysSecret=keys,fleet.hub.caSecret=ca"
)

var bench = rig.Rig{Cluster: true} //nolint:gochecknoglobals // one binary serves all the tests

func TestMain(m *testing.M) { os.Exit(bench.Main(m)) }

type cluster struct {
	*testing.T
	*kubetest.Server
}

func (c cluster) helm(args ...string) (string, error) {
	out, err := exec.Command("helm", append(args, "--kubeconfig", c.Kubeconfig, "--namespace", namespace)...).CombinedOutput()
	return string(out), err
}

func (c cluster) mustHelm(args ...string) string {
	c.Helper()
	out, err := c.helm(args...)
	if err != nil {
		c.Fatalf("helm %v: %v\n%s", args, err, out)
	}
	return out
}

func TestChartRefusesBadValues(t *testing.T) {
	for values, complaint := range map[string]string{
		"dryRun=true":                                                "set faultConfig.configMapName",
		enough + ",podMonitor.enabled=true":                          "needs http.address",
		enough + ",reset.enabled=true":                               "'reset' not allowed",
		enough + ",services.detecter.image.tag=v2":                   "'detecter' not allowed",
		enough + ",resets.idleWait=60":                               "/resets/idleWait",
		enough + ",resets.budget.perChip=0":                          "/resets/budget/perChip",
		enough + ",tracing.endpoint=collector:4318":                  "/tracing/endpoint",
		enough + ",services.upgrader.httpPort=4232":                  "are both 4232",
		enough + ",hooks.scripts.a=b,hooks.volume.hostPath.path=/ab": "not both",

		fleetOn + ",fleet.hub.servers=2":           "servers",
		fleetOn + ",fleet.enable=true":             "enable",
		fleetOn + ",fleet.cmwriter=both":           "cmwriter",
		fleetOn + ",fleet.hub.url=nats://hub:4222": "url",
		fleetOn + ",fleet.hub.url=tls://hub:4222":  "all four",
		fleetOn + ",fleet.hub.caSecret=ca":         "all four",
		fleetOn + ",fleet.revoked={worker-3}":      "/fleet/revoked",
		fleetOn + ",ownNodeOnly=false":             "needs ownNodeOnly",
		usersHub + ",fleet.resetLimit=3":           "",
	} {
		if out, err := render("1.34.0", values); (err == nil) != (complaint == "") || !strings.Contains(out, complaint) {
			t.Errorf("%s: want a refusal with %q, got %v: %.300s", values, complaint, err, out)
		}
	}
}

func TestTheClusterWriterIsReadyOnlyWhenItCanWork(t *testing.T) {
	manifest := mustRender(t, fleetOn)
	for probe, path := range map[string]string{"livenessProbe": "/healthz", "readinessProbe": "/readyz"} {
		if !regexp.MustCompile(probe + `: .*"path":"` + path + `","port":11277,"scheme":"HTTP"`).MatchString(manifest) {
			t.Errorf("its %s does not ask %s", probe, path)
		}
	}
}

// An upgrade has the API server check each object in full, which a dry run does not.
func TestEveryShapeOfTheFleetIsAccepted(t *testing.T) {
	c := cluster{t, bench.Kube(t)}
	for _, values := range []string{enough, fleetOn} {
		c.mustHelm("lint", "--strict", chart, "--set", values)
		c.mustHelm("install", "npuguard", chart, "--dry-run=server", "--set", values)
	}
	defer c.mustHelm("uninstall", "npuguard", "--no-hooks")
	for _, shape := range []struct{ values, has, lacks string }{
		{fleetOn + ",fleet.cmwriterShards=2", `- npuguard-cmwriter-1\n(?s).*--shard=0/2.*--shard=1/2`, `--shard=2`},
		{fleetOn + ",fleet.hub.servers=3,fleet.resetLimit=2,fleet.isolationLimit=40,fleet.hub.journalGiB=40", `--writer=cluster(?s).*--reset-fleet-limit(?s).*--replicas=3.*--isolation-limit=40.*--journal-bytes=42949672960`, `DaemonSet\nmetadata:\n  name: npuguard-cmwriter`},
		{usersHub + ",fleet.cmwriter=node", `--hub-url=tls://hub:7422`, `StatefulSet|--cluster|--writer|=admin|=cmwriter`},
		{fleetOn + ",dryRun=true,fleet.hub.storage.size=", `--dry-run=true`, `--cluster|--writer|volumeClaim`},
		{enough, `name: npuguard-cmwriter`, `--hub|Deployment`},
	} {
		c.mustHelm("upgrade", "--install", "npuguard", chart, "--no-hooks", "--set", shape.values)
		manifest := c.mustHelm("get", "manifest", "npuguard")
		if extra := regexp.MustCompile(shape.lacks).FindString(manifest); extra != "" || !regexp.MustCompile(shape.has).MatchString(manifest) {
			t.Errorf("%s: the manifest has %q, or lacks %q", shape.values, extra, shape.has)
		}
	}
}

func TestNodesKeepTheirWritersUntilTheyHaveJoined(t *testing.T) {
	c := cluster{t, bench.Kube(t)}
	c.mustHelm("install", "npuguard", chart, "--set", enough)
	defer c.mustHelm("uninstall", "npuguard", "--no-hooks")
	if out, err := c.helm("upgrade", "npuguard", chart, "--no-hooks", "--set", fleetOn); err == nil || !strings.Contains(out, "fleet.cmwriter=node first") {
		t.Errorf("a switch in one step gave %v: %.300s", err, out)
	}
	for _, values := range []string{fleetOn + ",fleet.cmwriter=node", fleetOn, fleetOn} {
		c.mustHelm("upgrade", "npuguard", chart, "--no-hooks", "--set", values)
	}
}

// pod makes one as a controller and the scheduler would.
func (c cluster) pod(name, node string, template corev1.PodTemplateSpec) *corev1.Pod {
	c.Helper()
	template.Spec.NodeName = node
	pod, err := c.Client.CoreV1().Pods(namespace).Create(c.Context(), &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: template.Spec}, metav1.CreateOptions{})
	bustest.Must(c, err)
	return pod
}

// deployed makes a pod of the Deployment.
func (c cluster) deployed(name string) *corev1.Pod {
	c.Helper()
	d, err := c.Client.AppsV1().Deployments(namespace).Get(c.Context(), "npuguard-"+name, metav1.GetOptions{})
	bustest.Must(c, err)
	return c.pod(name, "control", d.Spec.Template)
}

// onNode makes a pod of the DaemonSet.
func (c cluster) onNode(name, node string) *corev1.Pod {
	c.Helper()
	d, err := c.Client.AppsV1().DaemonSets(namespace).Get(c.Context(), "npuguard-"+name, metav1.GetOptions{})
	bustest.Must(c, err)
	return c.pod(name+"-"+node, node, d.Spec.Template)
}

func (c cluster) token(pod *corev1.Pod, audiences ...string) string {
	c.Helper()
	answer, err := c.Client.CoreV1().ServiceAccounts(namespace).CreateToken(c.Context(), pod.Spec.ServiceAccountName, &authenticationv1.TokenRequest{
		Spec: authenticationv1.TokenRequestSpec{Audiences: audiences, BoundObjectRef: &authenticationv1.BoundObjectReference{Kind: "Pod", APIVersion: "v1", Name: pod.Name}},
	}, metav1.CreateOptions{})
	bustest.Must(c, err)
	return answer.Status.Token
}

func (c cluster) kubeconfig(pod *corev1.Pod) string {
	c.Helper()
	config, err := clientcmd.LoadFromFile(c.Kubeconfig)
	bustest.Must(c, err)
	for name := range config.AuthInfos {
		config.AuthInfos[name] = &clientcmdapi.AuthInfo{Token: c.token(pod)}
	}
	path := filepath.Join(c.TempDir(), "kubeconfig")
	bustest.Must(c, clientcmd.WriteToFile(*config, path))
	return path
}

// mount writes the files that a volume takes from its Secret.
func (c cluster) mount(dir string, source *corev1.SecretVolumeSource) {
	c.Helper()
	secret, err := c.Client.CoreV1().Secrets(namespace).Get(c.Context(), source.SecretName, metav1.GetOptions{})
	bustest.Must(c, err)
	bustest.Must(c, os.MkdirAll(dir, 0o700))
	for _, item := range source.Items {
		bustest.Must(c, os.WriteFile(filepath.Join(dir, item.Path), secret.Data[item.Key], 0o600))
	}
}

func secretOf(c cluster, pod *corev1.Pod, volume string) *corev1.SecretVolumeSource {
	for _, v := range pod.Spec.Volumes {
		if v.Name == volume {
			return v.Secret
		}
	}
	c.Fatalf("%s has no volume %s", pod.Name, volume)
	return nil
}

// runSetupHook makes the hook's objects, and runs its Job twice.
func (c cluster) runSetupHook() {
	var job batchv1.Job
	create := metav1.CreateOptions{}
	for text := range strings.SplitSeq(c.mustHelm("get", "hooks", "npuguard"), "---\n") {
		var err error
		switch parse := func(into any) { bustest.Must(c, yaml.UnmarshalStrict([]byte(text), into)) }; {
		case strings.Contains(text, "\nkind: ServiceAccount\n"):
			var account corev1.ServiceAccount
			parse(&account)
			_, err = c.Client.CoreV1().ServiceAccounts(namespace).Create(c.Context(), &account, create)
		case strings.Contains(text, "\nkind: Role\n"):
			var rights rbacv1.Role
			parse(&rights)
			_, err = c.Client.RbacV1().Roles(namespace).Create(c.Context(), &rights, create)
		case strings.Contains(text, "\nkind: RoleBinding\n"):
			var binding rbacv1.RoleBinding
			parse(&binding)
			_, err = c.Client.RbacV1().RoleBindings(namespace).Create(c.Context(), &binding, create)
		case strings.Contains(text, "\nkind: Job\n"):
			parse(&job)
			_, err = c.Client.BatchV1().Jobs(namespace).Create(c.Context(), &job, create)
		}
		if !apierrors.IsAlreadyExists(err) { // from before an upgrade
			bustest.Must(c, err)
		}
	}
	pod := c.pod("setup-"+strings.ToLower(rand.Text()), "control", job.Spec.Template)
	keys := map[string]bool{}
	for range 2 {
		if out, err := bench.Command(append(pod.Spec.Containers[0].Args, "--kubeconfig", c.kubeconfig(pod))...).CombinedOutput(); err != nil {
			c.Fatalf("setup: %v: %s", err, out)
		}
		secret, err := c.Client.CoreV1().Secrets(namespace).Get(c.Context(), "npuguard-hub-keys", metav1.GetOptions{})
		bustest.Must(c, err)
		keys[string(secret.Data["nodes.nk"])+string(secret.Data["clients.nk"])+string(secret.Data["ca.pem"])] = true
	}
	if len(keys) != 1 {
		c.Error("an upgrade replaced the keys")
	}
}

func TestEachPodGetsOnlyItsOwnCredential(t *testing.T) {
	c, dir := cluster{t, kubetest.Start(t)}, t.TempDir() // its own, as it leaves Nodes, pods and the hook's objects behind
	c.mustHelm("install", "npuguard", chart, "--no-hooks", "--set", fleetOn+",fleet.credentialLife=1h")
	for _, node := range []string{"control", "a", "b"} {
		c.AddNode(t, node)
	}
	c.runSetupHook()
	must := func(err error) { t.Helper(); bustest.Must(t, err) }
	issuerPod, busA, busB, allocator := c.deployed("issuer"), c.onNode("bus", "a"), c.onNode("bus", "b"), c.onNode("allocator", "a")
	c.mount(filepath.Join(dir, "secret"), secretOf(c, issuerPod, "keys"))
	c.mount(dir, secretOf(c, busA, "hub-ca"))
	url := bench.Serve(t, `url=(\S+)`, append(issuerPod.Spec.Containers[0].Args,
		"--keys", dir, "--https-listen=127.0.0.1:0", "--host=127.0.0.1", "--kubeconfig", c.kubeconfig(issuerPod))...)
	tokenFile, out, ca := filepath.Join(dir, "token"), filepath.Join(dir, "credential"), filepath.Join(dir, "ca.crt")

	for want, pod := range map[string]*corev1.Pod{
		"node/a": busA, "node/b": busB, "observer/npuguard-web": c.deployed("web"),
		"operator/npuguard-operator": c.deployed("operator"), "cmwriter/npuguard-cmwriter": c.deployed("cluster-cmwriter"),
	} {
		must(os.WriteFile(tokenFile, []byte(c.token(pod, join.Audience)), 0o600))
		args := append(pod.Spec.Containers[1].Args, "--once", "--issuer-url", url, "--token-file", tokenFile, "--out", out, "--hub-ca", ca)
		if said, err := bench.Command(args...).CombinedOutput(); err != nil {
			t.Fatalf("%s: %v: %s", want, err, said)
		}
		got, err := hub.ReadCredential(out)
		if left := time.Until(c.expiry(out)); err != nil || got.String() != want || left <= 0 || left > time.Hour {
			t.Errorf("in place of %s the pod got %v for %v, %v", want, got, left, err)
		}
	}

	n := bench.NewNode(t, rig.Options{SimDriver: true})
	c.AddNode(t, n.Name)
	c.checkRotation(n, issuerPod, c.onNode("bus", n.Name))

	before, err := os.ReadFile(out)
	must(err)
	secure, err := hub.Access{CA: ca}.TLS()
	must(err)
	gone := c.token(busB, join.Audience)
	must(c.Client.CoreV1().Pods(namespace).Delete(t.Context(), busB.Name, *metav1.NewDeleteOptions(0)))
	for what, token := range map[string]string{
		"no token": "", "nonsense": "nonsense", "a token for the API server": c.token(busA),
		"an account with no role": c.token(allocator, join.Audience), "a deleted pod's token": gone,
	} {
		must(os.WriteFile(tokenFile, []byte(token), 0o600))
		ctx, stop := context.WithCancel(t.Context())
		err := join.Member{URL: url, TLS: secure, TokenFile: tokenFile, Out: out, Log: slog.New(slog.NewTextHandler(onWrite(stop), nil))}.Keep(ctx, true)
		stop()
		if after, _ := os.ReadFile(out); !strings.Contains(fmt.Sprint(err), "403") || string(after) != string(before) {
			t.Errorf("%s: %v", what, err)
		}
	}
}

func (c cluster) expiry(credential string) time.Time {
	text, err := os.ReadFile(credential)
	bustest.Must(c, err)
	token, err := jwt.ParseDecoratedJWT(text)
	bustest.Must(c, err)
	claims, err := jwt.DecodeUserClaims(token)
	bustest.Must(c, err)
	return time.Unix(claims.Expires, 0)
}

// checkRotation sees a node start with no credential, get one, and outlive it.
func (c cluster) checkRotation(n *rig.Node, issuerPod, busPod *corev1.Pod) {
	h, dir := hubtest.Start(c.T, hubtest.Options{}), c.TempDir()
	access, token := h.NodeAccess("unused"), filepath.Join(dir, "token")
	access.Credential = filepath.Join(dir, "credential")
	n.Args = append(n.Args, hubtest.Flags(access)...)
	n.Start()
	pid, client := n.PID(role.Bus), h.Client(role.Observer)
	url := bench.Serve(c.T, `url=(\S+)`, append(issuerPod.Spec.Containers[0].Args,
		"--keys", string(h.Keys), "--valid-for=6s", "--https-listen=127.0.0.1:0", "--host=127.0.0.1", "--kubeconfig", c.kubeconfig(issuerPod))...)
	bustest.Must(c, os.WriteFile(token, []byte(c.token(busPod, join.Audience)), 0o600))
	bench.Background(c.T, append(busPod.Spec.Containers[1].Args, "--issuer-url", url, "--token-file", token, "--out", access.Credential, "--hub-ca", access.CA)...)
	reachable := func() bool { _, err := client.Probe(c.Context(), n.Name); return err == nil }
	bustest.Eventually(c, "the node to join", reachable)
	expires := c.expiry(access.Credential)
	bustest.Eventually(c, "the node to outlive that credential", func() bool { return time.Since(expires) > 2*time.Second && reachable() })
	if n.PID(role.Bus) != pid {
		c.Error("the bus was restarted")
	}
	n.Stop()
}

// onWrite ends a member's tries at its first complaint.
type onWrite func()

func (f onWrite) Write(p []byte) (int, error) {
	f()
	return len(p), nil
}
