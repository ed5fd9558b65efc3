package jobfiles

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"testing"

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
