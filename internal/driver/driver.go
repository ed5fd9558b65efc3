// Package driver is the interface through which npuguard reaches the chips.
package driver

import (
	"context"
	"errors"

	"github.com/npuguard/npuguard/internal/model/npu"
	"github.com/npuguard/npuguard/internal/model/words"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

// Errors that callers act on.
var (
	// ErrDropped means that the chip is off the bus, or still booting.
	ErrDropped = errors.New(words.Save("the chip is off the bus"))
	// ErrHidden means that the chip runs, but the driver will not answer for it while another chip of its card is down.
	ErrHidden = errors.New(words.Save("it cannot be asked while another chip of its card is down"))
	// ErrOccupied means that the chip has no process, and yet is in use. All else about it could be asked.
	ErrOccupied = errors.New("a container has its vNPU")
	// ErrUnsupported means that this product or driver version lacks the call, for good.
	ErrUnsupported = errors.New("not supported by this product or driver")
)

// Health is the worst alarm that is active on a chip.
type Health uint32

// The values of Health.
const (
	Healthy Health = iota
	Minor
	Major
	Critical
)

// Severity is that of the worst alarm. A healthy chip may still have hints.
func (h Health) Severity() pb.Severity {
	return [...]pb.Severity{pb.Severity_SEVERITY_HINT, pb.Severity_SEVERITY_MINOR, pb.Severity_SEVERITY_MAJOR, pb.Severity_SEVERITY_CRITICAL}[min(h, Critical)]
}

// Channel is the way a reset reaches the chip.
type Channel uint8

// The channels.
const (
	InBand    Channel = iota + 1 // through the driver
	OutOfBand                    // through the BMC, between Detach and Rescan
)

// Ports says which of an A5 chip's ports are down. A UB port that is switched off does not count.
type Ports struct{ UBDown, UBoEDown, AllUBoEDown bool }

// PID is a process id on the host.
type PID int32

// Event is one fault event as the driver announced it. The driver's own time
// stamp is left out, since a chip's clock may read 1970.
type Event struct {
	Chip      npu.ChipID
	Code      npu.Code
	Assertion pb.Assertion
	Severity  pb.Severity
	// Text is the driver's words for the code, if it gave any: valid UTF-8 of at most 256 bytes.
	Text string
}

// Driver is the Ascend driver, or a simulation of it. It is safe for concurrent use.
// A call returns when its context ends, whatever the library is doing.
type Driver interface {
	// Inventory initialises the driver afresh and lists the chips.
	Inventory(ctx context.Context) (*pb.Inventory, error)
	// Watch calls ready once the subscription stands, then handle for each event, in
	// order, until the context ends or the subscription is lost. Nothing is replayed.
	Watch(ctx context.Context, ready func(), handle func(Event)) error

	// Health gives [ErrDropped] for a chip that is off the bus.
	Health(ctx context.Context, chip npu.ChipID) (Health, error)
	// Codes lists the active fault codes.
	Codes(ctx context.Context, chip npu.ChipID) ([]npu.Code, error)
	// Processes lists those that hold the chip's memory, or have its device file or that of one of its vNPUs open.
	// It gives an error if it finds none and cannot rule them out, and [ErrOccupied] while a container has one of its vNPUs.
	Processes(ctx context.Context, chip npu.ChipID) ([]PID, error)
	// Booted reports whether the chip's services are up. While it boots, expect errors too.
	Booted(ctx context.Context, chip npu.ChipID) (bool, error)

	// Reset takes down the chip's whole reset group. Call it on the group's reset
	// target. Success does not mean that anything was cured.
	Reset(ctx context.Context, target npu.ChipID, via Channel) error
	// OutOfBandReady reports whether the BMC can be reached.
	OutOfBandReady(ctx context.Context, chip npu.ChipID) (bool, error)
	// Detach takes the chip's card, and its brother, off the bus until Rescan.
	Detach(ctx context.Context, chip npu.ChipID) error
	// Rescan attaches the chip's card again, and does not wait for it to boot.
	Rescan(ctx context.Context, chip npu.ChipID) error

	// Close ends the use of the driver.
	Close() error
}
