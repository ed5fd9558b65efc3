//go:build cluster

// Package cluster installs the Helm chart on a real single-node cluster: kubelet, containerd, the
// scheduler and the controllers. Only the chips and the clock are simulated. Run it with "make test-cluster".
package cluster

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/clientcmd"
)

const (
	// envNode is set only inside the namespaces, so that the tests never reach another cluster.
	envNode  = "NPUGUARD_CLUSTER_NODE"
	patience = 2 * time.Minute

	system     = "kube-system"
	resource   = "huawei.com/Ascend910"
	chipCount  = 8
	kubeletLog = "/var/log/kubelet.log"
)

func TestMain(m *testing.M) {
	if os.Getenv(envNode) == "" {
		fmt.Fprintln(os.Stderr, `these tests need a cluster of their own: run "make test-cluster"`)
		os.Exit(1)
	}
	os.Exit(m.Run())
}

// cluster is one test's hold on the cluster.
type cluster struct {
	*testing.T
	api  kubernetes.Interface
	node string
	// rightsUnread is from when until when the API server was restarted. It refuses everyone until it has read the roles.
	rightsUnread [2]time.Time
}

func connect(t *testing.T) *cluster {
	c := &cluster{T: t, node: os.Getenv(envNode)}
	config, err := clientcmd.BuildConfigFromFlags("", os.Getenv("KUBECONFIG"))
	c.must(err)
	config.QPS = -1
	c.api, err = kubernetes.NewForConfig(config)
	c.must(err)
	return c
}

func (c *cluster) must(err error) {
	c.Helper()
	if err != nil {
		c.Fatal(err)
	}
}

func (c *cluster) await(what string, holds func() bool) {
	c.Helper()
	began := time.Now()
	for ; !holds(); time.Sleep(200 * time.Millisecond) {
		if time.Since(began) > patience {
			c.Fatal("gave up waiting for", what)
		}
	}
	if took := time.Since(began); took > 2*time.Second {
		c.Logf("waited %.0f s for %s", took.Seconds(), what)
	}
}

// try runs a command, and returns all that it printed.
func try(command ...string) (string, error) {
	out, err := exec.Command(command[0], command[1:]...).CombinedOutput()
	if err != nil {
		err = fmt.Errorf("%s: %w\n%s", command, err, out)
	}
	return string(out), err
}

func (c *cluster) run(command ...string) string {
	c.Helper()
	out, err := try(command...)
	c.must(err)
	return out
}

// explain says what became of the pods, if the test has failed.
func (c *cluster) explain() {
	if !c.Failed() {
		return
	}
	logs, _ := filepath.Glob("/var/log/pods/*/*/*.log")
	for _, command := range [][]string{
		{"kubectl", "get", "pods", "--all-namespaces"},
		{"kubectl", "get", "events", "--all-namespaces", "--field-selector=type=Warning,reason!=MissingClusterDNS"},
		append([]string{"tail", "--lines=25", kubeletLog}, logs...),
	} {
		out, _ := try(command...)
		c.Log(out)
	}
}

func (c *cluster) nodeObject() *corev1.Node {
	c.Helper()
	node, err := c.api.CoreV1().Nodes().Get(c.Context(), c.node, metav1.GetOptions{})
	c.must(err)
	return node
}

func (c *cluster) awaitAllocatable(chips int64) {
	c.Helper()
	c.awaitAllocatableOf(resource, chips)
}

func (c *cluster) awaitAllocatableOf(name corev1.ResourceName, units int64) {
	c.Helper()
	c.await(fmt.Sprint(units, " allocatable of ", name), func() bool {
		count, offered := c.nodeObject().Status.Allocatable[name]
		return offered && count.Value() == units
	})
}

var offerLine = regexp.MustCompile(`"Processed device updates for resource".* healthyCount=(\d+)`)

// offers returns how many chips were healthy in each list that kubelet has ever been sent.
// The Node shows only samples of these.
func (c *cluster) offers() (healthy []int) {
	log, err := os.ReadFile(kubeletLog)
	c.must(err)
	for _, match := range offerLine.FindAllSubmatch(log, -1) {
		count, err := strconv.Atoi(string(match[1]))
		c.must(err)
		healthy = append(healthy, count)
	}
	return healthy
}

// pidOf returns the id of a process that inside.sh has started.
func (c *cluster) pidOf(program string) int {
	text, err := os.ReadFile("/run/" + program + ".pid")
	c.must(err)
	pid, err := strconv.Atoi(string(bytes.TrimSpace(text)))
	c.must(err)
	return pid
}

// restart kills such a process, and returns once the next has been started with these flags beside its usual ones.
func (c *cluster) restart(program string, flags ...string) {
	c.must(os.WriteFile("/run/"+program+".flags", []byte(strings.Join(flags, "\n")), 0o600))
	old := c.pidOf(program)
	c.must(syscall.Kill(old, syscall.SIGKILL))
	c.await("a new "+program, func() bool { return c.pidOf(program) != old })
}

// restartKubelet returns once a plugin has offered its chips to the new one, and the Node shows what that knows.
func (c *cluster) restartKubelet() {
	before := len(c.offers())
	c.restart("kubelet")
	c.await("an offer to the new kubelet", func() bool { return len(c.offers()) > before })
	c.awaitHeartbeat()
}

func (c *cluster) awaitHeartbeat() {
	since := time.Now()
	c.await("kubelet's next report", func() bool {
		return slices.ContainsFunc(c.nodeObject().Status.Conditions, func(condition corev1.NodeCondition) bool {
			return condition.Type == corev1.NodeReady && condition.LastHeartbeatTime.After(since)
		})
	})
}

func chipName[ID int | uint32](id ID) string { return fmt.Sprint("Ascend910-", id) }

func split(list string) []string {
	return strings.FieldsFunc(list, func(r rune) bool { return r == ',' })
}
