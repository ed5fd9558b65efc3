// Package kubetest gives tests a real kube-apiserver and etcd on loopback.
//
// A start takes several seconds, so a package should have one server: call [Start] in one
// test that runs the others as subtests, or [Launch] in TestMain. Tests stay apart by node name.
package kubetest

import (
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/envtest"
	envlog "sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/npuguard/npuguard/internal/testkit/bustest"
)

// startTimeout is generous, as machines can be busy.
const startTimeout = 3 * time.Minute

// reaperScript waits for its standard input to close, as it does however the test binary ends.
const reaperScript = `read -r _; kill -9 $(cat "$0"/*.pid); rm -rf "$0" || { sleep 1; rm -rf "$0"; }`

// Server is a running control plane. It has no scheduler, controllers or kubelet.
type Server struct {
	Kubeconfig string               // the path of an administrator's kubeconfig
	Config     *rest.Config         // the same administrator
	Client     kubernetes.Interface // and again, with no rate limit to speak of

	dir      string
	reaper   *exec.Cmd
	lifeline io.Closer
	mu       sync.Mutex // guards env, whose certificate authority counts serial numbers
	env      *envtest.Environment
}

// Start launches a server that is stopped when the test ends.
func Start(t testing.TB, gates ...string) *Server {
	t.Helper()
	s, err := Launch(gates...)
	bustest.Must(t, err)
	t.Cleanup(s.Stop)
	return s
}

// Launch starts a server. It ends with [Server.Stop] or with this process, even a killed one.
// A feature gate is written as in DRADeviceTaints=true.
func Launch(gates ...string) (*Server, error) {
	envlog.SetLogger(logr.Discard()) // with none set, envtest prints a stack trace
	bin, err := binaries()
	if err != nil {
		return nil, err
	}
	s := &Server{}
	if s.dir, err = os.MkdirTemp("", "npuguard-kube-"); err != nil {
		return nil, err
	}
	s.reaper = exec.Command("sh", "-c", reaperScript, s.dir)
	s.reaper.SysProcAttr = &syscall.SysProcAttr{Setsid: true} // out of reach of a signal to the test's group
	if s.lifeline, err = s.reaper.StdinPipe(); err != nil {
		return nil, err
	}
	if err := s.reaper.Start(); err != nil {
		return nil, err
	}
	if err := s.start(bin, gates); err != nil {
		log, _ := os.ReadFile(s.path("log"))
		s.Stop()
		return nil, fmt.Errorf("start kube-apiserver and etcd from %s: %w\n%s", bin, err, log[max(len(log)-4096, 0):])
	}
	return s, nil
}

// Stop kills the server and removes its files.
func (s *Server) Stop() {
	_ = s.lifeline.Close()
	_ = s.reaper.Wait()
}

func (s *Server) path(name string) string { return filepath.Join(s.dir, name) }

func (s *Server) start(bin string, gates []string) error {
	// envtest does not tell the ids of its processes, so each writes its own down for the reaper.
	files := map[string]string{"audit-policy.yaml": auditPolicy}
	for _, name := range []string{"etcd", "kube-apiserver"} {
		files[name] = fmt.Sprintf("#!/bin/sh\necho $$ >\"$0.pid\"\nexec '%s' \"$@\"\n",
			strings.ReplaceAll(filepath.Join(bin, name), "'", `'\''`))
	}
	if err := writeExecutables(s.dir, files); err != nil {
		return err
	}
	log, err := os.Create(s.path("log"))
	if err != nil {
		return err
	}
	defer log.Close()

	api := &envtest.APIServer{Path: s.path("kube-apiserver"), CertDir: s.dir, Out: log, Err: log}
	api.Configure().Set("feature-gates", strings.Join(gates, ",")).
		Set("bind-address", "127.0.0.1").Set("advertise-address", "127.0.0.1").Set("endpoint-reconciler-type", "none").
		Set("audit-policy-file", s.path("audit-policy.yaml")).Set("audit-log-path", s.path(auditLog)).Set("audit-log-maxsize", "1000")
	s.env = &envtest.Environment{UseExistingCluster: new(false), ControlPlaneStartTimeout: startTimeout}
	s.env.ControlPlane.APIServer = api
	s.env.ControlPlane.Etcd = &envtest.Etcd{Path: s.path("etcd"), DataDir: s.path("data"), Out: log, Err: log}
	if s.Config, err = s.env.Start(); err != nil {
		return err
	}
	if s.Client, err = kubernetes.NewForConfig(s.Config); err != nil {
		return err
	}
	s.Kubeconfig = s.path("kubeconfig")
	return os.WriteFile(s.Kubeconfig, s.env.KubeConfig, 0o600)
}

// Restart kills the API server, and starts it on the same port and data with other feature gates.
func (s *Server) Restart(t testing.TB, gates ...string) {
	t.Helper()
	text, err := os.ReadFile(s.path("kube-apiserver.pid"))
	bustest.Must(t, err)
	pid, err := strconv.Atoi(strings.TrimSpace(string(text)))
	bustest.Must(t, err)
	bustest.Must(t, syscall.Kill(pid, syscall.SIGKILL)) // asked politely, it would wait a minute for its watches
	bustest.Eventually(t, "the API server to end", func() bool { return syscall.Kill(pid, 0) != nil })
	log, err := os.OpenFile(s.path("log"), os.O_WRONLY|os.O_APPEND, 0)
	bustest.Must(t, err)
	defer log.Close()
	s.mu.Lock()
	defer s.mu.Unlock()
	old := s.env.ControlPlane.APIServer
	api := &envtest.APIServer{Path: old.Path, CertDir: s.dir, Out: log, Err: log, SecureServing: old.SecureServing, EtcdURL: old.EtcdURL, StartTimeout: startTimeout}
	for _, arg := range old.Configure().AsStrings(nil) {
		name, value, _ := strings.Cut(strings.TrimPrefix(arg, "--"), "=")
		api.Configure().Set(name, value)
	}
	api.Configure().Set("feature-gates", strings.Join(gates, ","))
	bustest.Must(t, api.Start())
}

// writeExecutables holds forks back, since a child that inherits a file open for writing keeps it from being run.
func writeExecutables(dir string, files map[string]string) error {
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	for name, text := range files {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o700); err != nil {
			return err
		}
	}
	return nil
}

// AddNode registers a Node, as kubelet would.
func (s *Server) AddNode(t testing.TB, name string) {
	t.Helper()
	node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{corev1.LabelHostname: name}}}
	_, err := s.Client.CoreV1().Nodes().Create(t.Context(), node, metav1.CreateOptions{})
	bustest.Must(t, err)
}
