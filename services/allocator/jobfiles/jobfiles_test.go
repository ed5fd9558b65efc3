package jobfiles

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/npuguard/npuguard/internal/host/clock"
)

func TestAPodCannotHaveMoreFoldersKeptThanTheLimit(t *testing.T) {
	clk, err := clock.NewTest(filepath.Join(t.TempDir(), "clock"))
	must(t, err)
	pod := &corev1.Pod{}
	pod.Namespace = "default"
	for i := range maxMirrors + 1 {
		// With a capital, it has no ConfigMap to watch.
		source := corev1.VolumeSource{HostPath: &corev1.HostPathVolumeSource{Path: fmt.Sprint("/default.reset-config-J", i)}}
		pod.Spec.Volumes = append(pod.Spec.Volumes, corev1.Volume{VolumeSource: source})
	}
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	var told []string
	dir := t.TempDir()
	k := New(Config{Dir: dir, Clock: clk.Clock, Report: func(_ context.Context, problems []string) { told = problems; stop() }})
	k.SetPods([]*corev1.Pod{pod})
	must(t, k.Run(ctx))
	if made, _ := os.ReadDir(Parents(dir)[0]); len(made) > maxMirrors || fmt.Sprint(told) != "[the pods need 221 folders, and only 220 are kept]" {
		t.Errorf("it made %d folders, and told %q", len(made), told)
	}
}

// run starts a keeper with no API server, and returns a wait for its next report, during which time passes.
func run(t *testing.T, dir string) (k *Keeper, next func() []string) {
	clk, err := clock.NewTest(filepath.Join(t.TempDir(), "clock"))
	must(t, err)
	reports, done := make(chan []string, 8), make(chan error)
	k = New(Config{Dir: dir, Clock: clk.Clock, Report: func(_ context.Context, problems []string) { reports <- problems }})
	go func() { done <- k.Run(t.Context()) }()
	t.Cleanup(func() { must(t, <-done) })
	return k, func() []string {
		t.Helper()
		for limit := time.After(10 * time.Second); ; {
			select {
			case problems := <-reports:
				return problems
			case <-limit:
				t.Fatal("nothing was reported")
			case <-time.After(10 * time.Millisecond):
				must(t, clk.Advance(Grace))
			}
		}
	}
}

func TestAMendedParentIsNoticedWithNoJobToPromptIt(t *testing.T) {
	dir := t.TempDir()
	obstacle := filepath.Join(dir, "restore")
	must(t, os.WriteFile(obstacle, nil, 0o644))
	k, next := run(t, dir)
	k.SetPods(nil)
	if told := next(); len(told) != 1 {
		t.Fatalf("it told %q", told)
	}
	must(t, os.Remove(obstacle))
	if told := next(); len(told) > 0 {
		t.Errorf("it still tells %q", told)
	}
}
