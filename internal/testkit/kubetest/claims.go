package kubetest

import (
	"testing"

	resourceapi "k8s.io/api/resource/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/npuguard/npuguard/internal/testkit/bustest"
)

// TaintsOn is the gate without which the server drops the taints in a slice.
const TaintsOn = "DRADeviceTaints=true"

const driver = "npu.huawei.com"

// AllocateClaim makes a claim in the namespace default, and gives it devices of a node as the scheduler would.
func (s *Server) AllocateClaim(t testing.TB, node, name string, devices ...string) *resourceapi.ResourceClaim {
	t.Helper()
	api := s.Client.ResourceV1().ResourceClaims("default")
	claim := &resourceapi.ResourceClaim{ObjectMeta: metav1.ObjectMeta{Name: name}}
	claim.Spec.Devices.Requests = []resourceapi.DeviceRequest{{
		Name: "chips", Exactly: &resourceapi.ExactDeviceRequest{DeviceClassName: driver, Count: int64(len(devices))},
	}}
	claim, err := api.Create(t.Context(), claim, metav1.CreateOptions{})
	bustest.Must(t, err)
	claim.Status.Allocation = &resourceapi.AllocationResult{}
	for _, device := range devices {
		results := &claim.Status.Allocation.Devices.Results
		*results = append(*results, resourceapi.DeviceRequestAllocationResult{Request: "chips", Driver: driver, Pool: node, Device: device})
	}
	claim, err = api.UpdateStatus(t.Context(), claim, metav1.UpdateOptions{})
	bustest.Must(t, err)
	return claim
}

// Slices returns a node's ResourceSlices, by name.
func (s *Server) Slices(t testing.TB, node string) []resourceapi.ResourceSlice {
	t.Helper()
	list, err := s.Client.ResourceV1().ResourceSlices().List(t.Context(), metav1.ListOptions{FieldSelector: "spec.nodeName=" + node})
	bustest.Must(t, err)
	return list.Items
}
