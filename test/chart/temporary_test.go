//go:build chart

package chart

import (
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/npuguard/npuguard/internal/model/pick"
)

// People run commands in the bus's pod, whose root is read-only, and tune keeps a long journal in a temporary file.
func TestTheBusPodCanWriteTemporaryFiles(t *testing.T) {
	bus := pick.First(onHostNetwork(t, enough), func(c corev1.Container) bool { return c.Name == "bus" })
	if !slices.ContainsFunc(bus.VolumeMounts, func(m corev1.VolumeMount) bool { return m.MountPath == "/tmp" && !m.ReadOnly }) {
		t.Errorf("it mounts only %v", bus.VolumeMounts)
	}
}
