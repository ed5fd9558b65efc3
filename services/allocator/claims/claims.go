// Package claims is what both binaries know of Dynamic Resource Allocation. The front itself is
// in package dra, which needs client-go's typed clients and is linked only into npuguard-cluster.
package claims

import (
	"context"
	"log/slog"
	"net"
	"strconv"
	"strings"

	"github.com/npuguard/npuguard/internal/host/clock"
	"github.com/npuguard/npuguard/internal/kube"
	"github.com/npuguard/npuguard/internal/model/npu"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
	"github.com/npuguard/npuguard/services/allocator/core"
)

// Driver is the name of the driver and of its DeviceClass. It is Huawei's, so that claims written for that one work.
const Driver = "npu.huawei.com"

// DeviceName is a chip's name in a slice, where it must be a DNS label. Custom names do not change it.
func DeviceName(inventory *pb.Inventory, chip uint32) string {
	return strings.ToLower(inventory.GetNamePrefix()) + "-" + strconv.Itoa(int(chip))
}

// ChipOf reads the physical id in a device's name.
func ChipOf(device string) (chip uint32, ok bool) {
	id, ok := npu.ParseChipNumber(device[strings.LastIndex(device, "-")+1:])
	return uint32(id), ok
}

// Offer is what the scheduler and kubelet should be told.
type Offer struct {
	Inventory *pb.Inventory
	Chips     []core.Standing
	Prepared  []string // the claims' UIDs
}

// Publication is the outcome of bringing the slices up to date.
type Publication struct {
	Chips         []core.Standing // what they now say; nil if there is a problem
	TaintsDropped bool
	Problem       string
}

// Books is what the front needs of the allocator. A change is saved before its call returns.
type Books interface {
	// ClaimOffer also returns a channel that is closed when there is a newer one.
	ClaimOffer() (Offer, <-chan struct{})
	// Prepare gives a claim its chips, all or none, and says whether it had them already.
	Prepare(context.Context, *core.ResourceClaim) (booked *core.ResourceClaim, again bool, err error)
	// Adopt books a claim that has its chips already.
	Adopt(context.Context, *core.ResourceClaim) error
	Unprepare(ctx context.Context, name, uid string) error
	Prepared(context.Context) ([]*core.ResourceClaim, error)
	Published(context.Context, Publication)
	// Variables returns those that every container gets, whatever its chips.
	Variables(context.Context) map[string]string
}

// Setting is what surrounds a front.
type Setting struct {
	Books    Books
	Kube     *kube.Client
	Node     string
	CDIDir   string
	DevDir   string // where the host's /dev is seen; empty if the runtime's variables give access
	HostRoot string // where the host's driver files are seen
	Clock    *clock.Clock
	Log      *slog.Logger
}

// Front offers chips to claims. Its methods are called one at a time.
type Front interface {
	// Recover books the claims that were prepared by Huawei's driver, or before the books were lost.
	Recover(context.Context) error
	// Withdraw deletes the node's slices.
	Withdraw(context.Context) error
	// Serve answers kubelet and keeps the slices, and returns why that ended. It calls registered when kubelet accepts it.
	Serve(ctx context.Context, registrar, service net.Listener, registered func()) error
}
