//go:build chart

package chart

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"os"
	"path/filepath"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/nats-io/nats.go"

	"github.com/npuguard/npuguard/internal/hub"
	"github.com/npuguard/npuguard/internal/hub/admin"
	"github.com/npuguard/npuguard/internal/hub/join"
	"github.com/npuguard/npuguard/internal/testkit/bustest"
	"github.com/npuguard/npuguard/internal/testkit/kubetest"
)

// The hub here trusts the accounts that the chart's hook has written, and nothing else of its own.
func TestANodeThatTheChartAdmittedCanBeRevoked(t *testing.T) {
	c, dir := cluster{t, kubetest.Start(t)}, t.TempDir() // its own, as it leaves Nodes, pods and the hook's objects behind
	for _, node := range []string{"control", "a", "b"} {
		c.AddNode(t, node)
	}
	host, keys := fmt.Sprintf("127.%d.%d.1", 1+rand.IntN(254), rand.IntN(256)), admin.Keys(filepath.Join(dir, "hub"))
	bustest.Must(t, keys.Configure(admin.Plan{Servers: []string{host}, Ports: admin.DefaultPorts(), OwnAddress: true, StoreDir: dir}))
	var url string
	upgrade := func(values string) {
		t.Helper()
		c.mustHelm("upgrade", "--install", "npuguard", chart, "--no-hooks", "--set", values)
		c.runSetupHook()
		server, err := c.Client.CoreV1().Secrets(namespace).Get(t.Context(), "npuguard-hub-server", metav1.GetOptions{})
		bustest.Must(t, err)
		bustest.Must(t, os.WriteFile(filepath.Join(dir, "next"), server.Data[admin.AccountsFile], 0o600))
		bustest.Must(t, os.Rename(filepath.Join(dir, "next"), filepath.Join(keys.ServerDir(), admin.AccountsFile)))
		_ = c.Client.CoreV1().Pods(namespace).Delete(t.Context(), "issuer", *metav1.NewDeleteOptions(0)) // at first there is none
		pod := c.deployed("issuer")
		c.mount(filepath.Join(dir, "secret"), secretOf(c, pod, "keys"))
		url = bench.Serve(t, `url=(\S+)`, append(pod.Spec.Containers[0].Args,
			"--keys", dir, "--https-listen=127.0.0.1:0", "--host=127.0.0.1", "--kubeconfig", c.kubeconfig(pod))...)
	}
	upgrade(fleetOn)
	bench.Serve(t, `(Server is ready)`, "hub", "serve", "--config", keys.ServerConfig(0))
	busA, busB := c.onNode("bus", "a"), c.onNode("bus", "b")
	c.mount(dir, secretOf(c, busA, "hub-ca"))
	secure, err := hub.Access{CA: filepath.Join(dir, "ca.crt")}.TLS()
	bustest.Must(t, err)
	enrol := func(pod *corev1.Pod) (hub.Access, error) {
		own := t.TempDir()
		token, access := filepath.Join(own, "token"), hub.Access{URL: "tls://" + host + ":4222", Credential: filepath.Join(own, "credential"), CA: keys.CA()}
		bustest.Must(t, os.WriteFile(token, []byte(c.token(pod, join.Audience)), 0o600))
		ctx, stop := context.WithCancel(t.Context())
		defer stop()
		return access, join.Member{URL: url, TLS: secure, TokenFile: token, Out: access.Credential, Log: slog.New(slog.NewTextHandler(onWrite(stop), nil))}.Keep(ctx, true)
	}
	connect := func(a hub.Access) (*nats.Conn, error) {
		nc, _, err := a.Connect(slog.New(slog.DiscardHandler))
		if err == nil {
			t.Cleanup(nc.Close)
		}
		return nc, err
	}
	a, err1 := enrol(busA)
	b, err2 := enrol(busB)
	open, err3 := connect(a)
	bustest.Must(t, errors.Join(err1, err2, err3))

	upgrade(fleetOn + ",fleet.revoked={node/a}")
	bustest.Eventually(t, "the hub to drop the node", func() bool { return !open.IsConnected() })
	if _, err := enrol(busA); err == nil {
		t.Error("the issuer gave it a new credential")
	}
	if _, err := connect(b); err != nil {
		t.Errorf("another node is shut out: %v", err)
	}

	upgrade(fleetOn)
	bustest.Eventually(t, "the node to be let in again", func() bool {
		fresh, err := enrol(busA)
		if err == nil {
			_, err = connect(fresh)
		}
		return err == nil
	})
	if _, err := connect(a); !errors.Is(err, nats.ErrAuthorization) {
		t.Errorf("the credential that was revoked gives %v", err)
	}
}
