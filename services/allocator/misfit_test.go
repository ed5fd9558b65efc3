package allocator_test

import (
	"slices"
	"testing"

	"github.com/npuguard/npuguard/internal/model/unit"
	"github.com/npuguard/npuguard/internal/testkit/kubelettest"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

func TestNothingIsOfferedWhileTheDetectorHasOtherFlags(t *testing.T) {
	t.Parallel()
	n := newNode(t, "node")
	n.product, n.chips = pb.Product_PRODUCT_310P, 2
	n.ready()
	want(t, n.admit("first", 1), "0")

	shares := unit.Asked{Division: pb.Division_DIVISION_SHARES, Shares: 2}
	n.stop()
	n.cfg.Asked = shares
	n.start()
	n.awaitOffer("huawei.com/Ascend310P[]")
	n.wantRefusal("and the allocator has --share-count (-shareDevCount) at 2: give both the same flags", "Ascend310P-1")
	n.awaitUsage("0:first")

	n.amend = func(inventory *pb.Inventory) { inventory.Offering = shares.Apply(inventory, false).GetOffering() }
	n.judge()
	n.kubelet.Await("a share of the free chip", func(v kubelettest.View) bool { return slices.Contains(v.Healthy(), "Ascend310P-1-1") })
}
