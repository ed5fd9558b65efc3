package driver

import (
	"context"
	"errors"

	"github.com/npuguard/npuguard/internal/model/npu"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

// ErrUnanswered means that the library was asked to make or destroy a vNPU, and hung or crashed. It may have done so, or yet do.
var ErrUnanswered = errors.New("the driver gave no answer")

// VNPU is a virtual NPU as the driver has it now.
type VNPU struct {
	*pb.Vnpu
	// Used says that the driver has it in a container, or that a process has its device file open.
	Used bool
}

// Splitter makes and destroys virtual NPUs. That takes root, on the host or in a privileged container.
type Splitter interface {
	// VNPUs asks afresh, and lists all that the chip has, or fails.
	VNPUs(ctx context.Context, chip npu.ChipID) ([]VNPU, error)
	// CreateVNPU lets the driver choose the id and the group. After an error the vNPU may exist all the same.
	CreateVNPU(ctx context.Context, chip npu.ChipID, template string) (*pb.Vnpu, error)
	// DestroyVNPU destroys one. It refuses the id by which the driver would destroy them all.
	DestroyVNPU(ctx context.Context, chip npu.ChipID, id uint32) error
}
