package allocator_test

import (
	"context"
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/npuguard/npuguard/internal/bus"
	"github.com/npuguard/npuguard/internal/bus/shell"
	"github.com/npuguard/npuguard/internal/model/npu"
	"github.com/npuguard/npuguard/internal/model/product"
	"github.com/npuguard/npuguard/internal/model/role"
	"github.com/npuguard/npuguard/internal/testkit/bustest"
	"github.com/npuguard/npuguard/internal/testkit/kubelettest"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
	"github.com/npuguard/npuguard/services/allocator"
)

const resource = "huawei.com/Ascend910"

// node is an allocator between a real bus and a kubelet. The test plays the upgrader and the resetter.
type node struct {
	*bustest.Node
	t       testing.TB
	kubelet *kubelettest.Kubelet
	cfg     allocator.Config
	product pb.Product
	naming  product.Naming
	chips   uint32
	amend   func(*pb.Inventory) // optional
	stop    func()
}

func newNode(t testing.TB, name string) *node {
	n := &node{Node: bustest.New(t, name), t: t, kubelet: kubelettest.New(t), product: pb.Product_PRODUCT_A2, chips: 4}
	n.cfg.KubeletDir = n.kubelet.Dir
	return n
}

func (n *node) start() {
	cfg := n.cfg
	n.stop = n.Run(func(ctx context.Context, opts shell.Options) error { return allocator.Run(ctx, opts, cfg) })
}

// ready starts the allocator on healthy chips.
func (n *node) ready() *node {
	n.judge()
	n.start()
	n.awaitReady()
	return n
}

func (n *node) awaitReady() {
	n.t.Helper()
	n.AwaitReady(role.Allocator)
	if !n.cfg.DryRun {
		n.kubelet.Await("the devices", func(v kubelettest.View) bool { return v.Devices != nil })
	}
}

func (n *node) restart() {
	n.t.Helper()
	n.stop()
	n.kubelet.Await("the plugin to go", func(v kubelettest.View) bool { return v.Devices == nil })
	n.start()
	n.awaitReady()
}

// judge saves a verdict. Logic ids run the other way than physical ones.
func (n *node) judge(unhealthy ...uint32) {
	spec := product.Of(n.product)
	health := &pb.Health{Inventory: &pb.Inventory{
		Product: n.product, NamePrefix: spec.Prefix, Resource: spec.Resource(), HasNetwork: spec.Network, SuperPodId: -2, ServerIndex: -2,
	}}
	for id := range n.chips {
		chip := &pb.Chip{
			Id: id, Name: npu.ChipID(id).Name(spec.Prefix), LogicId: int32(n.chips - 1 - id),
			Ip: fmt.Sprint("192.0.2.", 10+id), SuperDeviceId: 100 + id, NumaNode: new(int32(id / 2)),
		}
		health.Inventory.Chips = append(health.Inventory.Chips, chip)
		health.Chips = append(health.Chips, &pb.ChipHealth{Chip: chip, Unhealthy: slices.Contains(unhealthy, id)})
	}
	if n.amend != nil {
		n.amend(health.GetInventory())
	}
	for i, chip := range health.Inventory.Chips {
		chip.ProductType = []string{"Atlas 300V Pro", "Atlas 300V", "Atlas 300V Pro", "Atlas 300I Duo"}[i%4]
	}
	health.Inventory = n.naming.Apply(health.Inventory)
	for i, chip := range health.Inventory.Chips {
		health.Chips[i].Chip = chip
	}
	journal, err := n.Conn(role.Observer).Page(n.t.Context(), &pb.JournalRequest{Limit: 1})
	bustest.Must(n.t, err)
	n.Save(role.Upgrader, &pb.Snapshot{
		Position: &pb.Position{StoreId: journal.GetStoreId(), Sequence: math.MaxUint64}, // it has read whatever the allocator may come to say
		Body:     &pb.Snapshot_Upgrader{Upgrader: &pb.UpgraderState{Health: health, Adopted: true}},
	})
}

func (n *node) tryFence(id string, life time.Duration, chips ...uint32) (*pb.FenceResponse, error) {
	ctx, cancel := context.WithTimeout(n.t.Context(), bustest.Patience)
	defer cancel()
	return bus.Fence.Ask(ctx, n.Conn(role.Resetter), &pb.FenceRequest{ResetId: id, Chips: chips, Deadline: n.Clock.Now().Add(life).Proto()})
}

// fence returns "free", or else the holders, and "unknown" if there may be others.
func (n *node) fence(id string, chips ...uint32) string {
	n.t.Helper()
	resp, err := n.tryFence(id, time.Hour, chips...)
	bustest.Must(n.t, err)
	if resp.GetFree() {
		return "free"
	}
	return describe(&pb.Usage{Holders: resp.GetHolders(), Unknown: resp.GetUnknown()})
}

func (n *node) unfence(id string) {
	n.t.Helper()
	ctx, cancel := context.WithTimeout(n.t.Context(), bustest.Patience)
	defer cancel()
	_, err := bus.Unfence.Ask(ctx, n.Conn(role.Resetter), &pb.UnfenceRequest{ResetId: id})
	bustest.Must(n.t, err)
}

func describe(u *pb.Usage) string {
	var words []string
	for _, h := range u.GetHolders() {
		words = append(words, fmt.Sprintf("%d:%s", h.GetChip(), strings.TrimPrefix(h.GetPod(), "default/")))
	}
	if u.GetUnknown() != "" {
		words = append(words, "unknown")
	}
	return strings.Join(words, " ")
}

// awaitUsage waits for the state and the journal to agree with want, and lets time pass meanwhile.
func (n *node) awaitUsage(want string) {
	n.t.Helper()
	bustest.Eventually(n.t, fmt.Sprintf("the usage to be %q", want), func() bool {
		facts := n.Facts("input.usage")
		if len(facts) > 0 && describe(facts[len(facts)-1].GetUsage()) == want && describe(n.Snapshot(role.Allocator).GetAllocator().GetUsage()) == want {
			return true
		}
		n.advance(time.Second)
		return false
	})
}

func (n *node) awaitWaiting(words string) {
	n.t.Helper()
	bustest.Eventually(n.t, "the allocator to wait for "+words, func() bool {
		return strings.Contains(strings.Join(n.Status(role.Allocator).GetWaitingFor(), "\n"), words)
	})
}

func (n *node) advance(d time.Duration) { bustest.Must(n.t, n.Clock.Advance(d)) }

// admit returns the chips that the pod's container would see.
func (n *node) admit(name string, count int) string {
	n.t.Helper()
	resp, err := n.kubelet.Admit(n.t.Context(), pod(name), count)
	bustest.Must(n.t, err)
	return resp.GetEnvs()["ASCEND_VISIBLE_DEVICES"]
}

func (n *node) wantRefusal(why string, ids ...string) {
	n.t.Helper()
	if resp, err := n.kubelet.Allocate(n.t.Context(), ids...); err == nil || !strings.Contains(err.Error(), why) {
		n.t.Fatalf("asking for %.80q gave %v, %v; want a refusal with %q", ids, resp, err, why)
	}
}

func pod(name string) kubelettest.Pod { return kubelettest.Pod{Namespace: "default", Name: name} }

func names(ids ...npu.ChipID) (all []string) {
	for _, id := range ids {
		all = append(all, id.Name("Ascend910"))
	}
	return all
}

func want(t testing.TB, got, wanted string) {
	t.Helper()
	if got != wanted {
		t.Fatalf("got %q, want %q", got, wanted)
	}
}
