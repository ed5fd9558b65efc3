package core

import (
	corev1 "k8s.io/api/core/v1"

	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

// formerResource is the name under which earlier plugins offered an A5's chips. kubelet never takes it off the Node.
const formerResource = "huawei.com/Ascend910"

// onlyFormer cuts a Node's resources down to [formerResource].
func onlyFormer(all corev1.ResourceList) corev1.ResourceList {
	if count, present := all[formerResource]; present {
		return corev1.ResourceList{formerResource: count}
	}
	return nil
}

// dropFormer has the patch remove [formerResource] from an A5 Node. For five minutes after a plugin has
// gone, kubelet puts its count back. So a count is removed once, and again when kubelet has made it 0.
func (n *nodeCache) dropFormer(patch *nodePatch, status corev1.NodeStatus, inventory *pb.Inventory) {
	count := status.Capacity[formerResource]
	if inventory.GetProduct() == pb.Product_PRODUCT_A5 && inventory.GetResource() != formerResource &&
		len(onlyFormer(status.Capacity))+len(onlyFormer(status.Allocatable)) > 0 && (!n.droppedFormer || count.IsZero()) {
		patch.Status.Capacity, patch.Status.Allocatable = entries{formerResource: nil}, entries{formerResource: nil}
	}
}
