//go:build chart

package chart

import (
	"strings"
	"testing"

	resourcev1 "k8s.io/api/resource/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/npuguard/npuguard/internal/testkit/bustest"
)

const (
	draOn     = enough + ",allocation=dra"
	draDriver = "npu.huawei.com"
)

func TestOnlyDRAGetsItsClassMountsAndRights(t *testing.T) {
	for values, on := range map[string]bool{
		draOn: true, draOn + ",dryRun=true": false, enough: false,
		enough + ",allocation=null": false, // as after --reuse-values
	} {
		manifest := mustRender(t, values)
		for _, part := range []string{"kind: DeviceClass", "name: npuguard-dra", "/var/run/cdi", `"/host/root/usr/local", readOnly: true`} {
			if strings.Contains(manifest, part) != on {
				t.Errorf("%s: want %q: %t", values, part, on)
			}
		}
	}
}

// That holds without DRA too, for the claims that are left after a switch.
func TestTheAllocatorKeepsKubeletsOwnPaths(t *testing.T) {
	manifest := mustRender(t, enough+",hostPaths.podResources=/data/kubelet/pod-resources/")
	for _, part := range []string{
		"--kubelet-dir=/data/kubelet\n", `mountPath: "/data/kubelet/pod-resources"`,
		`mountPath: "/data/kubelet/plugins/` + draDriver, "path: /data/kubelet/plugins/" + draDriver,
	} {
		if !strings.Contains(manifest, part) {
			t.Errorf("the manifest lacks %q", part)
		}
	}
}

func TestChartRefusesWhatDRACannotDo(t *testing.T) {
	for _, c := range []struct{ version, values, complaint string }{
		{"1.33.9", draOn, "needs Kubernetes 1.34"},
		{"1.34.0", enough + ",allocation=both", "/allocation"},
		{"1.34.0", draOn + ",volcano.enabled=true", "volcano.enabled"},
		{"1.34.0", draOn + ",mixedInsert=true", "mixedInsert"},
	} {
		if out, err := render(c.version, c.values); err == nil || !strings.Contains(out, c.complaint) {
			t.Errorf("%+v: got %v: %.300s", c, err, out)
		}
	}
}

// slice is one of a driver, for a node or with none for every node.
func slice(name, driver, node, pool string) *resourcev1.ResourceSlice {
	spec := resourcev1.ResourceSliceSpec{Driver: driver, Pool: resourcev1.ResourcePool{Name: pool, ResourceSliceCount: 1}, NodeName: &node}
	if node == "" {
		spec.NodeName, spec.AllNodes = nil, new(true)
	}
	return &resourcev1.ResourceSlice{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: spec}
}

func (c cluster) checkSlicesStayOnTheNode(allocator, cmwriter writer, own, other string) {
	create := func(w writer, s *resourcev1.ResourceSlice) error {
		_, err := w.api.ResourceV1().ResourceSlices().Create(c.Context(), s, metav1.CreateOptions{DryRun: dryRun()})
		return err
	}
	ours := slice("ours", draDriver, own, own)
	if err := create(allocator, ours); !apierrors.IsForbidden(err) {
		c.Errorf("without DRA the allocator's slice got %v", err)
	}
	c.mustHelm("upgrade", "npuguard", chart, "--reuse-values", "--set", "allocation=dra")
	bustest.Eventually(c, "the right to slices", func() bool { return create(allocator, ours) == nil })
	if err := create(cmwriter, ours); !apierrors.IsForbidden(err) {
		c.Errorf("the cmwriter's slice got %v", err)
	}
	// writes tries each verb on one slice.
	writes := func(s *resourcev1.ResourceSlice) []error {
		created, api := create(allocator, s), allocator.api.ResourceV1().ResourceSlices()
		stored, err := c.Client.ResourceV1().ResourceSlices().Create(c.Context(), s, metav1.CreateOptions{})
		bustest.Must(c, err)
		stored.Spec.Pool.Generation++
		_, updated := api.Update(c.Context(), stored, metav1.UpdateOptions{DryRun: dryRun()})
		return []error{created, updated, api.Delete(c.Context(), s.Name, metav1.DeleteOptions{DryRun: dryRun()})}
	}
	c.expect(writes(ours), nil)
	for _, s := range []*resourcev1.ResourceSlice{
		slice("node", draDriver, other, own), slice("pool", draDriver, own, other),
		slice("driver", "gpu.example.com", own, own), slice("everywhere", draDriver, "", own),
	} {
		c.expect(nil, writes(s))
	}
	c.checkEveryWriteIsJudged()
}
