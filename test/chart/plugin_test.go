//go:build chart

package chart

import (
	"bytes"
	"encoding/json"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"github.com/npuguard/npuguard/internal/model/deviceinfo"
	"github.com/npuguard/npuguard/internal/model/digest"
	"github.com/npuguard/npuguard/internal/model/orders"
	"github.com/npuguard/npuguard/internal/model/pick"
	"github.com/npuguard/npuguard/internal/model/role"
	"github.com/npuguard/npuguard/internal/testkit/bustest"
	"github.com/npuguard/npuguard/internal/testkit/kubetest"
	"github.com/npuguard/npuguard/test/rig"
)

// person runs the real kubectl, which finds the plugin on the path.
type person struct {
	*testing.T
	kubeconfig, path, input string
}

func (p person) command(line string) *exec.Cmd {
	cmd := exec.Command("kubectl", append([]string{"npuguard"}, strings.Fields(line)...)...)
	cmd.Env, cmd.Stdin = []string{"PATH=" + p.path, "KUBECONFIG=" + p.kubeconfig, "HOME=" + p.TempDir()}, strings.NewReader(p.input)
	return cmd
}

// run wants the exit status, and each pattern in either output. It returns the standard one.
func (p person) run(status int, line string, patterns ...string) []byte {
	p.Helper()
	var notes bytes.Buffer
	cmd := p.command(line)
	cmd.Stderr = &notes
	out, err := cmd.Output()
	p.Logf("$ kubectl npuguard %s\n%.3000s%s", line, out, &notes)
	if cmd.ProcessState.ExitCode() != status {
		p.Errorf("%s: want the status %d, got %v", line, status, err)
	}
	for _, pattern := range patterns {
		if !regexp.MustCompile("(?m)" + pattern).MatchString(string(out) + notes.String()) {
			p.Errorf("%s: nothing matches %s", line, pattern)
		}
	}
	return out
}

// await waits for the node's next write.
func (p person) await(line, want string) {
	p.Helper()
	bustest.Eventually(p, line+" to say "+want, func() bool {
		out, _ := p.command(line).Output()
		return strings.Contains(string(out), want)
	})
}

// addCopy makes a node that nothing runs on.
func (c cluster) addCopy(name string, of *corev1.ConfigMap, change func(deviceinfo.Object)) {
	cm := of.DeepCopy()
	cm.ObjectMeta = metav1.ObjectMeta{Name: deviceinfo.Name(name), Labels: cm.Labels, Annotations: cm.Annotations}
	change(deviceinfo.Object{Data: cm.Data, Annotations: cm.Annotations})
	_, err := c.Client.CoreV1().ConfigMaps(namespace).Create(c.Context(), cm, metav1.CreateOptions{})
	bustest.Must(c, err)
}

func (c cluster) muteHasOrders() bool {
	cm, err := c.Client.CoreV1().ConfigMaps(namespace).Get(c.Context(), deviceinfo.Name("mute"), metav1.GetOptions{})
	bustest.Must(c, err)
	return slices.ContainsFunc(slices.Collect(maps.Keys(cm.Data)), func(key string) bool { return strings.HasPrefix(key, orders.KeyPrefix) })
}

func TestKubectlPlugin(t *testing.T) {
	c, path := cluster{t, kubetest.Start(t)}, filepath.Dir(bench.Plugin(t)) // its own, as it sees every node
	c.mustHelm("install", "npuguard", chart, "--set", enough+",access.operators[0].kind=User,access.operators[0].name=alice,access.viewers[0].kind=User,access.viewers[0].name=vera")
	c.Grant(t, "readers", []rbacv1.PolicyRule{{APIGroups: []string{""}, Resources: []string{"configmaps"}, Verbs: []string{"get", "list"}}})
	operator := c.AddUser(t, "alice")
	as := func(u *kubetest.User) person { return person{T: t, kubeconfig: u.Kubeconfig, path: path} }
	alice, vera, rita, nobody := as(operator), as(c.AddUser(t, "vera")), as(c.AddUser(t, "rita", "readers")), as(c.AddUser(t, "nobody"))
	n := bench.NewNode(t, rig.Options{SimDriver: true, Resets: true, Args: []string{"--kubeconfig", c.Kubeconfig}})
	n.Kube = c.Server
	c.AddNode(t, n.Name)
	n.Start()
	on := " " + n.Name + " "
	vera.await("status", "No chip is out on 1 node")

	// Rights.
	nobody.run(0, "--help", `^  kubectl npuguard \[command\]`, "--context")
	nobody.run(1, "status", "^error: you may not list ConfigMaps in kube-system: .* role npuguard-viewer")
	nobody.run(1, "why"+on+"3", "role npuguard-viewer")
	vera.run(1, "isolate"+on+"3", "nothing was sent: you may not patch .* role npuguard-operator")
	rita.run(0, "status", "^1 node, 8 chips, 8 healthy", "by the ConfigMaps alone, as you may not list Nodes")
	rita.run(1, "status -l pool=a", "-l needs the Nodes' labels.* role npuguard-viewer")
	rita.run(1, "pause"+on, "nothing was sent: you may not watch .* role npuguard-operator")

	// Each order, under the user's own name.
	alice.run(0, "isolate"+on+"2-3 --reason bad", "^Isolated Ascend910-2", "^Isolated Ascend910-3.*kubectl npuguard release"+on+"3")
	if verbs := pick.Each(pick.All(operator.Requests(t), func(r kubetest.Request) bool { return r.Resource == "configmaps" }),
		func(r kubetest.Request) string { return r.Verb }); !slices.Equal(verbs, []string{"get", "watch", "patch"}) {
		t.Errorf("two orders took %v", verbs)
	}
	vera.run(0, "why"+on+"3", "^Ascend910-3 is isolated", "alice", "kubectl npuguard release"+on+"3")
	vera.run(1, "why"+on+"9", "has no chip")
	alice.run(1, "release"+on+"2,4", "^Released Ascend910-2", "Ascend910-4 is healthy", "not done for 1 of 2")
	alice.run(0, "maintain"+on+"0,1 --for 2h", "^Began maintenance of chips 0")
	for range 3 {
		n.Flap(5, 0x80E18005)
	}
	vera.await("status", "80E18005")
	vera.run(0, "status", `^NODE +CHIP +STATE +CODE +WORDS +AGE +JOB +NEXT`, `Ascend910-5 +isolated +80E18005`, `^Policy \w+ on 1 node`)
	vera.run(0, "status -o wide", ` A2 +8 +4 +[0-9a-f]+ `)
	for _, format := range []string{"json", "yaml"} {
		var view struct{ Out []struct{ Node, Name string } }
		if err := yaml.Unmarshal(vera.run(0, "status -o "+format), &view); err != nil || len(view.Out) != 4 || view.Out[3].Name != "Ascend910-5" {
			t.Errorf("as %s: %v, %v", format, view, err)
		}
	}
	alice.run(0, "maintain"+on+"--end", "^Ended every maintenance")
	alice.run(1, "release --code 80E18005 --since 1h --all", `Release 1 chip on 1 node\? `, "answer y")
	person{t, alice.kubeconfig, path, "y\n"}.run(0, "release --code 80E18005 --since 1h --all", "^Released 1 of 1 chip")
	if n.Verdict(5).GetIsolationId() != "" || n.Verdict(3).GetIsolationId() == "" {
		t.Errorf("chip 5 is %v, and chip 3 %v", n.Verdict(5), n.Verdict(3))
	}
	alice.run(0, "reset"+on+"6", "^Resetting Ascend910-6", "^The reset of Ascend910-6 succeeded")

	// Nodes that cannot be shown, or do not answer.
	live := n.AwaitConfigMap("any version", func(rig.View) bool { return true }).Object
	for _, name := range []string{"mute", "older", "stale"} {
		c.AddNode(t, name)
	}
	c.addCopy("mute", live, func(deviceinfo.Object) {})
	c.addCopy("gone", live, func(deviceinfo.Object) {})
	c.addCopy("older", live, func(o deviceinfo.Object) { delete(o.Data, deviceinfo.KeyDigest); clear(o.Annotations) })
	c.addCopy("stale", live, func(o deviceinfo.Object) {
		var then deviceinfo.Config
		then.DeviceInfo.UpdateTime = o.UpdateTime() - 3600
		then.CheckCode = then.DeviceInfo.CheckCode()
		text, err := json.Marshal(then)
		bustest.Must(t, err)
		upgrader := n.Snapshot(role.Upgrader).GetUpgrader()
		o.Data[deviceinfo.KeyDeviceInfo] = string(text)
		digest.Source{Health: upgrader.GetHealth(), Upgrader: upgrader}.Put(o, then.DeviceInfo.UpdateTime, digest.MaxBytes)
	})
	_, err := c.Client.CoreV1().Nodes().Create(t.Context(), &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: "new", Labels: map[string]string{deviceinfo.LabelChipName: "910B3"}},
	}, metav1.CreateOptions{})
	bustest.Must(t, err)
	c.AddNode(t, "no-chips")
	vera.run(2, "status", "^"+n.Name+" +Ascend910-3 +isolated", `^stale +Ascend910-3 +isolated \(stale\)`, "^3 nodes, 24 chips",
		"^older: .*older npuguard", "^stale: it has stopped writing", "^new: it has no ConfigMap", "no longer has their Nodes: gone\\.")
	vera.run(2, "status"+on+"typo Bad/Name", "^1 node, 8 chips", "^Bad/Name, typo: the cluster has no such node")
	vera.run(0, "status -l kubernetes.io/hostname=mute", "^mute +Ascend910-3", "^1 node")
	vera.run(1, "status -l pool=none", "no node with NPUs matches")
	vera.run(2, "why stale 3", "STALE")
	rita.run(1, "why typo 3", "the name is wrong, or npuguard has not run on it")
	alice.run(1, "isolate older 3", "older npuguard")
	alice.run(3, "pause -l kubernetes.io/hostname!=stale --reason firmware --timeout 4s", "^Paused resets on 1 of 4 nodes",
		`^mute: the node did not answer in 4s; the command is withdrawn, .* may still be carried out until \w+ \d+ [\d:]+$`, "^older: nothing was sent")
	vera.run(0, "status"+on, "^"+n.Name+": resets are paused by alice: firmware")
	alice.run(0, "resume mute"+on, "^Ended a pause on 1 of 2 nodes; 1 had none")
	alice.run(1, "resume"+on+"-o json", `"outcome": "refused"`, `"who": "alice"`, "resets are not paused")

	// Ctrl-C, and an API server that goes away.
	interrupted := alice.command("isolate mute 1")
	bustest.Must(t, interrupted.Start())
	bustest.Eventually(t, "the order", func() bool { return c.muteHasOrders() })
	bustest.Must(t, interrupted.Process.Signal(os.Interrupt))
	if err := interrupted.Wait(); interrupted.ProcessState.ExitCode() != 3 || c.muteHasOrders() {
		t.Errorf("after Ctrl-C: %v, and an order is left: %v", err, c.muteHasOrders())
	}
	link := operator.NewLink(t)
	cutOff, said := person{T: t, kubeconfig: link.Kubeconfig, path: path}.command("isolate mute 1 --timeout 2s"), &bytes.Buffer{}
	cutOff.Stderr = said
	bustest.Must(t, cutOff.Start())
	bustest.Eventually(t, "the order", func() bool { return c.muteHasOrders() })
	link.Set(kubetest.Weather{Down: true})
	if err := cutOff.Wait(); cutOff.ProcessState.ExitCode() != 3 || !strings.Contains(said.String(), "could not be withdrawn, and may still be carried out until") {
		t.Errorf("with no API server: %v: %s", err, said)
	}
}
