package kube_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/npuguard/npuguard/internal/kube"
)

// kubeconfig names a server that answers every request with a Node of the given name.
func kubeconfig(t *testing.T, name string) string {
	return serve(t, func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprintf(w, `{"apiVersion":"v1","kind":"Node","metadata":{"name":%q}}`, name)
	})
}

// serve returns the path of a kubeconfig that leads to the handler.
func serve(t *testing.T, handler http.HandlerFunc) string {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	path := filepath.Join(t.TempDir(), "kubeconfig")
	text := fmt.Appendf(nil, `{"clusters":[{"name":"c","cluster":{"server":%q}}],"contexts":[{"name":"c","context":{"cluster":"c"}}],"current-context":"c"}`, server.URL)
	if err := os.WriteFile(path, text, 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestTheFlagComesBeforeTheEnvironment(t *testing.T) {
	t.Setenv("KUBECONFIG", kubeconfig(t, "environment"))
	for flag, want := range map[string]string{kubeconfig(t, "flag"): "flag", "": "environment"} {
		client, err := kube.Connect(flag)
		if err != nil {
			t.Fatal(err)
		}
		if node, err := client.Nodes().Get(t.Context(), "any"); err != nil || node.Name != want {
			t.Errorf("got %v and %v, want the server of the %s", node, err, want)
		}
	}
}

// A mistyped path must not leave a cluster's node writing to a file that no scheduler reads.
func TestOnlyNoSettingMeansNoCluster(t *testing.T) {
	t.Setenv("KUBERNETES_SERVICE_HOST", "")
	t.Setenv("KUBECONFIG", "")
	if client, err := kube.Connect(""); client != nil || err != nil {
		t.Errorf("with no setting: %v and %v", client, err)
	}
	missing := filepath.Join(t.TempDir(), "missing")
	t.Setenv("KUBECONFIG", missing)
	for _, flag := range []string{"", missing} {
		if _, err := kube.Connect(flag); err == nil || !strings.Contains(err.Error(), missing) {
			t.Errorf("with the flag %q: %v", flag, err)
		}
	}
}

func TestErrorsQuoteNoCredential(t *testing.T) {
	const secret, rest = "hunter2", "}\ncontexts:\n- {name: a, context: {cluster: a}}\ncurrent-context: a"
	path := filepath.Join(t.TempDir(), "kubeconfig")
	for _, text := range []string{
		"users:\n- name: a\n  user:\n    token: *" + secret,
		"users:\n- {name: a, user: {token: " + secret + "}}\n- {name: a, user: {token: " + secret + "}}",
		"clusters:\n- name: a\n  cluster: {server: 'https://127.0.0.1:1', proxy-url: 'ftp://me:" + secret + "@127.0.0.1:1'" + rest,
		"clusters:\n- name: a\n  cluster: {server: 'https://me:" + secret + "@127.0.0.1:port'" + rest,
	} {
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		if _, err := kube.Connect(path); err == nil || strings.Contains(err.Error(), secret) {
			t.Errorf("%q gave %v", text, err)
		}
	}
}

func TestAnAccessReviewIsBoundedAndNotRepeated(t *testing.T) {
	var asked atomic.Int32
	client, err := kube.Connect(serve(t, func(w http.ResponseWriter, r *http.Request) {
		if asked.Add(1); !r.URL.Query().Has("timeout") {
			t.Errorf("%s has no time limit", r.URL)
		}
		w.Header().Set("Retry-After", "0")
		w.WriteHeader(http.StatusTooManyRequests)
	}))
	if err != nil {
		t.Fatal(err)
	}
	if may, err := client.May(t.Context(), kube.Access{Verb: "list", Resource: "nodes"}); may || err == nil || asked.Load() != 1 {
		t.Errorf("%d requests gave %t and %v", asked.Load(), may, err)
	}
}
