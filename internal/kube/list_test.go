package kube_test

import (
	"context"
	"fmt"
	"path/filepath"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/npuguard/npuguard/internal/host/clock"
	"github.com/npuguard/npuguard/internal/kube"
	"github.com/npuguard/npuguard/internal/testkit/bustest"
	"github.com/npuguard/npuguard/internal/testkit/kubetest"
)

func TestALargeSetIsListedByPagesAndThenWatched(t *testing.T) {
	const nodes, pages = 260, 2
	server := kubetest.Start(t)
	for i := range nodes {
		server.AddNode(t, fmt.Sprint("n", i))
	}
	user := server.AddUser(t, "reader", kubetest.Admins)
	client, err := kube.Connect(user.Kubeconfig)
	bustest.Must(t, err)
	clk, err := clock.NewTest(filepath.Join(t.TempDir(), "clock"))
	bustest.Must(t, err)

	ctx, stop := context.WithTimeout(t.Context(), bustest.Patience)
	defer stop()
	seen := map[string]int{}
	see := func(n *corev1.Node) {
		if seen[n.Name]++; n.Labels != nil {
			t.Errorf("%s was not trimmed", n.Name)
		}
	}
	client.Nodes().Follow(ctx, clk.Clock, "", kube.Follower[*corev1.Node]{
		Trim: func(n *corev1.Node) *corev1.Node { return &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: n.Name}} },
		Listed: func(all []*corev1.Node) {
			for _, n := range all {
				see(n)
			}
			server.AddNode(t, "late")
		},
		Changed: func(n *corev1.Node, _ bool) { see(n); stop() },
		Failed:  func(err error) { t.Error(err); stop() },
	})
	if len(seen) != nodes+1 || seen["late"] != 1 {
		t.Errorf("it saw %d of %d Nodes, and the late one %d times", len(seen), nodes+1, seen["late"])
	}
	lists := 0
	for _, r := range user.Requests(t) {
		if r.Verb == "list" {
			lists++
		}
	}
	if lists != pages {
		t.Errorf("%d list requests, want %d", lists, pages)
	}
}
