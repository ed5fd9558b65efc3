package kubetest

import (
	"os"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/npuguard/npuguard/internal/testkit/bustest"
)

func TestServer(t *testing.T) {
	s := Start(t)
	s.AddNode(t, "a")
	user := s.AddUser(t, "reader", Admins)
	link := user.NewLink(t)
	config, err := clientcmd.BuildConfigFromFlags("", link.Kubeconfig)
	bustest.Must(t, err)
	nodes := kubernetes.NewForConfigOrDie(config).CoreV1().Nodes()

	_, err = nodes.Get(t.Context(), "a", metav1.GetOptions{})
	bustest.Must(t, err)
	link.Set(Weather{RefuseReads: true})
	if _, err := nodes.Get(t.Context(), "a", metav1.GetOptions{}); !apierrors.IsForbidden(err) {
		t.Errorf("a refused read gave %v", err)
	}
	got := user.Requests(t)
	if !slices.EqualFunc(got, []string{"get nodes"}, func(r Request, want string) bool { return r.Verb+" "+r.Resource == want }) {
		t.Errorf("the server recorded %v, want one get of a node", got)
	}

	var pids []int
	for _, name := range []string{"etcd.pid", "kube-apiserver.pid"} {
		text, err := os.ReadFile(s.path(name))
		bustest.Must(t, err)
		pid, err := strconv.Atoi(strings.TrimSpace(string(text)))
		bustest.Must(t, err)
		pids = append(pids, pid)
	}
	bustest.Must(t, s.lifeline.Close()) // all that the kernel does when the test binary is killed
	for began := time.Now(); slices.ContainsFunc(pids, func(pid int) bool { return syscall.Kill(pid, 0) == nil }); time.Sleep(20 * time.Millisecond) {
		if time.Since(began) > time.Minute {
			t.Fatal("the server outlived its test")
		}
	}
}
